"""Checks of the arguments that the measures take."""

from numbers import Integral, Real
from typing import Any

from cascabel_metric.core.annotations import SpanLists
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.spans import Unit
from cascabel_metric.core.split import Split


def above_zero(name: str, value: Any, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= most:
        raise InputError(
            f"{name} is {shown(value)}, but must be a number above 0 and at most {most:,}."
        )
    return float(value)


def whole_number(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(
            f"{name} is {shown(value)}, but must be a whole number from 1 to {most:,}."
        )
    return int(value)


def unit_or_golds(unit: Unit | None, test: Split) -> Unit | None:
    if unit not in (None, "tokens", "characters"):
        raise InputError(f"unit is {shown(unit)}, but must be 'tokens' or 'characters'.")
    gold = test.source.annotation
    return unit or (gold.unit if isinstance(gold, SpanLists) else None)
