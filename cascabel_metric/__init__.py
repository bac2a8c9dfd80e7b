"""Scores span labellers, and says how and where they fail."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cascabel_metric._version import __version__

if TYPE_CHECKING:
    from cascabel_metric.analysis.audit.audit import audit
    from cascabel_metric.analysis.cascabel import Cascabel
    from cascabel_metric.analysis.comparison.compare import compare
    from cascabel_metric.analysis.counting import count, merge_counts, score_counts
    from cascabel_metric.analysis.metric import score
    from cascabel_metric.analysis.stress.run import stress_test
    from cascabel_metric.attributes.config import CharLMConfig
    from cascabel_metric.attributes.profile import profile
    from cascabel_metric.attributes.profiler import Profiler
    from cascabel_metric.core.errors import InputError
    from cascabel_metric.formats.readers.read import read
    from cascabel_metric.hf.trainer import compute_metrics
    from cascabel_metric.stress.alignment import tokenize_and_align
    from cascabel_metric.stress.perturbations import (
        add_quotes,
        add_typos,
        drop_context,
        perturb,
        recase,
        strip_accents,
        strip_quotes,
        swap_entities,
    )
    from cascabel_metric.stress.predict import predict
    from cascabel_metric.stress.suite import PERTURBATIONS

__all__ = [
    "METRIC_PATH",
    "PERTURBATIONS",
    "Cascabel",
    "CharLMConfig",
    "InputError",
    "Profiler",
    "__version__",
    "add_quotes",
    "add_typos",
    "audit",
    "compare",
    "compute_metrics",
    "count",
    "drop_context",
    "merge_counts",
    "perturb",
    "predict",
    "profile",
    "read",
    "recase",
    "score",
    "score_counts",
    "stress_test",
    "strip_accents",
    "strip_quotes",
    "swap_entities",
    "tokenize_and_align",
]

METRIC_PATH = str(Path(__file__).with_name("cascabel_metric.py"))
"""What to pass to `evaluate.load`."""

_MODULE_OF = {
    "Cascabel": "analysis.cascabel",
    "CharLMConfig": "attributes.config",
    "InputError": "core.errors",
    "PERTURBATIONS": "stress.suite",
    "Profiler": "attributes.profiler",
    "add_quotes": "stress.perturbations",
    "add_typos": "stress.perturbations",
    "audit": "analysis.audit.audit",
    "compare": "analysis.comparison.compare",
    "compute_metrics": "hf.trainer",
    "count": "analysis.counting",
    "drop_context": "stress.perturbations",
    "merge_counts": "analysis.counting",
    "perturb": "stress.perturbations",
    "predict": "stress.predict",
    "profile": "attributes.profile",
    "read": "formats.readers.read",
    "recase": "stress.perturbations",
    "score": "analysis.metric",
    "score_counts": "analysis.counting",
    "stress_test": "analysis.stress.run",
    "strip_accents": "stress.perturbations",
    "strip_quotes": "stress.perturbations",
    "swap_entities": "stress.perturbations",
    "tokenize_and_align": "stress.alignment",
}


def __getattr__(name: str) -> Any:
    """Loads each public name on first use, so that nobody pays for a library they don't call."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
