"""A worker's first task in a run: the weights of every frame of one chunk."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from salfuse.analysis.observers.dwell import SHARES, frame_shares
from salfuse.analysis.weights.by_id import MemberRows, member_rows
from salfuse.analysis.weights.chance import Donation, donations, role_chance
from salfuse.analysis.weights.evidence import (
    Evidence,
    Located,
    lasso_weights,
    locate,
    sample_sizes,
)
from salfuse.analysis.weights.sampled_frames import SampledFits, fit_sampled_frames
from salfuse.fusion.lasso import Moments, moments, point_products
from salfuse.fusion.mixture import Mixtures
from salfuse.fusion.replicates import deal_panels, em_replicates, least_squares_replicates
from salfuse.fusion.trust import likeness
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.catalogue import is_facial
from salfuse.maps.components import ComponentMaps
from salfuse.maps.dwell_areas import dwell_areas
from salfuse.maps.stack import Chunk, Stack
from salfuse.study.dataset import Gaze
from salfuse.study.settings import AnalysisSettings


@dataclass(frozen=True, eq=False)
class FitSettings:
    """What all of a study's chunks are fitted with."""

    analysis: AnalysisSettings
    observer_of_viewing: np.ndarray
    scatter_deg: float
    jackknife_scatter_deg: np.ndarray
    """Without each panel of observers."""
    donations: int
    """How many frames of each chunk may stand in for others."""


class FrameFits(NamedTuple):
    """One row a frame. Weights are (frames, features), NaN for an absent map or too little gaze."""

    lasso: np.ndarray
    em: np.ndarray
    lasso_without_faces: np.ndarray
    coefficients: np.ndarray
    """The Lasso's raw coefficients; 0 for a map that it did not select."""
    explained: np.ndarray
    observers: np.ndarray
    opens_shot: np.ndarray
    lasso_without_each: np.ndarray
    """(frames, the map left out, features)."""
    lasso_replicates: np.ndarray
    """(frames, the panel of observers left out, features)."""
    em_replicates: np.ndarray
    uniform_parts: np.ndarray
    """(frames, the schemes of `fixed_maps`), each from the last frame that was sampled."""
    dwell: np.ndarray
    """(frames, `Chunk.areas`, `dwell.SHARES`)."""
    together: np.ndarray
    """This and the next two are `Likeness`, with one row a chunk."""
    correlation: np.ndarray
    confounding: np.ndarray


class ChunkExtras(NamedTuple):
    """What a chunk's fit gives that has no row for each frame."""

    members: MemberRows
    sampled: SampledFits
    donations: list[Donation]
    role_chance: np.ndarray


def chunk_random(chunk: Chunk, seed: int) -> np.random.Generator:
    """Return random numbers that are the chunk's own, whichever worker has it."""
    return np.random.default_rng([seed, zlib.crc32(chunk.source.name.encode()), chunk.start])


