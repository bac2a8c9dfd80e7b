"""What a comparison amounts to, in sentences that its tables bear out."""

from collections.abc import Iterator, Sequence

from cascabel_metric.analysis.comparison.standings import Standings
from cascabel_metric.report.data import Data
from cascabel_metric.report.p_values import p_value

_MOST_SENTENCES = 4


def verdicts(standings: Standings, objective: str) -> Iterator[str]:
    ranking = standings.ranking
    first = [row["system"] for row in ranking if row["rank"] == 1]
    verb = "has" if len(first) == 1 else "share"
    highest = f"{_listed(first)} {verb} the highest {objective}, {100 * ranking[0]['score']:.2f}"
    is_tested = ranking[0]["low"] is not None
    leads_none = (
        is_tested and len(ranking) > 1 and not any(p["significant"] for p in standings.pairs)
    )
    yield f"{highest}{', but no difference is significant' * leads_none}."
    if not is_tested:
        yield "No difference is tested: that takes intervals, and more than one sentence."
        return
    pairs = {frozenset((pair["baseline"], pair["system"])): pair for pair in standings.pairs}
    wins, ties = [], []
    for index, row in enumerate(ranking):
        name, beaten = row["system"], []
        for other in (lower["system"] for lower in ranking[index + 1 :]):
            pair = pairs[frozenset((name, other))]
            if pair["significant"]:
                beaten.append(f"{other} ({_gap(pair)})")
            else:
                ties.append(f"{name} from {other} ({_gap(pair)})")
        if beaten:
            wins.append(f"{name} is significantly better than {_listed(beaten)}.")
    yield from wins[:_MOST_SENTENCES]
    if len(ties) > _MOST_SENTENCES or len(wins) > _MOST_SENTENCES:
        yield f"{len(pairs) - len(ties):,} of the {len(pairs):,} pairs differ significantly."
    elif ties:
        yield f"The test cannot tell {', nor '.join(ties)}."
    alone = [row["system"] for row in ranking if row["runs"] == 1]
    if wins and alone:
        who = "each system" if len(alone) == len(ranking) else _listed(alone)
        yield f"With one run of {who}, the luck of a training seed is not measured."


def _gap(pair: Data) -> str:
    p = p_value(pair["p_adjusted"])
    return f"{100 * abs(pair['difference']):.2f} points, p {p if '<' in p else f'= {p}'}"


def _listed(names: Sequence[str]) -> str:
    """
    >>> _listed("a"), _listed("abc")
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
