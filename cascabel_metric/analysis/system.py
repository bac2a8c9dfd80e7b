"""One system's predictions, matched against a gold split."""

from dataclasses import dataclass
from typing import Any

from cascabel_metric.core.arrays import Ints
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError, Remedy, listed
from cascabel_metric.core.evaluation import Evaluation, check_lengths, without_ignored
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Spans
from cascabel_metric.core.split import Split
from cascabel_metric.formats.lineup import respelled_positions

_ENOUGH_TO_SHARE_A_LABEL = 20


@dataclass(frozen=True, eq=False)
class System:
    source: Labelled
    evaluation: Evaluation
    respelled: Ints
    """The positions of the words that it spells differently from the gold."""

    @classmethod
    def of(cls, source: Labelled, gold: Split, options: Options) -> "System":
        respelled = respelled_positions(gold.source, source)
        check_lengths(gold.source.annotation, source.annotation)
        _, scored = without_ignored(gold.source.annotation, source.annotation)
        evaluation = Evaluation.against(gold.side, scored, gold.axis, options, gold.corpus)
        require_a_shared_label(gold, evaluation.predictions.spans, source.name)
        return cls(source, evaluation, respelled)


def input_data(testbed_test: Split, system: System | None) -> dict[str, Any]:
    """What was trimmed, joined, missing or could not be placed, for a report's `input`."""
    return {"trimmed_references": testbed_test.side.trimmed}


def require_a_shared_label(gold: Split, other: Spans, name: str) -> None:
    """Without one, a report would be all zeros, through no fault of the model."""
    ours, theirs = gold.side.spans.used_labels(), other.used_labels()
    is_enough = min(len(gold.side.spans), len(other)) >= _ENOUGH_TO_SHARE_A_LABEL
    if is_enough and not set(map(str.casefold, ours)) & set(map(str.casefold, theirs)):
        raise InputError(
            f"{name} has the labels {listed(theirs)}, and shares none with {gold.source.name}, "
            f"which has {listed(ours)}.",
            Remedy("To say which is which, for example", "label_map", {theirs[0]: ours[0]}),
        )
