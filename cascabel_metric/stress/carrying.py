"""What becomes of a dataset's other columns when its tokens change."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.attributes.names import BY_TOKEN
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints, offsets_of, rows_by_position
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.formats.dataset import (
    PREDICTED_SPANS,
    PREDICTED_TOKENS,
    PREDICTIONS,
    list_column,
)
from cascabel_metric.stress.variant import NEW, Variant, whole_sentences

_FROM_A_TOKENIZER = (
    "input_ids",
    "attention_mask",
    "token_type_ids",
    "special_tokens_mask",
    "offset_mapping",
    "overflow_to_sample_mapping",
    "word_ids",
)
_BESIDE_A_TOKENIZERS = ("labels", "length")
_FROM_A_MODEL = (PREDICTIONS, PREDICTED_SPANS, PREDICTED_TOKENS)
_NAMES_OF_RAW_TEXT = ("text", "raw_text", "sentence")


def derived_columns(columns: Mapping[str, pa.Array], corpus: Corpus) -> set[str]:
    """Those that were made from the words or the spans, so that they would go stale."""
    by_name = {*_FROM_A_TOKENIZER, *_FROM_A_MODEL, *BY_TOKEN}
    by_name.update(_BESIDE_A_TOKENIZERS if "input_ids" in columns else ())
    return {name for name in columns if name in by_name or _restates(name, columns[name], corpus)}


def _restates(name: str, column: pa.Array, corpus: Corpus) -> bool:
    """Whether a column is the text again, or describes spans."""
    if _is_text(column.type):
        return name in _NAMES_OF_RAW_TEXT or _spells_the_sentences(column, corpus)
    if not _is_list(column):
        return _has_offsets(column.type)
    entry = column.type.value_type
    is_copy = _is_text(entry) and column.flatten().cast(pa.large_string()).equals(corpus.tokens)
    return is_copy or name == "spans" or name.startswith("span_") or _has_offsets(entry)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _spells_the_sentences(column: pa.Array, corpus: Corpus) -> bool:
    """Most rows are enough: tokenizers rewrite the odd quotation mark or bracket."""
    ours, theirs = (
        pc.replace_substring(texts, " ", "")
        for texts in (corpus.texts(whole_sentences(corpus), ""), column.cast(pa.large_string()))
    )
    has_words = np.diff(corpus.offsets) > 0
    is_same = arrow.filled(pc.equal(ours, theirs), False)[has_words]
    return bool(2 * is_same.sum() > len(is_same))


def _has_offsets(entry: pa.DataType) -> bool:
    return pa.types.is_struct(entry) and {"start", "end"} <= set(entry.names)


def _is_list(column: pa.Array) -> bool:
    return hasattr(column.type, "value_field")


def is_per_token(column: pa.Array, corpus: Corpus) -> bool:
    """Whether each row that is not null has an entry for each token."""
    if not _is_list(column):
        return False
    lengths = arrow.filled(pc.list_value_length(column), -1)
    return bool(((lengths == np.diff(corpus.offsets)) | (lengths < 0)).all())


def carried(column: pa.Array, original: Corpus, variant: Variant) -> pa.Array:
    """A column with a row for each of the variant's sentences. Tokens keep their own entries."""
    if isinstance(column, pa.ExtensionArray) and is_per_token(column.storage, original):
        column = column.storage  # an `Array2D` has no room for the null of a new token
    if is_per_token(column, original):
        entries = column.flatten().take(_entry_of_token(column, original, variant))
        return in_rows_like(column, entries, variant.corpus.offsets)
    rows = arrow.take(column, variant.source_sentence)
    if not pa.types.is_struct(column.type) or not column.type.num_fields:
        return rows
    # A dict of lists is how datasets stores a `Sequence` of dicts.
    fields = [carried(field, original, variant) for field in column.flatten()]
    return pa.StructArray.from_arrays(fields, column.type.names, mask=rows.is_null())


def in_rows_like(column: pa.Array, entries: pa.Array, offsets: Ints) -> pa.Array:
    """A list column of the same type as another, unless that type could not hold it."""
    rows = list_column(entries, offsets)
    has_any_length = pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
    fits = has_any_length and column.type.value_type != pa.null()
    return rows.cast(column.type) if fits else rows


def _entry_of_token(column: pa.Array, original: Corpus, variant: Variant) -> pa.Array:
    """Indices into the flattened column, which has nothing for its null rows."""
    has_entry = arrow.to_numpy(column.is_valid())[rows_by_position(original.offsets)]
    entry: Ints = np.where(has_entry, offsets_of(has_entry.astype(np.int64))[:-1], NEW)
    entry = np.append(entry, NEW)[variant.source_token]
    return arrow.from_numpy(entry, valid=entry != NEW)
