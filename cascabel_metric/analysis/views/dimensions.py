"""Spans and scores by their attributes."""

from cascabel_metric.analysis.dimensions import slices, span_lists
from cascabel_metric.analysis.dimensions.slices import SideName
from cascabel_metric.analysis.statistics.finding import Findings
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.analysis.views.base import View


class DimensionViews(View):
    def dimension_report(self) -> Rows:
        """How many gold spans each bucket of each dimension holds."""
        return slices.distribution(self._study.dimensions)

    def scores_by_dimension(self, side: SideName = "gold") -> Rows:
        """Scores, their intervals and the cost of each bucket that holds any of a side's spans."""
        return self._study.statistics.bucket_scores(slices.side_index(side))

    def weak_slices(self) -> Rows:
        """The slices that are reliably worse than the rest, by their errors in excess."""
        return self._study.statistics.weak_slices()

    def findings(self) -> Findings:
        """What to fix first, or without a prediction what to know of the data. Each prints."""
        return self._study.findings()

    def error_profile(self, side: SideName = "gold") -> Rows:
        """For each bucket, how many of a side's spans are correct, and how the others are wrong."""
        study = self._study
        return slices.bucket_errors(study.dimensions, study.match, slices.side_index(side))

    def span_table(self, split: str = "test") -> Rows:
        """Each span of `test`, `prediction` or `training`, with its attributes and outcome."""
        return span_lists.span_table(self._study, split)

    def prototypes(self, count: int = 5) -> Rows:
        """Each label's most and least prototypical test spans. They need the shape models."""
        testbed = self._study.testbed
        return span_lists.prototypes(testbed.test.spans, testbed.columns, count)

    def inconsistent_labels(self) -> Rows:
        """The strings that training gives more than one label, O included."""
        return span_lists.inconsistent_labels(self._study.testbed.untrained.exposure)
