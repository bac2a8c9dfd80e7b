"""Batches as bytes, for the files in which they wait or travel between processes."""

import json
from dataclasses import fields
from io import BytesIO
from typing import Any

import numpy as np

from cascabel_metric.core.annotations import Annotation, Origin, SpanLists, Tags


def to_bytes(annotation: Annotation) -> bytes:
    names = [field.name for field in fields(annotation) if field.name not in ("origin", "texts")]
    values = {name: getattr(annotation, name) for name in names}
    arrays: dict[str, Any] = {k: v for k, v in values.items() if isinstance(v, np.ndarray)}
    others = {key: value for key, value in values.items() if key not in arrays}
    buffer = BytesIO()
    np.savez(buffer, others=json.dumps(others), **arrays)
    return buffer.getvalue()


def from_bytes(data: bytes, name: str) -> Annotation:
    values: dict[str, Any] = dict(np.load(BytesIO(data), allow_pickle=False))
    for key, value in json.loads(values.pop("others").item()).items():
        values[key] = tuple(value) if isinstance(value, list) else value
    kind = SpanLists if "start" in values else Tags
    return kind(**values, origin=Origin(name, values["offsets"]))
