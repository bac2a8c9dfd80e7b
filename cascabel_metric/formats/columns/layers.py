"""How two columns of tags stand to each other: as different tasks, twins, or nested layers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cascabel_metric.core.annotations import Origin, SpanLists, Tags
from cascabel_metric.core.arrays import Ints, row_of
from cascabel_metric.core.errors import counted
from cascabel_metric.core.evaluation import Evaluation
from cascabel_metric.core.labels import with_shared_labels
from cascabel_metric.core.options import Options
from cascabel_metric.core.styles import OUTSIDE, infer_style

_CHUNKS = frozenset({"np", "vp", "pp", "advp", "adjp", "sbar", "prt", "nc", "vc", "pc"})
_ENOUGH_TO_TELL = 10
_DENSE = 0.7


def _label_of_tag(tags: Tags) -> dict[str, str]:
    marking = [name for name in tags.names if name not in OUTSIDE]
    style = infer_style(marking, None)
    return {name: parts.label.casefold() for name in marking if (parts := style.split(name))}


def are_chunks(tags: Tags) -> bool:
    labels = set(_label_of_tag(tags).values())
    return 2 * len(labels & _CHUNKS) > len(labels)


def are_twins(first: Tags, second: Tags) -> bool:
    """Whether they are of one task, unlike parts of speech beside entities."""
    ours, theirs = (set(_label_of_tag(tags).values()) for tags in (first, second))
    return bool(ours & theirs) or not ours or not theirs


def are_equal(first: Tags, second: Tags) -> bool:
    ours, theirs = _in_one_code([(tags, {n: n for n in tags.names}) for tags in (first, second)])
    return np.array_equal(ours, theirs)


def are_layers(outer: Tags, inner: Tags, *, is_likely: bool) -> bool:
    """Whether `inner` marks spans within those of `outer`, as in GermEval.

    A prediction mostly agrees with the gold, while an inner layer is sparser and mostly has
    another label. Unless the layout makes layers likely, a few tokens are too few to tell.
    """
    around, within = _in_one_code([(tags, _label_of_tag(tags)) for tags in (outer, inner)])
    marked = np.count_nonzero(within)
    nested = np.count_nonzero((within > 0) & (around > 0) & (within != around))
    if np.count_nonzero(around) > _DENSE * len(around) and not are_twins(outer, inner):
        return False  # another task's tags, which are on nearly every word
    if not is_likely and (marked < _ENOUGH_TO_TELL or not is_much_sparser(inner, outer)):
        return False
    return bool(2 * nested > marked and marked < np.count_nonzero(around))


def is_much_sparser(inner: Tags, outer: Tags) -> bool:
    around, within = _in_one_code([(tags, _label_of_tag(tags)) for tags in (outer, inner)])
    return bool(2 * np.count_nonzero(within) <= np.count_nonzero(around))


def _in_one_code(columns: Sequence[tuple[Tags, dict[str, str]]]) -> list[Ints]:
    """Each token's value in its column's mapping as a number, which is 0 where it has none."""
    code_of: dict[str | None, int] = {None: 0}
    return [
        np.array([*(code_of.setdefault(value.get(n), len(code_of)) for n in tags.names), 0])[
            tags.codes.clip(-1)
        ]
        for tags, value in columns
    ]


def merged(
    layers: Sequence[Tags], options: Options, *, is_gold: bool
) -> tuple[SpanLists, tuple[str, ...]]:
    """The spans of all the layers, and remarks. Renaming is left to those who read the spans."""
    outside = {tag: None for tag, label in options.label_map.items() if label is None}
    options = replace(options, label_map=outside, labels=None)
    if is_gold:
        options = replace(options, repair="conlleval", prediction_scheme=None)
    elif names := options.prediction_label_names:
        options = replace(options, label_names=names)
    decoded = [Evaluation.of(tags, tags, options) for tags in layers]
    spans = with_shared_labels([each.match.predicted for each in decoded], None)
    start, end, label = (
        np.concatenate([getattr(each, part) for each in spans])
        for part in ("start", "end", "label")
    )
    order = start.argsort(kind="stable")
    start, end, label = start[order], end[order], label[order]

    tokens = layers[0].origin
    first_token = tokens.offsets[row_of(start, tokens.offsets)]
    offsets = start.searchsorted(tokens.offsets)
    lists = SpanLists(
        start - first_token,
        end - first_token,
        label,
        spans[0].labels,
        offsets,
        Origin(tokens.name, offsets),
        "tokens",
    )
    ill_formed = sum(each.tally.repairs(options)[1] for each in decoded)
    fate = "dropped" if options.repair == "discard" else "read as conlleval would"
    remark = f"{tokens.name}: {counted(ill_formed, 'ill-formed span')} {fate}."
    return lists, (remark,) if ill_formed else ()
