"""How late gaze is, from its cross-correlation with other observers' gaze.

A viewing has a profile of its agreement at each lag. The peak of a mean of profiles is the lag of
an observer, or of a group.
"""

from collections.abc import Sequence

import numpy as np

from salfuse.quality.clip_gaze import ClipGaze, Partners, batches
from salfuse.stats.means import group_means, ratio

MOST_LAG_MS = 1400.0
LAGS_MS = np.arange(-17, 18) * 100.0
_FINE_LAGS_MS = np.arange(-56, 57) * 25.0
_PARTNERS, _KERNEL_DEG2, _SMOOTHING_MS = 12, 3.0, 120.0
_MOST_NOISE = 2.0
"""People's timing must have this much in common for one's lag to show. Videos give 0.1 to 0.4."""


def lag_profiles(
    clips: Sequence[ClipGaze],
    viewings: int,
    random: np.random.Generator,
    is_reference: np.ndarray | None = None,
) -> np.ndarray:
    """Return (viewings, `LAGS_MS`): the agreement with where the others were so much earlier.

    Only the viewings in `is_reference` count as others, if that is given.
    """
    totals, counts = np.zeros((2, viewings, len(LAGS_MS)))
    margin = len(LAGS_MS) // 2
    for clip in clips:
        points = clip.at(clip.ticks_ms).degrees()
        padded = np.pad(points, ((margin, margin), (0, 0)), constant_values=np.nan)
        others = (
            points
            if is_reference is None
            else np.where(is_reference[clip.viewings], points, np.nan)
        )
        for ticks in batches(len(points), len(LAGS_MS) * len(clip.viewings)):
            partners = Partners.drawn(others[ticks], clip.observers, _PARTNERS, random)
            later = padded[np.arange(len(LAGS_MS))[:, None] + ticks]
            agreement = partners.agreement(later, _KERNEL_DEG2)
            totals[clip.viewings] += np.nansum(agreement, axis=1).T
            counts[clip.viewings] += np.isfinite(agreement).sum(axis=1).T
    # Past the ends of a short clip there is nothing to prefer.
    overall = np.nan_to_num(ratio(totals.sum(axis=1), counts.sum(axis=1)))
    return np.where(counts > 0, ratio(totals, counts), overall[:, None])


def peak_lags(profiles: np.ndarray, most_ms: float) -> np.ndarray:
    """Return (profiles,): where each peaks, in ms, within `most_ms` either way."""
    smoothed, rows = _smoothed(profiles), np.arange(len(profiles))
    # Of two peaks that are nearly as high, the nearer is the likelier.
    heights = np.ptp(smoothed, axis=1, keepdims=True)
    penalised = smoothed - 0.3 * heights * np.abs(_FINE_LAGS_MS) / 1000
    allowed = np.abs(_FINE_LAGS_MS) <= most_ms
    likely = _FINE_LAGS_MS[np.where(allowed, penalised, -np.inf).argmax(axis=1)]
    near = np.abs(_FINE_LAGS_MS - likely[:, None]) <= min(_SMOOTHING_MS, most_ms / 2)
    peaks = np.where(near & allowed, smoothed, -np.inf).argmax(axis=1)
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
