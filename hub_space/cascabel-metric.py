"""The script that `evaluate.load("OWNER/cascabel-metric")` fetches. It installs nothing."""

# Indented, since evaluate answers a missing import at the margin with a name on PyPI.
try:
    from cascabel_metric.cascabel_metric import CascabelMetric  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "cascabel_metric":
        raise
    raise ImportError(
        "This metric needs its package, which is not on PyPI. Run: pip install WHEEL_URL"
    ) from None
