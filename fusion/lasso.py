"""Weights per frame by the Lasso, with the BIC choosing among the knots of its exact path.

Frames are reduced to their moments, each is fitted from those alone, and the solver comes last.
"""

from typing import Literal, NamedTuple

import numpy as np

from salfuse._utils.compiled import inlined, unchecked, vectorised
from salfuse.fusion.grid import Grid, Points
from salfuse.stats.means import ratio

Convention = Literal["shares", "paper", "least_squares"]


class Moments(NamedTuple):
    """Centred sums of products, in float64: all that least squares needs to know about frames."""

    gram: np.ndarray
    """(sets of maps, maps, maps). An absent or constant map has a row of zeros."""
    rows: np.ndarray
    """(frames,): which set of maps each frame uses."""
    cross: np.ndarray
    """(frames, maps): the maps with the gaze density."""
    total: np.ndarray
    """(frames,): the gaze density with itself."""

    def without(self, maps: np.ndarray | list[int]) -> "Moments":
        """Return the moments as they would be with these maps absent."""
        gram, cross = self.gram.copy(), self.cross.copy()
        gram[:, maps] = gram[:, :, maps] = cross[:, maps] = 0
        return self._replace(gram=gram, cross=cross)

    def of_maps(self, maps: np.ndarray) -> "Moments":
        gram = self.gram.take(maps, 1).take(maps, 2)
        return self._replace(gram=gram, cross=self.cross.take(maps, 1))

    def explained(self, weights: np.ndarray) -> np.ndarray:
        """Return the share of each frame's variance that `weights` (frames, maps) explain."""
        fitted = np.matvec(self.gram[self.rows], weights)
        return ratio(np.vecdot(weights, 2 * self.cross - fitted), self.total)


class LassoFit(NamedTuple):
    shares: np.ndarray
    """(frames, maps + 1), non-negative with sum 1. The last column is the uniform map's."""
    coefficients: np.ndarray
    """(frames, maps): the chosen knot, on the scale of the maps given. 0 means not selected."""

    def fitted(self, convention: Convention) -> np.ndarray:
        """Return the weights, (frames, maps), whose sum of maps is the model of the gaze."""
        return np.nan_to_num(self.shares[:, :-1]) if convention == "shares" else self.coefficients


def moments(maps: np.ndarray, rows: np.ndarray, densities: np.ndarray) -> Moments:
    """Reduce float32 `maps` (sets, maps, cells) and `densities` (frames, cells) to their moments.

    Frame f is explained by `maps[rows[f]]`; `rows` ascends.
    """
    frames, count = len(densities), maps.shape[1]
    found = Moments(
        np.zeros((len(maps), count, count)), rows, np.empty((frames, count)), np.empty(frames)
    )
    _accumulate(np.ascontiguousarray(maps), densities, *found)
    return found


def point_products(maps: np.ndarray, rows: np.ndarray, grid: Grid, points: Points) -> np.ndarray:
    """Return (points, maps): each point's own `Moments.cross`, whose mean is any group's.

    The blur is symmetric, so a map's product with a blurred point is the blurred map at that point.
    """
    centred = grid.blur(maps - maps.mean(axis=2, keepdims=True))
    return centred[rows[points.frame], :, points.cells]


def fit_lasso(
    data: Moments, sample_sizes: np.ndarray, convention: Convention = "shares"
) -> LassoFit:
    """Fit every frame's density with standardised maps, all of which must sum to 1.

    The knot of least RSS / σ² + df ln n is kept, where n is the frame's entry in `sample_sizes`,
    df counts the non-zero coefficients, and σ² is the least-squares RSS over n - maps - 1.

    - `shares`: the non-negative path. Its coefficients are scaled to sum 1, for want of a refit.
    - `paper`: the signed path. Positive coefficients are scaled to sum 1, with no refit.
    - `least_squares`: no selection. The uniform map takes the intercept; then as `paper`.
    """
    frames, count = data.cross.shape
    fit = LassoFit(np.zeros((frames, count + 1)), np.empty((frames, count)))
    select, positive = convention != "least_squares", convention == "shares"
    _fit_frames(*data, np.asarray(sample_sizes, np.float64), select, positive, fit.coefficients)
    fit.shares[:, :-1] = np.maximum(fit.coefficients, 0)
    intercept = 1 - fit.coefficients.sum(axis=1)
    fit.shares[:, -1] = ~fit.shares.any(axis=1) if select else np.maximum(intercept, 0)
    fit.shares[:] /= fit.shares.sum(axis=1, keepdims=True)
    return fit


