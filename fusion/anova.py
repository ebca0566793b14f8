"""Repeated-measures tests, from each subject's scores on orthonormal contrasts.

That gives the F of the textbook model without a column for every subject, whose cost would grow
with the cube of their number. statsmodels loads on first use, as it takes most of a second.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc


class Effect(NamedTuple):
    f: float
    df1: int
    df2: int
    epsilon: float
    """Greenhouse and Geisser's: 1 under sphericity."""
    p: float
    p_corrected: float
    """With both degrees of freedom multiplied by `epsilon`."""
    partial_eta_squared: float


def contrasts(levels: int) -> np.ndarray:
    """Return Helmert's contrasts, (levels, levels - 1), scaled to length 1."""
    steps = np.arange(1, levels)
    matrix = np.triu(np.ones((levels, levels - 1))) - np.eye(levels, levels - 1, -1) * steps
    return matrix / np.sqrt(steps * (steps + 1))


def effect(scores: np.ndarray) -> Effect:
    """Test whether contrast `scores`, (subjects, contrasts), have mean 0. NaN if none varies."""
    from statsmodels.regression.linear_model import OLS

    subjects, df1 = scores.shape
    df2 = df1 * (subjects - 1)
    covariance = np.atleast_2d(np.cov(scores, rowvar=False))
    if np.trace(covariance) < 1e-18:
        return Effect(np.nan, df1, df2, np.nan, np.nan, np.nan, np.nan)
    fit = OLS(scores.ravel(), np.tile(np.eye(df1), (subjects, 1)), hasconst=False).fit()
    f = max(float(fit.fvalue), 0.0)
    epsilon = float(np.trace(covariance) ** 2 / (df1 * (covariance**2).sum()))
    p, corrected = fdtrc(df1, df2, f), fdtrc(epsilon * df1, epsilon * df2, f)
    return Effect(f, df1, df2, epsilon, p, corrected, float(fit.rsquared))


def one_way(values: np.ndarray) -> Effect:
    """Test whether the columns of (subjects, levels) differ. With two, F is a paired t²."""
    return effect(values @ contrasts(values.shape[1]))


def two_way(values: np.ndarray) -> tuple[Effect, Effect, Effect]:
    """Return both main effects and the interaction of (subjects, levels, levels)."""
    subjects, rows, columns = values.shape
    both = values.reshape(subjects, -1) @ np.kron(contrasts(rows), contrasts(columns))
    return one_way(values.mean(axis=2)), one_way(values.mean(axis=1)), effect(both)


def holm(p: np.ndarray) -> np.ndarray:
    """Correct one family of p-values by Holm's method. A NaN is no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
