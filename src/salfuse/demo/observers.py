"""Simulated observers: their true weights, and gaze drawn from the mixture of maps.

They fixate, differ, lose gaze and are miscalibrated by about as much as the adults of two real
studies; docs/results.md has the figures. Over many observers, each frame still follows its mixture.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.maps.catalogue import PAPER
from salfuse.study.dataset import Clip

# In the order of PAPER: static, dynamic, center, uniform, face.
_AT_ONSET = (0.08, 0.06, 0.72, 0.10, 0.04)
_SETTLED = {"faces": (0.15, 0.25, 0.09, 0.05, 0.46), "objects": (0.28, 0.46, 0.17, 0.09, 0.0)}
_SETTLING_MS = 550
CATEGORIES = tuple(_SETTLED)

_TOY_WEIGHTS, _TURNING_MS = (0.04, 0.6), 60
"""Before and after the toy is named, and the time constant of the change."""

_FIXATION_MS, _FIXATION_SPREAD = 350, 0.7
"""The median, and the standard deviation of the logarithm."""
_TASTE = 0.33
"""The correlation of a choice with the person's taste. Face weights then spread by about 0.13."""
_BY_TASTE = [PAPER.index(name) for name in ("face", "dynamic", "static", "center", "uniform")]
_LOSS, _LOSS_SPREAD, _MOST_LOSS, _GAP_MS = 0.07, 0.8, 0.4, 120
"""A person's share of lost gaze is log-normal, like the fixations. `_GAP_MS` is a mean."""
_OFFSET_DEG = (0.2, 0.5)
"""The standard deviations of people's calibration errors, across and down."""


class Observer(NamedTuple):
    taste: float
    """A standard score; the lower, the more this person prefers faces."""
    loss: float
    offset_deg: np.ndarray

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Observer":
        loss = min(rng.lognormal(np.log(_LOSS), _LOSS_SPREAD), _MOST_LOSS)
        return cls(rng.normal(), loss, rng.normal(0, _OFFSET_DEG))


def true_weights(category: str, times_ms: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return (frames, `PAPER`): gaze starts at the centre and moves on to faces or to motion."""
    fading = np.exp(-((times_ms[:, None] / _SETTLING_MS) ** 2))
    weights = np.where(present, fading * _AT_ONSET + (1 - fading) * _SETTLED[category], 0)
    return weights / weights.sum(axis=1, keepdims=True)


def with_toy(weights: np.ndarray, since_turn_ms: np.ndarray) -> np.ndarray:
    """Add a last column for a toy, which takes its share from all the others alike."""
    before, after = _TOY_WEIGHTS
    toy = before + (after - before) * expit(since_turn_ms / _TURNING_MS)
    return np.column_stack([weights * (1 - toy[:, None]), toy])


def check_shifts(shifts: Mapping[str, float]) -> None:
    if not set(shifts) < set(PAPER) or not np.isfinite(list(shifts.values())).all():
        raise InputError(
            f"groups cannot shift {dict(shifts)}. Give numbers for up to four of {some(PAPER)}."
        )


def shifted(weights: np.ndarray, shifts: Mapping[str, float]) -> np.ndarray:
    """Add to some features' weights, as far as they can go; the others make up the difference."""
    moves = np.isin(PAPER, list(shifts)) & (weights > 0)
    moved = np.where(moves, np.clip(weights + [shifts.get(name, 0) for name in PAPER], 0, 1), 0)
    rest, room = np.where(moves, 0, weights), np.maximum(1 - moved.sum(axis=1, keepdims=True), 0)
    mixed = moved + room * rest / np.maximum(rest.sum(axis=1, keepdims=True), 1e-12)
    return mixed / mixed.sum(axis=1, keepdims=True)


def sample_gaze(
    clip: Clip, maps: np.ndarray, weights: np.ndarray, observer: Observer, rng: np.random.Generator
) -> np.ndarray:
    """Draw one viewing from (frames, `PAPER` and any further maps, rows, columns).

    Returns (frames, 2) fractions of the picture, with NaN where gaze is lost. A fixation keeps its
    random numbers, so it stays where it is for as long as the maps and the weights do.
    """
    (frames, count, rows, columns), points = maps.shape, []
    order = [*_BY_TASTE, *range(len(PAPER), count)]
    limits = weights[:, order].cumsum(axis=1)
    for during in _fixations(clip.times_ms, rng):
        choice = ndtr(_TASTE * observer.taste + np.sqrt(1 - _TASTE**2) * rng.normal())
        chosen = np.take(order, (choice > limits[during, :-1]).sum(axis=1))
        # In a race of exponential times, each cell wins in proportion to its density.
        race = rng.standard_exponential(rows * columns, np.float32) + 1e-20
        cells = (maps[during, chosen].reshape(len(during), -1) / race).argmax(axis=1)
        points.append(np.column_stack([cells % columns, cells // columns]) + rng.random(2))
    error = observer.offset_deg / (clip.width_deg, clip.height_deg)
    gaze = np.clip(np.concatenate(points) / (columns, rows) + error, 0.001, 0.999)
    # A viewing starts with the eyes tracked, as a trial does after its drift check.
    stretch = (rng.random(frames) < np.diff(clip.times_ms, prepend=0) / _GAP_MS).cumsum()
    lost = (rng.random(frames + 1) < observer.loss)[stretch] & (stretch > 0)
    return np.where(lost[:, None], np.nan, gaze)


def _fixations(times_ms: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the frames of each fixation."""
    ends_ms = rng.lognormal(np.log(_FIXATION_MS), _FIXATION_SPREAD, len(times_ms)).cumsum()
    starts = np.flatnonzero(np.diff(np.searchsorted(ends_ms, times_ms))) + 1
    return np.split(np.arange(len(times_ms)), starts)
