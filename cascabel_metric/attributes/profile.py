"""`profile`: the tuned way to map a `Profiler` over any kind of dataset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import datasets
import pyarrow as pa

from cascabel_metric.attributes.names import PROFILE_COLUMNS, is_profiled
from cascabel_metric.attributes.profiler import Profiler, refuse_to_overwrite
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.core.split import Split
from cascabel_metric.formats.dataset import class_names, in_format_of
from cascabel_metric.formats.sentences import read_sentences
from cascabel_metric.formats.splits import read_split, training_name

_TOKENS_IN_A_BATCH = 500_000
_SAMPLED_ROWS = 1000
_COLUMN_OPTIONS = ("tokens_column", "tags_column")


def profile(
    dataset: Any,
    training: Any = None,
    *,
    is_training: bool = False,
    num_proc: int | None = None,
    **fit_options: Any,
) -> Any:
    """A `Dataset`, `DatasetDict` or stream with a column added for each attribute of its spans.

    `training` is anything that `Profiler.fit` takes, or a fitted `Profiler`. A `DatasetDict`
    finds its own, or takes a split's name. With `is_training`, the dataset is the training split,
    and each span's own occurrence is left out of its exposure. Without any training data there
    are only the surface attributes.
    """
    if not isinstance(dataset, Mapping):
        _require_dataset(dataset, "dataset")
        training = dataset if is_training and training is None else training
        profiler = _profiler(training, dataset, fit_options)
        return _mapped(dataset, "dataset", profiler, is_training, num_proc)

    for name, split in dataset.items():
        _require_dataset(split, f"dataset[{name!r}]")
    if training is None or (isinstance(training, str) and training in dataset):
        training = dataset.get(training or training_name(dataset))
    profiler = _profiler(training, next(iter(dataset.values()), []), fit_options)
    kind: Any = type(dataset)
    return kind(
        {
            name: _mapped(split, name, profiler, _trained_on(name, split, training), num_proc)
            for name, split in dataset.items()
        }
    )


def _require_dataset(value: Any, name: str) -> None:
    if not isinstance(value, datasets.Dataset | datasets.IterableDataset):
        raise InputError(f"{name} is {shown(value)}, but must be a Dataset or an IterableDataset.")


def _profiler(training: Any, dataset: Any, options: dict[str, Any]) -> Profiler:
    if isinstance(training, Profiler):
        if others := sorted(options.keys() - _COLUMN_OPTIONS):
            raise InputError(f"The profiler is already fitted. Pass {listed(others)} to its fit.")
        return replace(training, reading=replace(training.reading, **options))
    if training is not None:
        return Profiler.fit(training, **options)
    # Fitted on the dataset only for its tag style and its own dimensions' types.
    options["shape"] = False
    fitted = Profiler.fit(_sample(dataset), **options)
    return replace(fitted, describer=replace(fitted.describer, training=None))


def _sample(dataset: Any) -> Any:
    return dataset.take(_SAMPLED_ROWS) if isinstance(dataset, datasets.IterableDataset) else dataset


def _trained_on(name: str, split: Any, training: Any) -> bool:
    """A fitted profiler is asked whether the split named for training is what it learned from."""
    if not isinstance(training, Profiler):
        return split is training
    learned = training.describer.training
    if learned is None or training_name([name]) is None:
        return False
    words = read_split(split, name, training.reading.tokens_column, training.reading.tags_column)
    return words.corpus is not None and bool(words.corpus.rows().equals(learned.corpus.rows()))


def _mapped(
    dataset: Any, name: str, profiler: Profiler, is_training: bool, num_proc: int | None
) -> Any:
    added = profiler.columns(Split.of(read_sentences([], name), profiler.reading.options))
    present = dataset.column_names or []
    refuse_to_overwrite(present, added)
    if is_profiled(present):
        dataset = dataset.remove_columns([c for c in present if c in PROFILE_COLUMNS or c in added])
    features = dataset.features and datasets.Features(
        dataset.features | datasets.Features.from_arrow_schema(pa.table(added).schema)
    )
    shared = {"batched": True, "features": features, "fn_kwargs": {"is_training": is_training}}
    reading = profiler.reading
    if isinstance(dataset, datasets.IterableDataset):
        # Its batches carry no ClassLabel, and it cannot be read ahead.
        if names := class_names((features or {}).get(reading.tags_column)):
            reading = replace(reading, options=replace(reading.options, label_names=names), tags=())
        return dataset.map(replace(profiler, reading=reading), **shared)

    # Read whole, so that its own tags decide its style, and an error has its true place.
    source = read_split(dataset, name, reading.tokens_column, reading.tags_column)
    split = replace(reading, tags=()).split(source)
    if not len(dataset):  # map would add no columns
        return datasets.Dataset.from_dict({column: [] for column in features}, features)
    mapped = dataset.with_format("arrow").map(
        replace(profiler, reading=reading.fixed_by(split)),
        batch_size=max(_TOKENS_IN_A_BATCH * len(dataset) // max(split.axis.tokens, 1), 1),
        num_proc=num_proc,
        desc="Profiling",
        **shared,
    )
    return in_format_of(dataset, mapped)
