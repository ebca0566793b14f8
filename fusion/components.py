"""A component for each face, or area, of a map: how a frame's gaze is shared among them.

People look at one face at a time. Were the shares fixed, a fit would borrow whatever else lies on
that face, such as motion. So they are fitted in every frame, and the map's weight is their sum.
"""

from typing import NamedTuple

import numpy as np

from salfuse.fusion.grid import Points

_STEPS = 4
_CONCENTRATIONS = np.array([0.02, 0.1, 0.5, 2.5, 15, 100], np.float32)
"""The pseudocounts for each component that are tried."""


class Components(NamedTuple):
    """The components of one map, in some sets of maps. Those that are absent are all 0."""

    densities: np.ndarray
    """(sets, components, cells), float32."""
    prior: np.ndarray
    """(sets, components): their shares before any gaze is seen, with sum 1."""

    def mixed(self, shares: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Return the map (frames, cells) under the `shares` of frames that use the sets `rows`."""
        if shares.shape[1] == 1:
            return shares.astype(np.float32) * self.densities[rows, 0]
        return (shares[:, None].astype(np.float32) @ self.densities[rows])[:, 0]

    def at(self, rows: np.ndarray, points: Points) -> np.ndarray:
        """Return (points, components): the densities at the points, over the uniform one."""
        return self.densities.shape[2] * self.densities[rows[points.frame], :, points.cells]


class Allocation(NamedTuple):
    shares: np.ndarray
    """(frames, components), with sum 1 where the map is present."""
    likelihoods: np.ndarray
    """(points, components), times the shares that the frame's other points give. So their sum is
    the map's likelihood, and no point helps to fit the map that explains it."""
    counts: np.ndarray
    """(frames, components): how many points are on each."""


def allocate(likelihoods: np.ndarray, prior: np.ndarray, points: Points) -> Allocation:
    """Share out a map among its components, under a Dirichlet prior with the mean `prior`.

    `likelihoods` (points, components) are multiples of the uniform density, which stands for all
    other maps here, and `prior` is (frames, components). The prior's concentration is the one of
    greatest leave-one-out likelihood: low where all watch one face, and high in a crowd.
    """
    if prior.shape[1] == 1:
        return Allocation(prior, likelihoods, points.sums(likelihoods / (1 + likelihoods)))
    frame, shares = points.frame, prior
    pseudocounts = prior * (prior > 0).sum(axis=1, keepdims=True, dtype=np.float32)
    for _ in range(_STEPS):
        posterior = shares[frame] * likelihoods
        posterior /= 1 + posterior.sum(axis=1, keepdims=True)
        counts = points.sums(posterior)
        shares = _scaled(counts + _CONCENTRATIONS[1] * pseudocounts)
    others = np.maximum(counts[frame] - posterior, 0)
    # The numerator and denominator of the map's likelihood are both linear in the concentration.
    tried = _CONCENTRATIONS[:, None]
    density = np.vecdot(others, likelihoods) + tried * np.vecdot(pseudocounts[frame], likelihoods)
    total = others.sum(axis=1) + tried * pseudocounts.sum(axis=1)[frame]
    best = _CONCENTRATIONS[np.log1p(density / np.maximum(total, 1e-30)).sum(axis=1).argmax()]
    held_out = _scaled(others + best * pseudocounts[frame])
    return Allocation(_scaled(counts + best * pseudocounts), held_out * likelihoods, counts)


def _scaled(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)
