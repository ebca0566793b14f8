"""Learning a predictor's weights, as a function of time, from the per-frame weights of clips."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fusion.timeline import Binned, add_ragged, finite_mean, ratio

SMOOTHINGS = (0.05, 0.1, 0.2, 0.4, 0.8)
"""Gaussian sigmas on the axis ln(1 + t / 200 ms): weights change fast at first, slowly later."""
_WARP_MS, _KNOT_STEP, _FOLDS = 200.0, 0.05, 10


class Trajectory(NamedTuple):
    times_ms: np.ndarray
    weights: np.ndarray
    """(times, maps), interpolated in between."""
    end_ms: float
    plateau: np.ndarray
    """The weights from `end_ms` on."""
    constant: np.ndarray
    """The mean over all time."""
    smoothing: float

    def at(self, clock_ms: np.ndarray) -> np.ndarray:
        """Return the weights, (times, maps), at these times."""
        weights = np.column_stack([np.interp(clock_ms, self.times_ms, w) for w in self.weights.T])
        return np.where(clock_ms[:, None] < self.end_ms, weights, self.plateau)


class Example:
    """One training clip, or block of time, reduced to what `learn` needs."""

    def __init__(self, binned: Binned, fold: int, bin_ms: float, early_ms: float) -> None:
        self.fold, self.bin_ms = fold, bin_ms
        means = binned.means
        self.sums, self.counts = np.nan_to_num(means), np.isfinite(means).astype(float)
        self.constant, self.late = binned.mean(), binned.mean(round(early_ms / bin_ms))
        gather = _knots(len(means), bin_ms)
        self.at_knots = np.stack([gather @ self.sums, gather @ self.counts], axis=1)


def learn(examples: Sequence[Example], smooth: bool) -> Trajectory:
    """Average the examples' weights bin by bin, each map over the examples in which it is present.

    With `smooth`, the average is smoothed as strongly as best predicts left-out folds of the
    examples, in squared error. Where a map has no weight its plateau stands in: its mean after the
    early period. A map that was never present gets 0.
    """
    bin_ms, bins = examples[0].bin_ms, max(len(each.sums) for each in examples)
    constant = finite_mean(np.array([each.constant for each in examples]))
    late = finite_mean(np.array([each.late for each in examples]))
    plateau = np.nan_to_num(np.where(np.isnan(late), constant, late))
    if smooth:
        smoothing = _best_smoothing(examples, plateau)
        weights = _smoothed(add_ragged([each.at_knots for each in examples]), smoothing, plateau)
        times_ms = _WARP_MS * np.expm1(_KNOT_STEP * np.arange(len(weights)))
    else:
        sums = add_ragged([each.sums for each in examples])
        counts = add_ragged([each.counts for each in examples])
        smoothing, weights = 0.0, np.where(counts > 0, ratio(sums, counts), plateau)
        times_ms = (np.arange(bins) + 0.5) * bin_ms
    return Trajectory(times_ms, weights, bins * bin_ms, plateau, np.nan_to_num(constant), smoothing)


@lru_cache(maxsize=32)
def _knots(bins: int, bin_ms: float) -> csr_array:
    """Return the matrix that adds each bin to its nearest knot."""
    knot = np.rint(np.log1p((np.arange(bins) + 0.5) * bin_ms / _WARP_MS) / _KNOT_STEP).astype(int)
    return csr_array((np.ones(bins), (knot, np.arange(bins))))


@lru_cache(maxsize=64)
def _kernel(knots: int, smoothing: float) -> np.ndarray:
    warped = _KNOT_STEP * np.arange(knots)
    distance = np.abs(warped[:, None] - warped) / smoothing
    # Late knots hold many more bins than early ones, and would otherwise drown them.
    return np.exp(-0.5 * np.minimum(distance, 5) ** 2 - warped) * (distance < 5)


def _smoothed(at_knots: np.ndarray, smoothing: float, plateau: np.ndarray) -> np.ndarray:
    """Smooth (..., knots, sums and counts, maps) into means (..., knots, maps)."""
    kernel = _kernel(at_knots.shape[-3], smoothing)
    sums, counts = kernel @ at_knots[..., 0, :], kernel @ at_knots[..., 1, :]
    return np.where(counts > 0, ratio(sums, counts), plateau)


def _best_smoothing(examples: Sequence[Example], plateau: np.ndarray) -> float:
    folds = np.unique([each.fold for each in examples], return_inverse=True)[1] % _FOLDS
    if folds.max() == 0:
        return SMOOTHINGS[len(SMOOTHINGS) // 2]
    knots = max(len(each.at_knots) for each in examples)
    left_out = np.zeros((folds.max() + 1, knots, 2, len(plateau)))
    for fold, each in zip(folds, examples, strict=True):
        left_out[fold, : len(each.at_knots)] += each.at_knots
    others = left_out.sum(axis=0) - left_out
    # Equal weight along the warped axis, or the first moments would hardly count.
    emphasis = np.exp(-_KNOT_STEP * np.arange(knots))[:, None]
    sums, counts = emphasis * left_out[:, :, 0], emphasis * left_out[:, :, 1]
    guesses = [_smoothed(others, smoothing, plateau) for smoothing in SMOOTHINGS]
    return SMOOTHINGS[int(np.argmin([(g * (g * counts - 2 * sums)).sum() for g in guesses]))]
