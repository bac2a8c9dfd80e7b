"""Arranges a report's rows for the templates. Every figure is the report's own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil, sqrt

from cascabel_metric.report import measures, wording
from cascabel_metric.report.data import Data, example_spans, interval
from cascabel_metric.report.terminal import rendered

_SHADES = 6


def percent(share: float | None, digits: int = 1) -> str:
    return wording.percent(share, digits)


def signed(share: float) -> str:
    """
    >>> signed(-0.031), signed(0.2), signed(-0.0001)
    ('−3.1', '+20.0', '0.0')
    """
    return "0.0" if round(100 * share, 1) == 0 else f"{100 * share:+.1f}".replace("-", "−")


def bounds(report: Data, *path: str) -> Sequence[float | None]:
    """The interval that the report holds there, if any."""
    return interval(report, *path) or (None, None)


def by_dimension(*tables: list[Data]) -> dict[str, list[Data]]:
    """Each dimension's buckets. Later tables add only the buckets that earlier ones lack."""
    found: dict[str, dict[str, Data]] = {}
    for row in (row for table in tables for row in table):
        found.setdefault(row["dimension"], {}).setdefault(row["bucket"], row)
    return {name: list(buckets.values()) for name, buckets in found.items()}


def heat_map(matrix: Data, most: int) -> Data:
    """The cells of the labels with the most mistakes, each shaded by its share of the largest."""
    labels = matrix["gold"][:-2]
    counts = {(pair["gold"], pair["predicted"]): pair["count"] for pair in matrix["pairs"]}
    mistakes: Counter[str] = Counter()
    largest = {True: 1, False: 1}
    for (gold, predicted), count in counts.items():
        largest[gold == predicted] = max(largest[gold == predicted], count)
        if gold != predicted:
            mistakes.update({gold: count, predicted: count})
    left_out = set(sorted(labels, key=mistakes.__getitem__, reverse=True)[most:])
    return {
        "gold": [name for name in matrix["gold"] if name not in left_out],
        "predicted": [name for name in matrix["predicted"] if name not in left_out],
        "left_out": len(left_out),
        "cells": {
            cell: (count, ceil(_SHADES * sqrt(count / largest[cell[0] == cell[1]])))
            for cell, count in counts.items()
        },
    }


def example_texts(finding: Data) -> list[str]:
    """The spans that a finding gives as examples."""
    texts = (span.get("text") for span in example_spans(finding))
    return list(dict.fromkeys(filter(None, texts)))


def largest(shifts: dict[str, int], most: int) -> list[tuple[str, int]]:
    moved = [(name, shift) for name, shift in shifts.items() if shift]
    return sorted(moved, key=lambda each: -abs(each[1]))[:most]


def other_measures(report: Data) -> str:
    """Those that the page does not draw, as the text report has them."""
    others = {key: each for key, each in report.get("measures", {}).items() if key != "confidence"}
    return rendered(measures.sections(report | {"measures": others})).strip()


def runs(report: Data) -> Iterator[tuple[str, Data]]:
    """A comparison's reports in the order of its ranking, named as in the sentence browser."""
    for row in report["comparison"]["ranking"]:
        own = (each for each in report["systems"] if each["settings"]["system"] == row["system"])
        for number, each in enumerate(own, 1):
            yield row["system"] + f", run {number}" * (row["runs"] > 1), each


def input_notes(report: Data) -> list[str]:
    """In a comparison, what holds for every run is said once."""
    named = runs(report) if "comparison" in report else [("", report)]
    notes = {name: list(wording.input_notes(each)) for name, each in named}
    first, *others = notes.values()
    shared = [note for note in first if all(note in own for own in others)]
    return shared + [
        f"{name}: {note}" for name, own in notes.items() for note in own if note not in shared
    ]
