"""A jackknife over panels of observers: each frame's weights without each panel."""

import numpy as np

from salfuse.fusion.grid import Points
from salfuse.fusion.lasso import Convention, Moments, fit_lasso
from salfuse.fusion.mixture import Mixtures

PANELS = 10
_EM_TOLERANCE = 2e-3


def deal_panels(observers: int, seed: int) -> np.ndarray:
    """Return each observer's panel, from 0. Panels differ in size by one at most."""
    return np.random.default_rng(seed).permutation(observers) % PANELS


def em_replicates(mixtures: Mixtures, panel: np.ndarray, panels: int) -> np.ndarray:
    """Return weights (frames, panels, maps), given each point's `panel`, with new priors."""
    others = (mixtures.of_points(panel != left_out) for left_out in range(panels))
    return np.stack([each.weights(tolerance=_EM_TOLERANCE) for each in others], axis=1)


def least_squares_replicates(
    data: Moments,
    products: np.ndarray,
    points: Points,
    panel: np.ndarray,
    panels: int,
    sample_sizes: np.ndarray,
    convention: Convention,
) -> np.ndarray:
    """Return the same for `fit_lasso`, given `point_products`.

    A density's product with itself only sets the BIC's threshold, which is left as it is.
    """
    weights = []
    for left_out in range(panels):
        kept = (panel != left_out)[:, None].astype(float)
        counts = points.sums(kept)
        cross = points.sums(products * kept) / np.maximum(counts, 1)
        fit = fit_lasso(data._replace(cross=cross), sample_sizes, convention)
        weights.append(np.where(counts > 0, fit.shares, np.nan))
    return np.stack(weights, axis=1)
