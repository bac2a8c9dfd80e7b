"""Where a report goes, and in which format."""

import json
import os
import shutil
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any

from cascabel_metric.core.errors import InputError

_BRAT_PAIR = (".ann", ".txt")


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def check_output(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Before the work, which may take minutes."""
    if output is None:
        return
    if any(path and _is_part_of(output, path) for path in inputs):
        raise InputError(f"{output} is one of the inputs, or in one. Give --output another name.")
    if output.is_dir() or not output.resolve().parent.is_dir():
        raise InputError(f"{output} cannot be written: give a file in a folder that exists.")


def _is_part_of(output: Path, input_: Path) -> bool:
    if input_.is_dir():
        return output.resolve().is_relative_to(input_.resolve())
    files = [input_]
    if input_.suffix in _BRAT_PAIR and input_.with_suffix(".ann").exists():
        files = [input_.with_suffix(suffix) for suffix in _BRAT_PAIR]
    return output.is_file() and any(file.exists() and output.samefile(file) for file in files)


def deliver(report: dict[str, Any], format_: Format | None, output: Path | None) -> None:
    from cascabel_metric.formats.text import write_file

    if format_ is None:
        format_ = Format.JSON if output and output.suffix.lower() == ".json" else Format.TEXT
    text = _rendered(report, format_, to_terminal=not output and sys.stdout.isatty())
    try:
        if output:
            write_file(output, text.encode())
        else:
            sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "replace"))
            sys.stdout.flush()
    except BrokenPipeError:
        raise  # as under `| head`: Typer ends quietly
    except OSError as error:
        raise InputError(f"{output or 'The report'} cannot be written: {error.strerror}.") from None


def _rendered(report: dict[str, Any], format_: Format, to_terminal: bool) -> str:
    if format_ is Format.JSON:
        return json.dumps(report, indent=2) + "\n"
    from cascabel_metric.report import stress, text

    width = min(shutil.get_terminal_size().columns, 100) if to_terminal else 100
    colour = to_terminal and not os.environ.get("NO_COLOR")
    as_text = stress.as_text if "perturbations" in report else text.as_text
    return "\n\n".join(as_text(each, width, colour) for each in report.get("systems", [report]))
