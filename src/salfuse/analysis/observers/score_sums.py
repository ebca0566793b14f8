"""A score for every gaze point, whose mean over any set of points is the measure for that set.

Means are not biased by the number of points, so each observer has one, and groups, covariates and
interactions are an ordinary linear model. Points are complex, as in `tracking`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.quality.tracking import Errors
from salfuse.stats.linear_model import Sums

FIXATION_MS = 300

Scorer = Callable[[np.ndarray], np.ndarray]
"""From points (draws, times, viewings) to float32 (..., columns); NaN where a point has none."""


class SampledGaze(NamedTuple):
    """The gaze at some moments of a clip."""

    times_ms: np.ndarray
    points: np.ndarray
    """(times, viewings)."""
    pooling: csr_array
    """(bins, times): 1 where a moment is in a bin."""


def score_points(
    scorer: Scorer, sample: SampledGaze, errors: Errors, draws: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return scores (draws, times, viewings, columns) on one level of error, and which exist.

    The error is added for real, anew for about every fixation. Blurring the scores in its place
    would match the groups' means but not their spreads, and then permutation fails.
    """
    viewings = sample.points.shape[1]
    elapsed = (sample.times_ms - sample.times_ms[0])[:, None] / FIXATION_MS
    fixations = (elapsed + random.random(viewings)).astype(int) * viewings + np.arange(viewings)

    def blurred(points: np.ndarray, variances: np.ndarray | float) -> np.ndarray:
        steps = random.standard_normal((draws, fixations.max() + 1, 2), np.float32)
        return (
            points
            + np.sqrt(variances, dtype=np.float32) * steps.view(np.complex64)[:, fixations, 0]
        )

    def scored(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = scorer(points)
        exists = np.isfinite(scores[..., 0])
        scores[~exists] = 0
        return scores, exists

    points = blurred(sample.points, errors.added)
    scores, exists = scored(points)
    if np.any(errors.step):
        further, still = scored(blurred(points, errors.step))
        before, after = exists & errors.probed, still & errors.probed
        effect = frame_means(further, after) - frame_means(scores, before)
        effect[~(before & after).any(axis=(0, 2))] = 0
        scores -= errors.excess.astype(np.float32)[..., None] * effect[:, None]
        scores[~exists] = 0
    return scores, exists


def frame_means(scores: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Return (times, columns): the mean over draws and viewings, or 0 if none is used."""
    totals = (used[..., None, :].astype(np.float32) @ scores).sum(axis=(0, 2))
    return totals / np.maximum(used.sum(axis=(0, 2)), 1).astype(np.float32)[:, None]


def pooled(scores: np.ndarray, exists: np.ndarray, pooling: csr_array) -> Sums:
    """Add up what `score_points` returns, bin by bin."""
    draws, times, viewings, _ = scores.shape

    def added(values: np.ndarray) -> np.ndarray:
        by_draw = [pooling @ each.reshape(times, -1) for each in values]
        return np.reshape(by_draw, (draws, pooling.shape[0], viewings, -1)).transpose(2, 0, 1, 3)

    return Sums(added(exists.astype(np.float32))[..., 0], added(scores))
