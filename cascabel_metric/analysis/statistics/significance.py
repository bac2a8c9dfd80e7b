"""Whether a slice has more errors than chance would give it."""

from math import lgamma

import numpy as np

from cascabel_metric.core.arrays import Bools, Floats, Ints
from cascabel_metric.core.objective import ratio


def surprise(wrong: Floats, expected: Floats, spans: Floats) -> Floats:
    """The log likelihood ratio of so many wrong spans, against the expected number."""

    def term(seen: Floats, expected: Floats) -> Floats:
        return seen * np.log(np.maximum(seen, 1) / np.maximum(expected, 1e-9))

    return term(wrong, expected) + term(spans - wrong, spans - expected)


def fisher_p(wrong: int, spans: int, all_wrong: int, all_spans: int) -> float:
    """The chance that so many spans, drawn from all, hold at least so many wrong ones.

    >>> round(fisher_p(3, 3, 3, 6), 6)
    0.05
    """
    all_right = all_spans - all_wrong
    log_first = (
        _log_choose(all_wrong, wrong)
        + _log_choose(all_right, spans - wrong)
        - _log_choose(all_spans, spans)
    )
    k = np.arange(wrong, min(spans, all_wrong), dtype=np.float64)
    steps = np.log((all_wrong - k) * (spans - k) / ((k + 1) * (all_right - spans + k + 1)))
    return float(np.exp(log_first + np.append(0, steps.cumsum())).sum())


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def design_effect(is_inside: Bools, is_wrong: Bools, unit: Ints) -> float:
    """How many spans are worth one independent span, where those of a unit fail together.

    This is Moulton's factor: it exceeds 1 as far as both the errors and the slice cluster.
    """
    sizes = np.bincount(unit).astype(np.float64)
    pairs_per_span = (sizes * (sizes - 1)).sum() / len(unit)
    correlation = ratio(_clustering(is_wrong, unit), pairs_per_span, 0).clip(0, 1)
    return float(max(1 + correlation * _clustering(is_inside, unit), 1))


def _clustering(flags: Bools, unit: Ints) -> float:
    """The covariance of all pairs within a unit, as a multiple of the total variance."""
    centred = flags - flags.mean()
    return float((np.bincount(unit, centred) ** 2).sum() / (centred**2).sum() - 1)
