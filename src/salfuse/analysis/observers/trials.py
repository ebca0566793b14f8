"""Trials: each viewing with each of its events. On another clock, a viewing is one trial."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse.study.clock import locking_events
from salfuse.study.dataset import ROLES, Dataset
from salfuse.study.events.locking import trial_table


class ClipTrials(NamedTuple):
    """The trials of a clip's viewings. Arrays are (slots, viewings), with events in order."""

    rows: np.ndarray
    """Of the `study_trials`, or -1 where a viewing has fewer."""
    events_ms: np.ndarray
    """Infinite there."""
    window_ms: tuple[float, float]
    """How far a trial reaches before its event, and after it."""

    @classmethod
    def of(
        cls, trials: pd.DataFrame, viewings: np.ndarray, window_ms: tuple[float, float]
    ) -> "ClipTrials":
        own = trials[trials["viewing"].isin(viewings)]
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

    def slots_at(self, times_ms: np.ndarray) -> np.ndarray:
        """Return (times, viewings): the slot of the trial that each moment belongs to, or -1."""
        timelines, which = np.unique(self.events_ms.T, axis=0, return_inverse=True)
        slots = np.full((len(times_ms), len(timelines)), -1, np.int32)
        for column, events_ms in zip(slots.T, timelines, strict=True):
            locked = locking_events(times_ms, events_ms[events_ms < np.inf], *self.window_ms)
            column[:] = np.where(np.isfinite(locked), np.searchsorted(events_ms, locked), -1)
        return slots[:, which]


def study_trials(study: Dataset) -> pd.DataFrame:
    """Return the `trial_table`, with each `viewing` numbered among those in use.

    Trials with one `occasion` are of the same event: at the same time or, where people have their
    own times, the same in order.
    """
    used = study.viewings.loc[study.quality["dropped"] == "", ["clip"]]
    if study.settings.analysis.clock == "event":
        trials = trial_table(study)
    else:
        trials = used.reset_index(names="viewing_row").assign(time_ms=0.0)
        trials = trials.assign(**dict.fromkeys(ROLES, ""))
    order = trials.groupby("viewing_row").cumcount()
    by_time = trials.groupby("clip")["time_ms"].rank(method="dense") - 1
    most, distinct = (each.groupby(trials["clip"]).transform("max") for each in (order, by_time))
    number = by_time.where(distinct <= most, order).astype(int)
    return trials.assign(
        viewing=used.index.get_indexer(trials["viewing_row"]),
        occasion=number.groupby([trials["clip"], number], sort=False).ngroup(),
    )
