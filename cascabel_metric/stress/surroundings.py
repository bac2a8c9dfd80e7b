"""Perturbations of what stands around a span: its quotation marks, and its sentence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cascabel_metric.attributes.characters import is_quotation_mark
from cascabel_metric.attributes.surface import is_quoted
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import offsets_of
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.intervals import Intervals, opens_cluster
from cascabel_metric.stress.variant import Variant

MARKS = '""'


def add_quotes(variant: Variant, marks: Sequence[str] = MARKS) -> Variant:
    """Spans that overlap are quoted as one, since a mark between them would fall inside one.

    tokens     [Ada]          met  "  [Mary Somerville]  "
    stretched  [Ada Ada Ada]  met  "  [Mary Somerville]  "
    result     " [Ada] "      met  "  [Mary Somerville]  "
    """
    spans, size = variant.spans, len(variant.corpus.tokens)
    first = np.flatnonzero(opens_cluster(spans.bounds))
    clusters = Intervals(spans.start[first], np.maximum.reduceat(spans.end, first))
    start, end = clusters.take(np.flatnonzero(~is_quoted(variant.corpus, clusters)))
    opens, closes = np.bincount(start, minlength=size), np.bincount(end - 1, minlength=size)
    copies = 1 + opens + closes
    moved = offsets_of(copies)
    quotes = arrow.take(arrow.from_strings(_pair(marks)), np.arange(2).repeat(len(start)))
    return (
        variant.stretched(copies)
        .overwritten(np.concatenate([moved[start], moved[end] - 1]), quotes)
        .with_bounds(
            moved[spans.start] + opens[spans.start], moved[spans.end] - closes[spans.end - 1]
        )
    )


def _pair(marks: Sequence[str]) -> list[str]:
    if (
        not isinstance(marks, str | list | tuple)
        or len(marks) not in (1, 2)
        or not all(isinstance(m, str) and m and all(map(is_quotation_mark, m)) for m in marks)
    ):
        raise InputError(
            f"marks is {shown(marks)}, but must be an opening and a closing quotation mark, as in "
            "'«»' or ('``', \"''\")."
        )
    return [marks[0], marks[-1]]


def strip_quotes(variant: Variant) -> Variant:
    """Peels pairs of marks off the spans until none is quoted. A mark inside a span stays."""
    is_kept = np.ones(len(variant.corpus.tokens), bool)
    is_removable = ~variant.is_in_span()
    bounds = variant.spans.bounds
    while len(bounds.start):
        start, end = bounds.take(np.flatnonzero(is_quoted(variant.corpus, bounds)))
        peeled = np.flatnonzero(is_removable[start - 1] & is_removable[end])
        bounds = Intervals(start - 1, end + 1).take(peeled)
        marks = np.concatenate([bounds.start, bounds.end - 1])
        is_kept[marks] = is_removable[marks] = False
    return variant.stretched(is_kept.astype(np.int64))


def drop_context(variant: Variant) -> Variant:
    """Each span becomes a sentence of its own."""
    positions, offsets = variant.spans.bounds.positions()
    return Variant(
        Corpus(arrow.take(variant.corpus.tokens, positions), offsets),
        replace(variant.spans, start=offsets[:-1], end=offsets[1:]),
        variant.source_token[positions],
        variant.source_sentence[variant.sentence_of_span],
    )
