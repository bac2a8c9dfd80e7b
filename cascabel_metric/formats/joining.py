"""Brings a prediction onto the gold's examples and tokens, by ids and by characters."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cascabel_metric.core.arrays import Bools, Ints, row_of
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.locating import touched_tokens
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.text import Text


def joined_on_ids(gold: Labelled, prediction: Labelled) -> Ints | None:
    """The gold example that each predicted one is for, or None where position decides."""
    if gold.ids is None or prediction.ids is None or gold.ids == prediction.ids:
        return None
    index = _index_of_ids(gold, gold.ids)
    _index_of_ids(prediction, prediction.ids)
    if unknown := [i for i, id_ in enumerate(prediction.ids) if id_ not in index]:
        raise InputError(
            f"{prediction.annotation.origin.of_example(unknown[0])} has the id "
            f"{shown(prediction.ids[unknown[0]])}, which {gold.name} lacks ({len(unknown):,} such "
            "in all). Give predictions for the gold's examples alone, or leave the ids out to go "
            "by position."
        )
    return np.array([index[id_] for id_ in prediction.ids], np.int64)


def _index_of_ids(side: Labelled, ids: tuple[str, ...]) -> dict[str, int]:
    index = {id_: example for example, id_ in enumerate(ids)}
    if len(index) < len(ids):
        id_ = next(id_ for id_, count in Counter(ids).items() if count > 1)
        first, last = map(side.annotation.origin.of_example, (ids.index(id_), index[id_]))
        raise InputError(
            f"{first} and {last} both have the id {shown(id_)}. Give each example its own, or "
            "leave the ids out to go by position."
        )
    return index


def onto_gold(
    spans: Spans, own: Corpus, gold: Corpus, target: Ints, is_retokenized: Bools
) -> Spans:
    """Moves spans by their characters in the retokenized examples, and elsewhere by position."""
    example = row_of(spans.start, own.offsets)
    shift = (gold.offsets[target] - own.offsets[:-1])[example]
    shifted = replace(spans, start=spans.start + shift, end=spans.end + shift)
    by_characters = is_retokenized[example]
    if spans.characters is None and not by_characters.any():
        return shifted.ordered()

    exact = np.empty((2, len(spans)), np.int64)
    cuts = own.cuts(spans.where(~by_characters))
    exact[:, ~by_characters] = gold.character_bounds(
        gold.with_cuts(shifted.where(~by_characters), cuts)
    )
    bounds, examples = own.character_bounds(spans.where(by_characters)), example[by_characters]
    exact[:, by_characters] = _respaced(bounds, own.text, examples, gold.text, target[examples])
    characters = Intervals(*exact)
    start, end = touched_tokens(gold, target[example], characters)
    return gold.simplified(replace(spans, start=start, end=end, characters=characters)).ordered()


def _respaced(
    bounds: Intervals, own: Text, own_example: Ints, gold: Text, gold_example: Ints
) -> Intervals:
    """Between texts that differ only in their spaces, the nth other character is the same."""
    ours, theirs = (text.solid.searchsorted(text.offsets) for text in (own, gold))
    shift = theirs[gold_example] - ours[own_example]
    first = np.minimum(own.solid.searchsorted(bounds.start) + shift, theirs[gold_example + 1] - 1)
    last = np.maximum(own.solid.searchsorted(bounds.end) + shift - 1, first)
    return Intervals(gold.solid[first], gold.solid[last] + 1)
