"""What a column file says of each sentence: in its columns, its comments and -DOCSTART- lines."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints
from cascabel_metric.formats.columns.layout import Layout
from cascabel_metric.formats.columns.rows import FileRows

DOCUMENT = "document"
_SETTING = re.compile(r"(newdoc id|[\w.-]+) ?= ?(.*)")
_DOCUMENT_KEYS = ("newdoc id", "newdoc_id", "doc_id", "document_id")


def sentence_fields(
    rows: FileRows, comments: FileRows, layout: Layout, first_rows: Ints
) -> dict[str, pa.Array]:
    first_lines = rows.line[first_rows]
    fields = {}
    if len(rows.document_lines):
        numbers = rows.document_lines.searchsorted(first_lines)
        fields[DOCUMENT] = arrow.from_numpy(numbers).cast(pa.large_string())
    for key, (lines, values) in _settings(comments).items():
        latest = np.searchsorted(lines, first_lines) - 1
        if key not in _DOCUMENT_KEYS:  # it holds for one sentence only
            latest[np.diff(latest, prepend=-1) == 0] = -1
        chosen = arrow.categories(latest, values).dictionary_decode()
        fields[DOCUMENT if key in _DOCUMENT_KEYS else key] = chosen
    for index, heading in enumerate(layout.header[: layout.width]):
        if index != layout.words and index not in layout.tags:
            fields[heading] = _filled_down(pc.ascii_trim(rows.column(index), " "), first_rows)
            if index == layout.document_id:
                fields[DOCUMENT] = fields[heading]
    return fields


def _settings(comments: FileRows) -> dict[str, tuple[list[int], list[str]]]:
    """For each key of comments such as '# genre = news', the lines that set it and the values."""
    found: dict[str, tuple[list[int], list[str]]] = {}
    for index, line in enumerate(comments.line.tolist()):
        cells = comments.row(index)
        parts = [" ".join(cells)] if "=" in cells else cells
        for setting in filter(None, (_SETTING.fullmatch(part.lstrip("# ")) for part in parts)):
            lines, values = found.setdefault(setting[1], ([], []))
            lines.append(line)
            values.append(setting[2])
    return found


def _filled_down(cells: pa.Array, rows: Ints) -> pa.Array:
    """A spreadsheet's merged cell is saved in its first row alone."""
    is_filled = arrow.to_numpy(pc.binary_length(cells)) > 0
    source = np.maximum.accumulate(np.arange(len(cells)) * is_filled)[rows]
    return cells.take(arrow.from_numpy(source, valid=is_filled[source]))
