"""The metric, Trainer's function and the command, beside seqeval, conlleval and seqscore."""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import conlleval
import datasets
import evaluate
import numpy as np
import pyarrow as pa
from seqeval.metrics import classification_report, f1_score

import cascabel_metric as cm
from benchmarks.harness import (
    Sentence,
    column,
    command,
    duration,
    in_turns,
    peak_megabytes,
    print_table,
    read_sentences,
    repeated,
    settle,
    versus,
    write_columns,
)

GOLD, PREDICTED = 1, 2


def run(corpora: Path) -> None:
    workloads = {
        f"{density}, {labels} labels": with_labels(sentences, labels)
        for density, sentences in (("Sparse", sparse(corpora)), ("Dense", dense(corpora)))
        for labels in (4, 66)
    }
    for tokens in (1_000_000, 25_000):
        columns = [measure(repeated(sentences, tokens)) for sentences in workloads.values()]
        rows = ([*key, *(each[key] for each in columns)] for key in columns[0])
        print_table(f"{tokens:,} tokens", ["", "Target", *workloads], rows)
    megabytes = megabytes_for_ten_million(workloads["Dense, 66 labels"])
    print(f"\nTen million dense tokens in Arrow: at most {megabytes:.0f} MB beyond the input.")


def sparse(corpora: Path) -> list[Sentence]:
    gold = read_sentences(corpora / "wnut17/emerging.test.annotated")
    predicted = read_sentences(corpora / "wnut17/submissions/uh_ritual")
    return [
        [[*ours, theirs[-1]] for ours, theirs in zip(*pair, strict=True)]
        for pair in zip(gold, predicted, strict=True)
    ]


def dense(corpora: Path) -> list[Sentence]:
    """MultiCoNER has no public prediction, so one tag in ten is drawn at random."""
    gold = read_sentences(corpora / "multiconer2/en-dev.first300.conll")
    tags = [token[-1] for sentence in gold for token in sentence]
    draw = random.Random(0)
    return [
        [
            [word, tag, draw.choice(tags) if draw.random() < 0.1 else tag]
            for word, *_, tag in sentence
        ]
        for sentence in gold
    ]


def with_labels(sentences: list[Sentence], labels: int) -> list[Sentence]:
    """Deals the real labels out to so many new ones, alike on both sides of a sentence."""

    def relabelled(tag: str, index: int) -> str:
        return tag if tag == "O" else f"{tag[:2]}label{(crc32(tag[2:].encode()) + index) % labels}"

    return [
        [[word, *(relabelled(tag, index) for tag in tags)] for word, *tags in sentence]
        for index, sentence in enumerate(sentences)
    ]


def measure(sentences: list[Sentence]) -> dict[tuple[str, str], str]:
    gold, predicted = column(sentences, GOLD), column(sentences, PREDICTED)
    lines = [line for sentence in sentences for line in (*map(" ".join, sentence), "")]
    jobs = our_jobs(gold, predicted)
    assert cm.score(predictions=predicted, references=gold)["strict_f1"] == f1_score(
        gold, predicted
    )
    settle()

    report, seqeval_f1, conlleval_f1, *times = in_turns(
        partial(classification_report, gold, predicted, zero_division=0),
        partial(f1_score, gold, predicted),
        partial(conlleval.evaluate, lines),
        *(job for job, _ in jobs.values()),
    )
    ours = dict(zip(jobs, times, strict=True))
    without_intervals, with_intervals, seqscore = command_times(sentences)

    is_large = len(lines) > 500_000
    rows = {("seqeval's `classification_report`", ""): duration(report)}

    def add(name: str, time_taken: float, peer: float, target: int | None) -> None:
        rows[name, f"{target}×" if target else ""] = versus(time_taken, peer, target)

    for name, (_, target) in jobs.items():
        add(name, ours[name], report, target if is_large else 20 * name.startswith("`score`"))
    rows["seqeval's `f1_score`", ""] = duration(seqeval_f1)
    rows["conlleval", ""] = duration(conlleval_f1)
    fastest = min(seqeval_f1, conlleval_f1)
    add("`score`, lists, beside the faster", ours["`score`, lists"], fastest, 10 * is_large)
    rows["`seqscore score`", ""] = duration(seqscore)
    add("`cascabel --no-intervals`, beside it", without_intervals, seqscore, 5 * is_large)
    add("`cascabel`, beside it", with_intervals, seqscore, 3 * is_large)
    return rows


def our_jobs(
    gold: list[list[str]], predicted: list[list[str]]
) -> dict[str, tuple[Callable[[], object], int | None]]:
    """Each interface, with its target at a million tokens."""
    names = sorted({tag for side in (gold, predicted) for tags in side for tag in tags})
    id_of = {name: index for index, name in enumerate(names)}
    ids = [[[id_of[tag] for tag in tags] for tags in side] for side in (gold, predicted)]
    matrices = [padded(side) for side in ids]
    dataset = datasets.Dataset.from_dict({"gold": ids[0], "predicted": ids[1]}).shuffle(seed=0)
    metric = evaluate.load(cm.METRIC_PATH)

    def scoring(references: object, predictions: object, **options: object) -> Callable[[], object]:
        return partial(cm.score, references=references, predictions=predictions, **options)

    def in_batches() -> object:
        for start in range(0, len(gold), 32):
            batch = slice(start, start + 32)
            metric.add_batch(predictions=predicted[batch], references=gold[batch])
        return metric.compute()

    return {
        "`score`, lists": (scoring(gold, predicted), 50),
        "`score`, Arrow strings": (scoring(pa.array(gold), pa.array(predicted)), 200),
        "`score`, Arrow ids": (scoring(*map(pa.array, ids), label_names=names), 200),
        "`score`, NumPy ids padded with -100": (scoring(*matrices, label_names=names), 200),
        "`score`, shuffled `Dataset` of ids": (
            scoring(dataset["gold"], dataset["predicted"], label_names=names),
            None,
        ),
        "`compute`, lists": (partial(metric.compute, predictions=predicted, references=gold), 50),
        "`add_batch`, 32 sentences a call": (in_batches, 10),
        "`compute_metrics`, padded ids": (partial(cm.compute_metrics(names), matrices[::-1]), None),
    }


def padded(ids: list[list[int]]) -> np.ndarray:
    matrix = np.full((len(ids), max(map(len, ids))), -100)
    for row, values in zip(matrix, ids, strict=True):
        row[: len(values)] = values
    return matrix


def command_times(sentences: list[Sentence]) -> list[float]:
    with TemporaryDirectory() as folder:
        gold = write_columns(Path(folder, "gold"), sentences, GOLD)
        predicted = write_columns(Path(folder, "predicted"), sentences, PREDICTED)
        flags = ("--labels", "BIO", "--repair-method", "conlleval", "--quiet", "--reference", gold)
        return in_turns(
            command("cascabel", gold, predicted, "--no-intervals"),
            command("cascabel", gold, predicted),
            command("seqscore", "score", *flags, predicted),
        )


def megabytes_for_ten_million(sentences: list[Sentence]) -> float:
    million = repeated(sentences, 1_000_000)
    gold, predicted = (
        pa.chunked_array([pa.array(column(million, side))] * 10) for side in (GOLD, PREDICTED)
    )
    return peak_megabytes(partial(cm.score, predictions=predicted, references=gold))
