"""Looks things up in a report, for every format."""

from collections.abc import Iterator
from typing import Any, TypeAlias

Data: TypeAlias = dict[str, Any]
"""A report, or any record in one, as plain JSON."""


def interval(report: Data, *path: str) -> Any:
    """What the report's intervals hold there, or an empty tuple."""
    found = report["intervals"]
    for key in path:
        found = found and found.get(key)
    return found or ()


def example_spans(finding: Data) -> Iterator[Data]:
    """The span that each of a finding's examples is about."""
    for example in finding["examples"]:
        spans = example.get(finding["side"]) or example["gold"] + example["predicted"]
        yield next((span for span in spans if span["label"] == finding["label"]), spans[0])
