"""The ranking, the test of each pair, and the slices in which a pair differs."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cascabel_metric.analysis.comparison.contenders import Contender
from cascabel_metric.analysis.comparison.figures import OVERALL, Figures
from cascabel_metric.analysis.comparison.significance import (
    ALPHA,
    Estimate,
    Sample,
    benjamini_hochberg,
    holm,
)
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core.resampling import share_intervals
from cascabel_metric.core.scores import RATIOS, Scores
from cascabel_metric.report.data import Data

_PAIR = ("baseline", "system")
_TEST = ("difference", "low", "high", "p_value", "p_adjusted", "significant")


class Standings(NamedTuple):
    ranking: Rows
    pairs: Rows
    differences: Rows

    @classmethod
    def of(cls, testbed: Testbed, contenders: Sequence[Contender]) -> "Standings":
        figures = Figures(testbed)
        measured = dict(zip(contenders, figures.measured(contenders), strict=True))
        pairs, slices = [], []
        for baseline, system in combinations(contenders, 2):
            before, after = measured[baseline], measured[system]
            estimate = Estimate.of(after.sample, testbed.resampling.units, minus=before.sample)
            margin = estimate.margin()
            # The first figure is the overall score, a share. Some of the others are counts.
            widest = np.where(np.arange(len(margin)) == 0, 1, np.inf)
            columns = {
                "baseline_value": before.sample.mean,
                "system_value": after.sample.mean,
                "difference": estimate.value,
                "low": np.maximum(estimate.value - margin, -widest),
                "high": np.minimum(estimate.value + margin, widest),
                "p_value": estimate.p_values(figures.differing_units(before, after)),
            }
            overall, *others = (
                {"baseline": baseline.name, "system": system.name, **figure._asdict()}
                | {key: float(column[index]) for key, column in columns.items()}
                for index, figure in enumerate(figures.names)
            )
            pairs.append(overall | _flips(baseline, system))
            slices += others
        ranking = [_standing(each, measured[each].sample, testbed) for each in contenders]
        ranking.sort(key=lambda row: -row["score"])
        for row in ranking:
            row["rank"] = 1 + sum(other["score"] > row["score"] for other in ranking)
        for rows, correction in ((pairs, holm), (slices, benjamini_hochberg)):
            adjusted = correction(np.array([row["p_value"] for row in rows])).tolist()
            for row, p_value in zip(rows, adjusted, strict=True):
                row.update(p_adjusted=p_value, significant=p_value < ALPHA)
                if not testbed.has_intervals:
                    row.update(dict.fromkeys(_TEST[1:]))
        figure = ("dimension", "bucket", "measure", "spans", "baseline_value", "system_value")
        return cls(
            Rows(("rank", "system", "score", "low", "high", "runs", "sd", *RATIOS), ranking),
            Rows((*_PAIR, *_TEST, "mended", "broken"), pairs),
            Rows((*_PAIR, *figure, *_TEST), slices),
        )


def _standing(contender: Contender, sample: Sample, testbed: Testbed) -> Data:
    score = float(sample.mean[OVERALL])
    counts = [run.scored.evaluation.tally.counts.strict for run in contender.runs]
    bounds: Sequence[float | None] = (None, None)
    if testbed.has_intervals and sample.runs == 1:  # as in the system's own report
        trials = testbed.objective.blend(counts[0].predicted, counts[0].gold)
        bounds = share_intervals(np.append(score, sample.resampled[OVERALL]), trials).tolist()
    elif testbed.has_intervals:
        margin = float(Estimate.of(sample, testbed.resampling.units).margin()[OVERALL])
        bounds = max(score - margin, 0.0), min(score + margin, 1.0)
    scores = [Scores.of(hits, testbed.options.zero_division) for hits in counts]
    return {
        "system": contender.name,
        "score": score,
        "low": bounds[0],
        "high": bounds[1],
        "runs": sample.runs,
        "sd": float(sample.by_run[OVERALL].std(ddof=1)) if sample.runs > 1 else None,
        **{key: float(np.mean([getattr(each, key) for each in scores])) for key in RATIOS},
    }


def _flips(baseline: Contender, system: Contender) -> dict[str, int]:
    return {
        "mended": int((system.is_right & ~baseline.is_right).sum()),
        "broken": int((baseline.is_right & ~system.is_right).sum()),
    }
