"""Spans as users and models write them: dicts or tuples, with exclusive ends."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Integral
from operator import itemgetter
from typing import Any

import pyarrow as pa

from cascabel_metric.core.annotations import Origin, SpanLists
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.spans import Unit
from cascabel_metric.formats.span_columns import (
    EXPECTED,
    SpanColumns,
    checked_offsets,
    discontinuous,
    read_span_columns,
)
from cascabel_metric.formats.subword_tags import joined_subwords

# The first name that any span has is taken.
_KEYS = {
    "start": ("start", "start_offset", "start_char", "char_start", "start_pos", "begin"),
    "end": ("end", "end_offset", "end_char", "char_end", "end_pos"),
    "label": ("label", "entity_group", "entity_type", "type", "tag", "category", "entity"),
    "score": ("score", "confidence", "prob", "probability", "conf"),
    "text": ("text", "word", "mention", "span", "surface", "entity", "name"),
    "cut_start": ("cut_start",),
    "cut_end": ("cut_end",),
}
_KEYS_OF_PIECES = ("fragments", "offsets", "locations", "spans", "ranges", "segments")
_OFFSETS = re.compile("offset|start|begin|span|position", re.IGNORECASE)
_TUPLES = {
    2: ("text", "label"),
    3: ("start", "end", "label"),
    4: ("start", "end", "label", "score"),
}


def is_span(value: Any) -> bool:
    """Whether a value is a span, as opposed to a tag or a row of logits."""
    return isinstance(value, Mapping) or (
        isinstance(value, list | tuple)
        and len(value) >= 3
        and isinstance(value[0], Integral)
        and isinstance(value[2], str)
    )


def read_span_dicts(spans: Sequence[Any], origin: Origin, unit: Unit | None = None) -> SpanLists:
    """Reads the spans of all examples, flattened. `origin` says which example has which."""
    if not all(issubclass(kind, Mapping) for kind in set(map(type, spans))):
        spans = [_as_dict(span, index, origin) for index, span in enumerate(spans)]

    def column(key: str) -> list[Any]:
        try:
            return list(map(itemgetter(key), spans))
        except KeyError:
            return [span.get(key) for span in spans]

    return _read_fields(set().union(*spans), column, spans.__getitem__, origin, unit)


def read_span_structs(spans: pa.Array, origin: Origin) -> SpanLists:
    keys = spans.type.names if len(spans) else ()
    return _read_fields(
        keys, lambda key: spans.field(key).to_pylist(), lambda i: spans[i].as_py(), origin, None
    )


def _as_dict(span: Any, index: int, origin: Origin) -> Mapping[str, Any]:
    if isinstance(span, Mapping):
        return span
    if not isinstance(span, list | tuple) or len(span) not in _TUPLES:
        raise InputError(f"{origin.of_position(index)} is {shown(span)}, not a span. {EXPECTED}")
    if isinstance(span[0], list | tuple):
        raise discontinuous(origin.of_position(index), span)
    return dict(zip(_TUPLES[len(span)], span, strict=True))


def _read_fields(
    keys: Collection[str],
    column: Callable[[str], list[Any]],
    span: Callable[[int], Any],
    origin: Origin,
    unit: Unit | None,
) -> SpanLists:
    key_of: dict[str, str] = {}
    for role, names in _KEYS.items():
        if key := next((n for n in names if n in keys and n not in key_of.values()), None):
            key_of[role] = key
    _refuse_pieces(keys, column, span, origin)
    if "start" not in key_of:
        _refuse_other_offsets(keys, column, origin)
    fields = {role: column(key) for role, key in key_of.items()}
    nothing = [None] * int(origin.offsets[-1])
    texts = fields.get("text", nothing)
    for role in ("start", "end", "label"):
        if None in (values := fields.setdefault(role, nothing)):
            for index in (i for i, value in enumerate(values) if value is None):
                if role == "label" and key_of.get(role) in span(index):
                    break  # refused below, as a value of the wrong type
                if role == "label" or not texts[index]:
                    raise InputError(
                        f"{origin.of_position(index)} is {shown(span(index))}, which has no "
                        f"{role!r}. {EXPECTED}"
                    )
    is_subwords = key_of.get("label") == "entity" and "index" in keys
    if is_subwords or key_of.get("label") == "entity_group":
        unit = "characters"
    elif "cut_start" in key_of:
        unit = "tokens"
    lists = read_span_columns(SpanColumns(origin.offsets, **fields), origin, unit)
    if is_subwords:
        return joined_subwords(lists, checked_offsets(column("index"), "index", origin))
    return lists


def _refuse_pieces(
    keys: Collection[str],
    column: Callable[[str], list[Any]],
    span: Callable[[int], Any],
    origin: Origin,
) -> None:
    for key in (key for key in _KEYS_OF_PIECES if key in keys):
        for index, pieces in enumerate(column(key)):
            if not isinstance(pieces, list | tuple) or not pieces:
                continue
            if len(pieces) > 1 and not isinstance(pieces[0], Integral):
                raise discontinuous(origin.of_position(index), span(index))


def _refuse_other_offsets(
    keys: Collection[str], column: Callable[[str], list[Any]], origin: Origin
) -> None:
    """Or the span would be taken for a mention, and placed anew."""
    for key in sorted(k for k in map(str, keys) if k in _KEYS_OF_PIECES or _OFFSETS.search(k)):
        for index, value in enumerate(column(key)):
            if isinstance(value, Integral) or (isinstance(value, list | tuple) and value):
                place = origin.of_position(index)
                raise InputError(f"{place} has its offsets under {key!r}. {EXPECTED}")
