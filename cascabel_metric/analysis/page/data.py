"""From any kind of result to its page."""

from typing import TypeAlias

from cascabel_metric.analysis.cascabel import Cascabel
from cascabel_metric.analysis.comparison.result import Comparison
from cascabel_metric.analysis.measures.confidence import Confidences
from cascabel_metric.analysis.page import runs
from cascabel_metric.analysis.page.censoring import hide_own_dimensions
from cascabel_metric.analysis.page.legend import legend
from cascabel_metric.analysis.report_data import report_data
from cascabel_metric.analysis.stress.result import StressTest
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.textless import without_text
from cascabel_metric.report.data import Data
from cascabel_metric.report.html.document import document

Result: TypeAlias = Study | Cascabel | Comparison | StressTest

_POINTS_OF_A_LABEL = 40


def as_html(result: Result, report: Data | None = None, *, text: bool = True) -> str:
    """`report` is the result's own, for a caller who has it already."""
    if report is None:
        report = report_data(result) if isinstance(result, Study) else result.report()
    if isinstance(result, Cascabel):
        result = result._study
    browsed = _browsed(result, text) | {"legend": legend()}
    shown = report if text else without_text(report)
    if not text:
        hide_own_dimensions(browsed, report, shown)
    curves = {}
    if isinstance(result, Study) and "confidence" in report.get("measures", ()):
        curves = _label_curves(result)
    return document(shown, browsed, curves, has_text=text)


def _browsed(result: Study | Comparison | StressTest, has_text: bool) -> Data:
    if isinstance(result, Comparison):
        return runs.of_comparison(list(result._contenders.values()), has_text)
    if isinstance(result, StressTest):
        return runs.of_trials(result._study, result._trials, has_text)
    return runs.of_study(result, has_text)


def _label_curves(study: Study) -> dict[str, list[Data]]:
    return {
        label: list(map(vars, part.points(part.curve.evenly_spaced(_POINTS_OF_A_LABEL))))
        for label, part in Confidences.of(study).each_label.items()
        if len(part.label)
    }
