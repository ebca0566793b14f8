"""A clip's time axis: from its start, from the last cut, or from an event."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from salfuse.fusion.trajectory import Schedule
from salfuse.stats.binning import Binned, bin_overlaps, to_bins, window_overlaps
from salfuse.study.dataset import Clip
from salfuse.study.settings import AnalysisSettings


class Timing(NamedTuple):
    """All that a clock needs of a clip, and that results keep of it."""

    times_ms: np.ndarray
    duration_ms: float
    events_ms: tuple[float, ...] = ()


def period_names(analysis: AnalysisSettings) -> tuple[str, ...]:
    return (*(["before"] if analysis.clock == "event" else []), "early", "late", "all")


@dataclass(frozen=True, eq=False)
class Clock:
    clip: Clip | Timing
    opens_shot: np.ndarray
    """Whether each frame is the first after a cut. It may cover just the first frames."""
    analysis: AnalysisSettings

    @cached_property
    def shot_ms(self) -> np.ndarray:
        """Each frame's time since the last cut, or since the start."""
        times_ms = self.clip.times_ms[: len(self.opens_shot)]
        return times_ms - np.maximum.accumulate(np.where(self.opens_shot, times_ms, 0))

    @cached_property
    def times_ms(self) -> np.ndarray:
        """When each frame appears, on the clock that weights and curves follow.

        On the event clock it is negative before an event, and NaN in no event's window.
        """
        analysis, times_ms = self.analysis, self.clip.times_ms
        if analysis.clock != "event":
            return self.shot_ms if analysis.clock == "shot" else times_ms
        middles_ms, window_ms = times_ms + self.showing_ms / 2, analysis.window_ms
        return times_ms - locking_events(middles_ms, np.array(self.clip.events_ms), *window_ms)

    @cached_property
    def showing_ms(self) -> np.ndarray:
        return np.diff(self.clip.times_ms, append=self.clip.duration_ms)

    @cached_property
    def periods(self) -> dict[str, np.ndarray]:
        """Whether each frame is in each of `period_names`. `all` is the whole clip on any clock."""
        middles_ms, early_ms = self.middles_ms(slice(None)), self.analysis.early_ms
        found = {
            "early": (middles_ms >= 0) & (middles_ms < early_ms),
            "late": middles_ms >= early_ms,
            "all": np.ones(len(middles_ms), bool),
            "before": middles_ms < 0,
        }
        return {name: found[name] for name in period_names(self.analysis)}

    def middles_ms(self, frames: slice) -> np.ndarray:
        return self.times_ms[frames] + self.showing_ms[frames] / 2

    def at(self, clip_ms: np.ndarray) -> np.ndarray:
        """Return what this clock shows at some times of the clip."""
        if self.analysis.clock == "event":
            events_ms = np.array(self.clip.events_ms)
            return clip_ms - locking_events(clip_ms, events_ms, *self.analysis.window_ms)
        frames = np.searchsorted(self.clip.times_ms, clip_ms, side="right") - 1
        return self.times_ms[frames] + clip_ms - self.clip.times_ms[frames]

    def schedule(self, frames: slice) -> Schedule:
        """Describe these frames to a predictor, which learns nothing of the time before events."""
        overlaps = self._overlaps(frames, 0)
        early, late = self.periods["early"], self.periods["late"]
        if self.analysis.clock == "event":
            return Schedule(overlaps, self.showing_ms[frames], ~(early | late)[frames])
        return Schedule(overlaps, overlaps.sum(axis=0), late[frames])

    def binned(self, values: np.ndarray) -> Binned:
        """Bin the clip's per-frame values, (frames, columns), from `Analysis.first_bin_ms`."""
        return to_bins(self._overlaps(slice(None), self.analysis.first_bin_ms()), values)

    def _overlaps(self, frames: slice, start_ms: float) -> csr_array:
        """Return how long each of these frames shows within each bin: (bins, frames)."""
        shown = self.times_ms[frames] - start_ms, self.showing_ms[frames], self.analysis.bin_ms
        if self.analysis.clock != "event":
            return bin_overlaps(*shown)
        return window_overlaps(*shown, self.analysis.after_ms - start_ms)


def locking_events(
    times_ms: np.ndarray, events_ms: np.ndarray, before_ms: float, after_ms: float
) -> np.ndarray:
    """Return the event in whose window each time lies, or NaN. `events_ms` ascend.

    A moment counts once. It belongs to the last event if that is under `after_ms` ago, and failing
    that to the baseline of the next one. So no baseline holds the response to an earlier event.

    >>> locking_events(np.array([0, 9, 11, 13, 18, 25]), np.array([10, 12, 20]), 5, 5).tolist()
    [nan, 10.0, 10.0, 12.0, 20.0, nan]
    """
    padded = np.concatenate([[-np.inf], events_ms, [np.inf]])
    following = np.searchsorted(padded, times_ms, side="right")
    last, coming = padded[following - 1], padded[following]
    baseline = np.where(coming - times_ms <= before_ms, coming, np.nan)
    return np.where(times_ms - last < after_ms, last, baseline)
