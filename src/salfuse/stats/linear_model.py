"""A linear model of scores over time, in two stages: within each unit, and then between units.

A unit is what was sampled: an observer, or a scene. Its rows are its viewings, or its clips. Every
question is one contrast, whose estimate and test allow for unequal variances and amounts of data.
Arrays have units first and the scores' columns last; in between lie draws and bins, or nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

LEVEL = 0.95
_RIDGE = 1e-9
_LEAST_UNITS = 1.9
"""An estimate that rests on one unit has no spread to be judged by."""
_ALIKE = 0.999
"""Two labellings that correlate so well are the same, but for the units' amounts of data."""


class Sums(NamedTuple):
    """Scores added up by viewing and bin, once for each draw of the added error."""

    counts: np.ndarray
    """(viewings, draws, bins)."""
    totals: np.ndarray
    """(viewings, draws, bins, columns)."""

    def columns(self, chosen: slice) -> "Sums":
        return Sums(self.counts, self.totals[..., chosen])


class Contrast(NamedTuple):
    """Weights on the columns of a model's two designs."""

    within: np.ndarray
    between: np.ndarray
    scale: float = 1.0
    """From its estimate to the user's units, which may be too large or small to compute in."""


class TwoStageDesign(NamedTuple):
    """Both designs start with a constant."""

    units: np.ndarray
    """The unit of each row."""
    within: np.ndarray
    """(rows, columns)."""
    between: np.ndarray
    """(units, columns)."""
    strata: np.ndarray
    """(units,): labels are traded only within these."""


class Responses(NamedTuple):
    """Each unit's own value of a contrast."""

    values: np.ndarray
    """(units, ..., columns)."""
    weights: np.ndarray
    """(units, ...): 1 for a unit with the usual amount of data or more, and 0 without any."""

    def without(self, units: Iterable[int]) -> "Responses":
        weights = self.weights.copy()
        weights[list(units)] = 0
        return Responses(self.values, weights)


class UnitSums(NamedTuple):
    """The normal equations of each unit's regression on the design within it."""

    gram: np.ndarray
    """(units, draws, bins, design columns, design columns)."""
    cross: np.ndarray
    """(units, draws, bins, design columns, score columns)."""

    @classmethod
    def of(
        cls, model: TwoStageDesign, clips: Iterable[tuple[np.ndarray, Sums]], bins: int
    ) -> "UnitSums":
        """Add up the sums of clips, each with the model's rows that its viewings are."""
        clips, units, size = list(clips), len(model.between), model.within.shape[1]
        _, draws, _, columns = clips[0][1].totals.shape
        gram = np.zeros((units, draws, bins, size, size), np.float32)
        cross = np.zeros((units, draws, bins, size, columns), np.float32)
        for rows, sums in clips:
            own = model.within[rows].astype(np.float32)
            seen, unit = np.unique(model.units[rows], return_inverse=True)
            gather = csr_array((np.ones(len(rows), np.float32), (unit, np.arange(len(rows)))))
            column = own[:, None, None, :, None]
            products = (
                sums.counts[..., None, None] * column * column.mT,
                column * sums.totals[..., None, :],
            )
            for total, each in zip((gram, cross), products, strict=True):
                added = gather @ each.reshape(len(rows), -1)
                total[seen, :, : each.shape[2]] += added.reshape(-1, *each.shape[1:])
        return cls(gram, cross)

    def during(self, *stretches: slice) -> "UnitSums":
        """Join each stretch of bins into one; without any, all the bins."""
        stretches = stretches or (slice(None),)
        joined = ([each[:, :, bins].sum(axis=2) for bins in stretches] for each in self)
        return UnitSums(*(np.stack(each, axis=2) for each in joined))

    def smoothed(self, baseline: int = 0) -> "UnitSums":
        """Add to each bin its two neighbours, but keep the first `baseline` bins apart."""
        found = UnitSums(*(each.copy() for each in self))
        for total, own in zip(found, self, strict=True):
            for side in (np.s_[:, :, :baseline], np.s_[:, :, baseline:]):
                total[side][:, :, 1:] += own[side][:, :, :-1]
                total[side][:, :, :-1] += own[side][:, :, 1:]
        return found

    def responses(self, within: np.ndarray) -> Responses:
        if len(within) == 1:
            solved = 1 / (self.gram[..., 0] + np.float32(_RIDGE))
        else:
            gram = self.gram.astype(float)
            ridge = 1e-6 * np.trace(gram, axis1=-2, axis2=-1)[..., None, None] + _RIDGE
            solved = np.linalg.inv(gram + ridge * np.eye(len(within))) @ within
            # What a unit's data leave open comes out about as large as the ridge allows.
            solved[solved @ within * ridge[..., 0, 0] > 1e-3 * within @ within] = (
                1 / _RIDGE * within
            )
        points = (1 / (solved @ within)).astype(np.float32)
        points[points < 1e-4 / (within @ within)] = 0
        values = (
            (solved.astype(np.float32)[..., None, :] @ self.cross)[..., 0, :]
            if len(within) > 1
            else solved * self.cross[..., 0, :]
        )
        # People differ, so past the usual amount more of one's data adds little.
        usual = points.sum(axis=0) / np.maximum((points > 0).sum(axis=0), 1)
        weights = np.minimum(points / np.maximum(usual, 1e-30), 1)
        return Responses(np.where(points[..., None] > 0, values, 0), weights)


