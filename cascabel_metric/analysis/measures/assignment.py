"""The matchings that look at pairs one by one. They need SciPy, and have limits."""

import numpy as np

from cascabel_metric.core.arrays import Ints, opens_run
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.pairing import Clusters, most_pairs
from cascabel_metric.core.spans import Spans

MAX_PAIRS = 5_000_000
MAX_PAIRS_A_SPAN = 10
"""Raises `MAX_PAIRS` for a corpus that is merely large."""


def most_pairs_with_iou(gold: Intervals, predicted: Intervals, least: float) -> int:
    """The size of the largest matching whose pairs have that intersection over union."""
    in_gold, in_predicted = _near_pairs(gold, predicted, least)
    ours, theirs = gold.take(in_gold), predicted.take(in_predicted)
    intersection = np.minimum(ours.end, theirs.end) - np.maximum(ours.start, theirs.start)
    union = np.maximum(ours.end, theirs.end) - np.minimum(ours.start, theirs.start)
    edges = np.flatnonzero(intersection / union >= least)
    return _largest_matching(in_gold[edges], in_predicted[edges])


def _largest_matching(left: Ints, right: Ints) -> int:
    """As a flow: SciPy's `maximum_bipartite_matching` can stall on long bands of overlaps."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    lefts, rights = (int(side.max(initial=0)) + 1 for side in (left, right))
    source, sink = lefts + rights, lefts + rights + 1
    tails = np.concatenate([np.full(lefts, source), left, np.arange(lefts, source)], dtype=np.int32)
    heads = np.concatenate([np.arange(lefts), lefts + right, np.full(rights, sink)], dtype=np.int32)
    network = csr_array((np.ones(len(tails), np.int32), (tails, heads)), shape=(sink + 1, sink + 1))
    return int(maximum_flow(network, source, sink).flow_value)


def _near_pairs(gold: Intervals, predicted: Intervals, least: float) -> tuple[Ints, Ints]:
    """The overlapping pairs that start close enough together to reach that IoU."""
    later_predicted = _starting_early_in(gold, predicted, least, delay=0)
    later_gold = _starting_early_in(predicted, gold, least, delay=1)
    pairs = later_predicted[1].total_length() + later_gold[1].total_length()
    limit = max(MAX_PAIRS, MAX_PAIRS_A_SPAN * (len(gold.start) + len(predicted.start)))
    if pairs > limit:
        raise InputError(
            f"The spans are nested so deeply that an IoU of {least} means comparing {pairs:,} "
            f"pairs, and the limit is {limit:,}. Ask for a higher IoU, or use the partial and "
            "type scores, which have no limit."
        )
    (first_gold, then_predicted), (first_predicted, then_gold) = (
        (np.arange(len(run.start)).repeat(run.end - run.start), order[run.positions()[0]])
        for order, run in (later_predicted, later_gold)
    )
    return np.append(first_gold, then_gold), np.append(then_predicted, first_predicted)


def _starting_early_in(
    hosts: Intervals, guests: Intervals, least: float, delay: int
) -> tuple[Ints, Intervals]:
    """The guests' order of start, and for each host the run of them that may reach the IoU."""
    order = guests.start.argsort(kind="stable")
    starts, length = guests.start[order], hosts.end - hosts.start
    # What a host has before its guest starts is outside their intersection. 2 allows for rounding.
    reach = np.minimum((length * (1 - least)).astype(np.int64) + 2, length)
    first, last = starts.searchsorted(hosts.start + delay), starts.searchsorted(hosts.start + reach)
    return order, Intervals(first, last)


def most_pairs_by_label_first(gold: Spans, predicted: Spans) -> int:
    """The most overlapping pairs in a matching that has the most pairs with one label."""
    clusters = Clusters.of(gold.exact, predicted.exact)
    label = np.append(gold.label, predicted.label)[clusters.order]
    first = np.flatnonzero(opens_run(clusters.cluster))
    is_mixed = np.minimum.reduceat(label, first) < np.maximum.reduceat(label, first)
    # Only there can a pair with one label stand in the way of two others.
    is_contested = is_mixed & (clusters.smaller_side > 1)
    is_simple, is_predicted = ~is_contested[clusters.cluster], clusters.is_predicted
    pairs = most_pairs(
        clusters.bounds.take(np.flatnonzero(is_simple & ~is_predicted)),
        clusters.bounds.take(np.flatnonzero(is_simple & is_predicted)),
    )
    for start, size in zip(
        first[is_contested], np.bincount(clusters.cluster)[is_contested], strict=True
    ):
        members = np.arange(start, start + size)
        ours, theirs = members[~is_predicted[members]], members[is_predicted[members]]
        pairs += _assigned(clusters.bounds, label, ours[:, None], theirs)
    return pairs


def _assigned(bounds: Intervals, label: Ints, column: Ints, row: Ints) -> int:
    from scipy.optimize import linear_sum_assignment

    if len(column) * len(row) > MAX_PAIRS:
        raise InputError(
            f"{len(column):,} gold and {len(row):,} predicted spans of several labels are in one "
            f"tangle, and counting the type mode's errors is limited to {MAX_PAIRS:,} pairs in "
            "each. The four modes' scores have no limit: ask for those without the counts."
        )
    overlaps = (bounds.start[column] < bounds.end[row]) & (bounds.start[row] < bounds.end[column])
    # One pair with the same label outweighs all the others together.
    weight = overlaps * np.where(label[column] == label[row], len(row) + 1, 1)
    return int(overlaps[linear_sum_assignment(weight, maximize=True)].sum())
