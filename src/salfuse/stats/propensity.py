"""Propensity scores within strata: how likely each member is to be chosen, given how many are.

Both models are logistic with an intercept for each stratum, so a stratum's scores add up to its
number of chosen members. Arrays have a row for each member of each stratum, and every stratum
has some members that are chosen and some that are not.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

_STEPS, _LONGEST_STEP = 40, 1.0
_RIDGE = 0.01
"""For each row, towards equal scores."""


def by_identity(chosen: np.ndarray, strata: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """Keep how often each identity is chosen, too: Rasch's (1960) model.

    >>> chosen = np.array([1, 0, 1, 0, 1, 0, 0, 1])
    >>> by_identity(chosen, np.arange(8) // 2, np.arange(8) % 2)[:2].round(2).tolist()
    [0.75, 0.25]
    """
    return _fitted(chosen, strata, lambda errors, weights: _step(errors, weights, identities))


def by_covariates(chosen: np.ndarray, strata: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Keep how being chosen goes with `covariates`, (rows, covariates), within a stratum."""
    means = [np.bincount(strata, column)[strata] for column in covariates.T]
    centred = covariates - np.transpose(means) / np.bincount(strata)[strata, None]
    ridge, slopes = _RIDGE * len(chosen) * centred.var(axis=0) + 1e-9, np.zeros(centred.shape[1])

    def step(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        information = (centred.T * weights) @ centred + np.diag(ridge)
        change = np.linalg.solve(information, errors @ centred - ridge * slopes)
        slopes[:] += change
        return centred @ change

    return _fitted(chosen, strata, step)


def _fitted(
    chosen: np.ndarray, strata: np.ndarray, step: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Take Newton steps in turn: by `step`, and for the strata's intercepts."""
    log_odds = np.zeros(len(chosen))
    for _ in range(_STEPS):
        scores = expit(log_odds)
        log_odds += step(chosen - scores, scores * (1 - scores))
        scores = expit(log_odds)
        log_odds += _step(chosen - scores, scores * (1 - scores), strata)
    return expit(log_odds)


def _step(errors: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    steps = np.bincount(groups, errors) / (np.bincount(groups, weights) + 1e-9)
    return steps.clip(-_LONGEST_STEP, _LONGEST_STEP)[groups]
