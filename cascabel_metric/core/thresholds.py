"""The option `threshold`: the least confidence at which a predicted span is kept."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from math import isfinite
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from cascabel_metric.core.arrays import Floats
from cascabel_metric.core.errors import InputError, counted, shown
from cascabel_metric.core.labels import refuse_two_spellings
from cascabel_metric.core.spans import Spans

Threshold: TypeAlias = float | Mapping[str, float]


def parse_threshold(option: str, value: Any) -> Threshold:
    """One number, or one for each label. A record with a `threshold` stands for its number."""
    if isinstance(value, Mapping) and all(isinstance(label, str) for label in value):
        refuse_two_spellings(list(value), option)
        return {label: _number(f"{option}[{shown(label)}]", each) for label, each in value.items()}
    return _number(option, value)


def _number(name: str, value: Any) -> float:
    number = getattr(value, "threshold", value)
    if isinstance(number, bool) or not isinstance(number, Real) or not isfinite(number):
        raise InputError(
            f"{name} is {shown(value)}, but a threshold is a number, such as 0.5, or one for each "
            "label, as in {'PER': 0.5, 'LOC': 0.7}."
        )
    return float(number)


def refuse_misspelt_labels(threshold: Mapping[str, float], labels: Collection[str]) -> None:
    """A label may be absent from one dataset, but not when another is spelled nearly alike."""
    given = {label.casefold() for label in threshold}
    without = {label.casefold(): label for label in labels if label.casefold() not in given}
    for label in given - set(map(str.casefold, labels)):
        for close in get_close_matches(label, without, n=1, cutoff=0.8):
            raise InputError(
                f"threshold has the label {shown(label)}, which no span has. Did you mean "
                f"{shown(without[close])}?"
            )


def confident(spans: Spans, threshold: Threshold | None, name: str) -> Spans:
    """The spans whose confidence is at least the threshold. A label without one keeps them all."""
    if threshold is None:
        return spans
    confidence = confidences_of(spans, name)
    if not isinstance(threshold, Mapping):
        return spans.where(confidence >= threshold)
    least = {label.casefold(): each for label, each in threshold.items()}
    by_label = np.array([least.get(label.casefold(), -np.inf) for label in spans.labels])
    return spans.where(confidence >= by_label[spans.label])


def confidences_of(spans: Spans, name: str) -> Floats:
    if missing := without_confidence(spans):
        raise InputError(
            f"There are no confidences for {missing:,} of the {counted(len(spans), 'span')} in "
            f"{name}. Give the predictions as spans, each with a finite number as its 'score'."
        )
    return np.zeros(0) if spans.score is None else spans.score


def without_confidence(spans: Spans) -> int:
    return len(spans) if spans.score is None else int((~np.isfinite(spans.score)).sum())
