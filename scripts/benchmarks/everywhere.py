"""Every public feature, through each interface, on inputs that nothing was tuned to."""

import sys
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import datasets
import evaluate

import cascabel_metric as cm
from benchmarks.harness import (
    Sentence,
    column,
    command,
    duration,
    once,
    peak_megabytes,
    print_table,
    repeated,
    seconds,
    settle,
    write_columns,
)
from benchmarks.scoring import GOLD, PREDICTED, padded, sparse, with_labels

USUAL = 25_000
START_UP_TARGET = 4

Job = Callable[[], object]


def run(corpora: Path) -> None:
    datasets.disable_progress_bars()
    with TemporaryDirectory() as folder:
        cases = {
            name: Case(sentences, Path(folder, str(index)))
            for index, (name, sentences) in enumerate(inputs(corpora).items())
        }
        start_up(cases["10 sentences"])
        jobs = [case.jobs() for case in cases.values()]
        settle()
        rows = (row(feature, [each[feature] for each in jobs]) for feature in jobs[0])
        print_table("Milliseconds on any input", ["", *cases, "Peak MB, usual → 10×"], rows)


def inputs(corpora: Path) -> dict[str, list[Sentence]]:
    """Made from WNUT-17 and one system's predictions. The last two differ only in size."""
    wnut = with_labels(sparse(corpora), 6)
    usual = repeated(wnut, USUAL)
    tokens = [token for sentence in repeated(wnut, 100_000) for token in sentence]

    def changed(change: Callable[..., list[str]]) -> list[Sentence]:
        return [[change(*token) for token in sentence] for sentence in usual]

    def alone(tag: str) -> str:
        return "B-label0" if tag == "O" else f"B{tag[1:]}"

    def in_chinese(word: str) -> str:
        return chr(0x4E00 + sum(map(ord, word)) % 5000)

    entities = changed(lambda word, *tags: [word, *map(alone, tags)])
    return {
        "10 sentences": wnut[:10],
        "One of 100,000 tokens": [tokens[:100_000]],
        "No entities": changed(lambda word, *_: [word, "O", "O"]),
        "All entities": entities,
        "1,000 labels": with_labels(entities, 1000),
        "Chinese": changed(lambda word, *tags: [in_chinese(word), *tags]),
        "Usual": usual,
        "10×": repeated(wnut, 10 * USUAL),
    }


def start_up(case: "Case") -> None:
    jobs = {
        "`import numpy, pyarrow`": command("python", "-c", "import numpy, pyarrow"),
        "`cascabel --help`": command("cascabel", "--help"),
        "A report on ten sentences": command("cascabel", *case.files),
    }
    times = {name: seconds(job, budget=4) for name, job in jobs.items()}
    ratios = {name: taken / next(iter(times.values())) for name, taken in times.items()}
    rows = (
        [name, duration(times[name]), f"{ratio:.1f}×" + " **missed**" * (ratio > START_UP_TARGET)]
        for name, ratio in ratios.items()
    )
    print_table("Start-up", ["", "Time", f"At most {START_UP_TARGET}×"], rows)


def row(feature: str, jobs: list[Job]) -> list[str]:
    jobs[0]()  # pays for the imports
    times = [f"{1000 * once(job):,.0f}" for job in jobs]
    if feature.startswith(("`cascabel", "The Space")):  # in a process of their own
        return [feature, *times, ""]
    return [feature, *times, " → ".join(f"{peak_megabytes(job):.1f}" for job in jobs[-2:])]


@dataclass
class Case:
    """One input, in the form that each interface takes."""

    sentences: list[Sentence]
    folder: Path

    @cached_property
    def files(self) -> list[Path]:
        self.folder.mkdir()
        return [
            write_columns(self.folder / f"{side}.conll", self.sentences, side)
            for side in (GOLD, PREDICTED)
        ]

    def jobs(self) -> dict[str, Job]:
        words, gold, predicted = (column(self.sentences, index) for index in range(3))
        data = datasets.Dataset.from_dict({"tokens": words, "ner_tags": gold})
        return {
            **metric_jobs(gold, predicted),
            **analysis_jobs(data, gold, predicted),
            "`from_spans`, nested": nested_job(words, gold, predicted),
            **dataset_jobs(data),
            **file_jobs(*self.files),
        }


