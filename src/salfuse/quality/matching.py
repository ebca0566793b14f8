"""Making tracking equal: over a design for `compare`, and between observers for `measure`.

Error moves gaze off small targets, which would pass for a way of looking. Each observer's offset is
taken out. Sharp gaze is then given error, until the distribution of scatter is the same all over
the design. What difference remains is removed by extrapolating from the effect of yet more error,
as in SIMEX (Cook and Stefanski, 1994). Pairs are (across, down), and variances are in deg².
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy  # which loads `interpolate` on first use: `run` does without it

from salfuse.quality.clip_gaze import Positions
from salfuse.quality.gaze_core import (
    EVEN,
    MOST_ERROR_DEG,
    PROBES_DEG2,
    TARGET_DEG2,
    CoreFit,
    GazeCores,
    bluntness,
)
from salfuse.stats.means import group_means

FIXATION_MS = 300
SMALL_SHIFT_DEG = 1.0
"""Calibration may put a whole group's gaze this far off. Twice as far is taken for behaviour."""
_PROBE_RATIO, _PROBE_DRAWS = 0.7, 2
_FIRST_TRY, _LEAST_STEP, _BLOCK_TICKS = 1.5, 0.15, 25
_EDGE_Z, _SHIFT_WEIGHT = 1.5, 0.7
_SKEWED_Z = 1.5
"""From here to one more, a group's gaze goes from being taken as symmetrical to being lopsided."""
_MOST_ATTENUATION, _SLOPE_STEP_DEG = 3, 0.8
_LEAST_IN_CELL, _DRAWS = 3, (2, 3, 4)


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


class ErrorCorrection(NamedTuple):
    """How to put viewings on one level of tracking error."""

    moves_deg: np.ndarray
    """(viewings, 2): what is added to all of its points."""
    added_deg2: np.ndarray
    """(viewings, 2): the variance of the random error that each gets."""
    edge: np.ndarray
    """(viewings, 2): a and b, where all variances are multiplied by a + b eccentricity²."""
    probes_deg2: np.ndarray
    """(viewings, probes, 2): further variances, whose effect on the scores is measured."""
    probed: np.ndarray
    """(viewings,): whose scores it is measured on."""
    excess: np.ndarray
    """(viewings, probes, 1 or times): how many times each probe's effect is subtracted."""
    best_tracked: np.ndarray
    """(viewings,): the cell of the design that had the least error, if any."""
    stray_deg: np.ndarray
    """(viewings, 2): its own departure from a shift of its group that was left in."""
    skew_evidence: np.ndarray
    """(viewings,), all alike: from 0 to 1, that some group looks to one side of the others."""

    @classmethod
    def none(cls, viewings: int) -> "ErrorCorrection":
        zeros, probed = np.zeros((viewings, 2)), np.ones(viewings, bool)
        edge, probes = zeros + EVEN, np.zeros((viewings, 0, 2))
        return cls(zeros, zeros, edge, probes, probed, probes, ~probed, zeros, zeros[:, 0])

    def take(self, viewings: np.ndarray) -> "ErrorCorrection":
        return ErrorCorrection(*(each[viewings] for each in self))


