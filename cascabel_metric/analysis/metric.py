"""The metric: one flat dict of Python numbers, which any logger takes."""

from typing import Any, TypeAlias

from cascabel_metric.analysis.statistics.request import IntervalRequest
from cascabel_metric.core.evaluation import Evaluation, Tally
from cascabel_metric.core.matching import ERROR_TYPES
from cascabel_metric.core.options import Options
from cascabel_metric.core.scores import (
    Scores,
    average_f1s,
    diagnostics,
    label_scores,
    overall_scores,
    token_accuracy,
)
from cascabel_metric.formats.memory import read_annotation

Result: TypeAlias = dict[str, float | int]


def score(*, predictions: Any, references: Any, **options: Any) -> Result:
    """Scores predicted spans against reference spans, and counts the errors by type.

    Each side has one entry an example: its tags, as strings or ids, or its spans, as dicts with
    `start`, `end` and `label`. Lists, NumPy arrays, torch tensors, Arrow arrays and `Dataset`
    columns all work.

    Options:
        label_names: The tag of each id, as a list or a model's `id2label`.
        prediction_label_names: The same, where the predictions are numbered differently.
        label_map: Labels to rename, or to read as O where they map to None.
        labels: Score only these labels.
        scheme, prediction_scheme: What counts as well-formed, if it should not be inferred.
        repair: For ill-formed predicted spans: "conlleval" keeps them, "discard" drops them and
            "error" refuses them.
        zero_division: The value of a precision, recall or F1 with an empty denominator.
        threshold: Drop predicted spans with a lower `score`: one number, or one for each label.
        intervals: Add each score's 95% bootstrap interval as `<score>_low` and `<score>_high`, and
            `errors_<type>_mean` and `errors_<type>_sd`.
        resamples, seed: For those, by default 1000 and 0.
        resample_by: A value for each example, such as its document, to resample whole groups.

    >>> gold = [["B-PER", "I-PER", "B-LOC"]]
    >>> result = score(predictions=[["B-PER", "O", "B-LOC"]], references=gold)
    >>> result["strict_f1"], result["errors_overlap_missed"]
    (0.5, 1)
    """
    request, options = IntervalRequest.split_off(options)
    settings = Options.parse(options)
    gold = read_annotation(references, "references")
    predicted = read_annotation(predictions, "predictions")
    evaluation = Evaluation.of(gold, predicted, settings)
    return flat_result(evaluation.tally, settings) | request.keys(evaluation)


def flat_result(tally: Tally, options: Options) -> Result:
    counts, strict = tally.counts, tally.counts.strict
    by_label = label_scores(counts, options.zero_division)
    result: dict[str, float | int | None] = {}
    for name, scores in overall_scores(counts, options.zero_division).items():
        result |= _ratios(name, scores)
    result["token_accuracy"] = token_accuracy(counts)
    result |= average_f1s(by_label.values(), options.zero_division)
    result |= {
        "gold_spans": strict.gold,
        "predicted_spans": strict.predicted,
        "correct_spans": strict.tp,
    }
    result |= error_keys(tally)
    result |= diagnostics(counts)
    for label, scores in by_label.items():
        result |= _ratios(f"label_{label}", scores) | {f"label_{label}_support": scores.support}
    result["repaired_references"], result["repaired_predictions"] = tally.repairs(options)
    return {key: value for key, value in result.items() if value is not None}


def error_keys(tally: Tally) -> dict[str, int]:
    return {f"errors_{name}": tally.counts.errors[name] for name in ERROR_TYPES}


def _ratios(name: str, scores: Scores) -> Result:
    return {
        f"{name}_precision": scores.precision,
        f"{name}_recall": scores.recall,
        f"{name}_f1": scores.f1,
    }
