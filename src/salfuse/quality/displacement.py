"""What a viewing's gaze scores on some maps when it is shifted in space, or in time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from salfuse._utils.compiled import compiled

SHIFTS_DEG = np.arange(-20, 21) / 2
LAGS_MS = np.arange(-40, 41) * 50.0
STEP_MS = 100
"""Maps are taken about this often, and none stands for a time that is further off."""
_BLOCK_MS = 500
"""Gaze in one block counts as one piece of evidence, as it is mostly one fixation."""
_SHIFT_ERRORS, _LAG_ERRORS = 2.5, 2.75
"""A gain is taken less so many standard errors."""


class Profile(NamedTuple):
    """NSS while the gaze is moved."""

    points: int
    by_shift: np.ndarray
    """(down, right): with gaze taken to lie so far from where it belongs."""
    by_lag: np.ndarray
    """With gaze taken to come so long after its frame; NaN where little stays within its clip."""
    sure_by_shift: np.ndarray
    """The same scores, less what chance may have added."""
    sure_by_lag: np.ndarray


class Moved(NamedTuple):
    """A standardised map, summed at gaze points, and what it gains when they are moved.

    Squares are those of each block's gain: they add up to its variance if moving changes nothing.
    """

    points: int
    score: float
    shift_gain: np.ndarray
    shift_squares: np.ndarray
    lag_points: np.ndarray
    """(2, lags), as are the next two: a lag has two tests."""
    lag_gain: np.ndarray
    lag_squares: np.ndarray

    @classmethod
    def added(cls, pieces: Sequence["Moved"]) -> "Moved":
        return cls._make(map(sum, zip(*pieces, strict=True)))

    def profile(self) -> Profile:
        nss, pairs = self.score / self.points, np.maximum(self.lag_points, 1)
        enough = self.lag_points[0] >= 0.4 * self.lag_points[0, LAGS_MS == 0]

        def at_least(shift_errors: float, lag_errors: float) -> tuple[np.ndarray, np.ndarray]:
            by_shift = (self.shift_gain - shift_errors * np.sqrt(self.shift_squares)) / self.points
            by_lag = (self.lag_gain - lag_errors * np.sqrt(self.lag_squares)) / pairs
            return nss + by_shift, np.where(enough, nss + by_lag.min(axis=0), np.nan)

        return Profile(self.points, *at_least(0, 0), *at_least(_SHIFT_ERRORS, _LAG_ERRORS))


class Mover:
    """Moves gaze over the maps of some ascending `frames` of a clip with frame edges `edges_ms`."""

    def __init__(
        self, edges_ms: np.ndarray, frames: np.ndarray, size_deg: tuple[float, float]
    ) -> None:
        middles_ms = (edges_ms[frames] + edges_ms[frames + 1]) / 2
        later_ms = middles_ms[:, None] + LAGS_MS
        self._frames, self._later = frames, np.searchsorted(edges_ms, later_ms) - 1
        self._nearest = np.searchsorted((middles_ms[1:] + middles_ms[:-1]) / 2, later_ms)
        self._has_map = np.abs(middles_ms[self._nearest] - later_ms) <= STEP_MS
        numbers, self._blocks = np.unique(middles_ms // _BLOCK_MS, return_inverse=True)
        self._in_block = np.eye(len(numbers), dtype=np.float32)[:, self._blocks]
        self._shifts = SHIFTS_DEG / np.array(size_deg)[:, None]

    def __call__(self, maps: np.ndarray, track: np.ndarray) -> Moved:
        """Score a viewing on `padded` maps.

        `track` has its x and y in every frame of the clip, and a last row of NaN for other times.
        """
        sides = np.array(maps.shape[:0:-1])[:, None] - 1

        def cells(places: np.ndarray) -> np.ndarray:
            return np.where((places >= 0) & (places < 1), places * sides, sides).astype(np.uint32)

        now = track[self._frames]
        seen = np.flatnonzero(np.isfinite(now[:, 0]))
        by_shift = np.zeros((len(self._in_block), len(SHIFTS_DEG), len(SHIFTS_DEG)), np.float32)
        shifted = cells(now[seen, :, None] - self._shifts)
        score = _add_shifts(maps, seen, shifted, self._blocks, by_shift)

        # A true lag passes two tests: a map fits the later gaze better than the gaze of its own
        # time, and that later gaze fits this map better than the map of its own time. Either alone
        # is passed by gaze or maps that are merely sharper at one end of the clip.
        column, row = cells(track.T)
        later, exists = (row * maps.shape[2] + column)[self._later], np.isfinite(track[:, 0])
        lagged = maps.take(np.arange(len(maps))[:, None] * maps[0].size + later)
        in_time = maps.take(self._nearest * maps[0].size + later)
        gains = np.stack([lagged - lagged[:, LAGS_MS == 0], lagged - in_time])
        exists = exists[self._later]
        paired = np.stack([exists & exists[:, LAGS_MS == 0], exists & self._has_map])
        by_lag = (self._in_block @ (gains * paired)).swapaxes(0, 1)
        return Moved(len(seen), score, *_sums(by_shift), paired.sum(axis=1), *_sums(by_lag))


def padded(maps: np.ndarray) -> np.ndarray:
    """Add a row and a column of 0, a standardised map's mean, for gaze beyond the picture."""
    larger = np.zeros(np.add(maps.shape, (0, 1, 1)), np.float32)
    larger[:, :-1, :-1] = maps
    return larger


def _sums(by_block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return by_block.sum(axis=0), (by_block**2).sum(axis=0)


@compiled
def _add_shifts(
    maps: np.ndarray, seen: np.ndarray, cells: np.ndarray, blocks: np.ndarray, gains: np.ndarray
) -> float:
    """Add what each point gains at its shifted `cells` to its block; return the unshifted score."""
    score, shifts = 0.0, cells.shape[2]
    for point in range(len(seen)):
        values, columns, rows = maps[seen[point]], cells[point, 0], cells[point, 1]
        recorded = values[rows[shifts // 2], columns[shifts // 2]]
        score += recorded
        for down in range(shifts):
            row, gain = values[rows[down]], gains[blocks[seen[point]], down]
            for right in range(shifts):
                gain[right] += row[columns[right]] - recorded
    return score
