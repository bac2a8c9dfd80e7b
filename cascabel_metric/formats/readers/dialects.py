"""Each tool's way of writing tokens and labels, put in the form that `build_documents` takes."""

from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from cascabel_metric.core.annotations import Annotation, Origin, SpanLists
from cascabel_metric.core.arrays import Ints, rows_by_position
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, counted, shown
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.spans import Unit
from cascabel_metric.formats.dataset import with_class_names
from cascabel_metric.formats.documents import build_documents
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.memory import read_annotation, row_offsets
from cascabel_metric.formats.readers.field_names import TEXTS, WORDS
from cascabel_metric.formats.readers.records import Records
from cascabel_metric.formats.readers.span_dialects import read_spans
from cascabel_metric.formats.span_columns import MAX_OFFSET


def labelled(records: Records, field: str, words: str | None, options: FileOptions) -> Labelled:
    """The labels in one field. `words` is the field of the tokens or texts, if the user said."""
    text_field = records.first_with(str, [words] if words else TEXTS)
    token_field = records.first_with(list, [words] if words else WORDS + TEXTS)
    texts = records.column(text_field) if text_field else None
    tokens, token_characters = _tokens(records, token_field, texts) if token_field else (None, None)
    unit, remarks = records.unit, records.remarks

    annotation: Annotation
    if _holds_tags(records.sample(field)):
        annotation = _tags(records, field)
        if tokens is None and text_field:
            tokens = [str(text).split() for text in records.values(text_field)]
    else:
        cells = records.values(field)
        if absent := cells.count(None):
            remarks += (f"{records.name}: {counted(absent, 'example')} without {shown(field)}.",)
        if token_characters is not None or (tokens is None and texts is not None):
            unit = "characters"
        # GLiNER's training data has inclusive ends.
        is_inclusive = options.inclusive_ends or token_field == "tokenized_text"
        annotation = read_spans(
            cells, records, field, options.offsets or unit, is_inclusive, options
        )
        unit = annotation.unit
        if unit is None and tokens is not None and texts is not None:
            unit = _unit_that_fits(annotation, tokens)
            if unit == "tokens" and len(annotation.codes):
                remarks += (f"{records.name}: its offsets were read as tokens, not characters.",)
    return build_documents(
        records.name,
        annotation,
        texts=texts,
        tokens=tokens,
        token_characters=token_characters,
        unit=unit,
        places=records.places,
        remarks=remarks,
    )


def _holds_tags(sample: Any) -> bool:
    return isinstance(sample, list) and bool(sample) and isinstance(sample[0], str | int)


def _tags(records: Records, field: str) -> Annotation:
    column, names = records.column(field), records.class_names.get(field)
    if isinstance(column, list):
        records.require_lists(column, field)
    try:
        tags = read_annotation(column, records.name)
    except InputError:
        _refuse_odd_tags(records.values(field), records.origin)  # the same, but with the line
        raise
    return with_class_names(tags, names) if names else tags


def _refuse_odd_tags(rows: list[Any], origin: Origin) -> None:
    for index, row in enumerate(rows):
        for number, tag in enumerate(row or (), 1):
            if type(tag) not in (str, int):
                raise InputError(
                    f"{origin.of_example(index)}, token {number} is {shown(tag)}, but a tag is a "
                    "string or an integer id."
                ) from None


def _tokens(records: Records, field: str, texts: Any) -> tuple[Any, Intervals | None]:
    """Prodigy and spaCy write each token as a dict, with its offsets."""
    first = next(iter(records.sample(field)), None)
    if not isinstance(first, dict) and isinstance(records.column(field), pa.ChunkedArray):
        return records.column(field), None
    rows = records.values(field)
    records.require_lists(rows, field)
    if not isinstance(first, dict):
        return rows, None
    try:
        if "text" in first or texts is None:
            words = [list(map(itemgetter("text"), row)) for row in rows]
        else:
            pairs = zip(rows, texts.to_pylist() if hasattr(texts, "type") else texts, strict=True)
            words = [[text[token["start"] : token["end"]] for token in row] for row, text in pairs]
        if texts is None or "start" not in first:
            return words, None
        return words, Intervals(_token_offsets(rows, "start"), _token_offsets(rows, "end"))
    except (LookupError, TypeError, ValueError, OverflowError):
        raise InputError(
            f"{records.name}: the first token is {shown(first)}, but every token must be a string, "
            "or else every one must have a 'text' and integers for 'start' and 'end'."
        ) from None


def _token_offsets(rows: list[list[Any]], key: str) -> Ints:
    offsets = np.fromiter(map(itemgetter(key), chain.from_iterable(rows)), np.int64)
    return offsets.clip(-1, MAX_OFFSET)


def _unit_that_fits(spans: SpanLists, tokens: Any) -> Unit:
    """Beside both a text and its tokens, offsets count characters if any goes past the tokens."""
    lengths = np.diff(row_offsets(tokens.to_pylist() if hasattr(tokens, "type") else tokens))
    fits = spans.end <= lengths[rows_by_position(spans.offsets)]
    return "tokens" if fits.all() else "characters"
