"""Chance: the weight that a map gets when it has nothing to do with what is on the screen.

Any video's contrast lies more in the middle than at the edges, as does gaze. So each map in turn is
swapped for a stand-in, the same map from another scene, and the frame is fitted again. A seated
person is in the same place in every scene of a set-up, so an area's stand-in is the area itself,
moved at random with the picture's edges joined (Lotwick & Silverman, 1982). So is that of faces
that no other scene has. The first pass over the study collects stand-ins; the second uses them.

Speakers and listeners need no stand-ins: see `role_chance`.
"""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from salfuse.analysis.weights.by_id import MemberRows
from salfuse.analysis.weights.evidence import Evidence, Located, lasso_weights, sample_sizes
from salfuse.features.people.roles import PROPENSITY, speech_at
from salfuse.fusion.components import Components, allocate
from salfuse.fusion.grid import Grid, Points, normalise
from salfuse.fusion.lasso import moments
from salfuse.fusion.mixture import Mixtures
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.catalogue import is_prior, roles
from salfuse.maps.components import Cells, ComponentMaps, ScatteredMaps
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk
from salfuse.study.dataset import Dataset
from salfuse.study.settings import AnalysisSettings

_STEP_MS = 240
"""Chance is fitted this often, and interpolated in between."""
_HELD_MS = 960
"""A stand-in stays for some fixations, as a real map does. Chance agreement is then as large."""
_STUDY_DONATIONS, _CHUNK_STAND_INS = 160, 24
_DISTANT = 1 / 3
"""Of a clip's length. Within one scene, a stand-in is at least this far away."""


class StandIn(NamedTuple):
    densities: np.ndarray
    """(components, rows, columns), on the grid of its own clip."""
    prior: np.ndarray


class Donation(NamedTuple):
    place: float
    """When the frame showed, as a fraction of its clip."""
    maps: list[StandIn]
    """Without the uniform map."""


