"""A comparison's scores as its tests take them: by item, over time and over the whole period."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.analysis.groups.design import Design
from salfuse.analysis.groups.matching import affordable_draws, matched_scores, recorded_scores
from salfuse.analysis.observers.interruptions import Interruptions
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.trial_sums import (
    TrialSums,
    added,
    from_ticks,
    recorded_trials,
    trial_scores,
)
from salfuse.stats.terms import Exposure, ItemSums, Term
from salfuse.stats.unit_sums import Sums

_ALWAYS_MS = 1e12
ByClip = Mapping[str, TrialSums] | list[ItemSums]


class Items(NamedTuple):
    """The items under each reading of the gaze, and the edges of their bins."""

    matched: list[ItemSums]
    rival: list[ItemSums] | None
    recorded: Callable[[], list[ItemSums]]
    edges_ms: np.ndarray


class Scores:
    """Scores the gaze once, with each viewing advanced by any `lags_ms`.

    Where time needs no trials and no window, they come in their bins and are passed on. Otherwise
    they are kept by trial and tick, to be centred on each event and added up when asked for.
    """

    def __init__(
        self,
        gaze: StudyGaze,
        measure: Measure,
        design: Design,
        draws: int,
        lags_ms: np.ndarray | None = None,
    ) -> None:
        self.measure, self.design, self.features = measure, design, gaze.features(measure)
        self.gaze, self._ticks_ms = gaze, np.array(gaze.window_ms or (0, _ALWAYS_MS))
        if measure.over_time:
            self._ticks_ms = gaze.edges_ms(gaze.tick_ms(measure))
        self.correction, self.gains = (
            gaze.corrections(design.balance)[0],
            np.ones(len(self.features)),
        )
        self.lags_ms = lags_ms = np.zeros(len(gaze.viewings)) if lags_ms is None else lags_ms
        self.interruptions = Interruptions.none(len(gaze.viewings))
        readings: list[ByClip]
        if measure.by_trial:
            self.interruptions = Interruptions.matching(gaze.clips.values(), design.balance)
            corrections, draws = gaze.corrections(design.balance), affordable_draws(gaze, draws)
            readings = [
                *trial_scores(gaze, measure, corrections, draws, lags_ms, self.interruptions)
            ]
        else:
            matched = matched_scores(self.gaze, measure, design.balance, draws, lags_ms)
            readings = [self._by_trial(each) for each in (matched.clips, matched.rival) if each]
            self.gains = matched.gains
        self._readings, self._pooled = readings, dict[tuple[bytes, bool], Items]()

    @property
    def has_few_trials(self) -> bool:
        """Whether an observer's value may rest on a handful of looks, and not on long gazing."""
        return self.measure.by_trial or self.gaze.analysis.clock == "event"

    def over_time(self, term: Term) -> Items:
        if not self.measure.over_time:
            return self.whole(term)
        return self._items(
            self.gaze.edges_ms(self.gaze.bin_ms), term.name not in self.design.uncentred
        )

    def whole(self, term: Term) -> Items:
        """Tests add up all these bins."""
        if self.gaze.window_ms is None and self.measure.over_time and not self.measure.after_event:
            return self.over_time(term)
        edges_ms = np.array(self.gaze.window_ms or (0, _ALWAYS_MS))
        return self._items(edges_ms, term.name not in self.design.uncentred)

    def finest(self, is_centred: bool) -> Items:
        return self._items(self._ticks_ms, is_centred)

    @cached_property
    def _recorded(self) -> ByClip:
        if not self.measure.by_trial:
            return self._by_trial(recorded_scores(self.gaze, self.measure))
        return recorded_trials(self.gaze, self.measure)

    def _by_trial(self, clips: list[ItemSums]) -> ByClip:
        if not self.gaze.is_by_trial:
            return clips
        times_ms = self.gaze.times_ms(self.measure)
        return {
            item.name: from_ticks(self.gaze, item, times_ms[item.name], self._ticks_ms, True)
            for item in clips
        }

    def _items(self, edges_ms: np.ndarray, is_centred: bool) -> Items:
        if (key := (edges_ms.tobytes(), is_centred)) not in self._pooled:
            binning = np.searchsorted((self._ticks_ms[1:] + self._ticks_ms[:-1]) / 2, edges_ms)
            matched, *rival = (self._pool(each, binning, is_centred) for each in self._readings)
            recorded = cache(lambda: self._pool(self._recorded, binning, is_centred))
            self._pooled[key] = Items(matched, rival[0] if rival else None, recorded, edges_ms)
        return self._pooled[key]

    @cached_property
    def _layout(self) -> pd.DataFrame:
        """For each trial: its `occasion`, its `row` of the terms' models or -1, and its `item`."""
        trials, rows = self.gaze.trials.table, self.design.trials
        if rows is None:
            return trials[["occasion"]].assign(row=trials["viewing"], item=trials["clip"])
        keys = ["viewing_row", "time_ms"]
        row = pd.MultiIndex.from_frame(rows[keys]).get_indexer(
            pd.MultiIndex.from_frame(trials[keys])
        )
        return trials[["occasion"]].assign(row=row, item=rows["item"].to_numpy()[row])

    def _pool(self, by_clip: ByClip, binning: np.ndarray, is_centred: bool) -> list[ItemSums]:
        if isinstance(by_clip, list):
            return by_clip
        items = []
        for sums in by_clip.values():
            layout = self._layout.iloc[sums.trials].reset_index(drop=True)
            for name, own in layout[layout["row"] >= 0].groupby("item", sort=False):
                trials = TrialSums(*(each[own.index] for each in sums))
                items.append(_item(str(name), trials, own, binning, is_centred))
        if not any(item.sums.counts.any() for item in items):
            raise InputError(
                f"No trial has a value of {self.measure.name} in this period, among those that at "
                f"least two observers share. {self.measure.meaning}"
            )
        return items


def _item(
    name: str, sums: TrialSums, layout: pd.DataFrame, binning: np.ndarray, is_centred: bool
) -> ItemSums:
    """Add up an item's trials by row, and their ticks in bins with the edges `binning`."""
    (rows, row), (_, occasion) = (
        np.unique(layout[n], return_inverse=True) for n in ("row", "occasion")
    )
    _, counts, totals = sums
    n_scores = added(counts.mean(axis=1, keepdims=True), occasion)
    # A score that nobody shares would be its own mean.
    present = (added(counts.max(axis=1, keepdims=True) > 0, occasion) > 1).astype(np.float32)
    means = added(totals.mean(axis=1, keepdims=True), occasion) / np.maximum(n_scores, 1e-6)
    means *= present * is_centred
    counts = counts * present[occasion]
    totals = totals * present[occasion] - counts * means[occasion]
    last = np.flatnonzero(present.any(axis=(0, 1, 3))).max(initial=0)
    binning = binning[: max(np.searchsorted(binning, last, "right"), 1) + 1]

    def binned(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[:, :, : binning[-1]], binning[:-1], axis=2)

    any_score, any_present = (each.max(axis=3, keepdims=True) for each in (counts, present))
    by_row = [binned(added(each, row)) for each in (any_score, totals, counts.mean(1)[:, None])]
    shared = [binned(each.sum(axis=0, keepdims=True)) for each in (any_present, means, present)]
    exposure = Exposure(by_row[2], shared[2]) if counts.shape[3] > 1 else None
    sums_of = (Sums(count[..., 0], total) for count, total, _ in (by_row, shared))
    return ItemSums(name, rows, next(sums_of), next(sums_of), exposure)
