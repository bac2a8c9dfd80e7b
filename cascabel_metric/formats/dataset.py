"""`datasets.Dataset` to and from columns. Nothing here imports datasets until it makes one."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import Annotation, SpanLists
from cascabel_metric.core.arrays import Ints
from cascabel_metric.core.split import Split
from cascabel_metric.core.styles import with_ids_named

if TYPE_CHECKING:
    from datasets import Dataset


def is_instance(value: Any, class_name: str) -> bool:
    """Whether a value is of one of datasets' classes. If datasets is not loaded, it cannot be."""
    return isinstance(value, getattr(sys.modules.get("datasets"), class_name, ()))


def is_column(value: Any) -> bool:
    """Whether a value is `dataset["name"]`, as stored. One under a transform is read as a list."""
    return (
        is_instance(value, "Column")
        and is_instance(value.source, "Dataset")
        and value.source.format["type"] != "custom"
    )


def stored_column(dataset: "Dataset", name: str) -> pa.ChunkedArray:
    """A column's rows in the dataset's own order, after any shuffle, filter or select."""
    column = dataset.data.column(name)
    # The public route, `with_format("arrow")[:]`, gathers shuffled rows one at a time.
    indices = dataset._indices
    return column if indices is None else pc.take(column, indices.column(0))


def class_names(feature: Any) -> tuple[str, ...] | None:
    """The names of a list column's `ClassLabel`, if it has one."""
    names = getattr(getattr(feature, "feature", None), "names", None)
    return None if names is None else tuple(names)


def arrow_column(column: Any) -> tuple[pa.ChunkedArray, tuple[str, ...] | None]:
    return stored_column(column.source, column.column_name), class_names(column.features)


def with_class_names(annotation: Annotation, names: tuple[str, ...]) -> Annotation:
    if isinstance(annotation, SpanLists):
        return annotation
    return replace(with_ids_named(annotation, names, {}, "the ClassLabel"), class_names=names)


def in_format_of(original: "Dataset", derived: "Dataset") -> "Dataset":
    """Gives a dataset the output format of the one that it was made from."""
    format_ = original.format
    kept = [name for name in format_["columns"] if name in derived.column_names]
    return derived.with_format(
        format_["type"],
        None if set(format_["columns"]) == set(original.column_names) else kept,
        format_["output_all_columns"],
        **format_["format_kwargs"],
    )


def to_dataset(split: Split) -> "Dataset":
    from datasets import Dataset

    tags = split.side.tags
    name, labels = ("ner_tags", tags) if tags else ("spans", split.source.annotation)
    tokens = list_column(split.corpus.tokens, split.corpus.offsets)
    return Dataset(pa.table({"tokens": tokens, name: annotation_column(labels)}))


def list_column(values: pa.Array, offsets: Ints) -> pa.Array:
    """Flat values in rows, with the 32-bit types that `datasets` itself would choose."""
    if pa.types.is_large_list(values.type):
        values = list_column(*arrow.flattened(values))
    elif pa.types.is_large_string(values.type) or pa.types.is_dictionary(values.type):
        values = values.cast(pa.string())
    return pa.ListArray.from_arrays(arrow.from_numpy(offsets).cast(pa.int32()), values)


def annotation_column(annotation: Annotation) -> pa.Array:
    """Tags as strings, or spans as dicts, a list for each example."""
    names = arrow.take(arrow.from_strings(annotation.names), annotation.codes)
    if isinstance(annotation, SpanLists):
        fields = [pa.array(annotation.start), pa.array(annotation.end), names.cast(pa.string())]
        names = pa.StructArray.from_arrays(fields, ["start", "end", "label"])
    return list_column(names, annotation.offsets)
