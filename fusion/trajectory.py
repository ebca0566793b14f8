"""Learning a predictor's weights, as a function of time, from the per-frame weights of clips.

Maps come and go, and a frame's weights are shares among the maps that it has. So a predictor holds
strengths, as in Luce's choice rule: a present map's share is its strength over the sum of those
present. Where no map is ever absent, a strength is the mean weight.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.fusion.em import fit_choices
from salfuse.stats.binning import to_bins
from salfuse.stats.means import add_ragged, ratio

SMOOTHINGS = (0.05, 0.1, 0.2, 0.4, 0.8)
"""Gaussian sigmas on the axis ln(1 + t / 200 ms): weights change fast at first, slowly later."""
_WARP_MS, _KNOT_STEP, _FOLDS = 200.0, 0.05, 10
_TOLERANCE = 1e-5
_NEARLY_ALL, _SHRINKAGE = 0.99, 0.02
"""Towards the shares that each map's mean weight while it is present would give."""
_MEANS = 4
"""The rows that come before the time course in a `Learner`'s sums."""


class Trajectory(NamedTuple):
    times_ms: np.ndarray
    weights: np.ndarray
    """Strengths, (times, maps), interpolated in between."""
    end_ms: float
    plateau: np.ndarray
    """The weights from `end_ms` on, and at times that are negative or NaN."""
    constant: np.ndarray
    """The strengths that fit all time at once."""
    smoothing: float

    def at(self, clock_ms: np.ndarray) -> np.ndarray:
        """Return the weights, (times, maps), at these times."""
        weights = np.column_stack([np.interp(clock_ms, self.times_ms, w) for w in self.weights.T])
        return np.where(
            ((clock_ms >= 0) & (clock_ms < self.end_ms))[:, None], weights, self.plateau
        )


def as_shares(weights: np.ndarray) -> np.ndarray:
    """Count an absent map as 0 in weights (..., maps). A frame without any weights stays NaN.

    >>> as_shares(np.array([[np.nan, 1], [np.nan, np.nan]])).tolist()
    [[0.0, 1.0], [nan, nan]]
    """
    absent = np.isnan(weights)
    return np.where(absent & ~absent.all(axis=-1, keepdims=True), 0, weights)


