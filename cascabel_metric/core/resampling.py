"""The paired bootstrap. Each example is counted once, and resamples only add its counts."""

import numpy as np

from cascabel_metric.core.arrays import Floats, Ints

CONFIDENCE = 0.95


def resampled_sums(counts: Ints, resamples: int, seed: int) -> Floats:
    """The sums of `counts[..., example]` over examples drawn with replacement, on a new last axis.

    Every count shares the draws, which is what pairs them. The draws depend only on the seed and
    the number of examples, and one resample's are held at a time.

    >>> resampled_sums(np.array([[1, 1, 1], [0, 2, 0]]), resamples=4, seed=0)
    array([[3., 3., 3., 3.],
           [4., 0., 0., 2.]])
    """
    examples = counts.shape[-1]
    generator = np.random.default_rng(seed)
    exact = counts.astype(np.float64)  # up to 2**53, and multiplied far faster than integers
    sums = np.empty((*counts.shape[:-1], resamples))
    for resample in range(resamples):
        times_drawn = np.bincount(generator.integers(examples, size=examples), minlength=examples)
        sums[..., resample] = exact @ times_drawn.astype(np.float64)
    return sums


def f1_of(correct: Floats, predicted: Floats, gold: Floats, zero_division: float) -> Floats:
    spans = predicted + gold
    return np.where(spans > 0, 2 * correct / np.maximum(spans, 1), zero_division)


def interval(resampled: Floats) -> tuple[float, float]:
    """The percentile interval.

    >>> [round(bound, 1) for bound in interval(np.arange(101.0))]
    [2.5, 97.5]
    """
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return low, high
