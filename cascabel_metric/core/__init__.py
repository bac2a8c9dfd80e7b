"""Tag decoding, spans, matching, counts and scores, on NumPy and Arrow alone."""
