"""Reads a test set together with its training data, predictions and groups."""
