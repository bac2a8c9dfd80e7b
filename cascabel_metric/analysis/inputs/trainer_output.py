"""The output of `Trainer.predict` as a tag for each word of the raw dataset."""

from dataclasses import replace
from typing import Any

import numpy as np

from cascabel_metric.analysis.inputs.sources import Sources, from_datasets
from cascabel_metric.analysis.inputs.tracing import ORDER, Labels, is_blank, trace
from cascabel_metric.core.annotations import IGNORED, Origin, Tags
from cascabel_metric.core.arrays import Bools, first_true
from cascabel_metric.core.corpus import Corpus, Labelled
from cascabel_metric.core.errors import InputError, counted, shown
from cascabel_metric.core.evaluation import check_lengths, without_ignored
from cascabel_metric.core.options import Options
from cascabel_metric.core.styles import with_ids_named
from cascabel_metric.formats.dataset import is_instance
from cascabel_metric.formats.model_output import read_model_output
from cascabel_metric.stress.alignment import label_ids
from cascabel_metric.stress.tagged import with_gaps_filled


def from_trainer_output(
    output: Any,
    test: Any,
    tokenizer: Any,
    training: Any,
    tokens_column: str,
    tags_column: str,
    options: dict[str, Any],
) -> Sources:
    """`tokenizer` is the tokenizer, the Dataset that it made, or None."""
    source, trained, _ = from_datasets(test, training, [], tokens_column, tags_column)
    corpus = source.corpus
    assert corpus is not None
    given = Options.parse({k: options.get(k) for k in ("label_names", "prediction_label_names")})
    gold_ids, names = label_ids(source, given.label_names)
    gold = Labels(gold_ids, corpus.offsets)
    labels, predicted = _read(output, names, given.prediction_label_names or names)

    # A word is scored at its first labelled position, however many it has.
    word = trace(labels, gold, corpus, _tokenizer_or_dataset(tokenizer))
    seen, first = np.unique(word, return_index=True)
    found, due = labels.ids[labels.positions[first]], gold.ids[seen]
    origin = Origin("test", corpus.offsets)
    if (odd := first_true((found != due) & (due != IGNORED))) is not None:
        raise InputError(
            f"{origin.of_position(int(seen[odd]))} is tagged {shown(names[due[odd]])}, but row "
            f"{labels.rows[first[odd]]} of the output has the label {shown(names[found[odd]])} "
            f"there. {ORDER} Any label_names must be in the order of the output's label_ids."
        )

    codes, is_seen = np.zeros(len(gold_ids), np.int16), np.zeros(len(gold_ids), bool)
    codes[seen], is_seen[seen] = predicted.codes[first], True
    tags = Tags(codes, predicted.names, corpus.offsets, replace(origin, name="prediction"))
    remarks = _remarks(~is_seen & (gold_ids != IGNORED), corpus, origin)
    return Sources(source, trained, Labelled(with_gaps_filled(tags, is_seen), remarks=remarks))


def _read(
    output: Any, names: tuple[str, ...], predicted_names: tuple[str, ...]
) -> tuple[Labels, Tags]:
    """The output's labels, and its predicted tags at the positions that have one."""
    has_labels = hasattr(output, "label_ids") or (isinstance(output, tuple) and len(output) > 1)
    if not has_labels or output[1] is None:
        raise InputError(
            "The output has no label_ids. Pass all that trainer.predict returns, for a dataset "
            "with labels. To tag words that have none, use predict."
        )
    remedy = "prediction_label_names=model.config.id2label"
    labels, predicted = read_model_output(output, len(predicted_names), remedy)
    check_lengths(labels, predicted)
    _, scored = without_ignored(labels, predicted)
    if not isinstance(scored, Tags):
        raise InputError("The output has no predictions. Pass all that trainer.predict returns.")
    ids, _ = label_ids(Labelled(labels), names)
    return Labels(ids, labels.offsets), with_ids_named(scored, predicted_names, {}, "label_names")


def _tokenizer_or_dataset(value: Any) -> Any:
    if is_instance(value, "DatasetDict"):
        value = value.get("test", value)
    if value is None or callable(value) or is_instance(value, "Dataset"):
        return value
    raise InputError(
        f"tokenizer is a {type(value).__name__}. Pass the tokenizer itself, or the tokenized "
        "Dataset that was predicted on."
    )


def _remarks(is_lost: Bools, corpus: Corpus, origin: Origin) -> tuple[str, ...]:
    blank = is_blank(corpus)
    kinds = {
        "Truncation kept {} from the model, first at {}. They count as predicted O.": ~blank,
        "The tokenizer gave no subword for {}, first at {}. These are O, unless in a span.": blank,
    }
    return tuple(
        remark.format(counted(len(lost), "word"), origin.of_position(int(lost[0])))
        for remark, is_of_kind in kinds.items()
        if len(lost := np.flatnonzero(is_lost & is_of_kind))
    )
