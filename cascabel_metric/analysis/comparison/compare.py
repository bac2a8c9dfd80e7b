"""`compare`: reads a test set and several systems' predictions, in any mix of forms."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from cascabel_metric.analysis.comparison.result import Comparison
from cascabel_metric.analysis.groups import groups_in
from cascabel_metric.analysis.sources import from_datasets
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.formats.dataset import is_instance
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.memory import is_collection
from cascabel_metric.formats.readers.opening import open_file
from cascabel_metric.formats.sentences import read_dataset, read_predicted_sentences
from cascabel_metric.formats.splits import read_split, test_and_training, training_split


def compare(
    test: Any,
    systems: Mapping[str, Any],
    training: Any = None,
    *,
    label_map: Mapping[str, Any] | None = None,
    tokens_column: str = "tokens",
    tags_column: str = "ner_tags",
    **options: Any,
) -> Comparison:
    """Ranks named systems on one test set, and tests their differences.

    A system is a prediction, or a list of them for several runs. The test set and each prediction
    may be a path, a `Dataset` or lists, and a prediction also the name of a test set's column.
    In `label_map`, a dict under a system's name is for that system alone. The other options are
    those of `Cascabel`.

    >>> test = [(["Ada", "spoke"], ["B-PER", "O"])]
    >>> result = compare(test, {"old": [["O", "O"]], "new": [["B-PER", "O"]]})
    >>> [row["system"] for row in result.ranking], result.mended()[0].text
    (['new', 'old'], 'Ada')
    """
    if not isinstance(systems, Mapping) or not all(isinstance(name, str) for name in systems):
        raise InputError(
            f"systems is {shown(systems)}, but must give each a name, as in "
            "{'old': 'old.conll', 'new': 'new.conll'}."
        )
    own_maps = {}
    if isinstance(label_map, Mapping):
        own_maps = {name: own for name, own in label_map.items() if isinstance(own, Mapping)}
        label_map = {old: new for old, new in label_map.items() if old not in own_maps}
    options["label_map"] = label_map
    if is_instance(test, "DatasetDict"):
        test, found = test_and_training(test, None)
        training = found if training is None else training
    if is_instance(test, "Dataset"):
        options["group_by"] = groups_in(test, options.get("group_by"), "test")
    reader = _Reader(test, FileOptions.taken_from(options), tokens_column, tags_column)
    testbed = Testbed.of(reader.gold, reader.training(training), **options)
    return Comparison(testbed, {n: reader.runs(n, given) for n, given in systems.items()}, own_maps)


class _Reader:
    def __init__(self, test: Any, files: FileOptions, tokens_column: str, tags_column: str) -> None:
        self._test, self._files, self._columns = test, files, (tokens_column, tags_column)
        self._file = open_file(test, files) if _is_path(test) else None
        self.gold = self._file.as_gold() if self._file else read_split(test, "test", *self._columns)

    def training(self, training: Any) -> Labelled | None:
        if _is_path(training):
            gold: Labelled = self._opened(training, is_training=True).as_gold()
            return gold
        if training is None:
            return None
        return read_split(training_split(training), "training", *self._columns)

    def runs(self, name: str, given: Any) -> list[Labelled]:
        if not _is_several(given, len(self.gold.annotation.offsets) - 1):
            return [self._prediction(given, name)]
        return [self._prediction(run, f"{name}[{index}]") for index, run in enumerate(given)]

    def _prediction(self, run: Any, name: str) -> Labelled:
        is_dataset = is_instance(run, "Dataset")
        if is_instance(self._test, "Dataset") and (is_dataset or self._is_column(run)):
            prediction = from_datasets(self._test, None, run, *self._columns).prediction
            assert prediction is not None
            origin = replace(prediction.annotation.origin, name=name)
            return replace(prediction, annotation=replace(prediction.annotation, origin=origin))
        if is_dataset:
            words, tags = self._columns
            tags = "predictions" if "predictions" in run.column_names else tags
            return read_dataset(run, name, words if words in run.column_names else None, tags)
        if _is_path(run):
            read: Labelled = self._opened(run).as_prediction(self.gold)
            return read
        return read_predicted_sentences(run, name)

    def _is_column(self, run: Any) -> bool:
        return isinstance(run, str) and run in self._test.column_names

    def _opened(self, path: Any, is_training: bool = False) -> Any:
        file = open_file(path, self._files, is_training=is_training)
        return file.beside(self._file) if self._file else file


def _is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def _is_several(given: Any, sentences: int) -> bool:
    """Whether a list holds runs. Those are lists of sentences, and not of tags, spans or pairs."""
    if not isinstance(given, list | tuple) or not given:
        return False
    first = given[0]
    if _is_path(first) or is_instance(first, "Dataset"):
        return True
    if not is_collection(first) or not hasattr(first, "__len__"):
        return False
    is_words_and_tags = len(first) == 2 and (sentences != 2 or len(given) == 2)
    return not is_words_and_tags and is_collection(next(iter(first), None))
