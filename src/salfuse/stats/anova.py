"""Repeated-measures tests, from each subject's scores on orthonormal contrasts.

That gives the F of the textbook model without a column for every subject, whose cost would grow
with the cube of their number. The tests check it all against statsmodels, which is not used here
because loading it, or scipy.stats, would add a tenth to the time of a run.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import fdtrc

_NO_VARIANCE = 1e-18


class FTest(NamedTuple):
    f: float
    df1: int
    df2: int
    epsilon: float
    """Greenhouse and Geisser's: 1 under sphericity."""
    p: float
    p_corrected: float
    """With both degrees of freedom multiplied by `epsilon`."""
    partial_eta_squared: float


def effect(scores: np.ndarray) -> FTest:
    """Test whether contrast `scores`, (subjects, contrasts), have mean 0. NaN if none varies."""
    subjects, df1 = scores.shape
    df2 = df1 * (subjects - 1)
    covariance = np.atleast_2d(np.cov(scores, rowvar=False))
    if np.trace(covariance) < _NO_VARIANCE:
        return FTest(np.nan, df1, df2, np.nan, np.nan, np.nan, np.nan)
    f = float(subjects * np.square(scores.mean(axis=0)).sum() / np.trace(covariance))
    epsilon = float(np.trace(covariance) ** 2 / (df1 * (covariance**2).sum()))
    p, corrected = fdtrc(df1, df2, f), fdtrc(epsilon * df1, epsilon * df2, f)
    return FTest(f, df1, df2, epsilon, p, corrected, f / (f + subjects - 1))


def one_way(values: np.ndarray) -> FTest:
    """Test whether the columns of (subjects, levels) differ."""
    return effect(values @ helmert(values.shape[1]).T)


def two_way(values: np.ndarray) -> tuple[FTest, FTest, FTest]:
    """Return both main effects and the interaction of (subjects, levels, levels)."""
    subjects, rows, columns = values.shape
    both = values.reshape(subjects, -1) @ np.kron(helmert(rows), helmert(columns)).T
    return one_way(values.mean(axis=2)), one_way(values.mean(axis=1)), effect(both)


class Paired(NamedTuple):
    pairs: int
    difference: float
    """The mean of the first values less the second."""
    t: float
    p: float


def paired_t(first: np.ndarray, second: np.ndarray) -> Paired:
    """Test the pairs in which neither value is NaN. `t` and `p` are NaN if no difference varies."""
    differences = np.subtract(first, second, dtype=float)
    differences = differences[np.isfinite(differences)]
    pairs = len(differences)
    mean = float(differences.mean()) if pairs else np.nan
    if pairs < 2:
        return Paired(pairs, mean, np.nan, np.nan)
    test = effect(differences[:, None])
    return Paired(pairs, mean, float(np.sign(mean) * np.sqrt(test.f)), float(test.p))


def holm(p: np.ndarray) -> np.ndarray:
    """Correct one family of p-values by Holm's method. A NaN is no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
