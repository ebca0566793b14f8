"""The measure `synchrony`: how close gaze is to that of other observers at the same time."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure, Scorer
from salfuse.quality.clip_gaze import Positions
from salfuse.stats.means import ratio

if TYPE_CHECKING:
    from salfuse.maps.plan import Plan
    from salfuse.study.settings import AnalysisSettings

_PARTNERS = 48


class Partners(NamedTuple):
    """A sample of each time's points, against which every viewing is judged."""

    points_deg: np.ndarray
    """(partners, times, 1), complex."""
    is_other: np.ndarray
    """(partners, times, viewings): False for a lost point, and for the same observer's."""

    @classmethod
    def drawn(
        cls, points_deg: np.ndarray, observers: np.ndarray, most: int, random: np.random.Generator
    ) -> Partners:
        """Take `most` at each time, so that the cost grows only linearly with observers."""
        order = np.argsort(random.random(points_deg.shape) + np.isnan(points_deg), axis=1)[:, :most]
        chosen = np.take_along_axis(points_deg, order, axis=1).T[..., None]
        is_other = np.isfinite(chosen) & (observers[order].T[..., None] != observers)
        return cls(np.nan_to_num(chosen), is_other)

    def agreement(self, points_deg: np.ndarray, variance_deg2: float) -> np.ndarray:
        """Return the mean of exp(-distance² / 2 variance) over partners; NaN without any."""
        scale = np.float32(np.sqrt(0.5 / variance_deg2))
        x, y = scale * points_deg.real, scale * points_deg.imag
        total = np.zeros(points_deg.shape, np.float32)
        for other, is_other in zip(scale * self.points_deg, self.is_other, strict=True):
            penalty = np.where(is_other, np.float32(0), np.float32(-50))
            exponent = penalty - np.square(x - other.real) - np.square(y - other.imag)
            total += np.exp(np.maximum(exponent, -50, out=exponent), out=exponent)
        return ratio(total, self.is_other.sum(axis=0))


class Synchrony(Measure):
    name = phrase = "synchrony"
    estimator = "kernel"
    meaning = "Synchrony is the share of the other observers who are looking at the same place."
    takes_reference = True

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return ("gaze",)

    def scorer(self, gaze: ChunkGaze, added: AddedError, random: np.random.Generator) -> Scorer:
        others, observers = gaze.reference or (gaze.positions, gaze.observers)
        partners = Partners.drawn(others.degrees(), observers, _PARTNERS, random)
        partners = partners._replace(is_other=partners.is_other[..., : len(gaze.observers)])

        def score(positions: Positions) -> np.ndarray:
            shared = partners.agreement(positions.degrees(), 2 * gaze.sigma_deg**2)
            on_grid = gaze.cells(positions) >= 0
            return np.where(on_grid, shared, np.nan).astype(np.float32)[..., None]

        return Scorer(score, np.ones((len(gaze.frames), 1)))

    def method(self, analysis: AnalysisSettings) -> str:
        return (
            "Synchrony was the mean, over other observers, of a Gaussian of the distance to their "
            f"gaze, with a peak of 1 and a sigma of {np.sqrt(2) * analysis.sigma_deg:.1f}°."
        )
