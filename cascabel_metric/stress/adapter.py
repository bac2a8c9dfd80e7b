"""Variants as Datasets.

Each is built whole and in memory, never through `map`, so no cache can answer with another's rows.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import SpanLists
from cascabel_metric.core.arrays import Ints
from cascabel_metric.core.labels import renaming
from cascabel_metric.core.locating import in_listed_order
from cascabel_metric.formats.dataset import CUTS, class_names, list_column
from cascabel_metric.stress.carrying import carried, in_rows_like
from cascabel_metric.stress.gold import GoldDataset
from cascabel_metric.stress.retagging import Retagged, TagWriter, scheme_of
from cascabel_metric.stress.variant import Variant

if TYPE_CHECKING:
    from datasets import Dataset, Features


class Draft(NamedTuple):
    gold: GoldDataset
    variant: Variant


def to_datasets(drafts: Mapping[str, Draft], *, one_scheme: bool = True) -> dict[str, "Dataset"]:
    """Splits that share their `ClassLabel`. With `one_scheme`, all become IOB2 if any must."""
    retagged = _retag(drafts, one_scheme)
    used = sorted({tag for tags in retagged.values() for tag in tags.used_names()})
    return {name: _to_dataset(*draft, retagged.get(name), used) for name, draft in drafts.items()}


def _retag(drafts: Mapping[str, Draft], one_scheme: bool) -> dict[str, Retagged]:
    splits = [gold.split for gold, _ in drafts.values()]
    writers = {}
    for name, (gold, _) in drafts.items():
        if (tags := gold.split.side.tags) is not None:
            options = gold.reader.options
            scheme = options.scheme or scheme_of(splits if one_scheme else [gold.split])
            writers[name] = TagWriter(gold.original, tags, scheme, options)
    fall_back = {name for name, w in writers.items() if not w.can_write(drafts[name].variant)}
    # Bare labels and prefixed tags cannot be read from one `ClassLabel`.
    if fall_back and (one_scheme or any(writers[name].has_bare_labels for name in fall_back)):
        fall_back = set(writers)
    return {name: w.write(drafts[name].variant, name in fall_back) for name, w in writers.items()}


def _to_dataset(
    gold: GoldDataset, variant: Variant, tags: Retagged | None, used: list[str]
) -> "Dataset":
    from datasets import ClassLabel, List

    tokens_column, tags_column = gold.reader.tokens_column, gold.tags_column
    corpus, stored = variant.corpus, gold.columns[tags_column]
    features = gold.dataset.features.copy()
    if tags is None:
        labels = _span_dicts(stored, gold, variant)
    elif gold.id_names and pa.types.is_integer(stored.type.value_type):
        names = _extended(gold.id_names, used)
        labels = list_column(_ids(tags, names), corpus.offsets)
        if len(names) > len(gold.id_names) or class_names(features[tags_column]) == gold.id_names:
            features[tags_column] = List(ClassLabel(names=names))
        else:
            labels = labels.cast(pa.list_(stored.type.value_type))
    else:
        strings = arrow.take(arrow.from_strings(tags.names), tags.codes)
        labels = in_rows_like(stored, strings, corpus.offsets)
    words = in_rows_like(gold.columns[tokens_column], corpus.tokens, corpus.offsets)
    renewed = {tokens_column: words, tags_column: labels}
    columns = {
        name: renewed[name] if name in renewed else carried(column, gold.split.corpus, variant)
        for name, column in gold.columns.items()
    }
    return _dataset_like(gold.dataset, pa.table(columns), features)


def _extended(names: tuple[str, ...], used: list[str]) -> list[str]:
    """New names go last, so that every id keeps its meaning."""
    known = {name.strip() for name in names}
    return [*names, *(name for name in used if name not in known)]


def _ids(tags: Retagged, names: list[str]) -> pa.Array:
    id_of = {name.strip(): id_ for id_, name in enumerate(names)}
    return arrow.from_numpy(np.array([id_of.get(name, -1) for name in tags.names])[tags.codes])


def _span_dicts(stored: pa.Array, gold: GoldDataset, variant: Variant) -> pa.Array:
    """The user's own dicts, in their own order, with new offsets and texts."""
    lists = gold.split.source.annotation
    assert isinstance(lists, SpanLists)
    if not len(lists.start):
        return arrow.take(stored, variant.source_sentence)
    span, sentence_of_span = _span_of_each(lists, gold), variant.sentence_of_span
    listed = np.flatnonzero(span >= 0)
    listed = listed[sentence_of_span[span[listed]].argsort(kind="stable")]
    spans = variant.exact_spans(gold.split).take(span[listed])
    bounds, sentence = spans.bounds, sentence_of_span[span[listed]]
    first_token = variant.corpus.offsets[sentence]
    renewed = {
        "start": arrow.from_numpy(bounds.start - first_token),
        "end": arrow.from_numpy(bounds.end - first_token),
        **dict.fromkeys(("text", "word"), variant.corpus.span_texts(spans)),
        **dict(zip(CUTS, map(arrow.from_numpy, variant.corpus.cuts(spans)), strict=True)),
    }
    dicts = arrow.take(stored.flatten(), listed)
    fields = [
        old if name not in renewed or old.type == pa.null() else renewed[name].cast(old.type)
        for name, old in zip(dicts.type.names, dicts.flatten(), strict=True)
    ]
    offsets = sentence.searchsorted(np.arange(len(variant.corpus) + 1))
    return in_rows_like(stored, pa.StructArray.from_arrays(fields, dicts.type.names), offsets)


def _span_of_each(lists: SpanLists, gold: GoldDataset) -> Ints:
    """Which of the ordered, distinct spans each dict is, or -1 where `label_map` drops it."""
    new_names = renaming(lists.names, gold.reader.options.label_map).values()
    index = {label.casefold(): i for i, label in enumerate(gold.original.spans.labels)}
    label = np.array([index.get((name or "").casefold(), -1) for name in new_names])[lists.codes]
    spans, _ = in_listed_order(lists, gold.split.corpus)
    keys = np.column_stack([*spans.exact, label])
    span = np.full(len(label), -1)
    span[label >= 0] = np.unique(keys[label >= 0], axis=0, return_inverse=True)[1].ravel()
    return span


def _dataset_like(model: "Dataset", table: pa.Table, features: "Features") -> "Dataset":
    """With another's info and format, and with each feature whose column's type is unchanged."""
    from datasets import Dataset, Features

    info, indices = model.info.copy(), None
    info.features = Features.from_arrow_schema(
        table.schema.with_metadata(features.arrow_schema.metadata)
    )
    if not len(table):
        # datasets cannot load an empty table that it has saved, but it can an empty view.
        table = table.take(pa.nulls(1, pa.int64()))
        indices = pa.table({"indices": pa.nulls(0, pa.uint64())})
    dataset = Dataset(table, info, model.split, indices)
    shown = [name for name in model.format["columns"] if name in table.column_names]
    if model.format["type"] is not None or len(shown) < table.num_columns:
        dataset.set_format(**model.format | {"columns": shown})
    return dataset
