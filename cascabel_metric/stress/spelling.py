"""Perturbations that respell words where they stand: case, accents and typos."""

import re
import unicodedata
from collections.abc import Callable
from numbers import Real

import numpy as np
import pyarrow as pa

from cascabel_metric.attributes.characters import Characters, is_letter_or_mark
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Bools, Ints, count_before, offsets_of
from cascabel_metric.core.errors import InputError, one_of, shown
from cascabel_metric.stress.draws import Draws
from cascabel_metric.stress.variant import Variant

SCOPES = ("all", "entities", "context")
TYPO_RATE = 0.5

# Only this block: the combining marks of other scripts are vowels, or make other letters.
_ACCENT = "\u0300-\u036f"
_ACCENTS_ON_A_LETTER = re.compile(rf"(?<=[^\W\d_])[{_ACCENT}]+")
_PART_OF_A_WORD = re.compile(rf"[\w'’{_ACCENT}]+")
_DROP, _DOUBLE, _TRANSPOSE = _TYPOS = range(3)


def title(word: str) -> str:
    """`str.title`, but for its capitals after an apostrophe or a digit.

    >>> [title(word) for word in ("jean-luc", "DON'T", "1ST", "u.s.")]
    ['Jean-Luc', "Don't", '1st', 'U.S.']
    """
    return _PART_OF_A_WORD.sub(lambda part: part[0].capitalize(), word)


def without_accents(word: str) -> str:
    """
    >>> [without_accents(word) for word in ("Ñandú", "Αθήνα", "हिंदी", "≠")]
    ['Nandu', 'Αθηνα', 'हिंदी', '≠']
    """
    bare, accents = _ACCENTS_ON_A_LETTER.subn("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare) if accents else word


CASES: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "title": title}


def recase(variant: Variant, case: str, scope: str = "all") -> Variant:
    one_of(CASES, "case", case)
    return _each_word(variant, CASES[case], scope)


def strip_accents(variant: Variant, scope: str = "all") -> Variant:
    return _each_word(variant, without_accents, scope)


def _each_word(variant: Variant, respell: Callable[[str], str], scope: str) -> Variant:
    positions = _positions_in(variant, scope)
    words, word_of_token = arrow.distinct(arrow.take(variant.corpus.tokens, positions))
    respelled = arrow.from_strings([respell(word) for word in words.to_pylist()])
    return variant.respelled(positions, arrow.take(respelled, word_of_token))


def add_typos(
    variant: Variant, rate: float = TYPO_RATE, scope: str = "entities", seed: int = 0
) -> Variant:
    if not isinstance(rate, Real) or not 0 <= rate <= 1:
        raise InputError(f"rate is {shown(rate)}, but must be a share of the words, from 0 to 1.")
    draws = Draws(variant.corpus, seed)
    positions = _positions_in(variant, scope)
    positions = positions[draws.uniform(positions, "typo") < rate]
    words = arrow.take(variant.corpus.tokens, positions)
    return variant.respelled(positions, _mistyped(words, positions, draws))


def _mistyped(words: pa.Array, positions: Ints, draws: Draws) -> pa.Array:
    """One typo a word, at a letter that follows another, so that a capital stays in its place.

    London   dropped: Lodon   doubled: Lonndon   transposed: Lodnon
    """
    characters, offsets = arrow.code_points(words)
    is_site = _follows_a_letter(words)
    sites_before = count_before(is_site, offsets)
    has_site = np.flatnonzero(np.diff(sites_before))
    nth = draws.below(np.diff(sites_before)[has_site], positions[has_site], "typo site")
    site = np.flatnonzero(is_site)[sites_before[has_site] + nth]
    typo = draws.below(len(_TYPOS), positions[has_site], "typo kind")
    next_differs = is_site[site + 1] & (characters.take(site + 1, mode="clip") != characters[site])
    typo[(typo == _TRANSPOSE) & ~next_differs] = _DOUBLE

    typed = characters.copy()
    left = site[typo == _TRANSPOSE]
    typed[left], typed[left + 1] = characters[left + 1], characters[left]
    copies = np.ones(len(typed), np.int64)
    copies[site[typo == _DROP]], copies[site[typo == _DOUBLE]] = 0, 2
    return arrow.from_code_points(typed.repeat(copies), offsets_of(copies)[offsets])


def _follows_a_letter(words: pa.Array) -> Bools:
    """Whether each character is a letter after another of its word, with a final False."""
    characters = Characters(words)
    is_letter = np.append(characters.each(is_letter_or_mark), False)
    follows: Bools = is_letter & np.roll(is_letter, 1)
    follows[characters.offsets] = False
    return follows


def _positions_in(variant: Variant, scope: str) -> Ints:
    one_of(SCOPES, "scope", scope)
    if scope == "all":
        return np.arange(len(variant.corpus.tokens))
    return np.flatnonzero(variant.is_in_span() == (scope == "entities"))
