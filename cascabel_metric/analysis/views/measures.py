"""Confidences, coverage and partial credit."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any
from warnings import warn

import numpy as np

from cascabel_metric.analysis.measures import partial
from cascabel_metric.analysis.measures.confidence import (
    Calibration,
    Confidences,
    Goal,
    OperatingPoint,
)
from cascabel_metric.analysis.measures.forms import surface_scores
from cascabel_metric.analysis.measures.redaction import ExposedSpan, Redaction, RedactionCoverage
from cascabel_metric.analysis.measures.suggesters import SuggesterCoverage, suggester_coverage
from cascabel_metric.analysis.tables import KeyedTable, Table
from cascabel_metric.analysis.views.base import View
from cascabel_metric.core.errors import listed
from cascabel_metric.core.scores import Scores
from cascabel_metric.core.spans import Unit


class MeasureViews(View):
    def partial_scores(self) -> KeyedTable[partial.ModeScores]:
        """The four modes of SemEval-2013, each by its best one-to-one matching."""
        return partial.partial_scores(self._study)

    def partial_counts(self) -> KeyedTable[partial.ModeCounts]:
        """Correct, incorrect, partial, missed and spurious in each of the four modes."""
        return partial.partial_counts(self._study)

    def iou_scores(
        self, iou: float = 0.5, *, same_label: bool = True, unit: Unit | None = None
    ) -> Scores:
        """Scores where a pair is correct with at least that intersection over union.

        It counts characters if the gold does or any span cuts a token, unless `unit` is given.
        """
        return partial.iou_scores(self._study, iou, same_label, unit)

    def surface_scores(self) -> Scores:
        """WNUT-17's scores over surface forms: each distinct text and label counts once."""
        return surface_scores(self._study)

    def precision_recall_curve(self, label: str | None = None) -> Table[OperatingPoint]:
        """The strict scores at each distinct confidence, from the highest to the lowest."""
        confidences = self._confidences_of(label)
        return confidences.points(np.arange(len(confidences.curve.threshold)))

    def average_precision(self, label: str | None = None) -> float | None:
        """The area under that curve, in steps. A gold span that is never predicted adds nothing."""
        return self._confidences_of(label).curve.average_precision()

    def best_threshold(self, *, beta: float = 1, min_recall: float | None = None) -> OperatingPoint:
        """The threshold with the best F-beta, or the best precision with at least that recall.

        To apply it to other data, pass it as the option `threshold`.
        """
        best = self._confidences.best(Goal.of(beta, min_recall))
        _warn_of_low_recall({"all labels": best}, min_recall)
        return best

    def best_thresholds(
        self, *, beta: float = 1, min_recall: float | None = None
    ) -> KeyedTable[OperatingPoint]:
        """`best_threshold` for each predicted label by itself. `threshold` takes this too."""
        best = self._confidences.best_by_label(Goal.of(beta, min_recall))
        _warn_of_low_recall(best, min_recall)
        return best

    def calibration(self, bins: int = 10, label: str | None = None) -> Calibration:
        """The precision of the predictions in each bin of confidence, and the expected error."""
        return self._confidences_of(label).calibration(bins)

    def suggester_coverage(
        self,
        ngrams: int | Iterable[int] | None = None,
        *,
        candidates: Any = None,
        unit: Unit | None = None,
    ) -> SuggesterCoverage:
        """The gold spans among some candidates, which is the ceiling on a categorizer's recall.

        ngrams: The longest n-gram, or a list of sizes.
        candidates: Or your own, as a list of spans for each example. They need no labels.
        unit: Whether their offsets count "tokens" or "characters". By default, as the gold's do.
        """
        return suggester_coverage(self._study, ngrams, candidates, unit)

    def redaction_coverage(self) -> RedactionCoverage:
        """How much of the gold the predictions cover, by character and whatever their labels."""
        return Redaction(self._study).coverage()

    def exposed_text(self) -> Table[ExposedSpan]:
        """The gold spans that are not wholly covered, with what is left to read of each."""
        return Redaction(self._study).exposed()

    @cached_property
    def _confidences(self) -> Confidences:
        return Confidences.of(self._study)

    def _confidences_of(self, label: str | None) -> Confidences:
        if label is None:
            return self._confidences
        return self._confidences.of_label(self._study.label_index(label))


def _warn_of_low_recall(points: dict[str, OperatingPoint], min_recall: float | None) -> None:
    if short := [name for name, point in points.items() if point.recall < (min_recall or 0)]:
        warn(
            f"No threshold gives a recall of {min_recall} for {listed(short)}, so the lowest "
            "confidence was chosen.",
            stacklevel=3,
        )
