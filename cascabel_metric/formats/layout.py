"""Works out which column of a file is which, from its header or from a sample of its rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cascabel_metric.core.styles import is_recognisable
from cascabel_metric.formats.rows import Rows

_WORD_HEADING = re.compile(r"(word|token|form|text)s?", re.IGNORECASE)
_TAG_HEADING = re.compile(r".*(tag|label|ner|entit|gold|true|pred|bio|iob).*|ne|y", re.IGNORECASE)
_SENTENCE_HEADING = re.compile(
    r"sent(ence)?[ _-]*(#|id|idx|index|no\.?|num|number)?", re.IGNORECASE
)
_ROWS_ABOVE_A_HEADER = 10
_SAMPLED_ROWS = 500


@dataclass(frozen=True)
class Layout:
    """Columns are numbered from 0."""

    width: int
    tags: tuple[int, ...]
    """Every column that could be the tags."""
    words: int | None
    sentence_id: int | None = None


def find_header(rows: Rows) -> int | None:
    """The row that names the columns, below any title and above every token."""
    for index in range(min(len(rows), _ROWS_ABOVE_A_HEADER)):
        cells = rows.row(index)
        if _is_header(cells) and not rows.opens_with_hash[index]:
            return index
        if len(cells) > 1 and any(map(is_recognisable, cells[1:])):
            break
    return None


def _is_header(cells: Sequence[str]) -> bool:
    return (
        any(map(_WORD_HEADING.fullmatch, cells))
        and any(map(_TAG_HEADING.fullmatch, cells))
        and not any(map(is_recognisable, cells))
    )


def sample_rows(rows: Rows) -> list[list[str]]:
    """Rows from all over the file, without any that might be a comment."""
    plain = np.flatnonzero(~rows.opens_with_hash)
    if not len(plain):
        plain = np.arange(len(rows))
    return [rows.row(index) for index in plain[:: len(plain) // _SAMPLED_ROWS + 1]]


def holds_a_sentence_a_line(sample: Sequence[Sequence[str]]) -> bool:
    """Whether the file is tags alone, each line a sentence."""
    is_ragged_or_wide = len({len(row) for row in sample}) > 1 or len(sample[0]) > 2
    cells = [cell for row in sample for cell in row[:50]]
    return (
        is_ragged_or_wide
        and _share_of_tags(cells) > 0.9
        and _share_of_tags([r[0] for r in sample]) > 0.5
    )


def infer_layout(sample: Sequence[Sequence[str]], header: Sequence[str] | None) -> Layout:
    ((width, _),) = Counter(map(len, sample)).most_common(1)
    columns = list(zip(*(row for row in sample if len(row) == width), strict=True))
    while len(columns) > 1 and not any(columns[-1]):
        columns.pop()
        width -= 1
    shares = [_share_of_tags(column) for column in columns]
    tags = [index for index, share in enumerate(shares) if share > 0.5]
    if not tags:  # ids, or bare labels with few O
        tags = [0 if shares[0] > 0.2 and not shares[-1] else width - 1]
    others = [index for index in range(width) if index not in tags]
    if len(others) > 1 and all(cell.isdigit() for cell in columns[others[0]]):
        del others[0]  # the words' numbers
    words = _headed(header, _WORD_HEADING, others)
    return Layout(
        width,
        tuple(tags),
        words=next(iter(others), None) if words is None else words,
        sentence_id=_headed(header, _SENTENCE_HEADING, range(width)),
    )


def _share_of_tags(cells: Sequence[str]) -> float:
    return sum(n for cell, n in Counter(cells).items() if is_recognisable(cell)) / len(cells)


def _headed(
    header: Sequence[str] | None, heading: re.Pattern[str], among: Sequence[int]
) -> int | None:
    matching = (i for i, cell in enumerate(header or ()) if i in among and heading.fullmatch(cell))
    return next(matching, None)
