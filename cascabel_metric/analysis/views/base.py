"""What every view reads."""

from cascabel_metric.analysis.study import Study
from cascabel_metric.core.counts import Counts


class View:
    _study: Study

    @property
    def _counts(self) -> Counts:
        return self._study.scored.evaluation.tally.counts

    @property
    def _zero_division(self) -> float:
        return self._study.testbed.options.zero_division
