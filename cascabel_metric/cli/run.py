"""From the command's flags to a report and an exit status."""

import sys
from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path
from types import SimpleNamespace as Flags
from typing import TYPE_CHECKING, Any

from cascabel_metric.analysis.gates import Gates
from cascabel_metric.analysis.inputs.sources import from_files
from cascabel_metric.analysis.report_data import report_data
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.cli.keywords import as_flag, comma_separated, keywords_of, system_maps
from cascabel_metric.cli.output import Format, check_output, deliver, rendered
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError
from cascabel_metric.report.wording import inert

if TYPE_CHECKING:
    from cascabel_metric.analysis.comparison.result import Comparison
    from cascabel_metric.analysis.stress.result import StressTest

FAILED, BAD_INPUT = 1, 2

_MEASURES = ("beta", "min_recall", "iou", "semeval", "redaction", "ngrams")


def run(flags: Flags) -> int:
    try:
        _check_combination(flags)
        format_ = Format.chosen(flags.format_, flags.output, flags.table)
        runs = _runs(flags.predictions or ())
        inputs = (flags.gold, flags.training, flags.lexicon, flags.gazetteer)
        check_output(flags.output, [*inputs, *(path for _, path in runs)])
        gates = Gates.parse(flags.fail_under or (), flags.max_drop or ())
        result = _analysed(flags, runs)
        report = _report(result, flags)
        deliver(_rendered(result, report, format_, flags), flags.output)
        failures = gates.failures(report)
    except InputError as error:
        _say(error.describe(as_flag))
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


def _runs(arguments: Sequence[Path]) -> list[tuple[str, Path]]:
    """Each prediction with its system's name: by default, its path from the folder they share."""
    named = {}
    for argument in arguments:
        name, _, path = str(argument).partition("=")
        if path and not argument.exists():  # a file may have = in its own name
            named[argument] = name, Path(path)
    folders = [argument.parent.parts for argument in arguments if argument not in named]
    shared = len(commonprefix(folders))  # noqa: RUF071
    return [named.get(each, (str(Path(*each.parts[shared:])), each)) for each in arguments]


def _analysed(flags: Flags, runs: list[tuple[str, Path]]) -> "Study | Comparison | StressTest":
    options = keywords_of(flags)
    files = from_files(flags.gold, flags.training, [path for _, path in runs], options)
    testbed = Testbed.of(files[0].test, files[0].training, **options)
    run_options = {name: getattr(flags, name) for name in ("device", "dtype", "trust_remote_code")}
    if flags.stress:
        from cascabel_metric.analysis.stress.run import stress_testbed

        chosen = comma_separated(flags.perturbations)
        return stress_testbed(flags.model, testbed, chosen, **run_options)
    systems: dict[str, list[Labelled]] = {}
    for (name, _), file in zip(runs or [(str(flags.gold), flags.gold)], files, strict=True):
        if file.prediction:
            systems.setdefault(name, []).append(file.prediction)
    if flags.model:
        systems[flags.model] = [_tagged(flags.model, testbed, run_options)]
    predictions = [run for system in systems.values() for run in system]
    if len(predictions) < 2 and not flags.system_label_map:
        return Study.of(testbed, next(iter(predictions), None))
    from cascabel_metric.analysis.comparison.result import Comparison

    return Comparison(testbed, systems, system_maps(flags.system_label_map or (), systems))


def _report(result: "Study | Comparison | StressTest", flags: Flags) -> dict[str, Any]:
    measures = {name: value for name in _MEASURES if (value := getattr(flags, name)) is not None}
    if isinstance(result, Study):
        return report_data(result, **measures)
    if flags.table == "suspect_gold":
        measures["every_suspect"] = True
    return result.report(**measures)


def _rendered(result: Any, report: dict[str, Any], format_: Format, flags: Flags) -> str:
    if format_ is Format.HTML:
        from cascabel_metric.analysis.page.data import as_html

        return as_html(result, report, text=not flags.no_text)
    if flags.no_text:
        from cascabel_metric.analysis.textless import without_text

        report = without_text(report)
    return rendered(report, format_, flags.table, to_terminal=not flags.output)


def _tagged(model: str, testbed: Testbed, run_options: dict[str, Any]) -> Labelled:
    from cascabel_metric.stress.taggers import load_tagger

    words = testbed.test.source.corpus
    assert words is not None
    return Labelled(load_tagger(model, **run_options).tag(words).tags)
