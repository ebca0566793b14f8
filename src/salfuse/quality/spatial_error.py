"""What the gaze on one clip says about its own quality.

Points are sorted by `frame`, have a `viewing` from 0, and are complex: x + iy in degrees.
"""

import numpy as np

from salfuse.stats.means import ratio

_PAIRS = 1500
"""About how many pairs of points a viewing's offset rests on."""
_BANDWIDTHS_DEG = (2.0, 2.0, 1.5, 1.5, 1.5, 1.5, 1.5)
_RESTLESS_DEG = 3.0
"""With steps this large the eye is not at rest between frames, and jitter cannot be measured."""


def _sums(index: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    return np.bincount(index, values.real, length) + 1j * np.bincount(index, values.imag, length)


def squared_offsets(
    frame: np.ndarray, viewing: np.ndarray, points: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Return the squared constant error of each viewing, in square degrees; NaN if unknown.

    People who look at the same thing differ by their calibration, so the offset is the mode of the
    steps from other people's points to one's own, found by mean shift. It is found in each half of
    the clip, and their product has no bias from noise. A single product can be negative.
    """
    viewings, counts = viewing.max() + 1, np.bincount(frame)
    paired = np.flatnonzero(counts[frame] > 1)
    if not len(paired):
        return np.full(viewings, np.nan)
    own = random.choice(paired, min(_PAIRS * viewings, 8 * len(paired)))
    first, count = (np.cumsum(counts) - counts)[frame[own]], counts[frame[own]]
    steps = points[own] - points[first + (own - first + random.integers(1, count)) % count]
    half = 2 * viewing[own] + (2 * frame[own] >= len(counts))
    modes = np.zeros(2 * viewings, complex)
    for bandwidth in _BANDWIDTHS_DEG:
        pull = np.exp(-0.5 * np.abs(steps - modes[half]) ** 2 / bandwidth**2) + 1e-12
        mass = np.bincount(half, pull, len(modes))
        modes = _sums(half, pull * steps, len(modes)) / np.where(mass > 0, mass, 1)
    known = (mass[::2] > 0) & (mass[1::2] > 0)
    return np.where(known, (modes[::2] * modes[1::2].conj()).real, np.nan)


def squared_jitters(frame: np.ndarray, viewing: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return each viewing's mean squared noise, from its median step between successive frames."""
    order = np.argsort(viewing, kind="stable")
    successive = (np.diff(frame[order]) == 1) & (np.diff(viewing[order]) == 0)
    steps = np.abs(np.diff(points[order])[successive]) ** 2
    bounds = np.searchsorted(viewing[order][1:][successive], np.arange(1, viewing.max() + 1))
    medians = [np.median(own) if len(own) else np.nan for own in np.split(steps, bounds)]
    # With Gaussian noise a squared step is exponential, with twice the noise as its mean.
    squares = np.array(medians) / (2 * np.log(2))
    return np.where(squares < _RESTLESS_DEG**2, squares, np.nan)


def squared_dispersions(
    frame: np.ndarray, viewing: np.ndarray, points: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Return each viewing's mean squared distance from the middle of its group's points."""
    crowd = frame.astype(np.int64) * (group.max() + 1) + group
    sizes = np.bincount(crowd)[crowd]
    distances = np.abs(points - _sums(crowd, points, 0)[crowd] / sizes) ** 2
    unbiased = distances * sizes / np.maximum(sizes - 1, 1)
    return ratio(np.bincount(viewing, unbiased), np.bincount(viewing, sizes > 1))
