"""A model's predictions for each variant of a split, matched once and set beside the original's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.system import System
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.attributes.surface import is_quoted
from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Origin
from cascabel_metric.core.arrays import Bools, Ints, offsets_of, row_of
from cascabel_metric.core.corpus import EXACTLY, Corpus, Labelled
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.evaluation import Evaluation
from cascabel_metric.core.matching import Outcome
from cascabel_metric.core.spans import Axis
from cascabel_metric.stress.suite import ORIGINAL
from cascabel_metric.stress.taggers import Tagger
from cascabel_metric.stress.variant import Variant, whole_sentences


@dataclass(frozen=True, eq=False)
class Trial:
    """Scored span `i` of one trial is span `i` of every other."""

    variant: Variant
    system: System

    @cached_property
    def is_correct(self) -> Bools:
        correct: Bools = self.system.evaluation.match.gold_outcome == Outcome.CORRECT
        return correct

    @cached_property
    def span_texts(self) -> pa.Array:
        return self.variant.corpus.texts(self.system.evaluation.match.gold.bounds, EXACTLY)

    @cached_property
    def sentence_texts(self) -> pa.Array:
        return self.variant.corpus.texts(whole_sentences(self.variant.corpus), EXACTLY)

    def counts_by_sentence(self, sentences: int) -> Ints:
        """The correct, predicted and gold spans that stem from each of the original's sentences."""
        match, offsets = self.system.evaluation.match, self.variant.corpus.offsets
        starts = (match.gold.start[self.is_correct], match.predicted.start, match.gold.start)
        sources = (self.variant.source_sentence[row_of(start, offsets)] for start in starts)
        return np.array([np.bincount(source, minlength=sentences) for source in sources])

    def is_span_changed(self, original: "Trial") -> Bools:
        """Whether its words differ, it gained or lost its quotes, or it lost all its context."""
        is_respelled = arrow.to_numpy(pc.not_equal(self.span_texts, original.span_texts))
        changed: Bools = is_respelled | (self._setting != original._setting).any(axis=0)
        return changed

    @cached_property
    def _setting(self) -> Bools:
        corpus, bounds = self.variant.corpus, self.system.evaluation.match.gold.bounds
        is_alone = (
            bounds.end - bounds.start
            == np.diff(corpus.offsets)[row_of(bounds.start, corpus.offsets)]
        )
        return np.array([is_quoted(corpus, bounds), is_alone])

    def changed_sentences(self, original: "Trial") -> int:
        """Of the original's sentences, those that are not here once and word for word."""
        source, sentences = self.variant.source_sentence, len(original.variant.corpus)
        once = np.flatnonzero(np.bincount(source, minlength=sentences)[source] == 1)
        ours = arrow.take(self.sentence_texts, once)
        is_copy = pc.equal(ours, arrow.take(original.sentence_texts, source[once]))
        return sentences - int(arrow.to_numpy(is_copy).sum())


def run_trials(
    tagger: Tagger, testbed: Testbed, variants: Mapping[str, Variant]
) -> dict[str, Trial]:
    """The original's trial, and then each variant's."""
    test, options = testbed.test, testbed.options
    if not test.axis.tokens:
        raise InputError(f"{test.source.name} has no tokens, so there is nothing to test.")
    everything = {ORIGINAL: Variant.of(test), **variants}
    predictions = _tag_together(tagger, {name: v.corpus for name, v in everything.items()})
    original = Study.of(testbed, predictions[ORIGINAL]).scored
    trials = {ORIGINAL: Trial(everything[ORIGINAL], original)}
    # A model has one scheme, however badly a perturbation makes it follow it.
    options = replace(options, prediction_scheme=original.evaluation.schemes.predictions)
    for name, variant in variants.items():
        gold, axis = (
            replace(test.side, spans=variant.exact_spans(test)),
            Axis(variant.corpus.offsets),
        )
        evaluation = Evaluation.against(
            gold, predictions[name].annotation, axis, options, variant.corpus
        )
        trials[name] = Trial(variant, System(predictions[name], evaluation, original.respelled))
    return trials


def _tag_together(tagger: Tagger, corpora: Mapping[str, Corpus]) -> dict[str, Labelled]:
    """In one call, so that a sentence that several variants share is run once."""
    lengths = np.concatenate([np.diff(corpus.offsets) for corpus in corpora.values()])
    tokens = pa.concat_arrays([corpus.tokens for corpus in corpora.values()])
    tags = tagger.tag(Corpus(tokens, offsets_of(lengths))).tags
    parts = np.split(tags.codes, np.cumsum([len(corpus.tokens) for corpus in corpora.values()]))
    predictions = {}
    for (name, corpus), codes in zip(corpora.items(), parts[:-1], strict=True):
        place = tagger.name if name == ORIGINAL else f"{tagger.name} on {name}"
        origin = Origin(place, corpus.offsets)
        predictions[name] = Labelled(
            replace(tags, codes=codes, offsets=corpus.offsets, origin=origin)
        )
    return predictions
