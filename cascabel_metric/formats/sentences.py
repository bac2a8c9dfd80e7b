"""Words with their labels, from Python lists or the columns of a Dataset."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from cascabel_metric.core.annotations import Origin, SpanLists
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, Remedy, listed, shown
from cascabel_metric.formats.dataset import class_names, stored_column, with_class_names
from cascabel_metric.formats.documents import build_documents, read_tokens
from cascabel_metric.formats.memory import as_rows, is_collection, read_annotation
from cascabel_metric.formats.span_dicts import is_span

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
    words = read_tokens([tokens for tokens, _ in pairs], Origin.named(name))
    return build_documents(name, read_annotation([tags for _, tags in pairs], name), tokens=words)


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
        and not is_span(sentence[0])
    )


def read_dataset(
    dataset: "Dataset", name: str, tokens_column: str | None, tags_column: str | None
) -> Labelled:
    """From a Dataset's columns as they are stored, whatever its format or transform."""
    present = dataset.column_names
    tags_column = labels_column(present, name, tags_column)
    names = class_names(dataset.features[tags_column])
    column = partial(stored_column, dataset)
    labelled = read_table(present, column, name, tokens_column, tags_column, names)
    if "id" not in present or tokens_column is None:
        return labelled
    # Many datasets number each document's sentences anew. Such ids can join nothing.
    ids = tuple(map(str, column("id").to_pylist()))
    return replace(labelled, ids=ids) if len(set(ids)) == len(ids) else labelled


def labels_column(present: list[str], name: str, chosen: str | None) -> str:
    """By default `ner_tags`, or else `spans`."""
    if chosen in (None, "ner_tags"):
        chosen = "spans" if {"ner_tags", "spans"} & {*present} == {"spans"} else "ner_tags"
    assert chosen is not None
    require_column(present, name, chosen, "tags_column")
    return chosen


def read_table(
    present: list[str],
    column: Callable[[str], pa.ChunkedArray],
    name: str,
    tokens_column: str | None,
    tags_column: str,
    names: tuple[str, ...] | None,
) -> Labelled:
    """From Arrow columns. `names` are those of the tags' `ClassLabel`.

    Spans without tokens count the characters of the column `text`.
    """
    annotation = read_annotation(column(tags_column), name)
    if names:
        annotation = with_class_names(annotation, names)
    if tokens_column is None:
        return Labelled(annotation)
    texts = column("text") if "text" in present else None
    if texts is not None and (
        texts.null_count or texts.type not in (pa.string(), pa.large_string())
    ):
        texts = None
    is_raw = texts is not None and isinstance(annotation, SpanLists)
    if is_raw and tokens_column == "tokens" and tokens_column not in present:
        return build_documents(name, annotation, texts=texts)
    require_column(present, name, tokens_column, "tokens_column")
    words = read_corpus(column(tokens_column), f"the words of {name}")
    return build_documents(name, annotation, tokens=words, texts=texts)


def read_word_columns(
    words: pa.ChunkedArray, tags: pa.ChunkedArray, names: tuple[str, ...] | None, name: str
) -> Labelled:
    columns = {"tokens": words, "tags": tags}
    return read_table(list(columns), columns.__getitem__, name, "tokens", "tags", names)


def read_corpus(rows: pa.Array | pa.ChunkedArray, name: str) -> Corpus:
    return read_tokens(rows, Origin.named(name))


def require_column(present: list[str], name: str, column: str, option: str) -> None:
    if column not in present:
        raise InputError(
            f"{name} has no column {shown(column)}, only {listed(present, 12)}.",
            Remedy("To name the right one", option, "..."),
        )
