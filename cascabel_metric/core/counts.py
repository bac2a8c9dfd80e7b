"""What a match amounts to. Counts add across batches and processes; ratios are taken last."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from cascabel_metric.core.arrays import Ints
from cascabel_metric.core.intervals import Intervals, concatenate, covered_length, differences
from cascabel_metric.core.matching import ERROR_TYPES, Match, Outcome
from cascabel_metric.core.spans import Axis


@dataclass(frozen=True)
class Hits:
    """True positives, false positives and false negatives."""

    tp: int = 0
    fp: int = 0
    fn: int = 0

    @classmethod
    def of(cls, correct: int, predicted: int, gold: int) -> "Hits":
        return cls(correct, predicted - correct, gold - correct)

    @property
    def gold(self) -> int:
        return self.tp + self.fn

    @property
    def predicted(self) -> int:
        return self.tp + self.fp

    def __add__(self, other: "Hits") -> "Hits":
        return Hits(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn)


class HitsByLabel(dict[str, Hits]):
    """The strict counts of each label that has a span on either side."""

    def __add__(self, other: Mapping[str, Hits]) -> "HitsByLabel":
        # A batch without a label's gold spans knows only the predictions' spelling of it.
        gold_first = sorted([*self.items(), *other.items()], key=lambda item: not item[1].gold)
        spelling: dict[str, str] = {}
        total: dict[str, Hits] = {}
        for label, hits in gold_first:
            name = spelling.setdefault(label.casefold(), label)
            total[name] = total.get(name, Hits()) + hits
        return HitsByLabel((label, total[label]) for label in sorted(total, key=str.casefold))


@dataclass(frozen=True)
class Counts:
    by_label: HitsByLabel
    boundary: Hits
    token: Hits
    errors: Counter[str]
    tokens: int
    mistagged_tokens: int
    entity_tokens: int
    """Tokens inside any gold span."""
    retrieved_tokens: int
    """Tokens inside a gold span and a predicted one."""
    noise_tokens: int
    """Tokens inside a predicted span and no gold one."""
    examples_of_unknown_length: int
    adjacent_spans: int
    correct_adjacent_spans: int

    @property
    def strict(self) -> Hits:
        return sum(self.by_label.values(), Hits())

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def count(match: Match, axis: Axis) -> Counts:
    gold, predicted = match.gold.bounds, match.predicted.bounds
    outcomes = np.bincount(match.outcome, minlength=len(Outcome)).tolist()
    same_bounds = outcomes[Outcome.CORRECT] + outcomes[Outcome.TYPE]
    lost_tags, extra_tags = tag_differences(match, axis)
    lost, extra = lost_tags.total_length(), extra_tags.total_length()
    entity_tokens = covered_length(gold)
    noise_tokens = covered_length(concatenate(gold, predicted)) - entity_tokens
    adjacent_outcome = match.gold_outcome[axis.is_adjacent(match.gold)]
    return Counts(
        by_label=_hits_by_label(match),
        boundary=Hits.of(same_bounds, len(match.predicted), len(match.gold)),
        token=Hits(tp=gold.total_length() - lost, fp=extra, fn=lost),
        errors=+Counter(dict(zip(ERROR_TYPES, outcomes[1:], strict=True))),
        tokens=axis.tokens,
        mistagged_tokens=covered_length(concatenate(lost_tags, extra_tags)),
        entity_tokens=entity_tokens,
        retrieved_tokens=covered_length(predicted) - noise_tokens,
        noise_tokens=noise_tokens,
        examples_of_unknown_length=0 if axis.lengths_known else axis.examples,
        adjacent_spans=len(adjacent_outcome),
        correct_adjacent_spans=int((adjacent_outcome == Outcome.CORRECT).sum()),
    )


def _hits_by_label(match: Match) -> HitsByLabel:
    labels = match.gold.labels
    correct = match.gold.label[np.flatnonzero(match.gold_outcome == Outcome.CORRECT)]
    columns = (
        np.bincount(label, minlength=len(labels)).tolist()
        for label in (correct, match.predicted.label, match.gold.label)
    )
    return HitsByLabel(
        (label, Hits.of(*numbers))
        for label, *numbers in zip(labels, *columns, strict=True)
        if any(numbers)
    )


def tag_differences(match: Match, axis: Axis) -> tuple[Intervals, Intervals]:
    """The tokens with a BIO tag that only the gold has, and with one that only the prediction has.

    Correct pairs cancel out, so only the other spans are looked at.
    """
    gold = match.gold.where(match.gold_outcome != Outcome.CORRECT)
    predicted = match.predicted.where(match.predicted_outcome != Outcome.CORRECT)
    lane_length = axis.tokens + 1
    lost, extra = differences(
        _in_tag_lanes(gold.bounds, gold.label, lane_length),
        _in_tag_lanes(predicted.bounds, predicted.label, lane_length),
    )
    return _out_of_lanes(lost, lane_length), _out_of_lanes(extra, lane_length)


def _in_tag_lanes(tokens: Intervals, label: Ints, lane_length: int) -> Intervals:
    """Writes spans as BIO: each tag has its own copy of the axis, where its tokens are marked."""
    second = np.minimum(tokens.start + 1, tokens.end)
    b_lane = 2 * lane_length * label
    i_lane = b_lane + lane_length
    return concatenate(
        Intervals(b_lane + tokens.start, b_lane + second),
        Intervals(i_lane + second, i_lane + tokens.end).take(np.flatnonzero(second < tokens.end)),
    )


def _out_of_lanes(intervals: Intervals, lane_length: int) -> Intervals:
    lane = intervals.start // lane_length * lane_length
    return Intervals(intervals.start - lane, intervals.end - lane)
