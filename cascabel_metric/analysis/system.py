"""One system's predictions, matched against a gold split."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cascabel_metric.analysis.placements import DRAWS, SEED, Placements
from cascabel_metric.core import arrow
from cascabel_metric.core.annotations import NO_OFFSET, SpanLists, Tags
from cascabel_metric.core.arrays import Ints, all_but
from cascabel_metric.core.corpus import Labelled
from cascabel_metric.core.errors import InputError
from cascabel_metric.core.evaluation import (
    Evaluation,
    check_lengths,
    read_predictions,
    without_ignored,
)
from cascabel_metric.core.locating import locate
from cascabel_metric.core.options import Options
from cascabel_metric.core.spans import Axis, Spans
from cascabel_metric.core.split import Split, require_a_shared_label
from cascabel_metric.formats.joining import onto_gold
from cascabel_metric.formats.lineup import Lineup, line_up
from cascabel_metric.formats.mentions import Mentions


@dataclass(frozen=True, eq=False)
class System:
    source: Labelled
    evaluation: Evaluation
    respelled: Ints
    """Where it has the gold's tokens in their order, the positions of those spelled differently."""
    lineup: Lineup | None = None
    placements: Placements | None = None
    """Where it has mentions without offsets."""

    @classmethod
    def of(cls, source: Labelled, gold: Split, options: Options) -> "System":
        lineup, labels, placements = line_up(gold.source, source), source.annotation, None
        if lineup.is_token_for_token:
            check_lengths(gold.source.annotation, labels)
        elif gold.masked:
            raise InputError(
                f"{gold.source.name} has tags that are -100, so {source.name} must have the same "
                "tokens, in the same order."
            )
        if isinstance(labels, SpanLists) and (labels.start == NO_OFFSET).any():
            mentions = Mentions(labels, gold.corpus, lineup.target, options.placement)
            evaluate = partial(_on_gold_words, gold=gold, target=lineup.target, options=options)
            placements = Placements(mentions, evaluate, options.zero_division)
            evaluation = evaluate(mentions.placed())
        elif isinstance(labels, SpanLists) and _is_for_gold_words(source, gold, lineup):
            evaluation = _on_gold_words(labels, gold, lineup.target, options)
        elif isinstance(labels, Tags) and lineup.is_token_for_token:
            _, scored = without_ignored(gold.source.annotation, labels)
            evaluation = Evaluation.against(gold.side, scored, gold.axis, options, gold.corpus)
        else:
            evaluation = _on_own_words(source, gold, lineup, options)
        require_a_shared_label(gold, evaluation.predictions.spans, source.name)
        respelled = lineup.respelled[0] if lineup.is_token_for_token else np.zeros(0, np.int64)
        return cls(source, evaluation, respelled, lineup, placements)


def _is_for_gold_words(source: Labelled, gold: Split, lineup: Lineup) -> bool:
    """Whether spans have no words of their own, or count the characters of the gold's texts."""
    own, texts = source.corpus, gold.corpus.raw
    if own is None or gold.masked:
        return True
    if own.raw is None or texts is None or getattr(source.annotation, "unit", None) != "characters":
        return False
    return bool(own.raw.equals(arrow.take(texts, lineup.target)))


def _on_gold_words(lists: SpanLists, gold: Split, target: Ints, options: Options) -> Evaluation:
    """Offsets that do not show their unit have the gold's."""
    labels = gold.source.annotation
    unit = lists.unit or (labels.unit if isinstance(labels, SpanLists) else None)
    try:
        side = locate(replace(lists, unit=unit), gold.corpus, options, target)
    except InputError:
        # Texts that were too short to show their unit can still prove it to be characters.
        if unit or gold.corpus.raw is None or not all(lists.texts or [""]):
            raise
        side = locate(replace(lists, unit="characters"), gold.corpus, options, target)
    return Evaluation.between(gold.side, side, gold.axis, options, gold.corpus)


def _on_own_words(source: Labelled, gold: Split, lineup: Lineup, options: Options) -> Evaluation:
    own = gold.corpus.take(lineup.target) if source.corpus is None else source.corpus
    labels = source.annotation
    if isinstance(labels, SpanLists):
        side = locate(labels, own, options)
    else:
        without_ignored(gold.source.annotation, labels)  # refuses a predicted -100
        side = read_predictions(labels, gold.side, Axis(own.offsets), options)

    def move(spans: Spans) -> Spans:
        return onto_gold(spans, own, gold.corpus, lineup.target, lineup.is_retokenized)

    return Evaluation.between(gold.side, side, gold.axis, options, gold.corpus, move)


def missing_examples(test: Split, system: System) -> list[dict[str, Any]]:
    if system.lineup is None or test.source.ids is None:
        return []
    origin = test.source.annotation.origin
    return [
        {"example": example, "id": test.source.ids[example], "place": origin.of_example(example)}
        for example in all_but(system.lineup.target, len(test.corpus)).tolist()
    ]


def input_data(testbed_test: Split, system: System | None) -> dict[str, Any]:
    """What was trimmed, joined, missing or could not be placed, for a report's `input`."""
    test = testbed_test
    data: dict[str, Any] = {
        "trimmed_references": test.side.trimmed,
        "cutting_references": _cutting(test, test.spans),
    }
    if system is None or system.lineup is None:
        return data
    lineup, placements = system.lineup, system.placements
    data |= {
        "trimmed_predictions": system.evaluation.predictions.trimmed,
        "cutting_predictions": _cutting(test, system.evaluation.match.predicted),
        "joined_on_ids": lineup.is_joined,
        "missing_examples": missing_examples(test, system),
        "respelled": lineup.respelled.shape[1],
        "first_respelled": None,
        "retokenized": int(lineup.is_retokenized.sum()),
        "mentions": len(placements.mentions.listed) if placements else 0,
        "unplaced_mentions": placements.unplaced() if placements else [],
        "placements": _spread(placements) if placements else None,
    }
    if lineup.respelled.size:
        assert test.source.corpus is not None and system.source.corpus is not None
        ours, theirs = lineup.respelled[:, 0].tolist()
        data["first_respelled"] = {
            "gold": test.source.corpus.tokens[ours].as_py(),
            "predicted": system.source.corpus.tokens[theirs].as_py(),
        }
    return data


def _cutting(test: Split, spans: Spans) -> int:
    """How many spans start or end within a token."""
    return int((test.corpus.cuts(spans.where(spans.start < spans.end)) > 0).any(axis=0).sum())


def _spread(placements: Placements) -> dict[str, Any] | None:
    if not placements.mentions.has_choices:
        return None
    ambiguous, rows = placements.by_default
    figures = {row["figure"]: {"mean": row["mean"], "sd": row["sd"]} for row in rows}
    spread = {"ambiguous": ambiguous, "draws": DRAWS, "seed": SEED, "figures": figures}
    return spread if ambiguous else None
