"""Intervals for the scores of every bucket."""

from collections.abc import Mapping

import numpy as np

from cascabel_metric.analysis.dimensions.buckets import Buckets
from cascabel_metric.analysis.dimensions.slices import GOLD, PREDICTED
from cascabel_metric.analysis.statistics.scores import bounds_of, listed_bounds, low_and_high
from cascabel_metric.analysis.statistics.weaknesses import SideSpans
from cascabel_metric.core.arrays import Floats, Ints
from cascabel_metric.core.objective import ratio
from cascabel_metric.core.resampling import Events, share_intervals

_MOST_BUCKETS = 1000
"""Of one dimension. Each takes four rows of resamples, and ids could make millions."""
_RATIOS = ("recall", "precision", "f1")


class BucketCounters:
    """Two counters for each bucket, of its correct spans and of its wrong ones."""

    COLUMNS = tuple(f"{name}_{end}" for name in _RATIOS for end in ("low", "high"))

    def __init__(self, dimensions: Mapping[str, Buckets]) -> None:
        self._dimensions = dimensions
        self._counted: list[tuple[str, int]] = []
        self._first_counter: dict[str, Ints] = {}
        for name, buckets in dimensions.items():
            sizes = buckets.sizes(GOLD) + buckets.sizes(PREDICTED)
            largest = (-sizes).argsort(kind="stable")[:_MOST_BUCKETS]
            # The extra place is for the bucket -1.
            self._first_counter[name] = np.full(len(sizes) + 1, -2, np.int32)
            self._first_counter[name][largest] = 2 * (len(self._counted) + np.arange(len(largest)))
            self._counted += [(name, bucket) for bucket in largest.tolist()]

    def events(self, side: SideSpans) -> Events:
        counter = np.empty((len(side.sentence), len(self._dimensions)), np.int32)
        for column, (name, buckets) in enumerate(self._dimensions.items()):
            bucket = buckets.of_side[side.index]
            counter[:, column] = self._first_counter[name][bucket] + side.is_wrong
        is_counted = counter >= 0
        sentence = side.sentence.astype(np.int32).repeat(is_counted.sum(axis=1))
        return Events(sentence, counter[is_counted], 2 * len(self._counted))

    def bounds(
        self, gold_sums: Floats, predicted_sums: Floats
    ) -> dict[tuple[str, int], dict[str, float | None]]:
        """From each side's counters, observed and resampled."""
        found, right = gold_sums[::2], predicted_sums[::2]
        gold, predicted = found + gold_sums[1::2], right + predicted_sums[1::2]
        recall, precision = ratio(found, gold, 0), ratio(right, predicted, 0)
        f1 = ratio(2 * recall * precision, recall + precision, 0)
        f1[gold + predicted == 0] = np.nan
        columns = (
            bounds_of(found, gold),
            bounds_of(right, predicted),
            listed_bounds(share_intervals(f1, (gold + predicted)[:, 0] / 2)),
        )
        return {
            key: {
                f"{name}_{end}": bound
                for name, bounds in zip(_RATIOS, row, strict=True)
                for end, bound in low_and_high(bounds).items()
            }
            for key, *row in zip(self._counted, *columns, strict=True)
        }
