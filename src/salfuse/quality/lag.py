"""How late gaze is, from its cross-correlation with other observers' gaze.

A viewing has a profile of its correlation at each lag. The peak of a mean of profiles is the lag
of an observer, or of a group.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from salfuse.fusion.grid import normalise
from salfuse.quality.clip_gaze import TICK_MS, ClipGaze, Positions
from salfuse.stats.means import group_means

MOST_LAG_MS = 1400.0
LAGS_MS = np.arange(-17, 18) * 100.0
_FINE_LAGS_MS = np.arange(-56, 57) * 25.0
_FOLDS, _KERNEL_DEG2, _SMOOTHING_MS = 5, 3.0, 120.0
_CELL_DEG, _MOST_CELLS, _LEAST_VARIANCE = 1.5, 32, 1e-3
_MOST_NOISE = 2.0
"""People's timing must have this much in common for one's lag to show. Videos give 0.05 to 0.7."""


def lag_profiles(
    clips: Sequence[ClipGaze], viewings: int, is_reference: np.ndarray | None = None
) -> np.ndarray:
    """Return (viewings, `LAGS_MS`): the correlation with where the others were so much earlier.

    Only the viewings in `is_reference` count as others, if that is given.
    """
    profiles = np.zeros((viewings, len(LAGS_MS)))
    for clip in clips:
        cells, blurs = _cells(clip.at(clip.ticks_ms))
        is_other = np.ones(len(clip.viewings), bool)
        if is_reference is not None:
            is_other = is_reference[clip.viewings]
        # Nobody is set against themselves. The reference comes first, to be spread evenly.
        order = np.where(is_other, clip.observers, clip.observers + clip.observers.max() + 1)
        folds = np.unique_inverse(order).inverse_indices % _FOLDS
        for fold in np.unique(folds):
            own, others = folds == fold, cells[:, is_other & (folds != fold)]
            if (others >= 0).any():
                profiles[clip.viewings[own]] = _cross_correlations(cells[:, own], others, blurs)
    return profiles


def _cells(positions: Positions) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return each point's cell of a grid, or -1, and the matrices that blur rows and columns."""
    cell_deg = max(_CELL_DEG, max(positions.size_deg) / _MOST_CELLS)
    indices, blurs = [], []
    for places, side_deg in zip(positions[:2], positions.size_deg, strict=True):
        count = int(np.ceil(side_deg / cell_deg))
        indices.append((np.nan_to_num(places) * count).clip(0, count - 1).astype(int))
        apart_deg = np.subtract.outer(*[np.arange(count) * side_deg / count] * 2)
        blurs.append(np.exp(-np.square(apart_deg) / _KERNEL_DEG2).astype(np.float32))
    return np.where(positions.exists, indices[0] * len(blurs[1]) + indices[1], -1), blurs


def _cross_correlations(own: np.ndarray, others: np.ndarray, blurs: list[np.ndarray]) -> np.ndarray:
    """Return (own viewings, `LAGS_MS`), from cells, (ticks, viewings).

    Every lag is judged on the same points of a viewing, about their own mean, and the others' map
    is scaled to one variance. Plain agreement would peak where gaze is most settled: at no lag.
    """
    shape = [len(blur) for blur in blurs]
    size, ticks = shape[0] * shape[1], np.arange(len(own))

    def blurred(maps: np.ndarray) -> np.ndarray:
        return (blurs[0] @ maps.reshape(-1, *shape) @ blurs[1]).reshape(-1, size)

    def shares(cells: np.ndarray) -> np.ndarray:
        rows, columns = np.nonzero(cells >= 0)
        counts = np.bincount(rows * size + cells[rows, columns], minlength=len(cells) * size)
        return normalise(counts.reshape(-1, size).astype(np.float32))

    known = np.flatnonzero((others >= 0).any(axis=1))
    maps = blurred(shares(others[known]))
    maps -= maps.mean(axis=0)
    fields, squares, usual = blurred(maps), np.vecdot(maps, maps), blurred(shares(own.T))
    weights = normalise((own.T >= 0).astype(np.float32))
    profiles = np.zeros((own.shape[1], len(LAGS_MS)))
    for index, lag in enumerate(LAGS_MS / TICK_MS):
        # Where the others have no gaze, as beyond the clip's ends, their nearest map holds.
        then = np.interp(ticks - lag, known, np.arange(len(known))).round().astype(int)
        means = weights @ maps[then]
        products = np.vecdot(weights, fields[then, own.T])
        variances = weights @ squares[then] - np.vecdot(means, means)
        covariances = products - np.vecdot(means, usual)
        profiles[:, index] = covariances / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    return profiles


def peak_lags(profiles: np.ndarray, most_ms: float) -> np.ndarray:
    """Return (profiles,): where each peaks, in ms, within `most_ms` either way."""
    smoothed, rows = _smoothed(profiles), np.arange(len(profiles))
    allowed = np.where(np.abs(_FINE_LAGS_MS) <= most_ms, smoothed, -np.inf)
    is_peak = allowed == maximum_filter1d(allowed, 3)
    # Of two peaks that are nearly as high, the nearer is the likelier.
    penalties = 0.3 * np.ptp(smoothed, axis=1, keepdims=True) * np.abs(_FINE_LAGS_MS) / 1000
    peaks = np.where(is_peak, allowed - penalties, -np.inf).argmax(axis=1)
    padded = np.pad(smoothed, ((0, 0), (1, 1)), "reflect")
    before, top, after = (padded[rows, peaks + step] for step in range(3))
    vertex = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-12)
    return _FINE_LAGS_MS[peaks] + np.diff(_FINE_LAGS_MS[:2]) * vertex.clip(-0.5, 0.5)


def observer_lags(
    profiles: np.ndarray, points: np.ndarray, owners: np.ndarray, most_ms: float
) -> np.ndarray:
    """Return (viewings,): how many ms the peak of its owner's profile is behind the median one.

    Viewings with one number in `owners` are pooled, weighted by their counts of `points`.
    """
    pooled = group_means(profiles, points, owners)
    slopes = np.diff(_smoothed(pooled))
    shared, known = slopes.mean(axis=0), np.ptp(pooled, axis=1) > 1e-9
    if np.square(slopes - shared).mean() > _MOST_NOISE * np.square(shared).mean():
        return np.zeros(len(owners))
    lags_ms = peak_lags(pooled, most_ms).round()
    return np.where(known, lags_ms - np.median(lags_ms[known] if known.any() else 0), 0)


def _smoothed(profiles: np.ndarray) -> np.ndarray:
    kernel = np.exp(-0.5 * np.square((LAGS_MS[:, None] - _FINE_LAGS_MS) / _SMOOTHING_MS))
    return profiles @ (kernel / kernel.sum(axis=0))