@inlined
def _centre(values: np.ndarray, centred: np.ndarray) -> float:
    """Write `values` less their mean; return the sum of squares, or 0 for rounding noise."""
    mean, squares = 0.0, 0.0
    for cell in range(len(values)):
        mean += np.float64(values[cell])
    mean /= len(values)
    for cell in range(len(values)):
        centred[cell] = values[cell] - mean
        squares += centred[cell] * centred[cell]
    return squares if squares > 1e-11 * mean * mean * len(values) else 0.0


@inlined
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for cell in range(len(first)):
        total += first[cell] * second[cell]
    return total


@vectorised
def _accumulate(
    maps: np.ndarray,
    densities: np.ndarray,
    gram: np.ndarray,
    rows: np.ndarray,
    cross: np.ndarray,
    total: np.ndarray,
) -> None:
    _, count, cells = maps.shape
    design, target = np.empty((count, cells)), np.empty(cells)
    for frame in range(len(rows)):
        row = rows[frame]
        if frame == 0 or row != rows[frame - 1]:
            for one in range(count):
                gram[row, one, one] = _centre(maps[row, one], design[one])
                for other in range(one):
                    if gram[row, one, one] > 0 and gram[row, other, other] > 0:
                        product = _dot(design[one], design[other])
                        gram[row, one, other] = gram[row, other, one] = product
        total[frame] = _centre(densities[frame], target)
        for one in range(count):
            cross[frame, one] = _dot(design[one], target) if gram[row, one, one] > 0 else 0.0


@unchecked
def _residual(gram: np.ndarray, cross: np.ndarray, total: float, weights: np.ndarray) -> float:
    for one in range(len(cross)):
        if weights[one] != 0:
            total -= 2 * weights[one] * cross[one]
            for other in range(len(cross)):
                total += weights[one] * gram[one, other] * weights[other]
    return total


@unchecked
def _select(
    gram: np.ndarray,
    cross: np.ndarray,
    total: float,
    sample_size: float,
    positive: bool,
    coefficients: np.ndarray,
) -> None:
    count, present = len(cross), 0
    scale, target, design = np.zeros(count), np.empty(count), np.empty((count, count))
    for one in range(count):
        if gram[one, one] > 0:
            scale[one] = 1 / np.sqrt(gram[one, one])
            present += 1
        target[one] = cross[one] * scale[one]
        for other in range(one + 1):
            design[one, other] = design[other, one] = gram[one, other] * scale[one] * scale[other]
    unexplained = _residual(design, target, total, least_squares(design, target))
    noise = max(unexplained, 1e-12 * total, 1e-300) / max(sample_size - present - 1, 1.0)
    penalty = noise * np.log(max(sample_size, 2.0))
    knots = lasso_path(design, target, positive)
    best, least = 0, np.inf
    for knot in range(len(knots)):
        criterion = _residual(design, target, total, knots[knot])
        for one in range(count):
            if knots[knot, one] != 0:
                criterion += penalty
        if criterion < least:
            best, least = knot, criterion
    for one in range(count):
        coefficients[one] = knots[best, one] * scale[one]


@unchecked
def _fit_frames(
    gram: np.ndarray,
    rows: np.ndarray,
    cross: np.ndarray,
    total: np.ndarray,
    sample_sizes: np.ndarray,
    select: bool,
    positive: bool,
    coefficients: np.ndarray,
) -> None:
    for frame in range(len(rows)):
        design, target, fitted = gram[rows[frame]], cross[frame], coefficients[frame]
        if select:
            _select(design, target, total[frame], sample_sizes[frame], positive, fitted)
        else:
            solution = least_squares(design, target)
            for one in range(len(solution)):
                fitted[one] = solution[one]


# A map whose unexplained share of variance is below this is a combination of the others.
_COLLINEAR = 1e-10


