"""The measure `weight`: each map's share in a mixture that explains the gaze."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from salfuse.analysis.observers.measure import ChunkGaze, Measure, MeasureUnit, Scorer
from salfuse.analysis.weights.evidence import Evidence
from salfuse.fusion.grid import Points
from salfuse.fusion.mixture import Mixtures
from salfuse.fusion.point_scores import MixtureScores
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.components import ComponentMaps
from salfuse.maps.stack import Stack
from salfuse.quality.clip_gaze import TICK_MS

if TYPE_CHECKING:
    from salfuse.maps.plan import Plan
    from salfuse.study.settings import AnalysisSettings


class Weight(Measure):
    name, phrase, estimator = "weight", "the {feature} weight", "em_scores"
    meaning = (
        "A map's weight is the share of everybody's gaze that it explains, as EM finds it. Weights "
        "sum to 100%, so when one rises others fall. One observer's value is that share plus how "
        "they differ from the rest, with all its noise, and so can lie below 0 or above 100%."
    )
    unit = MeasureUnit(".0%", 100, " percentage points")
    corrects_observers = uses_scatter = True
    error_method = "The maps were blurred further by the error that was added."

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return plan.features

    def scorer(self, gaze: ChunkGaze, error_deg2: float, random: np.random.Generator) -> Scorer:
        source, cells = ComponentMaps(Stack(gaze.chunk)), gaze.cells(gaze.positions)
        scatter, error = (gaze.chunk.in_cells(d) for d in (gaze.scatter_deg, np.sqrt(error_deg2)))
        batches, evidence = list(source.stack.in_batches(np.arange(len(cells)))), []
        for times in batches:
            seen = cells[times] >= 0
            points = Points.of(np.nonzero(seen)[0], cells[times][seen], len(times))
            evidence.append(Evidence.of(source.at(gaze.frames[times], scatter), points))
        mixtures = Mixtures(
            np.concatenate([each.likelihoods for each in evidence]),
            np.nonzero(cells >= 0)[0],
            np.concatenate([each.scattered.present for each in evidence]),
            np.zeros(len(cells), int),
            gaze.chunk.rivals,
        )
        weights, tables = mixtures.weights(), []
        posterior = mixtures.posterior(weights)
        for times, fitted in zip(batches, evidence, strict=True):
            if (
                error_deg2
            ):  # unless the maps have the error too, it shrinks the weights of sharp ones
                fitted = fitted._replace(scattered=source.at(gaze.frames[times], scatter, error))
            tables.append(MixtureScores.around(*fitted.all_components(), posterior[times]))
        scores = concatenated(tables)
        return Scorer(
            lambda positions: scores.at(gaze.cells(positions)), scores.gains, None, weights
        )

    def method(self, analysis: AnalysisSettings) -> str:
        return (
            f"Every {TICK_MS} ms, the weights of all gaze were fitted by expectation-maximisation "
            "(EM; Dempster et al., 1977), and each gaze position was scored by one Newton step "
            "from them, so that the mean score of any set of positions estimates its weights."
        )
