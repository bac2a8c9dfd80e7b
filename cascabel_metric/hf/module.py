"""The `evaluate` module.

The stock `add_batch` and `compute` coerce what they don't check and write every batch to disk,
so ours keep tag codes in memory, and use the stock files only to gather several processes.
"""

import inspect
import os
import re
from typing import Any, NamedTuple, TypeAlias

import datasets
import evaluate

from cascabel_metric.analysis.metric import flat_result, score
from cascabel_metric.analysis.statistics.request import IntervalRequest
from cascabel_metric.core.annotations import Annotation, concatenate
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.evaluation import Evaluation, check_lengths
from cascabel_metric.core.options import Options
from cascabel_metric.formats.memory import read_annotation
from cascabel_metric.hf import seqeval, wire

_CITATION = """\
@article{alvarez-mellado-gonzalo-2024,
  title = {Characterizing Spans for Sequence Labeling: A Case on Anglicism Detection},
  author = {{\\'A}lvarez-Mellado, Elena and Gonzalo, Julio},
  journal = {Procesamiento del Lenguaje Natural},
  volume = {73},
  pages = {235--246},
  year = {2024}
}"""
_Batch: TypeAlias = tuple[Annotation, Annotation]
"""References and predictions."""
_SIDES = ("references", "predictions")
_STOCK_ARGUMENTS = frozenset(inspect.signature(evaluate.Metric.__init__).parameters)


class _Call(NamedTuple):
    had_batch: bool


def _features(example: Any) -> datasets.Features:
    return datasets.Features(dict.fromkeys(reversed(_SIDES), example))


class CascabelMetric(evaluate.Metric):  # type: ignore[misc]
    """Strict, token and boundary scores of a span labeller, with a taxonomy of its errors."""

    def __init__(self, config_name: str | None = None, **arguments: Any) -> None:
        if config_name not in (None, "default", "seqeval"):
            raise InputError(f"There is no configuration {shown(config_name)}. Try 'seqeval'.")
        stock = {name: value for name, value in arguments.items() if name in _STOCK_ARGUMENTS}
        if stock.get("num_process", 1) > 1 and not stock.get("experiment_id"):
            stock["experiment_id"] = _job_id()
        super().__init__(config_name, **stock)
        self._defaults = {name: value for name, value in arguments.items() if name not in stock}
        if stock.get("seed") is not None:
            self._defaults["seed"] = stock["seed"]
        self._parse(IntervalRequest.split_off(self._defaults)[1])
        self._batches: list[_Batch] = []
        self._failed: _Call | None = None
        self._job, self._round = self.experiment_id, 0

    def _info(self) -> evaluate.MetricInfo:
        integer, string = datasets.Value("int64"), datasets.Value("string")
        span = {"start": integer, "end": integer, "label": string}
        return evaluate.MetricInfo(
            description=CascabelMetric.__doc__,
            citation=_CITATION,
            inputs_description="\n\n" + (inspect.getdoc(score) or ""),
            features=[_features(datasets.List(item)) for item in (string, integer, span)],
            license="MIT",
        )

    def __len__(self) -> int:
        return sum(len(references.offsets) - 1 for references, _ in self._batches)

    def add(self, *, prediction: Any = None, reference: Any = None, **plural: Any) -> None:
        """Adds one example."""
        # evaluate.combine passes one example under the plural names.
        example = {"predictions": prediction, "references": reference} | plural
        self.add_batch(**{name: [value] for name, value in example.items()})

    def add_batch(self, *, predictions: Any = None, references: Any = None, **others: Any) -> None:
        """Checks a batch of examples and keeps it for `compute`."""
        if others:
            raise InputError(f"Pass {', '.join(others)} to compute or to evaluate.load, not here.")
        batch = _read(references, predictions)
        if self._failed is not None:
            self._batches, self._failed = [], None
        self._meet_other_processes()
        self._batches.append(batch)

    def compute(
        self, *, predictions: Any = None, references: Any = None, **options: Any
    ) -> dict[str, Any] | None:
        """Scores what was added and what is given here. Only process 0 gets the result.

        After an error it can be called again with other options. New examples start afresh.
        """
        has_batch = predictions is not None or references is not None
        if self._failed is not None and has_batch and not self._failed.had_batch:
            self._batches = []
        self._failed = _Call(has_batch)
        batches = [*self._batches, _read(references, predictions)] if has_batch else self._batches
        if self.num_process > 1:
            batches = self._gather(batches)
        elif not batches:
            raise InputError(
                "Nothing to score: pass predictions and references, or add some first."
            )
        result = self._result(batches, self._defaults | options) if self.process_id == 0 else None
        self._batches, self._failed = [], None
        return result

    def _parse(self, options: dict[str, Any]) -> Options:
        if self.config_name == "seqeval":
            return seqeval.seqeval_options(options)
        if foreign := sorted(options.keys() & seqeval.ARGUMENTS):
            raise InputError(
                f"{shown(foreign[0])} is one of seqeval's arguments. To use them, load "
                "evaluate.load(cascabel_metric.METRIC_PATH, 'seqeval')."
            )
        return Options.parse(options)

    def _result(self, batches: list[_Batch], options: dict[str, Any]) -> dict[str, Any]:
        references, predictions = _joined(batches)
        request, options = IntervalRequest.split_off(options)
        settings = self._parse(options)
        if options.get("suffix"):
            references, predictions = map(seqeval.with_prefixes, (references, predictions))
        evaluation = Evaluation.of(references, predictions, settings)
        if self.config_name == "seqeval":
            intervals = seqeval.seqeval_intervals(request.keys(evaluation))
            return seqeval.seqeval_result(evaluation, settings) | intervals
        return flat_result(evaluation.tally, settings) | request.keys(evaluation)

    def _meet_other_processes(self) -> None:
        """Meets them at the first batch, as stock does: they may finish minutes apart."""
        if self.num_process > 1 and self.writer is None:
            self.selected_feature_format = _features(datasets.Value("large_binary"))
            # Files of its own for each round, or a quick process would overwrite unread ones.
            self._round += 1
            self.info.experiment_id = f"{self._job}-{self._round}"
            self._init_writer()

    def _gather(self, batches: list[_Batch]) -> list[_Batch]:
        """For process 0, every process's examples. For the others, nothing."""
        self._meet_other_processes()
        sides = _joined(batches or [_read([], [])])
        super().add_batch(**{k: [wire.to_bytes(v)] for k, v in zip(_SIDES, sides, strict=True)})
        gathered: list[_Batch] = super().compute() or []
        return gathered

    def _compute(self, *, predictions: list[bytes], references: list[bytes]) -> Any:
        """Hands the rows back unscored: stock would keep its files locked after an error."""
        return [
            (wire.from_bytes(gold, "references"), wire.from_bytes(predicted, "predictions"))
            for gold, predicted in zip(references, predictions, strict=True)
        ]


def _read(references: Any, predictions: Any) -> _Batch:
    sides = read_annotation(references, "references"), read_annotation(predictions, "predictions")
    check_lengths(*sides)
    return sides


def _joined(batches: list[_Batch]) -> _Batch:
    references, predictions = zip(*batches, strict=True)
    return concatenate(references), concatenate(predictions)


def _job_id() -> str | None:
    """What the processes of one job share and no other job has: torch's meeting point."""
    if "MASTER_PORT" not in os.environ:
        return None
    return re.sub(r"\W", "_", f"{os.environ.get('MASTER_ADDR')}_{os.environ['MASTER_PORT']}")
