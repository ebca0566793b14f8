"""A jackknife over panels of observers: each frame's weights without each panel."""

import numpy as np

from salfuse.fusion.em import fit_em
from salfuse.fusion.grid import Points
from salfuse.fusion.lasso import Convention, Moments, fit_lasso

PANELS = 10
_EM_TOLERANCE = 1e-3


def deal_panels(observers: int, seed: int) -> np.ndarray:
    """Return each observer's panel, from 0. Panels differ in size by one at most."""
    return np.random.default_rng(seed).permutation(observers) % PANELS


class Replicates:
    """Frames once for each panel, without that panel's points."""

    def __init__(self, points: Points, panel_of_point: np.ndarray, panels: int) -> None:
        frames = len(points.counts)
        left_out, self._kept = np.nonzero(np.arange(panels)[:, None] != panel_of_point)
        self._replicate = (
            left_out * frames + np.repeat(np.arange(frames), points.counts)[self._kept]
        )
        self._counts = np.bincount(self._replicate, minlength=panels * frames)
        self._panels = panels

    def lasso(
        self, data: Moments, products: np.ndarray, sample_sizes: np.ndarray, convention: Convention
    ) -> np.ndarray:
        """Return weights (frames, panels, maps + 1), given `point_products`.

        A density's product with itself only sets the BIC's threshold, which is left as it is.
        """
        sums = [np.bincount(self._replicate, p, len(self._counts)) for p in products[self._kept].T]
        cross = np.column_stack(sums) / np.maximum(self._counts, 1)[:, None]
        per_frame = (data.rows, data.total, sample_sizes)
        rows, total, sizes = (np.tile(each, self._panels) for each in per_frame)
        fit = fit_lasso(Moments(data.gram, rows, cross, total), sizes, convention)
        return self._by_frame(fit.shares)

    def em(self, likelihoods: np.ndarray) -> np.ndarray:
        """Return weights (frames, panels, maps), given what `fit_em` takes."""
        starts = np.concatenate([[0], np.cumsum(self._counts)])
        return self._by_frame(fit_em(likelihoods[self._kept], starts, _EM_TOLERANCE))

    def _by_frame(self, weights: np.ndarray) -> np.ndarray:
        weights[self._counts == 0] = np.nan
        return weights.reshape(self._panels, -1, weights.shape[1]).swapaxes(0, 1)
