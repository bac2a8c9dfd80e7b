"""A system in a comparison: a name, and one run or several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cascabel_metric.analysis.study import Study
from cascabel_metric.analysis.testbed import Testbed
from cascabel_metric.core.arrays import Bools
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, shown
from cascabel_metric.core.labels import renaming
from cascabel_metric.core.matching import Outcome
from cascabel_metric.core.options import Options

LabelMap = Mapping[str, str | None]


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    runs: list[Study]
    label_map: LabelMap
    """What its predictions were read with."""

    @classmethod
    def of(
        cls, name: str, testbed: Testbed, runs: Sequence[Labelled], own_map: LabelMap | None
    ) -> "Contender":
        """A system's own label map comes first, and the testbed's renames what that gives."""
        if not runs:
            raise InputError(f"The system {shown(name)} has no runs. Give it a prediction.")
        shared, own = testbed.options.label_map, Options.parse({"label_map": own_map}).label_map
        renamed = renaming([new for new in own.values() if new], shared)
        overridden = set(map(str.casefold, own))
        label_map = {old: new for old, new in shared.items() if old.casefold() not in overridden}
        label_map |= {old: new and renamed[new] for old, new in own.items()}
        # The gold is already decoded, so on this copy the map reaches only the predictions.
        reading = replace(testbed, options=replace(testbed.options, label_map=label_map))
        studies = [replace(Study.of(reading, run), testbed=testbed) for run in runs]
        return cls(name, studies, label_map)

    @cached_property
    def is_right(self) -> Bools:
        """For each gold span, whether most runs get it right."""
        right = np.sum([run.match.gold_outcome == Outcome.CORRECT for run in self.runs], axis=0)
        most: Bools = 2 * right > len(self.runs)
        return most
