"""The search for weak slices among one side's spans.

A slice is a bucket of up to two dimensions, with or without a label. They are taken one at a
time: each is the one that best explains the errors which those before it leave unexplained.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from cascabel_metric.analysis.statistics.significance import design_effect, fisher_p, surprise
from cascabel_metric.core.arrays import Bools, Floats, Ints

LABEL = "label"
MOST_SLICES = 5
_FALSE_ALARMS = 0.05 / 2
"""For each side, the chance of any finding where errors fall at random."""
_MOST_CONDITIONS = 3
_MOST_BUCKETS = 100
_MOST_TRIES = 20
_FEWEST_ERRORS = 5
_LEAST_ODDS_RATIO = 1.5
"""In a large test set, a difference can be certain and still not matter."""
_PRICE_OF_A_CONDITION = 4.0
_LEAST_NEWS = 6.0
"""Both are log likelihood ratios. A slice with less news restates those before it."""


class Slice(NamedTuple):
    buckets: dict[str, int]
    is_inside: Bools
    p_value: float
    """Corrected for the number of slices that were searched, and for errors that cluster."""


def weak_slices(buckets: Mapping[str, Ints], is_wrong: Bools, unit: Ints) -> Iterator[Slice]:
    """From each span's bucket in every dimension, or -1, and its sentence or document."""
    if is_wrong.sum() < _FEWEST_ERRORS or is_wrong.all():
        return
    kinds = _Kinds.of(buckets, is_wrong)
    candidates = _Candidates.of(kinds)
    stratum = np.zeros(len(kinds.spans), np.int64)
    is_open = np.ones(len(candidates.wrong), bool)
    for _ in range(MOST_SLICES):
        for index in candidates.ranked(stratum, is_open).tolist():
            is_open[index] = False
            chosen, holds_kind = candidates.members(index)
            is_inside = holds_kind[kinds.of_span]
            p_value = fisher_p(
                int(candidates.wrong[index]), int(is_inside.sum()), int(is_wrong.sum()), len(unit)
            )
            rivals = float(candidates.rivals[index])
            if p_value * rivals <= _FALSE_ALARMS:
                # An underflow must not make the slice immune to the correction.
                p_value = max(p_value, 1e-300) ** (1 / design_effect(is_inside, is_wrong, unit))
            if p_value * rivals <= _FALSE_ALARMS:
                yield Slice(chosen, is_inside, 2 * rivals * p_value)
                stratum = 2 * stratum + holds_kind
                break
        else:
            return


class _Kinds(NamedTuple):
    """Spans that share every bucket are one kind, so the search does not grow with their number."""

    of_span: Ints
    spans: Floats
    wrong: Floats
    buckets: dict[str, Ints]
    """For each dimension, the buckets that are searched."""
    codes: dict[str, Ints]
    """Each kind's place among those, from 1, or 0."""

    @classmethod
    def of(cls, buckets: Mapping[str, Ints], is_wrong: Bools) -> "_Kinds":
        searched: dict[str, Ints] = {}
        codes: dict[str, Ints] = {}
        key = np.zeros(len(is_wrong), np.int64)
        for name, bucket in buckets.items():
            sizes = np.bincount(bucket + 1)[1:]
            errors = np.bincount(bucket + 1, is_wrong)[1:]
            worst = np.sort((-errors).argsort(kind="stable")[:_MOST_BUCKETS])
            worst = worst[(errors[worst] >= _FEWEST_ERRORS) & (sizes[worst] < len(bucket))]
            if len(worst):
                code = np.zeros(len(sizes) + 1, np.uint8)
                code[worst + 1] = np.arange(len(worst)) + 1
                searched[name], codes[name] = worst, code[bucket + 1]
                if key.max() > 2**55:
                    _, key = np.unique(key, return_inverse=True)
                key = key * (len(worst) + 1) + codes[name]
        _, of_span = np.unique(key, return_inverse=True)
        spans, wrong = np.array([np.bincount(of_span), np.bincount(of_span, is_wrong)])
        one_of_each = np.empty(len(spans), np.int64)
        one_of_each[of_span] = np.arange(len(of_span))
        codes = {name: code[one_of_each] for name, code in codes.items()}
        return cls(of_span, spans, wrong, searched, codes)

    def crossings(self) -> list[tuple[str, ...]]:
        dimensions = [name for name in self.buckets if name != LABEL]
        labels = [(), (LABEL,)] if LABEL in self.buckets else [()]
        crossed = (pair for size in range(3) for pair in combinations(dimensions, size))
        return sorted(((*label, *pair) for pair in crossed for label in labels), key=len)[1:]

    def totals(self, crossing: tuple[str, ...], *weights: Floats) -> Floats:
        """Each weight's sum in every cell of a table, with an axis for each dimension."""
        shape = [len(self.buckets[name]) + 1 for name in crossing]
        cell = np.zeros(len(self.spans), np.intp)
        for name, size in zip(crossing, shape, strict=True):
            cell = cell * size + self.codes[name]
        tables = np.array([np.bincount(cell, each, prod(shape)) for each in weights], np.float64)
        return tables.reshape(-1, *shape)[:, *[slice(1, None)] * len(shape)]


