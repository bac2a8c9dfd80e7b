"""All that an analysis knows before any prediction, and shares among systems."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from cascabel_metric.analysis.inputs.groups import read_groups
from cascabel_metric.analysis.statistics.units import read_units
from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.attributes.custom import Function, dimensions_of
from cascabel_metric.attributes.describer import Describer, Training
from cascabel_metric.attributes.names import BUILT_IN
from cascabel_metric.attributes.surface import Columns
from cascabel_metric.attributes.word_lists import WordList
from cascabel_metric.core import arrow
from cascabel_metric.core.arrays import Ints, row_of
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, listed, shown
from cascabel_metric.core.labels import renaming, spelled_as
from cascabel_metric.core.objective import Objective
from cascabel_metric.core.options import Options
from cascabel_metric.core.resampling import RESAMPLES, Resampling, check_resampling
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.split import Split, require_a_shared_label

if TYPE_CHECKING:
    from cascabel_metric.attributes.profiler import Profiler


@dataclass(frozen=True, eq=False)
class Testbed:
    options: Options
    test: Split
    training: Split | None
    untrained: Describer
    groups: dict[str, pa.Array] = field(default_factory=dict)
    """A value for each test sentence."""
    shape: CharLMConfig | None = None
    """How to train the character models on first use, if they are wanted."""
    cache: bool = False
    objective: Objective = field(default_factory=Objective)
    intervals: bool = True
    """Whether reports and tables show what `resampling` gives."""
    resamples: int = RESAMPLES
    seed: int = 0
    resample_by: tuple[str, Ints] | None = None
    """A grouping's name, and the group of each sentence."""

    @classmethod
    def of(
        cls,
        test: Labelled,
        training: Labelled | None,
        *,
        lexicon: Any = None,
        gazetteer: Any = None,
        shape: bool = True,
        charlm_config: CharLMConfig | None = None,
        cache: bool = False,
        dimensions: Mapping[str, Function] | None = None,
        group_by: Any = None,
        profiler: "Profiler | None" = None,
        objective: str = "f1",
        intervals: bool = True,
        resamples: int = RESAMPLES,
        seed: int = 0,
        resample_by: Any = None,
        **options: Any,
    ) -> "Testbed":
        check_resampling(resamples, seed)
        settings = Options.parse(options)
        if profiler is not None:
            settings = _under_profiler(settings, profiler, training)
        gold = Split.of(test, settings)
        trained = Split.of(training, settings) if training else None
        if trained:
            require_a_shared_label(gold, trained.side.spans, trained.source.name)
        describer = Describer(
            Training(trained.corpus, spelled_as(gold.spans.labels, trained.all_spans))
            if trained
            else None,
            WordList.read(lexicon, "lexicon"),
            WordList.read(gazetteer, "gazetteer"),
            dimensions_of(dimensions, gold.corpus, gold.spans),
        )
        config = CharLMConfig.parse(charlm_config) if shape and trained else None
        if profiler:
            describer, config = _from_profiler(profiler.describer, describer, gold, shape), None
        groups = read_groups(group_by, len(gold.corpus), test.name)
        _refuse_taken_names(list(groups), [dimension.name for dimension in describer.dimensions])
        return cls(
            settings,
            gold,
            trained,
            describer,
            groups,
            config,
            cache,
            objective=Objective.parse(objective),
            intervals=bool(intervals),
            resamples=resamples,
            seed=seed,
            resample_by=read_units(resample_by, groups, len(gold.corpus), test.name),
        )

    @cached_property
    def resampling(self) -> Resampling:
        by, units = self.resample_by or (None, np.arange(len(self.test.corpus)))
        return Resampling(units, self.resamples, self.seed, by)

    @property
    def has_intervals(self) -> bool:
        """Not with one unit, even if wanted: resamples that are all alike pass for certainty."""
        return self.intervals and self.resampling.units > 1

    @cached_property
    def describer(self) -> Describer:
        return self.untrained.with_shape(self.shape, self.cache) if self.shape else self.untrained

    def describe(self, spans: Spans) -> Columns:
        """The attributes of any spans over the test set's words, and their sentences' groups."""
        corpus = self.test.corpus
        example = row_of(spans.start, corpus.offsets)
        groups = {name: arrow.take(values, example) for name, values in self.groups.items()}
        return self.describer.span_columns(corpus, spans) | groups

    @cached_property
    def columns(self) -> Columns:
        return self.describe(self.test.spans)


def _under_profiler(options: Options, profiler: Any, training: Labelled | None) -> Options:
    """Its labels were mapped when it was fitted, so the test set's must be mapped alike."""
    if not hasattr(profiler, "describer"):
        raise InputError(f"profiler is {shown(profiler)}. Load it with Profiler.from_pretrained.")
    if training is not None:
        raise InputError("A profiler holds its own training data. Pass it or training, not both.")
    learned = profiler.describer.training.spans.labels
    label_map = {**profiler.reading.options.label_map, **options.label_map}
    if renamed := [old for old, new in renaming(learned, options.label_map).items() if old != new]:
        raise InputError(
            f"label_map changes {listed(renamed)}, which the profiler has learned. Pass the same "
            "label_map to Profiler.fit."
        )
    return replace(options, label_map=label_map)


def _from_profiler(fitted: Describer, given: Describer, gold: Split, shape: bool) -> Describer:
    """What a profiler has learned, with any lists and dimensions that were given besides."""
    assert fitted.training is not None
    require_a_shared_label(gold, fitted.training.spans, "The profiler")
    dimensions = {each.name: each for each in fitted.dimensions + given.dimensions}
    return replace(
        fitted,
        lexicon=given.lexicon or fitted.lexicon,
        gazetteer=given.gazetteer or fitted.gazetteer,
        dimensions=tuple(dimensions.values()),
        shape=fitted.shape if shape else None,
    )


def _refuse_taken_names(groups: list[str], dimensions: list[str]) -> None:
    taken = {*BUILT_IN, "example", "outcome"}
    for name in dimensions + groups:
        if name in taken:
            raise InputError(f"{shown(name)} is already a column of the span table. Rename yours.")
        taken.add(name)
