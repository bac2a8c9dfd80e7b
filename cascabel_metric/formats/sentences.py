"""Words with their labels, from Python lists or the columns of a Dataset."""

from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Origin, Tags
from cascabel_metric.core.arrays import first_true
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, Remedy, counted, listed, shown
from cascabel_metric.formats.dataset import class_names, stored_column, with_class_names
from cascabel_metric.formats.memory import (
    as_rows,
    flat_values,
    is_collection,
    read_annotation,
    row_offsets,
)

if TYPE_CHECKING:
    from datasets import Dataset


def read_sentences(sentences: Any, name: str) -> Labelled:
    """From a list of `(tokens, tags)`."""
    pairs = as_rows(sentences, name)
    if (odd := next((i for i, pair in enumerate(pairs) if not _is_pair(pair)), None)) is not None:
        raise InputError(
            f"{name}[{odd}] is {shown(pairs[odd])}, but a sentence is a pair of lists: "
            "(['Ada', 'spoke'], ['B-PER', 'O'])."
        )
    words = as_rows([tokens for tokens, _ in pairs], name)
    origin = Origin(name, row_offsets(words))
    flat = list(chain.from_iterable(words))
    try:
        tokens = arrow.from_strings(flat)
    except (AttributeError, UnicodeEncodeError) as error:
        culprit = error.object if isinstance(error, UnicodeEncodeError) else error.obj
        place = origin.of_position(flat.index(culprit))
        raise InputError(f"{place}: the token {shown(culprit)} is not valid text.") from None
    annotation = read_annotation([tags for _, tags in pairs], name)
    return _checked(Labelled(annotation, Corpus(tokens, origin.offsets)))


def read_predicted_sentences(prediction: Any, name: str) -> Labelled:
    """From a list of `(tokens, tags)`, or from labels alone in any form."""
    if isinstance(prediction, list | tuple) and prediction and _is_pair(prediction[0]):
        return read_sentences(prediction, name)
    if isinstance(prediction, zip):
        return read_sentences(prediction, name)
    return Labelled(read_annotation(prediction, name))


def _is_pair(sentence: Any) -> bool:
    return (
        isinstance(sentence, list | tuple)
        and len(sentence) == 2
        and all(map(is_collection, sentence))
    )


def read_dataset(
    dataset: "Dataset", name: str, tokens_column: str | None, tags_column: str
) -> Labelled:
    """From a Dataset's columns as they are stored, whatever its format or transform."""
    require_column(dataset.column_names, name, tags_column, "tags_column")
    words = None
    if tokens_column is not None:
        require_column(dataset.column_names, name, tokens_column, "tokens_column")
        words = stored_column(dataset, tokens_column)
    names = class_names(dataset.features[tags_column])
    return read_word_columns(words, stored_column(dataset, tags_column), names, name)


def read_word_columns(
    words: pa.ChunkedArray | None,
    tags: pa.ChunkedArray,
    names: tuple[str, ...] | None,
    name: str,
) -> Labelled:
    """From Arrow list columns. `names` are those of the tags' `ClassLabel`."""
    annotation = read_annotation(tags, name)
    if names:
        annotation = with_class_names(annotation, names)
    corpus = None if words is None else read_corpus(words, f"the words of {name}")
    return _checked(Labelled(annotation, corpus))


def read_corpus(rows: pa.Array | pa.ChunkedArray, name: str) -> Corpus:
    tokens, origin = flat_values(rows, name)
    if len(tokens) and not isinstance(tokens[0].as_py(), str):
        raise InputError(f"{origin.of_position(0)} is {shown(tokens[0].as_py())}, not a word.")
    return Corpus(tokens.cast(pa.large_string()), origin.offsets)


def require_column(present: list[str], name: str, column: str, option: str) -> None:
    if column not in present:
        raise InputError(
            f"{name} has no column {shown(column)}, only {listed(present, 12)}.",
            Remedy("To name the right one", option, "..."),
        )


def _checked(labelled: Labelled) -> Labelled:
    tags, corpus = labelled.annotation, labelled.corpus
    if isinstance(tags, Tags) and corpus is not None:
        words, labels = np.diff(corpus.offsets), np.diff(tags.offsets)
        if (example := first_true(words != labels)) is not None:
            raise InputError(
                f"{tags.origin.of_example(example)} has {counted(int(words[example]), 'token')} "
                f"but {counted(int(labels[example]), 'tag')}. Give one tag for each token."
            )
    return labelled
