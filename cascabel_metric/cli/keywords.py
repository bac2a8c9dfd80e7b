"""The flags as the keywords of the Python interface, and back."""

import shlex
from collections.abc import Iterable
from types import SimpleNamespace as Flags
from typing import Any

from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.formats.word_list import read_word_list

_AS_GIVEN = (
    *("scheme", "prediction_scheme", "repair", "placement", "group_by", "seed"),
    *("encoding", "word_column", "tag_column", "prediction_column", "span_group", "split"),
    *("offsets", "inclusive_ends", "resamples", "resample_by", "objective"),
)


def keywords_of(flags: Flags) -> dict[str, Any]:
    """The keywords of `Cascabel.from_files`."""
    as_given = {name: getattr(flags, name) for name in _AS_GIVEN}
    return as_given | {
        "lexicon": flags.lexicon and read_word_list(flags.lexicon, "lexicon", flags.encoding),
        "gazetteer": flags.gazetteer
        and read_word_list(flags.gazetteer, "gazetteer", flags.encoding),
        "shape": not flags.no_shape,
        "charlm_config": CharLMConfig(seed=flags.seed),
        "cache": not flags.no_cache,
        "intervals": not flags.no_intervals,
        "threshold": _threshold(flags.threshold or []),
        "label_map": dict(map(_renaming, flags.label_map or ())),
        "labels": comma_separated(flags.labels),
        "label_names": comma_separated(flags.label_names),
        "prediction_label_names": comma_separated(flags.prediction_label_names),
    }


def _renaming(argument: str) -> tuple[str, str]:
    old, equals, new = argument.partition("=")
    if not equals or "=" in new:
        raise InputError(
            f"--label-map {shown(argument)} is not of the form A=B. Repeat the flag for each label."
        )
    return old, new.strip()


def system_maps(arguments: Iterable[str], names: Iterable[str]) -> dict[str, dict[str, str | None]]:
    maps: dict[str, dict[str, str | None]] = {}
    for argument in arguments:
        # Both names and labels may hold colons.
        name = max((n for n in names if argument.startswith(f"{n}:")), key=len, default=None)
        if name is None:
            raise InputError(
                f"--system-label-map {shown(argument)} must start with one of {listed(names)}."
            )
        old, new = _renaming(argument.removeprefix(f"{name}:"))
        maps.setdefault(name, {})[old] = new
    return maps


def _threshold(arguments: list[str]) -> float | dict[str, float] | None:
    try:
        by_label = {label: float(n) for label, _, n in (each.rpartition("=") for each in arguments)}
    except ValueError:
        by_label = {}
    if len(by_label) < len(arguments) or ("" in by_label and len(by_label) > 1):
        raise InputError(
            f"--threshold has {listed(arguments)}. Give one number, or LABEL=N for each."
        )
    return by_label.get("", by_label or None)


def comma_separated(argument: str | None) -> list[str] | None:
    return None if argument is None else [name.strip() for name in argument.split(",")]


def as_flag(option: str, value: object) -> str:
    flag = f"--{option.replace('_', '-')}"
    if value is True:
        return flag
    if isinstance(value, dict):
        ((old, new),) = value.items()
        value = f"{old}={new or ''}"
    elif isinstance(value, list):
        value = ",".join(value)
    return f"{flag} {shlex.quote(str(value))}"
