"""What a span shows by itself and in its sentence."""

import unicodedata
from collections.abc import Collection
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from cascabel_metric.attributes.characters import (
    Characters,
    is_letter_or_mark,
    is_lower_letter,
    is_punctuation,
    is_quotation_mark,
    is_upper_letter,
)
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Bools, count_before, count_in_rows, row_of
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.intervals import has_company
from cascabel_metric.core.spans import Axis, Spans

Columns: TypeAlias = dict[str, pa.Array]
"""Attributes by name, each with one entry a span or a token."""

CASINGS = ("lower", "title", "upper", "mixed")
LEXICON_SHARES = ("all", "some", "none")


def surface_columns(corpus: Corpus, spans: Spans) -> Columns:
    example = row_of(spans.start, corpus.offsets)
    first, last = corpus.offsets[example], corpus.offsets[example + 1]
    words, word_of_token = corpus.vocabulary
    characters = Characters(words)
    is_word = ~characters.all(is_punctuation)[word_of_token]
    is_mark = np.append(characters.all(is_quotation_mark)[word_of_token], False)
    has_neighbours = (first < spans.start) & (spans.end < last)
    texts = corpus.texts(spans.bounds)
    return {
        "start": arrow.from_numpy(spans.start - first),
        "end": arrow.from_numpy(spans.end - first),
        "label": arrow.categories(spans.label, spans.labels),
        "text": texts,
        "length": arrow.from_numpy(spans.end - spans.start),
        "sentence_initial": arrow.from_numpy(
            count_before(is_word, spans.start) == count_before(is_word, first)
        ),
        **_casing(texts),
        "quoted": arrow.from_numpy(has_neighbours & is_mark[spans.start - 1] & is_mark[spans.end]),
        "adjacent": arrow.from_numpy(Axis(corpus.offsets).is_adjacent(spans)),
        "nested": arrow.from_numpy(has_company(spans.bounds)),
    }


def _casing(texts: pa.Array) -> Columns:
    characters = Characters(texts)
    is_upper, is_lower = characters.each(is_upper_letter), characters.each(is_lower_letter)
    uppers, lowers = (count_in_rows(flags, characters.offsets) for flags in (is_upper, is_lower))
    is_cased, has_case = is_upper | is_lower, uppers + lowers > 0
    first_cased = count_before(is_cased, characters.offsets[:-1])
    starts_upper = np.append(is_upper[is_cased], False)[first_cased] & has_case
    table = {"lower": uppers == 0, "upper": lowers == 0, "title": starts_upper}
    casing = np.select(
        list(table.values()), list(map(CASINGS.index, table)), CASINGS.index("mixed")
    )
    return {
        "casing": arrow.categories(np.where(has_case, casing, -1), CASINGS),
        "starts_capitalized": arrow.from_numpy(starts_upper, valid=has_case),
    }


def lookup_form(text: str) -> str:
    """What a word list is searched by: letter case, accents' encoding and spacing don't matter."""
    return unicodedata.normalize("NFC", " ".join(text.casefold().split()))


def in_lexicon(corpus: Corpus, spans: Spans, lexicon: Collection[str]) -> pa.Array:
    positions, offsets = spans.bounds.positions()
    words, word_of_token = arrow.distinct(arrow.take(corpus.tokens, positions))
    is_alphabetic = Characters(words).all(is_letter_or_mark)
    alphabetic = count_in_rows(is_alphabetic[word_of_token], offsets)
    listed = count_in_rows((is_alphabetic & _is_listed(words, lexicon))[word_of_token], offsets)
    share = np.select([alphabetic == 0, listed == alphabetic, listed > 0], [-1, 0, 1], 2)
    return arrow.categories(share, LEXICON_SHARES)


def in_gazetteer(texts: pa.Array, gazetteer: Collection[str]) -> pa.Array:
    distinct, index = arrow.distinct(texts)
    return arrow.from_numpy(_is_listed(distinct, gazetteer)[index])


def _is_listed(strings: pa.Array, entries: Collection[str]) -> Bools:
    return np.array([lookup_form(string) in entries for string in strings.to_pylist()], bool)
