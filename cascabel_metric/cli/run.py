"""From the command's flags to a report and an exit status."""

import shlex
import sys
from types import SimpleNamespace as Flags
from typing import Any

from cascabel_metric._version import __version__
from cascabel_metric.analysis.gates import Gates
from cascabel_metric.analysis.report_data import report_data
from cascabel_metric.analysis.sources import from_files
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.cli.output import check_output, deliver
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.formats.word_list import read_word_list
from cascabel_metric.report.terminal import inert

FAILED, BAD_INPUT = 1, 2

_AS_GIVEN = (
    *("scheme", "prediction_scheme", "repair", "placement", "group_by", "seed"),
    *("encoding", "word_column", "tag_column", "prediction_column", "span_group", "split"),
    *("offsets", "inclusive_ends"),
)


def run(flags: Flags) -> int:
    try:
        _check_combination(flags)
        inputs = (flags.gold, flags.training, flags.lexicon, flags.gazetteer)
        check_output(flags.output, [*inputs, *(flags.predictions or ())])
        gates = Gates.parse(flags.fail_under or (), flags.max_drop or ())
        report = _report(flags)
        deliver(report, flags.format_, flags.output)
        failures = gates.failures(report)
    except InputError as error:
        _say(error.describe(_as_flag))
        return BAD_INPUT
    for failure in failures:
        _say(failure)
    return FAILED if failures else 0


def _say(message: str) -> None:
    print(f"cascabel: {inert(message)}", file=sys.stderr)


def _check_combination(flags: Flags) -> None:
    """A flag that would have no effect is a mistake."""
    needs = {
        "model": ("stress", "device", "dtype", "trust_remote_code"),
        "stress": ("perturbations", "max_drop"),
    }
    for needed, names in needs.items():
        for name in names:
            if getattr(flags, name) and not getattr(flags, needed):
                raise InputError(f"--{name.replace('_', '-')} needs --{needed}.")
    if flags.stress and flags.predictions:
        raise InputError("--stress runs the model on new sentences. Leave out the predictions.")


def _report(flags: Flags) -> dict[str, Any]:
    options = _options(flags)
    files = from_files(flags.gold, flags.training, flags.predictions or (), options)
    testbed = Testbed.of(files[0].test, files[0].training, **options)
    run_options = {name: getattr(flags, name) for name in ("device", "dtype", "trust_remote_code")}
    if flags.stress:
        from cascabel_metric.analysis.stress import stress_testbed

        chosen = _comma_separated(flags.perturbations)
        return stress_testbed(flags.model, testbed, chosen, seed=flags.seed, **run_options).report()
    predictions = [each.prediction for each in files if each.prediction]
    studies = [Study.of(testbed, prediction) for prediction in predictions]
    if flags.model:
        studies.append(Study.of(testbed, _tagged(flags.model, testbed, run_options)))
    reports = list(map(report_data, studies or [Study.of(testbed, None)]))
    return reports[0] if len(reports) == 1 else {"version": __version__, "systems": reports}


def _tagged(model: str, testbed: Testbed, run_options: dict[str, Any]) -> Labelled:
    from cascabel_metric.stress.taggers import load_tagger

    words = testbed.test.source.corpus
    assert words is not None
    return Labelled(load_tagger(model, **run_options).tag(words).tags)


def _options(flags: Flags) -> dict[str, Any]:
    """The keywords of `Cascabel.from_files`."""
    as_given = {name: getattr(flags, name) for name in _AS_GIVEN}
    return as_given | {
        "lexicon": flags.lexicon and read_word_list(flags.lexicon, "lexicon", flags.encoding),
        "gazetteer": flags.gazetteer
        and read_word_list(flags.gazetteer, "gazetteer", flags.encoding),
        "shape": not flags.no_shape,
        "charlm_config": CharLMConfig(seed=flags.seed),
        "cache": not flags.no_cache,
        "label_map": dict(map(_renaming, flags.label_map or ())),
        "labels": _comma_separated(flags.labels),
        "label_names": _comma_separated(flags.label_names),
        "prediction_label_names": _comma_separated(flags.prediction_label_names),
    }


def _renaming(argument: str) -> tuple[str, str]:
    old, equals, new = argument.partition("=")
    if not equals or "=" in new:
        raise InputError(
            f"--label-map {shown(argument)} is not of the form A=B. Repeat the flag for each label."
        )
    return old, new.strip()


def _comma_separated(argument: str | None) -> list[str] | None:
    return None if argument is None else [name.strip() for name in argument.split(",")]


def _as_flag(option: str, value: object) -> str:
    flag = f"--{option.replace('_', '-')}"
    if value is True:
        return flag
    if isinstance(value, dict):
        ((old, new),) = value.items()
        value = f"{old}={new or ''}"
    elif isinstance(value, list):
        value = ",".join(value)
    return f"{flag} {shlex.quote(str(value))}"
