"""A worker's tasks in `compare` and `measure`: scoring a chunk's gaze, and adding it up by bin."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.analysis.observers.measure import ChunkGaze, Measure, Scorer
from salfuse.quality.clip_gaze import Positions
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

    matched: ChunkSums
    recorded: ChunkSums
    """In a single bin."""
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
    correction: ErrorCorrection,
    recorded: Positions,
    draws: int,
    min_observers: int,
) -> ComparedChunk:
    """Score the gaze with tracking matched, and as `recorded`, at times with enough observers."""
    random, people = _random(gaze), np.unique(gaze.observers, return_inverse=True)[1]
    by_person = (people[:, None] == np.arange(people.max() + 1)).astype(np.float32)
    enough = ((recorded.exists @ by_person) > 0).sum(axis=1, keepdims=True) >= min_observers
    scorer = plain = measure.scorer(gaze, correction.common_deg2, random)
    matched = corrected_scores(
        scorer.score, gaze.positions.where(enough), gaze.times_ms, correction, draws, random
    )
    if measure.error_method and correction.common_deg2:
        plain = measure.scorer(gaze, 0.0, random)
    x, y, size_deg = recorded.where(enough)
    as_recorded = Scores.of(plain.score(Positions(x[None], y[None], size_deg)))
    one_bin = csr_array(np.ones((1, len(gaze.times_ms)), np.float32))
    return ComparedChunk(
        _summed(matched, pooling, scorer, centre=True),
        _summed(as_recorded, one_bin, plain, centre=True),
        scorer.gains.sum(axis=0),
    )


def measure_chunk(
    measure: Measure, gaze: ChunkGaze, pooling: csr_array, correction: ErrorCorrection
) -> MeasuredChunk:
    """Score the gaze. No error is added but the probe's, so one draw of the scores is kept."""
    random, draws = _random(gaze), 2 if np.any(correction.probe_deg2) else 1
    scorer = measure.scorer(gaze, 0.0, random)
    values, exists = corrected_scores(
        scorer.score, gaze.positions, gaze.times_ms, correction, draws, random
    )
    first_ms = np.where(values[0] > 0, gaze.times_ms[:, None, None], np.inf).min(axis=0)
    sums = _summed(Scores(values[:1], exists[:1]), pooling, scorer, centre=False)
    return MeasuredChunk(sums, first_ms)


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
        seen = scores.exists.any(axis=(0, 2))[:, None] & np.isfinite(scorer.means)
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
        counts = points.mean(axis=0, keepdims=True), frames
        exposure = Exposure(*(by_bin(count * showing[:, None]) for count in counts))
    return ChunkSums(
        bins,
        Sums(by_bin(points)[..., 0], by_bin(scores.values)),
        Sums(by_bin(frames)[..., 0], by_bin(means[None, :, None])),
        exposure,
    )
