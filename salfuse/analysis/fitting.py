"""A worker's first task: the weights of every frame of one part."""

from typing import NamedTuple

import numpy as np

from fusion.em import fit_em
from fusion.grid import Grid, Points
from fusion.lasso import Moments, fit_lasso, moments
from salfuse.dataset import Gaze
from salfuse.maps.catalogue import factors
from salfuse.maps.stack import Batch, Part, Stack
from salfuse.settings import Analysis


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

    @classmethod
    def joined(cls, pieces: list["FrameFits"]) -> "FrameFits":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


def locate(
    gaze: Gaze, grid: Grid, frames: int, least: int
) -> tuple[Points, np.ndarray, np.ndarray]:
    """Put gaze on the grid, leaving out frames with fewer than `least` points.

    Returns the points, the viewing of each, and every frame's number of points.
    """
    cells = grid.cells(gaze.x, gaze.y)
    counts = np.bincount(gaze.frame[cells >= 0], minlength=frames)
    used = (cells >= 0) & (counts[gaze.frame] >= least)
    return Points.of(gaze.frame[used], cells[used], frames), gaze.viewing[used], counts


def lasso_design(batch: Batch, grid: Grid, analysis: Analysis) -> np.ndarray:
    """Return the maps that the Lasso fits: all but the uniform one, blurred like the gaze."""
    maps = np.ascontiguousarray(batch.maps[:, :-1])
    return maps if analysis.lasso == "paper" else grid.blur(maps)


def fit_part(part: Part, gaze: Gaze, analysis: Analysis) -> FrameFits:
    """`gaze` is the part's own, with frames counted from its start."""
    stack = Stack(part)
    return FrameFits.joined([
        _fit_batch(stack, batch, gaze.between(batch.start, batch.stop), analysis)
        for batch in stack.batches()
    ])  # fmt: skip


def _fit_batch(stack: Stack, batch: Batch, gaze: Gaze, analysis: Analysis) -> FrameFits:
    part, grid, frames = stack.part, stack.grid, len(batch.rows)
    points, _, observers = locate(gaze, grid, frames, analysis.min_observers)
    exists = batch.maps.any(axis=2)[batch.rows] & (points.counts > 0)[:, None]

    data: Moments = moments(lasso_design(batch, grid, analysis), batch.rows, grid.densities(points))
    sample_sizes = points.counts if analysis.bic == "points" else np.full(frames, grid.size)
    lasso = fit_lasso(data, sample_sizes, analysis.lasso)
    faces = np.array(["face" in factors(feature) for feature in part.features])
    without_faces = fit_lasso(data.without(faces[:-1]), sample_sizes, analysis.lasso)

    at_points = batch.maps[np.repeat(batch.rows, points.counts), :, points.cells]
    em = fit_em(at_points * grid.size, points.starts)
    coefficients = np.column_stack([lasso.coefficients, np.full(frames, np.nan)])
    return FrameFits(
        lasso=np.where(exists, lasso.shares, np.nan),
        em=np.where(exists, em, np.nan),
        lasso_without_faces=np.where(exists & ~faces, without_faces.shares, np.nan),
        coefficients=np.where(exists, coefficients, np.nan),
        explained=np.where(points.counts > 0, lasso.explained, np.nan),
        observers=observers,
        opens_shot=np.isin(part.start + np.arange(batch.start, batch.stop), stack.cuts),
    )
