"""A score for every gaze point, whose mean over any set of points is that set's weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_LEAST_SHARE = 0.01
"""No map is left out of the mixture, or a point on it would get a boundless score."""
_RIDGE = 1e-3
_EXTRAPOLATION = 1.5
"""Above 1, as each further error costs less than the one before."""


class MixtureScores(NamedTuple):
    """What a point in each cell says about the weights of the maps."""

    table: np.ndarray
    """(times, cells + 1, 2 maps): weights, then evidence. The last cell is for no cell."""
    gains: np.ndarray
    """(times, maps): how far a map's evidence moves when gaze moves to it, for each weight."""

    @classmethod
    def around(
        cls, components: np.ndarray, owner: np.ndarray, shares: np.ndarray, weights: np.ndarray
    ) -> "MixtureScores":
        """Score the cells of `components` (times, components, cells), around a fitted mixture.

        Component j is of the map `owner[j]`, with the `shares` (times, components) of it, and the
        maps have the `weights` (times, maps).

        With p that mixture, a point x has the *weights* H⁻¹ m(x) / p(x), where H = ∫ m mᵀ / p,
        added up over each map's components. That is one Newton step of the likelihood: if gaze is
        a mixture of the components, their mean is its weights. The *evidence* for a map is the
        slope of the likelihood towards it, m(x) / p(x), less its share of all the maps' slopes.
        That need not tell alike maps apart, so it is far less noisy, and the better test.
        """
        (times, count, size), maps = components.shape, weights.shape[1]
        of_map, present = np.eye(maps)[:, owner], shares > 0
        has_map = present @ of_map.T > 0
        weights = np.where(has_map, np.maximum(weights, _LEAST_SHARE), 0)
        weights /= weights.sum(axis=1, keepdims=True)
        mixture = np.where(present, np.maximum(weights[:, owner] * shares, _LEAST_SHARE / 4), 0)
        mixture = (mixture / mixture.sum(axis=1, keepdims=True)).astype(np.float32)
        ratios = components / (mixture[:, None] @ components)
        information = (ratios @ components.mT).astype(float)
        # A map that all gaze together hardly uses can differ little between people. A broad one
        # would otherwise add much noise to its neighbours' scores.
        ridge = np.where(present, _RIDGE + (_LEAST_SHARE / weights.clip(1e-9))[:, owner] ** 2, 1)
        inverse = np.linalg.inv(information + np.eye(count) * ridge[:, None])
        # Only steps that keep the weights' sum at 1.
        along = np.matvec(inverse, present)
        inverse -= along[:, :, None] * along[:, None] / np.vecdot(along, present)[:, None, None]
        to_maps = of_map * shares[:, None]
        pulls = (np.eye(maps) - weights[:, :, None]) * has_map[:, None]
        linear = np.concatenate([of_map @ inverse, pulls @ to_maps], axis=1)
        # The mixture's own weights are added by way of its mean ratio, which is 1 in every cell.
        linear[:, :maps] += (mixture @ of_map.T)[:, :, None] * mixture[:, None]
        table = np.empty((times, size + 1, 2 * maps), np.float32)
        np.matmul(ratios.mT, np.ascontiguousarray(linear.mT, np.float32), out=table[:, :-1])
        table[:, -1] = np.nan
        between_maps = to_maps @ information @ to_maps.mT - has_map[:, None] * has_map[:, :, None]
        return cls(table, np.vecdot(pulls, between_maps) / np.maximum(1 - weights, 1e-6))

    def extrapolate(
        self, further: "MixtureScores", blur: Callable[[np.ndarray], np.ndarray], share: float
    ) -> None:
        """Take a `share` of an error's effect off the weights (SIMEX; Cook and Stefanski, 1994).

        A look beside a map counts ever more for it as error widens both. `further` are the scores
        around maps with that error once more, and `blur` gives it to flat maps, so no random draw
        adds noise. Gaze that is a mixture of the maps keeps its weights.
        """
        own = self.table[:, :-1, : self.gains.shape[1]]
        expected = blur(np.ascontiguousarray(further.table[:, :-1, : own.shape[2]].mT)).mT
        own += share * _EXTRAPOLATION * (own - expected)

    def weight_inversely(self, retained: np.ndarray, weights: np.ndarray) -> None:
        """Let a point count for those beside it that were lost, by inverse probability weighting.

        `retained` is (cells,), and `weights`, (times, maps), is where a point changes no mean.
        """
        own = self.table[:, :-1, : weights.shape[1]]
        own += (own - weights[:, None]) * (1 / retained[:, None] - 1)

    def at(self, cells: np.ndarray) -> np.ndarray:
        times, size, columns = self.table.shape
        rows = size * np.arange(times)[:, None] + cells % size
        return self.table.reshape(-1, columns).take(rows, axis=0)
