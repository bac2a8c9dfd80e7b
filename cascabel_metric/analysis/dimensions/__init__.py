"""Spans by their attributes: in buckets, in slices and one by one."""
