"""Coverage for those who redact: labels do not matter, and every character but a space does."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cascabel_metric.analysis.measures.forms import texts_of
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.tables import KeyedTable, Table
from cascabel_metric.core.arrays import Ints, row_of
from cascabel_metric.core.cover import Cover, merged
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.pairing import in_label_lanes

if TYPE_CHECKING:
    from pandas import DataFrame

_STATES = ("wholly", "partly", "uncovered")


@dataclass(frozen=True)
class Covered:
    """Gold spans by how far they are covered, and their characters, each counted once."""

    wholly: int
    partly: int
    uncovered: int
    characters: int
    exposed_characters: int


@dataclass(frozen=True)
class RedactionCoverage(Covered):
    other_characters: int
    """Those outside every gold span."""
    needless_characters: int
    """Those of them that are covered."""
    examples: int
    leaking_examples: list[int]
    by_label: KeyedTable[Covered]

    def to_pandas(self) -> "DataFrame":
        return self.by_label.to_pandas()


@dataclass(frozen=True)
class ExposedSpan:
    """A gold span that is not wholly covered."""

    example: int
    place: str
    label: str
    text: str
    exposed: tuple[str, ...]
    """The stretches of it that can still be read."""


class _Sides(NamedTuple):
    """The gold spans and what the predictions cover, in any one unit."""

    gold: Intervals
    cover: Cover
    axis_length: int

    @classmethod
    def of(cls, gold: Intervals, predicted: Intervals, axis_length: int) -> "_Sides":
        return cls(gold, Cover.of(predicted, axis_length), axis_length)

    def states(self) -> Ints:
        """For each gold span, an index into `_STATES`."""
        left, length = self.cover.left_of(self.gold), self.gold.end - self.gold.start
        return np.select([left == 0, left < length], [0, 1], 2)


@dataclass(frozen=True, eq=False)
class Redaction:
    study: Study

    @cached_property
    def _in_characters(self) -> _Sides:
        """On an axis without the spaces, so that one between two predictions is no leak."""
        match, corpus = self.study.match, self.study.testbed.test.corpus
        solid = corpus.text.solid
        gold, predicted = (
            Intervals(*map(solid.searchsorted, corpus.character_bounds(side)))
            for side in (match.gold, match.predicted)
        )
        return _Sides.of(gold, predicted, len(solid))

    def span_counts(self) -> dict[str, int]:
        match = self.study.match
        if match.gold.characters is None:  # no token is cut, so their characters add nothing
            tokens = self.study.testbed.test.axis.tokens
            sides = _Sides.of(match.gold.bounds, match.predicted.bounds, tokens)
        else:
            sides = self._in_characters
        return dict(zip(_STATES, np.bincount(sides.states(), minlength=3).tolist(), strict=True))

    def coverage(self) -> RedactionCoverage:
        sides, gold = self._in_characters, self.study.match.gold
        corpus = self.study.testbed.test.corpus
        (overall,) = _covered(sides, np.zeros(len(gold), np.int64), groups=1)
        by_label = zip(gold.labels, _covered(sides, gold.label, len(gold.labels)), strict=True)
        other = sides.axis_length - overall.characters
        rightly_left = sides.cover.gaps.total_length() - overall.exposed_characters
        leaks = row_of(gold.start[sides.states() > 0], corpus.offsets)
        return RedactionCoverage(
            **vars(overall),
            other_characters=other,
            needless_characters=other - rightly_left,
            examples=len(corpus),
            leaking_examples=np.unique(leaks).tolist(),
            by_label=KeyedTable(
                "label", Covered, {k: row for k, row in by_label if any(vars(row).values())}
            ),
        )

    def exposed(self) -> Table[ExposedSpan]:
        sides, test = self._in_characters, self.study.testbed.test
        leaking = np.flatnonzero(sides.states())
        gold, text, origin = self.study.match.gold.take(leaking), test.corpus.text, test.origin
        texts = texts_of(gold, test.corpus).to_pylist()
        pieces, offsets = sides.cover.pieces_of(sides.gold.take(leaking))
        with_spaces = Intervals(text.solid[pieces.start], text.solid[pieces.end - 1] + 1)
        readable = tuple(text.excerpts(with_spaces).to_pylist())
        columns = (
            row_of(gold.start, test.corpus.offsets),
            gold.start,
            gold.label,
            offsets[:-1],
            offsets[1:],
        )
        rows = (
            ExposedSpan(example, origin.of_position(start), gold.labels[label], own, readable[i:j])
            for own, example, start, label, i, j in zip(
                texts, *(column.tolist() for column in columns), strict=True
            )
        )
        return Table(ExposedSpan, rows)


def _covered(sides: _Sides, group: Ints, groups: int) -> list[Covered]:
    spans = np.bincount(3 * group + sides.states(), minlength=3 * groups).reshape(groups, 3)
    lane_length = sides.axis_length + 1
    in_lanes = merged(in_label_lanes(sides.gold, group, lane_length))
    stretch_group = in_lanes.start // lane_length
    stretches = Intervals(in_lanes.start % lane_length, in_lanes.end % lane_length)
    characters = (
        np.bincount(stretch_group, lengths, minlength=groups).astype(np.int64)
        for lengths in (stretches.end - stretches.start, sides.cover.left_of(stretches))
    )
    return [Covered(*row) for row in np.column_stack([spans, *characters]).tolist()]
