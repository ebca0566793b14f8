"""Which face, or area, will be looked at: a conditional logit (McFadden, 1974).

A prediction has no gaze to share out a map's components by. It goes by what is known of each.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

_RIDGE = 10.0
"""Towards the components' prior shares. It is strong, as successive frames are not independent."""
_STEPS = 8


class Choices(NamedTuple):
    """Frames in which a map has several components."""

    attributes: np.ndarray
    """(frames, components, attributes)."""
    prior: np.ndarray
    """(frames, components); 0 for one that is absent."""
    chosen: np.ndarray
    """(frames, components): the share of the frame's gaze that each got."""


def choice_shares(attributes: np.ndarray, prior: np.ndarray, rule: np.ndarray) -> np.ndarray:
    """Return (frames, components): the `prior` times exp(`attributes` · `rule`), scaled to sum 1.

    >>> choice_shares(np.log([[[1.0], [3.0], [9.0]]]), np.array([[0.5, 0.5, 0]]), np.ones(1))
    array([[0.25, 0.75, 0.  ]])
    """
    utility = np.where(prior > 0, np.log(np.maximum(prior, 1e-30)) + attributes @ rule, -1e30)
    return softmax(utility, axis=1) * (prior > 0)


def fit_rule(choices: Choices) -> np.ndarray:
    """Return the coefficients of greatest penalised likelihood, by Newton's method."""
    attributes, prior, chosen = choices
    size, total = attributes.shape[2], chosen.sum(axis=1, keepdims=True)
    rule = np.zeros(size)

    def objective(rule: np.ndarray) -> float:
        shares = np.maximum(choice_shares(attributes, prior, rule), 1e-30)
        return float((chosen * np.log(shares)).sum() - _RIDGE * rule @ rule / 2)

    for _ in range(_STEPS):
        shares = choice_shares(attributes, prior, rule)
        centred = (attributes - shares[:, None] @ attributes).reshape(-1, size)
        gradient = chosen.ravel() @ centred - _RIDGE * rule
        information = (centred.T * (total * shares).ravel()) @ centred + _RIDGE * np.eye(size)
        step, before = np.linalg.solve(information, gradient), objective(rule)
        if gradient @ step < 1e-6:
            break
        while objective(rule + step) < before:
            step /= 2
        rule += step
    return rule
