"""A report's data on confusion and recurring mistakes."""

from typing import Any

from cascabel_metric.analysis.confusion.matrix import Confusion, confusions
from cascabel_metric.analysis.confusion.one_vs_rest import OneVsRest
from cascabel_metric.analysis.confusion.recurring import recurring_mistakes
from cascabel_metric.analysis.study import Study


def confusion_data(study: Study) -> dict[str, Any]:
    """The keys `confusion` and `recurring_mistakes`."""
    zero_division = study.testbed.options.zero_division
    return {
        "confusion": {
            level: matrix_data(confusion) | _one_vs_rest(confusion, zero_division)
            for level, confusion in confusions(study).items()
        },
        "recurring_mistakes": [row for row in recurring_mistakes(study) if row["count"] > 1],
    }


def matrix_data(confusion: Confusion) -> dict[str, Any]:
    return {
        "gold": confusion.gold,
        "predicted": confusion.predicted,
        "pairs": list(confusion.pairs),
    }


def _one_vs_rest(confusion: Confusion, zero_division: float) -> dict[str, Any]:
    if confusion.level == "span":
        return {}
    table = OneVsRest(confusion, None, zero_division)
    return {
        "one_vs_rest": list(table),
        "accuracy": table.accuracy,
        "macro": table.macro,
        "weighted": table.weighted,
    }
