"""A testbed with at most one system on it, and the attributes of both sides' spans."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from cascabel_metric.analysis.audit.audit import Audit
from cascabel_metric.analysis.dimensions.buckets import Buckets
from cascabel_metric.analysis.dimensions.slices import bucketed_dimensions, distribution
from cascabel_metric.analysis.statistics.dataset_findings import dataset_findings
from cascabel_metric.analysis.statistics.finding import Findings
from cascabel_metric.analysis.statistics.findings import system_findings
from cascabel_metric.analysis.statistics.system import Statistics
from cascabel_metric.analysis.system import System
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.attributes.surface import Columns
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.core.matching import Match
from cascabel_metric.core.thresholds import refuse_misspelt_labels


@dataclass(frozen=True, eq=False)
class Study:
    testbed: Testbed
    system: System | None

    @classmethod
    def of(cls, testbed: Testbed, prediction: Labelled | None) -> "Study":
        system = System.of(prediction, testbed.test, testbed.options) if prediction else None
        study = cls(testbed, system)
        for label in testbed.options.labels or ():
            study.label_index(label)
        if system and isinstance(threshold := testbed.options.threshold, Mapping):
            refuse_misspelt_labels(threshold, study.match.gold.labels)
        return study

    @property
    def scored(self) -> System:
        if self.system is None:
            raise InputError(
                "There is no prediction to score. Pass one as the argument prediction."
            )
        return self.system

    @property
    def match(self) -> Match:
        return self.scored.evaluation.match

    @cached_property
    def predicted_columns(self) -> Columns:
        return self.testbed.describe(self.match.predicted)

    @cached_property
    def dimensions(self) -> dict[str, Buckets]:
        sides = [self.testbed.columns, *([self.predicted_columns] if self.system else [])]
        return bucketed_dimensions(sides, self.testbed.groups)

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics(self.testbed, self.scored.evaluation, self.dimensions)

    @cached_property
    def audit(self) -> Audit:
        test, training = self.testbed.test, self.testbed.training
        splits = {"test": test} | ({"training": training} if training else {})
        return Audit.of(splits, {"test": self.testbed.groups})

    def findings(self) -> Findings:
        if self.system:
            return Findings(system_findings(self.statistics))
        return Findings(dataset_findings(self.audit, distribution(self.dimensions)))

    def label_index(self, label: str) -> int:
        test = self.testbed.test
        labels = (self.match.gold if self.system else test.spans).labels
        folded = [known.casefold() for known in labels]
        if label.casefold() not in folded:
            known = test.side.spans.used_labels()
            raise InputError(
                f"No scored span is labelled {shown(label)}. The gold has {listed(known, 20)}."
            )
        return folded.index(label.casefold())
