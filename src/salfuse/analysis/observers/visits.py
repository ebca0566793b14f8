"""Visits to an area: runs of frames with gaze inside it, less what noise adds and takes away."""

from typing import NamedTuple

import numpy as np

ROUNDING_MS = 1.0
"""Three frames at 30 a second last 100 ms, however their times were rounded."""


class VisitRule(NamedTuple):
    bridge_ms: float
    """Gaze that is outside or lost for no longer than this does not end a visit."""
    least_ms: float
    """A visit has at least this much time inside."""
    most_gap_ms: float = np.inf
    """A first look is not sought beyond a longer gap."""


class Runs(NamedTuple):
    """Runs of frames in some sequences, in order of sequence and time."""

    sequence: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def of(cls, holds: np.ndarray) -> "Runs":
        """Find the runs of True in (sequences, frames)."""
        sequence, frame = np.nonzero(np.diff(holds, prepend=False, append=False))
        return cls(sequence[::2], frame[::2], frame[1::2])

    def take(self, rows: np.ndarray | slice) -> "Runs":
        return Runs(*(each[rows] for each in self))

    def lengths_ms(self, edges_ms: np.ndarray) -> np.ndarray:
        return edges_ms[self.stop] - edges_ms[self.start]

    def rank(self, sequence: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """Return the index of the first run that starts at this frame of a sequence, or later."""
        return np.searchsorted(_keys(self.sequence, self.start), _keys(sequence, frame))

    def next_start(self, sequence: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """Return where the run begins that holds a frame, or else the next one; or infinity."""
        index = np.searchsorted(_keys(self.sequence, self.stop), _keys(sequence, frame), "right")
        is_own = np.append(self.sequence, -1)[index] == sequence
        return np.where(is_own, np.append(self.start, 0)[index], np.inf)


def find_visits(inside: np.ndarray, edges_ms: np.ndarray, rule: VisitRule) -> Runs:
    """`inside` is (sequences, frames), and `edges_ms` has one more than the frames.

    >>> inside = np.array([[1, 1, 0, 1, 0, 0, 0, 0, 1]], bool)
    >>> visits = find_visits(inside, np.arange(10) * 40.0, VisitRule(100, 100))
    >>> visits.start.tolist(), visits.stop.tolist()
    ([0], [4])
    """
    runs = Runs.of(inside)
    opens = np.diff(runs.sequence, prepend=-1) != 0
    gaps_ms = edges_ms[runs.start] - edges_ms[np.roll(runs.stop, 1)]
    opens |= gaps_ms > rule.bridge_ms + ROUNDING_MS
    inside_ms = np.bincount(np.cumsum(opens) - 1, runs.lengths_ms(edges_ms))
    visits = Runs(runs.sequence[opens], runs.start[opens], runs.stop[np.roll(opens, -1)])
    return visits.take(inside_ms >= rule.least_ms - ROUNDING_MS)


def find_gaps(exists: np.ndarray, edges_ms: np.ndarray, rule: VisitRule) -> Runs:
    """Return the stretches of lost gaze that are too long to bridge."""
    runs = Runs.of(~exists)
    return runs.take(runs.lengths_ms(edges_ms) > rule.bridge_ms + ROUNDING_MS)


def _keys(sequence: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return (sequence.astype(np.int64) << 32) + frame
