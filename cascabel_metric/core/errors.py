"""The one exception for bad input, and the parts that its messages are made of."""

import reprlib
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60


class Remedy(NamedTuple):
    """An option that would mend the input. Each interface spells it in its own way."""

    purpose: str
    option: str
    value: object


def _as_keyword(option: str, value: object) -> str:
    return f"{option}={value!r}"


class InputError(ValueError):
    """Input that cannot be used. The message gives the place, the value and the remedy."""

    def __init__(self, problem: str, *remedies: Remedy) -> None:
        super().__init__(problem, *remedies)
        self.problem = problem
        self.remedies = remedies

    def describe(self, spell: Callable[[str, object], str]) -> str:
        """The message, with each remedy's option written by `spell`."""
        advice = (f"{r.purpose}, pass {spell(r.option, r.value)}." for r in self.remedies)
        return " ".join((self.problem, *advice))

    def __str__(self) -> str:
        return self.describe(_as_keyword)


def shown(value: object) -> str:
    """A user's value, short and with control characters escaped."""
    return _brief.repr(value)


def listed(values: Iterable[object], most: int = 6) -> str:
    """
    >>> listed("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    values = list(values)
    first = ", ".join(map(shown, values[:most]))
    return first if len(values) <= most else f"{first} and {len(values) - most} more"


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "tag"), counted(1200, "tag")
    ('1 tag', '1,200 tags')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_of(choices: Collection[str], option: str, value: object) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} is {shown(value)}, but must be one of {', '.join(choices)}.")
    return str(value)
