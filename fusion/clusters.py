"""Permutation tests over time and features. In every array of draws, the first is the real one."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fusion.timeline import finite_mean

THRESHOLD_Z = 1.96
_TIE = 1 - 1e-6


class Cluster(NamedTuple):
    series: int
    start: int
    stop: int
    mass: float
    p: float


def standardised(differences: np.ndarray) -> np.ndarray:
    """Return (draws, ...) as z-scores among the draws; 0 where there is no value or no spread.

    The real draw is treated like every other, which keeps the tests exact.
    """
    centred = differences - finite_mean(differences)
    spread = np.sqrt(finite_mean(centred**2))
    return np.nan_to_num(centred / np.where(spread > 1e-9, spread, np.inf))


def beyond_threshold(z: np.ndarray) -> csr_array:
    """Reduce one time bin's (draws, ...) to a sparse row, which is all that clusters need."""
    return csr_array(np.where(np.abs(z) > THRESHOLD_Z, z, 0).astype(np.float32).reshape(1, -1))


def p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return the share of `null`, which includes the real draw, that is as large or larger."""
    return 1 - np.searchsorted(np.sort(null), observed * _TIE) / len(null)


def find_clusters(rows: csr_array, draws: int) -> list[Cluster]:
    """Return the real draw's clusters, given the stacked rows of `beyond_threshold`.

    A cluster is a run of bins in one series with one sign, and its mass is their sum of |z|. Its p
    compares that with each draw's largest mass in any series, so it is family-wise.
    """
    series = rows.shape[1] // draws
    running, largest = np.zeros((2, rows.shape[1]))
    opened, found = np.zeros(series, int), []
    for step in range(rows.shape[0] + 1):
        z, entries = np.zeros(len(running)), slice(*rows.indptr[step : step + 2].take([0, -1]))
        z[rows.indices[entries]] = rows.data[entries]
        goes_on = running * z > 0
        for own in np.flatnonzero((running[:series] != 0) & ~goes_on[:series]):
            found.append((int(own), int(opened[own]), step, abs(float(running[own]))))
        opened[~goes_on[:series]] = step
        running = running * goes_on + z
        np.maximum(largest, np.abs(running), out=largest)
    p = p_values(np.array([each[3] for each in found]), largest.reshape(draws, -1).max(axis=1))
    return [Cluster(*each, float(own)) for each, own in zip(found, p, strict=True)]


def largest_z_test(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' own two-sided p, and its family-wise one, from (draws, series)."""
    z = np.abs(standardised(differences))
    tested = np.where(np.isfinite(differences[0]), 1, np.nan)
    return tested * (z >= z[0] * _TIE).mean(axis=0), tested * p_values(z[0], z.max(axis=1))
