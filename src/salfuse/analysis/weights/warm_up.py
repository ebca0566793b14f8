"""Compiling a run's kernels once, in this process, while workers decode video."""

from functools import partial

import numpy as np

from salfuse._utils.compiled import awaits_compiling
from salfuse._utils.workers import Workers
from salfuse.features.outlines import box_outlines
from salfuse.fusion.em import fit_em
from salfuse.fusion.frame_metrics import score_humans, score_maps
from salfuse.fusion.grid import Grid, Points
from salfuse.fusion.lasso import fit_lasso, moments
from salfuse.fusion.trajectory import fit_strengths
from salfuse.maps.by_chunk import by_chunk, find_cuts
from salfuse.maps.plan import Plan
from salfuse.quality.displacement import Mover, padded


def compile_behind_maps(plan: Plan, workers: Workers) -> None:
    """In the first run after an installation, spare each worker from compiling the same code."""
    if workers.scheduler is None and awaits_compiling(fit_lasso.__module__):
        by_chunk(
            "Maps",
            plan.chunks,
            workers,
            lambda chunk: partial(find_cuts, chunk),
            meanwhile=_compile,
        )


def _compile() -> None:
    """Call each kernel on a tiny frame, with a run's types. numba keeps the code on disk."""
    grid, cells, first = Grid((4, 4), (1, 1)), np.arange(3), np.zeros(3, np.int64)
    points = Points.of(first, cells, 1)
    densities = grid.densities(points)
    maps = densities[None].copy()
    fit_lasso(moments(maps, first[:1], densities), points.counts, "shares")
    fit_em(maps[0].T[cells], points.starts)
    Mover(np.arange(2.0), first[:1], (1, 1))(padded(maps), np.zeros((2, 2)))
    fit_strengths(np.ones(1), np.ones(1), np.ones((1, 1)), np.ones(1))
    outlines = box_outlines([np.ones((1, 4))])
    outlines.inside(first, cells, cells)
    outlines.covered(grid.shape)
    score_maps(maps, densities, points, densities[0], cells)
    score_humans(grid, densities, points, cells, densities[0], cells)
