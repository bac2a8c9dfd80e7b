"""`Cascabel`: a test set, a system's predictions for it, and every view of the two."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from cascabel_metric.analysis.inputs.groups import groups_in
from cascabel_metric.analysis.inputs.sources import (
    Sources,
    from_datasets,
    from_examples,
    from_files,
    from_lists,
)
from cascabel_metric.analysis.report_data import report_data
from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.analysis.views.card import CardViews
from cascabel_metric.analysis.views.confusion import ConfusionViews
from cascabel_metric.analysis.views.dimensions import DimensionViews
from cascabel_metric.analysis.views.measures import MeasureViews
from cascabel_metric.analysis.views.page import PageViews
from cascabel_metric.analysis.views.placements import PlacementViews
from cascabel_metric.analysis.views.scores import ScoreViews
from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.core.errors import counted
from cascabel_metric.formats.dataset import to_dataset
from cascabel_metric.formats.splits import test_and_training
from cascabel_metric.formats.text import AnyPath

if TYPE_CHECKING:
    from datasets import Dataset


class Cascabel(
    ScoreViews, DimensionViews, ConfusionViews, MeasureViews, PlacementViews, CardViews, PageViews
):
    """An analysis. Make one with a `from_*` method; each takes the options of `score` too, and:

    lexicon, gazetteer: Lists of strings, or paths, for `in_lexicon` and `in_gazetteer`.
    shape, charlm_config: Whether and how to train character models on first use.
    cache: Keep their weights on disk, and reuse them.
    profiler: A fitted `Profiler`, in place of learning from the training data.
    dimensions: Your own, as a dict of functions of a span.
    group_by: More dimensions, as a dict with a value for each sentence.

    >>> test = [(["Ada", "Lovelace", "spoke"], ["B-PER", "I-PER", "O"])]
    >>> casc = Cascabel.from_sentences(test, prediction=[["B-PER", "O", "O"]])
    >>> (error,) = casc.errors()
    >>> error.error_type, error.gold[0].text, error.predicted[0].text
    ('overlap_missed', 'Ada Lovelace', 'Ada')
    """

    def __init__(self, sources: Sources, **options: Any) -> None:
        testbed = Testbed.of(sources.test, sources.training, **options)
        self._study = Study.of(testbed, sources.prediction)

    @classmethod
    def from_sentences(
        cls,
        test: Any,
        training: Any = None,
        prediction: Any = None,
        lexicon: Any = None,
        gazetteer: Any = None,
        shape: bool = True,
        charlm_config: CharLMConfig | None = None,
        **options: Any,
    ) -> Self:
        """From lists of `(tokens, tags)`. The prediction may be the tags alone."""
        options |= {"lexicon": lexicon, "gazetteer": gazetteer, "charlm_config": charlm_config}
        return cls(from_lists(test, training, prediction), shape=shape, **options)

    @classmethod
    def from_files(
        cls,
        test: AnyPath,
        training: AnyPath | None = None,
        prediction: AnyPath | None = None,
        **options: Any,
    ) -> Self:
        """From files or folders, each in any format. A lone `test` may hold the predictions too.

        Takes the options of `read`, and `prediction_column`. `group_by` names fields of `test`.
        """
        predictions = [] if prediction is None else [prediction]
        (sources,) = from_files(test, training, predictions, options)
        return cls(sources, **options)

    from_conll = from_files

    @classmethod
    def from_spacy_binary(
        cls,
        test: Any,
        training: Any = None,
        prediction: Any = None,
        *,
        span_group: str | None = None,
        **options: Any,
    ) -> Self:
        """From `DocBin`s, their files, or lists of `Doc`s.

        The spans are those of `span_group`. By default they are `ents`, or else the group `sc`.
        """
        return cls.from_files(test, training, prediction, span_group=span_group, **options)

    @classmethod
    def from_spans(
        cls, test: Any, training: Any = None, prediction: Any = None, **options: Any
    ) -> Self:
        """From `(text, spans)` pairs, or dicts of `text`, `spans` and perhaps `id`.

        Offsets count characters. A prediction may be each example's spans or mentions alone.
        Where both sides have ids, they are joined on them.

        >>> test = [("Ada spoke", [(0, 3, "PER")])]
        >>> Cascabel.from_spans(test, prediction=[[(0, 3, "PER")]])
        <Cascabel: 1 sentence, 1 span, F1 100.00%>
        """
        return cls(from_examples(test, training, prediction), **options)

    @classmethod
    def from_dataset(
        cls,
        test: Any,
        training: Any = None,
        prediction: Any = None,
        *,
        tokens_column: str = "tokens",
        tags_column: str = "ner_tags",
        group_by: Any = None,
        **options: Any,
    ) -> Self:
        """From a `Dataset`, or from the test and training splits of a `DatasetDict`.

        The prediction is a column's name, another `Dataset`, or tags in any form that `score`
        takes. By default it is the test set's column `predictions`, if there is one. `group_by`
        names columns, such as a genre, to use as dimensions.
        """
        test, training = test_and_training(test, training)
        sources = from_datasets(test, training, prediction, tokens_column, tags_column)
        return cls(sources, group_by=groups_in(test, group_by, "test"), **options)

    @classmethod
    def from_predictions(
        cls,
        output: Any,
        test: Any,
        tokenizer: Any = None,
        *,
        training: Any = None,
        tokens_column: str = "tokens",
        tags_column: str = "ner_tags",
        **options: Any,
    ) -> Self:
        """From the output of `Trainer.predict`, and the raw dataset that was tokenized for it.

        Where the labels are not one a word, give the tokenizer, or in its place the tokenized
        `Dataset` with a column `word_ids`. Gold that was truncated away counts as missed.
        """
        from cascabel_metric.analysis.inputs.trainer_output import from_trainer_output

        test, training = test_and_training(test, training)
        options["group_by"] = groups_in(test, options.get("group_by"), "test")
        sources = from_trainer_output(
            output, test, tokenizer, training, tokens_column, tags_column, options
        )
        return cls(sources, **options)

    @cached_property
    def test(self) -> "Dataset":
        """The test set, with the columns `tokens` and `ner_tags`."""
        return to_dataset(self._study.testbed.test)

    @cached_property
    def training(self) -> "Dataset | None":
        training = self._study.testbed.training
        return training and to_dataset(training)

    def report(self, **measures: Any) -> dict[str, Any]:
        """Everything, as plain data: the JSON report. Keywords ask for more measures."""
        return report_data(self._study, **measures)

    def summary(self) -> str:
        """The text report."""
        from cascabel_metric.report.text import as_text

        return as_text(self.report())

    def __repr__(self) -> str:
        size = self._study.testbed.test.size()
        parts = [counted(size["sentences"], "sentence"), counted(size["spans"], "span")]
        if self._study.system:
            parts.append(f"F1 {self.span_scores().f1:.2%}")
        return f"<Cascabel: {', '.join(parts)}>"
