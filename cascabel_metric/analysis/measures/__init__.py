"""Measures beside the strict scores: confidences, coverage and partial credit."""
