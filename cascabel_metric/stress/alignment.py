"""`tokenize_and_align`: words and tags as the rows that `Trainer` takes."""

from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset, DatasetDict

from cascabel_metric.core.annotations import IGNORED, Tags
from cascabel_metric.core.arrays import Ints, all_but, first_true
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, Remedy, listed, shown
from cascabel_metric.core.intervals import Intervals
from cascabel_metric.core.options import Options
from cascabel_metric.core.split import Split
from cascabel_metric.core.styles import with_ids_named
from cascabel_metric.formats.dataset import list_column
from cascabel_metric.formats.sentences import read_dataset
from cascabel_metric.stress.subwords import Subwords, Template, windows


def tokenize_and_align(
    dataset: Any,
    tokenizer: Any,
    *,
    label_names: Any = None,
    max_length: int | None = None,
    scheme: Any = None,
    tokens_column: str = "tokens",
    tags_column: str = "ner_tags",
) -> Any:
    """A Dataset, or DatasetDict, of the model's inputs and `labels`, without padding.

    Every word is labelled once, on its first subword, and the other positions are -100. A sentence
    beyond `max_length` becomes several rows, cut between spans, and an empty one becomes none.
    `label_names` is the tag of each of the model's ids; by default, the `ClassLabel`'s.
    """
    options = Options.parse({"label_names": label_names, "scheme": scheme})
    if not callable(tokenizer):
        raise InputError(
            f"tokenizer is {shown(tokenizer)}. Load it with AutoTokenizer.from_pretrained."
        )
    template = Template.of(tokenizer).limited_to(max_length)

    def aligned(split: Any, name: str) -> Dataset:
        if not isinstance(split, Dataset):
            raise InputError(f"{name} must be a Dataset, not a {type(split).__name__}.")
        source = read_dataset(split, name, tokens_column, tags_column)
        return _aligned(source, tokenizer, template, options)

    if isinstance(dataset, DatasetDict):
        return DatasetDict({name: aligned(split, str(name)) for name, split in dataset.items()})
    return aligned(dataset, "dataset")


def label_ids(
    source: Labelled, label_names: tuple[str, ...] | None
) -> tuple[Ints, tuple[str, ...]]:
    """Each word's tag as the model's id, or -100, and the name of each id."""
    tags = source.annotation
    if not isinstance(tags, Tags):
        if len(tags.codes):
            raise InputError(f"{source.name} has spans, but a model learns one tag for each word.")
        return tags.codes, label_names or ()
    names = label_names or tags.class_names
    if names is None:
        raise InputError(
            f"The tags of {source.name} have no ClassLabel, so the model's ids are unknown.",
            Remedy("To name them in order", "label_names", ["O", "B-PER", "I-PER"]),
        )
    names = tuple(map(str.strip, names))
    tags = with_ids_named(tags, names, {}, "label_names")
    id_of = {name: id_ for id_, name in enumerate(names)}
    for code, name in enumerate(tags.names):
        if name not in id_of and (place := tags.place_of(code)):
            raise InputError(
                f"{place}: the tag {shown(name)} is not among {listed(names, 12)}. "
                "List every tag in label_names."
            )
    ids = np.array([id_of.get(name, IGNORED) for name in tags.names] + [IGNORED])
    return ids[np.where(tags.codes == IGNORED, -1, tags.codes)], names


def _aligned(source: Labelled, tokenizer: Any, template: Template, options: Options) -> Dataset:
    assert source.corpus is not None
    ids, _ = label_ids(source, options.label_names)
    # A word without subwords has nowhere to carry its label, and may be all of a span.
    subwords = Subwords.of(source.corpus, tokenizer).at_least_one(_stand_in(tokenizer))
    subwords = subwords.at_most(template.room)
    rows = _rows(source, subwords, template.room, options)
    inputs = template.around(subwords, rows)

    labels = np.full(inputs.offsets[-1], IGNORED)
    labels[subwords.offsets[:-1] + inputs.shift.repeat(rows.end - rows.start)] = ids
    columns = inputs.columns | {"labels": labels}
    lists = {name: list_column(pa.array(flat), inputs.offsets) for name, flat in columns.items()}
    return Dataset(pa.table(lists))


def _stand_in(tokenizer: Any) -> int:
    unknown = tokenizer.unk_token_id
    return int(tokenizer.encode("?", add_special_tokens=False)[0] if unknown is None else unknown)


def _rows(source: Labelled, subwords: Subwords, room: int, options: Options) -> Intervals:
    """The words of each row: as many as fit, without dividing a span."""
    assert source.corpus is not None
    spans = _span_bounds(source, options)
    inner_words, _ = Intervals(spans.start + 1, spans.end).positions()
    cuts = all_but(inner_words, len(subwords.offsets))
    pieces = subwords.offsets[cuts]
    if (piece := first_true(np.diff(pieces) > room)) is not None:
        raise InputError(
            f"{source.annotation.origin.of_position(int(cuts[piece]))}: this span has "
            f"{np.diff(pieces)[piece]:,} subwords, but a row holds {room:,}. Raise max_length, or "
            "shorten the span."
        )
    start, end = windows(pieces, cuts.searchsorted(np.unique(source.corpus.offsets)), room)
    return Intervals(cuts[start], cuts[end])


def _span_bounds(source: Labelled, options: Options) -> Intervals:
    """Among all the words: decoding counts only those whose tag is not -100."""
    spans = Split.of(source, options).spans
    scored = np.flatnonzero(source.annotation.codes != IGNORED)
    return Intervals(scored[spans.start], scored[spans.end - 1] + 1)
