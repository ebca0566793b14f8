"""How well gaze was tracked, judged from the gaze alone, and what would make it equal.

Error moves gaze off small targets, and a lag leaves it where things were. Both would pass for a
way of looking. They show in how closely, and when, a viewing agrees with the other observers.
Points are complex here: x + iy in degrees from the picture's top left, and NaN where lost.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from salfuse.stats.means import ratio

TICK_MS = 100
"""Gaze is sampled this often. A fixation lasts longer, so more samples would add little."""
MOST_ERROR_DEG = 3.0
LAGS_MS = np.arange(-14, 15) * 100.0
_PARTNERS, _LAG_PARTNERS = 24, 12
_LAG_KERNEL_DEG2, _LAG_SPREAD_MS = 3.0, 120.0
_USUAL_LAG_MS = 200.0
_MOST_LAG_NOISE = 2.0
"""People's timing must have this much in common for one's lag to show. Videos give 0.1 to 0.4."""
_FINE_LAGS_MS = np.arange(-48, 49) * 25.0
_SHARPNESS_KERNELS_DEG2 = np.array([1.5, 6, 24])
_VARIANCES_DEG2 = np.linspace(0, MOST_ERROR_DEG**2 + 2, 89)
_RINGS, _RING_DEG = 60, 1 / 3
_ERROR_STEPS_DEG2 = np.arange(2, 17) / 4
_STEPS, _BATCH = 16, 100_000


class ClipGaze(NamedTuple):
    """All the gaze on one clip."""

    edges_ms: np.ndarray
    points: np.ndarray
    """(frames, viewings)."""
    viewings: np.ndarray
    """Which of the study's viewings the columns are."""
    observers: np.ndarray

    @property
    def ticks_ms(self) -> np.ndarray:
        return np.arange(min(TICK_MS, self.edges_ms[-1]) / 2, self.edges_ms[-1], TICK_MS)

    def frames_at(self, times_ms: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges_ms, times_ms, side="right") - 1

    def at(self, times_ms: np.ndarray, lags_ms: np.ndarray | float = 0.0) -> np.ndarray:
        """Return (..., times, viewings): where each viewing was, its own lag after these times."""
        frames = self.frames_at(times_ms[..., None] + lags_ms)
        during = (frames >= 0) & (frames < len(self.points))
        found = self.points[np.where(during, frames, 0), np.arange(len(self.viewings))]
        return np.where(during, found, np.complex64(np.nan))


class Partners(NamedTuple):
    """For each moment, some of its points, against which every viewing is judged."""

    points: np.ndarray
    """(partners, times, 1)."""
    counts: np.ndarray
    """(partners, times, viewings): False for a lost point, and for the observer's own."""

    @classmethod
    def drawn(
        cls, points: np.ndarray, observers: np.ndarray, most: int, random: np.random.Generator
    ) -> "Partners":
        """Take `most` of each row of `points`, so that time grows only linearly with observers."""
        order = np.argsort(random.random(points.shape) + np.isnan(points), axis=1)[:, :most]
        chosen = np.take_along_axis(points, order, axis=1).T[..., None]
        counts = np.isfinite(chosen) & (observers[order].T[..., None] != observers)
        return cls(np.nan_to_num(chosen), counts)

    def agreement(self, points: np.ndarray, variance: float) -> np.ndarray:
        """Return the mean of exp(-distance² / 2 variance) over partners; NaN without any."""
        scale = np.float32(np.sqrt(0.5 / variance))
        x, y, others = scale * points.real, scale * points.imag, scale * self.points
        total = np.zeros(points.shape, np.float32)
        for other, counts in zip(others, self.counts, strict=True):
            far = np.where(counts, np.float32(0), np.float32(-50))
            exponent = far - np.square(x - other.real) - np.square(y - other.imag)
            total += np.exp(np.maximum(exponent, -50, out=exponent), out=exponent)
        return ratio(total, self.counts.sum(axis=0))


