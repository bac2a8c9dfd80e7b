"""Paired tests over two sources of luck: which sentences were drawn, and which runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cascabel_metric.analysis.comparison.student import both_tails, critical_value
from cascabel_metric.core.arrays import Floats, Ints
from cascabel_metric.core.objective import ratio
from cascabel_metric.core.resampling import CONFIDENCE

ALPHA = round(1 - CONFIDENCE, 10)


class Sample(NamedTuple):
    """One system's figures. Each has a place on the first axis of every array."""

    by_run: Floats
    resampled: Floats
    """The runs' mean, in each resample of the sentences."""
    noise: Floats
    """The part of that mean's variance that is each run's own luck on single sentences."""

    @classmethod
    def of(cls, by_run: Floats, resampled: Floats) -> "Sample":
        """From `by_run[figure, run]` and `resampled[figure, run, resample]`."""
        runs, mean = by_run.shape[1], resampled.mean(axis=1)
        apart = (resampled - mean[:, None]).var(axis=2).sum(axis=1)
        return cls(by_run, mean, apart / max(runs - 1, 1) / runs)

    @property
    def runs(self) -> int:
        return int(self.by_run.shape[1])

    @property
    def mean(self) -> Floats:
        mean: Floats = self.by_run.mean(axis=1)
        return mean

    @property
    def run_variance(self) -> Floats:
        """The variance of the mean when the runs are resampled, without a small sample's bias."""
        variance: Floats = self.by_run.var(axis=1, ddof=int(self.runs > 1)) / self.runs
        return variance


class Estimate(NamedTuple):
    value: Floats
    error: Floats
    """The standard error."""
    freedom: Floats

    @classmethod
    def of(cls, sample: Sample, units: int, minus: Sample | None = None) -> "Estimate":
        """A system's mean figures, or their difference from another's on the same resamples."""
        samples = [sample] if minus is None else [sample, minus]
        value = sample.mean - (minus.mean if minus else 0)
        resampled = sample.resampled - (minus.resampled if minus else 0)
        # Noise shows in both the resamples and the spread of the runs, and must count once.
        of_units = np.maximum(resampled.var(axis=1) - sum(each.noise for each in samples), 0)
        variances = [of_units * units / max(units - 1, 1), *(each.run_variance for each in samples)]
        return cls._pooled(value, variances, [units, *(each.runs for each in samples)])

    @classmethod
    def _pooled(cls, value: Floats, variances: list[Floats], sizes: Sequence[int]) -> "Estimate":
        """Welch and Satterthwaite: a variance that few runs have shown is itself uncertain."""
        total = np.sum(variances, axis=0)
        doubt = sum(v**2 / max(size - 1, 1) for v, size in zip(variances, sizes, strict=True))
        return cls(value, np.sqrt(total), np.maximum(ratio(total**2, doubt, 1), 1))

    def margin(self) -> Floats:
        """Half the width of the interval."""
        return critical_value(ALPHA, self.freedom) * self.error

    def p_values(self, differing_units: Ints) -> Floats:
        """Two-sided, and never below the chance that a coin for each unit falls the same way."""
        t = np.where(self.value == 0, 0, ratio(self.value, self.error, np.inf))
        by_coins = 0.5 ** np.clip(differing_units - 1, 0, 1000)
        p_values: Floats = np.maximum(both_tails(t, self.freedom), by_coins)
        return p_values


def holm(p_values: Floats) -> Floats:
    """Adjusted to limit the chance of any false claim.

    >>> holm(np.array([0.04, 0.01, 0.03]))
    array([0.06, 0.03, 0.06])
    """
    order = p_values.argsort()
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    adjusted: Floats = np.minimum(stepped, 1)[order.argsort()]
    return adjusted


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjusted to limit the share of false claims.

    >>> benjamini_hochberg(np.array([0.04, 0.01, 0.03]))
    array([0.04, 0.03, 0.04])
    """
    order = (-p_values).argsort()
    stepped = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    adjusted: Floats = stepped[order.argsort()]
    return adjusted
