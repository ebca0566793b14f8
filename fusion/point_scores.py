"""A score for every gaze point, whose mean over any set of points is that set's weights."""

from typing import NamedTuple

import numpy as np

MAP_BLUR_DEG2 = 0.5
"""Maps are blurred by this variance, which stands for a good tracker's error."""
_LEAST_STRENGTH = 0.01
"""No map is left out of the mixture, or a point on it would get a boundless score."""
_RIDGE = 1e-3
_MIXTURE_STEPS, _MIXTURE_POINTS = 30, 5000


class MixtureScores(NamedTuple):
    """What a point in each cell says about the weights of the maps."""

    table: np.ndarray
    """(times, cells + 1, 2 maps): weights, then evidence. The last cell is for no cell."""
    gains: np.ndarray
    """(times, maps): how far a map's evidence moves when gaze moves to it, for each weight."""

    @classmethod
    def fit(cls, maps: np.ndarray, cells: np.ndarray) -> "MixtureScores":
        """Score the cells of `maps` (times, maps, cells), given the gaze's `cells`, -1 for none.

        With p the maps' mixture for all this gaze, a point x has the *weights* H⁻¹ m(x) / p(x),
        where H = ∫ m mᵀ / p. That is one Newton step of the mixture's likelihood: if gaze is a
        mixture of the maps, their mean is its weights. The *evidence* for a map is the slope of
        the likelihood towards it, m(x) / p(x), less its share of all the maps' slopes. That need
        not tell alike maps apart, so it is far less noisy, and the better witness of a difference.
        """
        times, count, size = maps.shape
        present = maps.max(axis=2) > 0
        shares = np.where(present, np.maximum(_strengths(maps, present, cells), _LEAST_STRENGTH), 0)
        shares = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
        ratios = maps / (shares[:, None] @ maps)
        information = (ratios @ maps.mT).astype(float)
        inverse = np.linalg.inv(information + np.eye(count) * np.where(present, _RIDGE, 1)[:, None])
        # Around the mixture, so that the ridge keeps the weights' sum at 1.
        inverse -= shares[:, :, None] * inverse.sum(axis=1, keepdims=True)
        pulls = (np.eye(count) - shares[:, :, None]) * present[:, None]
        linear = np.concatenate([inverse, pulls], axis=1)
        table = np.full((times, size + 1, 2 * count), np.nan, np.float32)
        table[:, :-1] = ratios.mT @ linear.mT.astype(np.float32)
        table[:, :-1, :count] += (shares - np.vecdot(inverse, present[:, None]))[:, None]
        moved = np.vecdot(pulls, information - present[:, None] * present[:, :, None])
        return cls(table, moved / np.maximum(1 - shares, 1e-6))

    def at(self, cells: np.ndarray) -> np.ndarray:
        times, size, columns = self.table.shape
        rows = size * np.arange(times)[:, None] + cells % size
        return self.table.reshape(-1, columns).take(rows, axis=0)


def _strengths(maps: np.ndarray, present: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Fit one strength for each map to all the points, by EM under the choice rule."""
    time, viewing = np.nonzero(cells >= 0)
    some = slice(None, None, len(time) // _MIXTURE_POINTS + 1)
    time, cell = time[some], cells[time[some], viewing[some]]
    likelihoods, offered = maps[time, :, cell].astype(float), present[time].astype(float)
    strengths = np.full(maps.shape[1], 1 / maps.shape[1])
    for _ in range(_MIXTURE_STEPS if len(time) else 0):
        won = strengths * (1 / (likelihoods @ strengths) @ likelihoods)
        strengths = won / np.maximum(1 / (offered @ strengths) @ offered, 1e-9) + 1e-9
        strengths /= strengths.sum()
    return strengths
