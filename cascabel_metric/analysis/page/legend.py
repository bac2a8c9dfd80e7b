"""A tiny example of each outcome, aligned by the same matcher as any other sentence."""

from functools import cache

from cascabel_metric.analysis.inputs.sources import from_lists
from cascabel_metric.analysis.page.runs import of_study
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.report.data import Data

# The words, the gold and the prediction, in the order of `Outcome`.
_EXAMPLES = (
    ("in Lisbon", "O B-LOC", "O B-LOC"),
    ("in Lisbon", "O B-LOC", "O O"),
    ("in winter", "O O", "O B-LOC"),
    ("in Florence", "O B-LOC", "O B-PER"),
    ("Lisbon , Portugal", "B-LOC O B-LOC", "B-LOC I-LOC I-LOC"),
    ("Trinidad and Tobago", "B-LOC I-LOC I-LOC", "B-LOC O B-LOC"),
    ("Durban Cape Town", "B-LOC B-LOC I-LOC", "B-LOC I-LOC B-LOC"),
    ("Lake Geneva", "B-LOC I-LOC", "O B-LOC"),
    ("sunny Lisbon", "O B-LOC", "B-LOC I-LOC"),
    ("Lake Geneva shore", "B-LOC I-LOC O", "O B-LOC I-LOC"),
)


@cache
def legend() -> Data:
    test = [(words.split(), gold.split()) for words, gold, _ in _EXAMPLES]
    sources = from_lists(test, None, [predicted.split() for _, _, predicted in _EXAMPLES])
    return of_study(Study.of(Testbed.of(sources.test, None), sources.prediction), has_text=True)
