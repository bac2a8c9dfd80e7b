"""Confusion matrices, held as the cells that are not empty."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from cascabel_metric.analysis.confusion.pairs import (
    MISSED,
    OTHER_BOUNDS,
    SPURIOUS,
    Pairs,
    span_pairs,
    tag_pairs,
    without_prefixes,
)
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints, unique
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.core.resampling import Events

if TYPE_CHECKING:
    from pandas import DataFrame

Level: TypeAlias = Literal["span", "tag", "label"]
LEVELS: tuple[Level, ...] = ("span", "tag", "label")


@dataclass(frozen=True, repr=False)
class Confusion:
    """Gold classes by predicted ones. `confusion["PER", "LOC"]` counts PER taken for LOC."""

    level: Level
    gold: list[str]
    """The rows' names."""
    predicted: list[str]
    """The columns' names."""
    pairs: Rows
    """The cells that are not empty, commonest first, with `mean` and `sd` under resampling."""

    @classmethod
    def of(cls, level: Level, pairs: Pairs, testbed: Testbed) -> "Confusion":
        classes = pairs.classes
        cells, cell = _distinct(pairs.gold.astype(np.int64) * len(classes) + pairs.predicted)
        gold, predicted = np.divmod(cells, len(classes))
        count = np.bincount(cell, pairs.amount).astype(np.int64)
        figures = {"count": count.tolist()}
        if testbed.intervals:
            events = Events(pairs.sentence, cell, len(cells), pairs.amount)
            mean, sd = testbed.resampling.spread(events)
            figures |= {"mean": mean.tolist(), "sd": sd.tolist()}
        columns = {
            "gold": [classes[index] for index in gold.tolist()],
            "predicted": [classes[index] for index in predicted.tolist()],
            **figures,
        }
        order = (-count).argsort(kind="stable").tolist()
        rows = Rows(list(columns), ({k: v[i] for k, v in columns.items()} for i in order))
        used = [classes[index] for index in unique(np.append(gold, predicted)).tolist()]
        if level != "span":
            return cls(level, used, used, rows)
        labels = [name for name in used if name not in (OTHER_BOUNDS, MISSED, SPURIOUS)]
        return cls(level, [*labels, OTHER_BOUNDS, SPURIOUS], [*labels, OTHER_BOUNDS, MISSED], rows)

    def __getitem__(self, cell: tuple[str, str]) -> int:
        for name, names in zip(cell, (self.gold, self.predicted), strict=True):
            require_among([name], names)
        return sum(p["count"] for p in self.pairs if (p["gold"], p["predicted"]) == cell)

    def to_numpy(self) -> Ints:
        row = {name: index for index, name in enumerate(self.gold)}
        column = {name: index for index, name in enumerate(self.predicted)}
        counts = np.zeros((len(row), len(column)), np.int64)
        for pair in self.pairs:
            counts[row[pair["gold"]], column[pair["predicted"]]] = pair["count"]
        return counts

    def to_pandas(self) -> "DataFrame":
        from pandas import DataFrame

        frame = DataFrame(self.to_numpy(), self.gold, self.predicted)
        return frame.rename_axis(index="gold", columns="predicted")

    def __repr__(self) -> str:
        return f"<Confusion by {self.level}: {len(self.gold):,} × {len(self.predicted):,}>"


def confusions(study: Study, levels: Collection[Level] = LEVELS) -> dict[Level, Confusion]:
    for level in levels:
        if level not in LEVELS:
            raise InputError(f"level is {shown(level)}, but must be 'span', 'tag' or 'label'.")
    match, offsets = study.match, study.testbed.test.corpus.offsets
    pairs: dict[Level, Pairs] = {}
    if "span" in levels:
        pairs["span"] = span_pairs(match, offsets)
    if "tag" in levels or "label" in levels:
        pairs["tag"] = tag_pairs(match, offsets)
        pairs["label"] = without_prefixes(pairs["tag"])
    return {level: Confusion.of(level, pairs[level], study.testbed) for level in levels}


def require_among(chosen: Collection[str], names: Collection[str]) -> None:
    for name in chosen:
        if name not in names:
            raise InputError(f"{shown(name)} is not in the matrix, only {listed(names, 20)}.")


def _distinct(cells: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with the inverse, by hashing: there are many values, and few are distinct."""
    distinct, index = arrow.distinct(arrow.from_numpy(cells))
    values = arrow.to_numpy(distinct)
    order = values.argsort()
    return values[order], order.argsort()[index]
