"""Spans, scores and errors by the buckets of every dimension."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from cascabel_metric.analysis.dimensions.buckets import SMALL, Buckets, bucketed
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.attributes.names import BUILT_IN, DIMENSIONS
from cascabel_metric.attributes.surface import Columns
from cascabel_metric.core.arrays import Ints
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.matching import ERROR_TYPES, Match, Outcome
from cascabel_metric.core.scores import share

SideName: TypeAlias = Literal["gold", "predicted"]
SIDES: tuple[SideName, SideName] = ("gold", "predicted")
GOLD, PREDICTED = 0, 1
_KEY = ("dimension", "bucket", "spans")


def side_index(side: str) -> int:
    side = {"test": "gold", "prediction": "predicted"}.get(side, side)
    if side not in SIDES:
        raise InputError(f"side is {shown(side)}, but must be 'gold' or 'predicted'.")
    return SIDES.index(side)


def bucketed_dimensions(sides: Sequence[Columns], groups: Collection[str]) -> dict[str, Buckets]:
    """The built-in dimensions that the columns have, and then the user's."""
    names = [name for name in DIMENSIONS if name in sides[0]]
    names += [name for name in sides[0] if name not in BUILT_IN]
    return {name: bucketed(name, [side[name] for side in sides], name in groups) for name in names}


def distribution(dimensions: dict[str, Buckets]) -> Rows:
    """How the gold spans fall into the buckets."""
    rows = []
    for name, buckets in dimensions.items():
        total = int(buckets.sizes(GOLD).sum())
        rows += [row | {"share": row["spans"] / total} for _, row in _filled(name, buckets, GOLD)]
    return Rows((*_KEY, "share", "small"), rows)


def bucket_scores(
    dimensions: dict[str, Buckets], match: Match, side: int, zero_division: float
) -> Rows:
    """Recall is of the gold spans in a bucket, and precision of the predicted spans in it."""
    rows = []
    for name, buckets in dimensions.items():
        gold, predicted = (_by_outcome(buckets, match, each) for each in (GOLD, PREDICTED))
        for index, row in _filled(name, buckets, side):
            row |= {
                "gold": int(gold[index].sum()),
                "correct_gold": int(gold[index, Outcome.CORRECT]),
                "predicted": int(predicted[index].sum()),
                "correct_predicted": int(predicted[index, Outcome.CORRECT]),
            }
            recall = share(row["correct_gold"], row["gold"])
            precision = share(row["correct_predicted"], row["predicted"])
            row["recall"] = zero_division if recall is None else recall
            row["precision"] = zero_division if precision is None else precision
            row["f1"] = (
                2 * precision * recall / (precision + recall) if precision and recall else 0.0
            )
            rows.append(row)
    ratios = ("recall", "precision") if side == GOLD else ("precision", "recall")
    counts = ("gold", "correct_gold", "predicted", "correct_predicted")
    return Rows((*_KEY, *ratios, "f1", *counts, "small"), rows)


def bucket_errors(dimensions: dict[str, Buckets], match: Match, side: int) -> Rows:
    """One side's spans by their outcome. The two spans of a fusion count as two."""
    rows = []
    for name, buckets in dimensions.items():
        counts = _by_outcome(buckets, match, side)
        all_correct, all_wrong = int(counts[:, 0].sum()), int(counts[:, 1:].sum())
        for index, row in _filled(name, buckets, side):
            correct, *errors = counts[index].tolist()
            row |= {"correct": correct, "wrong": sum(errors)}
            row |= dict(zip(ERROR_TYPES, errors, strict=True))
            row["share_of_correct"] = share(correct, all_correct)
            row["share_of_errors"] = share(sum(errors), all_wrong)
            rows.append(row)
    shares = ("share_of_correct", "share_of_errors")
    return Rows((*_KEY, "correct", "wrong", *shares, *ERROR_TYPES, "small"), rows)


def _filled(name: str, buckets: Buckets, side: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """The buckets that hold any of a side's spans, each with the start of its row."""
    for index, spans in enumerate(buckets.sizes(side).tolist()):
        if spans:
            bucket = buckets.names[index]
            yield (
                index,
                {"dimension": name, "bucket": bucket, "spans": spans, "small": spans < SMALL},
            )


def _by_outcome(buckets: Buckets, match: Match, side: int) -> Ints:
    """A row for each bucket and a column for each outcome."""
    outcome = match.gold_outcome if side == GOLD else match.predicted_outcome
    cell = (buckets.of_side[side].astype(np.int64) + 1) * len(Outcome) + outcome
    counts = np.bincount(cell, minlength=(len(buckets.names) + 1) * len(Outcome))
    return counts.reshape(-1, len(Outcome))[1:]
