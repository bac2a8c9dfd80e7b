"""Splits raw text into words, by one rule that does not look at any spans.

A word is a run of letters and digits, or any other single character but a space. In scripts that
are written without spaces, each character is a word. Combining marks, and invisible characters
such as the soft hyphen, stay with the character before them.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints, first_true
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.intervals import Intervals

_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")


class _Kind(IntEnum):
    SPACE = 0
    ATTACHED = 1
    ALONE = 2
    IN_RUN = 3


# The first pattern that matches decides. What matches none stands alone.
_PATTERNS = {
    _Kind.SPACE: r"[\p{Z}\p{Cc}\x{200B}\x{FEFF}]",
    _Kind.ATTACHED: r"[\p{M}\p{Cf}\x{1F3FB}-\x{1F3FF}]",  # the last are emoji's skin tones
    _Kind.ALONE: "|".join([*(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS), "[ーｰ]"]),
    _Kind.IN_RUN: r"[\p{L}\p{N}]",
}


@dataclass(frozen=True, eq=False)
class RawText:
    """Texts laid end to end, so that one integer is a character of any of them.

    >>> RawText.of(arrow.from_strings(["Ada's in 北京."]), "text").corpus().tokens.to_pylist()
    ['Ada', "'", 's', 'in', '北', '京', '.']
    """

    characters: Ints
    offsets: Ints
    """The first character of each text, and then the number of characters."""
    words: Intervals

    @classmethod
    def of(cls, texts: pa.Array, name: str) -> "RawText":
        """`name` is for messages."""
        is_text = pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)
        odd = first_true(arrow.to_numpy(texts.is_null()) | (not is_text))
        if odd is not None:
            raise InputError(f"{name}[{odd}] is {shown(texts[odd].as_py())}, not a text.")
        characters, offsets = arrow.code_points(texts.cast(pa.large_string()))
        return cls(characters, offsets, _words(_kinds(characters), offsets))

    def corpus(self) -> Corpus:
        return Corpus(self.excerpts(self.words), self.words.start.searchsorted(self.offsets))

    def excerpts(self, bounds: Intervals) -> pa.Array:
        positions, offsets = bounds.positions()
        return arrow.from_code_points(self.characters[positions], offsets)


def _kinds(characters: Ints) -> Ints:
    alphabet = np.flatnonzero(np.bincount(characters))
    strings = arrow.from_code_points(alphabet, np.arange(len(alphabet) + 1))
    matches = [arrow.to_numpy(pc.match_substring_regex(strings, p)) for p in _PATTERNS.values()]
    kind_of = np.zeros(alphabet.max(initial=0) + 1, np.uint8)
    kind_of[alphabet] = np.select(matches, list(_PATTERNS), _Kind.ALONE)
    return kind_of[characters]


def _words(kinds: Ints, offsets: Ints) -> Intervals:
    is_space = kinds == _Kind.SPACE
    may_continue = np.append(False, ~is_space)
    may_continue[offsets] = False
    is_attached = (kinds == _Kind.ATTACHED) & may_continue[:-1]

    # A base is a character with whatever is attached to it.
    base = np.flatnonzero(~is_attached)
    in_run = kinds[base] == _Kind.IN_RUN
    continues = in_run & np.roll(in_run, 1) & may_continue[base]
    breaks = np.append(base[~continues], len(kinds))
    return Intervals(breaks[:-1], breaks[1:]).take(np.flatnonzero(~is_space[breaks[:-1]]))
