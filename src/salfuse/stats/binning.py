"""Putting per-frame values of clips with different frame rates on one time axis."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.stats.means import ratio


class Binned(NamedTuple):
    """Values by time bin, (bins, columns), as integrals over the time for which they exist."""

    sums: np.ndarray
    spans_ms: np.ndarray

    @property
    def means(self) -> np.ndarray:
        return ratio(self.sums, self.spans_ms)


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
