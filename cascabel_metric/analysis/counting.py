"""`score` in three steps, for examples that are spread over processes or machines.

Between the steps the counts are plain data. They have the same keys and types whatever the
examples, and no list is ever empty, so Arrow infers one schema for all of them.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from cascabel_metric.analysis.metric import Result, flat_result
from cascabel_metric.analysis.pieces import SIDES, infers_what_to_repair
from cascabel_metric.core.annotations import Tags
from cascabel_metric.core.counts import Counts, Hits, HitsByLabel
from cascabel_metric.core.errors import InputError, Remedy, shown
from cascabel_metric.core.evaluation import Evaluation, Tally
from cascabel_metric.core.labels import refuse_two_spellings
from cascabel_metric.core.matching import ERROR_TYPES
from cascabel_metric.core.options import Options
from cascabel_metric.core.schemes import TagUsage
from cascabel_metric.core.styles import OUTSIDE, infer_style
from cascabel_metric.formats.memory import read_annotation

FORMAT = 1
_NUMBERS = [field.name for field in fields(Counts) if field.type is int]


def count(*, predictions: Any, references: Any, **options: Any) -> dict[str, Any]:
    """Counts one batch. The input and the options are those of `score`, without intervals.

    >>> first = count(predictions=[["B-PER", "O"]], references=[["B-PER", "O"]])
    >>> second = count(predictions=[["O"]], references=[["B-LOC"]])
    >>> score_counts(merge_counts([first, second]))["strict_recall"]
    0.5
    """
    settings = Options.parse(options)
    require_scheme(settings, "In counts that are to be merged")
    gold, predicted = map(read_annotation, (references, predictions), SIDES)
    evaluation = Evaluation.of(gold, predicted, settings)
    styles = (
        _style(evaluation.references.tags, settings.scheme, settings),
        _style(
            evaluation.predictions.tags, settings.prediction_scheme or settings.scheme, settings
        ),
    )
    # Shards may number their tags differently.
    shared = {name: v for name, v in asdict(settings).items() if not name.endswith("label_names")}
    return _Part(evaluation.tally, json.dumps(shared, sort_keys=True), styles).plain()


def merge_counts(counts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Adds up results of `count` or of `merge_counts`, in any order, reading one at a time."""
    parts = map(_Part.read, [counts] if isinstance(counts, Mapping) else counts)
    if (first := next(parts, None)) is None:
        raise InputError("There are no counts to merge. Give at least one result of count.")
    return reduce(add, parts, first).plain()


def score_counts(counts: Mapping[str, Any]) -> Result:
    """What `score` gives for all the examples that were counted, with the options of `count`."""
    part = _Part.read(counts)
    return flat_result(part.tally, Options.parse(json.loads(part.options)))


def require_scheme(options: Options, where: str) -> None:
    if infers_what_to_repair(options):
        raise InputError(
            f"{where}, repair={options.repair!r} cannot infer the scheme: one batch is too little "
            "to go by.",
            Remedy("To name it", "scheme", "IOB2"),
        )


def _style(tags: Tags | None, scheme: str | None, options: Options) -> str:
    """How a batch's tags were read, or nothing where none of them marks a span."""
    names = tags.names if tags else ()
    marking = [n for n in names if n not in OUTSIDE and options.label_map.get(n, n) is not None]
    return infer_style(marking, scheme).description if marking else ""


@dataclass(frozen=True)
class _Part:
    """A tally, and what another must share with it for their sum to be the whole's."""

    tally: Tally
    options: str
    styles: tuple[str, ...]

    def __add__(self, other: "_Part") -> "_Part":
        if self.options != other.options:
            ours, theirs = json.loads(self.options), json.loads(other.options)
            name = next(name for name in ours if repr(ours[name]) != repr(theirs.get(name)))
            raise InputError(
                f"Some counts were made with {name}={shown(ours[name])} and others with "
                f"{shown(theirs.get(name))}. Give every call of count the same options."
            )
        styles = tuple(map(_shared_style, SIDES, self.styles, other.styles))
        hits = (*self.tally.counts.by_label.items(), *other.tally.counts.by_label.items())
        refuse_two_spellings([label for label, each in hits if each.gold], "references")
        return _Part(self.tally + other.tally, self.options, styles)

    def plain(self) -> dict[str, Any]:
        counts, usages = self.tally.counts, (self.tally.references, self.tally.predictions)
        hits = [("boundary", counts.boundary), ("token", counts.token), *counts.by_label.items()]
        return {
            "format": FORMAT,
            "options": self.options,
            "hits": [{"name": name, **vars(each)} for name, each in hits],
            "errors": {name: counts.errors[name] for name in ERROR_TYPES},
            **{name: int(getattr(counts, name)) for name in _NUMBERS},
            "sides": [
                {"style": style, "prefixes": "".join(sorted(u.prefixes)), "forms": u.forms.tolist()}
                for style, u in zip(self.styles, usages, strict=True)
            ],
        }

    @classmethod
    def read(cls, plain: Any) -> "_Part":
        """Lists and ints may have become NumPy's on the way."""
        if not isinstance(plain, Mapping) or "hits" not in plain or plain.get("format") != FORMAT:
            raise InputError(
                f"{shown(plain)} is not a result of count, or comes from another version. "
                "To score several results, pass them to merge_counts first."
            )
        (_, boundary), (_, token), *by_label = (
            (each["name"], Hits(int(each["tp"]), int(each["fp"]), int(each["fn"])))
            for each in plain["hits"]
        )
        errors = +Counter({name: int(plain["errors"][name]) for name in ERROR_TYPES})
        numbers = {name: int(plain[name]) for name in _NUMBERS}
        counts = Counts(HitsByLabel(by_label), boundary, token, errors, **numbers)
        sides = plain["sides"]
        usages = (TagUsage(frozenset(s["prefixes"]), np.array(s["forms"], np.int64)) for s in sides)
        return cls(Tally(counts, *usages), plain["options"], tuple(s["style"] for s in sides))


def _shared_style(side: str, ours: str, theirs: str) -> str:
    if ours and theirs and ours != theirs:
        raise InputError(
            f"In some batches of {side} the tags {ours}, and in others they {theirs}. Write all "
            "of them in one style, or give ids and label_names."
        )
    return ours or theirs
