"""Maximum likelihood for a mixture of known densities, by expectation-maximisation (EM).

One solver serves a frame's weights, and the strengths of maps that come and go. It maximises

    Σᵢ ln Σₖ wₖ Lᵢₖ  +  Σₖ aₖ ln wₖ  -  Σₛ Nₛ ln Σₖ∈ₛ wₖ

for points i with likelihoods L, counts a of choices that are known (or a Dirichlet prior's
pseudocounts), and choice sets s that were offered N times. The steps are those of Dempster et al.
(1977) and Hunter (2004); pairs of them are extrapolated by SQUAREM (Varadhan & Roland, 2008).
"""

import numpy as np

from salfuse._utils.compiled import inlined, vectorised

_MAX_CYCLES = 2000
_LEAST_START = 1e-3
"""EM cannot move a weight away from 0."""


def fit_em(
    likelihoods: np.ndarray,
    starts: np.ndarray,
    tolerance: float = 1e-5,
    pseudocounts: np.ndarray | None = None,
) -> np.ndarray:
    """Return the share of each frame's points that each map explains, (frames, maps).

    `likelihoods` (points, maps) holds each map's density at each point; frame f has the points
    `starts[f]` to `starts[f + 1] - 1`, and every point needs a map that is positive there.
    Iteration stops when no other weights could gain more than `tolerance` nats a point.

    The shares are the points' mean posterior probabilities. Without `pseudocounts` (frames, maps)
    they equal the maximum-likelihood weights. A frame without points gets NaN.

    >>> likelihoods = np.array([[1.0, 0], [1, 0], [0, 1], [1, 1]])
    >>> fit_em(likelihoods, np.array([0, 4])).round(3).tolist()
    [[0.667, 0.333]]
    """
    points, maps = np.diff(starts)[:, None], likelihoods.shape[1]
    counts = np.zeros((len(points), maps)) if pseudocounts is None else pseudocounts
    prior = counts.sum(axis=1, keepdims=True)
    start = np.where(prior > 0, counts / np.maximum(prior, 1e-30), 1 / maps)
    total = np.where(points > 0, points + prior, 0)
    weights = fit_choices(likelihoods, starts, counts, np.ones((1, maps)), total, start, tolerance)
    shares = (weights * total - counts) / np.where(points > 0, points, np.nan)
    return np.where(shares < 1e-9, 0, shares)


