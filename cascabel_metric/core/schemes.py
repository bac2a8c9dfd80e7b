"""Tagging schemes. All of them decode alike; they differ only in what is well-formed.

A span's *form* is all that a scheme can object to: how it opens and closes, and whether it
touches a span of its own label. So the number of spans of each form, which adds across batches,
is enough to name a side's scheme and to count its repairs.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from cascabel_metric.core.arrays import Bools, Ints


class Role(IntEnum):
    """What a tag does in a span. The low bit opens one and the high bit closes one."""

    INSIDE = 0
    BEGIN = 1
    END = 2
    SINGLE = 3


ROLE_OF_PREFIX = {
    **dict.fromkeys("IM", Role.INSIDE),
    **dict.fromkeys("B", Role.BEGIN),
    **dict.fromkeys("EL", Role.END),
    **dict.fromkeys("SUW", Role.SINGLE),
}

_FORMS = np.arange(64)
_FIRST, _LAST = _FORMS & 3, _FORMS >> 2 & 3
_FOLLOWS_SAME, _PRECEDES_SAME = (_FORMS & 16) > 0, (_FORMS & 32) > 0


def form_of(first: Ints, last: Ints, follows_same: Bools, precedes_same: Bools) -> Ints:
    """Packs the roles of each span's first and last tags, and its neighbours, into one number."""
    return first | last << 2 | follows_same.view(np.uint8) << 4 | precedes_same.view(np.uint8) << 5


_OPENS_BARE, _OPENS_B = _FIRST == Role.INSIDE, _FIRST == Role.BEGIN
_CLOSES_BARE, _CLOSES_E = _LAST == Role.INSIDE, _LAST == Role.END
_NO_OPENER, _NO_CLOSER = (_FIRST & Role.BEGIN) == 0, (_LAST & Role.END) == 0
_BRACKETED = (_FIRST == Role.SINGLE) | (_OPENS_B & _CLOSES_E)

WELL_FORMED: dict[str, Bools] = {
    "IO": _OPENS_BARE & _CLOSES_BARE,
    "IOB1": (_OPENS_BARE | (_OPENS_B & _FOLLOWS_SAME)) & _NO_CLOSER,
    "IOB2": _OPENS_B & _NO_CLOSER,
    "IOE1": _NO_OPENER & (_CLOSES_BARE | (_CLOSES_E & _PRECEDES_SAME)),
    "IOE2": _NO_OPENER & _CLOSES_E,
    "BIOES": _BRACKETED,
    "BILOU": _BRACKETED,
    "BMES": _BRACKETED,
    "token": _FIRST == Role.SINGLE,
}
"""For each scheme, whether it allows each form."""

SCHEME_NAMES = {name.casefold(): name for name in WELL_FORMED} | {
    "bio": "IOB2",
    "ioe": "IOE2",
    "iobes": "BIOES",
    "biluo": "BILOU",
    "bmeow": "BMES",
    "bmewo": "BMES",
}


@dataclass(frozen=True, eq=False)
class TagUsage:
    """How one side uses its tags: its prefixes, and how many spans have each form."""

    prefixes: frozenset[str] = frozenset()
    forms: Ints = field(default_factory=lambda: np.zeros_like(_FORMS))

    @classmethod
    def of(cls, prefixes: frozenset[str], forms: Ints) -> "TagUsage":
        return cls(prefixes, np.bincount(forms, minlength=len(_FORMS)))

    def __add__(self, other: "TagUsage") -> "TagUsage":
        return TagUsage(self.prefixes | other.prefixes, self.forms + other.forms)

    def ill_formed(self, scheme: str | None) -> int:
        return 0 if scheme is None else int(self.forms[~WELL_FORMED[scheme]].sum())

    def infer_scheme(self, of_references: str | None = None) -> str | None:
        """The scheme that these tags follow, or None where no tag marks a span.

        Predictions are read in the light of the references' scheme: a model that learned IOB2
        and emits mostly I- is making mistakes, not writing IOB1.
        """
        roles = {ROLE_OF_PREFIX[prefix] for prefix in self.prefixes}
        if not roles:
            return "IO" if self.forms.any() else None
        if roles == {Role.INSIDE}:
            return "IO" if of_references in (None, "token") else of_references
        if roles <= {Role.BEGIN, Role.INSIDE}:
            may_be_iob1 = of_references in (None, "IO", "IOB1")
            return "IOB1" if may_be_iob1 and self._most(_OPENS_BARE) else "IOB2"
        if roles <= {Role.INSIDE, Role.END}:
            may_be_ioe1 = of_references in (None, "IO", "IOE1")
            return "IOE1" if may_be_ioe1 and self._most(_CLOSES_BARE) else "IOE2"
        if self.prefixes & {"L", "U"}:
            return "BILOU"
        return "BMES" if self.prefixes & {"M", "W"} else "BIOES"

    def _most(self, forms: Bools) -> bool:
        return bool(2 * self.forms[forms].sum() > self.forms.sum())
