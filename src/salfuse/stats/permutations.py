"""The permutation test of a between-unit contrast (Freedman and Lane, 1983)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from salfuse.stats.linear_model import Responses, TwoStageDesign, least_squares

ALPHA = 0.05
_TIE = 1 - 1e-5
_ALIKE = 0.999
"""Two labellings that correlate so well are the same, but for the units' amounts of data."""


class Permutations(NamedTuple):
    """Relabellings that are as likely as the real labels if a contrast is 0."""

    orders: np.ndarray
    """(permutations, units), within strata."""
    signs: np.ndarray
    """The same shape, for a mean over units, which no order changes."""

    @classmethod
    def drawn(
        cls, model: TwoStageDesign, count: int, random: np.random.Generator
    ) -> "Permutations":
        by_stratum = np.argsort(model.strata, kind="stable")
        shuffled = np.argsort(model.strata + random.random((count, len(by_stratum))), axis=1)
        return cls(shuffled[:, np.argsort(by_stratum)], random.choice([-1, 1], shuffled.shape))


class ScoreTest:
    """The robust score statistic z = Σ x r / √Σ x² r², for responses (units, draws, ..., outcomes).

    r are the weighted residuals of the null model, and x is the contrast's regressor, freed of the
    others. Taking the standard error from these residuals, and not from the full model's as Welch's
    t does, keeps a few units that happen to agree from giving a huge z.
    """

    def __init__(self, responses: Responses, model: TwoStageDesign, between: np.ndarray) -> None:
        design = model.between
        weights, residuals, _ = least_squares(responses, design @ null_space(between[None]))
        self.residuals = np.moveaxis(weights[..., None] * residuals, -2, 0).astype(np.float32)
        self._weights = responses.weights.reshape(len(design), -1).mean(axis=1)
        regressor = design @ np.linalg.pinv((design.T * self._weights) @ design) @ between
        self.regressor = (regressor / max(np.abs(regressor).max(), 1e-30)).astype(np.float32)
        self._flips_signs = bool(between[0])

    def z(self) -> np.ndarray:
        """Return (draws, ..., outcomes), for the real labels."""
        return _z(self.regressor[None], self.residuals)[0]

    def null(self, permutations: Permutations) -> Iterator[np.ndarray]:
        """Yield z, (permutations, ..., outcomes), in batches that take the draws in turn."""
        regressors, draws = self._permuted(permutations), self.residuals.shape[1]
        batches = draws * -(-len(regressors) * self.residuals[0].size // (draws**2 * 10**6))
        for index, batch in enumerate(np.array_split(regressors.astype(np.float32), batches)):
            yield _z(batch, self.residuals[:, index % draws])

    def least_p(self, permutations: Permutations) -> float:
        """Return the p of a boundless effect: the share of permutations that change no label."""
        real = self.regressor * self._weights
        permuted = self._permuted(permutations) * self._weights
        lengths = np.linalg.norm(permuted, axis=1) * np.linalg.norm(real)
        return (1 + int((np.abs(permuted @ real) >= _ALIKE * lengths).sum())) / (1 + len(permuted))

    def _permuted(self, permutations: Permutations) -> np.ndarray:
        if self._flips_signs:
            return self.regressor * permutations.signs
        return self.regressor[permutations.orders]


def _z(regressors: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    flat = residuals.reshape(len(residuals), -1)
    # The floor keeps the rounding noise of scores that never vary from counting.
    z = regressors @ flat / np.sqrt(np.square(regressors) @ np.square(flat) + np.float32(1e-10))
    return z.reshape(len(regressors), *residuals.shape[1:])


def p_values(observed: np.ndarray | float, null: np.ndarray) -> Any:
    """Return the share as large or larger, of `null` and the data (Phipson and Smyth, 2010)."""
    return (len(null) + 1 - np.searchsorted(np.sort(null), observed * _TIE)) / (len(null) + 1)
