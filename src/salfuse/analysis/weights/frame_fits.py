"""A worker's first task: the weights of every frame of one chunk."""

import zlib
from typing import NamedTuple

import numpy as np

from salfuse.analysis.observers.dwell import SHARES, frame_shares
from salfuse.analysis.weights.chance import sample_maps
from salfuse.analysis.weights.schemes import fixed_maps
from salfuse.fusion.em import fit_em
from salfuse.fusion.grid import Grid, Points
from salfuse.fusion.lasso import Moments, fit_lasso, moments, point_products
from salfuse.fusion.replicates import Replicates, deal_panels
from salfuse.fusion.trust import fits_without_each, likeness, points_of, uniform_parts
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.catalogue import is_facial
from salfuse.maps.stack import Chunk, MapBatch, Stack
from salfuse.study.dataset import Gaze, count_observers
from salfuse.study.settings import AnalysisSettings

_UNIFORM_STRIDE = 12
"""The fixed schemes' uniform parts are fitted in every so many frames."""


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
    """(frames, the schemes of `fixed_maps`), each from the last frame that was tried."""
    together: np.ndarray
    """This and the next two are `Likeness`, with one row a batch."""
    correlation: np.ndarray
    confounding: np.ndarray
    sample_frames: np.ndarray = np.empty(0)
    """This and the next are `Samples`."""
    sample_maps: np.ndarray = np.empty(0)
    dwell: np.ndarray = np.empty(0)
    """(frames, `Chunk.areas`, `dwell.SHARES`)."""


def locate(
    gaze: Gaze, grid: Grid, frames: int, observer_of_viewing: np.ndarray, least: int
) -> tuple[Points, np.ndarray, np.ndarray]:
    """Put gaze on the grid, leaving out frames with fewer than `least` observers.

    Returns the points, the viewing of each, and every frame's number of observers.
    """
    cells = grid.cells(gaze.x, gaze.y)
    counts = count_observers(gaze.take(cells >= 0), observer_of_viewing, frames)
    used = (cells >= 0) & (counts[gaze.frame] >= least)
    return Points.of(gaze.frame[used], cells[used], frames), gaze.viewing[used], counts


def present(batch: MapBatch) -> np.ndarray:
    """Return (frames, features): whether the map exists."""
    return (batch.maps.max(axis=2) > 0)[batch.rows]


def opens_shot(stack: Stack, batch: MapBatch) -> np.ndarray:
    return np.isin(stack.chunk.start + np.arange(batch.start, batch.stop), stack.cuts)


def lasso_design(batch: MapBatch, grid: Grid, analysis: AnalysisSettings) -> np.ndarray:
    """Return the maps that the Lasso fits: all but the uniform one, blurred like the gaze."""
    maps = np.ascontiguousarray(batch.maps[:, :-1])
    return maps if analysis.lasso == "paper" else grid.blur(maps)


def chunk_random(chunk: Chunk, seed: int) -> np.random.Generator:
    """Return random numbers that are the chunk's own, whichever worker has it."""
    return np.random.default_rng([seed, zlib.crc32(chunk.source.name.encode()), chunk.start])


def fit_chunk(
    chunk: Chunk,
    gaze: Gaze,
    observer_of_viewing: np.ndarray,
    analysis: AnalysisSettings,
    samples: int,
) -> FrameFits:
    """`gaze` is the chunk's own, with frames counted from its start."""
    stack, pieces = Stack(chunk), []
    for batch in stack.batches():
        seen = gaze.between(batch.start, batch.stop)
        pieces.append(_fit_batch(stack, batch, seen, observer_of_viewing, analysis))
    frames, maps = sample_maps(stack, samples)
    dwell = np.empty((chunk.frames, len(chunk.areas), len(SHARES)), np.float32)
    on_grid = gaze.take(stack.grid.cells(gaze.x, gaze.y) >= 0)
    for index, name in enumerate(chunk.areas):
        dwell[:, index] = frame_shares(stack.outlines(name), on_grid)
    return concatenated(pieces)._replace(sample_frames=frames, sample_maps=maps, dwell=dwell)


def _uniform_parts(chunk: Chunk, batch: MapBatch, points: Points) -> np.ndarray:
    seen = np.flatnonzero(points.counts)
    tried = seen[::_UNIFORM_STRIDE]
    predicted = fixed_maps(chunk, batch, batch.rows[tried])
    chunks = np.full((len(batch.rows), predicted.shape[1]), np.nan, np.float32)
    fitted = uniform_parts(predicted, points_of(points, tried))
    chunks[seen] = fitted[np.arange(len(seen)) // _UNIFORM_STRIDE]
    return chunks


def _fit_batch(
    stack: Stack,
    batch: MapBatch,
    gaze: Gaze,
    observer_of_viewing: np.ndarray,
    analysis: AnalysisSettings,
) -> FrameFits:
    chunk, grid, frames = stack.chunk, stack.grid, len(batch.rows)
    points, viewings, observers = locate(
        gaze, grid, frames, observer_of_viewing, analysis.min_observers
    )
    exists = present(batch) & (points.counts > 0)[:, None]

    design, densities = lasso_design(batch, grid, analysis), grid.densities(points)
    data: Moments = moments(design, batch.rows, densities)
    sample_sizes = points.counts if analysis.bic == "points" else np.full(frames, grid.size)
    lasso = fit_lasso(data, sample_sizes, analysis.lasso)
    faces = np.array([is_facial(feature) for feature in chunk.features])
    without_faces = fit_lasso(data.without(faces[:-1]), sample_sizes, analysis.lasso)

    at_points = grid.size * batch.maps[np.repeat(batch.rows, points.counts), :, points.cells]
    em = fit_em(at_points, points.starts)

    panels = deal_panels(observer_of_viewing.max() + 1, analysis.seed)
    replicates = Replicates(points, panels[observer_of_viewing[viewings]], panels.max() + 1)
    products = point_products(design, batch.rows, grid, points)
    lasso_replicates = replicates.lasso(data, products, sample_sizes, analysis.lasso)
    alike = likeness(data.gram, np.bincount(batch.rows, points.counts > 0))

    def stacked(weights: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        weights = np.where(np.isnan(weights), otherwise[:, None], weights)
        return np.where(exists[:, None], weights, np.nan).astype(np.float32)

    without_each = fits_without_each(data, sample_sizes, analysis.lasso)
    coefficients = np.column_stack([lasso.coefficients, np.full(frames, np.nan)])
    return FrameFits(
        lasso=np.where(exists, lasso.shares, np.nan),
        em=np.where(exists, em, np.nan),
        lasso_without_faces=np.where(exists & ~faces, without_faces.shares, np.nan),
        coefficients=np.where(exists, coefficients, np.nan),
        explained=np.where(points.counts > 0, lasso.explained, np.nan),
        observers=observers,
        opens_shot=opens_shot(stack, batch),
        lasso_without_each=stacked(without_each, lasso.shares),
        lasso_replicates=stacked(lasso_replicates, lasso.shares),
        em_replicates=stacked(replicates.em(at_points), em),
        uniform_parts=_uniform_parts(chunk, batch, points),
        together=alike.together[None],
        correlation=alike.correlation[None],
        confounding=alike.confounding[None],
    )
