"""Column files, from text to rows, their layout, and the role of each column."""
