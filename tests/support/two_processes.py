"""What each process runs under `torchrun`. It writes its results to FOLDER/RANK.json."""

import json
import sys
from pathlib import Path

import evaluate
import torch
from accelerate import Accelerator
from accelerate.data_loader import prepare_data_loader
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments

import cascabel_metric as cm
from cascabel_metric.hf import backlog

from support import ROOT
from support.tiny_model import DATA, NAMES, collate, untrained

SIZES = (3, 13, 17, 20)
"""With two batches of 5 a step: under one batch, padding in both, padding in one, and none."""


def recipe(word):
    """The block of docs/scale.md that needs this library, and so cannot run with the others."""
    blocks = (ROOT / "docs/scale.md").read_text().split("```py\n")[1:]
    (code,) = (code for block in blocks if word in (code := block.split("```")[0]))
    return code


class Stream(torch.utils.data.IterableDataset):
    """Of unknown length, and padded alike, as batches must be for process 0 to deal them out."""

    def __init__(self, rows):
        self.columns = collate(list(rows))

    def __iter__(self):
        for row in zip(*self.columns.values(), strict=True):
            yield dict(zip(self.columns, row, strict=True))


def in_trainer(model, rows, folder, collator=collate, **arguments):
    settings = TrainingArguments(
        folder, per_device_eval_batch_size=5, use_cpu=True, report_to=[], **arguments
    )
    metrics = cm.compute_metrics(NAMES, per_label=True, resamples=20)
    result = Trainer(model, settings, collator, compute_metrics=metrics).evaluate(rows)
    return {key.removeprefix("eval_"): value for key, value in result.items()}


def outputs(model, loader):
    for batch in loader:
        yield model(**batch).logits.argmax(-1), batch["labels"]


def in_loops(model, rows, accelerator, alone, shared):
    def loader(**options):
        return prepare_data_loader(DataLoader(rows, 5, collate_fn=collate), **options)

    def adding_own(batches):
        for predictions, references in outputs(model, batches):
            shared.add_batch(predictions=predictions, references=references)
        return shared.compute()

    for pair in outputs(model, loader()):
        padded = accelerator.pad_across_processes(pair, dim=1, pad_index=-100)
        predictions, references = accelerator.gather_for_metrics(padded)
        alone.add_batch(predictions=predictions, references=references)
    results = {"gathered": alone.compute()}

    for pair in outputs(model, loader()):
        for prediction, reference in zip(*pair, strict=True):
            shared.add(prediction=prediction, reference=reference)
    results["own, one by one"] = shared.compute()
    results["own"] = adding_own(loader())
    results["own, uneven"] = adding_own(loader(even_batches=False))
    results["own, streamed"] = adding_own(accelerator.prepare(DataLoader(Stream(rows), 5)))
    split = DataLoader(rows, 10, collate_fn=collate)
    results["own, split"] = adding_own(prepare_data_loader(split, split_batches=True))
    shard = rows.shard(2, accelerator.process_index)
    results["own, sharded"] = adding_own(DataLoader(shard, 5, collate_fn=collate))
    return results


def main(folder):
    accelerator, model, results = Accelerator(), untrained().eval(), {}
    rank = accelerator.process_index
    backlog.PIECE_SIZE = 1  # so that each process has several pieces to hand over
    alone = evaluate.load(cm.METRIC_PATH, label_names=NAMES)
    shared = evaluate.load(
        cm.METRIC_PATH, label_names=NAMES, num_process=2, process_id=rank, experiment_id="loops"
    )
    for size in SIZES:
        rows = DATA.select(range(size))
        results[size] = in_loops(model, rows, accelerator, alone, shared) | {
            "trainer": in_trainer(model, rows, folder),
            "trainer, in batches": in_trainer(model, rows, folder, batch_eval_metrics=True),
            "trainer, streamed": in_trainer(model, Stream(rows), folder, None),
        }
    names = {"model": model, "validation": DATA.select(range(13)), "collator": collate}
    exec(recipe("Accelerator"), names := names | {"label_names": NAMES})
    results[13]["own, as documented"] = names["result"]
    Path(folder, f"{rank}.json").write_text(json.dumps(results))
    accelerator.end_training()


if __name__ == "__main__":
    main(sys.argv[1])