def metric_jobs(gold: list[list[str]], predicted: list[list[str]]) -> dict[str, Job]:
    sides = {"references": gold, "predictions": predicted}
    names = sorted({"O"}.union(*gold, *predicted))
    id_of = {name: index for index, name in enumerate(names)}
    ids = [padded([[id_of[tag] for tag in tags] for tags in side]) for side in (predicted, gold)]
    return {
        "`score`": partial(cm.score, **sides),
        "`score`, intervals": partial(cm.score, **sides, intervals=True),
        "evaluate's `compute`": partial(evaluate.load(cm.METRIC_PATH).compute, **sides),
        "`compute_metrics`": partial(cm.compute_metrics(names), ids),
        "`count`, merged": lambda: cm.score_counts(cm.merge_counts([cm.count(**sides)] * 2)),
    }


def analysis_jobs(data: Any, gold: list[list[str]], predicted: list[list[str]]) -> dict[str, Job]:
    """The test set is its own training data."""
    analysed = partial(cm.Cascabel.from_dataset, data, data, predicted, shape=False)
    measures = {"iou": 0.5, "semeval": True, "redaction": True, "ngrams": 3}
    systems = {"system": predicted, "perfect": gold}
    return {
        "`summary`": lambda: analysed().summary(),
        "`report`, all measures": lambda: analysed().report(**measures),
        "`errors`, `span_table`": lambda: (
            list((casc := analysed()).errors()),
            casc.span_table().to_pandas(),
        ),
        "`to_html`": lambda: analysed().to_html(),
        "`to_markdown`": lambda: analysed().to_markdown(),
        "`compare`": lambda: cm.compare(data, systems).summary(),
        "`audit`": lambda: str(cm.audit(datasets.DatasetDict(train=data, test=data))),
    }


def nested_job(words: list[list[str]], *sides: list[list[str]]) -> Job:
    gold, predicted = (list(map(nested_spans, words, side)) for side in sides)
    test = list(zip(map(" ".join, words), gold, strict=True))
    return lambda: cm.Cascabel.from_spans(test, prediction=predicted).summary()


def nested_spans(words: list[str], tags: list[str]) -> list[tuple[int, int, str]]:
    """In characters: each tagged word alone, with the word before it, and with two."""
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    return [
        (starts[first], starts[last + 1] - 1, tag[2:])
        for last, tag in enumerate(tags)
        if tag != "O"
        for first in range(max(last - 2, 0), last + 1)
    ]


def dataset_jobs(data: Any) -> dict[str, Job]:
    shuffled = data.shuffle(seed=0)
    return {
        "`profile`": lambda: cm.profile(data, data, shape=False),
        "`profile`, shuffled": lambda: cm.profile(shuffled, shuffled, shape=False),
        "`map(profiler)`": lambda: data.map(cm.Profiler.fit(data, shape=False), batched=True),
        "`perturb`": partial(cm.perturb, data),
        "`predict`": partial(cm.predict, capitals, data),
        "`stress_test`": lambda: cm.stress_test(capitals, data).summary(),
    }


def capitals(sentences: list[list[str]]) -> list[list[str]]:
    return [["B-label0" if word.istitle() else "O" for word in words] for words in sentences]


def file_jobs(gold: Path, predicted: Path) -> dict[str, Job]:
    return {
        "`read`": partial(cm.read, gold),
        "`cascabel GOLD PREDICTION`": command("cascabel", gold, predicted),
        "`cascabel GOLD`": command("cascabel", gold),
        "`cascabel`, two systems, HTML": command("cascabel", gold, predicted, gold, "-f", "html"),
        "The Space's report": partial(in_the_space, gold, predicted),
    }


def in_the_space(*files: Path) -> None:
    folder = str(Path(__file__).resolve().parents[2] / "hub_space")
    if folder not in sys.path:
        sys.path.append(folder)
    uploads = ([{"name": file.name, "data": b64encode(file.read_bytes())}] for file in files)
    answer = import_module("actions").analyse(*uploads, None, "", False, False)
    assert "refusal" not in answer, answer
