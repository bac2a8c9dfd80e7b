"""The figures that systems are compared in, counted by sentence and resampled together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from cascabel_metric.analysis.alignments import alignment_starts
from cascabel_metric.analysis.comparison.contenders import Contender
from cascabel_metric.analysis.comparison.significance import Sample
from cascabel_metric.analysis.dimensions.buckets import SMALL, Buckets
from cascabel_metric.analysis.dimensions.slices import GOLD, bucketed_dimensions
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core.arrays import Floats, Ints, row_of, unique
from cascabel_metric.core.matching import ERROR_TYPES, Match, Outcome
from cascabel_metric.core.objective import ratio
from cascabel_metric.core.resampling import Events, observed_and_resampled

OVERALL = 0
"""The first figure is the objective on all spans."""


class Figure(NamedTuple):
    dimension: str
    bucket: str
    measure: str
    spans: int | None
    """The gold spans in the slice."""


class Figures:
    """The objective overall and by label, recall by bucket, and the errors of each type.

    A run has a counter for each figure: its correct spans there, or its errors. After those come
    counters of its predicted spans, for the figures that take the objective.
    """

    def __init__(self, testbed: Testbed) -> None:
        self._testbed, gold = testbed, testbed.test.spans
        self._sentence = row_of(gold.start, testbed.test.corpus.offsets)
        self.names = [Figure("", "all", testbed.objective.name, len(gold))]
        by_label = Buckets(list(gold.labels), [gold.label])
        self._figure_of_label = self._add("label", by_label, testbed.objective.name)
        self._with_objective = len(self.names)
        figures = [np.full(len(gold), OVERALL), self._figure_of_label[gold.label]]
        for name, buckets in bucketed_dimensions([testbed.columns], testbed.groups).items():
            figures.append(self._add(name, buckets, "recall")[buckets.of_side[GOLD]])
        self._figures_of_span = np.stack(figures, axis=1)
        self._slices = len(self.names)
        self.names += [Figure("error", name, "count", None) for name in ERROR_TYPES]

    def _add(self, dimension: str, buckets: Buckets, measure: str) -> Ints:
        """Gives each bucket's figure, or -1 if it is too small to test or holds every span."""
        figure = np.full(len(buckets.names) + 1, -1)
        for index, spans in enumerate(buckets.sizes(GOLD).tolist()):
            if SMALL <= spans < len(self._sentence):
                figure[index] = len(self.names)
                self.names.append(Figure(dimension, buckets.names[index], measure, spans))
        return figure

    def measured(self, contenders: Sequence[Contender]) -> list["Measured"]:
        """Every run of every system shares the draws."""
        gold = self._in_slices(np.arange(len(self._sentence)))
        events = [[self._events(run.match) for run in each.runs] for each in contenders]
        every = dict(enumerate([gold, *chain.from_iterable(events)]))
        resampling = self._testbed.resampling
        if not self._testbed.intervals:  # the test set alone then counts, so draw the least
            resampling = replace(resampling, resamples=1)
        gold_sums, *run_sums = observed_and_resampled(every, resampling).values()
        values = (self._values(sums, gold_sums) for sums in run_sums)
        measured = []
        for runs in events:
            by_run = np.stack([next(values) for _ in runs], axis=1)
            sample = Sample.of(by_run[..., 0], by_run[..., 1:])
            measured.append(Measured(sample, self._cells(runs)))
        return measured

    def differing_units(self, ours: "Measured", theirs: "Measured") -> Ints:
        """For each figure, in how many units two systems' mean counts are not the same."""
        cells = np.concatenate([ours.cells, theirs.cells])
        weights = np.repeat(
            [theirs.sample.runs, -ours.sample.runs], [len(ours.cells), len(theirs.cells)]
        )
        distinct, cell = np.unique(cells, return_inverse=True)
        units = max(self._testbed.resampling.units, 1)
        differing = distinct[np.bincount(cell, weights) != 0] % (len(self.names) * units)
        return np.bincount(unique(differing) // units, minlength=len(self.names))

    def _in_slices(self, spans: Ints) -> Events:
        figures = self._figures_of_span[spans]
        is_tested = figures >= 0
        sentence = self._sentence[spans].repeat(is_tested.sum(axis=1))
        return Events(sentence, figures[is_tested], self._slices)

    def _events(self, match: Match) -> Events:
        test, figures = self._testbed.test, len(self.names)
        correct = self._in_slices(np.flatnonzero(match.gold_outcome == Outcome.CORRECT))
        wrong = np.flatnonzero(match.outcome != Outcome.CORRECT)
        label = self._figure_of_label[match.predicted.label_among(test.spans.labels)]
        start = match.predicted.start
        starts = np.concatenate([alignment_starts(match)[wrong], start, start[label >= 0]])
        counters = [
            correct.counter,
            self._slices - 1 + match.outcome[wrong].astype(np.int64),
            np.full(len(start), figures + OVERALL),
            figures + label[label >= 0],
        ]
        sentence = np.concatenate([correct.sentence, row_of(starts, test.corpus.offsets)])
        return Events(sentence, np.concatenate(counters), figures + self._with_objective)

    def _values(self, sums: Floats, gold: Floats) -> Floats:
        ends = [self._with_objective, self._slices, len(self.names)]
        correct, correct_in_bucket, errors, predicted = np.split(sums, ends)
        gold, gold_in_bucket = np.split(gold, ends[:1])
        # A NaN could be neither ranked nor tested.
        empty = float(np.nan_to_num(self._testbed.options.zero_division))
        scores = self._testbed.objective.of(correct, predicted, gold, empty)
        return np.concatenate([scores, ratio(correct_in_bucket, gold_in_bucket, empty), errors])

    def _cells(self, runs: list[Events]) -> Ints:
        resampling = self._testbed.resampling
        unit, units = resampling.unit_of_sentence, resampling.units
        return np.concatenate([run.counter * units + unit[run.sentence] for run in runs])


class Measured(NamedTuple):
    sample: Sample
    cells: Ints
    """`counter * units + unit` for every event of every run."""
