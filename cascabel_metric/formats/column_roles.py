"""Which of a file's tag columns is the gold, and which the prediction."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from cascabel_metric.core.annotations import IGNORED, Origin, Tags
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, Remedy
from cascabel_metric.core.styles import OUTSIDE, infer_style
from cascabel_metric.formats.layout import (
    Layout,
)
from cascabel_metric.formats.memory import tags_from_arrow
from cascabel_metric.formats.rows import Rows


@dataclass(frozen=True, eq=False)
class ColumnFile:
    """A file's tokens, one a row. `column` arguments count from 1, or from -1 at the right."""

    rows: Rows
    layout: Layout
    origin: Origin
    remarks: tuple[str, ...]

    def with_words_in(self, column: int | None) -> "ColumnFile":
        if column is None:
            return self
        return replace(self, layout=replace(self.layout, words=self._index(column)))

    def as_gold(self, column: int | None = None) -> Labelled:
        if column is None and not self._is_headed() and self._has_twin_columns():
            raise self._which_column("both hold tags of one kind", "tag_column")
        index = self._gold_index(self.layout.predicted) if column is None else self._index(column)
        return self._labelled(index, "tags")

    def as_prediction(self, gold: Labelled, column: int | None = None) -> Labelled:
        if column is None and not self._is_headed():
            if self._has_two_layers():
                raise self._which_column("hold two layers of nested tags", "prediction_column")
            if self._ends_with(gold):
                raise self._which_column("differ, and the last is the gold", "prediction_column")
        index = self._predicted_index(self.layout.gold) if column is None else self._index(column)
        return self._labelled(index, "predictions")

    def as_gold_and_prediction(
        self, gold_column: int | None = None, prediction_column: int | None = None
    ) -> tuple[Labelled, Labelled | None]:
        """A lone file. conlleval's input has the gold tags and then the predictions last."""
        if prediction_column is None and not self._holds_predictions(gold_column):
            return self.as_gold(gold_column), None
        gold = self.layout.gold if gold_column is None else self._index(gold_column)
        if prediction_column is None:
            predicted = self._predicted_index(gold)
        else:
            predicted = self._index(prediction_column)
        gold = self._gold_index(predicted) if gold is None else gold
        if gold == predicted:
            raise InputError(
                f"{self.origin.name}: column {gold + 1} cannot be both gold and prediction.",
                Remedy("To name the gold column", "tag_column", max(gold, 1)),
            )
        return self._labelled(gold, "gold tags"), self._labelled(predicted, "predictions")

    def _is_headed(self) -> bool:
        return self.layout.gold is not None or self.layout.predicted is not None

    def _holds_predictions(self, gold_column: int | None) -> bool:
        if self.layout.predicted is not None:
            return len(self.layout.tags) > 1
        return gold_column is None and self._has_twin_columns() and not self._has_two_layers()

    def _gold_index(self, predicted: int | None) -> int:
        return self._last_tags(but=predicted) if self.layout.gold is None else self.layout.gold

    def _predicted_index(self, gold: int | None) -> int:
        return self._last_tags(but=gold) if self.layout.predicted is None else self.layout.predicted

    def _last_tags(self, but: int | None) -> int:
        return max((i for i in self.layout.tags if i != but), default=self.layout.tags[-1])

    def _index(self, column: int) -> int:
        width = self.layout.width
        if not 0 < abs(column) <= width:
            raise InputError(
                f"{self.origin.name} has no column {column}: they are numbered from 1 to {width}."
            )
        return column - 1 if column > 0 else width + column

    def _tags(self, index: int) -> Tags:
        return tags_from_arrow(self.rows.column(index), self.origin)

    def _labelled(self, index: int, role: str) -> Labelled:
        tags, remarks, words = self._tags(index), self.remarks, self.layout.words
        _refuse_double_spacing(tags)
        if self.layout.tags != (index,):
            remarks += (f"{self.origin.name}: the {role} were read from column {index + 1}.",)
        if words is None:
            return Labelled(tags, None, remarks)
        if index == words:
            raise InputError(f"{self.origin.name}: column {index + 1} holds words, not {role}.")
        if words and self.layout.width > 2:
            remarks += (f"{self.origin.name}: the words were read from column {words + 1}.",)
        corpus = Corpus(pc.ascii_trim(self.rows.column(words), " "), self.origin.offsets)
        return Labelled(tags, corpus, remarks)

    def _has_twin_columns(self) -> bool:
        """Whether the last two tag columns are of one task, unlike chunks beside entities."""
        if len(self.layout.tags) < 2:
            return False
        first, second = (_labels(self._tags(index)) for index in self.layout.tags[-2:])
        return bool(first & second) or not first or not second

    def _has_two_layers(self) -> bool:
        """Whether the last column marks spans inside those of the one before, as GermEval does."""
        if not self._has_twin_columns() or self.layout.words == 0:
            return False
        outer, inner = (_spelled(self._tags(index)) for index in self.layout.tags[-2:])
        marked = ~np.isin(inner, OUTSIDE)
        inside_other = (outer != inner) & ~np.isin(outer, OUTSIDE)
        return bool(2 * inside_other[marked].sum() > marked.sum())

    def _ends_with(self, gold: Labelled) -> bool:
        """Whether the last column repeats the gold, so that the predictions may come before it."""
        if not self._has_twin_columns() or not isinstance(gold.annotation, Tags):
            return False
        first, last = (_spelled(self._tags(index)) for index in self.layout.tags[-2:])
        return np.array_equal(last, _spelled(gold.annotation)) and not np.array_equal(first, last)

    def _which_column(self, problem: str, option: str) -> InputError:
        first, second = (index + 1 for index in self.layout.tags[-2:])
        return InputError(
            f"{self.origin.name}: columns {first} and {second} {problem}.",
            Remedy("To read the first of them", option, first),
        )


def _spelled(tags: Tags) -> NDArray[Any]:
    return np.array([*tags.names, str(IGNORED)])[np.where(tags.codes < 0, -1, tags.codes)]


def _labels(tags: Tags) -> set[str]:
    marking = [name for name in tags.names if name not in OUTSIDE]
    style = infer_style(marking, None)
    return {parts.label.casefold() for name in marking if (parts := style.split(name))}


def _refuse_double_spacing(tags: Tags) -> None:
    one_token_each = len(tags.offsets) - 1 == len(tags.codes) > 1
    if one_token_each and {"B-", "I-"} <= {name[:2].upper() for name in tags.names}:
        raise InputError(
            f"{tags.origin.name} has a blank line after every word, which would cut its spans "
            "apart. Keep blank lines between sentences only."
        )
