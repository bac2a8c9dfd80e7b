"""Spans given as `{"start": ..., "end": ..., "label": ...}`, with exclusive ends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from cascabel_metric.core.annotations import Origin, SpanLists, recode
from cascabel_metric.core.arrays import Ints, first_true
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.spans import Unit

MAX_OFFSET = 2**31

_KINDS: dict[str, tuple[type, str]] = {
    "start": (Integral, "an integer"),
    "end": (Integral, "an integer"),
    "label": (str, "a string"),
}


def read_span_dicts(spans: Sequence[Any], origin: Origin) -> SpanLists:
    """Reads the spans of all examples, flattened. `origin` says which example has which."""
    start, end = (_offsets(spans, key, origin) for key in ("start", "end"))
    if (empty := first_true(end <= start)) is not None:
        raise InputError(
            f"{origin.of_position(empty)} starts at {start[empty]} and ends at {end[empty]}. "
            "The end is exclusive, so it must be greater than the start."
        )
    code_of: defaultdict[str, int] = defaultdict(count().__next__)
    codes: Ints = np.fromiter(map(code_of.__getitem__, _column(spans, "label", origin)), np.int32)
    for label, code in code_of.items():
        if not label.strip():
            place = origin.of_position(int((codes == code).argmax()))
            raise InputError(f"{place} has an empty label. Give every span a label.")
    unit = _unit_shown_by_texts(spans, end - start, origin)
    codes = recode(codes, range(len(code_of)), origin.name)
    return SpanLists(start, end, codes, tuple(map(str, code_of)), origin.offsets, origin, unit)


def _column(spans: Sequence[Any], key: str, origin: Origin) -> list[Any]:
    kind, description = _KINDS[key]
    try:
        values = list(map(itemgetter(key), spans))
    except (LookupError, TypeError):
        position = next(
            i for i, s in enumerate(spans) if not isinstance(s, Mapping) or key not in s
        )
        raise InputError(
            f"{origin.of_position(position)} is {shown(spans[position])}, which has no {key!r}. "
            "A span is a dict with 'start', 'end' and 'label'."
        ) from None
    if wrong := {t for t in set(map(type, values)) if t is bool or not issubclass(t, kind)}:
        position = next(i for i, value in enumerate(values) if type(value) in wrong)
        raise InputError(
            f"{origin.of_position(position)}: {key!r} is {shown(values[position])}, "
            f"but must be {description}."
        )
    return values


def _offsets(spans: Sequence[Any], key: str, origin: Origin) -> Ints:
    values = _column(spans, key, origin)
    for extreme in (min(values, default=0), max(values, default=0)):
        if not 0 <= extreme < MAX_OFFSET:
            raise InputError(
                f"{origin.of_position(values.index(extreme))}: {key!r} is {extreme}, but an offset "
                f"is at least 0 and below {MAX_OFFSET:,}."
            )
    return np.array(values, np.int64)


def _unit_shown_by_texts(spans: Sequence[Any], lengths: Ints, origin: Origin) -> Unit | None:
    """Characters where each span is as long as its own text, and tokens where some is shorter."""
    if not {"text", "word"} & set().union(*spans):
        return None
    texts = [span.get("text") or span.get("word") for span in spans]
    characters = np.array([len(text) if isinstance(text, str) else 0 for text in texts])
    # A short text cannot tell: '北京' has two characters and may well be two tokens.
    telling = np.flatnonzero(characters > 3)
    is_spelled = np.array([texts[i].isascii() or " " in texts[i] for i in telling], bool)
    telling = telling[is_spelled]
    if not len(telling):
        return None
    # Detokenizers add and drop spaces, so one text that is a little off decides nothing.
    nearly_as_long = 4 * lengths[telling] >= 3 * characters[telling]
    return "characters" if nearly_as_long.mean() > 0.5 else "tokens"
