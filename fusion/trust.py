"""Whether a weight means what it seems to: confounding, and what a map adds."""

from typing import NamedTuple

import numpy as np

from salfuse.fusion.em import fit_em
from salfuse.fusion.grid import Points
from salfuse.fusion.metrics import EPSILON

_RIDGE = 1e-9
"""Lets identical maps be inverted."""
_EM_TOLERANCE = 1e-3


class Likeness(NamedTuple):
    """Sums over frames, to be divided by `together` or by its diagonal."""

    together: np.ndarray
    """(maps, maps): the frames in which both maps vary."""
    correlation: np.ndarray
    confounding: np.ndarray
    """(maps,): the share of a map's variance that the other maps explain."""


def likeness(gram: np.ndarray, frames: np.ndarray) -> Likeness:
    """Compare the maps of each set in `gram`, which stands for that many `frames`."""
    variance = np.diagonal(gram, axis1=1, axis2=2)
    varies, identity = variance > 0, np.eye(gram.shape[1])
    scale = 1 / np.sqrt(np.where(varies, variance, np.inf))
    correlation = gram * scale[:, :, None] * scale[:, None]
    inverse = np.linalg.inv(correlation * (1 - identity) + (1 + _RIDGE) * identity)
    explained = np.maximum(1 - 1 / np.diagonal(inverse, axis1=1, axis2=2), 0)
    confounding = np.where(varies, explained, 0)
    together = (varies.T * frames) @ varies
    return Likeness(together, np.tensordot(frames, correlation, 1), frames @ confounding)


def at_points(maps: np.ndarray, points: Points) -> np.ndarray:
    """Return (points, maps): densities (frames, maps, cells) as multiples of the uniform one."""
    return maps.shape[2] * maps[points.frame, :, points.cells]


def uniform_parts(predicted: np.ndarray, points: Points) -> np.ndarray:
    """Return (frames, schemes): the weight that EM gives the uniform map beside each prediction."""
    pairs = (np.column_stack([own, np.ones_like(own)]) for own in at_points(predicted, points).T)
    return np.column_stack([fit_em(each, points.starts, _EM_TOLERANCE)[:, 1] for each in pairs])


def mixture_scores(
    maps: np.ndarray, rows: np.ndarray, weights: np.ndarray, points: Points
) -> np.ndarray:
    """Return NSS and bits over the uniform map, (frames, mixtures, 2), without mixing any map.

    `maps` is (sets, maps, cells) with the uniform one last, and `weights` (frames, mixtures, maps).
    A frame without points gets NaN.
    """
    cells, seen = maps.shape[2], points.counts > 0
    present = maps.max(axis=2) > 0
    weights = np.where(present[rows, None], weights, 0)
    weights[weights.sum(axis=2) == 0, -1] = 1
    weights /= weights.sum(axis=2, keepdims=True)
    centred = maps - np.where(present, 1 / cells, 0).astype(np.float32)[..., None]
    gram = centred @ centred.mT
    deviation = np.sqrt(np.maximum(((weights @ gram[rows]) * weights).sum(axis=2), 0) / cells)

    frame = points.frame
    values = np.vecdot(weights[frame], maps[rows[frame], :, points.cells][:, None])
    z = (values - 1 / cells) / np.where(deviation > 1e-6 / cells, deviation, np.inf)[frame]
    at_points = np.stack([z, np.log2((values + EPSILON) * cells)], axis=2)
    scores = np.full((*weights.shape[:2], 2), np.nan)
    totals = np.add.reduceat(at_points, points.starts[:-1][seen])
    scores[seen] = totals / points.counts[seen, None, None]
    return scores
