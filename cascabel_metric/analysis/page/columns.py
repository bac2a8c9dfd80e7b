"""Sentences and spans as lists of plain values, an entry for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from cascabel_metric.analysis.dimensions.buckets import Buckets
from cascabel_metric.attributes.surface import Columns
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Bools, Floats, row_of
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.spans import Spans
from cascabel_metric.report.data import Data

_BLANK = "▁▁ "
"""Stands for any token, so that not even its length shows."""


@dataclass(frozen=True, eq=False)
class Sentences:
    """A corpus as the page shows it: as written, or else as blanks."""

    corpus: Corpus
    has_text: bool

    def data(self, kept: Bools | None = None) -> Data:
        """Sentences that are not `kept` are empty."""
        if self.has_text:
            texts = arrow.from_code_points(*self.corpus.characters()).to_pylist()
        else:
            texts = [_BLANK * tokens for tokens in np.diff(self.corpus.offsets).tolist()]
        if kept is not None:
            texts = [text * is_kept for text, is_kept in zip(texts, kept.tolist(), strict=True)]
        return {"sentences": texts, "joined": self.corpus.raw is None}

    def spans(self, spans: Spans) -> Data:
        """`start` and `length` count the code points of the sentence as it is shown."""
        corpus = self.corpus
        sentence = row_of(spans.start, corpus.offsets)
        if self.has_text:
            start, end = corpus.character_bounds(spans)
            start, length = start - corpus.text.offsets[sentence], end - start
        else:
            start = len(_BLANK) * (spans.start - corpus.offsets[sentence])
            length = len(_BLANK) * (spans.end - spans.start) - 1
        unplaced = {}
        for index in np.flatnonzero(spans.start == spans.end).tolist():
            assert spans.mention is not None
            example, _, text = spans.mention[index].partition(":")
            sentence[index], start[index], length[index] = int(example), 0, 0
            unplaced[index] = text if self.has_text else _BLANK
        return {
            # Small steps compress far better than the numbers that they add up to.
            "sentence_step": np.diff(sentence, prepend=0).tolist(),
            "start": start.tolist(),
            "length": length.tolist(),
            "labels": list(spans.labels),
            "label": spans.label.tolist(),
            "score": None if spans.score is None else _rounded(spans.score, 3),
            "unplaced": unplaced,
        }


def attributes(dimensions: Mapping[str, Buckets], side: int, columns: Columns) -> list[Data]:
    """Each span's bucket in every dimension, or -1, and its value where a bucket is a range."""
    return [
        {
            "name": name,
            "buckets": buckets.names,
            "bucket": buckets.of_side[side].tolist(),
            "value": _numbers(columns[name]),
        }
        for name, buckets in dimensions.items()
    ]


def _numbers(values: pa.Array) -> list[Any] | None:
    if pa.types.is_floating(values.type):
        return _rounded(arrow.filled(values.cast(pa.float64()), np.nan), 2)
    return values.to_pylist() if pa.types.is_integer(values.type) else None


def _rounded(values: Floats, digits: int) -> list[float | None]:
    plain = values.astype(np.float64).round(digits).astype(object)
    plain[~np.isfinite(values)] = None
    return list(plain)
