"""Scoring a study's gaze with tracking made equal over a design."""

from functools import partial
from typing import NamedTuple

import numpy as np

from salfuse.analysis.observers.chunk_sums import compare_chunk, joined
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.quality.matching import Balance, ErrorCorrection, match_errors, match_lags
from salfuse.stats.terms import ItemSums

DRAWS = 12
_LEAST_DRAWS, _DRAWN_POINTS = 3, 2_000_000
"""A large study gets fewer draws, as its answer hardly depends on them."""


class Matched(NamedTuple):
    """Each clip's scores, less their frame's mean, and what was done to the gaze."""

    clips: list[ItemSums]
    recorded: list[ItemSums]
    """Of the gaze as it was recorded, in one bin."""
    gains: np.ndarray
    """(features,): how far the evidence moves when the value moves by 1."""
    lags_ms: np.ndarray
    correction: ErrorCorrection


def matched_scores(
    gaze: StudyGaze,
    measure: Measure,
    balance: Balance,
    draws: int = DRAWS,
    lags_ms: np.ndarray | None = None,
) -> Matched:
    """Add error to the sharp gaze, and score it all. `lags_ms`, by viewing, advance it first."""
    lags_ms = np.zeros(len(gaze.viewings)) if lags_ms is None else lags_ms
    correction = ErrorCorrection.none(len(gaze.viewings))
    if balance.design.shape[1]:
        in_step = gaze.sharpness(match_lags(gaze.lag_profiles, balance, gaze.most_lag_ms))
        correction = match_errors(in_step, balance, measure.probe_deg2)
    points = sum(len(clip.ticks_ms) * len(clip.viewings) for clip in gaze.clips.values())
    times_ms = {
        name: clip.ticks_ms[np.isfinite(gaze.clocks[name].at(clip.ticks_ms))]
        for name, clip in gaze.clips.items()
    }
    work = {
        chunk: partial(
            compare_chunk,
            measure,
            chunk,
            pooling=gaze.bins(chunk.clip, chunk.times_ms),
            correction=correction.take(chunk.viewings),
            recorded=gaze.clips[chunk.clip].at(chunk.times_ms),
            draws=min(draws, max(_DRAWN_POINTS // points, _LEAST_DRAWS)),
            min_observers=gaze.analysis.min_observers,
        )
        for chunk in gaze.chunks(measure, times_ms, lags_ms)
    }
    matched, recorded, gains = [], [], []
    for name, chunks in gaze.run(measure, work).items():
        viewings = gaze.clips[name].viewings
        matched.append(joined(name, viewings, [chunk.matched for chunk in chunks]))
        recorded.append(joined(name, viewings, [chunk.recorded for chunk in chunks]))
        gains += [chunk.gains for chunk in chunks]
    mean_gains = np.sum(gains, axis=0) / sum(map(len, times_ms.values()))
    return Matched(matched, recorded, mean_gains, lags_ms, correction)
