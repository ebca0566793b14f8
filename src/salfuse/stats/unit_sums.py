"""The first stage of a two-stage linear model: a regression within each unit, in every time bin.

It is kept as normal equations, which can be added over bins and items before they are solved. A
draw is one random version of the scores, as in multiple imputation.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.stats.linear_model import RIDGE, Responses, TwoStageDesign


class Sums(NamedTuple):
    """The number of scores, and their total."""

    counts: np.ndarray
    """(rows, draws, bins)."""
    totals: np.ndarray
    """(rows, draws, bins, outcomes)."""


class RowSums(NamedTuple):
    rows: np.ndarray
    """Which of the design's rows the `sums` have."""
    sums: Sums


class UnitSums(NamedTuple):
    """XᵀX and Xᵀy of each unit."""

    gram: np.ndarray
    """(units, draws, bins, regressors, regressors)."""
    cross: np.ndarray
    """(units, draws, bins, regressors, outcomes)."""

    @classmethod
    def of(cls, model: TwoStageDesign, items: Iterable[RowSums], bins: int) -> "UnitSums":
        items, units, size = list(items), len(model.between), model.within.shape[1]
        _, draws, _, outcomes = items[0].sums.totals.shape
        gram = np.zeros((units, draws, bins, size, size), np.float32)
        cross = np.zeros((units, draws, bins, size, outcomes), np.float32)
        for rows, (counts, totals) in items:
            present, unit = np.unique(model.units[rows], return_inverse=True)
            by_unit = csr_array((np.ones(len(rows), np.float32), (unit, np.arange(len(rows)))))
            x = model.within[rows].astype(np.float32)[:, None, None, :, None]
            products = counts[..., None, None] * x * x.mT, x * totals[..., None, :]
            for total, by_row in zip((gram, cross), products, strict=True):
                added = by_unit @ by_row.reshape(len(rows), -1)
                total[present, :, : by_row.shape[2]] += added.reshape(-1, *by_row.shape[1:])
        return cls(gram, cross)

    def take(self, draws: slice = slice(None), bins: slice = slice(None)) -> "UnitSums":
        return UnitSums(self.gram[:, draws, bins], self.cross[:, draws, bins])

    def during(self, *windows: slice) -> "UnitSums":
        """Join each window of bins into one bin; without any, all the bins."""
        windows = windows or (slice(None),)
        joined = ([sums[:, :, bins].sum(axis=2) for bins in windows] for sums in self)
        return UnitSums(*(np.stack(by_window, axis=2) for by_window in joined))

    def smoothed(self, baseline: int = 0) -> "UnitSums":
        """Add to each bin its two neighbours, but keep the first `baseline` bins apart."""
        smoothed = UnitSums(self.gram.copy(), self.cross.copy())
        for total, raw in zip(smoothed, self, strict=True):
            for side in (np.s_[:, :, :baseline], np.s_[:, :, baseline:]):
                total[side][:, :, 1:] += raw[side][:, :, :-1]
                total[side][:, :, :-1] += raw[side][:, :, 1:]
        return smoothed

    def responses(self, within: np.ndarray) -> Responses:
        """Solve for a within-unit contrast c: (units, draws, bins, outcomes).

        A unit's weight is its precision, 1 / cᵀ(XᵀX)⁻¹c, as a share of the mean and at most 1:
        units truly differ, so past the usual amount more of one's data adds little.
        """
        if len(within) == 1:
            solved = 1 / (self.gram[..., 0] + np.float32(RIDGE))
            values = solved * self.cross[..., 0, :]
        else:
            gram = self.gram.astype(float)
            ridge = 1e-6 * np.trace(gram, axis1=-2, axis2=-1)[..., None, None] + RIDGE
            solved = np.linalg.inv(gram + ridge * np.eye(len(within))) @ within
            # What a unit's data leave open comes out about as large as the ridge allows.
            inestimable = solved @ within * ridge[..., 0, 0] > 1e-3 * within @ within
            solved[inestimable] = 1 / RIDGE * within
            values = (solved.astype(np.float32)[..., None, :] @ self.cross)[..., 0, :]
        precision = (1 / (solved @ within)).astype(np.float32)
        precision[precision < 1e-4 / (within @ within)] = 0
        mean = precision.sum(axis=0) / np.maximum((precision > 0).sum(axis=0), 1)
        weights = np.minimum(precision / np.maximum(mean, 1e-30), 1)
        return Responses(np.where(precision[..., None] > 0, values, 0), weights)
