"""Strings as the symbols that a character model reads."""

from dataclasses import dataclass
from math import log2
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Floats, Ints, count_in_rows, find

BOUNDARY, RARE, PADDING = 0, 1, -100
_FIRST_CHARACTER = 2
_MOST_CHARACTERS = 2000


class Strings(NamedTuple):
    """Each string is its symbols and then `BOUNDARY`, which is also what it is started with."""

    symbols: Ints
    starts: Ints
    lengths: Ints

    def take(self, indices: Ints | slice) -> "Strings":
        return Strings(self.symbols, self.starts[indices], self.lengths[indices])

    def window(self, first: int, last: int) -> tuple[Ints, Ints]:
        """The inputs and targets of some steps, a column for each string."""
        step = np.arange(first, min(last, self.lengths.max()))[:, None]
        is_inside = step < self.lengths
        # The symbol before a string is another's boundary, and index -1 is the last one's.
        position = np.where(is_inside, self.starts + step, 0)
        return self.symbols[position - 1], np.where(is_inside, self.symbols[position], PADDING)

    def in_batches(self, size: int) -> list[Ints]:
        """Groups of strings of about equal length, each of about `size` symbols."""
        order = self.lengths.argsort(kind="stable")
        # A new group also opens where the length doubles, which bounds the padding.
        group = self.lengths[order].cumsum() // size + np.log2(self.lengths[order]).astype(int)
        return np.split(order, np.flatnonzero(np.diff(group)) + 1) if len(order) else []


@dataclass(frozen=True, eq=False)
class Alphabet:
    """The characters with a symbol of their own. All others divide one equally."""

    code_points: Ints
    rare_characters: int
    """How many distinct ones shared it in training."""

    @classmethod
    def of(cls, strings: pa.Array) -> "Alphabet":
        # Those seen once go without, so that the models learn how likely a new character is.
        counts = np.bincount(arrow.code_points(strings)[0])
        repeated = np.flatnonzero(counts > 1)
        commonest = repeated[(-counts[repeated]).argsort(kind="stable")[:_MOST_CHARACTERS]]
        return cls(np.sort(commonest), int(np.count_nonzero(counts)) - len(commonest))

    def __len__(self) -> int:
        return _FIRST_CHARACTER + len(self.code_points)

    def encode(self, strings: pa.Array) -> Strings:
        code_points, offsets = arrow.code_points(strings)
        index = find(code_points, self.code_points)
        symbols = np.insert(
            np.where(index < 0, RARE, index + _FIRST_CHARACTER), offsets[1:], BOUNDARY
        )
        return Strings(symbols, offsets[:-1] + np.arange(len(strings)), np.diff(offsets) + 1)

    def escape_bits(self, strings: Strings) -> Floats:
        """What it costs each string, as `encode` gave it, to say which rare characters it has."""
        offsets = np.append(strings.starts, len(strings.symbols))
        return count_in_rows(strings.symbols == RARE, offsets) * log2(self.rare_characters + 2)
