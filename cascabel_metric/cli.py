"""The `cascabel` command."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cascabel_metric._version import __version__

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cascabel {__version__}")
        raise typer.Exit


@app.command(no_args_is_help=True)
def cascabel(
    gold: Annotated[Path, Argument(help="The reference: a word and its tag a line.")],
    predictions: Annotated[
        list[Path] | None,
        Argument(help="Leave out if GOLD's last column holds them."),
    ] = None,
    training: Annotated[Path | None, Option(metavar="FILE", help="The training data.")] = None,
    lexicon: Annotated[
        Path | None, Option(metavar="FILE", help="Ordinary words, one a line.")
    ] = None,
    gazetteer: Annotated[
        Path | None, Option(metavar="FILE", help="Known names, one a line.")
    ] = None,
    no_shape: Annotated[bool, Option("--no-shape", help="Train no character models.")] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither reuse nor keep their weights.")
    ] = False,
    format_: Annotated[
        Format | None,
        Option(
            "--format",
            "-f",
            case_sensitive=False,
            help="By default, the output's extension or text.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the report here.")
    ] = None,
    label_map: Annotated[
        list[str] | None,
        Option(metavar="A=B", help="Read label A as B, or as O with 'A='. May be repeated."),
    ] = None,
    labels: Annotated[str | None, Option(metavar="A,B", help="Score only these labels.")] = None,
    label_names: Annotated[
        str | None, Option(metavar="O,B-X,...", help="The tag of each id, for files of ids.")
    ] = None,
    prediction_label_names: Annotated[
        str | None, Option(metavar="O,B-X,...", help="The same, if the predictions' ids differ.")
    ] = None,
    scheme: Annotated[
        str | None,
        Option(metavar="NAME", help="IO, IOB1, IOB2, IOE1, IOE2, BIOES, BILOU, BMES or token."),
    ] = None,
    prediction_scheme: Annotated[
        str | None, Option(metavar="NAME", help="The same, if the predictions' scheme differs.")
    ] = None,
    repair: Annotated[
        str,
        Option(
            metavar="HOW",
            help="For ill-formed predicted spans: conlleval, discard or error.",
        ),
    ] = "conlleval",
    word_column: Annotated[
        int | None, Option(metavar="N", help="The column of the words, from 1.")
    ] = None,
    tag_column: Annotated[
        int | None, Option(metavar="N", help="The column of the gold tags.")
    ] = None,
    prediction_column: Annotated[
        int | None, Option(metavar="N", help="The column of the predicted tags.")
    ] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="Of every input file.")] = "utf-8",
    _version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Score predicted spans against gold ones, and say what kinds of error they make.

    GOLD alone, or with --training, gives a profile of the dataset.
    """
    # Imported here, so that --help does not wait for NumPy and Arrow.
    from cascabel_metric.analysis.report_data import report_data
    from cascabel_metric.analysis.sources import ColumnChoice, from_column_files
    from cascabel_metric.analysis.study import Study
    from cascabel_metric.analysis.testbed import Testbed
    from cascabel_metric.core.errors import InputError
    from cascabel_metric.formats.word_list import read_word_list
    from cascabel_metric.report.terminal import inert

    try:
        _refuse_to_overwrite(output, [gold, training, lexicon, gazetteer, *(predictions or ())])
        options: dict[str, Any] = {
            "label_map": dict(map(_renaming, label_map or ())),
            "labels": _comma_separated(labels),
            "label_names": _comma_separated(label_names),
            "prediction_label_names": _comma_separated(prediction_label_names),
            "scheme": scheme,
            "prediction_scheme": prediction_scheme,
            "repair": repair,
            "lexicon": lexicon and read_word_list(lexicon, "lexicon", encoding),
            "gazetteer": gazetteer and read_word_list(gazetteer, "gazetteer", encoding),
            "shape": not no_shape,
            "cache": not no_cache,
        }
        columns = ColumnChoice(word_column, tag_column, prediction_column)
        systems = from_column_files(gold, training, predictions or (), encoding, columns)
        testbed = Testbed.of(systems[0].test, systems[0].training, **options)
        studies = [Study.of(testbed, system.prediction) for system in systems]
        reports = list(map(report_data, studies))
    except InputError as error:
        print(f"cascabel: {inert(error.describe(_as_flag))}", file=sys.stderr)
        raise typer.Exit(2) from None
    if format_ is None:
        format_ = Format.JSON if output and output.suffix.lower() == ".json" else Format.TEXT
    _deliver(_rendered(reports, format_, to_terminal=not output and sys.stdout.isatty()), output)


def _renaming(argument: str) -> tuple[str, str]:
    old, equals, new = argument.partition("=")
    if not equals or "=" in new:
        raise typer.BadParameter(
            f"{argument!r} is not of the form A=B. Repeat the flag for each label.",
            param_hint="--label-map",
        )
    return old, new.strip()


def _comma_separated(argument: str | None) -> list[str] | None:
    return None if argument is None else [name.strip() for name in argument.split(",")]


def _as_flag(option: str, value: object) -> str:
    if isinstance(value, dict):
        ((old, new),) = value.items()
        value = f"{old}={new or ''}"
    elif isinstance(value, list):
        value = ",".join(value)
    return f"--{option.replace('_', '-')} {shlex.quote(str(value))}"


def _refuse_to_overwrite(output: Path | None, inputs: Sequence[Path | None]) -> None:
    if output and output.is_file() and any(p and p.exists() and output.samefile(p) for p in inputs):
        raise typer.BadParameter(f"{str(output)!r} is one of the inputs.", param_hint="--output")


def _rendered(reports: list[dict[str, Any]], format_: Format, to_terminal: bool) -> str:
    if format_ is Format.JSON:
        data = reports[0] if len(reports) == 1 else {"version": __version__, "systems": reports}
        return json.dumps(data, indent=2) + "\n"
    from cascabel_metric.report.text import as_text

    width = min(shutil.get_terminal_size().columns, 100) if to_terminal else 100
    colour = to_terminal and not os.environ.get("NO_COLOR")
    return "\n\n".join(as_text(report, width, colour) for report in reports)


def _deliver(text: str, output: Path | None) -> None:
    from cascabel_metric.formats.text import write_file

    try:
        if output:
            write_file(output, text.encode())
        else:
            sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "replace"))
            sys.stdout.flush()
    except BrokenPipeError:
        raise  # as under `| head`: Typer ends quietly
    except OSError as error:
        print(
            f"cascabel: {output or 'the report'} cannot be written: {error.strerror}.",
            file=sys.stderr,
        )
        raise typer.Exit(2) from None


def main() -> None:
    app(prog_name="cascabel")
