"""The measure `synchrony`: how close gaze is to that of other observers at the same time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from salfuse.analysis.observers.measure import ChunkGaze, Measure, Scorer
from salfuse.quality.clip_gaze import Partners, Positions

if TYPE_CHECKING:
    from salfuse.maps.plan import Plan
    from salfuse.study.settings import AnalysisSettings

_PARTNERS = 48


class Synchrony(Measure):
    name = phrase = "synchrony"
    estimator = "kernel"
    meaning = "Synchrony is the share of the other observers who are looking at the same place."
    takes_reference = True

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return ("gaze",)

    def scorer(self, gaze: ChunkGaze, error_deg2: float, random: np.random.Generator) -> Scorer:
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