def fit_chunk(
    chunk: Chunk, gaze: Gaze, block: np.ndarray, settings: FitSettings
) -> tuple[FrameFits, ChunkExtras]:
    """`gaze` counts frames from the chunk's start, and `block` numbers each one's held-out unit."""
    analysis, people = settings.analysis, settings.observer_of_viewing
    source, scatter = ComponentMaps(Stack(chunk)), chunk.in_cells(settings.scatter_deg)
    located, observers = locate(gaze, chunk.grid, chunk.frames, people, analysis.min_observers)
    points, panel_of_observer = located.points, deal_panels(people.max() + 1, analysis.seed)
    panel, panels = panel_of_observer[people[located.gaze.viewing]], panel_of_observer.max() + 1
    data, products, likelihoods, present, members = _gather(source, located, scatter, analysis)
    mixtures = Mixtures(likelihoods, points.frame, present, block, chunk.rivals)
    sizes, features = sample_sizes(points, chunk.grid, analysis), np.arange(len(chunk.features))

    def lasso_without(left_out: np.ndarray) -> np.ndarray:
        others = mixtures.among(~left_out)
        return lasso_weights(data.without(left_out[:-1]), sizes, others, analysis).shares

    lasso, em = lasso_weights(data, sizes, mixtures, analysis), mixtures.weights()
    sampled, scatter_slopes, uniform_parts = fit_sampled_frames(
        source, located, block, panel, panels, settings.scatter_deg
    )
    log_scatters = np.log(np.maximum(settings.jackknife_scatter_deg, 1e-3))
    by_scatter = scatter_slopes[:, None] * (log_scatters - log_scatters.mean())[:, None]
    em_by_panel = em_replicates(mixtures, panel, panels) + by_scatter
    if analysis.lasso == "shares":  # the same estimator, among the maps that are selected
        lasso_by_panel = em_by_panel + (lasso.shares - em)[:, None]
    else:
        lasso_by_panel = least_squares_replicates(
            data, products, points, panel, panels, sizes, analysis.lasso
        )

    exists = present & (points.counts > 0)[:, None]

    def stacked(weights: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        weights = np.where(np.isnan(weights), otherwise[:, None], weights)
        return np.where(exists[:, None], weights, np.nan).astype(np.float32)

    faces = np.array([is_facial(feature, chunk.own) for feature in chunk.features])
    without_faces = lasso_without(faces) if present[:, faces].any() else lasso.shares
    without_each = [
        lasso_without(features == index) if present[:, index].any() else lasso.shares
        for index in features[:-1]
    ]
    coefficients = np.column_stack([lasso.coefficients, np.full(chunk.frames, np.nan)])
    alike = likeness(data.gram, np.bincount(data.rows, points.counts > 0))
    frames = FrameFits(
        np.where(exists, lasso.shares, np.nan),
        np.where(exists, em, np.nan),
        np.where(exists & ~faces, without_faces, np.nan),
        np.where(exists, coefficients, np.nan),
        np.where(points.counts > 0, data.explained(lasso.fitted(analysis.lasso)), np.nan),
        observers,
        np.isin(np.arange(chunk.start, chunk.stop), source.stack.cuts),
        stacked(np.stack(without_each, axis=1), lasso.shares),
        stacked(lasso_by_panel, lasso.shares),
        stacked(em_by_panel, em),
        uniform_parts,
        _dwell(source.stack, gaze),
        *(sums[None] for sums in alike),
    )
    weighed = members.weighed(frames.lasso, chunk.start)
    given = donations(source, scatter, settings.donations)
    chance = role_chance(chunk, members, np.stack([lasso.shares, em], axis=1)[..., :-1])
    return frames, ChunkExtras(weighed, sampled, given, chance)


def _gather(
    source: ComponentMaps,
    located: Located,
    scatter: tuple[float, float],
    analysis: AnalysisSettings,
) -> tuple[Moments, np.ndarray, np.ndarray, np.ndarray, MemberRows]:
    """Go through the maps once. Return the Lasso's moments and `point_products`, and EM's input."""
    grid, sets, data, arrays, members = source.stack.grid, 0, [], [], []
    areas = dwell_areas(source.stack)
    for frames in source.stack.in_batches(np.arange(source.stack.chunk.frames)):
        seen = located.between(frames[0], frames[-1] + 1)
        evidence = Evidence.of(source.at(frames, scatter), seen.points)
        design, rows = evidence.lasso_design(source, frames, analysis)
        data.append(moments(design, rows, grid.densities(seen.points))._replace(rows=sets + rows))
        sets += len(design)
        products = np.zeros((0, design.shape[1]))
        if analysis.lasso != "shares":
            products = point_products(design, rows, grid, seen.points)
        arrays.append((products, evidence.likelihoods, evidence.scattered.present))
        members.append(member_rows(source, areas, frames, evidence, seen))
    products, likelihoods, present = map(np.concatenate, zip(*arrays, strict=True))
    return concatenated(data), products, likelihoods, present, concatenated(members)


def _dwell(stack: Stack, gaze: Gaze) -> np.ndarray:
    dwell = np.empty((stack.chunk.frames, len(stack.chunk.areas), len(SHARES)), np.float32)
    on_grid = gaze.take(stack.grid.cells(gaze.x, gaze.y) >= 0)
    for index, area in enumerate(dwell_areas(stack).values()):
        dwell[:, index] = frame_shares(area, on_grid)
    return dwell
