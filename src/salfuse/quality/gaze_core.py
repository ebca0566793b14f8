"""Each observer's offset and scatter, from the core of their gaze: the part that others share.

Tracking error moves and widens all of an observer's fixations. Behaviour moves some of them, and
leaves the rest where they were. So their points are fitted, by EM, as a mixture of other people's
points under three blurs: a core, a near surround and a far one. The core's displacement is the
offset, found as in mean shift (Fukunaga and Hostetler, 1975), and its width is the scatter.

Pairs of numbers are (across, down). Offsets are in degrees, and variances in deg².
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # which loads `interpolate` on first use: `run` does without it

from salfuse._utils.compiled import inlined, vectorised
from salfuse.quality.clip_gaze import ClipGaze
from salfuse.quality.spatial_error import squared_jitters

MOST_ERROR_DEG = 3.0
TARGET_DEG2 = 0.5
"""Scores fall about linearly with the logarithm of a core's variance plus this."""
PROBES_DEG2 = (0.4, 1.6, 6.4)
EVEN = np.array([1.0, 0.0])
"""The `edge` of an error that is the same all over the picture."""
_LEAST_DEG2, _SACCADE_DEG = 0.04, 1.0
_CORE_GAIN = 0.75
"""A core widens by about this share of an error's variance."""
_SURROUNDS_DEG2 = (4.0, 20.0)
_PRIOR_SHARES = np.array([0.7, 0.1, 0.2])
_PRIOR_WEIGHT = 1.5
"""The prior on the three shares counts as so many times an observer's points. Without it, a wide
core could not be told from its surrounds."""
_PRIOR_POINTS, _PRIOR_OFFSET_DEG2 = 1.0, 1.0
"""It holds the estimates of those with hardly any gaze, and must hold no others: poor tracking
that is shrunk away is left uncorrected."""
_ANNEALED_DEG2 = np.geomspace(4, 0.25, 6)
_KERNEL_FACTOR = 3.0
"""A kernel no wider than the scatter would follow chance clumps of a few fixations."""
_STEPS, _OVER_RELAXATION = 10, 1.7
_PARTNERS, _MOST_TICKS, _LEAST_POINTS = 24, 600, 5


class CoreFit(NamedTuple):
    """All have a row for each owner."""

    variances: np.ndarray
    """(owners, 2): the width of the core."""
    skews: np.ndarray
    """(owners, 2): how far the near surround lies to one side, times its share. Error has none."""
    edge_slopes: np.ndarray
    """How the core widens towards the picture's edge, in arbitrary units."""


class _Points(NamedTuple):
    place: np.ndarray
    """(points, 2), in degrees from the picture's middle."""
    time: np.ndarray
    """Ascending, and numbered through all clips."""
    owner: np.ndarray
    observer: np.ndarray
    fixation: np.ndarray
    corner: np.ndarray
    """(points, 2): half the picture's size."""


class _Sums(NamedTuple):
    """Totals for each owner, weighted by the points' responsibilities."""

    counts: np.ndarray
    """(owners, 3): in the core and its two surrounds."""
    steps: np.ndarray
    """(owners, 2): of the steps from others' points, in the core."""
    squares: np.ndarray
    near_steps: np.ndarray
    by_eccentricity: np.ndarray
    """(owners, 2): the core's counts and its standardised squares, times squared eccentricity."""


