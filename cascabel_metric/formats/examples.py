"""Texts with spans, held in memory: the input of `Cascabel.from_spans`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cascabel_metric.core.annotations import SpanLists
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.formats.documents import ID_FIELDS, build_documents
from cascabel_metric.formats.memory import is_collection

_KEYS = {
    "text": ("text", "document", "sentence"),
    "spans": ("spans", "entities", "ents", "mentions", "label", "labels"),
    "id": ID_FIELDS,
    "tokens": ("tokens",),
}
_PREDICTED = ("predicted_spans", "predictions", "prediction")
_EXPECTED = (
    "An example is a pair such as ('Ada spoke', [(0, 3, 'PER')]), or a dict with 'text', 'spans' "
    "and perhaps 'id'."
)


def read_examples(examples: Any, name: str, *, is_prediction: bool = False) -> Labelled:
    """From `(text, spans)` pairs or dicts, in a list or by id. Offsets count characters.

    A prediction may be each example's spans alone.

    >>> read_examples({"a": ("Ada spoke", [(0, 3, "PER")])}, "test").ids
    ('a',)
    """
    if hasattr(examples, "to_dict") and hasattr(examples, "iloc"):
        examples = examples.to_dict("records")
    ids = None
    if isinstance(examples, Mapping):
        ids, examples = list(examples), examples.values()
    if not is_collection(examples):
        raise InputError(f"{name} is {shown(examples)}, not a list of examples. {_EXPECTED}")
    rows = [_fields(row, f"{name}[{i}]", is_prediction) for i, row in enumerate(examples)]
    texts, spans, own_ids, tokens = ([row.get(role) for row in rows] for role in _KEYS)
    has_texts, has_tokens = (any(each is not None for each in side) for side in (texts, tokens))
    if rows and not (has_texts or has_tokens or is_prediction):
        raise InputError(f"{name}[0] has no text. {_EXPECTED}")
    labelled = build_documents(
        name,
        [[] if each is None else each for each in spans],
        texts=texts if has_texts or not (rows or is_prediction) else None,
        tokens=list(map(_words, tokens)) if has_tokens else None,
        ids=ids or own_ids,
    )
    lists = labelled.annotation
    if has_texts and isinstance(lists, SpanLists) and lists.unit is None:
        return replace(labelled, annotation=replace(lists, unit="characters"))
    return labelled


def _fields(example: Any, place: str, is_prediction: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if isinstance(example, Mapping):
        keys = _KEYS | {"spans": _PREDICTED + _KEYS["spans"]} if is_prediction else _KEYS
        for role, names in keys.items():
            if key := next((key for key in names if key in example), None):
                fields[role] = example[key]
    elif is_collection(example):
        parts = list(example)
        if len(parts) == 2 and isinstance(parts[0], str):
            # spaCy's training data has the spans under "entities".
            inner = parts[1] if isinstance(parts[1], Mapping) else {"spans": parts[1]}
            return _fields({**inner, "text": parts[0]}, place, is_prediction)
        if is_prediction:
            fields["spans"] = parts
    if "spans" not in fields:
        raise InputError(f"{place} is {shown(example)}, which has no spans. {_EXPECTED}")
    return fields


def _words(tokens: Any) -> Any:
    """Prodigy writes each token as a dict. Whether they are words is checked later."""
    if not is_collection(tokens):
        return tokens
    return [token.get("text") if isinstance(token, Mapping) else token for token in tokens]
