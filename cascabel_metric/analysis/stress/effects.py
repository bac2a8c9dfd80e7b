"""What a perturbation did to a model: to its scores, and to single spans."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cascabel_metric.analysis.alignments import Span, describe
from cascabel_metric.analysis.stress.trials import Trial
from cascabel_metric.core.annotations import Origin
from cascabel_metric.core.arrays import Ints, row_of
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.matching import ERROR_TYPES
from cascabel_metric.core.objective import Objective
from cascabel_metric.core.resampling import Resampling, interval, resampled_sums
from cascabel_metric.core.scores import Scores, share
from cascabel_metric.stress.suite import ORIGINAL

_WORDS_AROUND_A_SPAN = 60
"""Whole sentences, but not a whole document again for each of its spans."""


@dataclass(frozen=True)
class Effect:
    """Scores are strict, and every difference is the perturbed figure minus the original."""

    changed_sentences: int
    changed_spans: int
    f1: float
    difference: float
    low: float
    high: float
    """With `low`, the difference's 95% interval."""
    changed_recall_before: float | None
    changed_recall: float | None
    """On the changed spans alone, and None without any."""
    broken: int
    mended: int
    error_shift: dict[str, int]


@dataclass(frozen=True)
class StressFlip:
    """A gold span that the model gets right on one side of a perturbation only."""

    perturbation: str
    label: str
    text: str
    perturbed_text: str
    error_type: str
    predicted: tuple[Span, ...]
    """With `error_type`, from the side where the model is wrong."""
    example: int
    place: str
    """With `example`, where the span is in the original."""
    context: str
    perturbed_context: str


def effects_of(
    trials: Mapping[str, Trial], resampling: Resampling, zero_division: float
) -> dict[str, Effect]:
    original = trials[ORIGINAL]
    sentences = len(original.variant.corpus)
    counts = np.stack([trial.counts_by_sentence(sentences) for trial in trials.values()], axis=1)
    correct, predicted, gold = resampled_sums(counts, resampling)
    resampled = dict(
        zip(trials, Objective().of(correct, predicted, gold, zero_division), strict=True)
    )
    return {
        name: _effect(
            original, trial, interval(resampled[name] - resampled[ORIGINAL]), zero_division
        )
        for name, trial in trials.items()
    }


def _effect(
    original: Trial, trial: Trial, bounds: tuple[float, float], zero_division: float
) -> Effect:
    before, after = (each.system.evaluation.tally.counts for each in (original, trial))
    f1_before, f1 = (Scores.of(counts.strict, zero_division).f1 for counts in (before, after))
    is_changed = trial.is_span_changed(original)
    changed = int(is_changed.sum())
    return Effect(
        changed_sentences=trial.changed_sentences(original),
        changed_spans=changed,
        f1=f1,
        difference=f1 - f1_before,
        low=bounds[0],
        high=bounds[1],
        changed_recall_before=share(int(original.is_correct[is_changed].sum()), changed),
        changed_recall=share(int(trial.is_correct[is_changed].sum()), changed),
        broken=len(_lost(original, trial)),
        mended=len(_lost(trial, original)),
        error_shift={name: after.errors[name] - before.errors[name] for name in ERROR_TYPES},
    )


def _lost(right: Trial, wrong: Trial) -> Ints:
    return np.flatnonzero(right.is_correct & ~wrong.is_correct)


def flips(
    name: str, original: Trial, trial: Trial, origin: Origin, *, broken: bool
) -> list[StressFlip]:
    """In reading order, the spans that the perturbation broke, or else those that it mended."""
    right, wrong = (original, trial) if broken else (trial, original)
    chosen = _lost(right, wrong)
    evaluation, corpus = wrong.system.evaluation, wrong.variant.corpus
    distinct, error_of_span = np.unique(
        evaluation.match.gold_alignment[chosen], return_inverse=True
    )
    errors = describe(evaluation, corpus, Origin(name, corpus.offsets), distinct)
    spans = original.system.evaluation.match.gold.take(chosen)
    examples = row_of(spans.start, original.variant.corpus.offsets)
    texts, contexts = _wording(original, chosen)
    perturbed_texts, perturbed_contexts = _wording(trial, chosen)
    return [
        StressFlip(
            perturbation=name,
            label=spans.labels[spans.label[i]],
            text=texts[i],
            perturbed_text=perturbed_texts[i],
            error_type=errors[error].error_type,
            predicted=errors[error].predicted,
            example=int(examples[i]),
            place=origin.of_position(int(spans.start[i])),
            context=contexts[i],
            perturbed_context=perturbed_contexts[i],
        )
        for i, error in enumerate(error_of_span.tolist())
    ]


def _wording(trial: Trial, chosen: Ints) -> tuple[list[str], list[str]]:
    """The text of each chosen span, and its sentence, with '…' where that goes on."""
    corpus, spans = trial.variant.corpus, trial.system.evaluation.match.gold.take(chosen)
    bounds = spans.bounds
    example = row_of(bounds.start, corpus.offsets)
    first, last = corpus.offsets[example], corpus.offsets[example + 1]
    around = Intervals(
        np.maximum(bounds.start - _WORDS_AROUND_A_SPAN, first),
        np.minimum(bounds.end + _WORDS_AROUND_A_SPAN, last),
    )
    contexts = [
        f"{'… ' if has_more_before else ''}{words}{' …' if has_more_after else ''}"
        for has_more_before, words, has_more_after in zip(
            first < around.start, corpus.texts(around).to_pylist(), around.end < last, strict=True
        )
    ]
    return corpus.span_texts(spans).to_pylist(), contexts
