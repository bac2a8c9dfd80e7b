"""`StressTest`: every view of a model's trials."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from cascabel_metric.analysis.report_data import report_data, results_of
from cascabel_metric.analysis.statistics.finding import Finding, Findings, percentages
from cascabel_metric.analysis.stress.effects import Effect, StressFlip, effects_of, flips
from cascabel_metric.analysis.stress.trials import Trial
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.tables import KeyedTable, Table
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.analysis.views.card import CardViews
from cascabel_metric.analysis.views.page import PageViews
from cascabel_metric.core.errors import InputError, counted, listed, shown
from cascabel_metric.core.resampling import CONFIDENCE
from cascabel_metric.stress.suite import ORIGINAL

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_FINDINGS = 3


class StressTest(CardViews, PageViews):
    """The result of `stress_test`."""

    table: KeyedTable[Effect]
    """The effect of each perturbation, after a row for the original."""

    def __init__(self, testbed: Testbed, trials: Mapping[str, Trial]) -> None:
        self._study, self._trials = Study(testbed, trials[ORIGINAL].system), trials
        effects = effects_of(trials, testbed.resampling, testbed.options.zero_division)
        self.table = KeyedTable("perturbation", Effect, effects)
        self._settings = {
            "model": trials[ORIGINAL].system.source.name,
            "perturbations": [name for name in trials if name != ORIGINAL],
            "confidence": CONFIDENCE,
        }

    def to_pandas(self) -> "DataFrame":
        return self.table.to_pandas()

    def broken(self, perturbation: str | None = None) -> Table[StressFlip]:
        """The spans that are right in the original and wrong after one perturbation, or any."""
        return self._flips(perturbation, broken=True)

    def mended(self, perturbation: str | None = None) -> Table[StressFlip]:
        """The spans that are wrong in the original and right after one perturbation, or any."""
        return self._flips(perturbation, broken=False)

    def findings(self) -> Findings:
        """The perturbations that reliably lower F1, the worst first."""
        harmful = [name for name, effect in self.table.items() if effect.high < 0]
        harmful.sort(key=lambda name: self.table[name].difference)
        if not harmful:
            sentence = "No perturbation lowers F1 by more than chance could."
            return Findings([Finding("perturbation", sentence, "perturbations")])
        return Findings(map(self._finding, harmful[:_MOST_FINDINGS]))

    def report(self, **measures: Any) -> dict[str, Any]:
        """The JSON report: the original's, and `perturbations`."""
        data = report_data(self._study, **measures)
        data["settings"] |= self._settings
        data["findings"][:0] = [finding.as_data() for finding in self.findings()]
        return data | {"perturbations": {n: self._entry(n) for n in self.table if n != ORIGINAL}}

    def summary(self) -> str:
        """The text report."""
        from cascabel_metric.report.stress import as_text

        return as_text(self.report())

    def __repr__(self) -> str:
        worst = min(self.table, key=lambda name: self.table[name].difference)
        return (
            f"<StressTest: F1 {self.table[ORIGINAL].f1:.2%}, "
            f"at worst {self.table[worst].f1:.2%} ({worst})>"
        )

    def _finding(self, name: str) -> Finding:
        effect = self.table[name]
        before, after = percentages(self.table[ORIGINAL].f1, effect.f1)
        return Finding(
            "perturbation",
            f"F1 falls from {before} to {after} under {name}, "
            f"which breaks {counted(effect.broken, 'span')}.",
            "perturbations",
            conditions=[{"dimension": "perturbation", "bucket": name}],
            measure="difference",
            value=effect.difference,
            low=effect.low,
            high=effect.high,
            counts={"broken": effect.broken, "mended": effect.mended},
        )

    def _entry(self, name: str) -> dict[str, Any]:
        return {
            **asdict(self.table[name]),
            **results_of(self._trials[name].system, self._study.testbed.options),
            "broken_spans": list(map(_as_data, self.broken(name))),
            "mended_spans": list(map(_as_data, self.mended(name))),
        }

    def _flips(self, perturbation: str | None, *, broken: bool) -> Table[StressFlip]:
        if perturbation is not None and perturbation not in self._trials:
            raise InputError(f"{shown(perturbation)} was not run, only {listed(self._trials, 20)}.")
        found = Table(StressFlip)
        for name in self._trials if perturbation is None else [perturbation]:
            original, trial = self._trials[ORIGINAL], self._trials[name]
            found += flips(name, original, trial, self._study.testbed.test.origin, broken=broken)
        return found


def _as_data(flip: StressFlip) -> dict[str, Any]:
    return vars(flip) | {"predicted": [asdict(span) for span in flip.predicted]}
