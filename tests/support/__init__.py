"""What the tests share: paths, oracles and generators."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "examples"
CORPORA = ROOT.parent / "shared" / "corpora"


def corpus(name):
    path = CORPORA / name
    if not path.exists():
        pytest.skip(f"the public corpus {name} is not in {CORPORA}")
    return path


def sentences_of(path):
    """A plain reading of a plain column file, as (words, tags)."""
    sentences, rows = [], []
    for line in [*path.read_text("utf-8").split("\n"), ""]:
        if line.strip():
            rows.append(line.split("\t") if "\t" in line else line.split())
        elif rows:
            sentences.append(([row[0] for row in rows], [row[-1] for row in rows]))
            rows = []
    return sentences


def tags_of(path):
    return [tags for _, tags in sentences_of(path)]


def errors_of(result):
    return {
        k.removeprefix("errors_"): v for k, v in result.items() if k.startswith("errors_") and v
    }


def as_dataset(sentences, names=None, **columns):
    """From (words, tags), with a ClassLabel if `names` are given."""
    import datasets

    words, tags = zip(*sentences, strict=True)
    dataset = datasets.Dataset.from_dict({"tokens": words, "ner_tags": tags, **columns})
    if names:
        return dataset.cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=names)))
    return dataset