def match_errors(
    cores: GazeCores, balance: Balance, kept: np.ndarray, has_face_parts: bool = False
) -> list[ErrorCorrection]:
    """Return the correction that makes tracking equal, and then its rival.

    Gaze cannot say whether a group's small, shared shift is a fault of calibration or a habit, such
    as looking at the mouth. The first correction takes it for a fault. The rival leaves it in, with
    as much scatter as would come of only some fixations being shifted.

    Between eyes and mouth, each observer's habit looks like an offset and like scatter. So if a
    study `has_face_parts`, the rival leaves vertical offsets in, and trusts only the other axis.

    `kept` marks the ticks of `cores` that bear on the design.
    """
    owners, known = cores.owners, cores.known(kept)
    if known.sum() < 2 * _LEAST_IN_CELL:
        return [ErrorCorrection.none(len(owners))]
    firsts = np.unique(owners, return_index=True)[1]
    design = _Regression(group_means(balance.design, balance.weights, owners)[firsts], known)
    cells, recorded = [cell[firsts] for cell in balance.cells], cores.fit(kept).variances
    blocks = np.arange(len(kept)) // _BLOCK_TICKS % 2
    first, second = (bluntness(cores.fit(kept & (blocks == n)).variances) for n in (0, 1))
    steady = _shrunk(recorded, np.square(first - second) / 4, cells, known)
    tried = _FIRST_TRY * (rank_matched(steady, cells, known) - steady)
    even, growing = (cores.simulated(tried, kept, cores.growing(n), (0, 1)) for n in (0, 1))
    edge_share, edge_influence = _edge_share(tried, even, growing, design)
    edge, skew_z = cores.growing(edge_share), _skew_z(even.skews, cores.offsets, recorded, design)
    # Looks at a neighbour widen the core on one axis. There the other axis must tell the error.
    wider, is_skewed = design.fit(recorded - recorded[:, ::-1]), np.clip(skew_z - _SKEWED_Z, 0, 1)
    wider -= wider[known].min(axis=0)
    behaviour = np.minimum(is_skewed * wider, 0.9 * steady)
    gaps = rank_matched(steady - behaviour, cells, known) - (steady - behaviour)
    gained = (1 - edge_share) * even.variances + edge_share * growing.variances - recorded
    added = np.minimum(gaps / _gain(tried, gained), MOST_ERROR_DEG**2)

    # The match rests on a sample. Correcting each observer for the scatter that they still seem to
    # have passes its uncertainty on to the spread between observers, where a test sees it.
    points = cores.points(kept)
    fewest = points[_lowest_cell(points, cells, known)].mean()
    matched = cores.simulated(added, kept, edge, _DRAWS, fewest)
    probe = _PROBE_RATIO * (matched.variances + TARGET_DEG2)
    probed = bluntness(cores.simulated(added + probe, kept, edge, _DRAWS, fewest).variances)
    step = max((probed - bluntness(matched.variances))[known].mean(), _LEAST_STEP)
    level = bluntness(np.maximum(matched.variances - behaviour, 0))
    # So is the uncertainty of where the error falls, which matters about as much as its size.
    doubt = 0.9 * edge_influence * np.ptp(design.fit(added.mean(axis=1)))
    # And that of whether a wider axis is behaviour.
    at_stake = np.sqrt(is_skewed * (1 - is_skewed)) * wider[known].max(axis=0)
    doubt += design.standardised_residuals(even.skews) @ at_stake
    excess = (level - level[known].mean()) / step + doubt / probe[known].mean()
    excess = np.where(known, excess, 0)

    added *= cores.unfitted

    shift, size_deg = design.beyond_chance(cores.offsets)
    shift *= np.clip(np.hypot(*size_deg) / SMALL_SHIFT_DEG - 1, 0, 1)
    shift += is_skewed * (design.fit(cores.offsets) - shift)
    moves, edges = shift - cores.offsets, np.tile(edge, (len(known), 1))
    best = _lowest_cell(bluntness(recorded + np.square(moves)), cells, known)
    stray = is_skewed * known[:, None] * design.residuals(cores.offsets)
    evidence = np.full(len(known), np.clip(skew_z.max() - _SKEWED_Z + 0.5, 0, 1))
    correction = ErrorCorrection(
        moves, added, edges, probe[:, None], known, excess[:, None, None], best, stray, evidence
    )
    # If a share of fixations goes up to twice the small shift, this is the most variance it adds.
    explained = SMALL_SHIFT_DEG**2 - np.maximum(SMALL_SHIFT_DEG - size_deg, 0) ** 2
    needed = 2 * design.fit(added)[known].std(axis=0)
    explained = np.maximum(
        explained, np.clip(skew_z - _SKEWED_Z + 1, 0, 1) * (needed - needed[::-1])
    )
    share = np.maximum(1 - explained / np.maximum(needed, 1e-9), 0)
    # All of the shift: what could be chance can be a small effect as well.
    moves = design.fit(cores.offsets) - cores.offsets
    added = share * added
    if has_face_parts:
        moves[:, 1], added[:, 1] = 0, added.min(axis=1)
    rival = correction._replace(moves_deg=moves, added_deg2=added)
    return [correction.take(owners), rival.take(owners)]


def _lowest_cell(
    values: np.ndarray, partitions: Sequence[np.ndarray], known: np.ndarray
) -> np.ndarray:
    """Return the members of the cell with the lowest mean."""
    members = [known & (cells == cell) for cells in partitions for cell in np.unique(cells)]
    members = [own for own in members if own.sum() >= _LEAST_IN_CELL]
    return min(members, key=lambda own: values[own].mean(), default=known)


