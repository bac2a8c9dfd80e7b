"""Perturbed splits, and running a model on them."""
