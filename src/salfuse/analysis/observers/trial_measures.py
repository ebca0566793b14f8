"""Measures that follow gaze through a trial: `latency`, `switching`, `visits` and `visit_ms`."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from salfuse.analysis.observers.looks import Looks
from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure, MeasureUnit, Scorer
from salfuse.maps.stack import Chunk
from salfuse.quality.clip_gaze import Positions
from salfuse.stats.means import ratio

if TYPE_CHECKING:
    from salfuse.maps.plan import Plan
    from salfuse.study.settings import AnalysisSettings

_MS = MeasureUnit(",.0f", 1, " ms", "longer")
_OUTLINES = "outlines: give the study areas, or include face in the features."


class TrialMeasure(Measure):
    """Its scorer takes every frame of a clip, and gives (draws, occasions, viewings, 1).

    The occasions run over a viewing's trials, the bins of each, and the features.
    """

    estimator = "count"
    by_trial = every_frame = uses_targets = True
    over_time = False

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*roles, *plan.areas]))

    def needed_maps(self, chunk: Chunk, plan: Plan) -> Chunk:
        return chunk.only(())

    def scorer(self, gaze: ChunkGaze, added: AddedError, random: np.random.Generator) -> Scorer:
        def score(positions: Positions) -> np.ndarray:
            looks = Looks(gaze.targets, positions)
            values = np.stack([self.values(looks, name) for name in gaze.features], axis=3)
            return values.reshape(len(values), -1, values.shape[-1], 1).astype(np.float32)

        return Scorer(score, np.ones((1, len(gaze.features))))

    @abstractmethod
    def values(self, looks: Looks, feature: str) -> np.ndarray:
        """Return (draws, slots, bins, viewings), NaN where a trial has none."""


class Latency(TrialMeasure):
    name, phrase = "latency", "the latency to {feature}"
    meaning = (
        "Latency is the time from an event to the first visit to an area, in trials that start "
        "elsewhere. A trial without a look counts as the end of its window, and one whose gaze "
        "is lost at the event, or for long before the look, has no latency."
    )
    unit, bounds, has_outcomes = _MS, (0, np.inf), True
    needs, needs_events = f"latency needs events, and {_OUTLINES}", True

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return ("target",) if "target" in roles else plan.areas

    def values(self, looks: Looks, feature: str) -> np.ndarray:
        return looks.first_looks(feature)[1][:, :, None]

    def method(self, analysis: AnalysisSettings) -> str:
        return (
            "Latency was the time from the event to the first visit, in trials that began "
            f"elsewhere and had no gap of over {max(analysis.max_gap_ms, analysis.bridge_ms):g} ms "
            f"before it. A visit that followed a gap of over {analysis.bridge_ms:g} ms was dated "
            "to the gap's middle. Trials without a visit counted as the end of their window (a "
            "restricted mean)."
        )


class Switching(TrialMeasure):
    name, phrase = "switching", "switching from {feature}"
    meaning = (
        "Switching is the share of valid gaze that is on the second place, in the trials that were "
        "on the first at the event. Elsewhere is anywhere but on the target or a distractor."
    )
    unit = MeasureUnit(".0%", 100, " percentage points")
    needs, needs_events = "switching needs events with a column target.", True
    over_time, after_event = True, True

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        if "target" not in roles:
            return ()
        if "distractor" not in roles:
            return ("elsewhere to target", "target to elsewhere")
        return ("distractor to target", "target to distractor", "elsewhere to target")

    def values(self, looks: Looks, feature: str) -> np.ndarray:
        targets, (origin, destination) = looks.targets, feature.split(" to ")
        edges_ms, trials = targets.edges_ms, targets.trials
        chosen = targets.by_time(
            "target" if destination == "elsewhere" else destination,
            (edges_ms[1:] + edges_ms[:-1]) / 2,
        )
        there = targets.inside(chosen, looks.positions) != (destination == "elsewhere")
        there = np.where(looks.exists & targets.showing(chosen), there, np.float32(np.nan))
        times_ms = trials.events_ms[:, None] + targets.bins_ms[:, None]
        frames = (np.searchsorted(edges_ms, times_ms, "right") - 1).clip(0, len(edges_ms) - 2)
        # A frame belongs to the trial that its middle is in.
        middles_ms = (edges_ms[frames] + edges_ms[frames + 1]) / 2
        counts = (times_ms < looks.ends_ms[:, None]) & (middles_ms < trials.ends_ms[:, None])
        counts = counts & (middles_ms >= trials.events_ms[:, None])
        counts = counts & (looks.starts() == origin)[:, :, None]
        return np.where(counts, there[:, frames, np.arange(there.shape[2])], np.nan)

    def method(self, analysis: AnalysisSettings) -> str:
        return (
            "Trials were divided by the visit that was under way at the "
            "event, and switching was the share of their valid gaze that was on the other place."
        )


class Visits(TrialMeasure):
    name, phrase = "visits", "the number of visits to {feature}"
    noun = "number of visits"
    meaning = (
        "Visits are counted as they begin: in a viewing or, on the event clock, after an event."
    )
    bounds = (0, np.inf)
    needs = f"visits needs {_OUTLINES}"

    def values(self, looks: Looks, feature: str) -> np.ndarray:
        return looks.visits(feature)[0][:, :, None]

    def method(self, analysis: AnalysisSettings) -> str:
        return "Visits were counted where they began."


class VisitLength(TrialMeasure):
    name, phrase = "visit_ms", "the length of a visit to {feature}"
    noun = "length of visits"
    meaning = "visit_ms is the mean length of those visits, with the gaps that they bridge."
    unit, bounds = _MS, (0, np.inf)
    needs = f"visit_ms needs {_OUTLINES}"

    def values(self, looks: Looks, feature: str) -> np.ndarray:
        counts, totals_ms = looks.visits(feature)
        return ratio(totals_ms, counts)[:, :, None]

    def method(self, analysis: AnalysisSettings) -> str:
        return "The lengths of visits were averaged within each trial."


def visit_method(analysis: AnalysisSettings) -> str:
    return (
        f"A visit was at least {analysis.min_visit_ms:g} ms of gaze inside an area, with gaps of "
        f"up to {analysis.bridge_ms:g} ms bridged."
    )
