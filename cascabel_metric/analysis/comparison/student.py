"""Student's t distribution. Importing SciPy's would take longer than a comparison."""

from math import lgamma, log, pi

import numpy as np
from numpy.polynomial.legendre import leggauss

from cascabel_metric.core.arrays import Floats

_AS_GOOD_AS_NORMAL = 2000
_NODES, _WEIGHTS = leggauss(96)
_log_gamma = np.vectorize(lgamma, otypes=[float])


def both_tails(t: Floats, freedom: Floats) -> Floats:
    """The chance of a value further from 0 than t.

    With t = √freedom · tan θ, the density of θ is a multiple of cos θ ** (freedom − 1).

    >>> both_tails(np.array([4.303, 1.96]), np.array([2, 1e9])).round(3)
    array([0.05, 0.05])
    """
    freedom = np.minimum(freedom, _AS_GOOD_AS_NORMAL)
    half_width = (pi / 2 - np.arctan(np.abs(t) / np.sqrt(freedom))) / 2
    cosines = np.sin(half_width[:, None] * (1 + _NODES))  # of θ, which is counted down from π/2
    area = half_width * (cosines ** (freedom[:, None] - 1) @ _WEIGHTS)
    log_whole = _log_gamma(freedom / 2) - _log_gamma((freedom + 1) / 2) + log(pi / 4) / 2
    tails: Floats = np.where(t == 0, 1, np.minimum(area / np.exp(log_whole), 1))
    return tails


def critical_value(tails: float, freedom: Floats) -> Floats:
    """The inverse of `both_tails`, by bisection."""
    low, high = np.zeros(len(freedom)), np.full(len(freedom), 1 / tails)
    for _ in range(24):
        middle = (low + high) / 2
        is_too_near = both_tails(middle, freedom) > tails
        low, high = np.where(is_too_near, middle, low), np.where(is_too_near, high, middle)
    return high
