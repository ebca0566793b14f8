"""A study's gaze as `measure`, `compare` and `power` take it: by clip, and in chunks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from salfuse._utils.errors import InputError
from salfuse._utils.wording import joined, some
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.observers.looks import Targets
from salfuse.analysis.observers.measure import ChunkGaze, Measure, Reference
from salfuse.analysis.observers.study_trials import StudyTrials
from salfuse.analysis.weights.scatter import profile_scatter
from salfuse.maps.by_chunk import by_chunk, find_cuts
from salfuse.maps.catalogue import FACE_PARTS
from salfuse.maps.plan import Plan
from salfuse.quality.clip_gaze import TICK_MS, ClipGaze, Positions
from salfuse.quality.gaze_core import GazeCores
from salfuse.quality.lag import lag_profiles, observer_lags
from salfuse.quality.matching import Balance, ErrorCorrection, match_errors
from salfuse.study.clock import Clock
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import on_event_clock, require_windows
from salfuse.study.settings import AnalysisSettings
from salfuse.study.variables import among, known_column

_USUAL_BIN_MS = 200.0
"""One observer has a fixation or less in such a bin, so finer ones are made only if asked for."""
_EVENT_TICK_MS = 40
"""Around events, a measure that costs little is taken about as often as frames come."""
BLOCK_MS = 2500
"""With few scenes, halves take turns this often: seldom enough to share hardly a fixation."""
LEAST_SCENES = 6
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class StudyGaze:
    """The gaze of the viewings in use, which are numbered from 0 in the study's order."""

    study: Dataset
    plan: Plan
    workers: Workers
    reference: str | None = None
    """`column=value`: the viewings that others are measured against."""
    whole_study: Dataset | None = None
    """Where to find these, if `study` has been narrowed to those compared."""
    window_ms: tuple[float, float] | None = None
    """The period that is tested as a whole, on the study's clock."""

    @property
    def analysis(self) -> AnalysisSettings:
        return self.study.settings.analysis

    @cached_property
    def viewings(self) -> pd.DataFrame:
        return self.study.viewings[self.study.quality["dropped"] == ""]

    @cached_property
    def observers(self) -> np.ndarray:
        return self.viewings["observer"].factorize()[0]

    @cached_property
    def clips(self) -> dict[str, ClipGaze]:
        rows, members = self.viewings.index.to_numpy(), self.viewings.groupby("clip").indices
        return {
            clip.name: ClipGaze.of(
                clip, self.study.gaze[clip.name], members[clip.name], rows, self.observers
            )
            for clip in self.study.clips
        }

    @cached_property
    def trials(self) -> StudyTrials:
        return StudyTrials(self.study, self.plan, self.workers, self.clips)

    def suiting(self, measure: Measure) -> "StudyGaze":
        """Return the gaze on the clock that a measure follows."""
        is_locked = self.analysis.clock == "event" or self.study.events is None
        return self._on_event_clock if measure.needs_events and not is_locked else self

    def features(self, measure: Measure) -> tuple[str, ...]:
        if measure.needs_events and self.study.events is None:
            return ()
        return measure.features(self.plan, self.suiting(measure).trials.roles)

    @cached_property
    def _on_event_clock(self) -> "StudyGaze":
        return replace(self, study=on_event_clock(self.study))

    def with_margin(self, margin_deg: float) -> "StudyGaze":
        """Return it with another margin around all areas. What is known of the gaze is kept."""
        other = replace(self, plan=self.plan.with_margin(margin_deg))
        vars(other).update(clips=self.clips, clocks=self.clocks, _corrections=self._corrections)
        return other

    def require(self, measures: Sequence[Measure]) -> None:
        """Stop, before any map is made, if these measures cannot be taken."""
        needs = [measure.needs for measure in measures if not self.features(measure)]
        if needs or not measures:
            raise InputError(" ".join([f"Choose measures from {some(MEASURES, 12)}.", *needs]))
        if self.analysis.clock == "event":
            require_windows(self.study)
        if self.reference is None:
            return
        if not any(measure.takes_reference for measure in measures):
            names = [name for name, measure in MEASURES.items() if measure.takes_reference]
            raise InputError(f"A reference group is for the measure {joined(names)} only.")
        if not self._everyone.viewings["clip"][self._is_reference].isin(self.clips).any():
            raise InputError(f"The reference, {self.reference}, saw none of the clips compared.")

    # Time

    @cached_property
    def clocks(self) -> dict[str, Clock]:
        cuts = {}
        if self.analysis.clock == "shot":
            cuts = by_chunk("Maps", self.plan.chunks, self.workers, lambda c: partial(find_cuts, c))
        return {
            clip.name: Clock(
                clip, np.isin(np.arange(clip.frames), cuts.get(clip.name, [])), self.analysis
            )
            for clip in self.study.clips
        }

    @cached_property
    def bin_ms(self) -> float:
        if "bin_ms" not in self.analysis.model_fields_set:
            return _USUAL_BIN_MS
        return max(self.analysis.bin_ms, min(c.duration_ms / c.frames for c in self.study.clips))

    @property
    def is_by_trial(self) -> bool:
        """Whether scores are kept tick by tick, to be dealt to trials and periods afterwards."""
        return self.analysis.clock == "event" or self.window_ms is not None

    def tick_ms(self, measure: Measure) -> float:
        """How often a measure is scored. By trial, a bin is a whole number of ticks."""
        if not self.is_by_trial:
            return min(self.bin_ms, TICK_MS)
        is_fine = measure.every_frame and self.analysis.clock == "event"
        return self.bin_ms / np.ceil(self.bin_ms / (_EVENT_TICK_MS if is_fine else TICK_MS) - 1e-3)

    def edges_ms(self, step_ms: float) -> np.ndarray:
        """Divide the clock's whole bins into steps."""
        end_ms = self.analysis.after_ms
        if self.analysis.clock != "event":
            end_ms = max(clip.duration_ms for clip in self.study.clips)
        bins = np.ceil(end_ms / self.bin_ms - 1e-6) - round(self.first_bin_ms / self.bin_ms)
        return self.first_bin_ms + step_ms * np.arange(round(bins * self.bin_ms / step_ms) + 1)

    def times_ms(self, measure: Measure, every_frame: bool = False) -> dict[str, np.ndarray]:
        """Return, by clip, the middle of every frame, or else the ticks that are in any trial."""
        if every_frame:
            return {name: clip.frame_middles_ms for name, clip in self.clips.items()}
        tick_ms, found = self.tick_ms(measure), {}
        for name, clip in self.clips.items():
            found[name] = np.arange(min(tick_ms, clip.edges_ms[-1]) / 2, clip.edges_ms[-1], tick_ms)
            if self.analysis.clock == "event":
                found[name] = found[name][self.trials.by_clip[name].holds(found[name])]
        return found

    @property
    def first_bin_ms(self) -> float:
        return self.analysis.first_bin_ms(self.bin_ms)

    def bins(self, clip: str, times_ms: np.ndarray) -> csr_array:
        """Return (bins, times): 1 for the bin, if any, that each time of a clip falls in."""
        since_ms = self.clocks[clip].at(times_ms) - self.first_bin_ms
        times = np.flatnonzero(np.isfinite(since_ms))
        bins = (since_ms[times] // self.bin_ms).astype(int)
        shape = bins.max(initial=0) + 1, len(times_ms)
        return csr_array((np.ones(len(bins), np.float32), (bins, times)), shape)

    def half(self, clip: str, times_ms: np.ndarray) -> np.ndarray:
        """Return which half of the study, 0 or 1, each time of a clip belongs to."""
        block_ms, scenes = min(BLOCK_MS, self.clips[clip].edges_ms[-1] / 2), self._scenes
        blocks = times_ms // (np.inf if max(scenes.values()) + 1 >= LEAST_SCENES else block_ms)
        return (scenes[clip] + blocks).astype(int) % 2

    @cached_property
    def _scenes(self) -> dict[str, int]:
        """The number of each clip's scene: by category, so that both halves get some of each."""
        numbers: dict[str, int] = {}
        clips = sorted(self.study.clips, key=lambda clip: clip.category)
        return {clip.name: numbers.setdefault(clip.scene, len(numbers)) for clip in clips}

    # Tracking

    @cached_property
    def lag_profiles(self) -> np.ndarray:
        return lag_profiles(list(self.clips.values()), len(self.viewings))

    @property
    def most_lag_ms(self) -> float:
        """A longer one would leave too little of the usual clip to tell it by, or to compare."""
        return float(np.median([clip.duration_ms for clip in self.study.clips])) / 4

    def lags_ms(self, owners: np.ndarray) -> np.ndarray:
        """Return (viewings,): how far each one's owner is behind the median one."""
        points = np.zeros(len(owners))
        for clip in self.clips.values():
            points[clip.viewings] = clip.positions.exists.sum(axis=0)
        return observer_lags(self.lag_profiles, points, owners, self.most_lag_ms)

    def cores(self, owners: np.ndarray) -> GazeCores:
        """Fit offsets and scatter, without the lags: on a moving thing, those look like error."""
        if (key := owners.tobytes()) not in self._cores:
            clips, lags_ms = list(self.clips.values()), self.lags_ms(owners)
            self._cores[key] = GazeCores(clips, owners, lags_ms, self.analysis.seed)
        return self._cores[key]

    def corrections(self, balance: Balance) -> list[ErrorCorrection]:
        """Return the one that makes tracking equal over a design, and then any rival."""
        if not balance.design.shape[1]:
            return [ErrorCorrection.none(len(self.viewings))]
        if (key := balance.design.tobytes()) not in self._corrections:
            cells = np.column_stack([balance.owners, *balance.cells])
            cores = self.cores(pd.MultiIndex.from_arrays(cells.T).factorize()[0])
            # Some clips keep gaze tighter than others, so only those that are compared may count.
            varies = [np.ptp(balance.design[c.viewings], axis=0).any() for c in self.clips.values()]
            kept = np.repeat(varies, [len(ticks_ms) for ticks_ms in cores.ticks_ms])
            has_parts = not set(FACE_PARTS).isdisjoint(self.plan.areas)
            self._corrections[key] = match_errors(cores, balance, kept, has_parts)
        return self._corrections[key]

    @cached_property
    def _cores(self) -> dict[bytes, GazeCores]:
        return {}

    @cached_property
    def _corrections(self) -> dict[bytes, list[ErrorCorrection]]:
        return {}

    # Scoring

    @cached_property
    def scatter_deg(self) -> float:
        return profile_scatter(self.study, self.plan, self.workers).best_deg()

    def fitted(self, measures: Sequence[Measure]) -> dict[str, float]:
        """Return, for provenance, what was fitted to take these measures."""
        return {"scatter_deg": self.scatter_deg} if any(m.uses_scatter for m in measures) else {}

    def chunks(
        self,
        measure: Measure,
        times_ms: Mapping[str, np.ndarray],
        lags_ms: np.ndarray,
        moves_deg: np.ndarray | None = None,
    ) -> Iterator[ChunkGaze]:
        """Yield the gaze at each clip's times, with each viewing advanced by its lag, and moved."""
        features = self.features(measure)
        for name, clip in self.clips.items():
            frames = clip.frames_at(times_ms[name])
            chunks = self.plan.chunks[name]
            for chunk in [replace(chunks[0], stop=chunks[-1].stop)] if measure.by_trial else chunks:
                inside = slice(*np.searchsorted(frames, [chunk.start, chunk.stop]))
                if not len(times := times_ms[name][inside]):
                    continue
                positions = unmoved = clip.at(times, lags_ms[clip.viewings])
                if moves_deg is not None and moves_deg.any():
                    positions = unmoved.moved(moves_deg[clip.viewings])
                reference = None
                if measure.takes_reference and self.reference is not None:
                    reference = self._reference_gaze(name, times, positions)
                yield ChunkGaze(
                    chunk=measure.needed_maps(chunk, self.plan),
                    times_ms=times,
                    frames=frames[inside] - chunk.start,
                    positions=positions,
                    unmoved=unmoved,
                    viewings=clip.viewings,
                    observers=clip.observers,
                    reference=reference,
                    sigma_deg=self.analysis.sigma_deg,
                    scatter_deg=self.scatter_deg if measure.uses_scatter else np.nan,
                    seed=self.analysis.seed,
                    features=features,
                    targets=self._targets(measure, name, features, frames[inside]),
                )

    def run(
        self, measure: Measure, work: Mapping[ChunkGaze, Callable[[], Result]]
    ) -> dict[str, list[Result]]:
        """Have workers do each chunk's work, and return the results by clip."""
        tasks = [Task(gaze.chunk.about, call, gaze.chunk.cost) for gaze, call in work.items()]
        results = self.workers.run(f"Scoring {measure.name}", tasks)
        by_clip: dict[str, list[Result]] = {}
        for gaze, result in zip(work, results, strict=True):
            by_clip.setdefault(gaze.clip, []).append(result)
        return by_clip

    def _targets(
        self, measure: Measure, clip: str, features: Sequence[str], frames: np.ndarray
    ) -> Targets:
        roles = self.trials.roles if measure.uses_targets else ()
        if not measure.by_trial:
            return self.trials.targets(clip, roles, (), frames)
        if not measure.over_time:
            return self.trials.targets(clip, roles, features, frames, self.window_ms or (0, np.inf))
        edges_ms = self.edges_ms(self.tick_ms(measure))
        return self.trials.targets(
            clip, roles, (), frames, bins_ms=(edges_ms[1:] + edges_ms[:-1]) / 2
        )

    def _reference_gaze(self, name: str, times_ms: np.ndarray, compared: Positions) -> Reference:
        """Those who are not compared are as recorded."""
        clip = self._everyone.clips[name]
        is_compared = self._everyone.viewings.index[clip.viewings].isin(self.viewings.index)
        order, recorded = np.argsort(~is_compared, kind="stable"), clip.at(times_ms)
        everyone = compared._replace(
            x=np.hstack([compared.x, recorded.x[:, ~is_compared]]),
            y=np.hstack([compared.y, recorded.y[:, ~is_compared]]),
        )
        is_reference = self._is_reference[clip.viewings[order]]
        return Reference(everyone.where(is_reference), clip.observers[order])

    @cached_property
    def _everyone(self) -> "StudyGaze":
        return replace(self, study=self.whole_study or self.study)

    @cached_property
    def _is_reference(self) -> np.ndarray:
        """For each of `_everyone`'s viewings."""
        viewings = self._everyone.viewings
        name, equals, value = str(self.reference).partition("=")
        if not equals:
            raise InputError(f'reference cannot be {name!r}. Write it as in "group=control".')
        column = viewings[known_column(name, list(viewings), "The reference's column")]
        return (column == among([value.strip()], column, name)[0]).to_numpy()
