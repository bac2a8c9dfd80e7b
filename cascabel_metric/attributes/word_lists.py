"""Whether spans are in a lexicon or a gazetteer."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from cascabel_metric.attributes.characters import Characters, is_joiner, is_letter_or_mark
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Bools, count_in_rows
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.spans import Spans
from cascabel_metric.formats.word_list import read_word_list

LEXICON_SHARES = ("all", "some", "none")


@dataclass(frozen=True, eq=False)
class WordList:
    entries: pa.Array
    """Sorted lookup forms, which `datasets` hashes at once, unlike a set."""

    @classmethod
    def read(cls, given: Any, name: str) -> "WordList | None":
        if given is None:
            return None
        entries = read_word_list(given, name)
        return cls(arrow.from_strings(sorted(set(map(_lookup_form, entries)))))

    def __reduce__(self) -> tuple[type, tuple[pa.Array]]:
        return WordList, (self.entries,)

    @cached_property
    def _set(self) -> frozenset[str]:
        return frozenset(self.entries.to_pylist())

    def has(self, strings: pa.Array) -> Bools:
        distinct, index = arrow.distinct(strings)
        return np.array([_lookup_form(s) in self._set for s in distinct.to_pylist()], bool)[index]


def _lookup_form(text: str) -> str:
    """Letter case, the encoding of accents and a tokenizer's spaces don't matter.

    >>> _lookup_form("St . Louis") == _lookup_form("ST. LOUIS")
    True
    """
    return unicodedata.normalize("NFC", "".join(text.casefold().split()))


def share_in_lexicon(corpus: Corpus, spans: Spans, lexicon: WordList) -> pa.Array:
    """Whether all, some or none of each span's alphabetic words are listed. Null without any."""
    positions, offsets = spans.bounds.positions()
    words = arrow.take(corpus.tokens, positions)
    characters = Characters(words)
    is_spelled = characters.all(lambda each: is_letter_or_mark(each) or is_joiner(each))
    is_alphabetic = is_spelled & ~characters.all(is_joiner)
    alphabetic = count_in_rows(is_alphabetic, offsets)
    found = count_in_rows(is_alphabetic & lexicon.has(words), offsets)
    share = np.select([alphabetic == 0, found == alphabetic, found > 0], [-1, 0, 1], 2)
    return arrow.categories(share, LEXICON_SHARES)
