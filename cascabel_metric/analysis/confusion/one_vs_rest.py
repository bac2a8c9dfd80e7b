"""Each tag or label of the tokens against all the others."""

from collections import Counter
from collections.abc import Iterable
from math import fsum
from typing import Any

from cascabel_metric.analysis.confusion.matrix import Confusion, require_among
from cascabel_metric.analysis.confusion.pairs import OUTSIDE
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.core.counts import Hits
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.scores import Scores

_RATIOS = ("accuracy", "precision", "recall", "specificity", "f1")


class OneVsRest(Rows):
    """A row for each class, O included."""

    accuracy: float
    """The share of all tokens that are right."""
    averaged: list[str]
    """The classes that `macro` and `weighted` are over."""
    macro: dict[str, float]
    weighted: dict[str, float]

    def __init__(
        self, confusion: Confusion, labels: Iterable[str] | None, zero_division: float
    ) -> None:
        if confusion.level == "span":
            raise InputError("Spans have no true negatives. Give the level 'tag' or 'label'.")
        hits = _hits(confusion)
        tokens = sum(each.gold for each in hits.values())
        rows = {name: _row(name, each, tokens, zero_division) for name, each in hits.items()}
        super().__init__(("label", *_RATIOS, "support"), rows.values())
        if labels is None:
            self.averaged = [name for name in rows if name != OUTSIDE]
        else:
            self.averaged = list(dict.fromkeys([labels] if isinstance(labels, str) else labels))
        require_among(self.averaged, rows)
        chosen = [rows[name] for name in self.averaged]
        self.accuracy = _ratio(sum(each.tp for each in hits.values()), tokens, zero_division)
        self.macro = _average(chosen, [1] * len(chosen), zero_division)
        self.weighted = _average(chosen, [row["support"] for row in chosen], zero_division)


def _hits(confusion: Confusion) -> dict[str, Hits]:
    correct, predicted, gold = Counter[str](), Counter[str](), Counter[str]()
    for pair in confusion.pairs:
        gold[pair["gold"]] += pair["count"]
        predicted[pair["predicted"]] += pair["count"]
        correct[pair["gold"]] += pair["count"] * (pair["gold"] == pair["predicted"])
    return {name: Hits.of(correct[name], predicted[name], gold[name]) for name in confusion.gold}


def _row(name: str, hits: Hits, tokens: int, zero_division: float) -> dict[str, Any]:
    scores, others = Scores.of(hits, zero_division), tokens - hits.gold
    return {
        "label": name,
        "accuracy": _ratio(tokens - hits.fp - hits.fn, tokens, zero_division),
        "precision": scores.precision,
        "recall": scores.recall,
        "specificity": _ratio(others - hits.fp, others, zero_division),
        "f1": scores.f1,
        "support": scores.support,
    }


def _average(
    rows: list[dict[str, Any]], weights: list[int], zero_division: float
) -> dict[str, float]:
    weighted = [(row, weight) for row, weight in zip(rows, weights, strict=True) if weight]
    return {
        key: _ratio(
            fsum(row[key] * weight for row, weight in weighted), sum(weights), zero_division
        )
        for key in _RATIOS
    }


def _ratio(part: float, whole: float, zero_division: float) -> float:
    return part / whole if whole else zero_division
