"""What `Trainer` hands over: logits or ids, beside labels that are padded with -100."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cascabel_metric.core.annotations import IGNORED, Annotation, concatenate
from cascabel_metric.core.errors import InputError
from cascabel_metric.formats.memory import is_tensor, read_annotation


def read_model_output(output: Any, names: int, remedy: str) -> tuple[Annotation, Annotation]:
    """The labels and the predicted ids of an `EvalPrediction` or a `PredictionOutput`.

    `names` is the number of logits to expect, or 0, and `remedy` is what to advise otherwise.
    """
    references, predictions = [], []
    # With include_for_metrics there are more than two entries, so this cannot be unpacked.
    for batch, label_ids in _batches(outputs=output[0], labels=output[1]):
        references.append(read_annotation(label_ids, "label_ids"))
        predictions.append(read_annotation(_ids(batch, label_ids, names, remedy), "predictions"))
    return concatenate(references), concatenate(predictions)


def _batches(outputs: Any, labels: Any) -> Iterator[tuple[Any, Any]]:
    """With `eval_do_concat_batches=False`, both come as lists of arrays."""
    if isinstance(labels, list) and labels and getattr(labels[0], "ndim", None) == 2:
        yield from zip(outputs, labels, strict=True)
    else:
        yield outputs, labels


def _ids(output: Any, label_ids: Any, names: int, remedy: str) -> Any:
    if isinstance(output, tuple):  # the logits, then hidden states or attentions
        output = output[0]
    if getattr(output, "ndim", None) != 3:
        return output
    if names and output.shape[-1] != names:
        raise InputError(
            f"The model gives {output.shape[-1]} logits a token, but there are {names} "
            f"label names. Pass the model's own: {remedy}."
        )
    if is_tensor(output) or output.shape[:2] != getattr(label_ids, "shape", None):
        return output.argmax(-1)
    # Most of a padded evaluation set is padding, and argmax is the slowest step.
    scored = np.asarray(label_ids) != IGNORED
    ids = np.zeros(scored.shape, np.int16)
    ids[scored] = output[scored].argmax(-1)
    return ids
