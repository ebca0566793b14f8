"""Making tracking equal: over a design for `compare`, and between observers for `measure`.

Error moves gaze off small targets, and a lag leaves it where things were. Both would pass for a way
of looking. Late gaze is advanced and sharp gaze is given error. What difference remains is removed
by extrapolating from the effect of yet more error, as in SIMEX (Cook and Stefanski, 1994).
Variances are in deg², on each axis.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from salfuse.quality.clip_gaze import Positions
from salfuse.quality.lag import LAGS_MS, lateness, profile_slopes
from salfuse.quality.spatial_error import MOST_ERROR_DEG, Sharpness
from salfuse.stats.means import group_means

FIXATION_MS = 300
_PRIOR_LAG_MS = 200.0
_PROBES_DEG2 = np.arange(2, 17) / 4
_NEWTON_STEPS = 16


class Balance(NamedTuple):
    """What tracking must not depend on. All arrays have a row for each viewing."""

    design: np.ndarray
    """(viewings, regressors), without an intercept."""
    clips: np.ndarray
    owners: np.ndarray
    """Viewings with one number are of one observer under one condition."""
    weights: np.ndarray
    cells: tuple[np.ndarray, ...] = ()
    """Ways to divide the viewings: by all factors together, and into thirds by each number."""

    def solve(
        self, quality: Callable[[np.ndarray], tuple[np.ndarray, float]], most: float
    ) -> np.ndarray:
        """Return the amounts, linear in the design and from 0, that leave `quality` free of it.

        `quality` takes an amount for each viewing. It returns their values, and the derivative
        that Newton's method needs.
        """
        regression, amounts = self._regression(), np.zeros(len(self.weights))
        for _ in range(_NEWTON_STEPS):
            values, slope = quality(amounts)
            if slope > -1e-9:  # the gaze is too scattered to tell
                break
            step = self.design @ (regression @ values) / -slope
            amounts = amounts + step * min(1, most / 6 / max(np.ptp(step), 1e-12))
            amounts -= amounts.min()
            amounts *= min(1, most / max(amounts.max(), 1e-12))
        return amounts

    def se_of_range(self, values: np.ndarray) -> float:
        """Return the standard error, clustered by owner, of the values' range over the design."""
        residuals = values - group_means(values, self.weights, self.clips)
        scores = np.array([np.bincount(self.owners, row * residuals) for row in self._regression()])
        centred = self.design - np.average(self.design, 0, self.weights)
        variances = np.vecdot(centred @ (scores @ scores.T), centred)
        return 2 * float(np.sqrt(np.average(variances, weights=self.weights)))

    def _regression(self) -> np.ndarray:
        """Return (regressors, viewings), which takes values to their coefficients within clips."""
        root = np.sqrt(self.weights)
        within_clips = self.design - group_means(self.design, self.weights, self.clips)
        return np.linalg.pinv(within_clips * root[:, None]) * root


class ErrorCorrection(NamedTuple):
    """How to put viewings on one level of tracking error.

    `probe_deg2`, `probed` and `excess` may differ between times, as (times, 1 or viewings).
    """

    added_deg2: np.ndarray
    """(viewings,): the variance of the random error that each gets."""
    probe_deg2: float | np.ndarray
    """A further variance, whose effect on the scores of the `probed` viewings is measured."""
    probed: np.ndarray
    excess: np.ndarray
    """(viewings,): the error that remains, in probes. So many of that effect are subtracted."""
    common_deg2: float = 0.0
    """The variance that the average viewing gains."""

    @classmethod
    def none(cls, viewings: int) -> "ErrorCorrection":
        return cls(np.zeros(viewings), 0.0, np.ones(viewings, bool), np.zeros(viewings))

    def take(self, viewings: np.ndarray) -> "ErrorCorrection":
        return self._replace(
            added_deg2=self.added_deg2[viewings],
            probed=self.probed[viewings],
            excess=self.excess[viewings],
        )


def match_lags(profiles: np.ndarray, balance: Balance, most_ms: float) -> np.ndarray:
    """Return (viewings,): the ms to advance each by, so that lateness is free of the design.

    Where people share few moments of looking, a lag is mostly noise, and is shrunk accordingly.
    """
    quality = partial(lateness, profile_slopes(profiles), balance.weights / balance.weights.sum())
    lags_ms = balance.solve(quality, most=min(most_ms, LAGS_MS[-1]))
    values, slope = quality(lags_ms)
    se_ms = balance.se_of_range(values) / max(-slope, 1e-12)
    return lags_ms / (1 + (se_ms / _PRIOR_LAG_MS) ** 2)