def _shrunk(
    variances: np.ndarray, noise: np.ndarray, partitions: Sequence[np.ndarray], known: np.ndarray
) -> np.ndarray:
    """Narrow each cell's estimates to the spread of their true values (Louis, 1984).

    `noise` is the sampling variance of their `bluntness`. A cell has one ratio of the axes.
    """
    cells = np.unique(np.column_stack([known, *partitions]), axis=0, return_inverse=True)[1]
    logs, ones = np.log(variances + TARGET_DEG2), np.ones(len(cells))
    means = group_means(logs, ones, cells)
    deviations = (logs - means).mean(axis=1)
    spread, noise = (group_means(each, ones, cells) for each in (np.square(deviations), noise))
    kept = np.sqrt(np.maximum(1 - noise / np.maximum(spread, 1e-9), 0))
    # Variances keep their ratio, and not their logarithms their distance.
    shape = group_means(variances, ones, cells)
    tried = np.geomspace(0.02, 50, 60)[:, None, None] * shape
    levels = means.mean(axis=1) + kept * deviations
    above = (bluntness(tried) < levels).sum(axis=0).clip(1, len(tried) - 1)
    low, high = (tried[above - step, np.arange(len(cells))] for step in (1, 0))
    along = (levels - bluntness(low)) / (bluntness(high) - bluntness(low))
    return low + along.clip(0, 1)[:, None] * (high - low)


def _gain(added: np.ndarray, gained: np.ndarray) -> np.ndarray:
    """Return (owners, 2): how far an estimate rises with what is added, among like amounts."""
    level = bluntness(added)
    knots = np.linspace(level.min(), level.max() + 1e-9, 8)
    kernel = np.exp(-0.5 * np.square((knots[:, None] - level) / 0.5))
    gains = (kernel @ gained + 0.07) / (kernel @ added + 0.1)
    return scipy.interpolate.make_interp_spline(knots, gains, k=1)(level).clip(0.3, 1.5)


