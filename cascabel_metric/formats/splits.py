"""One labelled split, from whatever holds it."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import pyarrow as pa

from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, listed
from cascabel_metric.formats.dataset import class_names, is_instance, training_name
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.readers.opening import read_gold
from cascabel_metric.formats.sentences import (
    labels_column,
    read_dataset,
    read_sentences,
    read_word_columns,
    require_column,
)

_STREAMED_ROWS = 10_000


def read_split(
    split: Any, name: str, tokens_column: str, tags_column: str, files: FileOptions | None = None
) -> Labelled:
    """From a `Dataset`, a stream, a file of any format or a list of `(tokens, tags)`."""
    if is_instance(split, "Dataset"):
        return read_dataset(split, name, tokens_column, tags_column)
    if is_instance(split, "IterableDataset"):
        return _read_stream(split, name, tokens_column, tags_column)
    if isinstance(split, str | PathLike):
        files = files or FileOptions()
        if tokens_column != "tokens":
            files = replace(files, word_column=tokens_column)
        if tags_column != "ner_tags":
            files = replace(files, tag_column=tags_column)
        return read_gold(split, files, is_training=training_name([name]) is not None)
    return read_sentences(split, name)


def _read_stream(stream: Any, name: str, tokens_column: str, tags_column: str) -> Labelled:
    tables = []
    for table in stream.with_format("arrow").iter(_STREAMED_ROWS):
        require_column(table.column_names, name, tokens_column, "tokens_column")
        tags_column = labels_column(table.column_names, name, tags_column)
        tables.append(table.select([tokens_column, tags_column]))
    if not tables:
        return read_sentences([], name)
    words, tags = pa.concat_tables(tables, promote_options="permissive").columns
    return read_word_columns(
        words, tags, class_names((stream.features or {}).get(tags_column)), name
    )


def training_split(training: Any) -> Any:
    """A `DatasetDict`'s training split. Anything else is taken to be one."""
    if not isinstance(training, Mapping):
        return training
    if (name := training_name(training)) is None:
        raise InputError(f"There is no training split, only {listed(training)}. Pass the one.")
    return training[name]


def test_and_training(test: Any, training: Any) -> tuple[Any, Any]:
    """Two Datasets, which may both come in one `DatasetDict`."""
    if is_instance(test, "DatasetDict"):
        if "test" not in test:
            raise InputError(f"There is no split 'test', only {listed(test)}. Pass the one to use.")
        training = test.get(training_name(test)) if training is None else training
        test = test["test"]
    for name, dataset in (("test", test), ("training", training)):
        if not is_instance(dataset, "Dataset") and (dataset is not None or name == "test"):
            raise InputError(f"{name} must be a Dataset, but is of type {type(dataset).__name__}.")
    return test, training
