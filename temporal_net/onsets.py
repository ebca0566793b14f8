"""Onset times for fixations that were published without them."""

import numpy as np

PIXELS_PER_MS = 0.006  # the authors' exchange rate between distance and time


def even_onsets_ms(count: int, viewing_ms: float) -> np.ndarray:
    """Space fixations evenly over the viewing.

    >>> even_onsets_ms(4, 5000).tolist()
    [1000.0, 2000.0, 3000.0, 4000.0]
    """
    return viewing_ms * np.arange(1, count + 1) / (count + 1)


def onsets_from_samples_ms(
    fixations_px: np.ndarray, samples_px: np.ndarray, sample_ms: np.ndarray, viewing_ms: float
) -> np.ndarray:
    """Date each fixation (n, 2) by the sample (m, 2) nearest in place and in expected time."""
    expected_ms = even_onsets_ms(len(fixations_px), viewing_ms)
    if not len(sample_ms):
        return expected_ms
    cost = np.hypot(*(fixations_px.T[:, :, None] - samples_px.T[:, None]))
    cost += PIXELS_PER_MS * np.abs(sample_ms - expected_ms[:, None])
    return np.clip(sample_ms[cost.argmin(axis=1)], 0, viewing_ms)


def onsets_from_durations_ms(duration_ms: np.ndarray, viewing_ms: float) -> np.ndarray:
    """Lay one viewing's fixations end to end, with its unrecorded time shared out after each.

    A plain running sum leaves out saccades and blinks, and so dates late fixations too early.

    >>> onsets_from_durations_ms(np.array([200, 400, 300]), 1200).tolist()
    [0.0, 300.0, 800.0]
    """
    duration_ms = np.asarray(duration_ms, float)
    gap_ms = max(viewing_ms - duration_ms.sum(), 0) / max(len(duration_ms), 1)
    return np.cumsum(duration_ms + gap_ms) - (duration_ms + gap_ms)
