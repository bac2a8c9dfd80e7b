"""A system's confidences: curves, the best thresholds and calibration."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cascabel_metric.analysis.measures.arguments import above_zero, whole_number
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.system import System
from cascabel_metric.analysis.tables import KeyedTable, Table
from cascabel_metric.core.arrays import Bools, Floats, Ints, offsets_of
from cascabel_metric.core.counts import Hits
from cascabel_metric.core.curves import Curve, Reliability
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.matching import Outcome
from cascabel_metric.core.options import Options
from cascabel_metric.core.scores import Scores, share
from cascabel_metric.core.thresholds import confidences_of

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_BINS = 1_000


@dataclass(frozen=True)
class OperatingPoint(Scores):
    """The strict scores of the predictions whose confidence is at least `threshold`."""

    threshold: float


@dataclass(frozen=True)
class Bin:
    """The predictions with a confidence above `low`, up to `high`."""

    low: float
    high: float
    spans: int
    correct: int
    confidence: float | None
    """Their mean."""
    precision: float | None


@dataclass(frozen=True)
class Calibration:
    expected_error: float | None
    bins: Table[Bin]

    def to_pandas(self) -> "DataFrame":
        return self.bins.to_pandas()


@dataclass(frozen=True)
class Goal:
    """What makes a threshold best: F-beta, or else precision at a least recall."""

    beta: float = 1.0
    min_recall: float | None = None

    @classmethod
    def of(cls, beta: Any, min_recall: Any) -> "Goal":
        if min_recall is None:
            return cls(above_zero("beta", beta, most=1_000))
        if beta != 1:
            raise InputError("beta and min_recall are two ways to choose a threshold. Give one.")
        return cls(min_recall=above_zero("min_recall", min_recall, most=1))

    def point_on(self, curve: Curve) -> int:
        if self.min_recall is None:
            return curve.best_f(self.beta)
        return curve.most_precise(self.min_recall)


@dataclass(frozen=True, eq=False)
class Confidences:
    """Every prediction's confidence, and whether it is strictly correct."""

    confidence: Floats
    is_correct: Bools
    label: Ints
    labels: tuple[str, ...]
    gold: Ints
    """The number of gold spans with each label."""
    zero_division: float

    @classmethod
    def of(cls, study: Study) -> "Confidences":
        """With what the option `threshold` dropped: a curve is there to question that choice."""
        system, options = study.scored, study.testbed.options
        lenient = Options(**{k: v for k, v in vars(options).items() if k != "threshold"})
        if lenient != options:
            system = System.of(system.source, study.testbed.test, lenient)
        match = system.evaluation.match
        gold, predicted = match.gold, match.predicted
        return cls(
            confidences_of(predicted, system.source.name),
            match.predicted_outcome == Outcome.CORRECT,
            predicted.label,
            gold.labels,
            np.bincount(gold.label, minlength=len(gold.labels)),
            options.zero_division,
        )

    def of_label(self, label: int) -> "Confidences":
        order, offsets = self._by_label
        own = order[offsets[label] : offsets[label + 1]]
        return Confidences(
            self.confidence[own],
            self.is_correct[own],
            np.zeros(len(own), np.int64),
            self.labels[label : label + 1],
            self.gold[label : label + 1],
            self.zero_division,
        )

    @cached_property
    def _by_label(self) -> tuple[Ints, Ints]:
        counts = np.bincount(self.label, minlength=len(self.labels))
        return self.label.argsort(kind="stable"), offsets_of(counts)

    @cached_property
    def each_label(self) -> dict[str, "Confidences"]:
        """For the labels with a span on either side."""
        parts = {label: self.of_label(index) for index, label in enumerate(self.labels)}
        return {label: part for label, part in parts.items() if len(part.label) or part.gold.any()}

    @cached_property
    def curve(self) -> Curve:
        return Curve.of(self.confidence, self.is_correct, int(self.gold.sum()))

    def points(self, chosen: Ints) -> Table[OperatingPoint]:
        curve = self.curve
        columns = (
            each[chosen].tolist() for each in (curve.threshold, curve.correct, curve.predicted)
        )
        points = Table(OperatingPoint)
        for threshold, correct, predicted in zip(*columns, strict=True):
            scores = Scores.of(Hits.of(correct, predicted, curve.gold), self.zero_division)
            points.append(OperatingPoint(**vars(scores), threshold=threshold))
        return points

    def best(self, goal: Goal) -> OperatingPoint:
        if not len(self.confidence):
            raise InputError("There are no predicted spans to choose a threshold on.")
        return self.points(np.array([goal.point_on(self.curve)]))[0]

    def best_by_label(self, goal: Goal) -> KeyedTable[OperatingPoint]:
        predicted = {label: part for label, part in self.each_label.items() if len(part.label)}
        best = {label: part.best(goal) for label, part in predicted.items()}
        return KeyedTable("label", OperatingPoint, best)

    @property
    def are_probabilities(self) -> bool:
        return bool(((self.confidence >= 0) & (self.confidence <= 1)).all())

    def calibration(self, bins: int) -> Calibration:
        if not self.are_probabilities:
            raise InputError(
                f"The confidences run from {self.confidence.min():g} to {self.confidence.max():g}, "
                "but calibration is about probabilities. Give scores from 0 to 1."
            )
        table = Reliability.of(
            self.confidence, self.is_correct, whole_number("bins", bins, MAX_BINS)
        )
        edges, *columns = (column.tolist() for column in table)
        rows = (
            Bin(low, high, spans, correct, share(total, spans), share(correct, spans))
            for low, high, spans, correct, total in zip(
                edges[:-1], edges[1:], *columns, strict=True
            )
        )
        return Calibration(table.expected_error(), Table(Bin, rows))
