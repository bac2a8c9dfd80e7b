"""Checks that a prediction is for the gold's words, in the gold's order.

Systems often normalise words, so one that is merely respelled is scored by position. A word that
belongs somewhere else means that every tag after it would be scored against the wrong token.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Origin, Tags
from cascabel_metric.core.arrays import Bools, Ints, first_true, row_of
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, counted, shown

_SHIFTS = (1, -1, 2, -2, 3, -3)
_REMEDY = "Predict a tag for each gold token, with the same sentence breaks."


class _Words(NamedTuple):
    corpus: Corpus | None
    origin: Origin
    offsets: Ints

    @classmethod
    def of(cls, side: Labelled) -> "_Words | None":
        """None for spans without words, which have no tokens to line up."""
        origin = side.annotation.origin
        if isinstance(side.annotation, Tags):
            return cls(side.corpus, origin, side.annotation.offsets)
        if side.corpus is None:
            return None
        return cls(side.corpus, Origin(origin.name, side.corpus.offsets), side.corpus.offsets)


def respelled_positions(gold: Labelled, prediction: Labelled) -> Ints:
    """Where the prediction spells a word differently. Refuses one that does not line up."""
    ours, theirs = _Words.of(gold), _Words.of(prediction)
    if ours is None or theirs is None:
        return np.zeros(0, np.int64)
    _check_lengths(ours, theirs)
    if ours.corpus is None or theirs.corpus is None:
        return np.zeros(0, np.int64)
    respelled = np.flatnonzero(_differ(ours.corpus.tokens, theirs.corpus.tokens))
    if (
        len(respelled)
        and (position := _first_misplaced(ours.corpus, theirs.corpus, respelled)) is not None
    ):
        raise InputError(
            f"{_two_words(ours, theirs, position)} The words from there on belong elsewhere in the "
            f"gold, so the prediction is shifted or reordered. {_REMEDY}"
        )
    return respelled


def _differ(left: pa.Array, right: pa.Array) -> Bools:
    return arrow.to_numpy(pc.not_equal(left, right))


def _two_words(gold: _Words, predicted: _Words, position: int) -> str:
    assert gold.corpus is not None and predicted.corpus is not None
    ours, theirs = (
        shown(corpus.tokens[position].as_py()) for corpus in (gold.corpus, predicted.corpus)
    )
    return (
        f"{predicted.origin.of_position(position)} has {theirs} where "
        f"{gold.origin.of_position(position)} has {ours}."
    )


def _check_lengths(gold: _Words, predicted: _Words) -> None:
    ours, theirs = np.diff(gold.offsets), np.diff(predicted.offsets)
    both = min(len(ours), len(theirs))
    if (example := first_true(ours[:both] != theirs[:both])) is not None:
        problem = (
            f"{predicted.origin.of_example(example)}: this sentence has "
            f"{counted(int(theirs[example]), 'token')}, but the one at "
            f"{gold.origin.of_example(example)} has {ours[example]:,}."
        )
        if gold.corpus is not None and predicted.corpus is not None:
            start, length = gold.offsets[example], min(ours[example], theirs[example])
            words = (side.tokens.slice(start, length) for side in (gold.corpus, predicted.corpus))
            if (offset := first_true(_differ(*words))) is not None:
                problem += f" {_two_words(gold, predicted, int(start) + offset)}"
        raise InputError(f"{problem} {_REMEDY}")
    if len(ours) != len(theirs):
        shorter, longer = (predicted, gold) if len(theirs) < len(ours) else (gold, predicted)
        end = shorter.origin.name
        if shorter.origin.lines is not None:
            end += f", line {shorter.origin.lines[-1]},"
        raise InputError(
            f"{end} ends after {counted(both, 'sentence')}, but {longer.origin.of_example(both)} "
            f"goes on, to {len(longer.offsets) - 1:,} in all. {_REMEDY}"
        )


def _first_misplaced(gold: Corpus, predicted: Corpus, respelled: Ints) -> int | None:
    """The first word of a pair that has slid a few places, or of a sentence that has moved."""

    def lower(corpus: Corpus, positions: Ints) -> pa.Array:
        return pc.utf8_lower(arrow.take(corpus.tokens, positions.clip(0, len(corpus.tokens) - 1)))

    changed = respelled[_differ(lower(gold, respelled), lower(predicted, respelled))]
    if not len(changed):
        return None
    pairs = changed[:-1][np.diff(changed) == 1]
    # Two words made alike, as when digits become 0, may meet their twins by chance.
    pairs = pairs[_differ(lower(predicted, pairs), lower(predicted, pairs + 1))]
    first, second = lower(predicted, pairs), lower(predicted, pairs + 1)
    has_slid = np.zeros(len(pairs), bool)
    for shift in _SHIFTS:
        has_slid |= ~(
            _differ(first, lower(gold, pairs + shift))
            | _differ(second, lower(gold, pairs + shift + 1))
        )

    examples, first_change, changes = np.unique(
        row_of(changed, gold.offsets), return_index=True, return_counts=True
    )
    # Near-duplicates are common, so a sentence with a word or two respelled may equal another.
    rewritten = np.flatnonzero(2 * changes > np.diff(gold.offsets)[examples])
    has_moved = np.zeros(len(rewritten), bool)
    if len(rewritten):
        originals = gold.sentences(examples[rewritten])
        has_moved = arrow.to_numpy(pc.is_in(predicted.sentences(examples[rewritten]), originals))
    misplaced = np.concatenate([pairs[has_slid], changed[first_change[rewritten[has_moved]]]])
    return int(misplaced.min()) if len(misplaced) else None
