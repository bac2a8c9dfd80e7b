"""`predict` and `stress_test` beside `transformers.pipeline`, with one model on the CPU."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import torch
import transformers
from datasets import Dataset

import cascabel_metric as cm
from benchmarks.harness import duration, once, print_table, versus

MODEL = "dslim/bert-base-NER"
BATCH_SIZES = (1, 2, 4, 8, 16, 32)
# WNUT-17's labels as the model's. It has none for products and creative works but MISC.
LABEL_MAP = {
    "person": "PER",
    "location": "LOC",
    "corporation": "ORG",
    "group": "ORG",
    "product": "MISC",
    "creative-work": "MISC",
}


def run(corpora: Path) -> None:
    test = cm.Cascabel.from_conll(corpora / "wnut17/emerging.test.annotated").test
    # In runs, so that the pipeline's batches hold the neighbours that they have in the file.
    sample = test.select([row for row in range(len(test)) if row % 256 < 32])
    pipeline = transformers.pipeline("token-classification", MODEL, device="cpu")
    predict = partial(cm.predict, pipeline, progress=False)
    stress_test = partial(cm.stress_test, pipeline, sample, label_map=LABEL_MAP, progress=False)

    def peer(splits: Iterable[Dataset], batch_size: int) -> float:
        texts = [" ".join(words) for split in splits for words in split["tokens"] if words]
        return once(lambda: pipeline(texts, batch_size=batch_size))

    in_float32 = predict(sample)  # which also warms the model up
    by_batch_size = {size: peer([sample], size) for size in BATCH_SIZES}
    best = min(by_batch_size, key=by_batch_size.__getitem__)
    splits = cm.perturb(sample)
    alone, suite = peer([test], best), peer(splits.values(), best)
    in_bfloat16 = "not timed: this CPU has no bfloat16"
    if has_bfloat16():
        in_bfloat16 = versus(once(lambda: stress_test(dtype="bfloat16")), suite, 4)

    whole, part = f"{len(test):,}", f"{len(sample)} in {len(splits)} splits"
    print_table(
        f"{MODEL} on WNUT-17's test set, {torch.get_num_threads()} threads",
        ["", "Sentences", "Target", f"Pipeline, batches of {best}", "Ours"],
        [
            [
                "`predict`",
                whole,
                "1.5×",
                duration(alone),
                versus(once(lambda: predict(test)), alone, 1.5),
            ],
            ["`stress_test`", part, "2.5×", duration(suite), versus(once(stress_test), suite, 2.5)],
            ["`stress_test`, bfloat16", part, "4×", duration(suite), in_bfloat16],
        ],
    )
    tried = ", ".join(f"{size}: {duration(taken)}" for size, taken in by_batch_size.items())
    differing, words = differences(in_float32, predict(sample, dtype="bfloat16"))
    print(
        f"\nThe sample is the first 32 sentences of every 256. On it, the pipeline's batch sizes "
        f"take {tried}. bfloat16 changes {differing} of its {words:,} labels "
        f"({differing / words:.2%})."
    )


def has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def differences(left: Dataset, right: Dataset) -> tuple[int, int]:
    """The words whose tags differ, and all the words."""
    ours, theirs = (list(chain.from_iterable(side["predictions"])) for side in (left, right))
    return sum(a != b for a, b in zip(ours, theirs, strict=True)), len(ours)
