"""A long stream through the metric, and one process beside a local Ray."""

import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import evaluate
import pyarrow as pa
from datasets import Dataset
from seqeval.metrics import classification_report

import cascabel_metric as cm
from benchmarks.harness import column, duration, print_table, repeated, seconds, settle, versus
from benchmarks.local_ray import local_ray
from benchmarks.scoring import GOLD, PREDICTED, sparse

MILLION = 1_000_000
BATCH_ROWS = 50_000
BATCHES = 12
WORKERS, CLUSTER = 2, 16


def run(corpora: Path) -> None:
    # In a process of its own, whose peak memory no other suite has raised.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        rows = pool.submit(stream, corpora).result()
    print_table(
        "A stream through `add_batch`, 32 sentences a call (target 10×)",
        ["Tokens", "Time, beside seqeval's rate", "In `compute`", "Tokens a second", "Peak memory"],
        rows,
    )
    on_ray(corpora)


def peak_megabytes() -> float:
    """Of the whole process, as Linux counts it."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def stream(corpora: Path) -> list[list[str]]:
    sentences = repeated(sparse(corpora), MILLION)
    gold, predicted = column(sentences, GOLD), column(sentences, PREDICTED)
    metric = evaluate.load(cm.METRIC_PATH)
    settle()
    before, measured = peak_megabytes(), []
    for millions in (1, 10, 100):
        start = time.perf_counter()
        for first in list(range(0, len(gold), 32)) * millions:
            batch = slice(first, first + 32)
            metric.add_batch(predictions=predicted[batch], references=gold[batch])
        added = time.perf_counter()
        correct = metric.compute()["correct_spans"]
        end = time.perf_counter()
        measured.append((millions, correct, end - start, end - added, peak_megabytes() - before))
    once = cm.score(predictions=predicted, references=gold)["correct_spans"]
    assert all(correct == millions * once for millions, correct, *_ in measured)
    gold, predicted = gold[::4], predicted[::4]
    peer = seconds(lambda: classification_report(gold, predicted, zero_division=0))
    peer *= MILLION / sum(map(len, gold))
    return [
        [f"{n}M", versus(total, n * peer, 10), duration(last), f"{n / total:.1f}M", f"+{mb:.0f} MB"]
        for n, _, total, last, mb in measured
    ]


def jobs(corpora: Path) -> dict[str, Callable[[pa.Table], pa.Table]]:
    """Those of docs/scale.md."""
    profiler = cm.Profiler.fit(cm.read(corpora / "wnut17/wnut17train.conll"), shape=False)

    def count(batch: pa.Table) -> pa.Table:
        counts = cm.count(predictions=batch["predictions"], references=batch["ner_tags"])
        return pa.Table.from_pylist([counts])

    def perturb(batch: pa.Table) -> pa.Table:
        return cm.add_typos(Dataset(batch), scheme="IOB2").data.table

    return {"`count`": count, "`Profiler`, without shape": profiler, "`add_typos`": perturb}


def on_ray(corpora: Path) -> None:
    sentences = sparse(corpora)
    sentences = (sentences * (BATCH_ROWS // len(sentences) + 1))[:BATCH_ROWS]
    sides = {"tokens": 0, "ner_tags": GOLD, "predictions": PREDICTED}
    batch = pa.table({name: column(sentences, index) for name, index in sides.items()})
    millions = sum(map(len, sentences)) / MILLION
    functions = jobs(corpora)
    alone = {name: seconds(lambda f=f: f(batch)) / millions for name, f in functions.items()}

    start = time.perf_counter()
    with local_ray(WORKERS):
        import ray.data

        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)

        def mapped(function: Callable[[pa.Table], pa.Table], batches: int) -> None:
            data = ray.data.from_arrow([batch] * batches)
            data.map_batches(function, batch_format="pyarrow", batch_size=BATCH_ROWS).materialize()

        mapped(functions["`add_typos`"], WORKERS)
        start_up = time.perf_counter() - start
        shared = {
            name: seconds(lambda f=f: mapped(f, BATCHES)) / (BATCHES * millions)
            for name, f in functions.items()
        }

    def pays_from(name: str, workers: int) -> str:
        saved = alone[name] - shared[name] * WORKERS / workers
        return f"{start_up / saved:,.0f}M tokens" if saved > 0 else "never"

    print_table(
        "Tokens a second, and the size from which Ray pays",
        [
            "",
            "One process",
            f"Ray, {WORKERS} workers",
            "Pays from",
            f"With {CLUSTER} workers, extrapolated",
        ],
        (
            [
                name,
                f"{1 / alone[name]:.1f}M",
                f"{1 / shared[name]:.1f}M",
                pays_from(name, WORKERS),
                pays_from(name, CLUSTER),
            ]
            for name in functions
        ),
    )
    print(f"\nStarting Ray and its workers, with a first batch each: {duration(start_up)}.")
