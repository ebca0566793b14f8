"""The metrics of `fusion.metrics` for many frames at once, and of observers by each other."""

import numpy as np

from salfuse._utils.compiled import compiled, inlined, vectorised
from salfuse.fusion.grid import Grid, Points
from salfuse.fusion.metrics import EPSILON

METRICS = ("nss", "kld", "cc", "sim", "auc", "auc_judd", "sauc", "ig")
FLOOR_OBSERVERS = 3
"""Where observers predict each other, the floor counts as this many observers."""


def score_maps(
    predicted: np.ndarray,
    densities: np.ndarray,
    points: Points,
    floor: np.ndarray,
    negatives: np.ndarray,
) -> np.ndarray:
    """Return `METRICS`, (frames, schemes, metrics), of float32 densities (frames, schemes, cells).

    `floor` is the baseline of the information gain, and `negatives` are the cells that the
    shuffled AUC compares with. A frame without points gets NaN.
    """
    scores = np.full((*predicted.shape[:2], len(METRICS)), np.nan)
    # The two logarithms are the costly part, and numpy's are vectorised.
    surprise = np.empty(predicted.shape[1:], np.float32)  # one frame's stay in the cache
    for frame in np.flatnonzero(points.counts):
        np.log(np.add(predicted[frame], np.float32(EPSILON), out=surprise), out=surprise)
        scores[frame, :, 1] = -(surprise @ densities[frame])
    scores[..., 1] += _negative_entropy(densities)[:, None]
    _score_maps(predicted, densities, *points, floor, negatives, scores)
    scores[points.counts == 0] = np.nan
    return scores


def score_humans(
    grid: Grid,
    densities: np.ndarray,
    points: Points,
    observers: np.ndarray,
    floor: np.ndarray,
    negatives: np.ndarray,
) -> np.ndarray:
    """Return `METRICS`, (frames, metrics), with each observer predicted from all the others.

    Every metric is a mean over the observers, whose terms involve their own point or its blur.
    Here each term takes that observer's own held-out map; were all those maps the same, the result
    would be the ordinary metric. They are therefore on the scale of the models' scores.
    A frame that only one person saw gets NaN.
    """
    scores = np.full((len(densities), len(METRICS)), np.nan)
    _score_humans(densities, *points, observers, *grid.kernels, floor, negatives, scores)
    scores[:, 1] += _negative_entropy(densities)
    return scores


def _negative_entropy(densities: np.ndarray) -> np.ndarray:
    return np.vecdot(densities, np.log(densities + np.float32(EPSILON)))


@inlined
def _deviation(values: np.ndarray) -> float:
    """Return the standard deviation of a density; infinite if it is constant, so z-scores are 0."""
    mean, squares = np.float32(1 / len(values)), np.float32(0)
    for cell in range(len(values)):
        squares += (values[cell] - mean) * (values[cell] - mean)
    deviation = np.sqrt(squares / len(values))
    return deviation if deviation > 1e-6 * mean else 1e300


@compiled
def _rank(values: np.ndarray, value: np.float32) -> tuple[int, int]:
    """Count the values below `value`, and those equal to it."""
    below, equal = np.int32(0), np.int32(0)
    for cell in range(len(values)):
        below = np.int32(below + np.int32(values[cell] < value))
        equal = np.int32(equal + np.int32(values[cell] == value))
    return np.int64(below), np.int64(equal)  # type: ignore[return-value]


@compiled
def _gather(values: np.ndarray, cells: np.ndarray, into: np.ndarray) -> None:
    for index in range(len(cells)):
        into[index] = values[cells[index]]


@compiled
def _distinct(cells: np.ndarray) -> np.ndarray:
    found, size = np.empty(len(cells), np.int64), 0
    for point in range(len(cells)):
        repeated = False
        for earlier in range(size):
            repeated |= found[earlier] == cells[point]
        if not repeated:
            found[size] = cells[point]
            size += 1
    return found[:size]


@inlined
def _add_point(
    guess: np.ndarray,
    cell: int,
    deviation: float,
    rivals: tuple[np.ndarray, np.ndarray],
    floor: np.ndarray,
    share: float,
    score: np.ndarray,
) -> float:
    """Add a point's part of NSS, AUC, shuffled AUC and gain; return its false-positive rate.

    `rivals` are the guess's values at the fixated cells, and at the shuffled AUC's negatives.
    """
    at_fixated, at_negatives = rivals
    value, cells = guess[cell], len(guess)
    below, equal = _rank(guess, value)
    others_below, others_equal = _rank(at_negatives, value)
    score[0] += share * (value - 1 / cells) / deviation
    score[4] += share * (below + equal / 2) / cells
    score[6] += share * (others_below + others_equal / 2) / len(at_negatives)
    score[7] += share * np.log2((value + EPSILON) / (floor[cell] + EPSILON))
    return 1 - (below - _rank(at_fixated, value)[0]) / max(cells - len(at_fixated), 1)