@unchecked
def _extend(gram: np.ndarray, factor: np.ndarray, active: np.ndarray, size: int, new: int) -> bool:
    """Add variable `new` to the Cholesky factor of the first `size` active ones, if independent."""
    rest = gram[new, new]
    for row in range(size):
        value = gram[new, active[row]]
        for column in range(row):
            value -= factor[size, column] * factor[row, column]
        factor[size, row] = value / factor[row, row]
        rest -= factor[size, row] ** 2
    if not rest > _COLLINEAR * gram[new, new]:
        return False
    factor[size, size] = np.sqrt(rest)
    active[size] = new
    return True


@unchecked
def _solve(factor: np.ndarray, values: np.ndarray, size: int) -> None:
    for row in range(size):
        for column in range(row):
            values[row] -= factor[row, column] * values[column]
        values[row] /= factor[row, row]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            values[row] -= factor[column, row] * values[column]
        values[row] /= factor[row, row]


@unchecked
def least_squares(gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """Return b that minimises |y - Xb|², given X'X and X'y. Redundant columns get 0."""
    count = len(cross)
    factor, active = np.empty((count, count)), np.empty(count, np.int64)
    values, solution = np.empty(count), np.zeros(count)
    size = count - count  # not a literal 0, for which numba would compile the helpers twice
    for variable in range(count):
        if _extend(gram, factor, active, size, variable):
            values[size] = cross[variable]
            size += 1
    _solve(factor, values, size)
    for position in range(size):
        solution[active[position]] = values[position]
    return solution


@unchecked
def lasso_path(gram: np.ndarray, cross: np.ndarray, positive: bool) -> np.ndarray:
    """Return the knots of the path of argmin ½|y - Xb|² + λ|b|₁, given X'X and X'y.

    Each row is a knot: the coefficients, then λ. The first has b = 0, the last has λ = 0, and the
    solution is linear in between. With `positive`, b ≥ 0, and the last knot is the non-negative
    least-squares solution. A column of zeros never enters, nor one that the active ones explain.
    """
    count = len(cross)
    knots = np.empty((8 * count + 2, count + 1))
    factor, active = np.empty((count, count)), np.empty(count, np.int64)
    coefficients, signs = np.zeros(count), np.zeros(count)
    correlation, direction, slope = np.empty(count), np.empty(count), np.empty(count)
    level = 0.0
    for variable in range(count):
        correlation[variable] = cross[variable]
        level = max(level, cross[variable] if positive else abs(cross[variable]))
    size, found, step = count - count, 0, np.inf
    for _ in range(len(knots)):
        if step > 0:
            found += 1
        for variable in range(count):
            knots[found - 1, variable] = coefficients[variable]
        knots[found - 1, count] = level
        if level <= 0:
            break

        for position in range(size):
            direction[position] = signs[active[position]]
        _solve(factor, direction, size)
        step, entering, leaving, sign = level, -1, -1, 0.0
        for position in range(size):
            if direction[position] * signs[active[position]] < 0:
                reach = max(0.0, -coefficients[active[position]] / direction[position])
                if reach < step:
                    step, leaving = reach, position
        for variable in range(count):
            slope[variable] = 0.0
            for position in range(size):
                slope[variable] += gram[variable, active[position]] * direction[position]
            if signs[variable] != 0:
                continue
            for turn in range(1 if positive else 2):
                side = 1.0 - 2 * turn
                closing = 1 - side * slope[variable]
                if closing > 1e-12:
                    reach = max(0.0, (level - side * correlation[variable]) / closing)
                    if reach < step and _extend(gram, factor, active, size, variable):
                        step, entering, leaving, sign = reach, variable, -1, side

        level -= step
        for variable in range(count):
            correlation[variable] -= step * slope[variable]
        for position in range(size):
            coefficients[active[position]] += step * direction[position]
        if entering >= 0:
            _extend(gram, factor, active, size, entering)
            signs[entering] = sign
            size += 1
        elif leaving >= 0:
            coefficients[active[leaving]] = signs[active[leaving]] = 0.0
            size -= 1
            for position in range(leaving, size):
                _extend(gram, factor, active, position, active[position + 1])
    return knots[:found]
