"""A clip's gaze as arrays of times by viewings."""

from typing import NamedTuple

import numpy as np

from salfuse.study.dataset import Clip, Gaze

TICK_MS = 100
"""Gaze is sampled this often. A fixation lasts longer, so more samples would add little."""


class Positions(NamedTuple):
    """Fractions of the picture, as in a `Dataset`: float32 (..., times, viewings), NaN if lost."""

    x: np.ndarray
    y: np.ndarray
    size_deg: tuple[float, float]
    """The picture's width and height."""

    @property
    def exists(self) -> np.ndarray:
        return np.isfinite(self.x)

    def degrees(self) -> np.ndarray:
        """Return x + iy in degrees, for taking distances."""
        points = np.empty(self.x.shape, np.complex64)
        points.real, points.imag = self.x * self.size_deg[0], self.y * self.size_deg[1]
        return points

    def where(self, kept: np.ndarray) -> "Positions":
        return self._replace(x=np.where(kept, self.x, np.nan), y=np.where(kept, self.y, np.nan))

    def moved(self, steps_deg: np.ndarray) -> "Positions":
        """Add steps, (..., 2), of degrees across and down."""
        (width, height), steps = np.array(self.size_deg, np.float32), steps_deg.astype(np.float32)
        return self._replace(x=self.x + steps[..., 0] / width, y=self.y + steps[..., 1] / height)


class ClipGaze(NamedTuple):
    """All the gaze on one clip."""

    edges_ms: np.ndarray
    """(frames + 1,)."""
    positions: Positions
    """(frames, viewings)."""
    viewings: np.ndarray
    """Which of the analysed viewings the columns are."""
    observers: np.ndarray
    """(viewings,): a number for each person."""

    @classmethod
    def of(
        cls, clip: Clip, gaze: Gaze, viewings: np.ndarray, rows: np.ndarray, observers: np.ndarray
    ) -> "ClipGaze":
        """`rows`, of `Dataset.viewings`, and `observers` are given for all analysed viewings."""
        x, y = np.full((2, clip.frames, len(viewings)), np.nan, np.float32)
        place = gaze.frame, np.searchsorted(rows[viewings], gaze.viewing)
        x[place], y[place] = gaze.x, gaze.y
        positions = Positions(x, y, (clip.width_deg, clip.height_deg))
        edges_ms = np.append(clip.times_ms, clip.duration_ms)
        return cls(edges_ms, positions, viewings, observers[viewings])

    @property
    def ticks_ms(self) -> np.ndarray:
        return np.arange(min(TICK_MS, self.edges_ms[-1]) / 2, self.edges_ms[-1], TICK_MS)

    @property
    def frame_middles_ms(self) -> np.ndarray:
        return (self.edges_ms[1:] + self.edges_ms[:-1]) / 2

    def frames_at(self, times_ms: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges_ms, times_ms, side="right") - 1

    def at(self, times_ms: np.ndarray, lags_ms: np.ndarray | float = 0.0) -> Positions:
        """Return (times, viewings): where each viewing was, its lag after these times."""
        frames, (x, y, size_deg) = self.frames_at(times_ms[:, None] + lags_ms), self.positions
        during = (frames >= 0) & (frames < len(x))
        place = np.where(during, frames, 0), np.arange(len(self.viewings))
        return Positions(x[place], y[place], size_deg).where(during)
