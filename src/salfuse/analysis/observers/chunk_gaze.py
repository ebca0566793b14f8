"""A worker's task in `compare` and `measure`: scoring every gaze point in one chunk of a clip."""

import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.analysis.observers.score_sums import (
    SampledGaze,
    Scorer,
    frame_means,
    pooled,
    score_points,
)
from salfuse.fusion.point_scores import MAP_BLUR_DEG2, MixtureScores
from salfuse.maps.stack import Chunk, Stack
from salfuse.quality.tracking import Errors, Partners
from salfuse.stats.linear_model import Sums

MEASURES = ("weight", "dwell", "synchrony")
_PARTNERS = 48


class Showing(NamedTuple):
    """What dwell is a share of: the chunk of the counts in which each area shows."""

    points: np.ndarray
    """(viewings, 1, bins, areas)."""
    frames: np.ndarray
    """(1, 1, bins, areas)."""


class Scored(NamedTuple):
    """The sums of the `bins` that a chunk reaches."""

    bins: np.ndarray
    sums: Sums
    means: Sums
    """Of the frames' mean scores, as if they were one viewing's."""
    showing: Showing | None

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        exists: np.ndarray,
        pooling: csr_array,
        shows: np.ndarray | None,
        centred: bool,
    ) -> "Scored":
        """`shows` is (times, areas), for dwell."""
        bins = np.flatnonzero(np.diff(pooling.indptr))
        means, seen = frame_means(scores, exists), exists.sum(axis=(0, 2)) > 0
        if centred:
            scores -= means[:, None]
            scores[~exists] = 0
        own, showing = pooling[bins], None
        if shows is not None:
            counts = exists.mean(axis=0, keepdims=True, dtype=np.float32), seen[None, :, None]
            showing = Showing(
                *(pooled(c[..., None] * shows[:, None], c, own).totals for c in counts)
            )
        return cls(
            bins,
            pooled(scores, exists, own),
            pooled(means[None, :, None], seen[None, :, None], own),
            showing,
        )


def blurred_maps(chunk: Chunk, frames: np.ndarray, scale: float) -> np.ndarray:
    """Return (frames, features, cells), blurred by a multiple of the study's `sigma_deg`."""
    grid = replace(
        chunk, sigma_cells=(scale * chunk.sigma_cells[0], scale * chunk.sigma_cells[1])
    ).grid
    return grid.blur(Stack(chunk).maps_at(frames))


@dataclass(frozen=True, eq=False)
class ChunkGaze:
    """Some moments of a chunk, with all that it takes to score them."""

    chunk: Chunk
    size_deg: tuple[float, float]
    frames: np.ndarray
    """Counted within the chunk."""
    sample: SampledGaze
    observers: np.ndarray
    reference: np.ndarray
    """(times, viewings): the points that synchrony is measured against, and NaN for the rest.

    After the sample's own viewings come those that serve only for this.
    """
    reference_observers: np.ndarray
    sigma_deg: float
    seed: int

    def compared(
        self, measure: str, errors: Errors, draws: int, recorded: np.ndarray, least: int
    ) -> tuple[Scored, Scored, np.ndarray]:
        """Return scores relative to their frame: matched, and for the `recorded` points as a whole.

        Frames with fewer than `least` observers are left out. The third value is the maps' gains.
        """
        random = self._random()
        scorer, gains, shows = self._scorer(measure, random, errors.level)
        people = np.unique(self.observers, return_inverse=True)[1]
        is_own = (people[:, None] == np.arange(people.max() + 1)).astype(np.float32)
        few = ((np.isfinite(recorded) @ is_own) > 0).sum(axis=1, keepdims=True) < least
        points, recorded = (np.where(few, np.nan, each) for each in (self.sample.points, recorded))
        matched = score_points(scorer, self.sample._replace(points=points), errors, draws, random)
        plain = self.sample._replace(points=recorded)
        if measure == "weight" and errors.level:
            scorer = self._scorer(measure, random)[0]
        as_recorded = score_points(scorer, plain, Errors.none(len(people)), 1, random)
        whole = csr_array(np.ones((1, len(recorded)), np.float32))
        return (
            Scored.of(*matched, self.sample.pooling, shows, True),
            Scored.of(*as_recorded, whole, shows, True),
            gains,
        )

    def measured(self, measure: str, errors: Errors) -> tuple[Scored, np.ndarray]:
        """Return the scores as they are, and each viewing's first time with a score above 0."""
        random = self._random()
        draws = 2 if np.any(errors.step) else 1
        scorer, _, shows = self._scorer(measure, random)
        scores, exists = score_points(scorer, self.sample, errors, draws, random)
        first_ms = np.where(scores[0] > 0, self.sample.times_ms[:, None, None], np.inf).min(axis=0)
        return Scored.of(scores[:1], exists[:1], self.sample.pooling, shows, False), first_ms

    def _random(self) -> np.random.Generator:
        """The chunk's own numbers, whichever worker has it."""
        name = zlib.crc32(self.chunk.source.name.encode())
        return np.random.default_rng([self.seed, name, self.chunk.start])

    def _scorer(
        self, measure: str, random: np.random.Generator, error_deg2: float = 0.0
    ) -> tuple[Scorer, np.ndarray, np.ndarray | None]:
        """Return the scorer, its evidence's gains added up over the moments, and when areas show.

        Maps are blurred by the error that all the gaze has, or it would shrink sharp maps' weights.
        """
        grid, times = self.chunk.grid, len(self.frames)

        def located(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            x, y = (
                points.real / np.float32(self.size_deg[0]),
                points.imag / np.float32(self.size_deg[1]),
            )
            on_picture = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
            cells = grid.cells(np.where(on_picture, x, 0), np.where(on_picture, y, 0))
            return x, y, np.where(on_picture, cells, -1)

        if measure == "weight":
            scale = np.sqrt(MAP_BLUR_DEG2 + error_deg2) / self.sigma_deg
            maps = blurred_maps(self.chunk, self.frames, scale)
            mixture = MixtureScores.fit(maps, located(self.sample.points)[2])
            return lambda points: mixture.at(located(points)[2]), mixture.gains.sum(axis=0), None
        if measure == "dwell":
            stack = Stack(self.chunk)

            def dwell(points: np.ndarray) -> np.ndarray:
                x, y, cells = located(points)
                inside = [
                    stack.inside(name, self.frames[:, None], x, y) for name in self.chunk.areas
                ]
                return np.where(
                    cells[..., None] >= 0, np.stack(inside, axis=-1), np.float32(np.nan)
                )

            shows = np.column_stack([stack.showing(name)[self.frames] for name in self.chunk.areas])
            return dwell, np.full(len(self.chunk.areas), float(times)), shows.astype(np.float32)
        partners = Partners.drawn(self.reference, self.reference_observers, _PARTNERS, random)
        partners = partners._replace(counts=partners.counts[..., : len(self.observers)])

        def synchrony(points: np.ndarray) -> np.ndarray:
            shared = partners.agreement(points, 2 * self.sigma_deg**2)
            return np.where(located(points)[2] >= 0, shared, np.nan).astype(np.float32)[..., None]

        return synchrony, np.full(1, float(times)), None