def fit_strengths(
    shares: np.ndarray, exposure: np.ndarray, choice_sets: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Return the strengths (..., maps) under which each map is expected to get the share it got.

    `choice_sets` (sets, maps) are the maps that occur together, `exposure` (..., sets)
    is how long each did, and `shares` (..., maps) are the weights summed over that time. A map that
    was never present keeps its strength from `start`.

    >>> choice_sets = np.array([[1, 1], [0, 1]])  # a face, there a third of the time, takes 70%
    >>> fit_strengths(np.array([0.7, 2.3]), np.array([1, 2]), choice_sets, np.ones(2)).round(3)
    array([0.7, 0.3])
    """
    maps, problems = shares.shape[-1], shares.shape[:-1]
    counts, start = (np.broadcast_to(a, shares.shape).reshape(-1, maps) for a in (shares, start))
    exposure = np.broadcast_to(exposure, (*problems, len(choice_sets))).reshape(len(counts), -1)
    # A map that took all the gaze while it was there would need an infinite strength.
    usual = counts / np.maximum(exposure @ choice_sets, 1e-100)
    expected = usual * (exposure / np.maximum(usual @ choice_sets.T, 1e-100) @ choice_sets)
    counts = counts + _SHRINKAGE * (usual.max(axis=1, keepdims=True) > _NEARLY_ALL) * (
        expected - counts
    )
    no_points = np.zeros((0, maps)), np.zeros(len(counts) + 1, np.int64)
    strengths = fit_choices(*no_points, counts, choice_sets, exposure, start, _TOLERANCE)
    return strengths.reshape(shares.shape)


def find_choice_sets(weights: np.ndarray) -> np.ndarray:
    """Return the sets of maps, (choice sets, maps), that occur in weights (frames, maps)."""
    choice_sets = np.unique(np.isfinite(weights), axis=0)
    return choice_sets[choice_sets.any(axis=1)]


class Schedule(NamedTuple):
    """When the frames of a training clip show."""

    overlaps: csr_array
    """From `bin_overlaps`."""
    showing_ms: np.ndarray
    settled: np.ndarray
    """Whether each frame counts towards the plateau."""


class Tally:
    """One training clip, or block of time, reduced to what a `Learner` needs.

    Its columns are the shares of every fit's maps, and then the share of time of each choice set.
    """

    def __init__(
        self,
        weights: np.ndarray,
        choice_sets: np.ndarray,
        schedule: Schedule,
        fold: int,
        bin_ms: float,
    ) -> None:
        """`weights` are (frames, fits, maps)."""
        overlaps, showing_ms, settled = schedule
        self.choice_sets, self.fold, self.bin_ms = choice_sets, fold, bin_ms
        in_choice_set = (np.isfinite(weights[:, :1]) == choice_sets).all(axis=2)
        columns = np.hstack([np.nan_to_num(weights).reshape(len(weights), -1), in_choice_set])
        fitted = in_choice_set.any(axis=1)
        columns[~fitted] = np.nan
        self.by_bin = np.nan_to_num(to_bins(overlaps, columns).means)
        self.by_knot = _knots(len(self.by_bin), bin_ms) @ self.by_bin
        self.whole, self.late = (
            ratio(showing_ms[rows] @ columns[rows], showing_ms[rows].sum())
            for rows in (fitted, fitted & settled)
        )


class Learner:
    """Fits strengths to tallies, each of which has one vote in every bin that it reaches.

    With `smooth`, bins are smoothed as strongly as best predicts left-out folds of the tallies, in
    squared error. Where a map is never present its plateau stands in: its strength once gaze has
    settled. Several fits of the same frames are learned side by side, as (..., fits x maps).

    Sums over the folds before and after each one are kept, so leaving out every fold in turn takes
    linear time. Nothing is subtracted, which would leave traces of a map that only one fold has.
    """

    def __init__(self, tallies: Sequence[Tally], smooth: bool) -> None:
        self._choice_sets, self._bin_ms, self._smooth = (
            tallies[0].choice_sets,
            tallies[0].bin_ms,
            smooth,
        )
        members: dict[int, list[Tally]] = {}
        for tally in sorted(tallies, key=lambda each: each.fold):
            members.setdefault(tally.fold, []).append(tally)
        self._ranks = {fold: rank for rank, fold in enumerate(members)}
        self._bins = np.array([max(len(each.by_bin) for each in own) for own in members.values()])
        sums = [add_ragged([self._rows(each) for each in own]) for own in members.values()]
        # Every `_FOLDS`-th fold is left out together when the smoothing is chosen.
        self._up_to, self._from = sums.copy(), sums.copy()
        for rank in range(_FOLDS, len(sums)):
            self._up_to[rank] = add_ragged([sums[rank], self._up_to[rank - _FOLDS]])
            self._from[-1 - rank] = add_ragged([sums[-1 - rank], self._from[_FOLDS - 1 - rank]])

    def without(self, fold: int | None = None) -> Trajectory:
        """Learn from the tallies of every other fold, or from all."""
        folds = len(self._bins)
        left_out = folds if fold is None else self._ranks.get(fold, folds)
        dealt: dict[int, list[np.ndarray]] = {}
        for rank in range(max(left_out - _FOLDS, 0), left_out):
            dealt.setdefault(rank % _FOLDS, []).append(self._up_to[rank])
        for rank in range(left_out + 1, min(left_out + 1 + _FOLDS, folds)):
            dealt.setdefault((rank - 1) % _FOLDS, []).append(self._from[rank])
        groups = [add_ragged(own) for own in dealt.values()]
        bins = int(self._bins[np.arange(folds) != left_out].max())
        (whole, late, wholes, lates), course = np.split(add_ragged(groups), [_MEANS])
        whole = np.nan_to_num(ratio(whole, wholes))
        constant = self._strengths(whole, whole[: -len(self._choice_sets)])
        plateau = self._strengths(np.nan_to_num(ratio(late, lates)), constant)
        if self._smooth:
            smoothing = _best_smoothing(
                [each[_MEANS:] for each in groups], self._choice_sets, plateau
            )
            course = _kernel(len(course), smoothing) @ course
            times_ms = _WARP_MS * np.expm1(_KNOT_STEP * np.arange(len(course)))
        else:
            smoothing, times_ms = 0.0, (np.arange(bins) + 0.5) * self._bin_ms
        weights = self._strengths(course, plateau)
        return Trajectory(times_ms, weights, bins * self._bin_ms, plateau, constant, smoothing)

    def _rows(self, tally: Tally) -> np.ndarray:
        """Return what adds up: the two means and whether they exist, and then the time course."""
        means = np.array([tally.whole, tally.late])
        course = tally.by_knot if self._smooth else tally.by_bin
        return np.vstack([np.nan_to_num(means), np.isfinite(means), course])

    def _strengths(self, columns: np.ndarray, start: np.ndarray) -> np.ndarray:
        choice_sets, maps = self._choice_sets, self._choice_sets.shape[1]
        shares, exposure = np.split(columns, [-len(choice_sets)], axis=-1)
        by_fit = shares.reshape(*shares.shape[:-1], -1, maps)
        found = fit_strengths(by_fit, exposure[..., None, :], choice_sets, start.reshape(-1, maps))
        return found.reshape(shares.shape)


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
    return np.where(distance < 5, np.exp(-0.5 * np.minimum(distance, 5) ** 2 - warped), 0)


def _best_smoothing(
    groups: list[np.ndarray], choice_sets: np.ndarray, plateau: np.ndarray
) -> float:
    """Judge by each map's mean weight where it is present, which needs no fit for every fold."""
    if len(groups) == 1:
        return SMOOTHINGS[len(SMOOTHINGS) // 2]
    knots = max(map(len, groups))
    left_out = np.zeros((len(groups), knots, groups[0].shape[1]))
    for own, by_knot in zip(left_out, groups, strict=True):
        own[: len(by_knot)] = by_knot
    sums, exposure = np.split(left_out, [-len(choice_sets)], axis=-1)
    counts = np.tile(exposure @ choice_sets, len(plateau) // choice_sets.shape[1])
    # Equal weight along the warped axis, or the first moments would hardly count.
    emphasis = np.exp(-_KNOT_STEP * np.arange(knots))[:, None]

    others = [each.sum(axis=0) - each for each in (sums, counts)]

    def error(smoothing: float) -> float:
        other_sums, other_counts = (_kernel(knots, smoothing) @ each for each in others)
        guess = np.where(other_counts > 0, ratio(other_sums, other_counts), plateau)
        return (emphasis * guess * (guess * counts - 2 * sums)).sum()

    return min(SMOOTHINGS, key=error)
