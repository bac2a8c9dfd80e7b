"""`predict`: a model's tags and spans as new columns of a Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset, DatasetDict

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Origin
from cascabel_metric.core.arrays import Floats, Ints, rows_by_position
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.decoding import decode_tags
from cascabel_metric.core.errors import InputError, Remedy, listed, shown
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.styles import with_ids_named
from cascabel_metric.formats.dataset import (
    PREDICTED_SPANS,
    PREDICTED_TOKENS,
    PREDICTIONS,
    class_names,
    is_column,
    list_column,
    stored_column,
    tags_column,
)
from cascabel_metric.formats.raw_text import checked_texts, split_texts
from cascabel_metric.formats.sentences import read_corpus
from cascabel_metric.stress.taggers import RUN_OPTIONS, Tagger, load_tagger


def predict(
    model: Any,
    dataset: Any,
    tokenizer: Any = None,
    *,
    tokens_column: str = "tokens",
    text_column: str | None = None,
    label_names: Any = None,
    label_map: Any = None,
    scheme: Any = None,
    **run_options: Any,
) -> Any:
    """The Dataset, or DatasetDict, with the columns `predictions` and `predicted_spans`.

    `model` and `run_options` are those of `load_tagger`. Without tokens, the column `text` is
    split into `predicted_tokens`, and the spans' offsets count characters. Texts and word lists
    may be given without a Dataset. `label_names` names the tags of a model that has only ids,
    and `label_map` and `scheme` say how its tags are read as spans.

    >>> def capitals(sentences):
    ...     return [["I-X" if word.istitle() else "O" for word in words] for words in sentences]
    >>> predict(capitals, "to New  York!")[0]["predicted_spans"]
    [{'start': 3, 'end': 12, 'label': 'X', 'text': 'New  York', 'score': None}]
    """
    options = Options.parse({"label_names": label_names, "label_map": label_map, "scheme": scheme})
    for name in run_options.keys() - RUN_OPTIONS:
        raise InputError(f"{shown(name)} is not one of the options of predict.")
    is_dict = isinstance(dataset, DatasetDict)
    splits = dataset if is_dict else {"dataset": _as_dataset(dataset, tokens_column, text_column)}
    # Every split is read first: a wrong column name should not wait for a download.
    inputs = {k: _read(split, str(k), tokens_column, text_column) for k, split in splits.items()}
    tagger = load_tagger(model, tokenizer, **run_options)
    predicted = {k: _with_predictions(splits[k], inputs[k], tagger, options) for k in splits}
    return DatasetDict(predicted) if is_dict else predicted["dataset"]


def _as_dataset(data: Any, tokens_column: str, text_column: str | None) -> Dataset:
    if isinstance(data, Dataset):
        return data
    rows = [data] if isinstance(data, str) else list(data) if is_column(data) else data
    if isinstance(rows, list | tuple):
        column = (text_column or "text") if rows and isinstance(rows[0], str) else tokens_column
        try:
            if all(isinstance(row, str) == isinstance(rows[0], str) for row in rows):
                return Dataset(pa.table({column: pa.array(rows)}))
        except (pa.ArrowException, UnicodeError):
            pass
    raise InputError(
        f"dataset is {shown(data)}. Give a Dataset, a DatasetDict, a text, a list of texts or a "
        "list of word lists."
    )


def _read(dataset: Dataset, name: str, tokens_column: str, text_column: str | None) -> Corpus:
    columns = dataset.column_names
    if text_column is None and tokens_column in columns:
        words = stored_column(dataset, tokens_column)
        return read_corpus(words, f"{name}[{tokens_column!r}]")
    column = text_column or "text"
    has_asked_for_tokens = text_column is None and tokens_column != "tokens"
    if has_asked_for_tokens or column not in columns:
        raise InputError(
            f"{name} has no column {shown(text_column or tokens_column)}, only "
            f"{listed(columns, 12)}.",
            Remedy("For lists of words", "tokens_column", "..."),
            Remedy("For raw text", "text_column", "..."),
        )
    origin = Origin.named(f"{name}[{column!r}]")
    return split_texts(checked_texts(stored_column(dataset, column), origin))


def _with_predictions(
    dataset: Dataset, corpus: Corpus, tagger: Tagger, options: Options
) -> Dataset:
    tagged = tagger.tag(corpus)
    # As in scoring, ids without other names are those of the gold's ClassLabel.
    names = options.label_names or class_names(dataset.features.get("ner_tags"))
    tags = with_ids_named(tagged.tags, names, options.label_map, "label_names")
    spans = decode_tags(tags, options.scheme, options.label_map, is_gold=False).spans
    if tagged.probability is not None:
        spans = replace(spans, score=_mean_over(spans.bounds, tagged.probability))

    columns = (
        {PREDICTED_TOKENS: list_column(corpus.tokens, corpus.offsets)}
        if corpus.raw is not None
        else {}
    )
    columns |= {PREDICTIONS: tags_column(tags), PREDICTED_SPANS: _span_column(spans, corpus)}
    if stale := [
        name
        for name in (PREDICTED_TOKENS, PREDICTIONS, PREDICTED_SPANS)
        if name in dataset.column_names
    ]:
        dataset = dataset.remove_columns(stale)
    # Unlike map, add_column takes its fingerprint from the values, so no cache can be stale.
    for name, column in columns.items():
        dataset = dataset.add_column(name, column)
    return dataset


def _mean_over(bounds: Intervals, values: Floats) -> Floats:
    """The mean of each stretch, without its NaNs."""
    positions, offsets = bounds.positions()
    is_known = ~np.isnan(values[positions])
    stretch, size = rows_by_position(offsets)[is_known], len(bounds.start)
    totals = np.bincount(stretch, values[positions[is_known]], size)
    means: Floats = totals / np.bincount(stretch, minlength=size).clip(1)
    return means


def _span_column(spans: Spans, corpus: Corpus) -> pa.Array:
    bounds, example_starts, texts = spans.bounds, corpus.offsets, corpus.span_texts(spans)
    if corpus.raw is not None:
        bounds, example_starts = corpus.character_bounds(spans), corpus.text.offsets
    offsets: Ints = spans.start.searchsorted(corpus.offsets)
    origin = example_starts[rows_by_position(offsets)]
    fields = {
        "start": pa.array(bounds.start - origin),
        "end": pa.array(bounds.end - origin),
        "label": arrow.take(arrow.from_strings(spans.labels), spans.label).cast(pa.string()),
        "text": texts.cast(pa.string()),
        "score": pa.nulls(len(spans), pa.float64()) if spans.score is None else spans.score,
    }
    return list_column(pa.StructArray.from_arrays(fields.values(), list(fields)), offsets)
