"""Gaze set against the maps of some frames: all that either estimator needs to know of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from salfuse.fusion.components import Allocation, allocate
from salfuse.fusion.grid import Grid, Points
from salfuse.fusion.lasso import LassoFit, Moments, fit_lasso
from salfuse.fusion.mixture import Mixtures
from salfuse.maps.catalogue import is_prior
from salfuse.maps.components import ComponentMaps, ScatteredMaps
from salfuse.maps.stack import Chunk
from salfuse.study.dataset import Gaze, count_observers

if TYPE_CHECKING:  # workers that draw start sooner without pydantic
    from salfuse.study.settings import AnalysisSettings


class Located(NamedTuple):
    """The gaze of some frames, on a chunk's grid."""

    points: Points
    gaze: Gaze
    """The same points as they were recorded."""

    def of_frames(self, frames: np.ndarray) -> Located:
        """Keep some ascending frames, numbered from 0 again."""
        kept = np.isin(self.gaze.frame, frames)
        gaze = self.gaze.take(kept)
        frame = np.searchsorted(frames, gaze.frame)
        points = Points.of(frame, self.points.cells[kept], len(frames))
        return Located(points, Gaze(frame, gaze.viewing, gaze.x, gaze.y))

    def sampled_frames(self, chunk: Chunk, step_ms: float) -> np.ndarray:
        """Return the first frame with gaze in each step of time, given all of a chunk's gaze."""
        seen = np.flatnonzero(self.points.counts)
        steps = chunk.source.times_ms[chunk.start + seen] // step_ms
        return seen[np.diff(steps, prepend=-1) > 0]

    def between(self, start: int, stop: int) -> Located:
        starts = self.points.starts[start : stop + 1]
        points = Points(starts - starts[0], self.points.cells[starts[0] : starts[-1]])
        return Located(points, self.gaze.between(start, stop))


def locate(
    gaze: Gaze, grid: Grid, frames: int, observer_of_viewing: np.ndarray, least: int
) -> tuple[Located, np.ndarray]:
    """Leave out frames with fewer than `least` observers. Also returns each frame's number."""
    cells = grid.cells(gaze.x, gaze.y)
    counts = count_observers(gaze.take(cells >= 0), observer_of_viewing, frames)
    used = (cells >= 0) & (counts[gaze.frame] >= least)
    return Located(Points.of(gaze.frame[used], cells[used], frames), gaze.take(used)), counts


class Evidence(NamedTuple):
    scattered: ScatteredMaps
    allocations: dict[int, Allocation]
    """By the index of a feature with components."""
    likelihoods: np.ndarray
    """(points, features), as multiples of the uniform density."""

    @classmethod
    def of(cls, scattered: ScatteredMaps, points: Points) -> Evidence:
        rows, maps = scattered.rows, scattered.maps
        likelihoods = maps.shape[2] * maps[rows[points.frame], :, points.cells]
        allocations = {
            index: allocate(components.at(rows, points), components.prior[rows], points)
            for index, components in scattered.components.items()
        }
        for index, allocation in allocations.items():
            likelihoods[:, index] = allocation.likelihoods.sum(axis=1)
        return cls(scattered, allocations, likelihoods)

    def divided_maps(self) -> dict[int, np.ndarray]:
        """Return (frames, cells) for each map of several components, as the gaze shares it out."""
        return {
            index: self.scattered.components[index].mixed(shares, self.scattered.rows)
            for index, (shares, *_) in self.allocations.items()
            if shares.shape[1] > 1
        }

    def all_components(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return (frames, components, cells), each component's feature, and its share of that."""
        rows, maps, components, *_ = self.scattered
        present, densities, shares = self.scattered.present, [], []
        for index in range(maps.shape[1]):
            divided = index in components
            densities.append((components[index].densities if divided else maps[:, [index]])[rows])
            shares.append(self.allocations[index].shares if divided else present[:, [index]])
        owner = np.arange(len(shares)).repeat([each.shape[1] for each in shares])
        return np.hstack(densities), owner, np.hstack(shares)

    def lasso_design(
        self, source: ComponentMaps, frames: np.ndarray, analysis: AnalysisSettings
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the maps that the Lasso fits, without the uniform one, and each frame's set."""
        grid, (rows, maps, *_) = source.stack.grid, self.scattered
        if analysis.lasso == "paper":
            drawn = source.stack.maps_at(frames) * self.scattered.present[:, :, None]
            return drawn[:, :-1], np.arange(len(frames))
        divided = self.divided_maps()
        sets = rows if divided else np.arange(len(maps))
        design = np.zeros((len(sets), maps.shape[1] - 1, grid.size), np.float32)
        for index in np.flatnonzero(self.scattered.present[:, :-1].any(axis=0)).tolist():
            # Blurred like the gaze.
            if index in divided:
                design[:, index] = grid.blur(divided[index])
            elif is_prior(source.stack.chunk.features[index]):
                design[:, index] = grid.blur(maps[:1, index].copy())
            else:
                design[:, index] = grid.blur(maps[:, index].copy())[sets]
        rows = np.arange(len(rows)) if divided else rows
        return design, rows


def sample_sizes(points: Points, grid: Grid, analysis: AnalysisSettings) -> np.ndarray:
    """Return what the BIC counts in each frame."""
    return points.counts if analysis.bic == "points" else np.full(len(points.counts), grid.size)


def lasso_weights(
    data: Moments, sizes: np.ndarray, mixtures: Mixtures, analysis: AnalysisSettings
) -> LassoFit:
    """Fit the Lasso. By default it only selects the maps, whose shares then come from the points.

    Least squares would give a map too much wherever gaze is tighter than the map is.
    """
    fit = fit_lasso(data, sizes, analysis.lasso)
    if analysis.lasso != "shares":
        return fit
    selected = np.column_stack([fit.coefficients != 0, np.ones(len(sizes), bool)])
    return fit._replace(shares=mixtures.weights(selected))
