"""The second stage of a two-stage linear model: weighted least squares between units.

A unit is what was sampled, such as a person, and has one or more rows. The first stage, in
`unit_sums`, reduces its rows to one response for each contrast: the summary-statistics approach of
Holmes and Friston (1998). Arrays have units first and outcomes last; `...` is any axes in between.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from salfuse.stats.intervals import LEVEL

RIDGE = 1e-9
_LEAST_UNITS = 1.9
"""An estimate that rests on one unit has no spread to be judged by."""


class TwoStageDesign(NamedTuple):
    """Two design matrices, which both start with an intercept."""

    units: np.ndarray
    """(rows,): the unit of each."""
    within: np.ndarray
    """(rows, regressors)."""
    between: np.ndarray
    """(units, regressors)."""
    strata: np.ndarray
    """(units,): labels are exchangeable only within these."""


class Contrast(NamedTuple):
    """Weights on the regressors of both designs."""

    within: np.ndarray
    between: np.ndarray
    scale: float = 1.0
    """From standardised regressors to the user's units, which may be too extreme to compute in."""


class Responses(NamedTuple):
    """Each unit's estimate of a within-unit contrast."""

    values: np.ndarray
    """(units, ..., outcomes)."""
    weights: np.ndarray
    """(units, ...): 1 for a unit with the mean amount of data or more, and 0 without any."""

    def without(self, units: Iterable[int]) -> "Responses":
        weights = self.weights.copy()
        weights[list(units)] = 0
        return Responses(self.values, weights)


class Estimates(NamedTuple):
    """A contrast's value, standard error and degrees of freedom; NaN where it is not estimable."""

    value: np.ndarray
    se: np.ndarray
    df: np.ndarray

    @property
    def half_width(self) -> np.ndarray:
        """Of Student's 95% interval."""
        return stdtrit(self.df, (1 + LEVEL) / 2) * self.se

    def p(self, sign: np.ndarray | float) -> np.ndarray:
        """Return the t test's two-sided p for estimates that have this sign, and 1 for the rest."""
        t = sign * self.value / np.maximum(self.se, 1e-200)
        return np.minimum(2 * stdtr(self.df, -t), 1)

    def at(self, *index: int) -> "Estimates":
        return Estimates(self.value[index], self.se[index], self.df[index])


class LeastSquares(NamedTuple):
    weights: np.ndarray
    """(..., units)."""
    residuals: np.ndarray
    """(..., units, outcomes)."""
    inverse_gram: np.ndarray
    """(..., regressors, regressors): the inverse of XᵀWX."""


def least_squares(responses: Responses, design: np.ndarray) -> LeastSquares:
    """Regress the responses on a `design` of (units, regressors), with their weights."""
    values = np.moveaxis(responses.values, 0, -2)
    weights, size = np.moveaxis(responses.weights, 0, -1), design.shape[1]
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    gram = (weights @ products).reshape(*weights.shape[:-1], size, size)
    inverse = np.linalg.inv(gram + RIDGE * np.eye(size))
    coefficients = inverse @ (design.T @ (weights[..., None] * values))
    return LeastSquares(weights, values - design @ coefficients, inverse)


def estimate(responses: Responses, model: TwoStageDesign, between: np.ndarray) -> Estimates:
    """Estimate a between-unit contrast, as (..., outcomes).

    Standard errors are HC2 (MacKinnon and White, 1985), which allow unequal variances. Degrees of
    freedom are one less than the effective number of units (Kish, 1965), at most the residual's.
    """
    design = model.between
    weights, residuals, inverse = least_squares(responses, design)
    influence = weights * (inverse @ between @ design.T)
    leverage = weights * np.vecdot(design @ inverse, design)
    value = (influence[..., None, :] @ np.moveaxis(responses.values, 0, -2))[..., 0, :]
    squares = np.square(influence)
    variance = ((squares / np.maximum(1 - leverage, 1e-6))[..., None, :] @ residuals**2)[..., 0, :]
    effective = squares.sum(axis=-1) ** 2 / np.maximum(np.square(squares).sum(axis=-1), 1e-300)
    estimable = np.abs(influence @ design - between).max(axis=-1) < 1e-3
    df = np.minimum(effective - 1, (weights > 0).sum(axis=-1) - design.shape[1])
    unknown = np.where(estimable & (effective > _LEAST_UNITS) & (df > 0), 0, np.nan)[..., None]
    return Estimates(value + unknown, np.sqrt(variance) + unknown, df[..., None] + unknown)


def at_least_pooled(
    robust: Estimates, responses: Responses, model: TwoStageDesign, between: np.ndarray
) -> Estimates:
    """Raise the standard errors until the interval holds the classical one, of a common variance.

    A few units with few trials each can agree by chance, as when none of them looks, and their own
    spread then says too little.
    """
    weights, residuals, inverse = least_squares(responses, model.between)
    df = np.maximum((weights > 0).sum(axis=-1) - len(between), 1)[..., None]
    variance = (weights[..., None] * residuals**2).sum(axis=-2) / df
    pooled = Estimates(
        robust.value, np.sqrt(variance * (inverse @ between @ between)[..., None]), df
    )
    se = pooled.half_width / stdtrit(robust.df, (1 + LEVEL) / 2)
    return robust._replace(se=np.maximum(robust.se, se))


def crossed_effects(weights: np.ndarray) -> np.ndarray:
    """Return what solves the additive model of units crossed with items, for the items' effects.

    `weights` is (units, items). The result, (items, items), is the pseudo-inverse of the reduced
    normal equations: multiply it by each item's weighted sum of values less their units' means.
    """
    shared = weights.T @ (weights / weights.sum(axis=1, keepdims=True))
    eigenvalues, vectors = np.linalg.eigh(np.diag(weights.sum(axis=0)) - shared)
    known = eigenvalues > 1e-9 * weights.sum(axis=0).max()
    return (vectors[:, known] / eigenvalues[known]) @ vectors[:, known].T
