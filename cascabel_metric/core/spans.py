"""Labelled spans as parallel arrays, and the axis that they lie on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from cascabel_metric.core.arrays import Bools, Floats, Ints, is_among, opens_run
from cascabel_metric.core.intervals import Intervals, has_company

Unit: TypeAlias = Literal["tokens", "characters"]


@dataclass(frozen=True, eq=False)
class Spans:
    """The spans of many examples, with the examples laid end to end on one `Axis`.

    Spans may overlap. They are distinct, and ordered by start, then end, then label.
    """

    start: Ints
    end: Ints
    label: Ints
    """Indices into `labels`."""
    labels: tuple[str, ...]
    score: Floats | None = None

    def __len__(self) -> int:
        return len(self.start)

    @property
    def bounds(self) -> Intervals:
        return Intervals(self.start, self.end)

    def used_labels(self) -> list[str]:
        return sorted({self.labels[label] for label in np.flatnonzero(np.bincount(self.label))})

    def label_among(self, labels: Sequence[str]) -> Ints:
        """Each span's label as an index into another table, whatever its case, or -1."""
        index = {label.casefold(): position for position, label in enumerate(labels)}
        return np.array([index.get(own.casefold(), -1) for own in self.labels], np.int64)[
            self.label
        ]

    def take(self, indices: Ints) -> "Spans":
        score = None if self.score is None else self.score[indices]
        return Spans(
            self.start[indices], self.end[indices], self.label[indices], self.labels, score
        )

    def where(self, keep: Bools) -> "Spans":
        return self.take(np.flatnonzero(keep))

    def ordered(self) -> "Spans":
        """Establishes the order for spans in any order. A repeated span is kept once."""
        spans = self.take(np.lexsort((self.label, self.end, self.start)))
        return spans.where(opens_run(spans.start) | opens_run(spans.end) | opens_run(spans.label))

    def relabelled(self, new_index: Sequence[int], labels: tuple[str, ...]) -> "Spans":
        """Gives label `i` the index `new_index[i]` in `labels`, or drops its spans for -1."""
        spans = replace(self, label=np.array(new_index, np.int64)[self.label], labels=labels)
        if (spans.label < 0).any():
            spans = spans.where(spans.label >= 0)
        return spans if opens_run(spans.start).all() else spans.ordered()


@dataclass(frozen=True, eq=False)
class Axis:
    """Examples laid end to end, so that one integer is a position in a whole corpus."""

    offsets: Ints
    """The first token of each example, and then the number of tokens."""
    lengths_known: bool = True
    """False where only spans were given, so that each example ends with its last span."""
    token_characters: Intervals | None = None
    """Each token's characters. Present exactly when spans are measured in characters."""

    @property
    def unit(self) -> Unit:
        return "tokens" if self.token_characters is None else "characters"

    @property
    def examples(self) -> int:
        return len(self.offsets) - 1

    @property
    def tokens(self) -> int:
        return int(self.offsets[-1])

    def in_tokens(self, spans: Spans) -> Intervals:
        """The tokens that each span touches."""
        if self.token_characters is None:
            return spans.bounds
        return Intervals(
            self.token_characters.end.searchsorted(spans.start, side="right"),
            self.token_characters.start.searchsorted(spans.end),
        )

    def is_adjacent(self, spans: Spans) -> Bools:
        """Whether another span of the same example ends where each starts, or starts at its end."""
        bounds = self.in_tokens(spans)
        # Few spans come near another, and only those need the search.
        near = np.flatnonzero(has_company(Intervals(bounds.start, bounds.end + 1)))
        start, end = bounds.take(near)
        seams = start[is_among(start, np.sort(end))]
        seams = seams[~is_among(seams, self.offsets)]
        adjacent = np.zeros(len(spans), bool)
        adjacent[near] = is_among(start, seams) | is_among(end, seams)
        return adjacent
