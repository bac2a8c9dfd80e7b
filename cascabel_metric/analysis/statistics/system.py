"""One system's intervals, costs and weak slices, all from one pass over the resamples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cascabel_metric.analysis.dimensions import slices
from cascabel_metric.analysis.dimensions.buckets import Buckets
from cascabel_metric.analysis.dimensions.slices import SIDES
from cascabel_metric.analysis.statistics import scores
from cascabel_metric.analysis.statistics.buckets import BucketCounters
from cascabel_metric.analysis.statistics.costs import Costs
from cascabel_metric.analysis.statistics.scores import Bounds, bounds_of, listed_bounds
from cascabel_metric.analysis.statistics.weaknesses import SideSpans, Weakness, weaknesses
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core.arrays import Floats, row_of
from cascabel_metric.core.evaluation import Evaluation
from cascabel_metric.core.matching import ERROR_TYPES, Outcome
from cascabel_metric.core.resampling import (
    Events,
    Resampling,
    observed_and_resampled,
    percentile_intervals,
)

_WEAK_SLICE = (
    *("side", "label", "conditions", "spans", "correct", "score", "low", "high"),
    *("rest_spans", "rest_correct", "rest_score", "excess", "cost", "p_value"),
)


@dataclass(frozen=True, eq=False)
class Statistics:
    testbed: Testbed
    evaluation: Evaluation
    dimensions: dict[str, Buckets]

    @property
    def resampling(self) -> Resampling | None:
        return self.testbed.resampling if self.testbed.has_intervals else None

    @cached_property
    def weaknesses(self) -> list[Weakness]:
        labels, unit = self.evaluation.match.gold.labels, self.testbed.resampling.unit_of_sentence
        return weaknesses(self.sides, self.dimensions, labels, unit)

    @cached_property
    def sides(self) -> list[SideSpans]:
        match, offsets = self.evaluation.match, self.evaluation.axis.offsets
        sentences = [row_of(side.start, offsets) for side in (match.gold, match.predicted)]
        return SideSpans.both(match, sentences)

    def intervals(self) -> dict[str, Any] | None:
        if self.resampling is None:
            return None
        return scores.score_intervals(self.evaluation, self._events, self._sums, self.resampling)

    def error_costs(self) -> Rows:
        """The costliest first."""
        match = self.evaluation.match
        counts, costs = self._costs.of_groups(
            np.arange(len(match.outcome)), match.outcome, len(Outcome)
        )
        bounds: list[Bounds] = [None] * len(Outcome)
        if self.resampling:
            sums = self._sums
            gains = self._costs.gain(scores.strict_counts(sums), sums["put_in"], sums["taken_out"])
            bounds = listed_bounds(percentile_intervals(gains[:, 1:]))
        rows = [
            {"error_type": name, "errors": int(counts[i]), "cost": float(costs[i])}
            | scores.low_and_high(bounds[i])
            for i, name in enumerate(ERROR_TYPES, 1)
        ]
        return _costliest_first(("error_type", "errors", "cost", "low", "high"), rows)

    def label_costs(self) -> Rows:
        """An error counts for every label that it has, on either side."""
        labels = self.evaluation.match.gold.labels
        alignment, label = np.hstack([[side.alignment, side.label] for side in self.sides])
        counts, costs = self._costs.of_groups(alignment, label, len(labels))
        rows = [
            {"label": name, "errors": count, "cost": cost}
            for name, count, cost in zip(labels, counts.tolist(), costs.tolist(), strict=True)
            if name in self.evaluation.tally.counts.by_label
        ]
        return _costliest_first(("label", "errors", "cost"), rows)

    def bucket_scores(self, side: int) -> Rows:
        """`slices.bucket_scores`, with the cost of the side's errors in a bucket, and intervals."""
        match, zero_division = self.evaluation.match, self.testbed.options.zero_division
        rows = slices.bucket_scores(self.dimensions, match, side, zero_division)
        more = []
        for name, buckets in self.dimensions.items():
            _, costs = self._costs.of_groups(
                self.sides[side].alignment, buckets.of_side[side], len(buckets.names)
            )
            more += [
                {"cost": float(costs[bucket])} | self._bucket_bounds(name, bucket)
                for bucket in np.flatnonzero(buckets.sizes(side)).tolist()
            ]
        columns = (*rows.columns, "cost", *BucketCounters.COLUMNS)
        return Rows(columns, (ours | theirs for ours, theirs in zip(rows, more, strict=True)))

    def weak_slices(self) -> Rows:
        """The score is recall on the gold side, and precision on the predicted side."""
        rows = []
        for index, weakness in enumerate(self.weaknesses):
            counts, errors = weakness.counts(), weakness.errors()
            _, (cost,) = self._costs.of_groups(errors, np.zeros_like(errors), 1)
            bounds = None
            if self.resampling:
                correct, wrong = self._sums["slice", index][:, None]
                (bounds,) = bounds_of(correct, correct + wrong)
            figures = {
                "side": SIDES[weakness.side.index],
                "label": weakness.label,
                "conditions": [
                    {"dimension": name, "bucket": bucket}
                    for name, bucket in weakness.conditions.items()
                ],
                "score": counts["correct"] / counts["spans"],
                "rest_score": counts["rest_correct"] / counts["rest_spans"],
                "excess": weakness.excess(),
                "cost": float(cost),
                "p_value": weakness.p_value,
            }
            rows.append(figures | counts | scores.low_and_high(bounds))
        return Rows(_WEAK_SLICE, rows)

    def _bucket_bounds(self, dimension: str, bucket: int) -> dict[str, float | None]:
        return self._all_bucket_bounds.get(
            (dimension, bucket), dict.fromkeys(BucketCounters.COLUMNS)
        )

    @cached_property
    def _all_bucket_bounds(self) -> dict[tuple[str, int], dict[str, float | None]]:
        if self.resampling is None:
            return {}
        return self._bucket_counters.bounds(*(self._sums["buckets", name] for name in SIDES))

    @cached_property
    def _bucket_counters(self) -> BucketCounters:
        # A bucket that is one unit would have the same scores in every resample.
        by = self.testbed.resampling.by
        return BucketCounters({name: each for name, each in self.dimensions.items() if name != by})

    @cached_property
    def _costs(self) -> Costs:
        return Costs(self.evaluation.match, self.testbed.objective)

    @cached_property
    def _events(self) -> dict[Any, Events]:
        events: dict[Any, Events] = dict(scores.score_events(self.evaluation))
        outcomes = events["outcomes"]
        is_error = outcomes.counter != Outcome.CORRECT
        sentence, outcome = outcomes.sentence[is_error], outcomes.counter[is_error]
        for name, size in zip(("put_in", "taken_out"), self._costs.sizes, strict=True):
            events[name] = Events(sentence, outcome, len(Outcome), size[is_error])
        for name, side in zip(SIDES, self.sides, strict=True):
            events["buckets", name] = self._bucket_counters.events(side)
        for index, weakness in enumerate(self.weaknesses):
            side, is_inside = weakness.side, weakness.is_inside
            is_wrong = side.is_wrong[is_inside].astype(np.int8)
            events["slice", index] = Events(side.sentence[is_inside], is_wrong, 2)
        return events

    @cached_property
    def _sums(self) -> dict[Any, Floats]:
        assert self.resampling is not None
        return observed_and_resampled(self._events, self.resampling)


def _costliest_first(columns: tuple[str, ...], rows: list[dict[str, Any]]) -> Rows:
    return Rows(columns, sorted(rows, key=lambda row: (-row["cost"], -row["errors"])))
