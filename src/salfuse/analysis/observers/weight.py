"""The measure `weight`: each map's share in a mixture that explains the gaze."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from salfuse.analysis.observers.measure import ChunkGaze, Measure, Scorer
from salfuse.fusion.point_scores import MAP_BLUR_DEG2, MixtureScores
from salfuse.maps.stack import Chunk, Stack
from salfuse.quality.clip_gaze import TICK_MS

if TYPE_CHECKING:
    from salfuse.maps.plan import Plan


class Weight(Measure):
    name, phrase = "weight", "the {feature} weight"
    meaning = (
        "A weight is the share of gaze that a map explains. Weights sum to 1, so when one rises "
        "others fall. These are not held between 0 and 1, which would bias their means."
    )
    corrects_observers = True
    error_method = "The maps were blurred further by the error that all gaze then had."

    def features(self, plan: Plan) -> tuple[str, ...]:
        return plan.features

    def scorer(self, gaze: ChunkGaze, error_deg2: float, random: np.random.Generator) -> Scorer:
        # Unless the maps have the error too, it shrinks the weights of sharp ones.
        scale = np.sqrt(MAP_BLUR_DEG2 + error_deg2) / gaze.sigma_deg
        maps = blurred_maps(gaze.chunk, gaze.frames, scale)
        mixture = MixtureScores.fit(maps, gaze.cells(gaze.positions))
        return Scorer(lambda positions: mixture.at(gaze.cells(positions)), mixture.gains)

    def method(self, sigma_deg: float) -> str:
        return (
            f"Every {TICK_MS} ms, each gaze position was scored by one Newton step of the "
            f"likelihood of a mixture of the maps, blurred by {MAP_BLUR_DEG2:g} deg², so that the "
            "mean score of any set of positions estimates its weights."
        )


def blurred_maps(chunk: Chunk, frames: np.ndarray, scale: float) -> np.ndarray:
    """Return (frames, features, cells), blurred by a multiple of the study's `sigma_deg`."""
    rows, columns = chunk.sigma_cells
    grid = replace(chunk, sigma_cells=(scale * rows, scale * columns)).grid
    return grid.blur(Stack(chunk).maps_at(frames))
