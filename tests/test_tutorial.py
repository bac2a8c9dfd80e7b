"""The tutorial's code, with a tiny model and the example corpus in place of its settings."""

import dataclasses
import re

import pytest
from transformers import TrainingArguments

from support import EXAMPLES, ROOT, corpus, tiny_taggers

PAGE = (ROOT / "docs/tutorial.md").read_text()
SETTINGS, *STEPS = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.mark.skipif(
    "train_sampling_strategy" not in {f.name for f in dataclasses.fields(TrainingArguments)},
    reason="the tutorial is written for transformers 5",
)
def test_the_walk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tiny_taggers.model_of("wordpiece").base_model.save_pretrained("encoder")
    tiny_taggers.tokenizer_of("wordpiece").save_pretrained("encoder")
    files = {"train": "training.conll", "dev": "gold.conll", "test": "gold.conll"}
    names = {
        "checkpoint": "encoder",
        "steps": 2,
        "files": {split: EXAMPLES / name for split, name in files.items()},
    }
    for code in STEPS:
        exec(code, names)

    assert len(names["augmented"]) == 2 * len(names["train"]) > 0
    assert set(names["stress"].table) == {"original", "add_typos", "swap_entities", "add_quotes"}
    # The Trainer, the analysis and the stress test all score the same model on the same split.
    f1 = names["casc"].span_scores().f1
    assert names["stress"].table["original"].f1 == f1
    assert f1 > 0
    assert f"'f1': {round(f1, 3)}}}" in capsys.readouterr().out
    assert "augmented" in (tmp_path / "original.html").read_text()


def test_the_profile_is_as_printed(capsys):
    """It needs no model, so it runs on the real corpus."""
    names = {}
    exec(SETTINGS, names)
    names["files"] = {
        split: corpus(path.removeprefix("corpora/")) for split, path in names["files"].items()
    }
    exec(STEPS[0], names)
    assert f"```text\n{capsys.readouterr().out}```" in PAGE
