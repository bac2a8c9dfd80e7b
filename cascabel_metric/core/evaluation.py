"""The one way through: two annotations become a match, and the match a tally that adds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cascabel_metric.core.annotations import IGNORED, Annotation, SpanLists, Tags
from cascabel_metric.core.arrays import first_true, offsets_of, rows_by_position
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.counts import Counts, count
from cascabel_metric.core.decoding import Side, decode_tags, place_spans
from cascabel_metric.core.errors import InputError, Remedy, counted, listed
from cascabel_metric.core.labels import (
    refuse_tags_for_labels,
    refuse_two_spellings,
    with_shared_labels,
)
from cascabel_metric.core.matching import Match, match
from cascabel_metric.core.options import Options
from cascabel_metric.core.schemes import TagUsage
from cascabel_metric.core.spans import Axis, Spans
from cascabel_metric.core.styles import with_ids_named
from cascabel_metric.core.thresholds import confident


class Schemes(NamedTuple):
    references: str | None
    predictions: str | None

    @classmethod
    def of(cls, references: TagUsage, predictions: TagUsage, options: Options) -> "Schemes":
        of_references = options.scheme or references.infer_scheme()
        given = options.prediction_scheme or options.scheme
        return cls(of_references, given or predictions.infer_scheme(of_references))


@dataclass(frozen=True, eq=False)
class Tally:
    """All that must be kept of some examples to give their result together with others."""

    counts: Counts
    references: TagUsage
    predictions: TagUsage

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.counts + other.counts,
            self.references + other.references,
            self.predictions + other.predictions,
        )

    def repairs(self, options: Options) -> tuple[int, int]:
        """The ill-formed spans in the references and in the predictions."""
        schemes = Schemes.of(self.references, self.predictions, options)
        return (
            self.references.ill_formed(schemes.references),
            self.predictions.ill_formed(schemes.predictions),
        )


@dataclass(frozen=True, eq=False)
class Evaluation:
    axis: Axis
    references: Side
    predictions: Side
    """As it was read, perhaps on tokens of its own. What is scored is `match.predicted`."""
    schemes: Schemes
    match: Match

    @classmethod
    def of(cls, references: Annotation, predictions: Annotation, options: Options) -> "Evaluation":
        check_lengths(references, predictions)
        references, predictions = without_ignored(references, predictions)
        axis = _axis_of(references, predictions)
        return cls.against(read_references(references, axis, options), predictions, axis, options)

    @classmethod
    def against(
        cls,
        gold: Side,
        predictions: Annotation,
        axis: Axis,
        options: Options,
        corpus: Corpus | None = None,
    ) -> "Evaluation":
        """For gold that is already decoded, and predictions without the ignored positions."""
        predicted = read_predictions(predictions, gold, axis, options)
        return cls.between(gold, predicted, axis, options, corpus)

    @classmethod
    def between(
        cls,
        gold: Side,
        predicted: Side,
        axis: Axis,
        options: Options,
        corpus: Corpus | None = None,
        onto_gold: Callable[[Spans], Spans] = lambda spans: spans,
    ) -> "Evaluation":
        """`corpus` is for spans that cut a token, and `onto_gold` for a side with other tokens."""
        refuse_tags_for_labels(options.labels or (), [gold.spans, predicted.spans])
        schemes = Schemes.of(gold.usage, predicted.usage, options)
        sides = [gold.spans, onto_gold(_repaired(predicted, schemes.predictions, options.repair))]
        if corpus is not None and any(side.characters is not None for side in sides):
            sides = list(map(corpus.in_characters, sides))
        ours, theirs = with_shared_labels(sides, options.labels)
        matched = match(ours, confident(theirs, options.threshold, predicted.origin.name))
        return cls(axis, gold, predicted, schemes, matched)

    @cached_property
    def tally(self) -> Tally:
        return Tally(count(self.match, self.axis), self.references.usage, self.predictions.usage)


def check_lengths(references: Annotation, predictions: Annotation) -> None:
    gold, predicted = references.offsets, predictions.offsets
    if len(gold) != len(predicted):
        raise InputError(
            f"There are {counted(len(gold) - 1, 'example')} in {references.origin.name} but "
            f"{len(predicted) - 1:,} in {predictions.origin.name}. Give one prediction for each."
        )
    if isinstance(references, SpanLists) or isinstance(predictions, SpanLists):
        return
    if (example := first_true(gold[1:] != predicted[1:])) is not None:
        raise InputError(
            f"{predictions.origin.of_example(example)} has "
            f"{counted(int(np.diff(predicted)[example]), 'tag')}, but "
            f"{references.origin.of_example(example)} has {np.diff(gold)[example]:,}. "
            "Give one tag for each token: the model's input may have been truncated."
        )


def without_ignored(
    references: Annotation, predictions: Annotation
) -> tuple[Annotation, Annotation]:
    if isinstance(references, Tags) and (scored := references.is_scored()) is not None:
        references = references.keeping(scored)
        if isinstance(predictions, Tags):
            predictions = predictions.keeping(scored, references.offsets)
    if isinstance(predictions, Tags) and (place := predictions.place_of(IGNORED)):
        raise InputError(
            f"{place} is -100, but the reference there is not. Predict a tag for every position "
            "that is scored, and check that predictions and references are not swapped."
        )
    return references, predictions


def _axis_of(*sides: Annotation) -> Axis:
    units = {side.unit: side.origin.name for side in sides if isinstance(side, SpanLists)}
    if "tokens" in units and "characters" in units:
        raise InputError(
            f"Going by the spans' own texts, the offsets in {units['characters']} count "
            f"characters and those in {units['tokens']} count tokens. Give both in one unit."
        )
    lengths = np.zeros(len(sides[0].offsets) - 1, np.int64)
    for side in sides:
        if isinstance(side, Tags):
            return Axis(side.offsets)
        np.maximum.at(lengths, rows_by_position(side.offsets), side.end)
    return Axis(offsets_of(lengths), lengths_known=not lengths.any())


def read_references(references: Annotation, axis: Axis, options: Options) -> Side:
    if isinstance(references, SpanLists):
        side = place_spans(references, axis, options.label_map)
    else:
        tags = with_ids_named(references, options.label_names, options.label_map, "label_names")
        side = decode_tags(tags, options.scheme, options.label_map, is_gold=True)
    refuse_two_spellings(side.spans.labels, references.origin.name)
    return side


def read_predictions(predictions: Annotation, gold: Side, axis: Axis, options: Options) -> Side:
    if isinstance(predictions, SpanLists):
        return place_spans(predictions, axis, options.label_map)
    class_names = gold.tags.class_names if gold.tags else None
    label_names = options.prediction_label_names or options.label_names or class_names
    option = "prediction_label_names" if options.prediction_label_names else "label_names"
    tags = with_ids_named(predictions, label_names, options.label_map, option)
    scheme = options.prediction_scheme or options.scheme
    return decode_tags(tags, scheme, options.label_map, is_gold=False)


def _repaired(predicted: Side, scheme: str | None, repair: str) -> Spans:
    if repair == "conlleval":
        return predicted.spans
    ill_formed = predicted.is_ill_formed(scheme)
    if repair == "error" and (span := first_true(ill_formed)) is not None:
        raise InputError(
            f"{predicted.origin.of_position(int(predicted.spans.start[span]))}: the span tagged "
            f"{listed(predicted.tags_of(span))} is ill-formed in {scheme} "
            f"({counted(int(ill_formed.sum()), 'such span')} in all).",
            Remedy("To keep them", "repair", "conlleval"),
            Remedy("To drop them", "repair", "discard"),
        )
    return predicted.spans.where(~ill_formed)
