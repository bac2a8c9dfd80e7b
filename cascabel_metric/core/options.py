"""The options that every interface takes, checked once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import partial
from numbers import Real
from typing import Any

from cascabel_metric.core.errors import InputError, listed, one_of, shown
from cascabel_metric.core.schemes import SCHEME_NAMES, WELL_FORMED
from cascabel_metric.core.styles import ID
from cascabel_metric.core.thresholds import Threshold, parse_threshold

REPAIRS = ("conlleval", "discard", "error")
PLACEMENTS = ("ordered", "everywhere")


@dataclass(frozen=True)
class Options:
    label_names: tuple[str, ...] | None = None
    prediction_label_names: tuple[str, ...] | None = None
    label_map: Mapping[str, str | None] = field(default_factory=dict)
    labels: tuple[str, ...] | None = None
    scheme: str | None = None
    prediction_scheme: str | None = None
    repair: str = "conlleval"
    zero_division: float = 0.0
    threshold: Threshold | None = None
    placement: str = "ordered"

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Options":
        """Checks users' keywords. None stands for the default."""
        known = [option.name for option in fields(cls)]
        for name in given.keys() - known:
            close = get_close_matches(name, known, n=1)
            hint = (
                f"Did you mean {close[0]}?" if close else f"Those of score are {', '.join(known)}."
            )
            raise InputError(f"{shown(name)} is not one of the options. {hint}")
        return cls(**{k: _PARSERS[k](k, value) for k, value in given.items() if value is not None})


def _names(option: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        names = tuple(value)
        if names and all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
    raise InputError(f"{option} must be a list of strings, not {shown(value)}.")


def _names_by_id(option: str, value: Any) -> tuple[str, ...]:
    """From a list, a `ClassLabel`, or a model's `id2label`, whose keys JSON turns to strings."""
    if isinstance(value, Mapping):
        by_id = {str(key): name for key, name in value.items()}
        if by_id.keys() != set(map(str, range(len(by_id)))):
            raise InputError(
                f"{option} has the keys {listed(value)}, but must map the ids 0, 1, 2 and so on "
                "to tags, as a model's id2label does."
            )
        value = [by_id[str(id_)] for id_ in range(len(by_id))]
    elif isinstance(value, set | frozenset):
        raise InputError(f"{option} is a set, which has no order. Give a list, in order of id.")
    names = _names(option, value if isinstance(value, Iterable) else getattr(value, "names", value))
    if all(name.startswith("LABEL_") and ID.fullmatch(name) for name in names):
        raise InputError(
            f"{option} holds {listed(names, 2)}, the placeholders of a model without id2label. "
            "Give the tags that it was trained on, such as 'O' and 'B-PER'."
        )
    return names


def _label_map(option: str, value: Any) -> dict[str, str | None]:
    if not isinstance(value, Mapping) or not all(
        isinstance(old, str) and isinstance(new, str | None) for old, new in value.items()
    ):
        raise InputError(
            f"{option} must map labels to new labels or to None, as in "
            f"{{'PER': 'person', 'MISC': None}}, not {shown(value)}."
        )
    return {old.strip(): None if new in ("", "O") else new for old, new in value.items()}


def _scheme(option: str, value: Any) -> str:
    # seqeval's users pass its classes, such as seqeval.scheme.IOB2.
    name = str(getattr(value, "__name__", value)).casefold()
    if name not in SCHEME_NAMES:
        raise InputError(
            f"{option} is {shown(value)}, but must be one of {', '.join(WELL_FORMED)}."
        )
    return SCHEME_NAMES[name]


def _zero_division(option: str, value: Any) -> float:
    if not isinstance(value, Real) or float(value) < 0 or float(value) > 1:
        raise InputError(f"{option} is {shown(value)}, but must be a number from 0 to 1, or NaN.")
    return float(value)


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "label_names": _names_by_id,
    "prediction_label_names": _names_by_id,
    "label_map": _label_map,
    "labels": _names,
    "scheme": _scheme,
    "prediction_scheme": _scheme,
    "repair": partial(one_of, REPAIRS),
    "placement": partial(one_of, PLACEMENTS),
    "zero_division": _zero_division,
    "threshold": parse_threshold,
}
