"""What the sentence browser reads.

`texts` holds versions of the test set, each with its gold spans: the original, and then any
perturbed ones. Each of the `runs` is a set of predictions for one text, with their alignments.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from cascabel_metric.analysis.comparison.contenders import Contender
from cascabel_metric.analysis.dimensions.slices import GOLD, PREDICTED
from cascabel_metric.analysis.page.columns import Sentences, attributes
from cascabel_metric.analysis.stress.trials import Trial
from cascabel_metric.analysis.study import Study
from cascabel_metric.core.arrays import Bools, row_of
from cascabel_metric.core.matching import Match, Outcome
from cascabel_metric.report.data import Data
from cascabel_metric.stress.suite import ORIGINAL


def of_study(study: Study, has_text: bool, name: str = "prediction") -> Data:
    runs = [_described_run(study, has_text, name)] if study.system else []
    return _on_test_set(study, has_text, runs)


def of_comparison(contenders: Sequence[Contender], has_text: bool) -> Data:
    runs = [
        _described_run(study, has_text, each.name)
        | {"name": each.name + f", run {number}" * (len(each.runs) > 1)}
        | {"right": _flags(each.is_right)}
        for each in contenders
        for number, study in enumerate(each.runs, 1)
    ]
    return _on_test_set(contenders[0].runs[0], has_text, runs)


def of_trials(study: Study, trials: Mapping[str, Trial], has_text: bool) -> Data:
    """Of a perturbed text, only the sentences with a broken or mended span are kept."""
    data = of_study(study, has_text, ORIGINAL)
    for name, trial in trials.items():
        if name != ORIGINAL:
            corpus, match = trial.variant.corpus, trial.system.evaluation.match
            flipped = match.gold.start[trial.is_correct != trials[ORIGINAL].is_correct]
            kept = np.bincount(row_of(flipped, corpus.offsets), minlength=len(corpus)) > 0
            sentences = Sentences(corpus, has_text)
            data["runs"].append(_run(name, sentences, match) | {"text": len(data["texts"])})
            data["texts"].append(sentences.data(kept) | {"gold": sentences.spans(match.gold)})
    return data


def _on_test_set(study: Study, has_text: bool, runs: list[Data]) -> Data:
    test = study.testbed.test
    sentences = Sentences(test.corpus, has_text)
    gold = sentences.spans(test.spans)
    gold["attributes"] = attributes(study.dimensions, GOLD, study.testbed.columns)
    # Without the text there are no places either: a document's name may say whom it is about.
    places = map(test.origin.of_example, range(len(test.corpus) * has_text))
    return {
        "texts": [sentences.data() | {"gold": gold}],
        "places": [place.removeprefix(f"{test.source.name}, ") for place in places],
        "runs": runs,
    }


def _described_run(study: Study, has_text: bool, name: str) -> Data:
    run = _run(name, Sentences(study.testbed.test.corpus, has_text), study.match)
    run["predicted"]["attributes"] = attributes(
        study.dimensions, PREDICTED, study.predicted_columns
    )
    return run


def _run(name: str, sentences: Sentences, match: Match) -> Data:
    return {
        "name": name,
        "system": name,
        "text": 0,
        "predicted": sentences.spans(match.predicted),
        "alignment_step": {
            "gold": np.diff(match.gold_alignment, prepend=0).tolist(),
            "predicted": np.diff(match.predicted_alignment, prepend=0).tolist(),
        },
        "outcome": match.outcome.tolist(),
        "right": _flags(match.gold_outcome == Outcome.CORRECT),
    }


def _flags(values: Bools) -> list[int]:
    return list(map(int, values.tolist()))
