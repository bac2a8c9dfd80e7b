"""Puts listed spans on a corpus, whether their offsets count tokens or characters."""

import re
import unicodedata
from dataclasses import replace

import numpy as np

from cascabel_metric.core.annotations import SpanLists
from cascabel_metric.core.arrays import Ints, all_but, first_true, rows_by_position
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.decoding import Side, listed_side, on_axis
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.text import STRAIGHT_QUOTES

_TOKENIZERS_MARKS = re.compile(r"##|[▁Ġ]")
_UNKNOWN = re.compile(r"\[UNK\]|<unk>|\ufffd")


def locate(lists: SpanLists, corpus: Corpus, options: Options, target: Ints | None = None) -> Side:
    """`target` gives, for each of the lists' examples, the one of the corpus that it is for."""
    spans, trimmed = in_listed_order(lists, corpus, target)
    return replace(listed_side(spans, lists.origin, options.label_map), trimmed=trimmed)


def in_listed_order(
    lists: SpanLists, corpus: Corpus, target: Ints | None = None
) -> tuple[Spans, int]:
    """A span for each that is listed, and how many had spaces trimmed."""
    example = rows_by_position(lists.offsets)
    example = example if target is None else target[example]
    label = lists.codes.astype(np.int64)
    if lists.unit != "characters":
        bounds = on_axis(lists, example, corpus.offsets, "token")
        spans = Spans(*bounds, label, lists.names, lists.score)
        spans = spans if lists.cuts is None else corpus.with_cuts(spans, lists.cuts)
        _check_texts(lists, corpus, spans)
        return spans, 0

    text = corpus.text
    given = on_axis(lists, example, text.offsets, "character")
    # Only a mention that is not in its text is empty.
    placed = np.flatnonzero(given.start < given.end)
    exact = Intervals(given.start.copy(), given.end.copy())
    exact.start[placed], exact.end[placed] = text.trimmed(given.take(placed))
    is_wordless = np.diff(corpus.offsets)[example] == 0
    has_no_place = is_wordless & ((given.start < given.end) | (not len(corpus.tokens)))
    if (odd := first_true(has_no_place)) is not None:
        raise InputError(
            f"{lists.origin.of_position(odd)}: its text has no words. Remove the span."
        )
    start, end = touched_tokens(corpus, example, exact)
    spans = Spans(start, end, label, lists.names, lists.score, exact)
    if len(placed) < len(spans):
        mention = np.full(len(spans), "", object)
        for index in all_but(placed, len(spans)).tolist():
            mention[index] = f"{example[index]}:{(lists.texts or ())[index]}"
        spans = replace(spans, mention=mention)
    _check_texts(lists, corpus, spans)
    trimmed = int(((exact.start != given.start) | (exact.end != given.end)).sum())
    return corpus.simplified(spans), trimmed


def touched_tokens(corpus: Corpus, example: Ints, exact: Intervals) -> Intervals:
    """A span that lies between tokens goes with the next one, or with its example's last."""
    first, after = corpus.offsets[example], corpus.offsets[example + 1]
    start, end = corpus.text.touched(exact)
    is_empty = exact.start == exact.end
    start = np.where(is_empty, first.clip(max=len(corpus.tokens) - 1), start.clip(first, after - 1))
    return Intervals(start, np.where(is_empty, start, np.maximum(end, start + 1)))


def _check_texts(lists: SpanLists, corpus: Corpus, spans: Spans) -> None:
    """Offsets in the wrong unit, or for another text, would otherwise be just a low score."""
    if lists.texts is None:
        return
    found = corpus.span_texts(spans).to_pylist()
    for index, (own, there) in enumerate(zip(lists.texts, found, strict=True)):
        if own and own != there and _loosely(own) != _loosely(there) and not _UNKNOWN.search(own):
            unit = lists.unit or "tokens"
            spaced = " of the words joined by spaces" * (unit != "tokens" and corpus.raw is None)
            raise InputError(
                f"{lists.origin.of_position(index)}: the span's text is {shown(own)}, but the "
                f"{unit} from {lists.start[index]} to {lists.end[index]}{spaced} are "
                f"{shown(there)}. Check that the offsets are for this text, have an exclusive end "
                f"and count {unit}, not bytes, UTF-16 units or anything else."
            )


def _loosely(text: str) -> str:
    """Without what tokenizers change: case, accents, quotes, spaces and their own marks.

    >>> _loosely("##sé - Luis") == _loosely("SE-LUIS")
    True
    """
    letters = unicodedata.normalize("NFKD", _TOKENIZERS_MARKS.sub("", text).casefold())
    letters = letters.translate(STRAIGHT_QUOTES)
    return "".join(c for c in letters if c != "#" and unicodedata.category(c)[0] not in "MZC")
