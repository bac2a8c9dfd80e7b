"""A report as plain data. The JSON report is this, and every other format is drawn from it."""

from dataclasses import asdict
from typing import Any

from cascabel_metric._version import __version__
from cascabel_metric.analysis.confusion.data import confusion_data
from cascabel_metric.analysis.dimensions.slices import SIDES, bucket_errors, distribution
from cascabel_metric.analysis.dimensions.span_lists import inconsistent_labels, prototypes
from cascabel_metric.analysis.excerpts import first_errors
from cascabel_metric.analysis.measures.data import measures_data
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.system import System, input_data
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core.arrays import first_true
from cascabel_metric.core.decoding import Side
from cascabel_metric.core.matching import ERROR_TYPES
from cascabel_metric.core.options import Options
from cascabel_metric.core.scores import (
    average_f1s,
    diagnostics,
    label_scores,
    overall_scores,
    token_accuracy,
)


def report_data(study: Study, **measures: Any) -> dict[str, Any]:
    """The keywords ask for more measures, as `measures_data` takes them."""
    testbed, system = study.testbed, study.system
    test, training, options = testbed.test, testbed.training, testbed.options
    sources = [part.source for part in (test, training, system) if part]
    data: dict[str, Any] = {
        "version": __version__,
        "settings": {
            "test": test.source.name,
            "training": training and training.source.name,
            "prediction": system and system.source.name,
            **{k: list(v) if isinstance(v, tuple) else v for k, v in asdict(options).items()},
            "scheme": test.scheme,
            "prediction_scheme": system and system.evaluation.schemes.predictions,
            **_profile_settings(testbed),
            "objective": testbed.objective.name,
            "intervals": testbed.intervals,
            **testbed.resampling.settings(),
        },
        "findings": [finding.as_data() for finding in study.findings()],
        "data": test.size() | {"training": training and training.size()},
        "input": {
            "remarks": list(dict.fromkeys(remark for s in sources for remark in s.remarks)),
            "masked": test.masked,
            **_repairs("references", test.side, test.scheme),
            **(_repairs("training", training.side, training.scheme) if training else {}),
            **input_data(test, system),
        },
    }
    if system:
        evaluation = system.evaluation
        data["input"] |= _repairs(
            "predictions", evaluation.predictions, evaluation.schemes.predictions
        )
        data |= results_of(system, options) | _statistics(study)
        data |= confusion_data(study)
        data["examples"] = first_errors(test, evaluation)
    else:
        data["audit"] = study.audit.tables()
    return data | measures_data(study, **measures) | _profile(study)


def _profile_settings(testbed: Testbed) -> dict[str, Any]:
    lists = {"lexicon": testbed.untrained.lexicon, "gazetteer": testbed.untrained.gazetteer}
    return {
        "charlm_config": testbed.shape and asdict(testbed.shape),
        **{f"{name}_entries": each and len(each.entries) for name, each in lists.items()},
    }


def _profile(study: Study) -> dict[str, Any]:
    testbed = study.testbed
    return {
        "dimensions": list(distribution(study.dimensions)),
        "prototypes": list(prototypes(testbed.test.spans, testbed.columns)),
        "inconsistent_labels": list(inconsistent_labels(testbed.describer.exposure)),
    }


def _statistics(study: Study) -> dict[str, Any]:
    statistics, dimensions, match = study.statistics, study.dimensions, study.match
    return {
        "intervals": statistics.intervals(),
        "costs": {
            "errors": list(statistics.error_costs()),
            "labels": list(statistics.label_costs()),
        },
        "weak_slices": list(statistics.weak_slices()),
        "scores_by_dimension": {
            name: list(statistics.bucket_scores(side)) for side, name in enumerate(SIDES)
        },
        "error_profile": {
            name: list(bucket_errors(dimensions, match, side)) for side, name in enumerate(SIDES)
        },
    }


def _repairs(name: str, side: Side, scheme: str | None) -> dict[str, Any]:
    ill_formed = side.is_ill_formed(scheme)
    first = None
    if (span := first_true(ill_formed)) is not None:
        place = side.origin.of_position(int(side.spans.start[span]))
        first = {"place": place, "tags": side.tags_of(span)}
    return {
        f"repaired_{name}": int(ill_formed.sum()),
        f"first_repaired_{name}": first,
        f"merged_{name}": side.repeated,
    }


def results_of(system: System, options: Options) -> dict[str, Any]:
    counts = system.evaluation.tally.counts
    by_label = label_scores(counts, options.zero_division)
    return {
        "scores": {k: asdict(v) for k, v in overall_scores(counts, options.zero_division).items()},
        "averages": average_f1s(by_label.values(), options.zero_division),
        "token_accuracy": token_accuracy(counts),
        "labels": {label: vars(s) | {"support": s.support} for label, s in by_label.items()},
        "errors": {name: counts.errors[name] for name in ERROR_TYPES},
        "diagnostics": diagnostics(counts),
    }
