"""The errors that most systems make in exactly the same way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cascabel_metric.analysis.alignments import alignment_starts
from cascabel_metric.analysis.comparison.contenders import Contender
from cascabel_metric.core.arrays import Floats, Ints
from cascabel_metric.core.labels import with_shared_labels
from cascabel_metric.core.matching import Match, Outcome
from cascabel_metric.core.spans import Spans

FEWEST_SYSTEMS = 3


class Agreements(NamedTuple):
    run: Ints
    """With `alignment`, where to find each error. Runs are numbered across the systems."""
    alignment: Ints
    start: Ints
    votes: Floats
    """The systems that make it. Each shares one vote among its runs."""
    evidence: Floats


def agreements(contenders: Sequence[Contender]) -> Agreements:
    """An error's evidence is its majority, times the bits of surprise at an error of its type.

    So where systems miss half of all spans, a shared miss says less than a shared other label.
    """
    matches = [run.match for each in contenders for run in each.runs]
    wrong = list(map(_placed_errors, matches))
    predicted = with_shared_labels([match.predicted for match in matches])
    if any(spans.characters is not None for spans in predicted):
        predicted = list(map(contenders[0].runs[0].testbed.test.corpus.in_characters, predicted))
    columns = [
        (_fingerprints(match, spans)[own], match.outcome[own], alignment_starts(match)[own], own)
        for match, spans, own in zip(matches, predicted, wrong, strict=True)
    ]
    fingerprint, outcome, start, alignment = map(np.concatenate, zip(*columns, strict=True))
    run = np.arange(len(matches)).repeat(list(map(len, wrong)))
    vote = np.array([1 / len(each.runs) for each in contenders for _ in each.runs])[run]

    _, first, error = np.unique(fingerprint, return_index=True, return_inverse=True)
    votes = np.bincount(error, vote).astype(np.float64).round(9)
    majority = 2 * votes - len(contenders)
    kept = np.flatnonzero((majority > 0) & (len(contenders) >= FEWEST_SYSTEMS))
    first = first[kept]
    alignments = sum(len(run.match.outcome) / len(c.runs) for c in contenders for run in c.runs)
    surprise = np.log2((alignments + 1) / np.bincount(outcome, vote)[outcome[first]])
    evidence = majority[kept] * surprise
    return Agreements(run[first], alignment[first], start[first], votes[kept], evidence)


def _placed_errors(match: Match) -> Ints:
    """A mention that is not in the text says nothing of the gold."""
    is_error = match.outcome != Outcome.CORRECT
    is_error[match.predicted_alignment[match.predicted.start == match.predicted.end]] = False
    return np.flatnonzero(is_error)


def _fingerprints(match: Match, predicted: Spans) -> Ints:
    """A 64-bit hash of each alignment: the sum of its spans'."""
    sums = np.zeros(len(match.outcome), np.uint64)
    np.add.at(sums, match.gold_alignment, _hashed(np.arange(len(match.gold))))
    np.add.at(sums, match.predicted_alignment, _hashed(*predicted.exact, predicted.label))
    return sums


def _hashed(*columns: Ints) -> Ints:
    """Stirs each column in, as SplitMix64 does its state."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(multiplier)
    return state
