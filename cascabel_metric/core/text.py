"""The characters of a corpus, and where its tokens stand among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Bools, Ints, count_before, offsets_of, rows_by_position
from cascabel_metric.core.intervals import Intervals

SPACES = (
    *range(0x21),
    *range(0x7F, 0xA1),
    *range(0x2000, 0x200C),
    *(0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000, 0xFEFF),
)
"""Unicode's separators and controls, the zero-width space and the byte order mark."""

STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")

_IS_SPACE = np.zeros(max(SPACES) + 2, bool)
_IS_SPACE[list(SPACES)] = True


def is_space(characters: Ints) -> Bools:
    return _IS_SPACE.take(characters, mode="clip")


@dataclass(frozen=True, eq=False)
class Text:
    """Texts laid end to end, so that one integer is a character of any of them."""

    characters: Ints
    """Code points."""
    offsets: Ints
    """The first character of each text, and then the number of characters."""
    tokens: Intervals

    @classmethod
    def of_tokens(cls, tokens: pa.Array, offsets: Ints) -> "Text":
        """Each example's tokens, joined by single spaces."""
        characters, text_offsets = arrow.code_points(arrow.joined(tokens, offsets, " "))
        lengths, example = arrow.lengths(tokens), rows_by_position(offsets)
        spaced = offsets_of(lengths + 1)
        start = spaced[:-1] + (text_offsets - spaced[offsets])[example]
        return cls(characters, text_offsets, Intervals(start, start + lengths))

    @classmethod
    def around(cls, tokens: pa.Array, offsets: Ints, texts: pa.Array) -> "Text | int":
        """Finds the tokens in their texts, or gives the first example that they do not spell."""
        spelled, token_offsets = arrow.code_points(tokens)
        characters, text_offsets = arrow.code_points(texts)
        in_tokens, solid = ~is_space(spelled), np.flatnonzero(~is_space(characters))
        before = count_before(in_tokens, token_offsets)
        ours, theirs = spelled[in_tokens], characters[solid]
        shared = min(len(ours), len(theirs))
        differing = np.flatnonzero(ours[:shared] != theirs[:shared])[:1]
        odd = np.flatnonzero(before[offsets] != solid.searchsorted(text_offsets))[:1] - 1
        odd = np.append(odd, text_offsets.searchsorted(solid[differing], side="right") - 1)
        if len(odd):
            return int(odd.min())
        # A token of spaces alone has no width, and stands where the one before it ends.
        end = np.append(0, solid + 1)[before[1:]]
        end = np.maximum(end, text_offsets[rows_by_position(offsets)])
        start = np.minimum(np.append(solid, len(characters))[before[:-1]], end)
        return cls(characters, text_offsets, Intervals(start, end))

    @cached_property
    def solid(self) -> Ints:
        """The positions of the characters other than spaces."""
        return np.flatnonzero(~is_space(self.characters))

    def without_spaces(self) -> pa.Array:
        solid = self.solid
        return arrow.from_code_points(self.characters[solid], solid.searchsorted(self.offsets))

    def excerpts(self, bounds: Intervals) -> pa.Array:
        positions, offsets = bounds.positions()
        return arrow.from_code_points(self.characters[positions], offsets)

    def trimmed(self, bounds: Intervals) -> Intervals:
        """Without spaces at the edges. A stretch of nothing but spaces stays as it is."""
        start, end = bounds.start.copy(), bounds.end.copy()
        loose = np.flatnonzero(
            is_space(self.characters[start]) | is_space(self.characters[end - 1])
        )
        if len(loose):
            first, after = (
                self.solid.searchsorted(start[loose]),
                self.solid.searchsorted(end[loose]),
            )
            filled = first < after
            start[loose[filled]] = self.solid[first[filled]]
            end[loose[filled]] = self.solid[after[filled] - 1] + 1
        return Intervals(start, end)

    def touched(self, bounds: Intervals) -> Intervals:
        """The tokens that each stretch of characters touches."""
        return Intervals(
            self.tokens.end.searchsorted(bounds.start, side="right"),
            self.tokens.start.searchsorted(bounds.end),
        )

    def of_whole(self, tokens: Intervals) -> Intervals:
        """The characters of each stretch of tokens."""
        return Intervals(self.tokens.start[tokens.start], self.tokens.end[tokens.end - 1])
