"""Errors with the words around them, as a report's plain data."""

from typing import Any

import numpy as np

from cascabel_metric.analysis.alignments import alignment_starts, describe
from cascabel_metric.core.arrays import Ints
from cascabel_metric.core.evaluation import Evaluation
from cascabel_metric.core.matching import Outcome
from cascabel_metric.core.split import Split


def first_errors(test: Split, evaluation: Evaluation) -> list[dict[str, Any]]:
    """The first error of each type."""
    match = evaluation.match
    starts = alignment_starts(match)
    of_each_type = (np.flatnonzero(match.outcome == o) for o in Outcome if o != Outcome.CORRECT)
    chosen = [found[starts[found].argmin()] for found in of_each_type if len(found)]
    return excerpts(test, evaluation, np.array(chosen, np.int64), words_around=4)


def excerpts(
    test: Split, evaluation: Evaluation, chosen: Ints, words_around: int
) -> list[dict[str, Any]]:
    corpus = test.corpus
    found = []
    for error in describe(evaluation, corpus, test.origin, chosen):
        first, last = corpus.offsets[error.example : error.example + 2].tolist()
        spans = error.gold + error.predicted
        start = max(min(span.start for span in spans) - words_around, 0)
        end = min(max(span.end for span in spans) + words_around, last - first)
        found.append(
            {
                "error_type": error.error_type,
                "example": error.example,
                "place": error.place,
                "gold": [dict(vars(span)) for span in error.gold],
                "predicted": [dict(vars(span)) for span in error.predicted],
                "words": corpus.tokens[first + start : first + end].to_pylist(),
                "first_word": start,
                "sentence_length": last - first,
            }
        )
    return found
