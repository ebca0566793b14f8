"""Scoring a study's gaze with tracking made equal over a design."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.analysis.observers.chunk_sums import compare_chunk, joined
from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.trial_sums import each_alone
from salfuse.quality.matching import Balance, ErrorCorrection
from salfuse.stats.terms import ItemSums

DRAWS = 12
_LEAST_DRAWS, _DRAWN_POINTS = 3, 2_000_000
"""A large study gets fewer draws, as its answer hardly depends on them."""


class Matched(NamedTuple):
    """Each clip's scores, less their frame's mean, and what was done to the gaze."""

    clips: list[ItemSums]
    rival: list[ItemSums] | None
    """The same, were a small shift that goes with the design behaviour and not calibration."""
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
    """Make tracking equal, and score the gaze. `lags_ms`, by viewing, advance it first."""
    lags_ms = np.zeros(len(gaze.viewings)) if lags_ms is None else lags_ms
    corrections = gaze.corrections(balance)
    draws = affordable_draws(gaze, draws)
    (clips, *rivals), gains = _scores(gaze, measure, corrections, draws, lags_ms)
    return Matched(clips, rivals[0] if rivals else None, gains, lags_ms, corrections[0])


def affordable_draws(gaze: StudyGaze, draws: int) -> int:
    points = sum(len(clip.ticks_ms) * len(clip.viewings) for clip in gaze.clips.values())
    return min(draws, max(_DRAWN_POINTS // points, _LEAST_DRAWS))


def recorded_scores(gaze: StudyGaze, measure: Measure) -> list[ItemSums]:
    """Score the gaze as it was recorded."""
    viewings = len(gaze.viewings)
    return _scores(gaze, measure, [ErrorCorrection.none(viewings)], 1, np.zeros(viewings))[0][0]


def _added_error(correction: ErrorCorrection) -> AddedError:
    """Rounded, so that maps are not blurred again for next to nothing."""
    added, best = correction.added_deg2.mean(axis=1), correction.best_tracked
    gained = max(added.mean() - np.square(correction.moves_deg).mean(), 0)
    of_best = round(4 * added @ best / max(best.sum(), 1)) / 4
    return AddedError(round(float(gained), 1), of_best, float(correction.skew_evidence[0]))


def _scores(
    gaze: StudyGaze,
    measure: Measure,
    corrections: Sequence[ErrorCorrection],
    draws: int,
    lags_ms: np.ndarray,
) -> tuple[list[list[ItemSums]], np.ndarray]:
    """Return each correction's clips, and the gains."""
    times_ms, first = gaze.times_ms(measure), corrections[0]

    def pooling(chunk: ChunkGaze) -> csr_array:
        if not gaze.is_by_trial:
            return gaze.bins(chunk.clip, chunk.times_ms)
        return each_alone(times_ms[chunk.clip], chunk.times_ms)

    work = {
        chunk: partial(
            compare_chunk,
            measure,
            chunk,
            pooling=pooling(chunk),
            corrections=[each.take(chunk.viewings) for each in corrections],
            added=_added_error(first),
            draws=draws,
            min_observers=gaze.analysis.min_observers,
        )
        for chunk in gaze.chunks(measure, times_ms, lags_ms, first.moves_deg)
    }
    by_clip = gaze.run(measure, work)
    sums = [
        [
            joined(name, gaze.clips[name].viewings, [chunk.sums[index] for chunk in chunks])
            for name, chunks in by_clip.items()
        ]
        for index in range(len(corrections))
    ]
    gains = np.sum([chunk.gains for chunks in by_clip.values() for chunk in chunks], axis=0)
    return sums, gains / sum(map(len, times_ms.values()))