class _Regression:
    """Least squares of values, (owners, columns), on a design. Only the `known` owners count."""

    def __init__(self, design: np.ndarray, known: np.ndarray) -> None:
        self.known, self._design = known, design - design[known].mean(axis=0)
        self._solver = np.linalg.pinv(self._design[known], rtol=1e-3)

    def fit(self, values: np.ndarray) -> np.ndarray:
        """Return the fitted values less their mean."""
        return self._design @ (self._solver @ values[self.known])

    def squares(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fit's variance over owners, and what it would be by chance (HC2)."""
        known, fitted = self.known, self.fit(values)[self.known]
        leverage = np.vecdot(self._design[known], self._solver.T)
        inflation = leverage / np.maximum(1 - leverage - 1 / known.sum(), 0.1)
        residuals = values[known] - values[known].mean(axis=0) - fitted
        return np.square(fitted).mean(axis=0), inflation @ np.square(residuals) / known.sum()

    def residuals(self, values: np.ndarray) -> np.ndarray:
        return values - values[self.known].mean(axis=0) - self.fit(values)

    def standardised_residuals(self, values: np.ndarray) -> np.ndarray:
        """Scale residuals so that two groups' difference in them has a standard error of 1."""
        return self.residuals(values) / np.maximum(2 * np.sqrt(self.squares(values)[1]), 1e-9)

    def beyond_chance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fit, shrunk by what chance adds, and its size: two groups' distance."""
        squares, by_chance = self.squares(values)
        beyond = np.maximum(squares - by_chance, 0)
        return self.fit(values) * np.sqrt(beyond / np.maximum(squares, 1e-12)), 2 * np.sqrt(beyond)


def _edge_share(
    added: np.ndarray, even: CoreFit, growing: CoreFit, design: _Regression
) -> tuple[float, np.ndarray]:
    """Return how much of the added error must grow towards the edge, as the poorer gaze's does.

    Unless that is clear, it is none. Also returns each owner's influence on the share: values whose
    difference over the design has the same standard error.
    """
    contrast, slopes = design.fit(added.mean(axis=1)) * design.known, even.edge_slopes
    contrast /= max(np.abs(contrast).sum() / 2, 1e-9)
    without, whole = contrast @ slopes, contrast @ growing.edge_slopes
    residuals = design.residuals(slopes)
    se = max(float(np.linalg.norm(contrast * residuals)), 1e-9)
    scale = np.clip(-without / se - _EDGE_Z, 0, 1) / max(whole - without, 2 * se)
    return float(np.clip(-without * scale, 0, 1)), residuals * scale


def _skew_z(
    skews: np.ndarray, offsets: np.ndarray, variances: np.ndarray, design: _Regression
) -> np.ndarray:
    """Return (2,): how clearly, on each axis, the gaze that is wider there is more lopsided.

    Looks to one side also draw the offsets that way, which counts too (Stouffer's method), but
    never for more than the skew itself: a shift alone may be calibration.
    """
    skew_z, shift_z = (
        np.sqrt(squares / np.maximum(by_chance, 1e-12))
        for squares, by_chance in map(design.squares, (skews, offsets))
    )
    agree = np.sign((design.fit(skews) * design.fit(offsets)).sum(axis=0))
    both = (skew_z + _SHIFT_WEIGHT * agree * np.minimum(shift_z, skew_z)) / np.hypot(
        1, _SHIFT_WEIGHT
    )
    lopsided = np.abs(design.fit(skews) + skews[design.known].mean(axis=0))
    is_wider = (lopsided * design.fit(variances - variances[:, ::-1])).sum(axis=0) > 0
    return is_wider * np.maximum(skew_z, both)


def rank_matched(
    variances: np.ndarray, partitions: Sequence[np.ndarray], known: np.ndarray
) -> np.ndarray:
    """Raise `variances`, (owners, 2), until the cells of each partition have the same quantiles.

    Equal means would not do: a few very poor observers cost less than many slightly poor ones.

    >>> variances = np.array([1.0, 3, 1, 2, 2, 2])[:, None].repeat(2, axis=1)
    >>> rank_matched(variances, [np.arange(6) // 3], np.ones(6, bool))[:, 0].tolist()
    [2.0, 3.0, 2.0, 2.0, 2.0, 3.0]
    """
    raised = variances.copy()
    for cells in partitions:
        order = np.argsort(bluntness(raised), kind="stable")
        members = [order[(known & (cells == cell))[order]] for cell in np.unique(cells[known])]
        sources = [raised[own] for own in members if len(own) >= _LEAST_IN_CELL]
        for own, source in product(members, sources):
            raised[own] = np.maximum(raised[own], _resampled(source, len(own)))
    return raised


def _resampled(ascending: np.ndarray, count: int) -> np.ndarray:
    """Return the geometric means of `count` equal parts of each column's distribution."""
    parts = np.log(ascending).repeat(count, axis=0).reshape(count, -1, 2)
    return np.exp(parts.mean(axis=1)).round(9)


def observer_correction(cores: GazeCores, half: np.ndarray) -> ErrorCorrection:
    """Return how to bring everyone to the study's mean scatter, with an `excess` for each half.

    The sharper observers are probed with several errors. Between these, the effect of an observer's
    scatter is interpolated. `half` is 0 or 1 for each of the ticks of `cores`.
    """
    known = cores.known()
    if known.sum() < 2 * _LEAST_IN_CELL:
        return ErrorCorrection.none(len(cores.owners))
    recorded = cores.fit().variances
    gaps = _FIRST_TRY * np.maximum(np.quantile(recorded[known], 0.9, axis=0) - recorded, 0)
    even, growing = (cores.simulated(gaps, None, cores.growing(n), (0, 1)) for n in (0, 1))
    edge = cores.growing(_edge_share(gaps, even, growing, _Regression(gaps, known))[0])
    # The probes are as much wider on one axis as the poorer gaze is.
    level = bluntness(recorded)
    poorer = known & (level >= np.quantile(level[known], 0.75))
    axes = np.maximum(recorded[poorer].mean(axis=0) - np.quantile(recorded[known], 0.25, 0), 0.05)
    axes /= axes.mean()
    probed, knots = cores.response(edge, axes, cores.points()[poorer].mean())
    # Straight lines between the probes would overstate the cost of scatter, which curves.
    spline = scipy.interpolate.make_interp_spline(
        knots, np.eye(len(knots))[:, 1:], bc_type="natural"
    )
    within = level.clip(knots[0], knots[-1])
    slopes = spline(within, 1)
    shares = spline(within) + slopes * np.minimum(level - within, knots[-1] - knots[-2])[:, None]
    # Each half gets its own share of the estimate's noise, or that would pass for a trait.
    first, second = (bluntness(cores.fit(half == number).variances) for number in (0, 1))
    apart = np.where(cores.known(half == 0) & cores.known(half == 1), first - second, 0)
    excess = shares[..., None] + (slopes * apart[:, None])[..., None] * (0.5, -0.5)
    excess = np.where(known[:, None, None], excess - excess[known].mean(axis=0), 0)
    probes = np.multiply.outer(cores.unfitted[:, 0], np.outer(PROBES_DEG2, axes))
    correction = ErrorCorrection.none(len(known))._replace(
        moves_deg=-cores.offsets,
        edge=np.tile(edge, (len(known), 1)),
        probes_deg2=probes,
        probed=probed,
        excess=excess,
    )
    return correction.take(cores.owners)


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

    def disattenuate(self, recorded: "Scores") -> None:
        """Rescale shares of gaze, so that the viewings in `recorded` have their means again.

        Error takes a part of the gaze off an area, and the same part off any difference in it.
        """
        before = recorded.means()
        after = self.among(np.asarray(recorded.exists.any(axis=0))).means()
        ratio = (before.sum(axis=0) + 1) / (np.maximum(after.sum(axis=0), 0) + 1)
        factor = ratio.clip(1, _MOST_ATTENUATION)
        np.multiply(self.values, factor, out=self.values)
        self.subtract((factor * after - before)[:, None])


def corrected_scores(
    score: Callable[[Positions], np.ndarray],
    positions: Positions,
    times_ms: np.ndarray,
    correction: ErrorCorrection,
    draws: int,
    random: np.random.Generator,
) -> Scores:
    """Score `positions`, (times, viewings), which have been moved, on one level of scatter.

    The error is added for real, anew for about every fixation. Blurring the scores in its place
    would match the groups' means but not their spreads, and then permutation fails.
    """
    viewings = positions.x.shape[1]
    elapsed = (times_ms - times_ms[0])[:, None] / FIXATION_MS
    fixations = (elapsed + random.random(viewings)).astype(int) * viewings + np.arange(viewings)

    def scattered(positions: Positions, variances: np.ndarray, draws: int) -> Positions:
        normal = random.standard_normal((draws, fixations.max() + 1, 2), np.float32)
        return positions.moved(np.sqrt(variances, dtype=np.float32) * normal.take(fixations, 1))

    middle = complex(*positions.size_deg) / 2
    squares = np.square(np.abs(positions.degrees() - middle))[..., None]
    growth = correction.edge[:, :1] + correction.edge[:, 1:] * squares
    positions = scattered(positions, correction.added_deg2 * growth, draws)
    scores, few = Scores.of(score(positions)), min(draws, _PROBE_DRAWS)
    before = Scores(scores.values[:few], scores.exists[:few] & correction.probed)
    positions, effects = positions._replace(x=positions.x[:few], y=positions.y[:few]), []
    for probe in correction.probes_deg2.swapaxes(0, 1):
        after = Scores.of(score(scattered(positions, probe * growth, _PROBE_DRAWS)))
        after = after.among(correction.probed)
        both = (before.exists & after.exists).any(axis=(0, 2))
        effects.append((after.means() - before.means()) * both[:, None])
    # A shift that is left in is only a mean of offsets. Giving each observer the linear effect of
    # their own changes no group's mean, but shows the test how unsure that is.
    for axis in np.flatnonzero(correction.stray_deg.any(axis=0)):
        steps = np.outer((0.5, -0.5), np.eye(2)[axis]) * _SLOPE_STEP_DEG
        plus, minus = (Scores.of(score(positions.moved(step))) for step in steps)
        both = (plus.exists & minus.exists).any(axis=(0, 2))
        slopes = (plus.means() - minus.means()) * both[:, None] / _SLOPE_STEP_DEG
        scores.subtract(-correction.stray_deg[:, [axis]].astype(np.float32) * slopes[:, None])
    if effects:
        excess = correction.excess.astype(np.float32).transpose(2, 0, 1)
        scores.subtract(excess @ np.stack(effects, axis=1))
    return scores