def donations_per_chunk(plan: Plan) -> int:
    return max(_STUDY_DONATIONS // len(plan.all_chunks), 2)


def donations(source: ComponentMaps, scatter: Cells, count: int) -> list[Donation]:
    """Return the maps of up to `count` frames, spread evenly over a chunk."""
    chunk, found = source.stack.chunk, []
    spread = np.unique(((np.arange(count) + 0.5) / count * chunk.frames).astype(int))
    for frames in source.stack.in_batches(spread):
        scattered = source.at(frames, scatter)
        maps = [_components(scattered, index) for index in range(len(chunk.features) - 1)]
        for frame, row in zip(chunk.start + frames, scattered.rows, strict=True):
            given = [
                StandIn(
                    chunk.grid.unflatten(densities[row, prior[row] > 0]), prior[row, prior[row] > 0]
                )
                for densities, prior in maps
            ]
            found.append(Donation(frame / len(chunk.source.times_ms), given))
    return found


def _components(scattered: ScatteredMaps, index: int) -> Components:
    whole = scattered.maps[:, index, None]
    return scattered.components.get(index) or Components(whole, whole.any(axis=2).astype("f4"))


class StandIns(NamedTuple):
    """What may take the place of one map in one chunk. With neither, it has no chance level."""

    maps: list[StandIn]
    places: np.ndarray
    """When each showed, as a fraction of its clip; infinite if that is of another scene."""
    shifts: np.ndarray | None = None
    """(turns, 2): how far the map itself is moved instead, down and across, in fractions."""


class Donors:
    """The sampled maps of a whole study, from which each chunk is dealt its stand-ins."""

    def __init__(self, study: Dataset, plan: Plan, given: Mapping[str, list[Donation]]) -> None:
        self._scenes = {clip.name: clip.scene for clip in study.clips}
        self._pools = []
        for index, feature in enumerate(plan.features[:-1]):
            pool = [
                (clip.scene, place, maps[index])
                for clip in study.clips
                for place, maps in given[clip.name]
                if len(maps[index].prior)
            ]
            varies = any(not np.array_equal(each[2][0], pool[0][2][0]) for each in pool)
            self._pools.append(pool if varies and not is_prior(feature) else [])
        self._roles = roles(plan.features, plan.own)

    def deal(self, chunk: Chunk, random: np.random.Generator) -> list[StandIns]:
        """Choose from other scenes or, for a map that no other scene has, from the chunk's own."""
        scene, dealt = self._scenes[chunk.source.name], []
        for feature, pool in zip(chunk.features, self._pools, strict=False):
            if feature in self._roles:
                dealt.append(StandIns([], np.zeros(0)))
                continue
            order = random.permutation(len(pool))
            others = ((np.inf, pool[i][2]) for i in order if pool[i][0] != scene)
            chosen = [*islice(others, _CHUNK_STAND_INS)]
            if feature in chunk.areas and (feature in chunk.own or not chosen):
                shifts = random.uniform(0.1, 0.9, (_CHUNK_STAND_INS, 2))
                dealt.append(StandIns([], np.zeros(0), shifts))
                continue
            chosen = chosen or [pool[i][1:] for i in order[:_CHUNK_STAND_INS]]
            dealt.append(StandIns([c[1] for c in chosen], np.array([c[0] for c in chosen])))
        return dealt


def chance_levels(
    source: ComponentMaps,
    located: Located,
    block: np.ndarray,
    stand_ins: list[StandIns],
    scatter: Cells,
    analysis: AnalysisSettings,
) -> np.ndarray:
    """Return (frames, 3, maps): the Lasso's and EM's chance, and that of being selected.

    Every frame gets a value, whether the map is there or not, unless it has no chance level.
    """
    chunk, grid, count = source.stack.chunk, source.stack.grid, len(stand_ins)
    levels = np.full((chunk.frames, 3, count), np.nan, np.float32)
    frames = located.sampled_frames(chunk, _STEP_MS)
    judged = [i for i, each in enumerate(stand_ins) if each.maps or each.shifts is not None]
    if not (judged and len(frames)):
        return levels
    sample, pools = located.of_frames(frames), [_on_grid(each.maps, grid) for each in stand_ins]
    data, arrays = [], []
    for rows in source.stack.in_batches(np.arange(len(frames))):
        points = sample.between(rows[0], rows[-1] + 1).points
        evidence = Evidence.of(source.at(frames[rows], scatter), points)
        design, sets = evidence.lasso_design(source, frames[rows], analysis)
        swapped = np.zeros((len(rows), count, grid.size), np.float32)
        likelihoods = np.zeros((len(points.cells), count), np.float32)
        for index in (index for index in judged if evidence.scattered.present[:, index].any()):
            turn = _in_turn(chunk, frames[rows], stand_ins[index], pools[index], evidence, index)
            swapped[:, index], likelihoods[:, index] = _shared_out(turn, points)
        both = np.hstack(
            [design[sets], swapped if analysis.lasso == "paper" else grid.blur(swapped)]
        )
        data.append(moments(both, np.arange(len(rows)), grid.densities(points))._replace(rows=rows))
        arrays.append(
            (evidence.likelihoods, evidence.scattered.present, likelihoods, swapped.any(axis=2))
        )
    real, present, likelihoods, stands_in = map(np.concatenate, zip(*arrays, strict=True))
    mixtures = Mixtures(real, sample.points.frame, present, block[frames], chunk.rivals)
    all_maps, sizes = concatenated(data), sample_sizes(sample.points, grid, analysis)
    for index in np.flatnonzero(stands_in.any(axis=0)).tolist():
        used = np.where(np.arange(count) == index, count + index, np.arange(count))
        chance = mixtures.with_map(index, likelihoods[:, index], stands_in[:, index])
        lasso = lasso_weights(all_maps.of_maps(used), sizes, chance, analysis)
        tried = stands_in[:, index]
        for kind, values in enumerate([lasso.shares, chance.weights(), lasso.coefficients != 0]):
            levels[:, kind, index] = np.interp(
                range(chunk.frames), frames[tried], values[tried, index]
            )
    return levels


def role_chance(chunk: Chunk, members: MemberRows, weights: np.ndarray) -> np.ndarray:
    """Return what `speaker` and `listener` would weigh if it did not matter who speaks.

    Each face keeps its weight, and gives it to the two by its propensity to be a speaker. `members`
    are not yet weighed. `weights` and the result are (frames, methods, features), the latter NaN
    for other maps.
    """
    chance = np.full(weights.shape, np.nan, np.float32)
    if chunk.speech and (both := [*map(chunk.features.index, roles(chunk.features, chunk.own))]):
        frame, feature, bounds, part, _ = (a[np.isin(members.feature, both)] for a in members)
        faces = speech_at(chunk.speech, chunk.start + frame, (bounds[:, :2] + bounds[:, 2:]) / 2)
        parts = np.nan_to_num(weights[frame, :, feature]) * part[:, None]
        for role, share in zip(both, (faces[:, PROPENSITY], 1 - faces[:, PROPENSITY]), strict=True):
            chance[..., role] = 0
            np.add.at(chance[..., role], frame, parts * share[:, None])
    return chance


def _in_turn(
    chunk: Chunk, frames: np.ndarray, dealt: StandIns, pool: Components, real: Evidence, index: int
) -> Components:
    """Return a stand-in for each frame that has the map. All are used alike, in turn."""
    grid, scattered = chunk.grid, real.scattered
    turns = (chunk.source.times_ms[chunk.start + frames] // _HELD_MS).astype(int)
    if dealt.shifts is not None:
        densities, prior = (array[scattered.rows] for array in _components(scattered, index))
        whole = grid.unflatten(densities)
        for turn in np.unique(turns):
            steps = (dealt.shifts[turn % len(dealt.shifts)] * grid.shape).astype(int)
            whole[turns == turn] = np.roll(whole[turns == turn], steps, axis=(2, 3))
        return Components(normalise(grid.flatten(whole)), prior)
    now = (chunk.start + frames) / len(chunk.source.times_ms)
    distant = np.abs(now[:, None] - dealt.places) >= _DISTANT
    picks = (distant.cumsum(axis=1) > (turns % np.maximum(distant.sum(axis=1), 1))[:, None]).argmax(
        1
    )
    usable = distant.any(axis=1) & scattered.present[:, index]
    return Components(pool.densities[picks], pool.prior[picks] * usable[:, None])


def _shared_out(stand_ins: Components, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Give each frame's stand-in the freedom of a real map. Return it, and its likelihoods."""
    rows = np.arange(len(stand_ins.prior))
    allocation = allocate(stand_ins.at(rows, points), stand_ins.prior, points)
    return stand_ins.mixed(allocation.shares, slice(None)), allocation.likelihoods.sum(axis=1)


def _on_grid(maps: list[StandIn], grid: Grid) -> Components:
    prior = np.zeros((len(maps), max((len(each.prior) for each in maps), default=0)), np.float32)
    densities = np.zeros((*prior.shape, *grid.shape), np.float32)
    for row, stand_in in enumerate(maps):
        prior[row, : len(stand_in.prior)] = stand_in.prior
        for slot, density in enumerate(stand_in.densities):
            densities[row, slot] = cv2.resize(
                density, grid.shape[::-1], interpolation=cv2.INTER_AREA
            )
    return Components(normalise(grid.flatten(densities)), prior)
