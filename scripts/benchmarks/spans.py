"""Span dicts beside nervaluate, and one document of nested spans."""

import random
from functools import partial
from pathlib import Path
from typing import Any

import cascabel_metric as cm
from benchmarks.harness import duration, print_table, seconds, settle, versus

LABELS = ["PER", "LOC", "ORG", "MISC"]
Documents = list[list[dict[str, Any]]]


def run(corpora: Path) -> None:
    _beside_nervaluate()
    _nested()


def _beside_nervaluate() -> None:
    from nervaluate import Evaluator

    rng = random.Random(0)
    gold: Documents = [
        [{"start": 10 * i, "end": 10 * i + 5, "label": rng.choice(LABELS)} for i in range(5)]
        for _ in range(100_000)
    ]
    mistakes: list[dict[str, Any]] = [{}] * 8 + [{"label": "PER"}, {"end": 48}]
    predicted = [[span | rng.choice(mistakes) for span in spans] for spans in gold]
    settle()
    ours = seconds(lambda: cm.score(references=gold, predictions=predicted))
    peer = seconds(lambda: Evaluator(gold, predicted, tags=LABELS, loader="dict").evaluate())
    print_table(
        "A million span dicts, half on each side",
        ["nervaluate", "`score` (target 10×)"],
        [[duration(peer), versus(ours, peer, 10)]],
    )


def _nested() -> None:
    """Every span lies within the one before it, and no prediction is right."""
    rows = []
    for size in (10_000, 100_000, 1_000_000):
        text = "a " * (2 * size + 1)
        gold, predicted = (
            [
                {"start": 2 * i, "end": 2 * (2 * size - i) + shift, "label": LABELS[i % 4]}
                for i in range(size)
            ]
            for shift in (1, -1)
        )
        jobs = (
            partial(cm.score, references=[gold], predictions=[predicted]),
            partial(_on_text, text, gold, predicted),
        )
        rows.append([f"{size:,}", *(duration(seconds(job, budget=1)) for job in jobs)])
    print_table("One document of nested spans", ["Spans a side", "`score`", "`from_spans`"], rows)


def _on_text(text: str, gold: Any, predicted: Any) -> object:
    return cm.Cascabel.from_spans([(text, gold)], prediction=[predicted]).span_scores()
