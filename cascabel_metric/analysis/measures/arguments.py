"""Checks of the numbers that the measures take."""

from numbers import Integral, Real
from typing import Any

from cascabel_metric.core.errors import InputError, shown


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
