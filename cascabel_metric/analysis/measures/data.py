"""The measures as a report's plain data."""

from dataclasses import asdict
from typing import Any

from cascabel_metric.analysis.measures.confidence import Confidences, Goal
from cascabel_metric.analysis.measures.forms import can_be_spelled, surface_scores
from cascabel_metric.analysis.measures.partial import (
    iou_scores,
    iou_unit,
    partial_counts,
    partial_scores,
)
from cascabel_metric.analysis.measures.redaction import Redaction
from cascabel_metric.analysis.measures.suggesters import suggester_coverage
from cascabel_metric.analysis.study import Study
from cascabel_metric.core.thresholds import without_confidence

_CURVE_POINTS = 300
_CALIBRATION_BINS = 10


def measures_data(
    study: Study,
    *,
    beta: float = 1.0,
    min_recall: float | None = None,
    iou: float | None = None,
    semeval: bool = False,
    redaction: bool = False,
    ngrams: int | None = None,
) -> dict[str, Any]:
    """The report's key `measures`, if it has any. What is dear, or lists text, is on request."""
    data: dict[str, Any] = {}
    if study.system:
        data["partial"] = _records(partial_scores(study))
        data["surface"] = _surface(study)
        data["coverage"] = Redaction(study).span_counts()
    data |= _confidence_if_any(study, Goal.of(beta, min_recall))
    if iou is not None:
        data["iou"] = asdict(iou_scores(study, iou, same_label=True))
        data["iou"] |= {"least": float(iou), "unit": iou_unit(study)}
    if semeval:
        data["partial_counts"] = _records(partial_counts(study))
    if redaction:
        redacted = Redaction(study)
        coverage = redacted.coverage()
        data["redaction"] = vars(coverage) | {
            "by_label": _records(coverage.by_label),
            "exposed": [vars(row) | {"exposed": list(row.exposed)} for row in redacted.exposed()],
        }
    if ngrams is not None:
        suggested = suggester_coverage(study, ngrams)
        data["suggester"] = vars(suggested) | {
            "ngrams": ngrams,
            "by_label": _records(suggested.by_label),
            "by_length": _records(suggested.by_length),
        }
    return {"measures": data} if data else {}


def _surface(study: Study) -> dict[str, Any] | None:
    """None past the limit, since the rest of a report can do without it."""
    sides, corpus = (study.match.gold, study.match.predicted), study.testbed.test.corpus
    if not all(can_be_spelled(side, corpus) for side in sides):
        return None
    return asdict(surface_scores(study))


def _confidence_if_any(study: Study, goal: Goal) -> dict[str, Any]:
    if goal == Goal():  # nobody asked, so a lack of confidences is no error
        if study.system is None or study.match.predicted.score is None:
            return {}
        if missing := without_confidence(study.match.predicted):
            return {"without_confidence": missing}
    confidences = Confidences.of(study)
    return {"confidence": _confidence(confidences, goal)} if len(confidences.label) else {}


def _confidence(confidences: Confidences, goal: Goal) -> dict[str, Any]:
    calibration = None
    if confidences.are_probabilities:
        found = confidences.calibration(_CALIBRATION_BINS)
        calibration = {
            "expected_error": found.expected_error,
            "bins": list(map(asdict, found.bins)),
        }
    points = confidences.points(confidences.curve.evenly_spaced(_CURVE_POINTS))
    return {
        **asdict(goal),
        **_summary(confidences, goal),
        "labels": {label: _summary(part, goal) for label, part in confidences.each_label.items()},
        "curve": [dict(vars(point)) for point in points],
        "calibration": calibration,
    }


def _summary(confidences: Confidences, goal: Goal) -> dict[str, Any]:
    return {
        "average_precision": confidences.curve.average_precision(),
        "best": asdict(confidences.best(goal)) if len(confidences.label) else None,
    }


def _records(table: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {key: asdict(record) for key, record in table.items()}
