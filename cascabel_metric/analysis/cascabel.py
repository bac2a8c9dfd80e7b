"""`Cascabel`: a test set, a system's predictions for it, and every view of the two."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from cascabel_metric.analysis.alignments import Alignment, describe, select
from cascabel_metric.analysis.report_data import report_data
from cascabel_metric.analysis.sources import (
    ColumnChoice,
    Sources,
    from_column_files,
    from_datasets,
    from_lists,
)
from cascabel_metric.analysis.system import System, require_a_shared_label
from cascabel_metric.analysis.tables import KeyedTable, Table
from cascabel_metric.core.counts import Counts
from cascabel_metric.core.errors import InputError, counted, listed, shown
from cascabel_metric.core.matching import ERROR_TYPES, OUTCOME_NAMES
from cascabel_metric.core.options import Options
from cascabel_metric.core.scores import Scores, diagnostics, label_scores
from cascabel_metric.core.split import Split
from cascabel_metric.formats.dataset import to_dataset
from cascabel_metric.formats.text import AnyPath

if TYPE_CHECKING:
    from datasets import Dataset


class Cascabel:
    """An analysis. Make one with a `from_*` method; each takes the options of `score` too.

    >>> test = [(["Ada", "Lovelace", "spoke"], ["B-PER", "I-PER", "O"])]
    >>> casc = Cascabel.from_sentences(test, prediction=[["B-PER", "O", "O"]])
    >>> (error,) = casc.errors()
    >>> error.error_type, error.gold[0].text, error.predicted[0].text
    ('overlap_missed', 'Ada Lovelace', 'Ada')
    """

    def __init__(self, sources: Sources, **options: Any) -> None:
        self._options = Options.parse(options)
        test, training, prediction = sources
        self._test = Split.of(test, self._options)
        self._training = Split.of(training, self._options) if training else None
        if self._training:
            require_a_shared_label(
                self._test, self._training.side.spans, self._training.source.name
            )
        self._system = System.of(prediction, self._test, self._options) if prediction else None
        for label in self._options.labels or ():
            self._require_label(label)

    @classmethod
    def from_sentences(
        cls, test: Any, training: Any = None, prediction: Any = None, **options: Any
    ) -> Self:
        """From lists of `(tokens, tags)`. The prediction may be the tags alone."""
        return cls(from_lists(test, training, prediction), **options)

    @classmethod
    def from_conll(
        cls,
        test: AnyPath,
        training: AnyPath | None = None,
        prediction: AnyPath | None = None,
        *,
        encoding: str = "utf-8",
        word_column: int | None = None,
        tag_column: int | None = None,
        prediction_column: int | None = None,
        **options: Any,
    ) -> Self:
        """From column files. A lone `test` file may hold the predictions too, as conlleval's does.

        The columns are found by their content, unless they are given, counting from 1.
        """
        columns = ColumnChoice(word_column, tag_column, prediction_column)
        return cls(from_column_files(test, training, prediction, encoding, columns), **options)

    @classmethod
    def from_dataset(
        cls,
        test: Any,
        training: Any = None,
        prediction: Any = None,
        *,
        tokens_column: str = "tokens",
        tags_column: str = "ner_tags",
        **options: Any,
    ) -> Self:
        """From a `Dataset`, or from the test and training splits of a `DatasetDict`.

        The prediction is a column's name, another `Dataset`, or tags in any form that `score`
        takes. By default it is the test set's column `predictions`, if there is one.
        """
        return cls(from_datasets(test, training, prediction, tokens_column, tags_column), **options)

    @cached_property
    def test(self) -> "Dataset":
        """The test set, with the columns `tokens` and `ner_tags`."""
        return to_dataset(self._test)

    @cached_property
    def training(self) -> "Dataset | None":
        return self._training and to_dataset(self._training)

    def span_scores(self) -> Scores:
        """Strict scores: a span is correct with the same bounds and label."""
        return Scores.of(self._counts.strict, self._options.zero_division)

    def token_scores(self) -> Scores:
        """Scores over the tags other than O, with both sides written as BIO."""
        return Scores.of(self._counts.token, self._options.zero_division)

    def boundary_scores(self) -> Scores:
        """Scores where a span is correct with the same bounds, whatever its label."""
        return Scores.of(self._counts.boundary, self._options.zero_division)

    def scores_by_label(self) -> KeyedTable[Scores]:
        return KeyedTable("label", Scores, label_scores(self._counts, self._options.zero_division))

    def error_counts(self) -> Counter[str]:
        return self._counts.errors.copy()

    def errors(self, type: str | None = None, label: str | None = None) -> Table[Alignment]:
        """The errors in reading order: all, or those of a type, or with a label on either side."""
        if type is not None and type not in ERROR_TYPES:
            raise InputError(f"{shown(type)} is not an error type: {', '.join(ERROR_TYPES)}.")
        evaluation = self._scored.evaluation
        outcomes = [OUTCOME_NAMES.index(name) for name in ([type] if type else ERROR_TYPES)]
        chosen = select(
            evaluation.match, outcomes, None if label is None else self._require_label(label)
        )
        return Table(Alignment, describe(evaluation, self._test.corpus, self._test.origin, chosen))

    def retrieval_capacity(self) -> float | None:
        """The share of gold entity tokens that lie inside any predicted span."""
        return diagnostics(self._counts)["retrieval_capacity"]

    def noise_level(self) -> float | None:
        """The share of O tokens that lie inside a predicted span."""
        return diagnostics(self._counts)["noise_level"]

    def segmentation_error_rate(self) -> float | None:
        """Fused, split and missegmented errors for each gold span."""
        return diagnostics(self._counts)["segmentation_error_rate"]

    def segmentation_success_rate(self) -> float | None:
        """The share of adjacent gold spans that are strictly correct."""
        return diagnostics(self._counts)["segmentation_success_rate"]

    def report(self) -> dict[str, Any]:
        """Everything, as plain data: the JSON report."""
        return report_data(self._test, self._training, self._system, self._options)

    def summary(self) -> str:
        """The text report."""
        from cascabel_metric.report.text import as_text

        return as_text(self.report())

    def __repr__(self) -> str:
        f1 = f", F1 {self.span_scores().f1:.2%}" if self._system else ""
        return (
            f"<Cascabel: {counted(len(self._test.corpus), 'sentence')}, "
            f"{counted(len(self._test.spans), 'span')}{f1}>"
        )

    @property
    def _scored(self) -> System:
        if self._system is None:
            raise InputError(
                "There is no prediction to score. Pass one as the argument prediction."
            )
        return self._system

    @property
    def _counts(self) -> Counts:
        return self._scored.evaluation.tally.counts

    def _require_label(self, label: str) -> int:
        labels = (self._system.evaluation.match.gold if self._system else self._test.spans).labels
        folded = [known.casefold() for known in labels]
        if label.casefold() not in folded:
            known = self._test.side.spans.used_labels()
            raise InputError(
                f"No scored span is labelled {shown(label)}. The gold has {listed(known, 20)}."
            )
        return folded.index(label.casefold())
