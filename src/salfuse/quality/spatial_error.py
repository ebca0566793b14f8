"""Jitter and dispersion, which describe a viewing in tables. Offset and scatter are `gaze_core`'s.

Points are x + iy in degrees, as (frames, viewings), and NaN where gaze is lost.
"""

import numpy as np

from salfuse.stats.means import finite_mean

_RESTLESS_DEG = 3.0
"""With steps this large the eye is not at rest between frames, and jitter cannot be measured."""


def squared_jitters(points: np.ndarray) -> np.ndarray:
    """Return each viewing's mean squared noise, from its median step between successive frames."""
    steps = np.sort(np.abs(np.diff(points, axis=0, append=np.nan)) ** 2, axis=0)
    medians = np.take_along_axis(steps, np.isfinite(steps).sum(axis=0)[None] // 2, axis=0)[0]
    # With Gaussian noise a squared step is exponential, with twice the noise as its mean.
    squares = medians / (2 * np.log(2))
    return np.where(squares < _RESTLESS_DEG**2, squares, np.nan)


def squared_dispersions(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each viewing's mean squared distance from the middle of its group's points."""
    members, seen = groups[:, None] == np.unique(groups), np.isfinite(points)
    totals, sizes = (each @ members @ members.T for each in (np.nan_to_num(points), 1.0 * seen))
    distances = np.abs(points - totals / np.maximum(sizes, 1)) ** 2
    return finite_mean(np.where(sizes > 1, distances * sizes / np.maximum(sizes - 1, 1), np.nan))
