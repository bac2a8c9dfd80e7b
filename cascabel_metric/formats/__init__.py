"""Readers: each turns one kind of input into the core's columns."""
