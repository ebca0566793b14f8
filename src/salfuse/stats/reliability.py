"""Split-half reliability."""

from typing import NamedTuple

import numpy as np

from salfuse.stats.means import ratio

_LEAST_UNITS = 5


class Reliability(NamedTuple):
    """Arrays (outcomes,); NaN with too few units, or if a half never varies."""

    reliability: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n: np.ndarray


def split_half(halves: np.ndarray) -> Reliability:
    """Correlate `halves`, (units, 2, outcomes), over the units that have neither as NaN.

    Pearson's r and its 95% interval, from Fisher's z, are stepped up to the whole length by the
    formula of Spearman (1910) and Brown (1910).
    """
    has_both = np.isfinite(halves).all(axis=1, keepdims=True)
    halves, n = np.where(has_both, halves, 0), has_both.sum(axis=(0, 1))
    first, second = (has_both * (halves - halves.sum(axis=0) / np.maximum(n, 1))).swapaxes(0, 1)
    norms = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    is_known = (norms > 1e-9) & (n >= _LEAST_UNITS)
    r = ratio((first * second).sum(axis=0), np.where(is_known, norms, 0))
    margins = np.array([[0], [-1.96], [1.96]]) / np.sqrt(np.maximum(n - 3, 1))
    r = np.tanh(np.arctanh(r.clip(-0.9999, 0.9999)) + margins)
    reliability, low, high = 2 * r / (1 + np.abs(r))
    return Reliability(reliability, low, high, n)
