"""Reads the three inputs of an analysis from each form that they come in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.formats.column_roles import ColumnFile
from cascabel_metric.formats.columns import read_columns
from cascabel_metric.formats.dataset import is_instance, stored_column
from cascabel_metric.formats.sentences import (
    read_dataset,
    read_predicted_sentences,
    read_sentences,
    require_column,
)
from cascabel_metric.formats.text import AnyPath

_PREDICTIONS_COLUMN = "predictions"


class Sources(NamedTuple):
    test: Labelled
    training: Labelled | None
    prediction: Labelled | None


def from_lists(test: Any, training: Any, prediction: Any) -> Sources:
    return Sources(
        read_sentences(test, "test"),
        None if training is None else read_sentences(training, "training"),
        None if prediction is None else read_predicted_sentences(prediction, "prediction"),
    )


class ColumnChoice(NamedTuple):
    """Columns that the user named, counting from 1."""

    words: int | None
    tags: int | None
    predictions: int | None


def from_column_files(
    test: AnyPath,
    training: AnyPath | None,
    predictions: Sequence[AnyPath],
    encoding: str,
    chosen: ColumnChoice,
) -> list[Sources]:
    """One for each prediction, or one alone where there is none."""
    file = read_columns(test, encoding).with_words_in(chosen.words)

    def read(path: AnyPath) -> tuple[ColumnFile, int | None]:
        """The gold's columns hold for another file only if it has as many."""
        other = read_columns(path, encoding)
        if other.layout.width != file.layout.width:
            return other, None
        return other.with_words_in(chosen.words), chosen.tags

    systems: list[Labelled | None]
    if predictions:
        gold = file.as_gold(chosen.tags)
        systems = [read(path)[0].as_prediction(gold, chosen.predictions) for path in predictions]
    else:
        gold, *systems = file.as_gold_and_prediction(chosen.tags, chosen.predictions)
    trained = None if training is None else ColumnFile.as_gold(*read(training))
    return [Sources(gold, trained, system) for system in systems]


def from_datasets(
    test: Any, training: Any, prediction: Any, tokens_column: str, tags_column: str
) -> Sources:
    return Sources(
        read_dataset(test, "test", tokens_column, tags_column),
        None
        if training is None
        else read_dataset(training, "training", tokens_column, tags_column),
        _dataset_prediction(test, prediction, tokens_column, tags_column),
    )


def _dataset_prediction(
    test: Any, prediction: Any, tokens_column: str, tags_column: str
) -> Labelled | None:
    if prediction is None:
        if _PREDICTIONS_COLUMN not in test.column_names:
            return None
        prediction = _PREDICTIONS_COLUMN
    if isinstance(prediction, str):
        require_column(test.column_names, "test", prediction, "prediction")
        return read_dataset(test, "prediction", None, prediction)
    if not is_instance(prediction, "Dataset"):
        return read_predicted_sentences(prediction, "prediction")
    columns = prediction.column_names
    if _PREDICTIONS_COLUMN in columns:
        tags_column = _PREDICTIONS_COLUMN
    elif tags_column in columns:
        _refuse_copied_gold(test, prediction, tags_column)
    words = tokens_column if tokens_column in columns else None
    return read_dataset(prediction, "prediction", words, tags_column)


def _refuse_copied_gold(test: Any, prediction: Any, tags_column: str) -> None:
    """A mapped test set keeps its gold tags, beside predictions under some other name."""
    lists = [name for name, kind in prediction.features.items() if hasattr(kind, "feature")]
    added = [name for name in lists if name not in test.column_names]
    ours, theirs = (stored_column(side, tags_column) for side in (test, prediction))
    if added and ours.equals(theirs):
        raise InputError(
            f"prediction has no column 'predictions', and its {shown(tags_column)} are the gold "
            f"tags. Pass the column to score, as in prediction=dataset[{shown(added[0])}]."
        )
