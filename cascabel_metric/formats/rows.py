"""Cuts a column file into rows of cells, before anything is known of what the columns mean."""

import csv
import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Bools, Ints
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.styles import is_recognisable
from cascabel_metric.formats.headings import ROWS_ABOVE_A_HEADER, is_header

_DOCUMENT_START = "-DOCSTART-"
_SAMPLED_CHARACTERS = 20_000
_UNQUOTED_MARK = re.compile(r'(?:^|\t)"[^"\t\n]*\t', re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Rows:
    """The lines that are not blank."""

    cells: pa.Array
    first: Ints
    """The index of each row's first cell."""
    width: Ints
    filled: Ints
    """The width without any empty cells at the end."""
    line: Ints
    block: Ints
    """Rises at each blank line, so it is the same for the rows of one sentence."""
    document_lines: Ints
    """The lines with -DOCSTART-, which are not rows."""

    def __len__(self) -> int:
        return len(self.line)

    def take(self, rows: Ints | slice) -> "Rows":
        columns = ("first", "width", "filled", "line", "block")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def fits(self, width: int) -> Bools:
        """Whether each row has so many cells, with none but empty ones after them."""
        return (self.filled <= width) & (width <= self.width)

    def row(self, index: int) -> list[str]:
        cells = self.cells.slice(self.first[index], self.width[index]).to_pylist()
        return [cell.strip() for cell in cells]

    def column(self, index: int) -> pa.Array:
        return arrow.take(self.cells, self.first + index)

    @cached_property
    def opens_with_hash(self) -> Bools:
        return arrow.to_numpy(pc.starts_with(self.cells, "#"))[self.first]


def split_rows(text: str, name: str) -> Rows:
    """A line with a tab is split at its tabs, so words may hold spaces. Others split at spaces."""
    if delimiter := _spreadsheet_delimiter(text):
        text = _with_tabs(text, delimiter, name)
    lines = pc.ascii_rtrim(pc.split_pattern(arrow.from_strings([text]), "\n").flatten(), " ")
    visible = _bytes(pc.utf8_rtrim_whitespace(lines))
    is_break = visible == 0
    documents = np.zeros(0, np.int64)
    if _DOCUMENT_START in text:
        documents = np.flatnonzero(arrow.to_numpy(pc.match_substring(lines, _DOCUMENT_START)))
        is_break[documents] = True
    cells, offsets = arrow.flattened(pc.split_pattern(lines, "\t"))
    first, width = offsets[:-1], np.diff(offsets)
    filled = width - (_bytes(lines) - _bytes(pc.ascii_rtrim(lines, "\t")))
    untabbed = np.flatnonzero((width == 1) & ~is_break)
    if len(untabbed):
        spaced = pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(arrow.take(lines, untabbed)))
        more_cells, more_offsets = arrow.flattened(spaced)
        first[untabbed], width[untabbed] = len(cells) + more_offsets[:-1], np.diff(more_offsets)
        filled[untabbed] = width[untabbed]
        cells = pa.concat_arrays([cells, more_cells])
    line = np.arange(1, len(lines) + 1)
    rows = Rows(cells, first, width, filled, line, is_break.cumsum(), line[documents])
    return rows.take(np.flatnonzero(~is_break))


def _bytes(strings: pa.Array) -> Ints:
    return arrow.to_numpy(pc.binary_length(strings))


def _spreadsheet_delimiter(text: str) -> str | None:
    """The delimiter of a file that follows CSV's rules for quotes, or None for a plain file."""
    # Such a file writes the word " as four of them, and may quote every cell.
    if ('""""' in text or '"O"' in text) and "\t" in text[:_SAMPLED_CHARACTERS]:
        return None if _UNQUOTED_MARK.search(text) else "\t"
    lines = text[:_SAMPLED_CHARACTERS].split("\n")[:200]
    for line, delimiter in product(lines[:ROWS_ABOVE_A_HEADER], ",;|"):
        cells = [cell.strip('" ') for cell in line.split(delimiter)]
        if "\t" not in line and not line.startswith("#") and is_header(cells):
            return delimiter

    def lines_with_a_tag(separator: str) -> int:
        rows = (re.split(separator, line.strip()) for line in lines)
        return sum(
            len(row) > 1 and any(is_recognisable(c.strip('" ')) for c in row) for row in rows
        )

    best = max(",;|", key=lambda delimiter: lines_with_a_tag(re.escape(delimiter)))
    is_clear = lines_with_a_tag(re.escape(best)) > lines_with_a_tag(r"(?<![,;|])\s+|\t")
    return best if is_clear else None


def _with_tabs(text: str, delimiter: str, name: str) -> str:
    reader = csv.reader(text.split("\n"), delimiter=delimiter, strict=True)
    lines: list[str] = []
    try:
        for cells in reader:
            if reader.line_num > len(lines) + 1:
                raise csv.Error
            lines.append("\t".join(cells))
    except csv.Error:
        raise InputError(
            f"{name}, line {len(lines) + 1}: a quoted cell does not end where it should. In a file "
            f'separated by {delimiter!r}, the word " is written """". Or separate it by tabs.'
        ) from None
    return "\n".join(lines)
