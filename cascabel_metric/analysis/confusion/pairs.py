"""Pairs of a gold class and a predicted one: of spans, or of tokens."""

from typing import NamedTuple

import numpy as np

from cascabel_metric.core.arrays import Ints, all_but, common, count_in_rows, rank_in_run, row_of
from cascabel_metric.core.matching import Match, Outcome
from cascabel_metric.core.spans import Spans

OUTSIDE = "O"
OTHER_BOUNDS, MISSED, SPURIOUS = "(other bounds)", "(missed)", "(spurious)"


class Pairs(NamedTuple):
    """In `sentence[i]`, the class `gold[i]` was taken for `predicted[i]`, `amount[i]` times."""

    classes: tuple[str, ...]
    gold: Ints
    predicted: Ints
    sentence: Ints
    amount: Ints


def span_pairs(match: Match, offsets: Ints) -> Pairs:
    """Spans with the same bounds pair their labels. Every other span goes to a margin."""
    labels = match.gold.labels
    other_bounds, missed, spurious = range(len(labels), len(labels) + 3)
    label_predicted = np.full(len(match.outcome), missed)
    label_predicted[match.predicted_alignment] = match.predicted.label
    is_paired = np.isin(match.outcome, [Outcome.CORRECT, Outcome.TYPE])
    label_predicted[~is_paired & (match.outcome != Outcome.MISSED)] = other_bounds
    unpaired = np.flatnonzero(~is_paired[match.predicted_alignment])
    margin = np.where(match.predicted_outcome[unpaired] == Outcome.SPURIOUS, spurious, other_bounds)
    start = np.concatenate([match.gold.start, match.predicted.start[unpaired]])
    return Pairs(
        classes=(*labels, OTHER_BOUNDS, MISSED, SPURIOUS),
        gold=np.concatenate([match.gold.label, margin]),
        predicted=np.concatenate(
            [label_predicted[match.gold_alignment], match.predicted.label[unpaired]]
        ),
        sentence=row_of(start, offsets),
        amount=np.ones(len(start), np.int64),
    )


def tag_pairs(match: Match, offsets: Ints) -> Pairs:
    """Each token's BIO tags. Where spans overlap it has several, and equal ones pair first.

    The rest pair in order, and any left over pair with O:

        gold       B-LOC B-ORG I-PER
        predicted  B-ORG I-LOC          B-ORG with B-ORG, B-LOC with I-LOC, I-PER with O
    """
    tags = (*(f"{prefix}-{label}" for label in match.gold.labels for prefix in "BI"), OUTSIDE)
    outside = len(tags) - 1
    gold, predicted = (_tagged(side, len(tags)) for side in (match.gold, match.predicted))
    same, gold, predicted = _paired_off(gold, predicted, by=1)
    other, gold, predicted = _paired_off(gold, predicted, by=len(tags))
    position, gold_tag = np.divmod(np.concatenate([same[0], other[0], gold]), len(tags))
    predicted_tag = np.concatenate([same[1], other[1]]) % len(tags)
    position = np.concatenate([position, predicted // len(tags)])

    is_tagged = np.zeros(offsets[-1], bool)
    is_tagged[position] = True
    both_outside = np.diff(offsets) - count_in_rows(is_tagged, offsets)
    sentences = np.flatnonzero(both_outside)

    def o_tags(count: int) -> Ints:
        return np.full(count, outside)

    return Pairs(
        classes=tags,
        gold=np.concatenate([gold_tag, o_tags(len(predicted) + len(sentences))]),
        predicted=np.concatenate(
            [predicted_tag, o_tags(len(gold)), predicted % len(tags), o_tags(len(sentences))]
        ),
        sentence=np.concatenate([row_of(position, offsets), sentences]),
        amount=np.concatenate([np.ones(len(position), np.int64), both_outside[sentences]]),
    )


def without_prefixes(pairs: Pairs) -> Pairs:
    """Tag pairs as label pairs. Each label has two tags, and O comes last."""
    labels = (*(tag.removeprefix("B-") for tag in pairs.classes[:-1:2]), OUTSIDE)
    return pairs._replace(classes=labels, gold=pairs.gold // 2, predicted=pairs.predicted // 2)


def _tagged(spans: Spans, tags: int) -> Ints:
    """`position * tags + tag` for each token of each span, ascending."""
    positions, offsets = spans.bounds.positions()
    lengths = np.diff(offsets)
    keys = positions * tags + (2 * spans.label.astype(np.int64) + 1).repeat(lengths)
    keys[offsets[:-1][lengths > 0]] -= 1
    return np.sort(keys, kind="stable")


def _paired_off(gold: Ints, predicted: Ints, by: int) -> tuple[tuple[Ints, Ints], Ints, Ints]:
    """Pairs the keys that are equal once divided by `by`, nth with nth, and gives the rest too."""
    sides = (gold // by, predicted // by)
    ranks = [rank_in_run(side) for side in sides]
    depth = 1 + max(int(rank.max(initial=0)) for rank in ranks)
    ours, theirs = common(sides[0] * depth + ranks[0], sides[1] * depth + ranks[1])
    return (
        (gold[ours], predicted[theirs]),
        gold[all_but(ours, len(gold))],
        predicted[all_but(theirs, len(predicted))],
    )
