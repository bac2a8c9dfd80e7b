"""Swaps each span's words for another mention of its label."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.attributes.exposure import Exposure
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints, find
from cascabel_metric.core.corpus import EXACTLY, Corpus
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.core.intervals import has_company
from cascabel_metric.core.labels import with_shared_labels
from cascabel_metric.core.spans import Spans
from cascabel_metric.formats.memory import is_collection, row_offsets
from cascabel_metric.stress.draws import Draws
from cascabel_metric.stress.variant import Variant


def swap_entities(
    variant: Variant, pool: Variant | None = None, unseen_in: Variant | None = None, seed: int = 0
) -> Variant:
    """A span stays if the pool has no other mention for it, or if another span shares its words."""
    pool = pool or variant
    _require_a_shared_label(variant.spans, pool.spans)
    mentions = pool.spans if unseen_in is None else _unseen(pool, unseen_in)
    chosen = _choose(variant, pool.corpus, mentions, Draws(variant.corpus, seed))
    swapped = np.flatnonzero((chosen >= 0) & ~has_company(variant.spans.bounds))
    old, new = variant.spans.bounds.take(swapped), mentions.bounds.take(chosen[swapped])

    copies = np.ones(len(variant.corpus.tokens), np.int64)
    copies[old.positions()[0]] = 0
    copies[old.start] = new.end - new.start
    resized = variant.stretched(copies)
    room, _ = resized.spans.bounds.take(swapped).positions()
    return resized.overwritten(room, arrow.take(pool.corpus.tokens, new.positions()[0]))


def _unseen(pool: Variant, training: Variant) -> Spans:
    exposure = Exposure(training.corpus, training.spans)
    by_span = exposure.span_columns(pool.corpus, pool.spans, is_training=False)
    return pool.spans.where(arrow.to_numpy(by_span["train_count"]) == 0)


def _choose(variant: Variant, pool: Corpus, mentions: Spans, draws: Draws) -> Ints:
    """For each span, one of the distinct mentions of its label other than its own, or -1."""
    spans = variant.spans
    texts = [variant.corpus.texts(spans.bounds, EXACTLY), pool.texts(mentions.bounds, EXACTLY)]
    # Ranked by spelling, so that the order of the pool's rows changes nothing.
    rank = arrow.to_numpy(pc.rank(pa.concat_arrays(texts), tiebreaker="dense")).astype(np.int64)
    own_text, mention_text = np.split(rank, [len(spans)])
    label, base = spans.label_among(mentions.labels), len(rank) + 1
    keys, mention_of_key = np.unique(mentions.label * base + mention_text, return_index=True)

    first, last = keys.searchsorted(label * base), keys.searchsorted((label + 1) * base)
    own = find(label * base + own_text, keys)
    others = last - first - (own >= 0)
    drawn = first + draws.below(others, spans.start, "mention")
    drawn += (own >= 0) & (drawn >= own)
    return np.append(mention_of_key, -1)[np.where(others > 0, drawn, -1)]


def _require_a_shared_label(spans: Spans, mentions: Spans) -> None:
    if len(spans) and (mentions.label_among(spans.used_labels()) < 0).all():
        raise InputError(
            f"The pool has no mention of {listed(spans.used_labels())}, so nothing can be swapped. "
            f"Its labels are: {listed(mentions.used_labels()) or 'none'}."
        )


def pool_of(mentions: Mapping[str, Any]) -> Variant:
    """From each label's mentions, each a list of words or a string to split at spaces."""
    rows: list[list[str]] = []
    labels: list[int] = []
    for index, (label, of_label) in enumerate(mentions.items()):
        if not isinstance(label, str) or not (is_collection(of_label) or type(of_label) is set):
            raise InputError(
                f"pool has {shown(label)}: {shown(of_label)}, but must give each label a list, as "
                "in {'PER': ['Ada Lovelace']}."
            )
        rows += [_words_of(mention, label) for mention in of_label]
        labels += [index] * (len(rows) - len(labels))
    corpus = Corpus(arrow.from_strings([word for row in rows for word in row]), row_offsets(rows))
    spans = Spans(corpus.offsets[:-1], corpus.offsets[1:], np.array(labels, int), tuple(mentions))
    return Variant.unchanged(corpus, *with_shared_labels([spans]))


def _words_of(mention: Any, label: str) -> list[str]:
    words = mention.split() if isinstance(mention, str) else mention
    if not isinstance(words, list | tuple) or set(map(type, words)) != {str}:
        raise InputError(
            f"pool[{shown(label)}] has {shown(mention)}, but a mention is one or more words: "
            "'Ada Lovelace' or ['Ada', 'Lovelace']."
        )
    return list(words)
