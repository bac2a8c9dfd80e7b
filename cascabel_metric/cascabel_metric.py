"""The script that `evaluate.load` reads. It takes the first metric class that it finds here."""

from cascabel_metric.hf.module import CascabelMetric  # noqa: F401
