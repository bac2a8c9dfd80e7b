"""`compare` beside a bootstrap loop over seqeval, and how often its test is wrong."""

from pathlib import Path

import numpy as np
from seqeval.metrics import f1_score

import cascabel_metric as cm
from benchmarks.harness import column, duration, print_table, read_sentences, seconds, versus

RESAMPLES = 10_000
TRIALS = 1000
SENTENCES = 200
TAGS = ["O", "B-PER", "B-LOC"]
NULLS = [((1, 1), 0.0), ((1, 1, 1, 1), 0.0), ((3, 3), 0.0), ((3, 3), 0.3)]
"""Each system's runs, and the standard deviation of a run's skill, in logits."""


def run(corpora: Path) -> None:
    _time(corpora / "wnut17")
    print_table(
        f"False claims of a difference, in {TRIALS:,} trials of equally good systems",
        ("Systems", "Runs of each", "SD of F1 between runs", "Trials with a claim"),
        (_false_claims(runs, spread) for runs, spread in NULLS),
    )


def _time(folder: Path) -> None:
    gold = folder / "emerging.test.annotated"
    systems = {path.name: path for path in sorted((folder / "submissions").iterdir())}
    references, *predictions = (column(read_sentences(p), -1) for p in [gold, *systems.values()])
    generator = np.random.default_rng(0)

    def one_round() -> None:
        drawn = generator.integers(len(references), size=len(references))
        for tags in predictions:
            f1_score([references[i] for i in drawn], [tags[i] for i in drawn])

    loop = RESAMPLES * seconds(one_round)
    jobs = {
        "`compare`": lambda: cm.compare(gold, systems, resamples=RESAMPLES),
        "with `report()`": lambda: cm.compare(gold, systems, resamples=RESAMPLES).report(),
    }
    print_table(
        f"The four WNUT-17 systems, with {RESAMPLES:,} resamples",
        ("", "A loop over seqeval's `f1_score`, scaled", "cascabel-metric", "Target"),
        ((name, duration(loop), versus(seconds(j), loop, 100), "100×") for name, j in jobs.items()),
    )


def _false_claims(runs: tuple[int, ...], spread: float) -> list[str]:
    generator = np.random.default_rng(0)
    claims, spreads = 0, []
    for trial in range(TRIALS):
        gold = generator.integers(len(TAGS), size=(SENTENCES, 4))
        ease = generator.normal(1.5, 1, (SENTENCES, 1))
        systems = {}
        for name, count in enumerate(runs):
            # Each system has sentences that suit it, and its errors come together in a sentence.
            skill = ease + generator.normal(0, 0.5, ease.shape)
            skills = skill + generator.normal(0, spread, (count, 1, 1))
            is_right = generator.logistic(size=(count, *gold.shape)) < skills
            other = (gold + generator.integers(1, len(TAGS), is_right.shape)) % len(TAGS)
            systems[str(name)] = list(np.where(is_right, gold, other))
        test = [(["word"] * 4, tags) for tags in gold.tolist()]
        result = cm.compare(test, systems, label_names=TAGS, resamples=200, seed=trial)
        claims += any(pair["significant"] for pair in result.pairs)
        spreads += [row["sd"] ** 2 for row in result.ranking if row["sd"] is not None]
    sd = f"{100 * np.sqrt(np.mean(spreads)):.1f}" if spreads else "–"
    return [str(len(runs)), str(runs[0]), sd, f"{claims / TRIALS:.1%}"]
