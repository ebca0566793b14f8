"""The measure `preference`: of the gaze on an event's target or distractor, the target's share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure, MeasureUnit, Scorer
from salfuse.maps.stack import Chunk
from salfuse.quality.clip_gaze import Positions
from salfuse.study.dataset import ROLES

if TYPE_CHECKING:
    from salfuse.maps.plan import Plan
    from salfuse.study.settings import AnalysisSettings


class Preference(Measure):
    name, phrase, estimator = "preference", "the preference for the {feature}", "count"
    meaning = (
        "Preference is the gaze on an event's target, as a share of that on its target or its "
        "distractor, while both show. 50% is none."
    )
    unit = MeasureUnit(".0%", 100, " percentage points")
    needs = "preference needs events with the columns target and distractor."
    needs_events = after_event = every_frame = uses_targets = True

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return ("target",) if roles == ROLES else ()

    def needed_maps(self, chunk: Chunk, plan: Plan) -> Chunk:
        return chunk.only(())

    def scorer(self, gaze: ChunkGaze, added: AddedError, random: np.random.Generator) -> Scorer:
        targets = gaze.targets
        chosen = [targets.by_time(role, gaze.times_ms) for role in ROLES]
        both_show = np.all([targets.showing(each) for each in chosen], axis=0)

        def score(positions: Positions) -> np.ndarray:
            on_target, on_distractor = (targets.inside(each, positions) for each in chosen)
            # Where they overlap, gaze speaks for neither.
            counts = (on_target != on_distractor) & both_show & (gaze.cells(positions) >= 0)
            return np.where(counts, on_target, np.float32(np.nan))[..., None]

        return Scorer(score, np.ones((len(gaze.times_ms), 1)))

    def method(self, analysis: AnalysisSettings) -> str:
        return (
            "Preference was the number of gaze positions on the target, divided by that on either "
            "the target or the distractor."
        )
