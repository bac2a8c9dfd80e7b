"""What confidences say: precision and recall at every threshold, and calibration."""

from typing import NamedTuple

import numpy as np

from cascabel_metric.core.arrays import Bools, Floats, Ints, opens_run


class Curve(NamedTuple):
    """What is kept at each distinct confidence, from the highest to the lowest."""

    threshold: Floats
    correct: Ints
    predicted: Ints
    gold: int

    @classmethod
    def of(cls, confidence: Floats, is_correct: Bools, gold: int) -> "Curve":
        """
        >>> curve = Curve.of(np.array([0.5, 0.9, 0.5]), np.array([False, True, True]), gold=4)
        >>> curve.threshold, curve.correct, curve.predicted
        (array([0.9, 0.5]), array([1, 2]), array([1, 3]))
        """
        order = confidence.argsort()[::-1]
        descending = confidence[order]
        last_of_tie = np.flatnonzero(np.roll(opens_run(descending), -1))
        correct = is_correct[order].cumsum()
        return cls(descending[last_of_tie], correct[last_of_tie], last_of_tie + 1, gold)

    def average_precision(self) -> float | None:
        """The mean, over the gold spans, of the precision at which each is found, or 0 if never."""
        if not self.gold:
            return None
        newly_found = np.diff(self.correct, prepend=0)
        return float((newly_found * self.correct / self.predicted).sum() / self.gold)

    def best_f(self, beta: float) -> int:
        """The first point with the highest F-beta."""
        # One division of exact terms, so that equal scores are equal floats.
        return int((self.correct / (beta**2 * self.gold + self.predicted)).argmax())

    def most_precise(self, min_recall: float) -> int:
        """Of the points with that recall, the last with the highest precision.

        Where none has it, that is the very last, which keeps every span.
        """
        has_recall = self.correct / max(self.gold, 1) >= min_recall
        precision = np.where(has_recall, self.correct / self.predicted, -1)
        return len(precision) - 1 - int(precision[::-1].argmax())

    def evenly_spaced(self, most: int) -> Ints:
        """At most so many points, with both ends."""
        points = len(self.threshold)
        return np.linspace(0, points - 1, min(most, points)).round().astype(np.int64)


class Reliability(NamedTuple):
    """Predictions in bins of equal width from 0 to 1. One on an edge is in the lower bin."""

    edges: Floats
    spans: Ints
    correct: Ints
    total_confidence: Floats

    @classmethod
    def of(cls, confidence: Floats, is_correct: Bools, bins: int) -> "Reliability":
        edges = np.arange(bins + 1) / bins
        in_bin = edges[1:-1].searchsorted(confidence)
        return cls(
            edges,
            np.bincount(in_bin, minlength=bins),
            np.bincount(in_bin[is_correct], minlength=bins),
            np.bincount(in_bin, confidence, minlength=bins).astype(float),
        )

    def expected_error(self) -> float | None:
        """The gap between each bin's precision and its mean confidence, weighted by its spans."""
        if not self.spans.any():
            return None
        return float(np.abs(self.correct - self.total_confidence).sum() / self.spans.sum())
