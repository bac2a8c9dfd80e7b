"""Reads the three inputs of an analysis from each form that they come in."""

from typing import Any, NamedTuple

from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, listed
from cascabel_metric.formats.columns import read_columns
from cascabel_metric.formats.dataset import is_instance
from cascabel_metric.formats.sentences import read_dataset, read_predicted_sentences, read_sentences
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


def from_column_files(
    test: AnyPath,
    training: AnyPath | None,
    prediction: AnyPath | None,
    encoding: str,
    tag_column: int | None,
    prediction_column: int | None,
) -> Sources:
    file = read_columns(test, encoding)
    if prediction is None:
        gold, predicted = file.as_gold_and_prediction(tag_column, prediction_column)
    else:
        gold = file.as_gold(tag_column)
        predicted = read_columns(prediction, encoding).as_prediction(prediction_column)
    trained = None if training is None else read_columns(training, encoding).as_gold(tag_column)
    return Sources(gold, trained, predicted)


def from_datasets(
    test: Any, training: Any, prediction: Any, tokens_column: str, tags_column: str
) -> Sources:
    if is_instance(test, "DatasetDict"):
        if "test" not in test:
            raise InputError(
                f"There is no split 'test', only {listed(test)}. Pass the one to score."
            )
        training = test.get("train") if training is None else training
        test = test["test"]
    for name, dataset in (("test", test), ("training", training)):
        if not is_instance(dataset, "Dataset") and (dataset is not None or name == "test"):
            raise InputError(f"{name} must be a Dataset, not a {type(dataset).__name__}.")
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
        return read_dataset(test, "prediction", None, prediction)
    if not is_instance(prediction, "Dataset"):
        return read_predicted_sentences(prediction, "prediction")
    columns = prediction.column_names
    return read_dataset(
        prediction,
        "prediction",
        tokens_column if tokens_column in columns else None,
        _PREDICTIONS_COLUMN if _PREDICTIONS_COLUMN in columns else tags_column,
    )
