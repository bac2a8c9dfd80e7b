"""Finds the word that each labelled position of a model's rows stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import IGNORED, Origin
from cascabel_metric.core.arrays import (
    Bools,
    Ints,
    count_before,
    count_in_rows,
    first_true,
    is_among,
    opens_run,
    rank_in_run,
    row_of,
    rows_by_position,
)
from cascabel_metric.core.corpus import Corpus
from cascabel_metric.core.errors import InputError, counted, shown
from cascabel_metric.formats.dataset import is_instance, stored_column
from cascabel_metric.stress.subwords import Subwords

ORDER = (
    "The rows must be this dataset's, in its order: a Trainer that groups by length reorders them."
)
_PASS_TOKENIZER = "If every subword was labelled, or a word has none, pass the tokenizer."
_SAME_TOKENIZER = "The tokenizer must be the one that made them."


@dataclass(frozen=True, eq=False)
class Labels:
    """Rows of ids, with -100 where there is none: the gold's words, or the output's subwords."""

    ids: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def positions(self) -> Ints:
        """Those that are labelled."""
        return np.flatnonzero(self.ids != IGNORED)

    @cached_property
    def starts(self) -> Ints:
        """Each row's offset in `positions`."""
        return count_before(self.ids != IGNORED, self.offsets)

    @cached_property
    def rows(self) -> Ints:
        """The row of each of `positions`."""
        return rows_by_position(self.starts)


def trace(output: Labels, gold: Labels, corpus: Corpus, tokenized_by: Any) -> Ints:
    """A word for each of `output.positions`, given the tokenizer, its Dataset or neither."""
    if _labels_each_word_once(output, gold):
        return gold.positions
    if is_instance(tokenized_by, "Dataset") and "word_ids" in tokenized_by.column_names:
        return _by_word_ids(output, gold, tokenized_by)
    if len(output) != len(gold):
        raise InputError(
            f"The output's {counted(len(output), 'row')} do not carry the tags of the "
            f"{counted(len(gold), 'sentence')} of test. {ORDER} If they are overlapping windows, "
            "pass the tokenized Dataset, with word_ids and overflow_to_sample_mapping."
        )
    if callable(tokenized_by):
        subwords = Subwords.of(corpus, tokenized_by, as_running_text=False)
        return _by_subwords(output, gold, subwords)
    return _by_counting(output, gold, corpus)


def is_blank(corpus: Corpus) -> Bools:
    """Whether each word has nothing visible, so that a tokenizer may give it no subword."""
    invisible = pc.match_substring_regex(corpus.vocabulary.words, r"^[\p{C}\p{Z}\p{M}\x{FFFD}]*$")
    return arrow.to_numpy(invisible)[corpus.vocabulary.of_token]


def _labels_each_word_once(output: Labels, gold: Labels) -> bool:
    """As `tokenize_and_align` does. A sentence may take several rows, but starts a new one."""
    same_ids = np.array_equal(output.ids[output.positions], gold.ids[gold.positions])
    return same_ids and bool(is_among(gold.starts, output.starts).all())


def _by_counting(output: Labels, gold: Labels, corpus: Corpus) -> Ints:
    """A row's nth label is its sentence's nth word, and a row with too few was truncated."""
    labels, words = np.diff(output.starts), np.diff(gold.starts)
    may_skip = count_in_rows(is_blank(corpus), corpus.offsets) > 0
    if (row := first_true((labels > words) | ((labels < words) & may_skip))) is not None:
        raise InputError(
            f"Row {row} of the output has {counted(int(labels[row]), 'label')}, but test[{row}] "
            f"has {counted(int(words[row]), 'word')}. {_PASS_TOKENIZER} {ORDER}"
        )
    nth: Ints = gold.starts[output.rows] + rank_in_run(output.rows)
    return gold.positions[nth]


def _by_subwords(output: Labels, gold: Labels, subwords: Subwords) -> Ints:
    """Counts subwords from each row's first label, so that padding may be on either side."""
    due = gold.positions[subwords.counts[gold.positions] > 0]
    due_at = subwords.offsets[due]
    sentence_at, row = subwords.offsets[gold.offsets], output.rows
    first_due_at = np.append(due_at, sentence_at[-1])[due.searchsorted(gold.offsets)]
    labelled_at = first_due_at[row] + output.positions - output.positions[output.starts[row]]
    if (beyond := first_true(labelled_at >= sentence_at[row + 1])) is not None:
        raise InputError(
            f"Row {row[beyond]} of the output is longer than test[{row[beyond]}]. {ORDER} "
            f"{_SAME_TOKENIZER}"
        )
    # Truncation cuts every row at the same length, so it cannot explain a gap short of that.
    reach = (labelled_at - sentence_at[row]).max(initial=0)
    is_in_reach = due_at - sentence_at[row_of(due, gold.offsets)] <= reach
    if (gap := first_true(is_in_reach & ~is_among(due_at, labelled_at))) is not None:
        place = Origin("test", gold.offsets).of_position(int(due[gap]))
        raise InputError(f"The output has no label for {place}. {ORDER} {_SAME_TOKENIZER}")
    return row_of(labelled_at, subwords.offsets)


def _by_word_ids(output: Labels, gold: Labels, tokenized: Any) -> Ints:
    if "labels" not in tokenized.column_names:
        raise InputError("The tokenized Dataset has no column 'labels'. Pass the one predicted on.")
    ids, offsets = arrow.flattened(stored_column(tokenized, "labels"))
    given = Labels(arrow.filled(ids, IGNORED), offsets)
    if not np.array_equal(given.starts, output.starts):
        raise InputError(f"The output does not have the tokenized Dataset's labels. {ORDER}")

    sentence = np.arange(len(given))
    if "overflow_to_sample_mapping" in tokenized.column_names:
        # It starts again with each batch of `map`, so only its changes say anything.
        sample = stored_column(tokenized, "overflow_to_sample_mapping").to_numpy()
        sentence = opens_run(sample).cumsum() - 1
    if (sentences := int(sentence.max(initial=-1)) + 1) != len(gold):
        raise InputError(
            f"The tokenized Dataset is of {counted(sentences, 'sentence')}, but test has "
            f"{len(gold):,}. Where a sentence takes several rows, keep overflow_to_sample_mapping."
        )
    word_ids, word_offsets = arrow.flattened(stored_column(tokenized, "word_ids"))
    if not np.array_equal(word_offsets, offsets):
        raise InputError("word_ids and labels differ in length. Give a word id for each subword.")
    index, sentence = arrow.filled(word_ids, -1)[given.positions], sentence[given.rows]
    if (odd := first_true((index < 0) | (index >= np.diff(gold.offsets)[sentence]))) is not None:
        raise InputError(
            f"Row {given.rows[odd]} of the tokenized Dataset labels the word "
            f"{shown(word_ids[given.positions[odd]].as_py())}, which test[{sentence[odd]}] does "
            f"not have. {ORDER}"
        )
    words: Ints = gold.offsets[sentence] + index
    return words
