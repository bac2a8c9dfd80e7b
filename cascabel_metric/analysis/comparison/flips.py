"""The gold spans that one system gets right and another does not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cascabel_metric.analysis.alignments import Alignment, Span, describe
from cascabel_metric.analysis.comparison.contenders import Contender
from cascabel_metric.analysis.study import Study
from cascabel_metric.core.arrays import Ints, row_of
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.matching import Outcome
from cascabel_metric.core.spans import Spans

_WORDS_AROUND = 80


@dataclass(frozen=True)
class Flip:
    text: str
    label: str
    error_type: str
    predicted: tuple[Span, ...]
    """With `error_type`, from the system that is wrong: from its first run that is."""
    example: int
    place: str
    context: str


def flips(right: Contender, wrong: Contender, most: int | None = None) -> list[Flip]:
    """In reading order."""
    spans = np.flatnonzero(right.is_right & ~wrong.is_right)[:most]
    runs = wrong.runs
    run = np.argmax([each.match.gold_outcome[spans] != Outcome.CORRECT for each in runs], axis=0)
    alignment = np.array([each.match.gold_alignment[spans] for each in runs])
    errors = described(runs, run, alignment[run, np.arange(len(spans))])
    test = runs[0].testbed.test
    gold = test.spans.take(spans)
    texts, around = test.corpus.span_texts(gold).to_pylist(), contexts(test.corpus, gold.start)
    return [
        Flip(text, gold.labels[label], e.error_type, e.predicted, e.example, e.place, context)
        for text, label, e, context in zip(texts, gold.label.tolist(), errors, around, strict=True)
    ]


def contexts(corpus: Corpus, positions: Ints) -> list[str]:
    """The sentence around each token, but not a whole document again for each of its spans."""
    example = row_of(positions, corpus.offsets)
    start = np.maximum(positions - _WORDS_AROUND, corpus.offsets[example])
    end = np.minimum(positions + _WORDS_AROUND, corpus.offsets[example + 1])
    texts: list[str] = corpus.span_texts(Spans(start, end, np.zeros_like(start), ("",))).to_pylist()
    return texts


def described(runs: Sequence[Study], run: Ints, alignment: Ints) -> list[Alignment]:
    """`alignment[i]` of `runs[run[i]]`, for each i."""
    found = {}
    for index in np.unique(run).tolist():
        study, chosen = runs[index], np.unique(alignment[run == index])
        test = study.testbed.test
        alignments = describe(study.scored.evaluation, test.corpus, test.origin, chosen)
        found[index] = dict(zip(chosen.tolist(), alignments, strict=True))
    return [found[r][a] for r, a in zip(run.tolist(), alignment.tolist(), strict=True)]
