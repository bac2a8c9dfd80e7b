"""Questions about the characters of many strings. Python answers once for each distinct one."""

import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Bools, Ints, count_in_rows

# Unicode's Quotation_Mark property, the CJK title brackets, and the accents typed as quotes.
QUOTATION_MARKS = frozenset("\"'«»‘’‚‛“”„‟‹›⹂「」『』〝〞〟﹁﹂﹃﹄＂＇｢｣《》〈〉`´")

Test = Callable[[str], bool]


def is_quotation_mark(character: str) -> bool:
    return character in QUOTATION_MARKS


def is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P" or is_quotation_mark(character)


def is_joiner(character: str) -> bool:
    """What stands within words such as e-mail and O'Neil."""
    return character in "-‐‑'’·"


def is_letter_or_mark(character: str) -> bool:
    """Marks are decomposed accents, and the vowels of many scripts."""
    return unicodedata.category(character)[0] in "LM"


def is_upper_letter(character: str) -> bool:
    return unicodedata.category(character) in ("Lu", "Lt")


def is_lower_letter(character: str) -> bool:
    return unicodedata.category(character) == "Ll"  # islower holds for ª and º too


class Characters:
    """The characters of some strings, end to end."""

    def __init__(self, strings: pa.Array) -> None:
        self._code_points, self.offsets = arrow.code_points(strings)
        self._distinct: Ints = np.flatnonzero(np.bincount(self._code_points))

    def each(self, test: Test) -> Bools:
        """The answer for each character."""
        answer = np.zeros(self._distinct.max(initial=0) + 1, bool)
        answer[self._distinct] = [test(chr(code)) for code in self._distinct.tolist()]
        return answer[self._code_points]

    def all(self, test: Test) -> Bools:
        """Whether each string has characters, and only such as pass."""
        lengths = np.diff(self.offsets)
        passes: Bools = (count_in_rows(self.each(test), self.offsets) == lengths) & (lengths > 0)
        return passes
