"""Trials: each viewing with each of its events. On another clock, a viewing is one trial."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from salfuse.study.clock import locking_events

if TYPE_CHECKING:
    import pandas as pd


class ClipTrials(NamedTuple):
    """The trials of a clip's viewings. Arrays are (slots, viewings), with events in order."""

    rows: np.ndarray
    """Of the study's table, or -1 where a viewing has fewer."""
    events_ms: np.ndarray
    """Infinite there."""
    window_ms: tuple[float, float]
    """How far a trial reaches before its event, and after it."""

    @classmethod
    def of(
        cls, own: pd.DataFrame, viewings: np.ndarray, window_ms: tuple[float, float]
    ) -> ClipTrials:
        slots = own.groupby("viewing").cumcount().to_numpy()
        place = slots, np.searchsorted(viewings, own["viewing"])
        rows = np.full((slots.max(initial=0) + 1, len(viewings)), -1)
        events_ms = np.full(rows.shape, np.inf)
        rows[place], events_ms[place] = own.index, own["time_ms"]
        return cls(rows, events_ms, window_ms)

    @property
    def ends_ms(self) -> np.ndarray:
        """When each trial ends, at the latest with the next event."""
        following = np.vstack([self.events_ms[1:], np.full_like(self.events_ms[:1], np.inf)])
        return np.minimum(self.events_ms + self.window_ms[1], following)

    def holds(self, times_ms: np.ndarray) -> np.ndarray:
        """Return whether each time is in a trial of any viewing."""
        events_ms = np.unique(self.events_ms[self.rows >= 0])
        return np.isfinite(locking_events(times_ms, events_ms, *self.window_ms))

    def slots_at(self, times_ms: np.ndarray) -> np.ndarray:
        """Return (times, viewings): the slot of the trial that each moment belongs to, or -1."""
        timelines, which = np.unique(self.events_ms.T, axis=0, return_inverse=True)
        slots = np.full((len(times_ms), len(timelines)), -1, np.int32)
        for column, events_ms in zip(slots.T, timelines, strict=True):
            locked = locking_events(times_ms, events_ms[events_ms < np.inf], *self.window_ms)
            column[:] = np.where(np.isfinite(locked), np.searchsorted(events_ms, locked), -1)
        return slots[:, which]
