"""URL fragments that show the sentences behind a figure. scripts/view.js reads them."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode


def to(conditions: Iterable[Mapping[str, str]] = (), **filters: Any) -> str:
    """
    >>> to([{"dimension": "length", "bucket": "6+"}], side="gold", label=None)
    '#side=gold&by.length=6%2B'
    """
    pairs = [(key, value) for key, value in filters.items() if value is not None]
    pairs += [(f"by.{each['dimension']}", each["bucket"]) for each in conditions]
    return f"#{urlencode(pairs, errors='replace')}"


def to_finding(finding: Mapping[str, Any]) -> str | None:
    kind, conditions = finding["kind"], finding["conditions"]
    if kind == "perturbation" and conditions:
        return to(system=conditions[0]["bucket"], change="broken")
    if kind == "error_type":
        return to(type=finding["error_type"])
    if conditions or finding["label"]:
        return to(conditions, side=finding["side"], label=finding["label"])
    return None


def to_cell(matrix: Mapping[str, Any], gold: str, predicted: str) -> str:
    """Of the spans' confusion matrix, whose last two rows and columns are margins."""
    other_bounds, spurious = matrix["gold"][-2:]
    missed = matrix["predicted"][-1]
    if gold in (other_bounds, spurious):
        return to(
            type="spurious" if gold == spurious else "bounds", side="predicted", label=predicted
        )
    outcome = {gold: "correct", other_bounds: "bounds", missed: "missed"}.get(predicted, "type")
    taken_for = predicted if outcome == "type" else None
    return to(type=outcome, side="gold", label=gold, taken_for=taken_for)


def to_difference(row: Mapping[str, Any]) -> str:
    """The flips that tipped a slice, or the errors of a type in the system with more."""
    system, baseline, is_up = row["system"], row["baseline"], row["difference"] > 0
    if row["measure"] == "count":
        return to(system=system if is_up else baseline, type=row["bucket"])
    pair = {"system": system, "baseline": baseline, "change": "mended" if is_up else "broken"}
    return to(label=row["bucket"], **pair) if row["dimension"] == "label" else to([row], **pair)


def opening(report: Mapping[str, Any]) -> str:
    """A stress test opens on its worst drop, and a comparison on the pair of its two best."""
    if effects := report.get("perturbations"):
        worst = min(effects, key=lambda name: effects[name]["difference"])
        if effects[worst]["broken"]:
            return to(system=worst, change="broken")
    if len(ranking := report.get("comparison", {}).get("ranking", ())) > 1:
        best = {row["system"] for row in ranking[:2]}
        pair = next(
            p for p in report["comparison"]["pairs"] if {p["system"], p["baseline"]} == best
        )
        change = "mended" if pair["difference"] >= 0 else "broken"
        return to(system=pair["system"], baseline=pair["baseline"], change=change)
    strict = report.get("scores", {}).get("strict")
    # The default view, of the errors, would be empty.
    return to(type="any") if strict and strict["fp"] == strict["fn"] == 0 else ""
