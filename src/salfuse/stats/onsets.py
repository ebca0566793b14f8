"""When a curve rises: the time at which it is halfway from its baseline to its own plateau.

The first of a run of significant bins (Stone, Lago and Schad, 2021) comes later the fewer or the
noisier the units are, and a fixed threshold the weaker the effect is. A relative criterion (Miller,
Patterson and Ulrich, 1998) depends on neither. Curves are (1 + resamples, bins), the real one
first, and count from their baseline.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from salfuse.stats.bootstrap import exceeds_zero

PLATEAU_MS = 500
"""The plateau is the highest mean over this long. A single peak would be mostly noise."""
_SMOOTHING_MS = 120
_CRITERION, _SOFTNESS = 0.5, 0.2


def rises(curves: np.ndarray, bin_ms: float) -> bool:
    """Whether the curve starts below half its plateau, and gets significantly above 0."""
    smoothed = _moving_mean(curves, _SMOOTHING_MS, bin_ms)
    half = _CRITERION * plateaus(curves[:1], bin_ms)[0]
    return bool(half > max(smoothed[0, 0], 0)) and exceeds_zero(smoothed)


def plateaus(curves: np.ndarray, bin_ms: float) -> np.ndarray:
    return _moving_mean(curves, PLATEAU_MS, bin_ms).max(axis=1)


def half_rise_ms(curves: np.ndarray, bin_ms: float) -> np.ndarray:
    """Return (curves,): the time that each spends below half its plateau before it gets there.

    For a clean rise that is when it crosses. Noise adds to it as often as it takes away, whereas it
    can only bring the first crossing forward.

    >>> half_rise_ms(np.repeat([[0.0, 3]], 10, axis=1), 100).round().tolist()
    [1000.0]
    """
    levels = _moving_mean(curves, PLATEAU_MS, bin_ms)
    shares = _moving_mean(curves, _SMOOTHING_MS, bin_ms) / levels.max(axis=1)[:, None].clip(1e-9)
    below = np.clip(0.5 + (_CRITERION - shares) / _SOFTNESS, 0, 1)
    return bin_ms * below.sum(axis=1, where=np.arange(curves.shape[1]) <= levels.argmax(1)[:, None])


def _moving_mean(curves: np.ndarray, length_ms: float, bin_ms: float) -> np.ndarray:
    """Over an odd number of bins, so that nothing is moved in time."""
    return uniform_filter1d(curves, 2 * int(length_ms / bin_ms / 2) + 1, axis=1)
