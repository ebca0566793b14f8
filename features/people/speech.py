"""Who speaks, from the lips: a logistic rule in each frame, and then the likeliest path in time."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from salfuse.features.people.lips import MOUTH_CHANGE, OPENING, UPPER_CHANGE

RULE = np.array([3.55, 2.96, -1.99])
"""The log odds of speech: a constant, and the coefficients of a face's own lip activity and of the
most active other face's. `training/learn_speech.py` learns them."""
_SLOW_MS, _MEAN_MS, _PLACE_MS = 120, 100, 600
"""Gaussian sigmas: of the slow motion that is taken out, such as a smile; of the average; and of
that by which the mouth's place is chosen."""
_TICK_MS = 20
_OPENING_FLOOR, _CHANGE_FLOOR = 0.01, 0.007
_RESTLESS = 0.02
"""If the upper face changes more, it is being covered or thrown about, and lips tell little."""
_QUIET = -3.5
"""Another face counts only once its activity is above this, so a face alone is judged alike."""
_STILL = np.log(_OPENING_FLOOR * _CHANGE_FLOOR) / 2
_GAZE_LAGS_MS = np.array([[200], [400], [600]])
_SWITCH_MS = 480
"""To start or to stop speaking costs so long a time at log odds of 1."""


class FaceRows(NamedTuple):
    """A row for each face in each of a clip's ascending frames."""

    frames: np.ndarray
    ids: np.ndarray
    lips: np.ndarray
    """(rows, places, 3), from `LipMotion`."""

    def stretches(self) -> Iterator[np.ndarray]:
        """Yield the rows of each unbroken run of frames in which one face's lips can be read."""
        order = np.argsort(self.ids, kind="stable")
        order = order[np.isfinite(self.lips[order, 0, 0])]
        breaks = (np.diff(self.ids[order]) != 0) | (np.diff(self.frames[order]) != 1)
        yield from np.split(order, np.flatnonzero(breaks) + 1) if len(order) else ()


class LipActivity(NamedTuple):
    """The logarithm of how much each row's mouth moves."""

    rows: FaceRows
    edges_ms: np.ndarray
    """Each frame's start, then the end."""
    now: np.ndarray
    lately: np.ndarray
    """As it was about as long ago as gaze takes to follow it."""

    @classmethod
    def of(cls, rows: FaceRows, edges_ms: np.ndarray) -> "LipActivity":
        now, lately = np.full((2, len(rows.frames)), _STILL)
        for stretch in rows.stretches():
            first, last = rows.frames[stretch[[0, -1]]]
            now[stretch] = _activity(rows.lips[stretch], edges_ms[first : last + 2])
            times_ms = edges_ms[first : last + 1]
            lately[stretch] = np.interp(times_ms - _GAZE_LAGS_MS, times_ms, now[stretch]).mean(0)
        return cls(rows, edges_ms, now, lately)


def speaks(activity: LipActivity, rule: np.ndarray = RULE) -> np.ndarray:
    """Return whether each row's face speaks."""
    rows, edges_ms, *_ = activity
    evidence = predictors(activity) @ rule * np.diff(edges_ms)[rows.frames] / _SWITCH_MS
    found = np.zeros(len(evidence), bool)
    for stretch in rows.stretches():
        found[stretch] = _trimmed(_viterbi(evidence[stretch]), activity.now[stretch])
    return found


def _trimmed(path: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """Begin and end each run at half its height, or averaging would make lively speech early."""
    for start, stop in np.flatnonzero(np.diff(path, prepend=False, append=False)).reshape(-1, 2):
        own = activity[start:stop]
        first, last = start + np.flatnonzero(own >= np.median(own) - np.log(2))[[0, -1]]
        if start > 0:
            path[start:first] = False
        if stop < len(path):
            path[last + 1 : stop] = False
    return path


def predictors(activity: LipActivity) -> np.ndarray:
    """Return (rows, 3): what `RULE` multiplies."""
    rows, edges_ms, own, _ = activity
    largest, second = np.full((2, len(edges_ms)), _QUIET)
    np.maximum.at(largest, rows.frames, own)
    is_largest = own == largest[rows.frames]
    np.maximum.at(second, rows.frames[~is_largest], own[~is_largest])
    rival = np.where(is_largest, second[rows.frames], largest[rows.frames])
    return np.column_stack([np.ones(len(own)), own, rival])


def _activity(lips: np.ndarray, edges_ms: np.ndarray) -> np.ndarray:
    """Return the logarithm of how much a mouth moves around each frame, in its busiest place."""
    ticks_ms = np.arange(edges_ms[0], edges_ms[-1], _TICK_MS)
    ticks = lips[np.searchsorted(edges_ms[:-1], ticks_ms, side="right") - 1].astype(float)
    opening = ticks[..., OPENING]
    ticks[..., OPENING] = abs(opening - gaussian_filter1d(opening, _SLOW_MS / _TICK_MS, axis=0))
    means = gaussian_filter1d(ticks, _MEAN_MS / _TICK_MS, axis=0)
    # Noise, blur and a turning head change the whole face.
    change = np.maximum(means[..., MOUTH_CHANGE] - means[..., UPPER_CHANGE], 0)
    activity = np.log((means[..., OPENING] + _OPENING_FLOOR) * (change + _CHANGE_FLOOR)) / 2
    activity -= np.log1p((means[..., UPPER_CHANGE] / _RESTLESS) ** 4) / 2
    places = gaussian_filter1d(activity, _PLACE_MS / _TICK_MS, axis=0).argmax(axis=1)
    middles_ms = (edges_ms[:-1] + edges_ms[1:]) / 2
    return np.interp(middles_ms, ticks_ms, activity[np.arange(len(places)), places])


def _viterbi(evidence: np.ndarray) -> np.ndarray:
    """Return the two-state path with the most `evidence` where it is on, less 1 for each switch.

    A path that is on at either end pays half a switch, so that a glimpse is not speech.

    >>> _viterbi(np.array([-2, 0.5, -2, 2, -0.5, 2, -2])).tolist()
    [False, False, False, True, True, True, False]
    """
    steps = evidence.tolist()
    lead = np.array([*accumulate(steps, lambda d, e: min(max(d, -1), 1) + e, initial=-0.5)][1:])
    # Going back, a state is kept unless the other led by more than a switch.
    decided = np.append(np.flatnonzero(abs(lead[:-1]) > 1), len(lead) - 1)
    return lead[decided[np.searchsorted(decided, range(len(lead)))]] > 0.5
