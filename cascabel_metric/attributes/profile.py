"""`profile`: the tuned way to map a `Profiler` over any kind of dataset."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import datasets
import pyarrow as pa

from cascabel_metric.attributes.names import profile_columns
from cascabel_metric.attributes.profiler import Profiler, refuse_to_overwrite
from cascabel_metric.core import arrow
from cascabel_metric.core.corpus import EXACTLY
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.core.split import Split, require_a_shared_label
from cascabel_metric.formats.dataset import COLUMN_OPTIONS, class_names, in_format_of, training_name
from cascabel_metric.formats.sentences import labels_column, read_sentences
from cascabel_metric.formats.splits import read_split

_TOKENS_IN_A_BATCH = 500_000
_SAMPLED_ROWS = 1000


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
    if is_training:
        raise InputError(
            "is_training is for one split. Give the training split's name as training."
        )
    own = training if isinstance(training, str) and training in dataset else None
    if training is None:
        own = next((name for name in dataset if str(name) == training_name(dataset)), None)
    first: Any = next(iter(dataset.values()), [])
    profiler = _profiler(training if own is None else dataset[own], first, fit_options)
    if own is None:
        own = next((name for name, s in dataset.items() if _trained_on(name, s, profiler)), None)
    kind: Any = type(dataset)
    return kind({n: _mapped(s, n, profiler, n == own, num_proc) for n, s in dataset.items()})


def _require_dataset(value: Any, name: str) -> None:
    if not isinstance(value, datasets.Dataset | datasets.IterableDataset):
        raise InputError(f"{name} is {shown(value)}, but must be a Dataset or an IterableDataset.")


def _profiler(training: Any, dataset: Any, options: dict[str, Any]) -> Profiler:
    if isinstance(training, Profiler):
        if others := sorted(options.keys() - COLUMN_OPTIONS):
            raise InputError(f"The profiler is already fitted. Pass {listed(others)} to its fit.")
        return replace(training, reading=replace(training.reading, **options))
    if training is not None:
        return Profiler.fit(training, **options)
    # Fitted on the dataset only for its tag style and its own dimensions' types.
    options["shape"] = False
    if columns := getattr(dataset, "column_names", None):
        labels_column(columns, "dataset", options.get("tags_column"))
    fitted = Profiler.fit(_sample(dataset), **options)
    return replace(fitted, describer=replace(fitted.describer, training=None))


def _sample(dataset: Any) -> Any:
    return dataset.take(_SAMPLED_ROWS) if isinstance(dataset, datasets.IterableDataset) else dataset


def _trained_on(name: str, split: Any, profiler: Profiler) -> bool:
    """Whether a split is named for training and has the learned sentences, in any order."""
    learned, reading = profiler.describer.training, profiler.reading
    if learned is None or training_name([name]) is None:
        return False
    words = read_split(split, name, reading.tokens_column, reading.tags_column).corpus
    assert words is not None
    ours, theirs = (
        arrow.joined(c.tokens, c.offsets, EXACTLY).sort() for c in (words, learned.corpus)
    )
    return bool(ours.equals(theirs))


def _mapped(
    dataset: Any, name: str, profiler: Profiler, is_training: bool, num_proc: int | None
) -> Any:
    added = profiler.columns(Split.of(read_sentences([], name), profiler.reading.options))
    present = dataset.column_names or []
    refuse_to_overwrite(present, added)
    if earlier := profile_columns(present):
        dataset = dataset.remove_columns(earlier)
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
    if training := profiler.describer.training:
        require_a_shared_label(split, training.spans, "The training data")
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