class Estimates(NamedTuple):
    """Arrays (..., columns), NaN where the data do not give the contrast."""

    value: np.ndarray
    error: np.ndarray
    freedom: np.ndarray

    @property
    def reach(self) -> np.ndarray:
        """Half the width of the 95% interval."""
        return stdtrit(self.freedom, (1 + LEVEL) / 2) * self.error

    def p(self, sign: np.ndarray | float) -> np.ndarray:
        """Return the two-sided p of estimates that have this sign, and 1 for the others."""
        t = sign * self.value / np.maximum(self.error, 1e-200)
        return np.minimum(2 * stdtr(self.freedom, -t), 1)


def clip_effects(seen: np.ndarray) -> np.ndarray:
    """Return what solves a fit of one effect for each observer and each clip, for the clips.

    `seen` has the weights, (observers, clips). The result, (clips, clips), is to be multiplied by
    each clip's weighted sum of values, from which their observers' means have been taken.
    """
    shared = seen.T @ (seen / seen.sum(axis=1, keepdims=True))
    spread, axes = np.linalg.eigh(np.diag(seen.sum(axis=0)) - shared)
    known = spread > 1e-9 * seen.sum(axis=0).max()
    return (axes[:, known] / spread[known]) @ axes[:, known].T


def _fit(responses: Responses, design: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return weights (..., units), residuals (..., units, columns) and the inverses of XᵀWX."""
    values = np.moveaxis(responses.values, 0, -2)
    weights, size = np.moveaxis(responses.weights, 0, -1), design.shape[1]
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    gram = (weights @ products).reshape(*weights.shape[:-1], size, size)
    inverse = np.linalg.inv(gram + _RIDGE * np.eye(size))
    coefficients = inverse @ (design.T @ (weights[..., None] * values))
    return weights, values - design @ coefficients, inverse


def residuals(responses: Responses, model: TwoStageDesign) -> Responses:
    """Return what the model leaves, scaled back up to the size of the errors."""
    units, columns = model.between.shape
    left = np.moveaxis(_fit(responses, model.between)[1], -2, 0)
    return Responses(left * np.sqrt(units / (units - columns)), responses.weights)


def estimate(responses: Responses, model: TwoStageDesign, between: np.ndarray) -> Estimates:
    """Fit by weighted least squares, with MacKinnon and White's HC2 standard errors."""
    design = model.between
    weights, left, inverse = _fit(responses, design)
    influence = weights * (inverse @ between @ design.T)
    leverage = weights * np.vecdot(design @ inverse, design)
    value = (influence[..., None, :] @ np.moveaxis(responses.values, 0, -2))[..., 0, :]
    shares = np.square(influence)
    variance = ((shares / np.maximum(1 - leverage, 1e-6))[..., None, :] @ left**2)[..., 0, :]
    # How many units the estimate rests on, were they all as influential.
    units = shares.sum(axis=-1) ** 2 / np.maximum(np.square(shares).sum(axis=-1), 1e-300)
    given = (np.abs(influence @ design - between).max(axis=-1) < 1e-3) & (units > _LEAST_UNITS)
    freedom = np.minimum(units - 1, (weights > 0).sum(axis=-1) - design.shape[1])
    unknown = np.where(given & (freedom > 0), 0, np.nan)[..., None]
    return Estimates(value + unknown, np.sqrt(variance) + unknown, freedom[..., None] + unknown)


class Permutations(NamedTuple):
    """Versions of a study that are as likely as the real one if a contrast is 0."""

    orders: np.ndarray
    """(versions, units)."""
    signs: np.ndarray

    @classmethod
    def drawn(
        cls, model: TwoStageDesign, count: int, random: np.random.Generator
    ) -> "Permutations":
        by_stratum = np.argsort(model.strata, kind="stable")
        shuffled = np.argsort(model.strata + random.random((count, len(by_stratum))), axis=1)
        return cls(shuffled[:, np.argsort(by_stratum)], random.choice([-1, 1], shuffled.shape))


class ScoreTest:
    """The z of a contrast in any version of the study (Freedman and Lane, 1983).

    The other columns of the design are fitted and removed first. The z is the residuals' product
    with what is left of the contrast's column, over a standard error that allows each unit its own
    variance. Taking that from these residuals, and not from the full model's as Welch's t does,
    keeps a few people who all happen to agree from giving a huge z.
    """

    def __init__(self, responses: Responses, model: TwoStageDesign, between: np.ndarray) -> None:
        design, units = model.between, len(model.between)
        weights, left, _ = _fit(responses, design @ null_space(between[None]))
        self.terms = np.moveaxis(weights[..., None] * left, -2, 0).astype(np.float32)
        """(units, ..., columns): the weighted residuals."""
        overall = responses.weights.reshape(units, -1).mean(axis=1)
        column = design @ np.linalg.pinv((design.T * overall) @ design) @ between
        self.column = (column / max(np.abs(column).max(), 1e-30)).astype(np.float32)
        self._is_mean, self._weights = bool(between[0]), overall

    def z(self) -> np.ndarray:
        return _z(self.column[None], self.terms)[0]

    def null(self, versions: Permutations) -> Iterable[np.ndarray]:
        """Yield z, (versions, ...), in batches. The versions are shared out among the draws."""
        columns, draws = self._columns(versions), self.terms.shape[1]
        batches = draws * -(-len(columns) * self.terms[0].size // (draws**2 * 10**6))
        for index, batch in enumerate(np.array_split(columns.astype(np.float32), batches)):
            yield _z(batch, self.terms[:, index % draws])

    def least_p(self, versions: Permutations) -> float:
        """Return the p of a boundless effect: the share of versions that are the study again."""
        own, columns = self.column * self._weights, self._columns(versions) * self._weights
        lengths = np.linalg.norm(columns, axis=1) * np.linalg.norm(own)
        return (1 + int((np.abs(columns @ own) >= _ALIKE * lengths).sum())) / (1 + len(columns))

    def _columns(self, versions: Permutations) -> np.ndarray:
        # A mean over units, such as that of a difference within each, cannot be relabelled.
        return self.column * versions.signs if self._is_mean else self.column[versions.orders]


def _z(columns: np.ndarray, terms: np.ndarray) -> np.ndarray:
    flat = terms.reshape(len(terms), -1)
    # The floor keeps the rounding noise of scores that never vary from counting.
    z = columns @ flat / np.sqrt(np.square(columns) @ np.square(flat) + np.float32(1e-10))
    return z.reshape(len(columns), *terms.shape[1:])