def fit_choices(
    likelihoods: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    choice_sets: np.ndarray,
    exposure: np.ndarray,
    start: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Return strengths (problems, maps) that sum to 1, under Luce's (1959) choice rule.

    Problem p has the points `starts[p]` to `starts[p + 1] - 1` of `likelihoods` (points, maps), and
    the known choices `counts[p]`. `exposure[p]` says how often each of the `choice_sets`
    (sets, maps) was offered. A map that never was keeps its strength in `start` (problems, maps).
    """
    offered = exposure @ choice_sets > 0
    strengths = np.where(offered, np.maximum(start, _LEAST_START), start).astype(float, order="C")
    strengths /= np.maximum(strengths.sum(axis=1, keepdims=True), 1e-100)
    arrays = likelihoods.T, counts, choice_sets, exposure
    _fit(*(np.array(each, float, order="C") for each in arrays), starts, tolerance, strengths)
    return strengths


@inlined
def _step(
    likelihoods: np.ndarray,
    first: int,
    mixture: np.ndarray,
    counts: np.ndarray,
    choice_sets: np.ndarray,
    exposure: np.ndarray,
    weights: np.ndarray,
    updated: np.ndarray,
) -> float:
    """Make one step. Return the largest relative growth, which bounds what is left to gain."""
    points, maps = len(mixture), len(weights)
    for point in range(points):
        mixture[point] = 1e-300
    for one in range(maps):
        values, updated[one] = likelihoods[one][first : first + points], 0.0
        for point in range(points):
            mixture[point] += weights[one] * values[point]
    for point in range(points):
        mixture[point] = 1 / mixture[point]
    for offer in range(len(exposure)):
        if exposure[offer] > 0:
            total = 1e-300
            for one in range(maps):
                total += choice_sets[offer, one] * weights[one]
            for one in range(maps):
                updated[one] += choice_sets[offer, one] * exposure[offer] / total
    room, mass, growth = 0.0, 0.0, 0.0
    for one in range(maps):
        if updated[one] > 0:
            values, gradient = likelihoods[one][first : first + points], 0.0
            for point in range(points):
                gradient += values[point] * mixture[point]
            # The floor keeps a weight that is on its way to 0 from becoming a slow subnormal.
            updated[one] = max((weights[one] * gradient + counts[one]) / updated[one], 1e-100)
            room, mass = room + weights[one], mass + updated[one]
            growth = max(growth, updated[one] / weights[one] - 1)
    for one in range(maps):
        updated[one] = updated[one] * room / mass if updated[one] > 0 else weights[one]
    return growth


@inlined
def _cost(
    inverse_mixture: np.ndarray,
    counts: np.ndarray,
    choice_sets: np.ndarray,
    exposure: np.ndarray,
    weights: np.ndarray,
) -> float:
    cost, product = 0.0, 1.0
    for point in range(len(inverse_mixture)):
        product *= inverse_mixture[point]
        if not 1e-30 < product < 1e30:  # logarithms are the costly part
            cost, product = cost + np.log(product), 1.0
    for one in range(len(weights)):
        if counts[one] > 0:
            cost -= counts[one] * np.log(weights[one])
    for offer in range(len(exposure)):
        if exposure[offer] > 0:
            total = 1e-300
            for one in range(len(weights)):
                total += choice_sets[offer, one] * weights[one]
            cost += exposure[offer] * np.log(total)
    return cost + np.log(product)


@vectorised
def _fit(
    likelihoods: np.ndarray,
    all_counts: np.ndarray,
    sets: np.ndarray,
    exposures: np.ndarray,
    starts: np.ndarray,
    tolerance: float,
    result: np.ndarray,
) -> None:
    maps = result.shape[1]
    once, twice, leap, settled = np.empty(maps), np.empty(maps), np.empty(maps), np.empty(maps)
    for problem in range(len(result)):
        first, weights = starts[problem], result[problem]
        counts, exposure = all_counts[problem], exposures[problem]
        mixture = np.empty(starts[problem + 1] - first)
        for _ in range(_MAX_CYCLES):
            growth = _step(likelihoods, first, mixture, counts, sets, exposure, weights, once)
            if growth < tolerance:
                break
            _step(likelihoods, first, mixture, counts, sets, exposure, once, twice)
            cost, speed, bend = _cost(mixture, counts, sets, exposure, once), 0.0, 1e-300
            for one in range(maps):
                change = once[one] - weights[one]
                curve = twice[one] - once[one] - change
                speed, bend = speed + change * change, bend + curve * curve
            length, accepted = min(np.sqrt(speed / bend), 1e6), twice
            while length > 1.5:
                room, mass = 0.0, 0.0
                for one in range(maps):
                    change = once[one] - weights[one]
                    curve = twice[one] - once[one] - change
                    leap[one] = weights[one] + 2 * length * change + length * length * curve
                    leap[one] = max(leap[one], 0.1 * twice[one])
                    if change != 0:
                        room, mass = room + weights[one], mass + leap[one]
                for one in range(maps):
                    if once[one] != weights[one]:
                        leap[one] *= room / mass
                _step(likelihoods, first, mixture, counts, sets, exposure, leap, settled)
                if _cost(mixture, counts, sets, exposure, leap) <= cost:
                    accepted = settled
                    break
                length /= 4
            for one in range(maps):
                weights[one] = accepted[one]
        for one in range(maps):
            weights[one] = once[one]
