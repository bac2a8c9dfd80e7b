"""What errors cost: the score gained by putting gold spans in place of their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cascabel_metric.core.arrays import Floats, Ints, opens_run
from cascabel_metric.core.matching import Match, Outcome
from cascabel_metric.core.objective import Objective


@dataclass(frozen=True, eq=False)
class Costs:
    match: Match
    objective: Objective

    @cached_property
    def sizes(self) -> list[Ints]:
        """The gold spans of each alignment, and its predicted spans."""
        sides = (self.match.gold_alignment, self.match.predicted_alignment)
        return [np.bincount(side, minlength=len(self.match.outcome)) for side in sides]

    def gain(self, strict: Sequence[Floats], put_in: Floats, taken_out: Floats) -> Floats:
        """From the correct, predicted and gold spans, and those that mending puts in or takes out.

        A score with nothing to measure counts as 0, so that finding spans is always a gain.
        """
        correct, predicted, gold = strict
        mended = self.objective.of(correct + put_in, predicted + put_in - taken_out, gold)
        return mended - self.objective.of(correct, predicted, gold)

    def of_groups(self, alignment: Ints, group: Ints, groups: int) -> tuple[Ints, Floats]:
        """How many errors each group has, and their cost.

        `alignment[i]` is in `group[i]`, unless that is -1. It may be named twice, and counts once.
        """
        match = self.match
        counts = (match.outcome[alignment] != Outcome.CORRECT) & (group >= 0)
        pairs = np.sort(alignment[counts] * groups + group[counts])
        alignment, group = np.divmod(pairs[opens_run(pairs)], max(groups, 1))
        put_in, taken_out = (
            np.bincount(group, size[alignment], groups).astype(np.float64) for size in self.sizes
        )
        correct = np.count_nonzero(match.outcome == Outcome.CORRECT)
        strict = np.array([correct, len(match.predicted), len(match.gold)], np.float64)
        return np.bincount(group, minlength=groups), self.gain(list(strict), put_in, taken_out)
