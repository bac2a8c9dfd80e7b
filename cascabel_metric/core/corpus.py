"""The words of a corpus, as one flat Arrow array."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Annotation
from cascabel_metric.core.arrays import Bools, Ints, count_before
from cascabel_metric.core.intervals import Intervals

EXACTLY = "\0"
"""Joins words into a key: with a space, the token 'New York' would equal two others."""


class Vocabulary(NamedTuple):
    words: pa.Array
    """The distinct tokens."""
    of_token: Ints
    """Each token's index among them."""


@dataclass(frozen=True, eq=False)
class Corpus:
    tokens: pa.Array
    """Of type `large_string`."""
    offsets: Ints
    """The first token of each sentence, and then the number of tokens."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def keeping(self, keep: Bools) -> "Corpus":
        return Corpus(self.tokens.filter(arrow.from_numpy(keep)), count_before(keep, self.offsets))

    def texts(self, bounds: Intervals, separator: str = " ") -> pa.Array:
        """The words of each stretch of tokens, as one string."""
        positions, offsets = bounds.positions()
        return arrow.joined(arrow.take(self.tokens, positions), offsets, separator)

    def rows(self) -> pa.Array:
        """A list of words for each sentence."""
        return arrow.in_rows(self.tokens, self.offsets)

    def sentences(self, examples: Ints) -> pa.Array:
        return self.texts(Intervals(self.offsets[examples], self.offsets[examples + 1]))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(*arrow.distinct(self.tokens))

    def __reduce__(self) -> tuple[type, tuple[pa.Array, Ints]]:
        # Without what is cached, so that `datasets` hashes it alike before and after use.
        return Corpus, (self.tokens, self.offsets)


@dataclass(frozen=True, eq=False)
class Labelled:
    """What a reader gives: labels, the words that they are for, and remarks on the reading."""

    annotation: Annotation
    corpus: Corpus | None = None
    remarks: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.annotation.origin.name
