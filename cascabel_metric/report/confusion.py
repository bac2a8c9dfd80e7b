"""The text report's sections on confusion and recurring mistakes."""

from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter

from rich.console import RenderableType
from rich.text import Text

from cascabel_metric.report.data import Data
from cascabel_metric.report.terminal import aligned, and_more, plain, section, table

_MOST_LABELS = 8
"""Beyond these, the matrix is wider than a terminal."""
_MOST_PAIRS = 6
_MOST_STRINGS = 5
_HEADING_ROOM = 64


def sections(report: Data) -> Iterator[RenderableType]:
    matrix = report["confusion"]["span"]
    if mistaken := [pair for pair in matrix["pairs"] if pair["gold"] != pair["predicted"]]:
        labels = matrix["gold"][:-2]
        if len(labels) <= _MOST_LABELS:
            yield section("Confusion of spans: gold down, predicted across", _matrix(matrix))
        if swaps := [p for p in mistaken if {p["gold"], p["predicted"]} <= set(labels)]:
            yield section(
                "Labels most often confused", _pairs(swaps), *and_more(swaps, _MOST_PAIRS)
            )
    if report["recurring_mistakes"]:
        yield section("Recurring mistakes", _recurring(report["recurring_mistakes"]))


def _matrix(matrix: Data) -> RenderableType:
    counts = {(pair["gold"], pair["predicted"]): pair["count"] for pair in matrix["pairs"]}

    def cell(gold: str, predicted: str) -> Text:
        if (gold, predicted) not in counts:
            return plain("·", "dim")
        return plain(f"{counts[gold, predicted]:,}", "green" if gold == predicted else "")

    *labels, _, _ = columns = matrix["predicted"]
    numbers = [""] * len(columns)
    headings = [*labels, "bounds", "missed"]
    if sum(max(len(heading), 5) + 1 for heading in headings) > _HEADING_ROOM:
        numbers[:-2] = headings[:-2] = [f"{number}" for number in range(1, len(labels) + 1)]
    rows = (
        [plain(f"{number} {gold}".lstrip()), *(cell(gold, predicted) for predicted in columns)]
        for number, gold in zip(numbers, matrix["gold"], strict=True)
    )
    return table(["", *(f"{heading}>" for heading in headings)], rows)


def _pairs(pairs: list[Data]) -> RenderableType:
    rows = (
        (
            f"{pair['gold']} taken for {pair['predicted']}",
            f"{pair['count']:,}",
            plain(f"± {pair['sd']:.1f}" if "sd" in pair else "", "dim"),
        )
        for pair in pairs[:_MOST_PAIRS]
    )
    return aligned(rows, right=1)


def _recurring(mistakes: list[Data]) -> RenderableType:
    return aligned(
        (kind.replace("_", " "), Text(" · ").join(map(_mistake, islice(rows, _MOST_STRINGS))))
        for kind, rows in groupby(mistakes, itemgetter("kind"))
    )


def _mistake(row: Data) -> Text:
    labels = " as ".join(label for label in (row["gold"], row["predicted"]) if label)
    return Text.assemble(
        plain(row["text"]), plain(f" {labels}".rstrip() + f" ×{row['count']:,}", "dim")
    )
