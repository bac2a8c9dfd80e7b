"""The words of a corpus, as one flat Arrow array."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Annotation
from cascabel_metric.core.arrays import Bools, Ints, count_before
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.text import Text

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
    raw: pa.Array | None = None
    """Each sentence's text, if it was given."""
    token_characters: Intervals | None = None
    """Where the tokens stand in the raw texts, laid end to end. Without it they are sought."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def keeping(self, keep: Bools) -> "Corpus":
        return Corpus(self.tokens.filter(arrow.from_numpy(keep)), count_before(keep, self.offsets))

    def texts(self, bounds: Intervals, separator: str = " ") -> pa.Array:
        """The words of each stretch of tokens, as one string."""
        positions, offsets = bounds.positions()
        return arrow.joined(arrow.take(self.tokens, positions), offsets, separator)

    def take(self, examples: Ints) -> "Corpus":
        """Some sentences' tokens, without their raw text."""
        positions, offsets = Intervals(
            self.offsets[examples], self.offsets[examples + 1]
        ).positions()
        return Corpus(arrow.take(self.tokens, positions), offsets)

    def rows(self) -> pa.Array:
        """A list of words for each sentence."""
        return arrow.in_rows(self.tokens, self.offsets)

    def sentences(self, examples: Ints) -> pa.Array:
        return self.texts(Intervals(self.offsets[examples], self.offsets[examples + 1]))

    def contexts(self, examples: Ints) -> pa.Array:
        """The sentences as they were written."""
        return self.sentences(examples) if self.raw is None else arrow.take(self.raw, examples)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(*arrow.distinct(self.tokens))

    @cached_property
    def text(self) -> Text:
        """The raw texts, if the tokens spell them, and else the tokens joined by single spaces."""
        if self.raw is not None:
            if self.token_characters is not None:
                return Text(*arrow.code_points(self.raw), self.token_characters)
            if isinstance(found := Text.around(self.tokens, self.offsets, self.raw), Text):
                return found
        return Text.of_tokens(self.tokens, self.offsets)

    def characters(self) -> tuple[Ints, Ints]:
        """The code points of `text`, and the offsets of each sentence's."""
        return self.text.characters, self.text.offsets

    def character_bounds(self, spans: Spans) -> Intervals:
        return self.text.of_whole(spans.bounds) if spans.characters is None else spans.characters

    def span_texts(self, spans: Spans) -> pa.Array:
        """Exactly as written."""
        if spans.characters is None and self.token_characters is None:
            return self.texts(spans.bounds)
        texts = self.text.excerpts(self.character_bounds(spans))
        if spans.mention is None:
            return texts
        is_unplaced = arrow.from_numpy(spans.start == spans.end)
        mentions = arrow.from_strings([each.partition(":")[2] for each in spans.mention])
        return pc.if_else(is_unplaced, mentions, texts)

    def in_characters(self, spans: Spans) -> Spans:
        return replace(spans, characters=self.character_bounds(spans))

    def simplified(self, spans: Spans) -> Spans:
        """Without `characters`, if the tokens say it all."""
        is_whole = spans.mention is None and not self.cuts(spans).any()
        return replace(spans, characters=None) if is_whole else spans

    def cuts(self, spans: Spans) -> Ints:
        """Two rows: the characters that each span leaves out of its first token, and its last."""
        if spans.characters is None:
            return np.zeros((2, len(spans)), np.int64)
        whole = self.text.of_whole(spans.bounds)
        return np.stack([spans.characters.start - whole.start, whole.end - spans.characters.end])

    def with_cuts(self, spans: Spans, cuts: Ints) -> Spans:
        """The inverse of `cuts`. A span whose tokens are too short for its cuts stays whole."""
        if not cuts.any():
            return replace(spans, characters=None)
        whole, lengths = self.text.of_whole(spans.bounds), arrow.lengths(self.tokens)
        fits = (cuts >= 0) & (cuts < lengths[np.stack([spans.start, spans.end - 1])])
        left, right = cuts * (fits.all(axis=0) & (cuts.sum(axis=0) < whole.end - whole.start))
        return replace(spans, characters=Intervals(whole.start + left, whole.end - right))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # Without what is cached, so that `datasets` hashes it alike before and after use.
        return Corpus, (self.tokens, self.offsets, self.raw, self.token_characters)


@dataclass(frozen=True, eq=False)
class Labelled:
    """What a reader gives: labels, the words that they are for, and remarks on the reading."""

    annotation: Annotation
    corpus: Corpus | None = None
    remarks: tuple[str, ...] = ()
    ids: tuple[str, ...] | None = None
    """Each example's, by which a prediction is joined to the gold."""

    @property
    def name(self) -> str:
        return self.annotation.origin.name
