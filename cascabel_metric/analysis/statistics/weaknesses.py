"""Both sides' weak slices, as one ranked list."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cascabel_metric.analysis.dimensions.buckets import Buckets
from cascabel_metric.analysis.dimensions.slices import GOLD, PREDICTED
from cascabel_metric.analysis.statistics.search import LABEL, MOST_SLICES, weak_slices
from cascabel_metric.core.arrays import Bools, Ints, opens_run
from cascabel_metric.core.matching import Match, Outcome


@dataclass(frozen=True, eq=False)
class SideSpans:
    """What is known of each span of one side."""

    index: int
    label: Ints
    alignment: Ints
    is_wrong: Bools
    sentence: Ints

    @classmethod
    def both(cls, match: Match, sentences: list[Ints]) -> "list[SideSpans]":
        sides = (match.gold, match.gold_alignment), (match.predicted, match.predicted_alignment)
        return [
            cls(
                i, spans.label, alignment, match.outcome[alignment] != Outcome.CORRECT, sentences[i]
            )
            for i, (spans, alignment) in enumerate(sides)
        ]


@dataclass(frozen=True, eq=False)
class Weakness:
    side: SideSpans
    label: str | None
    conditions: dict[str, str]
    is_inside: Bools
    p_value: float

    def counts(self) -> dict[str, int]:
        inside, is_correct = self.is_inside, ~self.side.is_wrong
        flags = {
            "spans": inside,
            "correct": inside & is_correct,
            "rest_spans": ~inside,
            "rest_correct": ~inside & is_correct,
        }
        return {name: int(np.count_nonzero(each)) for name, each in flags.items()}

    def excess(self) -> float:
        """Its wrong spans, beyond those that it would have at the rate of the rest."""
        spans, correct, rest_spans, rest_correct = self.counts().values()
        return spans * rest_correct / rest_spans - correct

    def errors(self) -> Ints:
        """The alignments of its wrong spans."""
        alignments = np.sort(self.side.alignment[self.is_inside & self.side.is_wrong])
        return alignments[opens_run(alignments)]

    def is_part_of(self, other: "Weakness") -> bool:
        """Whether it is a corner of a slice of its own side."""
        return self.side is other.side and not (self.is_inside & ~other.is_inside).any()

    def restates(self, other: "Weakness") -> bool:
        """Whether most of the errors that either holds are in both."""
        ours, theirs = self.errors(), other.errors()
        shared = len(np.intersect1d(ours, theirs, assume_unique=True))
        return 2 * shared > len(ours) + len(theirs) - shared


def weaknesses(
    sides: list[SideSpans], dimensions: Mapping[str, Buckets], labels: tuple[str, ...], unit: Ints
) -> list[Weakness]:
    """Those with the most errors in excess come first. `unit` is each sentence's."""
    gold, predicted = (
        list(_of_side(sides[i], dimensions, labels, unit)) for i in (GOLD, PREDICTED)
    )
    found = gold + [each for each in predicted if not any(map(each.restates, gold))]
    ranked = sorted(found, key=Weakness.excess, reverse=True)
    new = [each for i, each in enumerate(ranked) if not any(map(each.is_part_of, ranked[:i]))]
    return new[:MOST_SLICES]


def _of_side(
    side: SideSpans, dimensions: Mapping[str, Buckets], labels: tuple[str, ...], unit: Ints
) -> Iterator[Weakness]:
    buckets = {name: each.of_side[side.index] for name, each in dimensions.items()}
    for found in weak_slices({LABEL: side.label, **buckets}, side.is_wrong, unit[side.sentence]):
        label = labels[found.buckets.pop(LABEL)] if LABEL in found.buckets else None
        conditions = {name: dimensions[name].names[i] for name, i in found.buckets.items()}
        yield Weakness(side, label, conditions, found.is_inside, found.p_value)
