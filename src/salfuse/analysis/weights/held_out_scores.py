"""A worker's second task: every scheme's held-out maps for one chunk, and their scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from salfuse.analysis.weights.chance import Chance, StandIns
from salfuse.analysis.weights.frame_fits import locate
from salfuse.analysis.weights.schemes import LEARNED, fixed_maps, scheme_names
from salfuse.features.previous_shot import PreviousShot
from salfuse.features.video.source import to_frame
from salfuse.fusion.frame_metrics import METRICS, score_humans, score_maps
from salfuse.fusion.heldout import Baseline, mix, with_uniform
from salfuse.fusion.trust import mixture_scores
from salfuse.io.map_file import MapFile
from salfuse.maps.stack import Chunk, MapBatch, Stack
from salfuse.study.dataset import Gaze
from salfuse.study.settings import AnalysisSettings


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What other clips say about frames `start` to `stop - 1` of a clip."""

    start: int
    stop: int
    weights: np.ndarray
    """(frames, `LEARNED`, features)."""
    baseline: Baseline
    without: np.ndarray
    """(frames, the map left out, features): the Lasso's weights, learned again without it."""
    uniform_parts: np.ndarray
    """One for each scheme of `fixed_maps`."""

    def within(self, start: int, stop: int) -> "HeldOut | None":
        start, stop = max(start, self.start), min(stop, self.stop)
        if start >= stop:
            return None
        frames = slice(start - self.start, stop - self.start)
        weights, without = self.weights[frames], self.without[frames]
        return HeldOut(start, stop, weights, self.baseline, without, self.uniform_parts)


class FrameScores(NamedTuple):
    scores: np.ndarray
    """(frames, schemes, `METRICS`)."""
    losses: np.ndarray
    """(frames, maps, 2): the NSS and the bits that the Lasso loses without each map."""
    chance: np.ndarray
    """From `Chance.by_frame`."""


def score_chunk(
    chunk: Chunk,
    gaze: Gaze,
    observer_of_viewing: np.ndarray,
    held_out: list[HeldOut],
    stand_ins: list[StandIns],
    analysis: AnalysisSettings,
    map_files: list[MapFile],
) -> FrameScores:
    """Score every scheme, and write its maps to its file, if given."""
    grid, chance = chunk.grid, Chance(chunk, stand_ins, analysis)
    scores = np.empty(
        (chunk.frames, len(scheme_names(chunk.features, chunk.own)), len(METRICS)), np.float32
    )
    losses = np.empty((chunk.frames, len(chunk.features) - 1, 2))
    for stretch in held_out:
        # The gaze before a cut is held out too, so it is predicted like the rest.
        constant = stretch.weights[0, LEARNED.index("lasso_constant")]
        stack = Stack(chunk.with_previous_shot(PreviousShot(weights=constant)))
        floor, negatives = stretch.baseline.on(grid)
        offset = stretch.start - chunk.start
        for batch in stack.batches(offset, stretch.stop - chunk.start):
            frames = slice(batch.start - offset, batch.stop - offset)
            weights = stretch.weights[frames]
            predicted = _predict(chunk, batch, weights, stretch.uniform_parts, floor)
            for scheme, file in enumerate(map_files):
                whole = to_frame(chunk.source, grid.unflatten(predicted[:, scheme]))
                file.write(chunk.start + batch.start, whole)
            seen = gaze.between(batch.start, batch.stop)
            points, viewings, _ = locate(
                seen, grid, len(batch.rows), observer_of_viewing, analysis.min_observers
            )
            densities, observers = grid.densities(points), observer_of_viewing[viewings]
            own = scores[batch.start : batch.stop]
            own[:, :-1] = score_maps(predicted, densities, points, floor, negatives)
            own[:, -1] = score_humans(grid, densities, points, observers, floor, negatives)
            mixtures = np.concatenate([weights[:, :1], stretch.without[frames]], axis=1)
            reduced = mixture_scores(batch.maps, batch.rows, mixtures, points)
            losses[batch.start : batch.stop] = reduced[:, :1] - reduced[:, 1:]
            chance.add(batch, points, densities)
    return FrameScores(scores, losses, chance.by_frame())


def _predict(
    chunk: Chunk, batch: MapBatch, learned: np.ndarray, uniform_parts: np.ndarray, floor: np.ndarray
) -> np.ndarray:
    """Return the maps of every scheme but `human`: (frames, schemes, cells)."""
    schemes = scheme_names(chunk.features, chunk.own)[:-1]
    predicted = np.empty((len(batch.rows), len(schemes), len(floor)), np.float32)
    predicted[:, : len(LEARNED)] = mix(batch.maps[batch.rows], learned)
    fixed = with_uniform(fixed_maps(chunk, batch), uniform_parts)
    predicted[:, len(LEARNED) : -1] = fixed[batch.rows]
    predicted[:, -1] = floor
    return predicted
