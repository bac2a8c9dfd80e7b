"""The HTML report: its size, and how long Chromium takes to open and to filter it."""

import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

import cascabel_metric as cm
from benchmarks.harness import column, duration, once, print_table, read_sentences

_FILES = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
_FILTERS = ("#type=missed", "#label=person", "#side=gold&by.length=1", "#search=the", "#type=any")
# From a click until the new rows are laid out.
_TIMED_CLICK = """(href) => {
    const link = document.body.appendChild(Object.assign(document.createElement("a"), { href }));
    const start = performance.now();
    link.click();
    document.getElementById("rows").offsetHeight;
    return (performance.now() - start) / 1000;
}"""


def run(corpora: Path) -> None:
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        print("\nThe suite page needs Chromium on the PATH.")
        return
    pool = [each for name in _FILES for each in read_sentences(corpora / "wnut17" / name)]
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        print_table(
            "The HTML report, on WNUT-17 with planted errors",
            ("Sentences", "File", "Analysis and page", "Opening", "Slowest filter"),
            [tuple(_row(page, pool, size, Path(folder))) for size in (5_000, 100_000)],
        )


def _row(page: Page, pool: list[list[list[str]]], size: int, folder: Path) -> Iterator[str]:
    draw = random.Random(0)
    # In random order, since a repeated stretch would compress too well.
    sentences = draw.sample(pool * -(-size // len(pool)), size)
    test = list(zip(column(sentences, 0), column(sentences, -1), strict=True))
    predicted = [[_perhaps_wrong(tag, draw) for tag in tags] for _, tags in test]
    path = folder / f"{size}.html"
    written = once(
        lambda: cm.Cascabel.from_sentences(test, test[:2000], predicted, shape=False).to_html(path)
    )
    visits = [_visit(page, path) for _ in range(3)]
    yield from (f"{size:,}", f"{path.stat().st_size / 1e6:.2f} MB", duration(written))
    yield from (duration(median(times)) for times in zip(*visits, strict=True))


def _perhaps_wrong(tag: str, draw: random.Random) -> str:
    is_wrong = draw.random() < (0.005 if tag == "O" else 0.3)
    return draw.choice(("O", "B-person", "I-group")) if is_wrong else tag


def _visit(page: Page, path: Path) -> tuple[float, float]:
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_function("() => 'ready' in document.body.dataset")
    opened = time.perf_counter() - start
    return opened, max(page.evaluate(_TIMED_CLICK, fragment) for fragment in _FILTERS)
