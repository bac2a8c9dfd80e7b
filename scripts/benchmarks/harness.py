"""Timing, tables and data for every suite."""

import gc
import os
import re
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

# An installed package has its bytecode, but a clone has none where writing it is turned off.
_BYTECODE = TemporaryDirectory()
os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=_BYTECODE.name)

_POOLS: list[pa.MemoryPool] = []
"""A pool must outlive every buffer that it gave out."""

Sentence = list[list[str]]
"""A list of cells for each token."""


def once(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def seconds(
    job: Callable[[], object], budget: float = 2.0, least: int = 2, most: int = 15
) -> float:
    """The best of `least` runs, and of as many more as fit in the budget."""
    times: list[float] = []
    while len(times) < least or (sum(times) < budget and len(times) < most):
        times.append(once(job))
    return min(times)


def in_turns(*jobs: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each job's best time. They take turns, so that a busy moment cannot fall on one alone."""
    times = [[seconds(job, budget=0.5, least=1) for job in jobs] for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))


def peak_megabytes(job: Callable[[], object]) -> float:
    """Python's and NumPy's peak plus Arrow's: an upper bound, since they need not peak together."""
    default = pa.default_memory_pool()
    _POOLS.append(pool := pa.proxy_memory_pool(default))
    pa.set_memory_pool(pool)
    tracemalloc.start()
    job()
    _, python_peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    pa.set_memory_pool(default)
    return float(python_peak + pool.max_memory()) / 1e6


def settle() -> None:
    """Hides the inputs from the garbage collector, whose passes would slow the peers most."""
    gc.collect()
    gc.freeze()


def command(program: str, *arguments: object) -> Callable[[], object]:
    line = [Path(sys.executable).with_name(program), *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


def duration(time_taken: float) -> str:
    return f"{time_taken:.2f} s" if time_taken >= 1 else f"{1000 * time_taken:.3g} ms"


def versus(ours: float, peer: float, target: float | None = None) -> str:
    ratio = peer / ours
    missed = " **missed**" if target and ratio < target else ""
    return f"{duration(ours)}, {ratio:.{int(ratio < 10)}f}×{missed}"


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def read_sentences(path: Path) -> list[Sentence]:
    blocks = re.split(r"\n\s*\n", path.read_text("utf-8").strip())
    return [
        [re.split("[ \t]", line) for line in block.split("\n") if not line.startswith("# id")]
        for block in blocks
    ]


def repeated(sentences: Sequence[Sentence], tokens: int) -> list[Sentence]:
    chosen = []
    for sentence in cycle(sentences):
        if tokens <= 0:
            break
        chosen.append(sentence)
        tokens -= len(sentence)
    return chosen


def column(sentences: Sequence[Sentence], index: int) -> list[list[str]]:
    """One column, each string an object of its own, as a file's reader would leave them."""
    return ["\n".join(token[index] for token in sentence).split("\n") for sentence in sentences]


def write_columns(path: Path, sentences: Sequence[Sentence], tag: int) -> Path:
    blocks = ("".join(f"{token[0]}\t{token[tag]}\n" for token in s) for s in sentences)
    path.write_text("\n".join(blocks), "utf-8")
    return path
