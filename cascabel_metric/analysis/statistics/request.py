"""Intervals in the metric's flat result, for those who ask."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cascabel_metric.analysis.statistics.scores import flat_intervals, score_events, score_intervals
from cascabel_metric.analysis.statistics.units import read_units
from cascabel_metric.core.evaluation import Evaluation
from cascabel_metric.core.resampling import (
    RESAMPLES,
    Resampling,
    check_resampling,
    observed_and_resampled,
)


class IntervalRequest(NamedTuple):
    intervals: bool = False
    resamples: int = RESAMPLES
    seed: int = 0
    resample_by: Any = None

    @classmethod
    def split_off(cls, options: Mapping[str, Any]) -> tuple["IntervalRequest", dict[str, Any]]:
        """The request, and the other options. To say how to resample is to ask for intervals."""
        given = {name: options[name] for name in cls._fields if options.get(name) is not None}
        given.setdefault("intervals", "resamples" in given or "resample_by" in given)
        request = cls(**given)
        check_resampling(request.resamples, request.seed)
        return request, {name: value for name, value in options.items() if name not in cls._fields}

    def keys(self, evaluation: Evaluation) -> dict[str, float]:
        """Without those that have nothing to measure, as is so of all for a single example."""
        if not self.intervals:
            return {}
        examples = evaluation.axis.examples
        grouping = read_units(self.resample_by, {}, examples, "references")
        by, units = grouping or (None, np.arange(examples))
        resampling = Resampling(units, self.resamples, self.seed, by)
        if resampling.units < 2:
            return {}
        events = score_events(evaluation)
        sums = observed_and_resampled(events, resampling)
        intervals = score_intervals(evaluation, events, sums, resampling)
        result = {}
        for name, bounds in flat_intervals(intervals).items():
            if bounds:
                result[f"{name}_low"], result[f"{name}_high"] = bounds
        for name, spread in intervals["errors"].items():
            result |= {f"errors_{name}_{key}": value for key, value in spread.items()}
        return result
