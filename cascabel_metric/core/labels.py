"""Which labels are the same: renaming, letter case, and one table for every side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from cascabel_metric.core.errors import InputError, Remedy, shown
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.styles import is_recognisable


def renaming(labels: Collection[str], label_map: Mapping[str, str | None]) -> dict[str, str | None]:
    """What each of one side's labels becomes.

    A key of `label_map` stands for its other spellings too, unless the side has the key itself.
    """
    loosely = {old.casefold(): new for old, new in label_map.items() if old not in labels}
    return {label: label_map.get(label, loosely.get(label.casefold(), label)) for label in labels}


def refuse_two_spellings(labels: Sequence[str], source: str) -> None:
    spelling: dict[str, str] = {}
    for label in labels:
        first = spelling.setdefault(label.casefold(), label)
        if first != label:
            raise InputError(
                f"{source}: one label is spelled both {shown(first)} and {shown(label)}.",
                Remedy("To merge them", "label_map", {label: first}),
            )


def refuse_tags_for_labels(chosen: Collection[str], sides: Sequence[Spans]) -> None:
    """`labels=["B-PER"]` would choose no span, and score 0."""
    known = {label.casefold() for side in sides for label in side.labels}
    for name in chosen:
        if is_recognisable(name) and name.casefold() not in known:
            raise InputError(
                f"labels has the tag {shown(name)}, but it chooses labels, such as 'PER'. To name "
                "ids, use label_names."
            )


def with_shared_labels(sides: Sequence[Spans], only: Collection[str] | None = None) -> list[Spans]:
    """The sides with one alphabetical table of labels, each spelled as its first side has it."""
    spelling: dict[str, str] = {}
    for side in sides:
        for label in side.labels:
            spelling.setdefault(label.casefold(), label)
    wanted = spelling.keys() if only is None else spelling.keys() & map(str.casefold, only)
    index = {folded: position for position, folded in enumerate(sorted(wanted))}
    labels = tuple(spelling[folded] for folded in index)
    return [
        side.relabelled([index.get(label.casefold(), -1) for label in side.labels], labels)
        for side in sides
    ]


def spelled_as(labels: Sequence[str], spans: Spans) -> Spans:
    """The spans, with any label that is among `labels` in another case spelled as it is there."""
    spelling = {label.casefold(): label for label in labels}
    return replace(spans, labels=tuple(spelling.get(own.casefold(), own) for own in spans.labels))
