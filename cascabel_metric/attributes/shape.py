"""How typical a span's spelling is, in bits per character under the trained models."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from cascabel_metric.attributes import lstm
from cascabel_metric.attributes.alphabet import Alphabet
from cascabel_metric.attributes.surface import Columns
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Floats, Ints, count_before, rows_by_position
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.spans import Spans

WORDS, SPANS = "words", "spans"
POSITIONS = ("single", "first", "interior", "last")
_MOST_REMEMBERED = 5_000_000


@dataclass(frozen=True, eq=False)
class Material:
    """All that the models learn from."""

    words: pa.Array
    """The distinct O tokens."""
    spans: pa.Array
    """The text of every span."""
    label: Ints
    labels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Shape:
    alphabet: Alphabet
    models: dict[str, lstm.Weights]
    """By `WORDS`, `SPANS` or the digits of an index into `labels`. Any may be absent."""
    labels: tuple[str, ...]
    device: str | None = None
    _scored: dict[tuple[str, ...], tuple[pa.Array, Floats]] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Shape, (self.alphabet, self.models, self.labels, self.device)

    def bits(self, strings: pa.Array, models: Sequence[str]) -> Floats:
        """Bits per character, a row for each string and a column for each model. NaN without it.

        Strings are remembered, since each batch of a dataset repeats many of the earlier ones.
        """
        key = tuple(models)
        known, bits = self._scored.get(key, (strings[:0], np.zeros((0, len(models)))))
        if bits.size > _MOST_REMEMBERED:
            known, bits = known[:0], bits[:0]
        distinct, index = arrow.distinct(strings)
        row = arrow.index_in(distinct, known)
        if len(new := np.flatnonzero(row < 0)):
            row[new] = len(known) + np.arange(len(new))
            fresh = arrow.take(distinct, new)
            known, bits = (
                pa.concat_arrays([known, fresh]),
                np.vstack([bits, self._run(fresh, models)]),
            )
            self._scored[key] = known, bits
        chosen: Floats = bits[row[index]]
        return chosen

    def _run(self, strings: pa.Array, models: Sequence[str]) -> Floats:
        encoded = self.alphabet.encode(strings)
        bits = np.full((len(strings), len(models)), np.nan)
        for column, name in enumerate(models):
            if name in self.models:
                bits[:, column] = lstm.total_bits(self.models[name], encoded, self.device)
        per_character: Floats = (
            bits + self.alphabet.escape_bits(encoded)[:, None]
        ) / encoded.lengths[:, None]
        return per_character

    def token_columns(self, corpus: Corpus) -> Columns:
        words, word_of_token = corpus.vocabulary
        return {"surprisal": _floats(self.bits(words, [WORDS])[word_of_token, 0])}

    def span_columns(self, corpus: Corpus, spans: Spans, texts: pa.Array) -> Columns:
        positions, offsets = spans.bounds.positions()
        profile = self.bits(arrow.take(corpus.tokens, positions), [WORDS])[:, 0]
        mean = np.add.reduceat(profile, offsets[:-1]) / np.diff(offsets)
        least = np.minimum.reduceat(profile, offsets[:-1])
        spread = np.maximum.reduceat(profile, offsets[:-1]) - least
        typicality, own, other, closest = self._label_bits(spans, texts)
        return {
            "surprisal_profile": arrow.in_rows(_floats(profile), offsets),
            "surprisal_mean": _floats(mean),
            "surprisal_spread": _floats(spread),
            "least_surprising_position": _position_of(least, profile, offsets),
            "typicality": _floats(typicality),
            "prototypicality": _floats(own),
            "label_fit": _floats(other - own),
            "closest_other_label": arrow.categories(closest, self.labels),
            "surprisal_perplexity": _floats(2**mean),
            "typicality_perplexity": _floats(2**typicality),
            "prototypicality_perplexity": _floats(2**own),
        }

    def _label_bits(self, spans: Spans, texts: pa.Array) -> tuple[Floats, Floats, Floats, Ints]:
        """Bits under the span model, the own label's and the best other label's, and that label."""
        # A column for each label with a model, and then one of NaN for those without.
        modelled = np.array([int(name) for name in self.models if name.isdigit()] + [-1])
        bits = self.bits(texts, [SPANS, *map(str, modelled)])
        typicality, by_label = bits[:, 0], bits[:, 1:]
        is_own = spans.label_among(self.labels)[:, None] == modelled
        own = np.fmin.reduce(np.where(is_own, by_label, np.nan), axis=1)
        others = np.where(is_own | np.isnan(by_label), np.inf, by_label)
        other = others.min(axis=1)
        has_other = np.isfinite(other)
        closest = np.where(has_other, modelled[others.argmin(axis=1)], -1)
        return typicality, own, np.where(has_other, other, np.nan), closest


def _floats(values: Floats) -> pa.Array:
    return arrow.from_numpy(values, valid=~np.isnan(values))


def _position_of(least: Floats, profile: Floats, offsets: Ints) -> pa.Array:
    """Where in each span its least value first stands."""
    starts, ends = offsets[:-1], offsets[1:]
    is_least = profile == least[rows_by_position(offsets)]
    found = np.append(np.flatnonzero(is_least), -1)[count_before(is_least, starts)]
    table = {"single": ends - starts == 1, "first": found == starts, "last": found == ends - 1}
    position = np.select(
        list(table.values()), list(map(POSITIONS.index, table)), POSITIONS.index("interior")
    )
    return arrow.categories(np.where(np.isnan(least), -1, position), POSITIONS)
