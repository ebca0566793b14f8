"""How late a viewing is, from its cross-correlation with the other observers' gaze.

Two estimators read the same profiles, and differ in their numbers. `observer_lags` takes each
observer's peak. `lateness` is linear around the common peak, so it can be averaged over a group.
`salfuse check` has a third in `displacement`, which judges gaze against maps.
"""

from collections.abc import Sequence

import numpy as np

from salfuse.quality.clip_gaze import ClipGaze, Partners, batches
from salfuse.stats.means import group_means, interpolate_rows, ratio

LAGS_MS = np.arange(-14, 15) * 100.0
_FINE_LAGS_MS = np.arange(-48, 49) * 25.0
_PARTNERS, _KERNEL_DEG2, _SMOOTHING_MS = 12, 3.0, 120.0
_MOST_NOISE = 2.0
"""People's timing must have this much in common for one's lag to show. Videos give 0.1 to 0.4."""


def lag_profiles(
    clips: Sequence[ClipGaze], viewings: int, random: np.random.Generator
) -> np.ndarray:
    """Return (viewings, `LAGS_MS`): the agreement with where the others were so much earlier."""
    totals, counts = np.zeros((2, viewings, len(LAGS_MS)))
    margin = len(LAGS_MS) // 2
    for clip in clips:
        points = clip.at(clip.ticks_ms).degrees()
        padded = np.pad(points, ((margin, margin), (0, 0)), constant_values=np.nan)
        for ticks in batches(len(points), len(LAGS_MS) * len(clip.viewings)):
            partners = Partners.drawn(points[ticks], clip.observers, _PARTNERS, random)
            later = padded[np.arange(len(LAGS_MS))[:, None] + ticks]
            agreement = partners.agreement(later, _KERNEL_DEG2)
            totals[clip.viewings] += np.nansum(agreement, axis=1).T
            counts[clip.viewings] += np.isfinite(agreement).sum(axis=1).T
    # Past the ends of a short clip there is nothing to prefer.
    overall = np.nan_to_num(ratio(totals.sum(axis=1), counts.sum(axis=1)))
    return np.where(counts > 0, ratio(totals, counts), overall[:, None])


def profile_slopes(profiles: np.ndarray) -> np.ndarray:
    """Return the profiles' smoothed derivatives on a finer grid: positive before their peaks."""
    apart = (LAGS_MS[:, None] - _FINE_LAGS_MS) / _SMOOTHING_MS
    kernel = apart * np.exp(-0.5 * apart**2)
    return profiles @ (kernel - kernel.mean(axis=0))


def observer_lags(
    profiles: np.ndarray, points: np.ndarray, owners: np.ndarray, most_ms: float
) -> np.ndarray:
    """Return (viewings,): how many ms the peak of its owner's profile is behind the median one.

    Viewings with one number in `owners` are pooled, weighted by their counts of `points`.
    """
    slopes = profile_slopes(group_means(profiles, points, owners))
    shared = slopes.mean(axis=0)
    if np.square(slopes - shared).mean() > _MOST_NOISE * np.square(shared).mean():
        return np.zeros(len(owners))
    smoothed = np.cumsum(slopes, axis=1)
    heights = np.ptp(smoothed, axis=1, keepdims=True)
    if not (known := heights[:, 0] > 1e-9).any():
        return np.zeros(len(owners))
    # Of two peaks that are nearly as high, the nearer is the likelier.
    penalised = smoothed - 0.3 * heights * np.abs(_FINE_LAGS_MS) / 1000
    likely = _FINE_LAGS_MS[np.where(np.abs(_FINE_LAGS_MS) > most_ms, -np.inf, penalised).argmax(1)]
    near = np.abs(_FINE_LAGS_MS - likely[:, None]) <= min(_SMOOTHING_MS, most_ms / 2)
    lags_ms = _FINE_LAGS_MS[np.where(near, smoothed, -np.inf).argmax(axis=1)]
    return np.where(known, lags_ms - np.median(lags_ms[known]), 0)


def lateness(
    slopes: np.ndarray, shares: np.ndarray, advanced_ms: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each viewing's slope at the common peak, and its change per ms of further advance.

    It is 0 for a viewing that is on time, however flat its profile. `slopes` are `profile_slopes`,
    and `shares`, (viewings,), are weights that sum to 1.
    """
    shifts_ms = np.arange(-6, 7)[:, None] * 50.0
    around = interpolate_rows(slopes, _FINE_LAGS_MS, advanced_ms - shares @ advanced_ms + shifts_ms)
    pooled = around @ shares
    peak = min(max(int(np.argmax(np.cumsum(pooled))), 1), len(pooled) - 2)
    per_ms = (pooled[peak + 1] - pooled[peak]) / 50
    past = np.clip(pooled[peak] / max(-50 * per_ms, 1e-12), 0, 1)
    return (1 - past) * around[peak] + past * around[peak + 1], per_ms
