"""A worker's tasks in `compare` and `measure`: scoring a chunk's gaze, and adding it up by bin."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure, Scorer
from salfuse.quality.matching import ErrorCorrection, Scores, corrected_scores
from salfuse.stats.terms import Exposure, ItemSums
from salfuse.stats.unit_sums import Sums


class ChunkSums(NamedTuple):
    """A chunk's part of its clip's `ItemSums`: the `bins` that it reaches."""

    bins: np.ndarray
    sums: Sums
    means: Sums
    exposure: Exposure | None


class ComparedChunk(NamedTuple):
    """Scores less their frame's mean."""

    sums: list[ChunkSums]
    """Under each correction."""
    gains: np.ndarray
    """(features,): the total of `Scorer.gains`."""


class MeasuredChunk(NamedTuple):
    sums: ChunkSums
    first_ms: np.ndarray
    """(viewings, outcomes): the first time with a score above 0, or infinity."""


def compare_chunk(
    measure: Measure,
    gaze: ChunkGaze,
    pooling: csr_array,
    corrections: Sequence[ErrorCorrection],
    added: AddedError,
    draws: int,
    min_observers: int,
) -> ComparedChunk:
    """Score the gaze under each correction, at times with enough observers.

    It comes with the first one's moves made.
    """
    people = np.unique(gaze.observers, return_inverse=True)[1]
    by_person = (people[:, None] == np.arange(people.max() + 1)).astype(np.float32)
    enough = ((gaze.positions.exists @ by_person) > 0).sum(axis=1, keepdims=True) >= min_observers
    scorer, sums = measure.scorer(gaze, added, _random(gaze)), []
    best, recorded = corrections[0].best_tracked, None
    if measure.is_attenuated and best.any():
        recorded = Scores.of(scorer.score(gaze.unmoved.where((enough & best)[None])))
    for each in corrections:
        positions = gaze.positions.where(enough).moved(each.moves_deg - corrections[0].moves_deg)
        # With the same random numbers, so that they differ only by what they correct.
        scores = corrected_scores(
            scorer.score, positions, gaze.times_ms, each, draws, _random(gaze)
        )
        if recorded is not None:
            scores.disattenuate(recorded)
        sums.append(_summed(scores, pooling, scorer, centre=True))
    return ComparedChunk(sums, scorer.gains.sum(axis=0))


def measure_chunk(
    measure: Measure, gaze: ChunkGaze, pooling: csr_array, correction: ErrorCorrection
) -> MeasuredChunk:
    """Score the gaze, without what each observer's offset and scatter cost."""
    random, moves = _random(gaze), correction.moves_deg[None, None]
    scorer = measure.scorer(gaze, AddedError(), random)
    positions = gaze.positions.moved(correction.moves_deg)
    scores = corrected_scores(scorer.score, positions, gaze.times_ms, correction, 1, random)
    if moves.any():
        # An offset may be a habit, such as looking at the mouth. So what the opposite offset would
        # reverse is put back. Over people whose calibrations err either way, that averages 0.
        recorded, opposite = (scorer.score(gaze.positions.moved(n * moves)) for n in (0, 2))
        scores.subtract(np.nan_to_num(opposite - recorded) / 2)
    first_ms = np.where(scores.values[0] > 0, gaze.times_ms[:, None, None], np.inf).min(axis=0)
    return MeasuredChunk(_summed(scores, pooling, scorer, centre=False), first_ms)


def joined(clip: str, viewings: np.ndarray, chunks: Sequence[ChunkSums]) -> ItemSums:
    """Add up a clip's chunks. To the statistics, a clip is an item and a viewing is a row."""
    bins = 1 + max(chunk.bins.max() for chunk in chunks)

    def added(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
        whole = [np.zeros((*a.shape[:2], bins, *a.shape[3:]), np.float32) for a in pairs[0]]
        for chunk, pair in zip(chunks, pairs, strict=True):
            for total, values in zip(whole, pair, strict=True):
                total[:, :, chunk.bins] += values
        return whole

    sums, means = added([c.sums for c in chunks]), added([c.means for c in chunks])
    exposures = [chunk.exposure for chunk in chunks if chunk.exposure]
    exposure = Exposure(*added(exposures)) if exposures else None
    return ItemSums(clip, viewings, Sums(*sums), Sums(*means), exposure)


def _random(gaze: ChunkGaze) -> np.random.Generator:
    """Return the same numbers for a chunk, whichever worker has it."""
    return np.random.default_rng([gaze.seed, zlib.crc32(gaze.clip.encode()), gaze.chunk.start])


def _summed(scores: Scores, pooling: csr_array, scorer: Scorer, centre: bool) -> ChunkSums:
    """`pooling` is (bins, times): 1 where a time is in a bin."""
    bins = np.flatnonzero(np.diff(pooling.indptr))
    pooling, showing, found = pooling[bins], scorer.showing, scores.means()
    means = found.copy()
    if scorer.means is not None:
        seen = np.expand_dims(scores.exists.any(axis=(0, 2)), 1) & np.isfinite(scorer.means)
        np.copyto(means[:, : seen.shape[1]], scorer.means, "same_kind", seen)
    if centre or scorer.means is not None:
        scores.subtract((found if centre else found - means)[:, None])

    def by_bin(values: np.ndarray) -> np.ndarray:
        """From (draws, times, viewings, outcomes) to (viewings, draws, bins, outcomes)."""
        draws, times, viewings, _ = values.shape
        by_draw = [pooling @ draw.reshape(times, -1) for draw in values]
        return np.reshape(by_draw, (draws, len(bins), viewings, -1)).transpose(2, 0, 1, 3)

    points = scores.exists[..., None].astype(np.float32)
    frames, exposure = points.max(axis=(0, 2), keepdims=True), None
    if showing is not None:
        shown = points.mean(axis=0, keepdims=True) * showing, frames * showing.max(1)[:, None]
        exposure = Exposure(*map(by_bin, shown))
    return ChunkSums(
        bins,
        Sums(by_bin(points)[..., 0], by_bin(scores.values)),
        Sums(by_bin(frames)[..., 0], by_bin(means[None, :, None])),
        exposure,
    )
