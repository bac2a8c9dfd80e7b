"""Works out which column of a file is which, from its header or from a sample of its rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cascabel_metric.core.styles import is_recognisable
from cascabel_metric.formats.columns.rows import FileRows
from cascabel_metric.formats.headings import (
    ROWS_ABOVE_A_HEADER,
    columns_headed,
    is_header,
    tag_headings,
)

_NUMBERING = re.compile(r"\d+([.:-]\d+)?")
_SAMPLED_RUNS, _ROWS_IN_A_RUN = 100, 5
_NEARLY_ALL, _MOST, _SOME = 0.9, 0.5, 0.2


@dataclass(frozen=True)
class Layout:
    """Columns are numbered from 0."""

    width: int
    tags: tuple[int, ...]
    """Every column that could be the tags."""
    words: int | None = None
    header: tuple[str, ...] = ()
    """The rest are known only from this."""
    gold: int | None = None
    inner: int | None = None
    predicted: int | None = None
    sentence_id: int | None = None
    document_id: int | None = None


def find_header(rows: FileRows) -> int | None:
    """The row that names the columns, below any title and above every token."""
    for index in range(min(len(rows), ROWS_ABOVE_A_HEADER)):
        cells = rows.row(index)
        if is_header(cells) and not rows.opens_with_hash[index]:
            return index
        if len(cells) > 1 and any(map(is_recognisable, cells[1:])):
            break
    return None


def sample_rows(rows: FileRows) -> list[list[str]]:
    """Runs of rows from all over the file, without any that might be a comment."""
    plain = np.flatnonzero(~rows.opens_with_hash)
    if not len(plain):
        plain = np.arange(len(rows))
    stride = max(len(plain) // _SAMPLED_RUNS, _ROWS_IN_A_RUN)
    starts = range(0, len(plain), stride)
    return [rows.row(index) for start in starts for index in plain[start : start + _ROWS_IN_A_RUN]]


def holds_a_sentence_a_line(sample: Sequence[Sequence[str]]) -> bool:
    """Whether the file is tags alone, each line a sentence."""
    is_ragged_or_wide = len({len(row) for row in sample}) > 1 or len(sample[0]) > 2
    return (
        is_ragged_or_wide
        and _share_of_tags([cell for row in sample for cell in row[:50]]) > _NEARLY_ALL
        and _share_of_tags([row[0] for row in sample]) > _MOST
    )


def infer_layout(sample: Sequence[Sequence[str]], header: Sequence[str]) -> Layout:
    ((width, _),) = Counter(map(len, sample)).most_common(1)
    columns = list(zip(*(row for row in sample if len(row) == width), strict=True))
    while len(columns) > 1 and not any(columns[-1]):
        columns.pop()
    tags = _tag_columns(columns, header)
    others = [index for index in range(len(columns)) if index not in tags]
    unvarying = [index for index in others if _repeats(columns[index])]
    unnumbered = [index for index in others if not _is_numbering(columns[index])]
    wordlike = [index for index in unnumbered if index not in unvarying]

    def headed(role: str, among: Sequence[int]) -> list[int]:
        return [index for index in columns_headed(header, role) if index in among]

    return Layout(
        len(columns),
        tuple(tags),
        words=next(iter(headed("words", others) or wordlike or unnumbered or others[-1:]), None),
        header=tuple(header),
        inner=_only(headed("inner", tags)),
        gold=_only(headed("gold", tags)),
        predicted=_only(headed("predicted", tags)),
        sentence_id=_only(headed("sentence", others) or headed("id", unvarying)),
        document_id=_only(headed("document", others)),
    )


def _tag_columns(columns: Sequence[Sequence[str]], header: Sequence[str]) -> list[int]:
    shares = [_share_of_tags(column) for column in columns]
    if recognised := [index for index, share in enumerate(shares) if share > _MOST]:
        return recognised
    # What is left is ids, or bare labels with few O.
    if headed := tag_headings(header[: len(columns)]):
        return headed
    if shares[0] > _SOME and not shares[-1]:
        return [0]
    last = len(columns) - 1
    has_twin = last > 1 and np.isin(columns[-2], columns[-1]).mean() > _NEARLY_ALL
    return [last - 1, last] if has_twin else [last]


def _share_of_tags(cells: Sequence[str]) -> float:
    return sum(n for cell, n in Counter(cells).items() if is_recognisable(cell)) / len(cells)


def _repeats(cells: Sequence[str]) -> bool:
    """Whether most cells repeat the one above, as ids of sentences and fillers do."""
    return sum(above == cell for above, cell in pairwise(cells)) > _MOST * len(cells)


def _is_numbering(cells: Sequence[str]) -> bool:
    return all(map(_NUMBERING.fullmatch, cells))


def _only(columns: Sequence[int]) -> int | None:
    return columns[0] if len(columns) == 1 else None
