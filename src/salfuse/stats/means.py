"""Sums and means of values that may be missing, or of different lengths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


def ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the count is 0."""
    return np.divide(totals, counts, out=np.full(np.shape(totals), np.nan), where=counts > 0)


def finite_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Average the values that exist; NaN where none does."""
    exists = np.isfinite(values)
    return ratio(values.sum(axis, float, where=exists), exists.sum(axis=axis))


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


def group_means(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return, for each row of `values`, the weighted mean of its group. Groups count from 0."""
    columns = values.reshape(len(values), -1).T
    totals = np.array([np.bincount(groups, weights * column) for column in columns]).T
    means = totals / np.maximum(np.bincount(groups, weights), 1e-12)[:, None]
    return means[groups].reshape(values.shape)


def interpolate_rows(curves: np.ndarray, grid: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Interpolate `curves`, (rows, even `grid`), linearly at (..., rows); flat beyond the ends."""
    place = np.clip((at - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1.001)
    below, rows = place.astype(int), np.arange(len(curves))
    return curves[rows, below] + (place - below) * (curves[rows, below + 1] - curves[rows, below])