@dataclass(frozen=True, eq=False)
class _Candidates:
    """The slices that may be weak, as parallel arrays."""

    kinds: _Kinds
    cells: dict[tuple[str, ...], Ints]
    """For each crossing in turn, its candidates' places in its flattened table."""
    spans: Floats
    wrong: Floats
    conditions: Ints
    rivals: Floats
    """Bonferroni's factor. Slices of one, two and three conditions each get a third of the risk."""

    @classmethod
    def of(cls, kinds: _Kinds) -> "_Candidates":
        all_spans, all_wrong = kinds.spans.sum(), kinds.wrong.sum()
        searched = np.zeros(_MOST_CONDITIONS + 1)
        cells: dict[tuple[str, ...], Ints] = {}
        counts: list[Floats] = [np.zeros((2, 0))]
        for crossing in kinds.crossings():
            both = kinds.totals(crossing, kinds.spans, kinds.wrong).reshape(2, -1)
            spans, wrong = both
            searched[len(crossing)] += np.count_nonzero(spans >= _FEWEST_ERRORS)
            rest_wrong = all_wrong - wrong
            rest_right = all_spans - spans - rest_wrong
            is_worse = wrong * rest_right > _LEAST_ODDS_RATIO * rest_wrong * (spans - wrong)
            if len(found := np.flatnonzero(is_worse & (wrong >= _FEWEST_ERRORS))):
                cells[crossing] = found
                counts.append(both[:, found])
        conditions = np.array(list(map(len, cells)), np.int64).repeat(
            list(map(len, cells.values()))
        )
        spans, wrong = np.hstack(counts)
        return cls(kinds, cells, spans, wrong, conditions, _MOST_CONDITIONS * searched[conditions])

    def ranked(self, stratum: Ints, is_open: Bools) -> Ints:
        """The best first, by how far they depart from the error rates of their spans' strata."""
        kinds = self.kinds
        rate = np.bincount(stratum, kinds.wrong) / np.bincount(stratum, kinds.spans).clip(1)
        of_kind = rate[stratum] * kinds.spans
        by_crossing = (kinds.totals(c, of_kind).ravel()[cells] for c, cells in self.cells.items())
        expected = np.concatenate([np.zeros(0), *by_crossing])
        all_spans, all_wrong = kinds.spans.sum(), kinds.wrong.sum()
        news = surprise(self.wrong, expected, self.spans)
        news += surprise(all_wrong - self.wrong, all_wrong - expected, all_spans - self.spans)
        is_new = is_open & (self.wrong > expected) & (news >= _LEAST_NEWS)
        merit = (news - _PRICE_OF_A_CONDITION * self.conditions).round(6)
        new = np.flatnonzero(is_new)
        return new[(-merit[new]).argsort(kind="stable")[:_MOST_TRIES]]

    def members(self, index: int) -> tuple[dict[str, int], Bools]:
        """A candidate's bucket in each of its dimensions, and whether it holds each kind."""
        for crossing, cells in self.cells.items():
            if index < len(cells):
                buckets, codes = self.kinds.buckets, self.kinds.codes
                place = np.unravel_index(cells[index], [len(buckets[name]) for name in crossing])
                at = dict(zip(crossing, place, strict=True))
                holds = np.all([codes[name] == at[name] + 1 for name in at], axis=0)
                return {name: int(buckets[name][at[name]]) for name in at}, holds
            index -= len(cells)
        raise IndexError(index)
