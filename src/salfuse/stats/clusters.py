"""Clusters of z over time, and their mass (Maris and Oostenveld, 2007)."""

from typing import NamedTuple

import numpy as np

THRESHOLD_Z = 2.0


class Cluster(NamedTuple):
    """A run of one column's bins whose z is beyond the threshold on the same side."""

    column: int
    start: int
    stop: int
    sign: int
    mass: float
    """The sum of what lies beyond the threshold."""


def find_clusters(z: np.ndarray) -> list[Cluster]:
    """Return the clusters of (bins, columns).

    >>> find_clusters(np.array([[1.0], [3], [4], [-2.5]]))[0]
    Cluster(column=0, start=1, stop=3, sign=1, mass=3.0)
    """
    found = []
    for sign in (1, -1):
        for column, excess in enumerate((sign * z - THRESHOLD_Z).T):
            edges = np.flatnonzero(np.diff(excess > 0, prepend=False, append=False)).tolist()
            for start, stop in zip(edges[::2], edges[1::2], strict=True):
                found.append(Cluster(column, start, stop, sign, float(excess[start:stop].sum())))
    return found


def largest_mass(z: np.ndarray) -> np.ndarray:
    """Return the mass of the heaviest cluster in each (bins, columns) of (..., bins, columns)."""
    largest = np.zeros(z.shape[:-2])
    for sign in (1, -1):
        excess = np.maximum(sign * z - THRESHOLD_Z, 0)
        running = excess.cumsum(axis=-2, dtype=float)
        before = np.maximum.accumulate(np.where(excess > 0, 0, running), axis=-2)
        largest = np.maximum(largest, (running - before).max(axis=(-2, -1)))
    return largest
