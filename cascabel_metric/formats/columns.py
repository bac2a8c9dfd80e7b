"""Column files, as in CoNLL: a token a line, and a blank line after each sentence."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Origin, Tags
from cascabel_metric.core.arrays import Bools, Ints, first_true, opens_run, ranges
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, Remedy, counted, listed
from cascabel_metric.core.styles import OUTSIDE, infer_style, is_recognisable
from cascabel_metric.formats.layout import (
    Layout,
    find_header,
    holds_a_sentence_a_line,
    infer_layout,
    sample_rows,
)
from cascabel_metric.formats.memory import tags_from_arrow
from cascabel_metric.formats.rows import Rows, split_rows
from cascabel_metric.formats.text import AnyPath, read_text


@dataclass(frozen=True, eq=False)
class ColumnFile:
    """A file's tokens, one a row. `column` arguments count from 1, or from -1 at the right."""

    rows: Rows
    layout: Layout
    origin: Origin
    remarks: tuple[str, ...]

    def as_gold(self, column: int | None = None) -> Labelled:
        if column is None and self._has_twin_columns():
            raise self._which_column("both hold tags of one kind", "tag_column")
        return self._labelled(self._index(column, self.layout.tags[-1]), "tags")

    def as_prediction(self, column: int | None = None) -> Labelled:
        if column is None and self._has_two_layers():
            raise self._which_column("hold two layers of nested tags", "prediction_column")
        return self._labelled(self._index(column, self.layout.tags[-1]), "predictions")

    def as_gold_and_prediction(
        self, gold_column: int | None = None, prediction_column: int | None = None
    ) -> tuple[Labelled, Labelled | None]:
        """A lone file. conlleval's input has the gold tags and then the predictions last."""
        if prediction_column is None and (
            gold_column is not None or not self._has_twin_columns() or self._has_two_layers()
        ):
            return self.as_gold(gold_column), None
        predicted = self._index(prediction_column, self.layout.tags[-1])
        gold = self._index(gold_column, max({*self.layout.tags} - {predicted}, default=predicted))
        if gold == predicted:
            raise InputError(
                f"{self.origin.name}: column {gold + 1} cannot be both gold and prediction.",
                Remedy("To name the gold column", "tag_column", max(gold, 1)),
            )
        return self._labelled(gold, "gold tags"), self._labelled(predicted, "predictions")

    def _index(self, column: int | None, default: int) -> int:
        width = self.layout.width
        if column is None:
            return default
        if not 0 < abs(column) <= width:
            raise InputError(
                f"{self.origin.name} has no column {column}: they are numbered from 1 to {width}."
            )
        return column - 1 if column > 0 else width + column

    def _tags(self, index: int) -> Tags:
        return tags_from_arrow(self.rows.column(index), self.origin)

    def _labelled(self, index: int, role: str) -> Labelled:
        tags, remarks, words = self._tags(index), self.remarks, self.layout.words
        _refuse_double_spacing(tags)
        if self.layout.tags != (index,):
            remarks += (f"{self.origin.name}: the {role} were read from column {index + 1}.",)
        if words is None:
            return Labelled(tags, None, remarks)
        corpus = Corpus(pc.ascii_trim(self.rows.column(words), " "), self.origin.offsets)
        return Labelled(tags, corpus, remarks)

    def _has_twin_columns(self) -> bool:
        """Whether the last two tag columns are of one task, unlike chunks beside entities."""
        if len(self.layout.tags) < 2:
            return False
        first, second = (_labels(self._tags(index)) for index in self.layout.tags[-2:])
        return bool(first & second) or not first or not second

    def _has_two_layers(self) -> bool:
        """Whether the last column marks spans inside those of the one before, as GermEval does."""
        if not self._has_twin_columns() or self.layout.words == 0:
            return False
        outer, inner = (np.array(t.names)[t.codes] for t in map(self._tags, self.layout.tags[-2:]))
        marked = ~np.isin(inner, OUTSIDE)
        inside_other = (outer != inner) & ~np.isin(outer, OUTSIDE)
        return bool(2 * inside_other[marked].sum() > marked.sum())

    def _which_column(self, problem: str, option: str) -> InputError:
        first, second = (index + 1 for index in self.layout.tags[-2:])
        return InputError(
            f"{self.origin.name}: columns {first} and {second} {problem}.",
            Remedy("To read the first of them", option, first),
        )


def read_columns(path: AnyPath, encoding: str = "utf-8") -> ColumnFile:
    name = str(path)
    rows = split_rows(read_text(path, encoding), name)
    remarks = []
    header = None
    if (header_row := find_header(rows)) is not None:
        header = rows.row(header_row)
        above = " and what is above it" if header_row else ""
        remarks.append(f"{name}: the header in line {rows.line[header_row]}{above} was skipped.")
        rows = rows.take(slice(header_row + 1, None))
    if not len(rows):
        raise InputError(f"{name} has no tokens. Give a word and its tag on each line.")
    sample = sample_rows(rows)
    if holds_a_sentence_a_line(sample):
        rows, sample = _one_cell_a_row(rows), [["O"]]
    layout = infer_layout(sample, header)
    if (is_comment := _is_comment(rows, layout)).any():
        remarks.append(f"{name}: {counted(int(is_comment.sum()), 'comment line')} skipped.")
        rows = rows.take(np.flatnonzero(~is_comment))
    _check_widths(rows, layout, name)
    origin = Origin(name, _sentence_offsets(rows, layout), rows.line)
    return ColumnFile(rows, layout, origin, tuple(remarks))


def _one_cell_a_row(rows: Rows) -> Rows:
    line = rows.line.repeat(rows.filled)
    ones = np.ones_like(line)
    return Rows(rows.cells, ranges(rows.first, rows.filled), ones, ones, line, block=line)


def _is_comment(rows: Rows, layout: Layout) -> Bools:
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


def _check_widths(rows: Rows, layout: Layout, name: str) -> None:
    if not len(rows):
        raise InputError(f"{name} has only comments. Give a word and its tag on each line.")
    if (odd := first_true(~rows.fits(layout.width))) is not None:
        raise InputError(
            f"{name}, line {rows.line[odd]}: {listed(rows.row(odd))} makes "
            f"{counted(int(rows.width[odd]), 'column')}, but most lines have {layout.width}. Give "
            "each word its tag, open a comment with '# ', and use tabs if words hold spaces."
        )


def _sentence_offsets(rows: Rows, layout: Layout) -> Ints:
    opens = opens_run(rows.block)
    if layout.sentence_id is not None:
        # The id may stand on a sentence's first row alone, and empty rows mean nothing.
        ids = rows.column(layout.sentence_id)
        filled = np.flatnonzero(arrow.to_numpy(pc.binary_length(ids)))
        opens[1:] = False
        opens[filled] = opens_run(arrow.to_numpy(ids.dictionary_encode().indices)[filled])
    return np.append(np.flatnonzero(opens), len(rows))


def _labels(tags: Tags) -> set[str]:
    marking = [name for name in tags.names if name not in OUTSIDE]
    style = infer_style(marking, None)
    return {parts.label.casefold() for name in marking if (parts := style.split(name))}


def _refuse_double_spacing(tags: Tags) -> None:
    one_token_each = len(tags.offsets) - 1 == len(tags.codes) > 1
    if one_token_each and {"B-", "I-"} <= {name[:2].upper() for name in tags.names}:
        raise InputError(
            f"{tags.origin.name} has a blank line after every word, which would cut its spans "
            "apart. Keep blank lines between sentences only."
        )
