"""Partial credit: the four modes of SemEval-2013, and a threshold on intersection over union."""

from dataclasses import dataclass

import numpy as np

from cascabel_metric.analysis.measures.arguments import above_zero, unit_or_golds
from cascabel_metric.analysis.measures.assignment import (
    most_pairs_by_label_first,
    most_pairs_with_iou,
)
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.tables import KeyedTable
from cascabel_metric.core.counts import Hits
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.matching import Match, Outcome
from cascabel_metric.core.pairing import in_label_lanes, most_pairs
from cascabel_metric.core.scores import Scores
from cascabel_metric.core.spans import Spans, Unit


@dataclass(frozen=True)
class ModeScores:
    precision: float
    recall: float
    f1: float
    correct: int
    partial: int
    """Pairs that earn half a point."""


@dataclass(frozen=True)
class ModeCounts:
    """The first three count pairs, and the others the spans that are in none."""

    correct: int
    incorrect: int
    partial: int
    missed: int
    spurious: int


def partial_scores(study: Study) -> KeyedTable[ModeScores]:
    match, zero_division = study.match, study.testbed.options.zero_division
    table = KeyedTable("mode", ModeScores)
    for mode, (correct, partial) in _credit(study).items():
        half_points = Hits.of(2 * correct + partial, 2 * len(match.predicted), 2 * len(match.gold))
        scores = Scores.of(half_points, zero_division)
        table[mode] = ModeScores(scores.precision, scores.recall, scores.f1, correct, partial)
    return table


def partial_counts(study: Study) -> KeyedTable[ModeCounts]:
    match, credit = study.match, _credit(study)
    pairs = {
        "strict": credit["strict"][0] + _pairs_beyond(match, Outcome.CORRECT),
        "exact": sum(credit["partial"]),
        "partial": sum(credit["partial"]),
        "type": most_pairs_by_label_first(match.gold, _placed(match)),
    }
    table = KeyedTable("mode", ModeCounts)
    for mode, (correct, partial) in credit.items():
        missed, spurious = len(match.gold) - pairs[mode], len(match.predicted) - pairs[mode]
        table[mode] = ModeCounts(
            correct, pairs[mode] - correct - partial, partial, missed, spurious
        )
    return table


def iou_unit(study: Study, unit: Unit | None = None) -> Unit:
    """By default characters, if the gold counts them or any span cuts a token."""
    if unit is None and study.match.gold.characters is not None:
        return "characters"
    return unit_or_golds(unit, study.testbed.test) or "tokens"


def iou_scores(study: Study, iou: float, same_label: bool, unit: Unit | None = None) -> Scores:
    match, corpus = study.match, study.testbed.test.corpus
    sides = [match.gold, _placed(match)]
    in_tokens = iou_unit(study, unit) == "tokens"
    bounds = [side.bounds if in_tokens else corpus.character_bounds(side) for side in sides]
    gold, predicted = _in_lanes(sides, bounds) if same_label else bounds
    pairs = most_pairs_with_iou(gold, predicted, above_zero("iou", iou, most=1))
    hits = Hits.of(pairs, len(match.predicted), len(match.gold))
    return Scores.of(hits, study.testbed.options.zero_division)


def _credit(study: Study) -> dict[str, tuple[int, int]]:
    """Each mode's pairs that earn a point, and those that earn half."""
    match, counts = study.match, study.scored.evaluation.tally.counts
    sides = [match.gold, _placed(match)]
    return {
        "strict": (counts.strict.tp, 0),
        "exact": (counts.boundary.tp, 0),
        # Parting a pair with the same bounds makes at most two halves, so it never pays.
        "partial": (counts.boundary.tp, _pairs_beyond(match, Outcome.CORRECT, Outcome.TYPE)),
        "type": (most_pairs(*_in_lanes(sides, [side.exact for side in sides])), 0),
    }


def _pairs_beyond(match: Match, *paired: Outcome) -> int:
    """The most overlapping pairs among the spans with other outcomes."""
    is_left = np.ones(len(Outcome), bool)
    is_left[list(paired)] = False
    start, end = predicted = match.predicted.exact
    return most_pairs(
        match.gold.exact.take(np.flatnonzero(is_left[match.gold_outcome])),
        predicted.take(np.flatnonzero(is_left[match.predicted_outcome] & (start < end))),
    )


def _placed(match: Match) -> Spans:
    """The predictions, without mentions that are not in the text and so overlap nothing."""
    start, end = match.predicted.exact
    return match.predicted.where(start < end)


def _in_lanes(sides: list[Spans], bounds: list[Intervals]) -> list[Intervals]:
    lane_length = max(int(each.end.max(initial=0)) for each in bounds)
    return [
        in_label_lanes(b, side.label, lane_length) for side, b in zip(sides, bounds, strict=True)
    ]
