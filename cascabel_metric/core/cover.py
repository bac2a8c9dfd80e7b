"""The positions that some intervals cover, and what that leaves of other intervals."""

from typing import NamedTuple

import numpy as np

from cascabel_metric.core.arrays import Ints, offsets_of
from cascabel_metric.core.intervals import Intervals


def merged(intervals: Intervals) -> Intervals:
    """The same positions, as intervals in order that neither overlap nor touch."""
    intervals = intervals.take(np.flatnonzero(intervals.start < intervals.end))
    # Nothing is open between the nth end and the next start, whichever belongs to which.
    start, end = (np.sort(bound, kind="stable") for bound in intervals)
    opens = np.ones(len(start), bool)
    opens[1:] = start[1:] > end[:-1]
    return Intervals(start[opens], end[np.roll(opens, -1)])


class Cover(NamedTuple):
    gaps: Intervals
    """What is not covered, in order, from 0 to the end of the axis."""

    @classmethod
    def of(cls, intervals: Intervals, axis_length: int) -> "Cover":
        """
        >>> Cover.of(Intervals(np.array([5, 1, 2]), np.array([6, 4, 3])), 6).gaps
        Intervals(start=array([0, 4]), end=array([1, 5]))
        """
        covered = merged(intervals)
        start, end = np.append(0, covered.end), np.append(covered.start, axis_length)
        return cls(Intervals(start, end).take(np.flatnonzero(start < end)))

    def left_of(self, intervals: Intervals) -> Ints:
        """How many of each interval's positions are not covered."""
        return self._uncovered_before(intervals.end) - self._uncovered_before(intervals.start)

    def _uncovered_before(self, positions: Ints) -> Ints:
        begun = self.gaps.start.searchsorted(positions)
        still_to_come = np.maximum(np.append(0, self.gaps.end)[begun] - positions, 0)
        uncovered: Ints = offsets_of(self.gaps.end - self.gaps.start)[begun] - still_to_come
        return uncovered

    def pieces_of(self, intervals: Intervals) -> tuple[Intervals, Ints]:
        """The intervals' uncovered stretches, and the offsets of each interval's."""
        first_gap = self.gaps.end.searchsorted(intervals.start, side="right")
        gap, offsets = Intervals(first_gap, self.gaps.start.searchsorted(intervals.end)).positions()
        start, end = (bound.repeat(np.diff(offsets)) for bound in intervals)
        gaps = self.gaps.take(gap)
        return Intervals(np.maximum(gaps.start, start), np.minimum(gaps.end, end)), offsets
