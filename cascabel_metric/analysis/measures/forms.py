"""Surface-form scores, as WNUT-17 published them: finding one name ten times counts once."""

import numpy as np
import pyarrow as pa

from cascabel_metric.analysis.study import Study
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints, opens_run
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.counts import Hits
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.matching import Outcome
from cascabel_metric.core.scores import Scores
from cascabel_metric.core.spans import Spans

MAX_TOKENS = 5_000_000
MAX_TIMES_THE_CORPUS = 10
"""Raises `MAX_TOKENS` for a corpus that is merely large."""


def surface_scores(study: Study) -> Scores:
    """Over distinct pairs of text and label. One is correct if any span with it is."""
    match, corpus = study.match, study.testbed.test.corpus
    gold, predicted = _forms(corpus, match.gold), _forms(corpus, match.predicted)
    correct = gold[match.gold_outcome == Outcome.CORRECT]
    hits = Hits.of(*(int(opens_run(np.sort(forms)).sum()) for forms in (correct, predicted, gold)))
    return Scores.of(hits, study.testbed.options.zero_division)


def can_be_spelled(spans: Spans, corpus: Corpus) -> bool:
    """The texts of deeply nested spans grow with the square of their number."""
    return spans.bounds.total_length() <= max(MAX_TOKENS, MAX_TIMES_THE_CORPUS * len(corpus.tokens))


def texts_of(spans: Spans, corpus: Corpus) -> pa.Array:
    if not can_be_spelled(spans, corpus):
        raise InputError(
            f"The spans are nested so deeply that their texts have {spans.bounds.total_length():,} "
            f"tokens in all. The limit is {MAX_TOKENS:,}, or {MAX_TIMES_THE_CORPUS} times the "
            "corpus if that is more. Choose fewer spans with the option labels."
        )
    return corpus.span_texts(spans)


def _forms(corpus: Corpus, spans: Spans) -> Ints:
    _, text = arrow.distinct(texts_of(spans, corpus))
    return text * len(spans.labels) + spans.label
