"""Stress tests: a model on perturbed splits, and what each did to it."""