@inlined
def _judd(thresholds: np.ndarray, false: np.ndarray) -> float:
    """Return the trapezoid area: each point lifts the curve from the threshold above its own."""
    lost = 0.0
    for point in range(len(false)):
        before = 0.0
        for other in range(len(false)):
            before = max(before, false[other] if thresholds[other] > thresholds[point] else 0.0)
        lost += (before + false[point]) / 2
    return 1 - lost / len(false)


@inlined
def _overlap(guess: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Return the covariance of two densities, and their shared mass."""
    mean, product, shared = np.float32(1 / len(guess)), np.float32(0), np.float32(0)
    for cell in range(len(guess)):
        product += (guess[cell] - mean) * (truth[cell] - mean)
        shared += min(guess[cell], truth[cell])
    return product / len(guess), shared  # type: ignore[return-value]


@vectorised
def _score_maps(
    predicted: np.ndarray,
    densities: np.ndarray,
    starts: np.ndarray,
    all_cells: np.ndarray,
    floor: np.ndarray,
    negatives: np.ndarray,
    scores: np.ndarray,
) -> None:
    at_negatives = np.empty(len(negatives), np.float32)
    for frame in range(len(densities)):
        cells, truth = all_cells[starts[frame] : starts[frame + 1]], densities[frame]
        fixated, truth_deviation = _distinct(cells), _deviation(truth)
        at_fixated = np.empty(len(fixated), np.float32)
        rivals = at_fixated, at_negatives
        thresholds, false = np.empty(len(cells)), np.empty(len(cells))
        for scheme in range(predicted.shape[1]):
            guess, score = predicted[frame, scheme], scores[frame, scheme]
            deviation = _deviation(guess)
            _gather(guess, fixated, at_fixated)
            _gather(guess, negatives, at_negatives)
            score[0] = score[4] = score[6] = score[7] = 0.0
            for point in range(len(cells)):
                thresholds[point] = guess[cells[point]]
                false[point] = _add_point(
                    guess, cells[point], deviation, rivals, floor, 1 / len(cells), score
                )
            covariance, score[3] = _overlap(guess, truth)
            score[2] = covariance / deviation / truth_deviation
            score[5] = _judd(thresholds, false)


@vectorised
def _score_humans(
    densities: np.ndarray,
    starts: np.ndarray,
    all_cells: np.ndarray,
    observers: np.ndarray,
    kernel_starts: np.ndarray,
    kernel_cells: np.ndarray,
    kernel_values: np.ndarray,
    floor: np.ndarray,
    negatives: np.ndarray,
    scores: np.ndarray,
) -> None:
    size = len(floor)
    guess, at_negatives = np.empty(size, np.float32), np.empty(len(negatives), np.float32)
    for frame in range(len(densities)):
        first, count = starts[frame], starts[frame + 1] - starts[frame]
        several = False
        for point in range(first + 1, first + count):
            several |= observers[point] != observers[first]
        if not several:
            continue
        cells, truth, score = all_cells[first : first + count], densities[frame], scores[frame]
        fixated, truth_deviation = _distinct(cells), _deviation(truth)
        at_fixated = np.empty(len(fixated), np.float32)
        rivals = at_fixated, at_negatives
        thresholds, false = np.empty(count), np.empty(count)
        for metric in range(len(score)):
            score[metric] = 0.0
        for point in range(count):
            own = 0
            for other in range(count):
                own += observers[first + other] == observers[first + point]
            unit = np.float32(1 / (count - own + FLOOR_OBSERVERS))
            everyone, prior = np.float32(count * unit), np.float32(FLOOR_OBSERVERS * unit)
            for cell in range(size):
                guess[cell] = everyone * truth[cell] + prior * floor[cell]
            for other in range(count):
                if observers[first + other] == observers[first + point]:
                    for entry in range(
                        kernel_starts[cells[other]], kernel_starts[cells[other] + 1]
                    ):
                        at = kernel_cells[entry]
                        guess[at] = max(guess[at] - unit * kernel_values[entry], prior * floor[at])

            deviation = _deviation(guess)
            _gather(guess, fixated, at_fixated)
            _gather(guess, negatives, at_negatives)
            false[point] = _add_point(
                guess, cells[point], deviation, rivals, floor, 1 / count, score
            )
            thresholds[point] = -false[point]
            surprise, excess, shared = 0.0, 0.0, 0.0
            for entry in range(kernel_starts[cells[point]], kernel_starts[cells[point] + 1]):
                at, mass = kernel_cells[entry], kernel_values[entry]
                surprise -= mass * np.log(guess[at] + np.float32(EPSILON))
                excess += mass * (guess[at] - 1 / size)
                shared += mass * min(guess[at] / truth[at], np.float32(1))
            score[1] += surprise / count
            score[2] += excess / size / deviation / truth_deviation / count
            score[3] += shared / count
        score[5] = _judd(thresholds, false)