class GazeCores:
    """A sample of a study's gaze. Viewings with one number in `owners` are fitted together."""

    def __init__(
        self, clips: Sequence[ClipGaze], owners: np.ndarray, lags_ms: np.ndarray, seed: int
    ) -> None:
        self.owners, self._size, self._seed = owners, owners.max() + 1, seed
        ticks = sum(len(clip.ticks_ms) * len(clip.viewings) for clip in clips)
        stride = -(-ticks // (_MOST_TICKS * self._size))
        self.ticks_ms = [clip.ticks_ms[::stride] for clip in clips]
        """The times of each clip that are in the sample."""
        self._all, self._jitters = _sampled(clips, owners, lags_ms, stride), _jitters(clips, owners)
        self._counts = np.bincount(self._all.time, minlength=sum(map(len, self.ticks_ms)))
        lots = np.random.default_rng(seed).random(len(self._all.time))
        self._partners = self._chosen(lots, self._counts)
        self.offsets = self._offsets(np.zeros((self._size, 2)), _ANNEALED_DEG2)
        """(owners, 2): how far the gaze lies from where the others' does."""
        rough = self._fitted(self._all, _STEPS // 2).variances
        # Poorly tracked partners would hide how sharp the others are.
        ranks = np.log(rough).sum(axis=1).argsort().argsort() / self._size
        sharper = np.maximum(ranks, 0.49)[self._all.owner] + 0.01 * lots / self._size
        self._partners = self._chosen(sharper, np.maximum(self._counts // 2, 4))
        kernels = np.maximum(_KERNEL_FACTOR * rough, _ANNEALED_DEG2[-1])
        self.offsets = self._offsets(self.offsets, [kernels] * (_STEPS // 2))

    def fit(self, kept: np.ndarray | None = None) -> CoreFit:
        """Fit the gaze without its offsets. `kept` chooses among all of `ticks_ms`."""
        if kept is None or kept.all():
            return self._whole
        return self._fitted(_taken(self._all, kept[self._all.time]), _STEPS)

    def simulated(
        self,
        added_deg2: np.ndarray | float,
        kept: np.ndarray | None = None,
        edge: np.ndarray = EVEN,
        draws: Iterable[int] = (0,),
        most_points: float = np.inf,
    ) -> CoreFit:
        """Fit the gaze with random error of `added_deg2`, (owners, 2), and average over draws.

        A few dozen fixations give a biased estimate. This has the same bias, because the error
        lasts as long as the study's own does: a fixation or, as far as it is jitter, a frame.
        The bias grows as gaze is lost, so whole fixations are dropped down to about `most_points`.
        """
        points, fits = self._all, []
        shares = (most_points / np.maximum(self.points(kept), 1))[points.owner]
        growth = edge[0] + edge[1] * np.vecdot(points.place, points.place)[:, None]
        variances = growth * np.broadcast_to(added_deg2, (self._size, 2)).take(points.owner, axis=0)
        for draw in draws:
            random = np.random.default_rng([self._seed, draw])
            lasting, brief = random.standard_normal((2, len(growth), 2), np.float32)
            noise = np.sqrt(1 - self._jitter_share) * lasting.take(points.fixation, axis=0)
            noise += np.sqrt(self._jitter_share) * brief
            places = (points.place + noise * np.sqrt(variances)).astype(np.float32)
            used = (np.abs(places) <= points.corner).all(axis=1)  # off the picture, gaze is lost
            used &= random.random(len(growth))[points.fixation] < shares
            used &= True if kept is None else kept[points.time]
            fit = self._fitted(_taken(points._replace(place=places), used), _STEPS)
            fits.append(fit._replace(variances=np.log(fit.variances + TARGET_DEG2)))
        mean = CoreFit(*(np.mean(each, axis=0) for each in zip(*fits, strict=True)))
        return mean._replace(variances=np.exp(mean.variances) - TARGET_DEG2)

    @cached_property
    def unfitted(self) -> np.ndarray:
        """(owners, 1): the share of an error's variance that fitting the offset leaves in the gaze.

        The mean of n fixations takes 1 / n of it, and error that is added later must do without.
        """
        lengths = np.bincount(self._all.fixation)[self._all.fixation]
        points, squares = (np.bincount(self._all.owner, w, self._size) for w in (None, lengths))
        in_core = _PRIOR_SHARES[0] * points**2 / np.maximum(squares, 1)
        return 1 - (1 - self._jitter_share) / np.maximum(in_core, 4)[:, None]

    def growing(self, share: float) -> np.ndarray:
        """Return an `edge`: a and b of a + b eccentricity², of mean 1, with this share in b."""
        mean_deg2 = np.square(self._all.place).sum() / max(len(self._all.place), 1)
        return np.array([1 - share, share / max(mean_deg2, 1)])

    def response(
        self, edge: np.ndarray = EVEN, axes: np.ndarray | float = 1.0, most_points: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each owner is of the sharper half, and these ones' mean `bluntness`.

        That is as they are, and then with each of `PROBES_DEG2` times `axes` added. It rises.
        """
        level, known = bluntness(self._whole.variances), self.known()
        sharper = known & (level <= np.median(level[known] if known.any() else 0))
        probed = (
            self.simulated(n * axes, None, edge, range(4), most_points).variances
            for n in PROBES_DEG2
        )
        knots = np.array([level, *map(bluntness, probed)]) @ sharper / max(sharper.sum(), 1)
        return sharper, knots[0] + np.append(0, np.maximum(np.diff(knots), 0.05).cumsum())

    @cached_property
    def _whole(self) -> CoreFit:
        return self._fitted(self._all, _STEPS)

    @cached_property
    def _jitter_share(self) -> float:
        """Of the scatter in which the observers differ."""
        variances = self._whole.variances.mean(axis=1)
        deviations = variances - variances.mean()
        slope = deviations @ self._jitters / max(deviations @ deviations, 1e-9)
        return float(np.clip(_CORE_GAIN * slope, 0, 1))

    def _fitted(self, points: _Points, steps: int) -> CoreFit:
        """Every fit takes the same steps from the same start, so that their results compare."""
        variances, shares = np.full((self._size, 2), 0.5), np.tile(_PRIOR_SHARES, (self._size, 1))
        reference, offsets = self._reference(self.offsets), self.offsets
        for _ in range(steps):
            sums = _sums(points, offsets, reference, variances, shares)
            # Fitting an offset narrows the core by itself, so each fit must do it anew.
            offsets = _mean_shifted(offsets, sums, variances)
            in_core, total = sums.counts[:, :1], sums.counts.sum(axis=1, keepdims=True)
            standardised = (sums.squares / variances).sum(axis=1) / 2
            usual = np.exp(np.log(variances).mean(axis=0))
            fitted = (sums.squares + _PRIOR_POINTS * usual) / (in_core + _PRIOR_POINTS)
            variances *= (fitted / variances) ** _OVER_RELAXATION
            variances = variances.clip(_LEAST_DEG2, MOST_ERROR_DEG**2)
            shares = sums.counts + (_PRIOR_WEIGHT * total + _PRIOR_POINTS) * _PRIOR_SHARES
            shares /= shares.sum(axis=1, keepdims=True)
        plain, weighted = sums.by_eccentricity.T
        slopes = weighted - plain * standardised / np.maximum(in_core[:, 0], 1e-9)
        total = np.maximum(total, 1)
        return CoreFit(variances, sums.near_steps / total, slopes / total[:, 0])

    def points(self, kept: np.ndarray | None = None) -> np.ndarray:
        """Return (owners,): how many of their points have another observer's beside them."""
        used = self._accompanied if kept is None else self._accompanied & kept[self._all.time]
        return np.bincount(self._all.owner, used, self._size)

    def known(self, kept: np.ndarray | None = None) -> np.ndarray:
        return self.points(kept) >= _LEAST_POINTS

    def estimates(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets, and (owners,): the variance beyond the sharper half's; or NaN."""
        knots, level = self.response()[1], bluntness(self._whole.variances)
        added = np.log(np.append(0, PROBES_DEG2) + TARGET_DEG2)
        errors = (
            np.exp(scipy.interpolate.make_interp_spline(knots, added, k=1)(level)) - TARGET_DEG2
        )
        unknown = np.where(self.known(), 0, np.nan)
        return self.offsets + unknown[:, None], errors + unknown

    @cached_property
    def _accompanied(self) -> np.ndarray:
        observers = self._reference(self.offsets)[1][self._all.time]
        return ((observers >= 0) & (observers != self._all.observer[:, None])).any(axis=1)

    def _chosen(self, keys: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Return (times, `_PARTNERS`): each time's points with the least `keys`, and then -1."""
        order, slots = np.argsort(self._all.time + keys), np.arange(_PARTNERS)
        places = (np.cumsum(self._counts) - self._counts)[:, None] + slots
        exists = slots < np.minimum(most, self._counts)[:, None]
        return np.where(exists, np.append(order, -1)[np.minimum(places, len(order))], -1)

    def _offsets(self, offsets: np.ndarray, kernels_deg2: Iterable[np.ndarray]) -> np.ndarray:
        shares = np.tile(_PRIOR_SHARES, (self._size, 1))
        for kernel in kernels_deg2:
            kernel, reference = kernel + np.zeros_like(offsets), self._reference(offsets)
            sums = _sums(self._all, offsets, reference, kernel, shares)
            offsets = _mean_shifted(offsets, sums, kernel)
            if (
                known := sums.counts[:, 0] > 0
            ).any():  # only differences between people can be seen
                offsets[known] -= np.median(offsets[known], axis=0)
        return offsets

    def _reference(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the partners' places, (2, times, partners), and their observers or -1."""
        places = self._all.place - offsets.astype(np.float32).take(self._all.owner, axis=0)
        places = np.vstack([places, np.zeros(2, np.float32)]).T
        observers = np.append(self._all.observer, np.int32(-1))
        return places.take(self._partners, axis=1), observers.take(self._partners)


def bluntness(variances: np.ndarray) -> np.ndarray:
    """Reduce (..., 2) to one number, in which the cost of scatter is about linear."""
    return np.log(variances + TARGET_DEG2).mean(axis=-1)


def _sampled(
    clips: Sequence[ClipGaze], owners: np.ndarray, lags_ms: np.ndarray, stride: int
) -> _Points:
    pieces, times, fixations = [], 0, 0
    for clip in clips:
        points = clip.at(clip.ticks_ms, lags_ms[clip.viewings]).degrees()
        begins = ~(np.abs(np.diff(points, axis=0, prepend=np.nan)) < _SACCADE_DEG)
        points, numbers = points[::stride], begins.T.cumsum().reshape(begins.T.shape).T[::stride]
        time, column = np.nonzero(np.isfinite(points))
        corner = np.tile(np.array(clip.positions.size_deg, np.float32) / 2, (len(time), 1))
        place = points[time, column, None].view(np.float32) - corner
        who = owners[clip.viewings][column], clip.observers[column].astype(np.int32)
        fixation = fixations + np.unique(numbers[time, column], return_inverse=True)[1]
        pieces.append((place, times + time, *who, fixation, corner))
        times, fixations = times + len(points), fixation.max(initial=fixations - 1) + 1
    return _Points(*map(np.concatenate, zip(*pieces, strict=True)))


def _jitters(clips: Sequence[ClipGaze], owners: np.ndarray) -> np.ndarray:
    """Return (owners,): the variance of the noise between frames, on each axis."""
    squares = np.full(len(owners), np.nan)
    for clip in clips:
        squares[clip.viewings] = squared_jitters(clip.positions.degrees())
    known = np.isfinite(squares)
    totals, counts = (np.bincount(owners, each) for each in (np.nan_to_num(squares), known))
    return totals / np.maximum(2 * counts, 1)


def _mean_shifted(offsets: np.ndarray, sums: _Sums, kernels_deg2: np.ndarray) -> np.ndarray:
    prior = _PRIOR_POINTS * kernels_deg2 / _PRIOR_OFFSET_DEG2
    return offsets + 1.3 * (sums.steps - prior * offsets) / (sums.counts[:, :1] + prior)


def _taken(points: _Points, used: np.ndarray) -> _Points:
    return _Points(*(each.compress(used, axis=0) for each in points))


def _sums(
    points: _Points,
    offsets: np.ndarray,
    reference: tuple[np.ndarray, np.ndarray],
    variances: np.ndarray,
    shares: np.ndarray,
) -> _Sums:
    blurs = variances[:, None] + np.append(0, _SURROUNDS_DEG2)[:, None]
    heights, scales = shares / np.sqrt(blurs.prod(axis=2)), (0.5 / blurs).astype(np.float32)
    sums, offsets = np.zeros((len(shares), 11)), offsets.astype(np.float32)
    _add_responsibilities(*points[:4], offsets, *reference, scales, heights, sums)
    return _Sums(sums[:, :3], sums[:, 3:5], sums[:, 5:7], sums[:, 7:9], sums[:, 9:])


@inlined
def _bell(exponent: np.float32) -> np.float32:
    """Return about exp(-exponent), by operations that the processor does eight at a time."""
    value = max(np.float32(1) - exponent * np.float32(1 / 32), np.float32(0.2))
    value *= value
    value *= value
    value *= value
    value *= value
    return value * value


@vectorised
def _add_responsibilities(
    points: np.ndarray,
    times: np.ndarray,
    owners: np.ndarray,
    observers: np.ndarray,
    offsets: np.ndarray,
    partners: np.ndarray,
    partner_observers: np.ndarray,
    scales: np.ndarray,
    heights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The E step. `scales` are (owners, 3, 2), halves of the precisions of the three blurs."""
    for point in range(len(points)):
        time, owner, observer = times[point], owners[point], observers[point]
        x, y = points[point, 0] - offsets[owner, 0], points[point, 1] - offsets[owner, 1]
        core_x, near_x, far_x = scales[owner, 0, 0], scales[owner, 1, 0], scales[owner, 2, 0]
        core_y, near_y, far_y = scales[owner, 0, 1], scales[owner, 1, 1], scales[owner, 2, 1]
        core = near = far = step_x = step_y = square_x = square_y = near_dx = near_dy = np.float32(
            0
        )
        for slot in range(np.uint64(partners.shape[2])):
            other = partner_observers[time, slot]
            counts = np.float32((other >= 0) & (other != observer))
            dx, dy = x - partners[0, time, slot], y - partners[1, time, slot]
            kernel = counts * _bell(core_x * dx * dx + core_y * dy * dy)
            core += kernel
            wider = counts * _bell(near_x * dx * dx + near_y * dy * dy)
            near += wider
            near_dx += wider * dx
            near_dy += wider * dy
            far += counts * (_bell(far_x * dx * dx + far_y * dy * dy) + np.float32(0.01))
            step_x += kernel * dx
            step_y += kernel * dy
            square_x += kernel * dx * dx
            square_y += kernel * dy * dy
        if far > 0:
            total = heights[owner, 0] * core + heights[owner, 1] * near + heights[owner, 2] * far
            scale = heights[owner, 0] / total
            sums[owner, 0] += scale * core
            sums[owner, 1] += heights[owner, 1] * near / total
            sums[owner, 2] += heights[owner, 2] * far / total
            sums[owner, 3] += scale * step_x
            sums[owner, 4] += scale * step_y
            sums[owner, 5] += scale * square_x
            sums[owner, 6] += scale * square_y
            sums[owner, 7] += heights[owner, 1] * near_dx / total
            sums[owner, 8] += heights[owner, 1] * near_dy / total
            sums[owner, 9] += scale * (x * x + y * y) * core
            sums[owner, 10] += scale * (x * x + y * y) * (core_x * square_x + core_y * square_y)
