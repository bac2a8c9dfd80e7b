"""Reads a `Dataset` that is to be perturbed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from cascabel_metric.core.annotations import SpanLists
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.options import Options
from cascabel_metric.core.split import Split
from cascabel_metric.core.styles import ID
from cascabel_metric.formats.dataset import (
    COLUMN_OPTIONS,
    class_names,
    in_tokens,
    is_instance,
    stored_column,
)
from cascabel_metric.formats.sentences import labels_column, read_dataset
from cascabel_metric.formats.splits import read_split, test_and_training
from cascabel_metric.stress.carrying import derived_columns
from cascabel_metric.stress.variant import Variant

if TYPE_CHECKING:
    from datasets import Dataset

_TAG_OPTIONS = ("label_names", "label_map", "scheme")


@dataclass(frozen=True)
class GoldReader:
    """Where a dataset has its words and its labels, and how the labels are read."""

    options: Options
    tokens_column: str = "tokens"
    tags_column: str | None = None
    """By default `ner_tags`, or else `spans`."""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "GoldReader":
        known = (*COLUMN_OPTIONS, *_TAG_OPTIONS)
        for name in given.keys() - known:
            raise InputError(f"{shown(name)} is not one of the options: {', '.join(known)}.")
        options = Options.parse({name: given.get(name) for name in _TAG_OPTIONS})
        return cls(options, **{name: given[name] for name in COLUMN_OPTIONS if name in given})

    def read(self, dataset: "Dataset", name: str) -> "GoldDataset":
        if not is_instance(dataset, "Dataset"):
            raise InputError(
                f"{name} is of type {type(dataset).__name__}, but must be a Dataset. Make one with "
                "Dataset.from_list, from dicts of tokens and ner_tags."
            )
        tags_column = labels_column(dataset.column_names, name, self.tags_column)
        source = read_dataset(dataset, name, self.tokens_column, tags_column)
        if isinstance(source.annotation, SpanLists) and source.annotation.unit == "characters":
            # Perturbations edit tokens, so no raw text is left for offsets to count.
            dataset = in_tokens(
                dataset, Split.of(source, Options()), self.tokens_column, tags_column
            )
            source = read_dataset(dataset, name, self.tokens_column, tags_column)
        split = Split.of(source, self.options)
        id_names = class_names(dataset.features[tags_column])
        if id_names is None or all(map(ID.fullmatch, id_names)):
            id_names = self.options.label_names
        return GoldDataset(dataset, self, tags_column, split, id_names)

    def read_test_and_training(
        self, dataset: Any, training: Any
    ) -> tuple["GoldDataset", Split | None]:
        """From two Datasets, or from the splits `test` and `train` of a `DatasetDict`."""
        if isinstance(training, str | PathLike):
            trained = read_split(training, "training", "tokens", "ner_tags")
            return self.read_test_and_training(dataset, None)[0], Split.of(trained, self.options)
        dataset, training = test_and_training(dataset, training)
        test = self.read(dataset, "test")
        return test, None if training is None else self.read(training, "training").split


@dataclass(frozen=True, eq=False)
class GoldDataset:
    dataset: "Dataset"
    reader: GoldReader
    tags_column: str
    split: Split
    id_names: tuple[str, ...] | None
    """The tag of each id, should the tags be stored as ids."""

    @cached_property
    def original(self) -> Variant:
        return Variant.of(self.split)

    @cached_property
    def columns(self) -> dict[str, pa.Array]:
        """Those that a perturbed dataset keeps, with their rows in the dataset's own order."""
        needed = (self.reader.tokens_column, self.tags_column)
        stored = {
            name: stored_column(self.dataset, name).combine_chunks()
            for name in self.dataset.column_names
        }
        stale = derived_columns(stored, self.split.corpus) - {*needed}
        return {name: column for name, column in stored.items() if name not in stale}
