"""Renders a report's plain data. Nothing here computes a figure."""
