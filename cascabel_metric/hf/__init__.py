"""The doors for Hugging Face's libraries: the `evaluate` module and Trainer's `compute_metrics`."""