def lag_profiles(
    tracks: Sequence[ClipGaze], viewings: int, random: np.random.Generator
) -> np.ndarray:
    """Return (viewings, `LAGS_MS`): the agreement with where the others were so much earlier."""
    totals, counts = np.zeros((2, viewings, len(LAGS_MS)))
    reach = len(LAGS_MS) // 2
    for track in tracks:
        points = track.at(track.ticks_ms)
        padded = np.pad(points, ((reach, reach), (0, 0)), constant_values=np.nan)
        for ticks in _batches(len(points), len(LAGS_MS) * len(track.viewings)):
            partners = Partners.drawn(points[ticks], track.observers, _LAG_PARTNERS, random)
            later = padded[np.arange(len(LAGS_MS))[:, None] + ticks]
            found = partners.agreement(later, _LAG_KERNEL_DEG2)
            totals[track.viewings] += np.nansum(found, axis=1).T
            counts[track.viewings] += np.isfinite(found).sum(axis=1).T
    # Past the ends of a short clip there is nothing to prefer.
    overall = np.nan_to_num(ratio(totals.sum(axis=1), counts.sum(axis=1)))
    return np.where(counts > 0, ratio(totals, counts), overall[:, None])


def distance_counts(
    points: np.ndarray, observers: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Return (viewings, rings): how far the others were. Each of a viewing's points counts once."""
    viewings = points.shape[1]
    counts = np.zeros(viewings * _RINGS)
    for ticks in _batches(len(points), _PARTNERS * viewings):
        partners = Partners.drawn(points[ticks], observers, _PARTNERS, random)
        distances = np.abs(np.nan_to_num(points[ticks]) - partners.points)
        rings = np.minimum(distances / _RING_DEG, _RINGS - 1).astype(np.intp)
        used = partners.counts & np.isfinite(points[ticks])
        shares = used / np.maximum(used.sum(axis=0), 1)
        counts += np.bincount(
            (rings + _RINGS * np.arange(viewings)).ravel(), shares.ravel(), len(counts)
        )
    return counts.reshape(viewings, _RINGS)


def _batches(length: int, width: int) -> list[np.ndarray]:
    return np.array_split(np.arange(length), min(max(1, length * width // _BATCH), max(length, 1)))


def group_means(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return, for each row of `values`, the weighted mean of its group."""
    columns = values.reshape(len(values), -1).T
    totals = np.array([np.bincount(groups, weights * column) for column in columns]).T
    means = totals / np.maximum(np.bincount(groups, weights), 1e-12)[:, None]
    return means[groups].reshape(values.shape)


class Sharpness:
    """How tightly each viewing agrees with the others, were a given variance added to its gaze.

    Take the others' density at its points under kernels of 1.5, 6 and 24 deg²: a, b and c. Looking
    elsewhere lowers a - b and b - c alike, and error lowers the first more. So sharpness is
    (a - b) - rho (b - c), with the rho that makes its mean 0.
    """

    def __init__(self, distances: np.ndarray, clips: np.ndarray) -> None:
        self.points, self._clips = distances.sum(axis=1), clips
        variances = np.add.outer(_SHARPNESS_KERNELS_DEG2, _VARIANCES_DEG2)[:, None]
        squares = np.square((np.arange(_RINGS)[:, None] + 0.5) * _RING_DEG)
        shares = distances / np.maximum(self.points, 1e-9)[:, None]
        a, b, c = shares @ (np.exp(-0.5 * squares / variances) / variances)
        self._fine, self._coarse = a - b, b - c

    def measure(self, added: np.ndarray, further: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each viewing's sharpness less its clip's, and what `further` ones change."""
        variances = added + np.append(0, further)[:, None]
        fine, coarse = (
            _read(each, _VARIANCES_DEG2, variances) for each in (self._fine, self._coarse)
        )
        sharpness = fine - coarse * (self.points @ fine[0]) / max(self.points @ coarse[0], 1e-9)
        own = sharpness[0] - group_means(sharpness[0], self.points, self._clips)
        return own, sharpness[1:] - sharpness[0]


def _read(curves: np.ndarray, grid: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Interpolate each row of `curves` at its own place on an even grid."""
    place = np.clip((at - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1.001)
    below, rows = place.astype(int), np.arange(len(curves))
    return curves[rows, below] + (place - below) * (curves[rows, below + 1] - curves[rows, below])


class Balance(NamedTuple):
    """What tracking must not depend on, by viewing."""

    design: np.ndarray
    """(viewings, columns), without a constant."""
    clips: np.ndarray
    owners: np.ndarray
    """Viewings with one number are of one observer under one condition."""
    weights: np.ndarray

    def level(
        self, measure: Callable[[np.ndarray], tuple[np.ndarray, float]], most: float
    ) -> np.ndarray:
        """Return the amounts, linear in the design and from 0, at which a measure is free of it.

        `measure` takes an amount for each viewing. It returns their values, and its own slope.
        """
        regression, amounts = self._regression(), np.zeros(len(self.weights))
        for _ in range(_STEPS):
            values, slope = measure(amounts)
            if slope > -1e-9:  # the gaze is too scattered to tell
                break
            step = self.design @ (regression @ values) / -slope
            amounts = amounts + step * min(1, most / 6 / max(np.ptp(step), 1e-12))
            amounts -= amounts.min()
            amounts *= min(1, most / max(amounts.max(), 1e-12))
        return amounts

    def uncertainty(self, values: np.ndarray) -> float:
        """Return the standard error, over owners, of a measure's range over the design."""
        left = values - group_means(values, self.weights, self.clips)
        moves = np.array([np.bincount(self.owners, row * left) for row in self._regression()])
        centred = self.design - np.average(self.design, 0, self.weights)
        variances = np.vecdot(centred @ (moves @ moves.T), centred)
        return 2 * float(np.sqrt(np.average(variances, weights=self.weights)))

    def _regression(self) -> np.ndarray:
        root = np.sqrt(self.weights)
        within_clips = self.design - group_means(self.design, self.weights, self.clips)
        return np.linalg.pinv(within_clips * root[:, None]) * root


def _leads(profiles: np.ndarray) -> np.ndarray:
    """Return the profiles' smoothed slopes at `_FINE_LAGS_MS`: positive before their peaks."""
    apart = (LAGS_MS[:, None] - _FINE_LAGS_MS) / _LAG_SPREAD_MS
    kernel = apart * np.exp(-0.5 * apart**2)
    return profiles @ (kernel - kernel.mean(axis=0))


def match_lags(profiles: np.ndarray, balance: Balance, most_ms: float) -> np.ndarray:
    """Return by how much to advance each viewing, so that being late is free of the design.

    Where people share few moments of looking, a lag is mostly noise, and is shrunk accordingly.
    """
    leads, shares = _leads(profiles), balance.weights / balance.weights.sum()

    def lateness(lags_ms: np.ndarray) -> tuple[np.ndarray, float]:
        # All are read around their common peak, where a flatter profile makes no difference.
        shifts_ms = np.arange(-6, 7)[:, None] * 50.0
        around = _read(leads, _FINE_LAGS_MS, lags_ms - shares @ lags_ms + shifts_ms)
        pooled = around @ shares
        peak = min(max(int(np.argmax(np.cumsum(pooled))), 1), len(pooled) - 2)
        slope = (pooled[peak + 1] - pooled[peak]) / 50
        past = np.clip(pooled[peak] / max(-50 * slope, 1e-12), 0, 1)
        return (1 - past) * around[peak] + past * around[peak + 1], slope

    lags_ms = balance.level(lateness, most=min(most_ms, LAGS_MS[-1]))
    values, slope = lateness(lags_ms)
    error_ms = balance.uncertainty(values) / max(-slope, 1e-12)
    return lags_ms / (1 + (error_ms / _USUAL_LAG_MS) ** 2)


class Errors(NamedTuple):
    """How to put viewings on one level of tracking error. Variances are in deg², on each axis.

    `step`, `probed` and `excess` may differ between times, as (times, 1) and (times, viewings).
    """

    added: np.ndarray
    """(viewings,): the variance of the random error that each gets."""
    step: float | np.ndarray
    """A further variance, whose effect on the scores of the `probed` viewings is measured."""
    probed: np.ndarray
    excess: np.ndarray
    """How many times that effect each viewing has, and must be rid of."""
    level: float = 0.0
    """The variance that all then have, beyond what the sharpest had."""

    @classmethod
    def none(cls, viewings: int) -> "Errors":
        return cls(np.zeros(viewings), 0.0, np.ones(viewings, bool), np.zeros(viewings))

    def take(self, viewings: np.ndarray) -> "Errors":
        return self._replace(
            added=self.added[viewings], probed=self.probed[viewings], excess=self.excess[viewings]
        )


def match_errors(sharpness: Sharpness, balance: Balance, step: float = 1.0) -> Errors:
    """Find the error to add to the better gaze, so that sharpness is free of the design.

    The match rests on a sample. Correcting each observer for the sharpness that is left passes that
    uncertainty on to the spread between observers, where a test sees it. The correction follows the
    effect of a further variance of `step`, over which the scores must be about linear.
    """
    shares = sharpness.points / max(sharpness.points.sum(), 1e-9)

    def measure(added: np.ndarray, further: float = 0.25) -> tuple[np.ndarray, float]:
        values, change = sharpness.measure(added, np.array([further]))
        return values, float(shares @ change[0]) / further

    added = balance.level(measure, most=MOST_ERROR_DEG**2)
    values, slope = measure(added, step)
    if slope > -1e-9:
        return Errors.none(len(added))
    excess = group_means(values, sharpness.points, balance.owners) / (slope * step)
    # In steps, so that groups that are tracked alike are scored as recorded.
    level = float(np.floor(4 * added.max()) / 4)
    return Errors(added, step, np.ones(len(added), bool), excess, level)


def own_lags(
    profiles: np.ndarray, points: np.ndarray, owners: np.ndarray, most_ms: float
) -> np.ndarray:
    """Return, by viewing, how far its owner is behind the median one, in ms."""
    leads = _leads(group_means(profiles, points, owners))
    shared = leads.mean(axis=0)
    if np.square(leads - shared).mean() > _MOST_LAG_NOISE * np.square(shared).mean():
        return np.zeros(len(owners))
    pooled = np.cumsum(leads, axis=1)
    heights = np.ptp(pooled, axis=1, keepdims=True)
    # Of two peaks that are nearly as high, the nearer is the likelier.
    doubted = pooled - 0.3 * heights * np.abs(_FINE_LAGS_MS) / 1000
    likely = _FINE_LAGS_MS[np.where(np.abs(_FINE_LAGS_MS) > most_ms, -np.inf, doubted).argmax(1)]
    near = np.abs(_FINE_LAGS_MS - likely[:, None]) <= min(_LAG_SPREAD_MS, most_ms / 2)
    lags_ms, known = (
        _FINE_LAGS_MS[np.where(near, pooled, -np.inf).argmax(axis=1)],
        heights[:, 0] > 1e-9,
    )
    return (
        np.where(known, lags_ms - np.median(lags_ms[known]), 0)
        if known.any()
        else np.zeros(len(known))
    )


def own_errors(sharpness: Sharpness, owners: np.ndarray) -> tuple[Errors, np.ndarray]:
    """Return how to bring everyone to the study's mean error, and the variance that each has.

    That variance is relative to the sharper half of the viewings. They are given the error that
    makes them as blunt as the poorly tracked, and a correction is its effect, in proportion to
    sharpness. A curve in place of that line would turn the noise in sharpness into a bias.
    """
    points, nothing = sharpness.points, np.zeros(len(owners))
    values, changes = sharpness.measure(nothing, _ERROR_STEPS_DEG2)
    values = group_means(values, points, owners)
    probed = (points > 0) & (values >= np.median(values[points > 0] if points.any() else 0))
    sharper = np.where(probed, points, 0) / max(points[probed].sum(), 1e-9)
    losses, lost = -changes @ sharper, sharper @ values - values
    if losses[0] <= 0:
        return Errors.none(len(owners)), nothing
    blunt = np.where(points > 0, np.maximum(lost, 0), 0)
    typical = blunt @ blunt / max(blunt.sum(), 1e-12)  # the blunter, the more one counts
    step = min(np.searchsorted(np.maximum.accumulate(losses), typical), len(losses) - 1)
    excess = lost / losses[: step + 1].max()
    centred = excess - points @ excess / points.sum()
    variance = _ERROR_STEPS_DEG2[step]
    return Errors(nothing, variance, probed, centred), variance * excess
