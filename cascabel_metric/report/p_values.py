"""How every format writes the outcome of a test."""

from math import floor

LEVELS = (0.05, 0.01, 0.001)


def p_value(p: float | None) -> str:
    """Rounded down, so that it never seems to be on the other side of a level.

    >>> p_value(0.04996), p_value(0.0002)
    ('0.049', '< 0.001')
    """
    if p is None:
        return "–"
    return "< 0.001" if p < LEVELS[-1] else f"{floor(round(1000 * p, 9)) / 1000:.3f}"


def stars(p: float | None) -> str:
    return "" if p is None else "*" * sum(p < level for level in LEVELS)
