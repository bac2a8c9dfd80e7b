"""Scores, errors and diagnostics."""

from collections import Counter

from cascabel_metric.analysis.alignments import Alignment, describe, select
from cascabel_metric.analysis.metric import flat_result
from cascabel_metric.analysis.statistics.scores import flat_intervals, low_and_high
from cascabel_metric.analysis.tables import KeyedTable, Rows, Table
from cascabel_metric.analysis.views.base import View
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.matching import ERROR_TYPES, OUTCOME_NAMES
from cascabel_metric.core.scores import Scores, diagnostics, label_scores


class ScoreViews(View):
    def span_scores(self) -> Scores:
        """Strict scores: a span is correct with the same bounds and label."""
        return Scores.of(self._counts.strict, self._zero_division)

    def token_scores(self) -> Scores:
        """Scores over the tags other than O, with both sides written as BIO."""
        return Scores.of(self._counts.token, self._zero_division)

    def boundary_scores(self) -> Scores:
        """Scores where a span is correct with the same bounds, whatever its label."""
        return Scores.of(self._counts.boundary, self._zero_division)

    def scores_by_label(self) -> KeyedTable[Scores]:
        return KeyedTable("label", Scores, label_scores(self._counts, self._zero_division))

    def error_counts(self) -> Counter[str]:
        return self._counts.errors.copy()

    def error_costs(self) -> Rows:
        """What the objective would gain if one type of error alone were mended."""
        return self._study.statistics.error_costs()

    def label_costs(self) -> Rows:
        """What the objective would gain if the errors with a label, on either side, were mended."""
        return self._study.statistics.label_costs()

    def intervals(self) -> Rows:
        """Each score under the metric's name for it, with its 95% interval."""
        study = self._study
        if (intervals := study.statistics.intervals()) is None:
            raise InputError(
                "There are no intervals: they need intervals=True, and two or more sentences."
            )
        values = flat_result(study.scored.evaluation.tally, study.testbed.options)
        rows = (
            {"score": name, "value": values[name]} | low_and_high(bounds)
            for name, bounds in flat_intervals(intervals).items()
            if name in values
        )
        return Rows(("score", "value", "low", "high"), rows)

    def errors(self, type: str | None = None, label: str | None = None) -> Table[Alignment]:
        """The errors in reading order: all, or those of a type, or with a label on either side."""
        if type is not None and type not in ERROR_TYPES:
            raise InputError(f"{shown(type)} is not an error type: {', '.join(ERROR_TYPES)}.")
        evaluation, test = self._study.scored.evaluation, self._study.testbed.test
        outcomes = [OUTCOME_NAMES.index(name) for name in ([type] if type else ERROR_TYPES)]
        chosen = select(
            evaluation.match, outcomes, None if label is None else self._study.label_index(label)
        )
        return Table(Alignment, describe(evaluation, test.corpus, test.origin, chosen))

    def retrieval_capacity(self) -> float | None:
        """The share of gold entity tokens that lie inside any predicted span."""
        return diagnostics(self._counts)["retrieval_capacity"]

    def noise_level(self) -> float | None:
        """The share of O tokens that lie inside a predicted span."""
        return diagnostics(self._counts)["noise_level"]

    def segmentation_error_rate(self) -> float | None:
        """Fused, split and missegmented errors for each gold span."""
        return diagnostics(self._counts)["segmentation_error_rate"]

    def segmentation_success_rate(self) -> float | None:
        """The share of adjacent gold spans that are strictly correct."""
        return diagnostics(self._counts)["segmentation_success_rate"]
