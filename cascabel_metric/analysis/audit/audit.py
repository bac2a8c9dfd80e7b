"""`audit`: what is in a dataset, and what is wrong with it, before any model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from cascabel_metric._version import __version__
from cascabel_metric.analysis.audit.repeats import Repeats
from cascabel_metric.analysis.dimensions.buckets import bucketed
from cascabel_metric.analysis.inputs.groups import groups_in, groups_in_file, read_groups
from cascabel_metric.analysis.tables import Rows
from cascabel_metric.core.arrays import row_of
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.core.labels import with_shared_labels
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.split import Split
from cascabel_metric.formats.dataset import is_instance, training_name
from cascabel_metric.formats.file_options import FileOptions
from cascabel_metric.formats.readers.opening import open_file
from cascabel_metric.formats.splits import read_split


def audit(
    dataset: Any,
    *,
    training: str | None = None,
    group_by: Any = None,
    tokens_column: str = "tokens",
    tags_column: str = "ner_tags",
    **options: Any,
) -> "Audit":
    """Checks one split or a dict of them: datasets, files or lists of `(tokens, tags)`.

    `training` names the training split, if its name does not say 'train'. `group_by` names columns
    to count by, and the options are those of `score` and `read`.

    >>> ada = ["Ada", "spoke"]
    >>> found = audit({"train": [(ada, ["B-PER", "O"])], "test": [(ada, ["O", "O"])]})
    >>> found.leaked[0]["place"], found.conflicts[0]["labellings"]
    ('test[0]', ['[Ada]PER spoke', 'Ada spoke'])
    """
    files = FileOptions.taken_from(options)
    settings = Options.parse(options)
    given = dataset if isinstance(dataset, Mapping) else {"dataset": dataset}
    if not given:
        raise InputError("There are no splits to audit. Pass a dataset, or a dict of them.")
    splits, groups = {}, {}
    for key, split in given.items():
        name = str(key)
        splits[name] = Split.of(
            read_split(split, name, tokens_column, tags_column, files), settings
        )
        columns = groups_in(split, group_by, name) if is_instance(split, "Dataset") else group_by
        if group_by and isinstance(split, str | PathLike):
            columns = groups_in_file(open_file(split, files), name, {"group_by": group_by}).get(
                "group_by", group_by
            )
        groups[name] = read_groups(columns, len(splits[name].corpus), name)
    if training is not None and training not in splits:
        raise InputError(f"training is {shown(training)}, but must be one of {listed(splits)}.")
    return Audit.of(splits, groups, training)


@dataclass(frozen=True, repr=False)
class Audit:
    """Each table is a list of dicts, with `to_pandas()`."""

    splits: Rows
    labels: Rows
    groups: Rows
    missing_labels: Rows
    """Labels that some split has and another lacks."""
    duplicates: Rows
    """Sentences that stand more than once in one split."""
    leaked: Rows
    """Sentences of other splits that are also in training."""
    conflicts: Rows
    """Sentences that are labelled in more than one way, in any splits."""
    ill_formed: Rows

    @classmethod
    def of(
        cls,
        splits: Mapping[str, Split],
        groups: Mapping[str, Mapping[str, pa.Array]],
        training: str | None = None,
    ) -> "Audit":
        spans = with_shared_labels([split.spans for split in splits.values()])
        by_label = list(_label_counts(dict(zip(splits, spans, strict=True))))
        repeats, training = Repeats(splits, spans), training or training_name(splits)
        return cls(
            splits=Rows(
                ("split", "sentences", "tokens", "spans", "scheme", "is_training"),
                (
                    {"split": name, **s.size(), "scheme": s.scheme, "is_training": name == training}
                    for name, s in splits.items()
                ),
            ),
            labels=Rows(("split", "label", "spans"), by_label),
            groups=Rows(
                ("split", "column", "value", "sentences", "tokens", "spans"),
                (
                    row
                    for name, by in groups.items()
                    for row in _group_counts(name, splits[name], by)
                ),
            ),
            missing_labels=Rows(("split", "label"), (row for row in by_label if not row["spans"])),
            duplicates=repeats.duplicates(),
            leaked=repeats.leaked(training),
            conflicts=repeats.conflicts(),
            ill_formed=Rows(
                ("split", "place", "tags", "text"),
                (row for name, split in splits.items() for row in _ill_formed(name, split)),
            ),
        )

    def tables(self) -> dict[str, list[dict[str, Any]]]:
        return {field.name: list(getattr(self, field.name)) for field in fields(self)}

    def report(self) -> dict[str, Any]:
        """Every table, as plain data."""
        return {"version": __version__, **self.tables()}

    def summary(self) -> str:
        from cascabel_metric.report.audit import audit_text

        return audit_text(self.tables())

    def __repr__(self) -> str:
        faults = ("missing_labels", "duplicates", "leaked", "conflicts", "ill_formed")
        return f"<Audit: {', '.join(f'{name} {len(getattr(self, name)):,}' for name in faults)}>"


def _label_counts(splits: Mapping[str, Spans]) -> Iterator[dict[str, Any]]:
    counts = {name: np.bincount(s.label, minlength=len(s.labels)) for name, s in splits.items()}
    used = np.flatnonzero(np.sum(list(counts.values()), axis=0))
    for name, spans in splits.items():
        for label in used:
            yield {"split": name, "label": spans.labels[label], "spans": int(counts[name][label])}


def _group_counts(
    name: str, split: Split, groups: Mapping[str, pa.Array]
) -> Iterator[dict[str, Any]]:
    offsets = split.corpus.offsets
    spans = np.bincount(row_of(split.spans.start, offsets), minlength=len(split.corpus))
    sizes = {"sentences": None, "tokens": np.diff(offsets), "spans": spans}
    for column, values in groups.items():
        names, (bucket,) = bucketed("", [values], as_categories=True)
        totals = {k: np.bincount(bucket + 1, v, len(names) + 1) for k, v in sizes.items()}
        for index, value in enumerate([None, *names]):
            if totals["sentences"][index]:
                counts = {key: int(total[index]) for key, total in totals.items()}
                yield {"split": name, "column": column, "value": value, **counts}


def _ill_formed(name: str, split: Split) -> Iterator[dict[str, Any]]:
    side = split.side
    found = np.flatnonzero(side.is_ill_formed(split.scheme))
    texts = split.corpus.texts(side.spans.bounds.take(found)).to_pylist()
    for span, text in zip(found.tolist(), texts, strict=True):
        place = side.origin.of_position(int(side.spans.start[span]))
        yield {"split": name, "place": place, "tags": side.tags_of(span), "text": text}
