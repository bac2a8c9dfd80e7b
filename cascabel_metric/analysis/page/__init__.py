"""The plain data behind the HTML report: every sentence, span, alignment and bucket."""
