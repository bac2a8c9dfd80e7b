"""`compute_metrics` for `transformers.Trainer`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cascabel_metric.analysis.metric import Result, flat_result
from cascabel_metric.core.annotations import IGNORED, Annotation, concatenate
from cascabel_metric.core.errors import InputError, Remedy
from cascabel_metric.core.evaluation import Evaluation, Tally
from cascabel_metric.core.options import Options
from cascabel_metric.formats.memory import is_tensor, read_annotation

_TRAINER_NAMES = {
    "strict_precision": "precision",
    "strict_recall": "recall",
    "strict_f1": "f1",
    "token_accuracy": "accuracy",
}


def compute_metrics(
    label_names: Any, *, per_label: bool = False, **options: Any
) -> "TrainerMetrics":
    """Makes the function to pass as `Trainer(compute_metrics=...)`.

    `label_names` is the tag of each id: a list, a `ClassLabel` or `model.config.id2label`. The
    options are those of `score`. The strict scores are named `precision`, `recall` and `f1`, the
    token accuracy `accuracy`, and each label's scores are added only with `per_label=True`.
    """
    return TrainerMetrics(Options.parse({"label_names": label_names, **options}), per_label)


class TrainerMetrics:
    """Scores a whole evaluation, or adds up its batches under `batch_eval_metrics`."""

    def __init__(self, options: Options, per_label: bool) -> None:
        self._options = options
        self._per_label = per_label
        self._earlier: Tally | None = None

    def __call__(self, eval_prediction: Any, compute_result: bool = True) -> Result:
        # Taken first, so that a batch that fails leaves nothing behind for the next evaluation.
        earlier, self._earlier = self._earlier, None
        if not compute_result:
            self._require_scheme()
        # With include_for_metrics there are more than two entries, so this cannot be unpacked.
        references, predictions = self._read(outputs=eval_prediction[0], labels=eval_prediction[1])
        tally = Evaluation.of(references, predictions, self._options).tally
        if earlier is not None:
            tally = earlier + tally
        if not compute_result:
            self._earlier = tally
            return {}
        return {
            _TRAINER_NAMES.get(key, key): value
            for key, value in flat_result(tally, self._options).items()
            if self._per_label or not key.startswith("label_")
        }

    def _require_scheme(self) -> None:
        options = self._options
        if options.repair != "conlleval" and not (options.scheme or options.prediction_scheme):
            raise InputError(
                f"With batch_eval_metrics, repair={options.repair!r} cannot infer the scheme: "
                "one batch is too little to go by.",
                Remedy("To name it", "scheme", "IOB2"),
            )

    def _read(self, outputs: Any, labels: Any) -> tuple[Annotation, Annotation]:
        references, predictions = [], []
        for output, label_ids in _batches(outputs, labels):
            references.append(read_annotation(label_ids, "label_ids"))
            predictions.append(read_annotation(self._ids(output, label_ids), "predictions"))
        return concatenate(references), concatenate(predictions)

    def _ids(self, output: Any, label_ids: Any) -> Any:
        if isinstance(output, tuple):  # the logits, then hidden states or attentions
            output = output[0]
        if getattr(output, "ndim", None) != 3:
            return output
        names = self._options.prediction_label_names or self._options.label_names or ()
        if names and output.shape[-1] != len(names):
            raise InputError(
                f"The model gives {output.shape[-1]} logits a token, but there are {len(names)} "
                "label names. Pass the model's own: compute_metrics(model.config.id2label)."
            )
        if is_tensor(output) or output.shape[:2] != getattr(label_ids, "shape", None):
            return output.argmax(-1)
        # Most of a padded evaluation set is padding, and argmax is the slowest step.
        scored = np.asarray(label_ids) != IGNORED
        ids = np.zeros(scored.shape, np.int16)
        ids[scored] = output[scored].argmax(-1)
        return ids


def _batches(outputs: Any, labels: Any) -> Iterator[tuple[Any, Any]]:
    """With `eval_do_concat_batches=False`, both come as lists of arrays."""
    if isinstance(labels, list) and labels and getattr(labels[0], "ndim", None) == 2:
        yield from zip(outputs, labels, strict=True)
    else:
        yield outputs, labels
