"""The HTML report. Templates draw the figures, and scripts browse the sentences."""
