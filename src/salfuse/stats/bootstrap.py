"""The wild bootstrap of a contrast's curve (Wu, 1986), for statistics that are not linear in it.

Each resample weights every unit's whole curve of residuals anew, so it keeps their dependence over
time, and each group its own variance.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from salfuse.stats.intervals import LEVEL
from salfuse.stats.linear_model import Contrast, least_squares
from salfuse.stats.terms import TermFit


class Multipliers(NamedTuple):
    """Contrasts that share these are resampled together, and so can be subtracted."""

    units: np.ndarray
    """(resamples, units), standard normal."""
    quantiles: np.ndarray
    """(resamples,): of the estimated variance, whose own error gives Student's tails."""

    @classmethod
    def drawn(cls, count: int, units: int, random: np.random.Generator) -> "Multipliers":
        return cls(random.standard_normal((count, units)), random.random(count))


class Interval(NamedTuple):
    value: float
    low: float
    high: float
    p: float
    """Two-sided, against 0."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Interval":
        """Take percentiles. `values` has the real one first, and then the resamples'."""
        real, resampled = values[0], values[1:]
        low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        beyond = min((resampled <= 0).sum(), (resampled >= 0).sum())
        return cls(real, min(low, real), max(high, real), min(2 * (beyond + 1) / len(values), 1))


def exceeds_zero(curves: np.ndarray) -> bool:
    """Whether a simultaneous 95% band (sup-t) of (1 + resamples, bins) is ever above 0."""
    errors = curves[1:] - curves[0]
    se = errors.std(axis=0) + 1e-6
    critical = max(np.quantile(np.abs(errors / se).max(axis=1), LEVEL), 2)
    return bool((curves[0] > critical * se).any())


def resampled_curves(fit: TermFit, contrast: Contrast, multipliers: Multipliers) -> np.ndarray:
    """Return (1 + resamples, bins, features), the estimate first; NaN where there is none."""
    design, estimates = fit.term.model.between, fit.curve(contrast)
    weights, residuals, inverse = least_squares(fit.values.responses(contrast.within), design)
    leverage = weights * np.vecdot(design @ inverse, design)
    influence = weights * (inverse @ contrast.between @ design.T)
    scores = (influence / np.sqrt(np.maximum(1 - leverage, 1e-6)))[..., None] * residuals  # HC2
    by_unit = scores.transpose(2, 1, 0, 3).reshape(len(design), *estimates.value.shape)
    errors = np.tensordot(multipliers.units, by_unit, 1) * contrast.scale
    df = np.median(known) if (known := estimates.df[np.isfinite(estimates.df)]).size else 1
    errors *= np.sqrt(df / chdtri(df, multipliers.quantiles))[:, None, None]
    return np.concatenate([estimates.value[None], estimates.value + errors])
