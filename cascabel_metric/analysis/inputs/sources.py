"""Reads the three inputs of an analysis from each form that they come in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cascabel_metric.analysis.inputs.groups import groups_in_file
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.formats.dataset import PREDICTIONS, is_instance, stored_column
from cascabel_metric.formats.examples import read_examples
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.readers.opening import collector_paused, open_file
from cascabel_metric.formats.sentences import (
    read_dataset,
    read_predicted_sentences,
    read_sentences,
    require_column,
)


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


def from_examples(test: Any, training: Any, prediction: Any) -> Sources:
    return Sources(
        read_examples(test, "test"),
        None if training is None else read_examples(training, "training"),
        None if prediction is None else read_examples(prediction, "prediction", is_prediction=True),
    )


@collector_paused()
def from_files(
    test: Any, training: Any, predictions: Sequence[Any], options: dict[str, Any]
) -> list[Sources]:
    """One for each prediction, or one alone where there is none. Each input has its own format.

    Takes the keywords of `FileOptions` out of `options`, and puts values there for the fields
    that `group_by` and `resample_by` name.
    """
    reading = FileOptions.taken_from(options)
    file = open_file(test, reading)
    systems: list[Labelled | None]
    if predictions:
        gold = file.as_gold()
        others = (open_file(each, reading, "prediction") for each in predictions)
        systems = [other.beside(file).as_prediction(gold) for other in others]
    else:
        gold, *systems = file.as_gold_and_prediction()
    trained = None
    if training is not None:
        trained = open_file(training, reading, "training", is_training=True).beside(file).as_gold()
    options |= groups_in_file(file, gold.name, options)
    return [Sources(gold, trained, system) for system in systems]


def from_datasets(
    test: Any, training: Any, prediction: Any, tokens_column: str, tags_column: str
) -> Sources:
    return Sources(
        read_dataset(test, "test", tokens_column, tags_column),
        None
        if training is None
        else read_dataset(training, "training", tokens_column, tags_column),
        dataset_prediction(test, prediction, tokens_column, tags_column),
    )


def dataset_prediction(
    test: Any, prediction: Any, tokens_column: str, tags_column: str
) -> Labelled | None:
    """For a test set that is a Dataset: one of its columns, another Dataset, or lists."""
    if prediction is None:
        if PREDICTIONS not in test.column_names:
            return None
        prediction = PREDICTIONS
    if isinstance(prediction, str):
        require_column(test.column_names, "test", prediction, "prediction")
        return read_dataset(test, "prediction", None, prediction)
    if not is_instance(prediction, "Dataset"):
        return read_predicted_sentences(prediction, "prediction")
    columns = prediction.column_names
    if PREDICTIONS not in columns and tags_column in columns:
        _refuse_copied_gold(test, prediction, tags_column)
    return read_predicted_dataset(prediction, "prediction", tokens_column, tags_column)


def read_predicted_dataset(
    dataset: Any, name: str, tokens_column: str, tags_column: str
) -> Labelled:
    """Its column `predictions`, or else its tags, with its words if it has any."""
    columns = dataset.column_names
    words = tokens_column if tokens_column in columns else None
    tags = PREDICTIONS if PREDICTIONS in columns else tags_column
    return read_dataset(dataset, name, words, tags)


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
