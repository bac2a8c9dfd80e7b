"""Each tool's way of listing spans."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from cascabel_metric.core.annotations import SpanLists
from cascabel_metric.core.errors import InputError, Remedy, listed
from cascabel_metric.core.spans import Unit
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.memory import row_offsets
from cascabel_metric.formats.readers.field_names import LABELS
from cascabel_metric.formats.readers.records import Records
from cascabel_metric.formats.span_columns import SpanColumns, read_span_columns
from cascabel_metric.formats.span_dicts import read_span_dicts

_WHOLE_NUMBER = re.compile(r"([0-9]{1,10})(\.0)?")


def read_spans(
    cells: list[Any],
    records: Records,
    field: str,
    unit: Unit | None,
    is_inclusive: bool,
    options: FileOptions,
) -> SpanLists:
    origin = records.origin
    if set(map(type, cells)) - {list}:
        cells = [_listed(c, origin.of_example(i), options.span_group) for i, c in enumerate(cells)]
        records.require_lists(cells, field)
    first = next(chain.from_iterable(cells), None)
    if isinstance(first, dict):
        if "labels" in first and "label" not in first:
            cells = [row and _one_for_each_label(row) for row in cells]
        if "token_start" in first and "start" not in first:  # Prodigy's end is inclusive
            unit, is_inclusive = "tokens", True
            cells = _each(cells, _with_token_offsets)
        if isinstance(first.get("start"), float | str):
            cells = _each(cells, _with_whole_numbers)
        if type(first.get("label")) is int:
            id_names = records.class_names.get(field) or options.tags.label_names
            cells = _each(cells, lambda span: _with_label_named(span, id_names or ()))
    if is_inclusive:
        cells = _each(cells, _with_exclusive_end)
    origin = replace(origin, offsets=row_offsets(cells))
    spans = list(chain.from_iterable(cells))
    if set(map(type, spans)) == {list} and set(map(len, spans)) == {3}:
        start, end, label = map(list, zip(*spans, strict=True))
        return read_span_columns(SpanColumns(origin.offsets, start, end, label), origin, unit)
    return read_span_dicts(spans, origin, unit)


def _each(rows: list[Any], change: Any) -> list[Any]:
    return [list(map(change, row)) for row in rows]


def _listed(cell: Any, place: str, span_group: str | None) -> Any:
    """One example's spans, which some write as a dict."""
    if not isinstance(cell, dict):
        return [] if cell is None else cell
    if wrapper := next((key for key in (span_group, *LABELS[:6]) if key in cell), None):
        return _listed(cell[wrapper], place, None)
    lists = {key: value for key, value in cell.items() if isinstance(value, list)}
    if len(lists) < len(cell):
        return cell
    if "start" in cell and len(set(map(len, lists.values()))) == 1:  # a list for each key
        return [dict(zip(cell, span, strict=True)) for span in zip(*cell.values(), strict=True)]
    if all(isinstance(each, str) for each in chain.from_iterable(cell.values())):
        return [{"text": text, "label": label} for label, texts in cell.items() for text in texts]
    if len(cell) > 1 or span_group:
        remedy = Remedy("To choose one", "span_group", next(iter(cell)))
        raise InputError(f"{place} has the span groups {listed(cell)}.", remedy)
    return next(iter(cell.values()))


def _one_for_each_label(regions: list[Any]) -> list[Any]:
    """Label Studio lets a region have several."""
    spans = []
    for region in regions:
        if isinstance(region, dict) and isinstance(labels := region.get("labels"), list) and labels:
            spans += [{**region, "label": label} for label in labels]
        else:
            spans.append(region)
    return spans


def _with_whole_numbers(span: Any) -> Any:
    """pandas may write an offset as 3.0, and a language model as '3'."""
    if not isinstance(span, dict):
        return span
    found = {key: _WHOLE_NUMBER.fullmatch(str(span.get(key))) for key in ("start", "end")}
    return span | {key: int(number[1]) for key, number in found.items() if number}


def _with_token_offsets(span: Any) -> Any:
    if not isinstance(span, dict):
        return span
    return span | {"start": span.get("token_start"), "end": span.get("token_end")}


def _with_label_named(span: Any, names: Sequence[str]) -> Any:
    if not isinstance(span, dict) or type(id_ := span.get("label")) is not int:
        return span
    return span | {"label": names[id_] if 0 <= id_ < len(names) else str(id_)}


def _with_exclusive_end(span: Any) -> Any:
    match span:
        case [start, int() as end, *rest]:
            return [start, end + 1, *rest]
        case dict():
            ends = (key for key, value in span.items() if "end" in key and type(value) is int)
            return span | {key: span[key] + 1 for key in ends}
    return span