def match_errors(
    sharpness: Sharpness, balance: Balance, probe_deg2: float = 1.0
) -> ErrorCorrection:
    """Find the error to add to the better gaze, so that sharpness is free of the design.

    The match rests on a sample. Correcting each observer for the sharpness that is left passes that
    uncertainty on to the spread between observers, where a test sees it. Scores must be about
    linear over a further variance of `probe_deg2`.
    """
    shares = sharpness.points / max(sharpness.points.sum(), 1e-9)

    def quality(added_deg2: np.ndarray, step_deg2: float = 0.25) -> tuple[np.ndarray, float]:
        values, change = sharpness.at(added_deg2, np.array([step_deg2]))
        return values, float(shares @ change[0]) / step_deg2

    added = balance.solve(quality, most=MOST_ERROR_DEG**2)
    values, slope = quality(added, probe_deg2)
    if slope > -1e-9:
        return ErrorCorrection.none(len(added))
    excess = group_means(values, sharpness.points, balance.owners) / (slope * probe_deg2)
    # In steps, so that groups that are tracked alike are scored as recorded.
    common = float(np.floor(4 * added.mean()) / 4)
    return ErrorCorrection(added, probe_deg2, np.ones(len(added), bool), excess, common)


def observer_errors(sharpness: Sharpness, owners: np.ndarray) -> tuple[ErrorCorrection, np.ndarray]:
    """Return how to bring everyone to the study's mean error, and each viewing's variance.

    That variance is relative to the sharper half of the viewings. They are probed with the error
    that makes them as blunt as the poorly tracked, and a correction is its effect, in proportion to
    sharpness. A curve in place of that line would turn the noise in sharpness into a bias.
    """
    points, zeros = sharpness.points, np.zeros(len(owners))
    values, changes = sharpness.at(zeros, _PROBES_DEG2)
    values = group_means(values, points, owners)
    probed = (points > 0) & (values >= np.median(values[points > 0] if points.any() else 0))
    sharper = np.where(probed, points, 0) / max(points[probed].sum(), 1e-9)
    probe_losses, deficits = -changes @ sharper, sharper @ values - values
    if probe_losses[0] <= 0:
        return ErrorCorrection.none(len(owners)), zeros
    blunt = np.where(points > 0, np.maximum(deficits, 0), 0)
    typical = blunt @ blunt / max(blunt.sum(), 1e-12)  # the blunter, the more one counts
    probe = min(np.searchsorted(np.maximum.accumulate(probe_losses), typical), len(changes) - 1)
    excess = deficits / probe_losses[: probe + 1].max()
    centred = excess - points @ excess / points.sum()
    variance = _PROBES_DEG2[probe]
    return ErrorCorrection(zeros, variance, probed, centred), variance * excess


class Scores(NamedTuple):
    values: np.ndarray
    """(draws, times, viewings, outcomes), and 0 where none exists."""
    exists: np.ndarray
    """(draws, times, viewings)."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Scores":
        """Take over an array in which NaN is missing."""
        exists = np.isfinite(values[..., 0])
        values[~exists] = 0
        return cls(values, exists)

    def among(self, viewings: np.ndarray) -> "Scores":
        return Scores(self.values, self.exists & viewings)

    def means(self) -> np.ndarray:
        """Return (times, outcomes): the mean over draws and viewings, or 0 without any."""
        totals = (self.exists[..., None, :].astype(np.float32) @ self.values).sum(axis=(0, 2))
        return totals / np.maximum(self.exists.sum(axis=(0, 2)), 1).astype(np.float32)[:, None]

    def subtract(self, amounts: np.ndarray) -> None:
        np.subtract(self.values, amounts, out=self.values)
        self.values[~self.exists] = 0


def corrected_scores(
    score: Callable[[Positions], np.ndarray],
    positions: Positions,
    times_ms: np.ndarray,
    correction: ErrorCorrection,
    draws: int,
    random: np.random.Generator,
) -> Scores:
    """Score `positions`, (times, viewings), on one level of error.

    The error is added for real, anew for about every fixation. Blurring the scores in its place
    would match the groups' means but not their spreads, and then permutation fails.
    """
    viewings = positions.x.shape[1]
    elapsed = (times_ms - times_ms[0])[:, None] / FIXATION_MS
    fixations = (elapsed + random.random(viewings)).astype(int) * viewings + np.arange(viewings)

    def error_deg(variances: np.ndarray | float) -> np.ndarray:
        normal = random.standard_normal((draws, fixations.max() + 1, 2), np.float32)
        return np.sqrt(variances, dtype=np.float32) * normal.view(np.complex64)[:, fixations, 0]

    positions = positions.moved(error_deg(correction.added_deg2))
    scores = Scores.of(score(positions))
    if np.any(correction.probe_deg2):
        further = Scores.of(score(positions.moved(error_deg(correction.probe_deg2))))
        before, after = scores.among(correction.probed), further.among(correction.probed)
        effect = after.means() - before.means()
        effect[~(before.exists & after.exists).any(axis=(0, 2))] = 0
        scores.subtract(correction.excess.astype(np.float32)[..., None] * effect[:, None])
    return scores
