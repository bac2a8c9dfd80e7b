"""Suggester coverage: the gold spans that a set of candidates contains."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cascabel_metric.analysis.measures.arguments import unit_or_golds, whole_number
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.tables import KeyedTable
from cascabel_metric.core.annotations import SpanLists
from cascabel_metric.core.arrays import Bools, Ints, is_among, unique
from cascabel_metric.core.errors import InputError, counted
from cascabel_metric.core.locating import in_listed_order
from cascabel_metric.core.scores import share
from cascabel_metric.core.spans import Spans, Unit
from cascabel_metric.core.split import Split

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_NGRAM = 1_000_000


@dataclass(frozen=True)
class Contained:
    gold: int
    covered: int
    coverage: float | None


@dataclass(frozen=True)
class SuggesterCoverage(Contained):
    candidates: int
    by_label: KeyedTable[Contained]
    by_length: KeyedTable[Contained]
    """In tokens."""

    def to_pandas(self) -> "DataFrame":
        from pandas import concat

        tables = {"label": self.by_label.to_pandas(), "length": self.by_length.to_pandas()}
        return concat(tables, names=["by", "value"])


def suggester_coverage(
    study: Study, ngrams: Any, candidates: Any = None, unit: Unit | None = None
) -> SuggesterCoverage:
    if (ngrams is None) == (candidates is None):
        raise InputError("Give either ngrams, such as 3, or your own candidates.")
    test = study.testbed.test
    if candidates is None:
        is_covered, suggested = _among_ngrams(test, _sizes(ngrams))
    else:
        is_covered, suggested = _among_candidates(test, _read_candidates(candidates, test, unit))
    gold, covered = test.spans, int(is_covered.sum())
    lengths, length_index = np.unique(gold.end - gold.start, return_inverse=True)
    return SuggesterCoverage(
        gold=len(gold),
        covered=covered,
        coverage=share(covered, len(gold)),
        candidates=suggested,
        by_label=_by("label", gold.labels, gold.label, is_covered),
        by_length=_by("length", list(map(str, lengths)), length_index, is_covered),
    )


def _sizes(ngrams: Any) -> Ints:
    if isinstance(ngrams, Iterable) and not isinstance(ngrams, str):
        sizes = {whole_number("A size in ngrams", size, MAX_NGRAM) for size in ngrams}
        return np.array(sorted(sizes), np.int64)
    return np.arange(whole_number("ngrams", ngrams, MAX_NGRAM)) + 1


def _among_ngrams(test: Split, sizes: Ints) -> tuple[Bools, int]:
    """Which gold spans are n-grams of those sizes, and how many n-grams there are."""
    gold, lengths = test.spans, np.diff(test.corpus.offsets)
    is_whole_tokens = (test.corpus.cuts(gold) == 0).all(axis=0)
    # An example has length + 1 - size n-grams of each size that fits in it.
    fitting = sizes.searchsorted(lengths, side="right")
    ngrams = fitting * (lengths + 1) - np.append(0, sizes.cumsum())[fitting]
    return is_whole_tokens & is_among(gold.end - gold.start, sizes), int(ngrams.sum())


def _among_candidates(test: Split, candidates: Spans) -> tuple[Bools, int]:
    gold, suggested = (test.corpus.character_bounds(side) for side in (test.spans, candidates))
    room = len(test.corpus.text.characters) + 1
    distinct = unique(suggested.start * room + suggested.end)
    return is_among(gold.start * room + gold.end, distinct), len(distinct)


def _read_candidates(candidates: Any, test: Split, unit: Unit | None) -> Spans:
    from cascabel_metric.formats.documents import build_documents
    from cascabel_metric.formats.memory import as_rows

    rows = [list(map(_with_one_label, row)) for row in as_rows(candidates, "candidates")]
    if len(rows) != len(test.corpus):
        raise InputError(
            f"There are {counted(len(test.corpus), 'example')} in {test.source.name} but "
            f"{len(rows):,} in candidates. Give a list of candidates for each."
        )
    lists = build_documents("candidates", rows, unit=unit_or_golds(unit, test)).annotation
    assert isinstance(lists, SpanLists)
    return in_listed_order(lists, test.corpus)[0]


def _with_one_label(span: Any) -> Any:
    """The reader wants a label, and refuses whatever is not a span."""
    if isinstance(span, Mapping):
        return {**span, "label": "candidate"}
    is_row = isinstance(span, list | tuple) or (isinstance(span, np.ndarray) and span.ndim == 1)
    return (*span[:2], "candidate") if is_row and len(span) > 1 else span


def _by(key: str, names: Sequence[str], group: Ints, is_covered: Bools) -> KeyedTable[Contained]:
    columns = (
        np.bincount(each, minlength=len(names)).tolist() for each in (group, group[is_covered])
    )
    rows = {
        name: Contained(gold, covered, covered / gold)
        for name, gold, covered in zip(names, *columns, strict=True)
        if gold
    }
    return KeyedTable(key, Contained, rows)
