"""Column files, as in CoNLL: a token a line, and a blank line after each sentence."""

import numpy as np
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Origin
from cascabel_metric.core.arrays import Bools, Ints, first_true, opens_run, ranges
from cascabel_metric.core.errors import InputError, Remedy, counted, listed
from cascabel_metric.core.styles import is_recognisable
from cascabel_metric.formats.columns.layout import (
    Layout,
    find_header,
    holds_a_sentence_a_line,
    infer_layout,
    sample_rows,
)
from cascabel_metric.formats.columns.roles import ColumnFile
from cascabel_metric.formats.columns.rows import FileRows, split_rows
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.text import refuse_long_lines

_LONGER_THAN_A_SENTENCE = 1000
_MOST_LAYERS = 4


def parse_columns(text: str, name: str, options: FileOptions) -> ColumnFile:
    refuse_long_lines(text, name)
    rows = split_rows(text, name)
    remarks = []
    header = []
    if (header_row := find_header(rows)) is not None:
        header = rows.row(header_row)
        above = " and what is above it" if header_row else ""
        remarks.append(f"{name}: the header in line {rows.line[header_row]}{above} was skipped.")
        rows = rows.take(slice(header_row + 1, None))
    if {"text", "start", "end", "label"} <= set(map(str.casefold, header)):
        raise InputError(
            f"{name} has a row for each span. Give a row for each token, or for each text with "
            "its spans in one cell, or save it as JSON."
        )
    if not len(rows):
        raise InputError(f"{name} has no tokens. Give a word and its tag on each line.")
    sample = sample_rows(rows)
    if holds_a_sentence_a_line(sample):
        rows, layout = _one_cell_a_row(rows), Layout(width=1, tags=(0,))
    else:
        layout = infer_layout(sample, header)
    if (
        header
        and len(layout.tags) > _MOST_LAYERS
        and not (options.tag_column or options.prediction_column)
    ):
        headings = [header[index] for index in layout.tags if index < len(header)]
        remedy = Remedy("To read the first", "tag_column", layout.tags[0] + 1)
        raise InputError(f"{name} has tags under each of {listed(headings)}.", remedy)
    is_comment = _is_comment(rows, layout)
    if len(comments := rows.take(np.flatnonzero(is_comment))):
        remarks.append(f"{name}: {counted(len(comments), 'comment line')} skipped.")
        rows = rows.take(np.flatnonzero(~is_comment))
    _check_widths(rows, layout, name)
    origin = Origin(name, _sentence_offsets(rows, layout), rows.line)
    if len(origin.offsets) == 2 and len(rows) > _LONGER_THAN_A_SENTENCE:
        remarks.append(f"{name} has no blank line or sentence id, so it was read as one sentence.")
    return ColumnFile(rows, comments, layout, origin, tuple(remarks), options)


def _one_cell_a_row(rows: FileRows) -> FileRows:
    line = rows.line.repeat(rows.filled)
    ones = np.ones_like(line)
    first = ranges(rows.first, rows.filled)
    return FileRows(rows.cells, first, ones, ones, line, line, rows.document_lines)


def _is_comment(rows: FileRows, layout: Layout) -> Bools:
    """A line that opens with # is a comment, unless it has a tag or opens with a hashtag."""
    hashed = np.flatnonzero(rows.opens_with_hash)
    is_token = ~rows.opens_with_hash
    if len(hashed):
        is_full = rows.fits(layout.width)
        full = hashed[is_full[hashed]]
        elsewhere = rows.take(np.flatnonzero(is_token & is_full)).column(layout.tags[-1]).unique()
        cells = rows.take(full).column(layout.tags[-1]).dictionary_encode()
        known = set(elsewhere.to_pylist())
        is_tag = [c in known or is_recognisable(c.strip()) for c in cells.dictionary.to_pylist()]
        is_token[full] = np.array(is_tag, bool)[arrow.to_numpy(cells.indices)]
        # '#tag' with a bad tag or none must be reported, not skipped. A comment opens with '# '.
        is_hashtag = arrow.to_numpy(
            pc.match_substring_regex(rows.take(hashed).column(0), r"^#\S+$")
        )
        is_token[hashed] |= is_hashtag & (rows.filled[hashed] <= layout.width)
    return ~is_token


def _check_widths(rows: FileRows, layout: Layout, name: str) -> None:
    if not len(rows):
        raise InputError(f"{name} has only comments. Give a word and its tag on each line.")
    if (odd := first_true(~rows.fits(layout.width))) is not None:
        raise InputError(
            f"{name}, line {rows.line[odd]}: {listed(rows.row(odd))} makes "
            f"{counted(int(rows.width[odd]), 'column')}, but most lines have {layout.width}. Give "
            "each word its tag, open a comment with '# ', and use tabs if words hold spaces."
        )


def _sentence_offsets(rows: FileRows, layout: Layout) -> Ints:
    # Where sentences have ids, empty rows mean nothing.
    sentence_id, document_id = layout.sentence_id, layout.document_id
    opens = opens_run(rows.block) if sentence_id is None else _opens_id(rows, sentence_id)
    if document_id is not None:
        opens |= _opens_id(rows, document_id)
    return np.append(np.flatnonzero(opens), len(rows))


def _opens_id(rows: FileRows, column: int) -> Bools:
    """Whether each row has a new id. An id may stand on its first row alone."""
    ids = rows.column(column)
    filled = np.flatnonzero(arrow.to_numpy(pc.binary_length(ids)))
    opens: Bools = np.arange(len(rows)) == 0
    opens[filled] = opens_run(arrow.distinct(ids)[1][filled])
    return opens
