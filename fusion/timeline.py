"""Putting per-frame values of clips with different frame rates on one time axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array


class Binned(NamedTuple):
    """Values by time bin, (bins, columns), as integrals over the time for which they exist."""

    sums: np.ndarray
    spans_ms: np.ndarray

    @property
    def means(self) -> np.ndarray:
        return ratio(self.sums, self.spans_ms)


def ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the count is 0."""
    return np.divide(totals, counts, out=np.full(np.shape(totals), np.nan), where=counts > 0)


def finite_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Average the values that exist; NaN where none does."""
    exists = np.isfinite(values)
    return ratio(values.sum(axis, float, where=exists), exists.sum(axis=axis))


def bin_overlaps(clock_ms: np.ndarray, showing_ms: np.ndarray, bin_ms: float) -> csr_array:
    """Return how long each frame shows within each bin: (bins, frames)."""
    end_ms = clock_ms + showing_ms
    # Containers round their timestamps, which must not push a sliver of a frame into a bin.
    slack_ms = np.minimum(1.0, showing_ms / 4)
    first = ((clock_ms + slack_ms) // bin_ms).astype(int)
    counts = ((end_ms - slack_ms) // bin_ms).astype(int) - first + 1
    frame = np.repeat(np.arange(len(first)), counts)
    bins = first[frame] + np.arange(len(frame)) - np.repeat(np.cumsum(counts) - counts, counts)
    until_ms = np.minimum(end_ms[frame], (bins + 1) * bin_ms)
    shared_ms = until_ms - np.maximum(clock_ms[frame], bins * bin_ms)
    return csr_array((shared_ms, (bins, frame)), shape=(bins.max(initial=-1) + 1, len(first)))


def locking_events(
    times_ms: np.ndarray, events_ms: np.ndarray, before_ms: float, after_ms: float
) -> np.ndarray:
    """Return the event in whose window each time lies, or NaN. `events_ms` ascend.

    A moment counts once. It belongs to the last event if that is under `after_ms` ago, and failing
    that to the baseline of the next one. So no baseline holds the response to an earlier event.

    >>> locking_events(np.array([0, 9, 11, 13, 18, 25]), np.array([10, 12, 20]), 5, 5).tolist()
    [nan, 10.0, 10.0, 12.0, 20.0, nan]
    """
    padded = np.concatenate([[-np.inf], events_ms, [np.inf]])
    following = np.searchsorted(padded, times_ms, side="right")
    last, coming = padded[following - 1], padded[following]
    baseline = np.where(coming - times_ms <= before_ms, coming, np.nan)
    return np.where(times_ms - last < after_ms, last, baseline)


def window_overlaps(
    clock_ms: np.ndarray, showing_ms: np.ndarray, bin_ms: float, window_ms: float
) -> csr_array:
    """Return `bin_overlaps` for the bins from 0 to `window_ms`. A frame at NaN is in none."""
    start_ms, end_ms = np.clip([clock_ms, clock_ms + showing_ms], 0, window_ms)
    frames = np.flatnonzero(end_ms > start_ms)
    inside = bin_overlaps(start_ms[frames], (end_ms - start_ms)[frames], bin_ms).tocoo()
    shape = int(np.ceil(window_ms / bin_ms)), len(clock_ms)
    return csr_array((inside.data, (inside.row, frames[inside.col])), shape=shape)


def to_bins(overlaps: csr_array, values: np.ndarray) -> Binned:
    """Bin (frames, columns), in which NaN is missing."""
    exists = np.isfinite(values)
    return Binned(overlaps @ np.where(exists, values, 0), overlaps @ exists.astype(float))


class Pooled(NamedTuple):
    mean: np.ndarray
    sem: np.ndarray
    n: np.ndarray


def add_ragged(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Add arrays of different lengths, from their starts."""
    total = np.zeros((max(map(len, arrays)), *arrays[0].shape[1:]))
    for values in arrays:
        total[: len(values)] += values
    return total


def pool(curves: Sequence[np.ndarray]) -> Pooled:
    """Average curves (bins, columns) of any lengths, each bin over those that have a value."""
    n = add_ragged([np.isfinite(curve) for curve in curves])
    mean = ratio(add_ragged([np.nan_to_num(curve) for curve in curves]), n)
    squares = add_ragged([np.nan_to_num(curve - mean[: len(curve)]) ** 2 for curve in curves])
    return Pooled(mean, np.sqrt(ratio(squares, n * (n - 1))), n.astype(int))
