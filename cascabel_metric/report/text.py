"""The text report."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from cascabel_metric.core.errors import counted
from cascabel_metric.report import audit, dimensions, wording
from cascabel_metric.report.terminal import (
    aligned,
    bar,
    inert,
    percent,
    plain,
    rendered,
    section,
    table,
)

_RATIOS = ("precision", "recall", "f1")
_RATIO_HEADINGS = ("Precision>", "Recall>", "F1>")


def as_text(report: dict[str, Any], width: int = 100, colour: bool = False) -> str:
    return rendered(_parts(report), width, colour)


def _parts(report: dict[str, Any]) -> Iterator[RenderableType]:
    yield _heading(report)
    if "scores" in report:
        yield _scores(report)
        if any(report["errors"].values()):
            yield _errors(report["errors"])
        if report["labels"]:
            yield _labels(report)
        yield _diagnostics(report["diagnostics"])
        if by_dimension := report["scores_by_dimension"]["gold"]:
            yield dimensions.scores(by_dimension, report["error_profile"]["gold"])
        if report["examples"]:
            yield _examples(report["examples"], report["settings"]["test"])
    else:
        yield from audit.counts(report["audit"])
        if report["dimensions"]:
            yield dimensions.distribution(report["dimensions"])
    if report["prototypes"]:
        yield dimensions.prototypes(report["prototypes"])
    if report["inconsistent_labels"]:
        yield dimensions.inconsistencies(report["inconsistent_labels"])
    if "audit" in report:
        yield audit.faults(report["audit"])
    if notes := list(wording.input_notes(report)):
        yield section("Input", *map(plain, notes))


def _heading(report: dict[str, Any]) -> RenderableType:
    settings, data = report["settings"], report["data"]
    rows = [("Gold", settings["test"], wording.size(data))]
    if data["training"]:
        rows.append(("Training", settings["training"], wording.size(data["training"])))
    if strict := report.get("scores", {}).get("strict"):
        rows.append(
            ("Prediction", settings["prediction"], counted(strict["tp"] + strict["fp"], "span"))
        )
    return aligned(
        (plain(role, "bold"), Text.assemble(plain(name), (f"\n{size}", "dim")))
        for role, name, size in rows
    )


def _scores(report: dict[str, Any]) -> RenderableType:
    rows: list[list[str | Text]] = []
    for name, meaning in wording.SCORES.items():
        scores = report["scores"][name]
        style = "bold" if name == "strict" else ""
        ratios = (plain(percent(scores[ratio]), style) for ratio in _RATIOS)
        counts = (f"{scores[count]:,}" for count in ("tp", "fp", "fn"))
        rows.append([plain(name, style), *ratios, *counts, plain(meaning, "dim")])
    return section("Scores", table(("", *_RATIO_HEADINGS, "TP>", "FP>", "FN>", ""), rows))


def _errors(errors: dict[str, int]) -> RenderableType:
    total, most = sum(errors.values()), max(errors.values())
    rows = (
        (
            plain(name, "" if count else "dim"),
            f"{count:,}",
            f"{count / total:.0%}",
            bar(count / most, "red", width=10),
            plain(wording.ERRORS[name], "dim"),
        )
        for name, count in sorted(errors.items(), key=lambda item: -item[1])
    )
    return section(counted(total, "error"), table(("", "Count>", "Share>", "", ""), rows))


def _labels(report: dict[str, Any]) -> RenderableType:
    commonest_first = sorted(report["labels"].items(), key=lambda item: -item[1]["support"])
    rows = (
        (
            label,
            *(percent(scores[ratio]) for ratio in _RATIOS),
            bar(scores["f1"] if scores["tp"] else 0, "green"),
            f"{scores['support']:,}",
            f"{scores['tp'] + scores['fp']:,}",
        )
        for label, scores in commonest_first
    )
    averages = report["averages"]
    footer = (
        f"Macro F1 {percent(averages['macro_f1'])}, "
        f"weighted F1 {percent(averages['weighted_f1'])}, "
        f"token accuracy {percent(report['token_accuracy'])}"
    )
    headings = ("", *_RATIO_HEADINGS, "", "Gold>", "Predicted>")
    return section("Labels", table(headings, rows), plain(footer, "dim"))


def _diagnostics(diagnostics: dict[str, float | None]) -> RenderableType:
    rows = (
        (
            name.replace("_", " "),
            "–" if share is None else f"{share:.2%}",
            plain("nothing to measure" if share is None else wording.DIAGNOSTICS[name], "dim"),
        )
        for name, share in diagnostics.items()
    )
    return section("Diagnostics", aligned(rows, right=1))


def _examples(examples: list[dict[str, Any]], gold_name: str) -> RenderableType:
    body: list[RenderableType] = []
    for example in examples:
        place = example["place"].removeprefix(f"{gold_name}, ")
        body.append(Text.assemble(example["error_type"], plain(f"  {place}", "dim")))
        sides = (("gold", "green"), ("predicted", "red"))
        body.append(
            aligned(
                (plain(f"  {side}", "dim"), _marked(example, side, style)) for side, style in sides
            )
        )
    return section("The first error of each type", *body)


def _marked(example: dict[str, Any], side: str, style: str) -> Text:
    """The example's words, with one side's spans written as `[Ada Lovelace]PER`."""
    spans, first = example[side], example["first_word"]
    words = []
    for position, word in enumerate(example["words"], first):
        opening = "[" * sum(span["start"] == position for span in spans)
        closing = "".join(
            f"]{inert(s['label'])}" for s in reversed(spans) if s["end"] == position + 1
        )
        is_inside = any(span["start"] <= position < span["end"] for span in spans)
        words.append(
            Text.assemble(plain(opening + word, style if is_inside else ""), (closing, style))
        )
    before = [Text("…", "dim")] if first else []
    after = [Text("…", "dim")] if first + len(words) < example["sentence_length"] else []
    return Text(" ").join([*before, *words, *after])
