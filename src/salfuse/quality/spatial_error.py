"""How far gaze falls from where people looked, judged from the gaze alone.

The estimators differ in their numbers. Offsets, jitters and dispersions describe a viewing in
tables; they take flat arrays of points, sorted by `frame`, with a `viewing` from 0. `Sharpness` is
what corrections rest on. `salfuse check` also finds offsets against maps, in `displacement`.
Points are x + iy in degrees.
"""

import numpy as np

from salfuse.quality.clip_gaze import Partners, batches
from salfuse.stats.means import group_means, interpolate_rows, ratio

MOST_ERROR_DEG = 3.0
_PAIRS = 1500
"""About how many pairs of points a viewing's offset rests on."""
_BANDWIDTHS_DEG = (2.0, 2.0, 1.5, 1.5, 1.5, 1.5, 1.5)
_RESTLESS_DEG = 3.0
"""With steps this large the eye is not at rest between frames, and jitter cannot be measured."""
_PARTNERS, _RINGS, _RING_DEG = 24, 60, 1 / 3
_KERNELS_DEG2 = np.array([1.5, 6, 24])
_VARIANCES_DEG2 = np.linspace(0, MOST_ERROR_DEG**2 + 2, 89)


def _sums(index: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    return np.bincount(index, values.real, length) + 1j * np.bincount(index, values.imag, length)


def squared_offsets(
    frame: np.ndarray, viewing: np.ndarray, points: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Return the squared constant error of each viewing, in square degrees; NaN if unknown.

    People who look at the same thing differ by their calibration, so the offset is the mode of the
    steps from other people's points to one's own, found by mean shift (Fukunaga and Hostetler,
    1975). The product of its estimates in the clip's halves is unbiased, and can be negative.
    """
    viewings, counts = viewing.max() + 1, np.bincount(frame)
    paired = np.flatnonzero(counts[frame] > 1)
    if not len(paired):
        return np.full(viewings, np.nan)
    sample = random.choice(paired, min(_PAIRS * viewings, 8 * len(paired)))
    first, count = (np.cumsum(counts) - counts)[frame[sample]], counts[frame[sample]]
    partner = first + (sample - first + random.integers(1, count)) % count
    steps = points[sample] - points[partner]
    half = 2 * viewing[sample] + (2 * frame[sample] >= len(counts))
    modes = np.zeros(2 * viewings, complex)
    for bandwidth in _BANDWIDTHS_DEG:
        kernel = np.exp(-0.5 * np.abs(steps - modes[half]) ** 2 / bandwidth**2) + 1e-12
        mass = np.bincount(half, kernel, len(modes))
        modes = _sums(half, kernel * steps, len(modes)) / np.where(mass > 0, mass, 1)
    known = (mass[::2] > 0) & (mass[1::2] > 0)
    return np.where(known, (modes[::2] * modes[1::2].conj()).real, np.nan)


def squared_jitters(frame: np.ndarray, viewing: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return each viewing's mean squared noise, from its median step between successive frames."""
    order = np.argsort(viewing, kind="stable")
    successive = (np.diff(frame[order]) == 1) & (np.diff(viewing[order]) == 0)
    steps = np.abs(np.diff(points[order])[successive]) ** 2
    bounds = np.searchsorted(viewing[order][1:][successive], np.arange(1, viewing.max() + 1))
    medians = [np.median(run) if len(run) else np.nan for run in np.split(steps, bounds)]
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


def distance_histograms(
    points: np.ndarray, observers: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Return (viewings, rings): how far the others were from `points`, (times, viewings).

    Each of a viewing's points adds 1 to its histogram.
    """
    viewings = points.shape[1]
    counts = np.zeros(viewings * _RINGS)
    for ticks in batches(len(points), _PARTNERS * viewings):
        partners = Partners.drawn(points[ticks], observers, _PARTNERS, random)
        distances = np.abs(np.nan_to_num(points[ticks]) - partners.points_deg)
        rings = np.minimum(distances / _RING_DEG, _RINGS - 1).astype(np.intp)
        used = partners.is_other & np.isfinite(points[ticks])
        shares = used / np.maximum(used.sum(axis=0), 1)
        counts += np.bincount(
            (rings + _RINGS * np.arange(viewings)).ravel(), shares.ravel(), len(counts)
        )
    return counts.reshape(viewings, _RINGS)


class Sharpness:
    """How tightly each viewing agrees with the others, were a given variance added to its gaze.

    Take the others' density at its points under kernels of 1.5, 6 and 24 deg²: a, b and c. Looking
    elsewhere lowers a - b and b - c alike, and error lowers the first more. So sharpness is
    (a - b) - rho (b - c), with the rho that makes its mean 0.
    """

    def __init__(self, histograms: np.ndarray, clips: np.ndarray) -> None:
        self.points, self._clips = histograms.sum(axis=1), clips
        variances = np.add.outer(_KERNELS_DEG2, _VARIANCES_DEG2)[:, None]
        squares = np.square((np.arange(_RINGS)[:, None] + 0.5) * _RING_DEG)
        shares = histograms / np.maximum(self.points, 1e-9)[:, None]
        a, b, c = shares @ (np.exp(-0.5 * squares / variances) / variances)
        self._fine, self._coarse = a - b, b - c

    def at(self, added_deg2: np.ndarray, probes_deg2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sharpness less the clip's mean, (viewings,), with these variances added.

        The second array, (probes, viewings), is its change when a probe's variance is added too.
        """
        variances = added_deg2 + np.append(0, probes_deg2)[:, None]
        fine = interpolate_rows(self._fine, _VARIANCES_DEG2, variances)
        coarse = interpolate_rows(self._coarse, _VARIANCES_DEG2, variances)
        sharpness = fine - coarse * (self.points @ fine[0]) / max(self.points @ coarse[0], 1e-9)
        centred = sharpness[0] - group_means(sharpness[0], self.points, self._clips)
        return centred, sharpness[1:] - sharpness[0]
