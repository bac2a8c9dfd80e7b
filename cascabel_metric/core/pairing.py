"""One-to-one pairings of gold and predicted intervals that overlap, for partial credit."""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from cascabel_metric.core.arrays import Bools, Ints
from cascabel_metric.core.intervals import Intervals, concatenate, opens_cluster


class Clusters(NamedTuple):
    """Both sides' intervals in order of start, cut where none reaches across."""

    order: Ints
    """Indices into the gold intervals followed by the predicted ones."""
    bounds: Intervals
    is_predicted: Bools
    cluster: Ints
    smaller_side: Ints
    """For each cluster, its number of gold or of predicted intervals, whichever is less."""

    @classmethod
    def of(cls, gold: Intervals, predicted: Intervals) -> "Clusters":
        both = concatenate(gold, predicted)
        order = both.start.argsort(kind="stable")
        bounds, is_predicted = both.take(order), order >= len(gold.start)
        cluster = opens_cluster(bounds).cumsum() - 1
        sizes = np.bincount(cluster)
        predictions = np.bincount(cluster[is_predicted], minlength=len(sizes))
        return cls(
            order, bounds, is_predicted, cluster, np.minimum(predictions, sizes - predictions)
        )


def most_pairs(gold: Intervals, predicted: Intervals) -> int:
    """The size of the largest one-to-one matching of intervals that overlap, in n log n time.

        position   0 1 2 3 4
        gold       a a b b .
        predicted  x y y . .     a with x and b with y, though y also meets a

    >>> most_pairs(Intervals(*np.array([[0, 2], [2, 4]])), Intervals(*np.array([[0, 1], [1, 3]])))
    2
    """
    clusters = Clusters.of(gold, predicted)
    # A cluster with a single interval on one side holds one pair, and leaves nothing to choose.
    tangled = np.flatnonzero((clusters.smaller_side > 1)[clusters.cluster])
    untangled_pairs = int((clusters.smaller_side == 1).sum())
    return untangled_pairs + _sweep(clusters.bounds.take(tangled), clusters.is_predicted[tangled])


def _sweep(bounds: Intervals, is_predicted: Bools) -> int:
    """Pairs each interval, as it ends, with the open one of the other side that ends soonest.

    That is optimal: the open ones that end later meet everything that this one could still meet.
    """
    open_ends: tuple[list[int], list[int]] = [], []
    gold_ends, predicted_ends = open_ends
    pairs = 0
    intervals = zip(bounds.start.tolist(), bounds.end.tolist(), is_predicted.tolist(), strict=True)
    for start, end, side in intervals:
        while gold_ends and predicted_ends and min(gold_ends[0], predicted_ends[0]) <= start:
            heappop(gold_ends)
            heappop(predicted_ends)
            pairs += 1
        # What has ended without a partner must not meet this one.
        others = open_ends[not side]
        while others and others[0] <= start:
            heappop(others)
        heappush(open_ends[side], end)
    return pairs + min(len(gold_ends), len(predicted_ends))


def in_label_lanes(bounds: Intervals, label: Ints, lane_length: int) -> Intervals:
    """Gives each label its own copy of the axis, so that only intervals of one label overlap."""
    lane = label.astype(np.int64) * lane_length
    return Intervals(bounds.start + lane, bounds.end + lane)
