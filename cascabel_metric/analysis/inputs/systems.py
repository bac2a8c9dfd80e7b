"""Reads a test set and several systems' predictions, in any mix of forms."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from cascabel_metric.analysis.inputs.groups import groups_in, groups_in_file
from cascabel_metric.analysis.inputs.sources import dataset_prediction, read_predicted_dataset
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.formats.dataset import is_instance
from cascabel_metric.formats.examples import read_examples
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.memory import is_collection
from cascabel_metric.formats.readers.opening import LabelledFile, open_file
from cascabel_metric.formats.sentences import read_predicted_sentences
from cascabel_metric.formats.splits import read_split, training_split


class SystemsReader:
    def __init__(self, test: Any, files: FileOptions, tokens_column: str, tags_column: str) -> None:
        self._test, self._files, self._columns = test, files, (tokens_column, tags_column)
        self._file = open_file(test, files) if _is_path(test) else None
        self.gold = self._file.as_gold() if self._file else self._split(test, "test")

    def training(self, training: Any) -> Labelled | None:
        if _is_path(training):
            return self._opened(training, is_training=True).as_gold()
        return None if training is None else self._split(training_split(training), "training")

    def groups(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options that name the test set's columns, with values in place of the names."""
        if self._file:
            return groups_in_file(self._file, self.gold.name, options)
        if not is_instance(self._test, "Dataset"):
            return {}
        groups = {"group_by": groups_in(self._test, options.get("group_by"), "test")}
        if self._is_column(by := options.get("resample_by")):
            groups["resample_by"] = groups_in(self._test, by, "test")
        return groups

    def runs(self, name: str, given: Any) -> list[Labelled]:
        if not self._is_several(given):
            return [self._prediction(given, name)]
        return [self._prediction(run, f"{name}[{index}]") for index, run in enumerate(given)]

    def _split(self, split: Any, name: str) -> Labelled:
        if _has_texts(split):
            return read_examples(split, name)
        return read_split(split, name, *self._columns)

    def _prediction(self, run: Any, name: str) -> Labelled:
        is_dataset = is_instance(run, "Dataset")
        if is_instance(self._test, "Dataset") and (is_dataset or self._is_column(run)):
            prediction = dataset_prediction(self._test, run, *self._columns)
            assert prediction is not None
            origin = replace(prediction.annotation.origin, name=name)
            return replace(prediction, annotation=replace(prediction.annotation, origin=origin))
        if is_dataset:
            return read_predicted_dataset(run, name, *self._columns)
        if _is_path(run):
            return self._opened(run).as_prediction(self.gold)
        if _has_texts(self._test) or _has_texts(run):
            return read_examples(run, name, is_prediction=True)
        return read_predicted_sentences(run, name)

    def _is_column(self, name: Any) -> bool:
        return isinstance(name, str) and name in self._test.column_names

    def _opened(self, path: Any, is_training: bool = False) -> LabelledFile:
        file = open_file(path, self._files, is_training=is_training)
        return file.beside(self._file) if self._file else file

    def _is_several(self, given: Any) -> bool:
        """Whether a list holds runs, and not the examples of one run."""
        first: Any = _first(given) if isinstance(given, list | tuple) else None
        if _is_path(first) or is_instance(first, "Dataset"):
            return True
        inner = _first(first)
        if isinstance(inner, Mapping):  # an example with its list of spans, or else a span
            return any(map(is_collection, inner.values())) and "label" not in inner
        if not is_collection(inner):
            return False
        if _has_texts(self._test) and len(inner):  # as above, but in tuples
            return any(is_collection(part) or isinstance(part, Mapping) for part in inner)
        sentences = len(self.gold.annotation.offsets) - 1
        is_words_and_tags = len(first) == 2 and (sentences != 2 or len(given) == 2)
        return not is_words_and_tags


def _is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def _has_texts(examples: Any) -> bool:
    """Whether a list holds `(text, spans)` pairs, or dicts."""
    first: Any = _first(examples) if isinstance(examples, list | tuple) else None
    is_pair = isinstance(_first(first), str) and is_collection(list(first)[-1])
    return is_pair or isinstance(first, Mapping)


def _first(values: Any) -> Any:
    """None for all but a collection that can be read twice and is not empty."""
    return (
        next(iter(values), None) if is_collection(values) and hasattr(values, "__len__") else None
    )
