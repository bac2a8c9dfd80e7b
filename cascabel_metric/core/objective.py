"""The score that costs and comparisons are measured in."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cascabel_metric.core.arrays import Floats
from cascabel_metric.core.errors import InputError, shown


@dataclass(frozen=True)
class Objective:
    """Precision, recall or F-beta: each is correct spans over a blend of gold and predicted ones.

    >>> [float(Objective.parse(name).of(2, 4, 9)) for name in ("precision", "f2")]
    [0.5, 0.25]
    """

    name: str = "f1"
    gold_weight: float = 0.5

    @classmethod
    def parse(cls, given: object) -> "Objective":
        name = str(given).casefold()
        if name in ("precision", "recall"):
            return cls(name, float(name == "recall"))
        if re.fullmatch(r"f\d{1,3}(\.\d+)?", name) and (beta := float(name[1:])):
            return cls(f"f{beta:g}", beta**2 / (1 + beta**2))
        raise InputError(
            f"objective is {shown(given)}, but must be 'f1', 'recall', 'precision', or an F-beta "
            "such as 'f2' or 'f0.5'."
        )

    @property
    def title(self) -> str:
        """As it is written in a sentence: 'F1' or 'recall'."""
        return self.name.upper() if self.name.startswith("f") else self.name

    def of(
        self, correct: ArrayLike, predicted: ArrayLike, gold: ArrayLike, zero_division: float = 0.0
    ) -> Floats:
        return ratio(correct, self.blend(predicted, gold), zero_division)

    def blend(self, predicted: ArrayLike, gold: ArrayLike) -> Floats:
        # In this form, equal counts blend to exactly themselves.
        blended: Floats = np.add(predicted, np.subtract(gold, predicted) * self.gold_weight)
        return blended


def ratio(part: ArrayLike, whole: ArrayLike, zero_division: float = np.nan) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.greater(whole, 0), np.divide(part, whole), zero_division)
