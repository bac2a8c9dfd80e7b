"""Which of a file's tag columns are the gold, and which the prediction."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.core.annotations import Annotation, Origin, Tags
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, Remedy, listed, shown
from cascabel_metric.formats.columns import layers
from cascabel_metric.formats.columns.fields import sentence_fields
from cascabel_metric.formats.columns.layout import Layout
from cascabel_metric.formats.columns.rows import FileRows
from cascabel_metric.formats.file_options import Column, FileOptions
from cascabel_metric.formats.memory import tags_from_arrow

Layers: TypeAlias = tuple[int, ...]
"""The columns of one side, from 0. There are several where spans are nested."""


@dataclass(frozen=True, eq=False)
class ColumnFile:
    """A file's tokens, one a row."""

    rows: FileRows
    comments: FileRows
    layout: Layout
    origin: Origin
    remarks: tuple[str, ...]
    options: FileOptions

    def beside(self, gold: object) -> "ColumnFile":
        """The columns that were named for the gold hold only for a file with as many."""
        if isinstance(gold, ColumnFile) and gold.layout.width == self.layout.width:
            return self
        return replace(self, options=replace(self.options, word_column=None, tag_column=None))

    def as_gold(self) -> Labelled:
        chosen = self._named(self.options.tag_column) or self._headed(self.layout.gold)
        if not chosen and self.layout.predicted is None and self._ends_in_twins:
            if not self._layers:
                raise self._which_column("both hold tags of one kind", "tag_column")
            chosen = self._layers
        return self._labelled(chosen or self._last(self._headed(self.layout.predicted)), "tags")

    def as_prediction(self, gold: Labelled) -> Labelled:
        chosen = self._named(self.options.prediction_column) or self._headed(self.layout.predicted)
        if not chosen and self.layout.gold is None and self._ends_in_twins:
            last_two = self._candidates[-2:]
            first, last = (self._tags[index] for index in last_two)
            if isinstance(gold.annotation, Tags):
                if self._layers:
                    raise self._which_column("hold two layers of nested tags", "prediction_column")
                if layers.are_equal(last, gold.annotation) and not layers.are_equal(first, last):
                    raise self._which_column(
                        "differ, and the last is the gold", "prediction_column"
                    )
            elif self._layers or (self._is_numbered and layers.is_much_sparser(last, first)):
                chosen = last_two
        return self._labelled(chosen or self._last(self._headed(self.layout.gold)), "predictions")

    def as_gold_and_prediction(self) -> tuple[Labelled, Labelled | None]:
        """A lone file. conlleval's input has the gold tags and then the predictions last."""
        gold = self._named(self.options.tag_column)
        predicted = self._named(self.options.prediction_column)
        if not predicted and len(self._candidates) > 1:
            predicted = self._headed(self.layout.predicted)
        if not predicted and not gold and self._ends_in_twins:
            gold = self._layers or self._headed(self.layout.gold)
            if not self._layers:
                predicted = self._last(gold)
            elif len(self._candidates) == 4:  # as GermEval's scorer takes them
                predicted = self._candidates[2:]
        if not predicted:
            return self.as_gold(), None
        gold = gold or self._headed(self.layout.gold) or self._last(predicted)
        if both := set(gold) & set(predicted):
            raise InputError(
                f"{self.origin.name}: column {min(both) + 1} cannot be both gold and prediction.",
                Remedy("To name the gold column", "tag_column", max(min(both), 1)),
            )
        return self._labelled(gold, "gold tags"), self._labelled(predicted, "predictions")

    def fields(self) -> dict[str, pa.Array]:
        return sentence_fields(self.rows, self.comments, self.layout, self.origin.offsets[:-1])

    @cached_property
    def _tags(self) -> dict[int, Tags]:
        return {i: tags_from_arrow(self.rows.column(i), self.origin) for i in self.layout.tags}

    @cached_property
    def _candidates(self) -> Layers:
        """Chunks are taken only where there are no other tags."""
        others = tuple(i for i, tags in self._tags.items() if not layers.are_chunks(tags))
        return others or self.layout.tags

    @cached_property
    def _ends_in_twins(self) -> bool:
        last_two = [self._tags[index] for index in self._candidates[-2:]]
        return len(last_two) == 2 and (layers.are_twins(*last_two) or bool(self._layers))

    @cached_property
    def _layers(self) -> Layers:
        """The outer and the inner column, if there are such."""
        pair = self._candidates[:2] if len(self._candidates) == 4 else self._candidates[-2:]
        outer, inner = (self._tags[index] for index in pair)
        is_nested = self.layout.inner == pair[1] or layers.are_layers(
            outer, inner, is_likely=self._is_numbered
        )
        return pair if is_nested and self.layout.gold is None else ()

    @property
    def _is_numbered(self) -> bool:
        return self.layout.words != 0

    def _headed(self, index: int | None) -> Layers:
        return () if index is None else (index,)

    def _last(self, but: Layers) -> Layers:
        return (max(set(self._candidates) - set(but), default=self._candidates[-1]),)

    def _named(self, column: Column) -> Layers:
        if column is None:
            return ()
        if isinstance(column, str) and column not in self.layout.header:
            return tuple(self._index(part.strip()) for part in column.split(","))
        return tuple(map(self._index, column if isinstance(column, list | tuple) else [column]))

    def _index(self, column: object) -> int:
        width, header = self.layout.width, self.layout.header[: self.layout.width]
        if column in header:
            return header.index(column)
        number = int(str(column)) if re.fullmatch(r"-?[0-9]{1,9}", str(column)) else 0
        if not 0 < abs(number) <= width:
            headings = f", and headed {listed(header, 12)}" if header else ""
            raise InputError(
                f"{self.origin.name} has no column {number or shown(column)}: they are numbered "
                f"from 1 to {width}{headings}."
            )
        return number - 1 if number > 0 else width + number

    def _labelled(self, chosen: Layers, role: str) -> Labelled:
        name, remarks = self.origin.name, self.remarks
        words = next(iter(self._named(self.options.word_column)), self.layout.words)
        if words is not None and words in chosen:
            raise InputError(f"{name}: column {words + 1} holds words, not {role}.")
        columns = [
            self._tags.get(index) or tags_from_arrow(self.rows.column(index), self.origin)
            for index in chosen
        ]
        _refuse_double_spacing(columns[0])
        annotation: Annotation = columns[0]
        numbers = " and ".join(str(index + 1) for index in chosen)
        if len(chosen) > 1:
            is_gold = role != "predictions"
            annotation, repairs = layers.merged(columns, self.options.tags, is_gold=is_gold)
            remarks += (f"{name}: the {role} were read from columns {numbers}, nested.", *repairs)
        elif self.layout.tags != chosen or self.layout.width > 2 + self._is_numbered:
            remarks += (f"{name}: the {role} were read from column {numbers}.",)
        if words is None:
            return Labelled(annotation, None, remarks)
        if words and self.layout.width > 2:
            remarks += (f"{name}: the words were read from column {words + 1}.",)
        corpus = Corpus(pc.ascii_trim(self.rows.column(words), " "), self.origin.offsets)
        return Labelled(annotation, corpus, remarks)

    def _which_column(self, problem: str, option: str) -> InputError:
        first, second = (index + 1 for index in self._candidates[-2:])
        return InputError(
            f"{self.origin.name}: columns {first} and {second} {problem}.",
            Remedy("To read the first of them", option, first),
            Remedy("To read both, as nested spans", option, f"{first},{second}"),
        )


def _refuse_double_spacing(tags: Tags) -> None:
    one_token_each = len(tags.offsets) - 1 == len(tags.codes) > 1
    if one_token_each and {"B-", "I-"} <= {name[:2].upper() for name in tags.names}:
        raise InputError(
            f"{tags.origin.name} has a blank line after every word, which would cut its spans "
            "apart. Keep blank lines between sentences only."
        )
