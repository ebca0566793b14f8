"""Chance: the weight that a map gets when it has nothing to do with what is on the screen.

Any video's contrast lies more in the middle than at the edges, as does gaze. So each map in turn is
swapped for a stand-in, the same map from another scene, and the frame is fitted again. The first
pass over the study collects the stand-ins; the second uses them.
"""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from salfuse.fusion.grid import Grid, Points, normalise
from salfuse.fusion.trust import em_with_stand_ins, lasso_with_stand_ins, points_of
from salfuse.maps.catalogue import CATALOGUE, factors
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk, MapBatch, Stack
from salfuse.study.dataset import Dataset
from salfuse.study.settings import AnalysisSettings

_STEP_MS = 160
"""Chance is fitted this often, and interpolated in between."""
_STUDY_SAMPLES, _CHUNK_STAND_INS = 160, 24
_DISTANT = 1 / 3
"""Of a clip's length. Within one scene, a stand-in is at least this far away."""


class Samples(NamedTuple):
    frames: np.ndarray
    """Within the clip."""
    maps: np.ndarray
    """(samples, maps, rows, columns), without the uniform map."""


def samples_per_chunk(plan: Plan) -> int:
    return max(_STUDY_SAMPLES // len(plan.all_chunks), 2)


def sample_maps(stack: Stack, count: int) -> Samples:
    """Return the maps of up to `count` frames, spread evenly over a chunk."""
    frames = np.unique(((np.arange(count) + 0.5) / count * stack.chunk.frames).astype(int))
    maps = np.concatenate([stack.batch(frame, frame + 1).maps[:, :-1] for frame in frames])
    return Samples(stack.chunk.start + frames, stack.grid.unflatten(maps))


class StandIns(NamedTuple):
    """What may take the place of one map in one chunk."""

    maps: list[np.ndarray]
    """Each on the grid of its own clip. Empty if the map has no chance level."""
    places: np.ndarray
    """When each showed, as a fraction of its clip; infinite if that is of another scene."""


class Donors:
    """The sampled maps of a whole study, from which each chunk is dealt its stand-ins."""

    def __init__(self, study: Dataset, plan: Plan, samples: Mapping[str, Samples]) -> None:
        self._scenes = {clip.name: clip.scene for clip in study.clips}
        self._pools = []
        for index, feature in enumerate(plan.features[:-1]):
            pool = [
                (clip.scene, frame / clip.frames, maps[index])
                for clip in study.clips
                for frame, maps in zip(*samples[clip.name], strict=True)
                if maps[index].any()
            ]
            varies = any(not np.array_equal(each[2], pool[0][2]) for each in pool)
            is_prior = all(
                name in CATALOGUE and CATALOGUE[name].is_prior for name in factors(feature)
            )
            self._pools.append(pool if varies and not is_prior else [])

    def deal(self, chunk: Chunk, random: np.random.Generator) -> list[StandIns]:
        """Choose from other scenes or, for a map that no other scene has, from the chunk's own."""
        scene, dealt = self._scenes[chunk.source.name], []
        for pool in self._pools:
            order = random.permutation(len(pool))
            others = ((np.inf, pool[i][2]) for i in order if pool[i][0] != scene)
            chosen = [*islice(others, _CHUNK_STAND_INS)] or [
                pool[i][1:] for i in order[:_CHUNK_STAND_INS]
            ]
            dealt.append(StandIns([c[1] for c in chosen], np.array([c[0] for c in chosen])))
        return dealt


class Chance:
    """Gathers the chance weights of one chunk, batch by batch."""

    def __init__(self, chunk: Chunk, stand_ins: list[StandIns], analysis: AnalysisSettings) -> None:
        self._chunk, self._grid, self._analysis = chunk, chunk.grid, analysis
        self._stand_ins = {
            index: (_on_grid(own.maps, self._grid), own.places)
            for index, own in enumerate(stand_ins)
            if own.maps
        }
        self._present = np.zeros((chunk.frames, len(stand_ins)), bool)
        self._fits = np.full((chunk.frames, 3, len(stand_ins)), np.nan, np.float32)

    def add(self, batch: MapBatch, points: Points, densities: np.ndarray) -> None:
        chunk, grid, seen = self._chunk, self._grid, np.flatnonzero(points.counts)
        exists = (batch.maps[:, :-1].max(axis=2) > 0)[batch.rows]
        self._present[batch.start + seen] = exists[seen]
        if not (self._stand_ins and len(seen)):
            return
        steps = chunk.source.times_ms[chunk.start + batch.start + seen] // _STEP_MS
        tried = seen[np.diff(steps, prepend=-1) > 0]
        maps, frames = batch.maps[batch.rows[tried]], batch.start + tried
        now = (chunk.start + frames) / len(chunk.source.times_ms)
        swapped = np.zeros_like(maps[:, :-1])
        for index, (candidates, places) in self._stand_ins.items():
            # Each frame takes the next distant candidate in turn, so that all are used alike.
            distant = np.abs(now[:, None] - places) >= _DISTANT
            usable = distant.any(axis=1) & exists[tried, index]
            turn = chunk.source.times_ms[chunk.start + frames] // _STEP_MS
            turn %= np.maximum(distant.sum(axis=1), 1)
            picks = (distant.cumsum(axis=1) > turn[:, None]).argmax(axis=1)
            swapped[usable, index] = candidates[picks[usable]]

        both, analysis = np.concatenate([maps[:, :-1], swapped], axis=1), self._analysis
        design = both if analysis.lasso == "paper" else grid.blur(both)
        sizes = points.counts[tried] if analysis.bic == "points" else np.full(len(tried), grid.size)
        lasso, selected = lasso_with_stand_ins(design, densities[tried], sizes, analysis.lasso)
        em = em_with_stand_ins(maps, swapped, points_of(points, tried))
        fits = np.stack([lasso, em, selected], axis=1)
        self._fits[frames] = np.where(swapped.any(axis=2)[:, None], fits, np.nan)

    def by_frame(self) -> np.ndarray:
        """Return (frames, 3, maps): the Lasso's and EM's chance, and that of being selected."""
        filled, frames = np.full_like(self._fits, np.nan), np.arange(self._chunk.frames)
        for kind, index in np.ndindex(filled.shape[1:]):
            values = self._fits[:, kind, index]
            if (known := np.isfinite(values)).any():
                filled[:, kind, index] = np.interp(frames, frames[known], values[known])
        return np.where(self._present[:, None], filled, np.nan)


def _on_grid(maps: list[np.ndarray], grid: Grid) -> np.ndarray:
    resized = [cv2.resize(each, grid.shape[::-1], interpolation=cv2.INTER_AREA) for each in maps]
    return normalise(grid.flatten(np.array(resized)))
