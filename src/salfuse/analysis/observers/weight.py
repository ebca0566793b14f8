"""The measure `weight`: each map's share in a mixture that explains the gaze."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure, MeasureUnit, Scorer
from salfuse.analysis.weights.evidence import Evidence
from salfuse.fusion.grid import Points
from salfuse.fusion.mixture import Mixtures
from salfuse.fusion.point_scores import MixtureScores
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.components import Cells, ComponentMaps
from salfuse.maps.stack import Stack
from salfuse.quality.clip_gaze import TICK_MS, Positions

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
    error_method = (
        "The maps were blurred further by the error that was added. As far as a group's gaze was "
        "skewed, weights were extrapolated back to the tracking of the best tracked group, from "
        "the effect of as much error again. Positions near the picture's edge were weighted by "
        "the inverse of the probability that error leaves them on it."
    )

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return plan.features

    def scorer(self, gaze: ChunkGaze, added: AddedError, random: np.random.Generator) -> Scorer:
        source = ComponentMaps(Stack(gaze.chunk))
        scatter = gaze.chunk.in_cells(gaze.scatter_deg)
        variances = added.mean_deg2, added.best_tracked_deg2
        error, step, further = map(gaze.chunk.in_cells, np.sqrt([*variances, sum(variances)]))
        batches = list(source.stack.in_batches(np.arange(len(gaze.frames))))
        maps = [source.at(gaze.frames[times], scatter) for times in batches]

        def fit(positions: Positions) -> tuple[list[Evidence], Mixtures]:
            cells, evidence = gaze.cells(positions), []
            for times, scattered in zip(batches, maps, strict=True):
                seen = cells[times] >= 0
                points = Points.of(np.nonzero(seen)[0], cells[times][seen], len(times))
                evidence.append(Evidence.of(scattered, points))
            return evidence, Mixtures(
                np.concatenate([each.likelihoods for each in evidence]),
                np.nonzero(cells >= 0)[0],
                np.concatenate([each.present for each in maps]),
                np.zeros(len(cells), int),
                gaze.chunk.rivals,
            )

        (evidence, mixtures), tables = fit(gaze.positions), []
        # Matching shares the weights out anew, but those of all gaze remain what `run` finds.
        weights = (mixtures if gaze.unmoved is gaze.positions else fit(gaze.unmoved)[1]).weights()

        def scored(times: np.ndarray, fitted: Evidence, blur: Cells) -> MixtureScores:
            # Unless the maps have the error too, it shrinks the weights of sharp ones.
            if any(blur):
                fitted = fitted._replace(scattered=source.at(gaze.frames[times], scatter, blur))
            # A frame's own mixture would follow a brief difference, and so mute its evidence.
            return MixtureScores.around(*fitted.all_components(), mixtures.pooled[times])

        grid = source.stack.grid
        for times, fitted in zip(batches, evidence, strict=True):
            tables.append(table := scored(times, fitted, error))
            if not any(step):
                continue
            # Extrapolating also magnifies any fault of the match, so it needs a reason.
            if added.skew_evidence:
                blur = partial(grid.scattered, sigma_cells=step)
                table.extrapolate(scored(times, fitted, further), blur, added.skew_evidence)
            # Error pushes gaze near the edge off the picture, and that is seldom on a face.
            table.weight_inversely(grid.retained(step), mixtures.pooled[times])
        scores = concatenated(tables)
        return Scorer(
            lambda positions: scores.at(gaze.cells(positions)), scores.gains, None, weights
        )

    def method(self, analysis: AnalysisSettings) -> str:
        return (
            f"Every {TICK_MS} ms, the weights of all gaze were fitted by expectation-maximisation "
            "(EM; Dempster et al., 1977), and each gaze position was scored by one Newton step "
            "from their level in that stretch of video, so that the mean score of any set of "
            "positions estimates its weights."
        )
