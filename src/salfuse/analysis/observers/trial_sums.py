"""Scores added up by trial, in bins of the time since its event."""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.analysis.observers.interruptions import Interruptions, opens_fixation
from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.quality.clip_gaze import Positions
from salfuse.quality.matching import ErrorCorrection, corrected_scores
from salfuse.stats.terms import ItemSums


class TrialSums(NamedTuple):
    """The trials of one clip. Scores are not centred."""

    trials: np.ndarray
    """Their rows in the study's table."""
    counts: np.ndarray
    """(trials, draws, bins, 1 or features): the scores that each feature has."""
    totals: np.ndarray
    """(trials, draws, bins, outcomes)."""


def each_alone(all_ms: np.ndarray, times_ms: np.ndarray) -> csr_array:
    """Return (`all_ms`, `times_ms`): the pooling that gives each of the former a bin of its own."""
    times = np.flatnonzero(np.isin(times_ms, all_ms))
    places = np.searchsorted(all_ms, times_ms[times]), times
    return csr_array((np.ones(len(times), np.float32), places), (len(all_ms), len(times_ms)))


def added(values: np.ndarray, groups: np.ndarray, count: int | None = None) -> np.ndarray:
    """Add up the rows of each group."""
    shape = groups.max(initial=-1) + 1 if count is None else count, len(groups)
    adding = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))), shape)
    columns = values.reshape(len(groups), np.prod(values.shape[1:]))
    return (adding @ columns).reshape(shape[0], *values.shape[1:])


def from_ticks(
    gaze: StudyGaze, item: ItemSums, times_ms: np.ndarray, edges_ms: np.ndarray, is_centred: bool
) -> TrialSums:
    """Deal a clip's sums, which have a bin for each of `times_ms`, to bins with these edges."""
    trials, (counts, totals) = gaze.trials.by_clip[item.name], item.sums
    times_ms, n_bins = times_ms[: counts.shape[2]], len(edges_ms) - 1
    slots = trials.slots_at(times_ms).T
    since_ms = gaze.clocks[item.name].at(times_ms) + np.zeros(slots.shape)
    if gaze.analysis.clock == "event":
        since_ms = times_ms - np.take_along_axis(trials.events_ms.T, slots, axis=1)
    bins = np.searchsorted(edges_ms, since_ms, "right") - 1
    kept = (slots >= 0) & (bins >= 0) & (bins < n_bins)
    rows = np.sort(trials.rows[trials.rows >= 0])
    trial = np.searchsorted(rows, np.take_along_axis(trials.rows.T, slots, axis=1)[kept])
    pooling = csr_array(
        (np.ones(len(trial), np.float32), (trial * n_bins + bins[kept], np.flatnonzero(kept))),
        (len(rows) * n_bins, kept.size),
    )

    def pooled(values: np.ndarray) -> np.ndarray:
        _, draws, _, columns = values.shape
        sums = pooling @ values.swapaxes(1, 2).reshape(kept.size, draws * columns)
        return sums.reshape(len(rows), n_bins, draws, columns).swapaxes(1, 2)

    counts = counts[..., None]
    if is_centred:
        totals = totals + counts * item.means.totals
    if item.exposure:
        counts = counts * (item.exposure.scores > 0)
    return TrialSums(rows, pooled(counts), pooled(totals))


def trial_scores(
    gaze: StudyGaze,
    measure: Measure,
    corrections: Sequence[ErrorCorrection],
    draws: int,
    lags_ms: np.ndarray,
    interruptions: Interruptions,
) -> list[dict[str, TrialSums]]:
    """Take a measure that is `by_trial`: by clip, under each correction."""
    work = {
        chunk: partial(
            _clip_sums,
            measure,
            chunk,
            [c.take(chunk.viewings) for c in corrections],
            interruptions.take(chunk.viewings),
            draws,
        )
        for chunk in gaze.chunks(measure, gaze.times_ms(measure, every_frame=True), lags_ms)
    }
    by_clip = gaze.run(measure, work)
    return [{n: found[0][i] for n, found in by_clip.items()} for i in range(len(corrections))]


def recorded_trials(gaze: StudyGaze, measure: Measure) -> dict[str, TrialSums]:
    count = len(gaze.viewings)
    none = [ErrorCorrection.none(count)]
    return trial_scores(gaze, measure, none, 1, np.zeros(count), Interruptions.none(count))[0]


def _clip_sums(
    measure: Measure,
    gaze: ChunkGaze,
    corrections: Sequence[ErrorCorrection],
    interruptions: Interruptions,
    draws: int,
) -> list[TrialSums]:
    seed, rows, found = [gaze.seed, zlib.crc32(gaze.clip.encode())], gaze.targets.trials.rows, []
    scorer = measure.scorer(gaze, AddedError(), np.random.default_rng(seed))
    frames, viewings = np.arange(len(gaze.frames))[:, None], np.arange(len(gaze.viewings))
    fixation_starts = np.maximum.accumulate(opens_fixation(gaze.positions) * frames, axis=0)
    steps_deg = interruptions.drawn(gaze.positions, draws, np.random.default_rng([*seed, 1]))

    def score(recorded: Positions, scattered: Positions) -> np.ndarray:
        """Hold the added error through each fixation: a new one within it would make a visit."""
        x, y = (
            plain + (moved - plain)[:, fixation_starts, viewings]
            for plain, moved in zip(recorded[:2], scattered[:2], strict=True)
        )
        return scorer.score(recorded._replace(x=x, y=y).moved(steps_deg[: len(x)]))

    for each in corrections:
        positions, random = gaze.positions.moved(each.moves_deg), np.random.default_rng(seed)
        # The jitter is a part of the scatter that is to be added.
        each = each._replace(
            added_deg2=(each.added_deg2 - interruptions.jitter_deg2[:, None]).clip(0)
        )
        values, exists = corrected_scores(
            partial(score, positions), positions, gaze.times_ms, each, draws, random
        )
        shape = draws, len(rows), -1, len(gaze.features), rows.shape[1]
        counts, totals = (
            array.reshape(shape).transpose(4, 1, 0, 2, 3)[rows.T >= 0].astype(np.float32)
            for array in (exists, values)
        )
        found.append(TrialSums(rows.T[rows.T >= 0], counts, totals))
    return found
