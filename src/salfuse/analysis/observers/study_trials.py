"""A study's trials, with the areas that their events name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from salfuse._utils.workers import Workers
from salfuse.analysis.observers.looks import Targets
from salfuse.analysis.observers.regions import Region, Regions, during
from salfuse.analysis.observers.trials import ClipTrials
from salfuse.analysis.observers.visits import VisitRule
from salfuse.maps.plan import Plan
from salfuse.quality.clip_gaze import ClipGaze
from salfuse.study.dataset import ROLES, Dataset
from salfuse.study.events.locking import trial_table


@dataclass(frozen=True, eq=False)
class StudyTrials:
    study: Dataset
    plan: Plan
    workers: Workers
    clips: Mapping[str, ClipGaze]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The trials. An area called target or distractor is that, unless events say."""
        trials, names = _numbered_trials(self.study), set(map(str.casefold, self.plan.areas))
        if self.study.settings.analysis.clock != "event":
            return trials
        return trials.assign(**{r: r for r in ROLES if r in names and (trials[r] == "").all()})

    @cached_property
    def roles(self) -> tuple[str, ...]:
        """Which of `ROLES` any event names."""
        if self.study.settings.analysis.clock != "event":
            return ()
        return tuple(role for role in ROLES if (self.table[role] != "").any())

    @cached_property
    def by_clip(self) -> dict[str, ClipTrials]:
        analysis, rows = self.study.settings.analysis, self.table.groupby("clip").indices
        window_ms = analysis.window_ms if analysis.clock == "event" else (0, np.inf)
        return {
            name: ClipTrials.of(self.table.iloc[rows.get(name, [])], clip.viewings, window_ms)
            for name, clip in self.clips.items()
        }

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.plan, self.workers)

    @property
    def rule(self) -> VisitRule:
        analysis = self.study.settings.analysis
        return VisitRule(analysis.bridge_ms, analysis.min_visit_ms, analysis.max_gap_ms)

    def targets(
        self,
        clip: str,
        roles: Sequence[str],
        names: Sequence[str],
        frames: np.ndarray,
        window_ms: tuple[float, float] = (0, np.inf),
        bins_ms: Sequence[float] | np.ndarray = (),
    ) -> Targets:
        """Return the events' `roles`, and the areas among `names`, in some frames of a clip."""
        trials, numbers, chosen = self.by_clip[clip], dict[Region, int](), {}
        exists = trials.rows >= 0
        for name in dict.fromkeys([*roles, *(n for n in names if n in self.plan.areas)]):
            chosen[name] = np.full(trials.rows.shape, -1, np.int32)
            if name not in roles:
                chosen[name][exists] = numbers.setdefault(Region(name), len(numbers))
                continue
            codes, texts = pd.factorize(self.table[name].to_numpy()[trials.rows[exists]])
            found = [
                numbers.setdefault(self.regions.find(clip, text), len(numbers)) if text else -1
                for text in texts
            ]
            chosen[name][exists] = np.array(found, np.int32)[codes]
        areas = [during(self.regions.area(clip, region), frames) for region in numbers]
        edges_ms = self.clips[clip].edges_ms
        return Targets(areas, chosen, trials, edges_ms, self.rule, window_ms, np.asarray(bins_ms))


def event_numbers(trials: pd.DataFrame) -> pd.Series:
    """Number each clip's events from 0: by time or, where people have their own times, in order."""
    order = trials.groupby("viewing_row").cumcount()
    by_time = trials.groupby("clip")["time_ms"].rank(method="dense") - 1
    most, distinct = (each.groupby(trials["clip"]).transform("max") for each in (order, by_time))
    return by_time.where(distinct <= most, order).astype(int)


def _numbered_trials(study: Dataset) -> pd.DataFrame:
    """Add to the `trial_table` the `viewing` among those in use, and the `occasion`, its event."""
    used = study.viewings.loc[study.quality["dropped"] == "", ["clip"]]
    if study.settings.analysis.clock == "event":
        trials = trial_table(study)
    else:
        trials = used.reset_index(names="viewing_row").assign(time_ms=0.0)
    viewing = used.index.get_indexer(trials["viewing_row"])
    return trials.assign(viewing=viewing, occasion=event_numbers(trials))
