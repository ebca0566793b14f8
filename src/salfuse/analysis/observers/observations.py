"""Each viewing's values of one measure, by period and over time, and how reliable they are."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from salfuse.analysis.observers.chunk_sums import joined, measure_chunk
from salfuse.analysis.observers.measure import ChunkGaze, Measure
from salfuse.analysis.observers.tracking_quality import ObserverTracking
from salfuse.analysis.observers.trial_sums import added, each_alone, from_ticks, recorded_trials
from salfuse.quality.matching import ErrorCorrection
from salfuse.stats.means import ratio
from salfuse.stats.reliability import split_half
from salfuse.stats.terms import ItemSums
from salfuse.study.clock import period_names


class Pools(NamedTuple):
    """Sums of scores, as (rows, pools, features), with the viewing or trial of each row."""

    rows: np.ndarray
    points: np.ndarray
    totals: np.ndarray

    def take(self, pools: slice) -> "Pools":
        return Pools(self.rows, self.points[:, pools], self.totals[:, pools])


class Observations:
    """Keeps, for each clip, sums by the study's two halves, by period, by bin and by trial."""

    def __init__(self, measure: Measure, tracking: ObserverTracking) -> None:
        gaze = self._gaze = tracking.gaze.suiting(measure)
        self.measure, self.features = measure, gaze.features(measure)
        self._periods = np.array(["all"] if measure.by_trial else period_names(gaze.analysis))
        self._halves, self._by_period, self._bins, self._trials = (list[Pools]() for _ in range(4))
        self._first_ms: list[np.ndarray] = []
        if measure.by_trial:
            self._follow_trials()
        else:
            self._score_points(tracking)

    def by_period(self) -> pd.DataFrame:
        """Return `viewing` (its number), `period, measure, feature, value, points`."""
        table = self._table(self._by_period, "period", self._periods, 0)
        table = table.astype(dict.fromkeys(["measure", "feature", "method"], "str"))
        if not self.measure.first_time:
            return table
        first = table[table["period"] == "all"].assign(
            measure=self.measure.first_time, value=np.concatenate(self._first_ms)
        )
        first = first[~first["feature"].isin(self._gaze.trials.roles)]  # they have a latency
        return pd.concat([table, first], ignore_index=True)

    def over_time(self) -> pd.DataFrame:
        """Return the same with `time_ms` in place of `period`, for the bins that have points."""
        count = max(clip.points.shape[1] for clip in self._bins)
        starts_ms = self._gaze.first_bin_ms + np.arange(count) * self._gaze.bin_ms
        table = self._table(self._bins, "time_ms", starts_ms, 1)
        return table if table["points"].all() else table[table["points"] > 0]

    def by_trial(self) -> pd.DataFrame | None:
        """Return `trial` (its row), `measure, feature, value, points`, from each event on."""
        if self._gaze.analysis.clock != "event":
            return None
        table = self._table(self._trials, "period", np.zeros(1), 0).drop(
            columns=["period", "method"]
        )
        table = table.rename(columns={"viewing": "trial"})
        return table.astype(dict.fromkeys(["measure", "feature"], "str"))

    def reliability(self) -> pd.DataFrame:
        observers = self._gaze.observers
        totals, counts = np.zeros((2, observers.max() + 1, 2, len(self.features)))
        for rows, points, sums in self._halves:
            # Less the clip's mean, or seeing the same clips in both halves would look like a trait.
            centred = sums - points * sums.sum(axis=0) / np.maximum(points.sum(axis=0), 1)
            np.add.at(totals, observers[rows], centred)
            np.add.at(counts, observers[rows], points)
        labels = {"measure": self.measure.name, "feature": self.features}
        table = pd.DataFrame(labels | split_half(ratio(totals, counts))._asdict())
        return table.rename(columns={"n": "observers"})

    def _score_points(self, tracking: ObserverTracking) -> None:
        gaze, measure, work = self._gaze, self.measure, {}
        times_ms = {
            name: clip.frame_middles_ms if measure.every_frame else clip.ticks_ms
            for name, clip in gaze.clips.items()
        }
        in_trials = {}
        if gaze.analysis.clock == "event":
            in_trials = {n: ms[gaze.trials.by_clip[n].holds(ms)] for n, ms in times_ms.items()}
        lags_ms = tracking.lags_ms if measure.corrects_observers else np.zeros(len(gaze.viewings))
        for chunk in gaze.chunks(measure, times_ms, lags_ms):
            correction = ErrorCorrection.none(len(chunk.viewings))
            if measure.corrects_observers:
                correction = tracking.correction(chunk)
            pooling = self._pooling(chunk, in_trials.get(chunk.clip))
            work[chunk] = partial(measure_chunk, measure, chunk, pooling, correction)
        for name, chunks in gaze.run(measure, work).items():
            clip, shared = gaze.clips[name], 2 + len(self._periods)
            item = joined(name, clip.viewings, [chunk.sums for chunk in chunks])
            pools = self._pools(item.rows, item.n_scores, item.sums.totals[:, 0])
            frames = clip.frames_at(np.min([chunk.first_ms for chunk in chunks], axis=0))
            self._first_ms.append(np.append(clip.edges_ms[:-1], np.nan)[frames].ravel())
            self._halves.append(pools.take(slice(2)))
            if in_trials:
                self._deal(
                    item.during(slice(shared, None)), in_trials[name], pools.take(slice(2, shared))
                )
            else:
                self._by_period.append(pools.take(slice(2, shared)))
                self._bins.append(pools.take(slice(shared, None)))

    def _deal(self, item: ItemSums, times_ms: np.ndarray, periods: Pools) -> None:
        """Give each viewing its own periods and bins, from sums with a bin for every time."""
        gaze, early_ms = self._gaze, self._gaze.analysis.early_ms

        def between(*edges_ms: float) -> Pools:
            trials, counts, totals = from_ticks(gaze, item, times_ms, np.array(edges_ms), False)
            return self._pools(trials, counts[:, 0], totals[:, 0])

        self._trials.append(between(0, np.inf))
        self._bins.append(self._by_viewing(item.name, between(*gaze.edges_ms(gaze.bin_ms))))
        parts = self._by_viewing(item.name, between(-np.inf, 0, early_ms, np.inf))
        whole = periods.take(slice(-1, None))
        if self.measure.after_event:
            whole = self._by_viewing(item.name, self._trials[-1])
        self._by_period.append(
            Pools(item.rows, *map(np.hstack, zip(parts[1:], whole[1:], strict=True)))
        )

    def _follow_trials(self) -> None:
        gaze = self._gaze
        step = round(gaze.bin_ms / gaze.tick_ms(self.measure))
        for name, sums in recorded_trials(gaze, self.measure).items():
            trials, ticks = sums.trials, [each[:, 0] for each in sums[1:]]
            whole = Pools(trials, *(each.sum(axis=1, keepdims=True) for each in ticks))
            half = gaze.half(name, gaze.trials.table["time_ms"].to_numpy()[trials])
            halves = (each * np.eye(2)[half, :, None] for each in whole[1:])
            starts = np.arange(0, ticks[0].shape[1], step)
            bins = Pools(trials, *(np.add.reduceat(each, starts, axis=1) for each in ticks))
            self._trials.append(whole)
            self._by_period.append(self._by_viewing(name, whole))
            self._halves.append(self._by_viewing(name, Pools(trials, *halves)))
            self._bins.append(
                self._by_viewing(name, bins.take(slice(None if self.measure.over_time else 0)))
            )

    def _pools(self, rows: np.ndarray, points: np.ndarray, totals: np.ndarray) -> Pools:
        values = totals[..., : len(self.features)]
        return Pools(rows, np.broadcast_to(points, values.shape), values)

    def _by_viewing(self, clip: str, trials: Pools) -> Pools:
        viewings = self._gaze.clips[clip].viewings
        own = np.searchsorted(viewings, self._gaze.trials.table["viewing"].to_numpy()[trials.rows])
        return Pools(viewings, *(added(each, own, len(viewings)) for each in trials[1:]))

    def _pooling(self, chunk: ChunkGaze, alone_ms: np.ndarray | None) -> csr_array:
        """Return (pools, times): the halves, the periods, and then the bins or each time alone."""
        gaze, frames = self._gaze, chunk.chunk.start + chunk.frames
        half = gaze.half(chunk.clip, chunk.times_ms)
        periods = [during[frames] for during in gaze.clocks[chunk.clip].periods.values()]
        pools = csr_array(np.array([half == 0, half == 1, *periods], np.float32))
        if alone_ms is None:
            return vstack([pools, gaze.bins(chunk.clip, chunk.times_ms)], format="csr")
        return vstack([pools, each_alone(alone_ms, chunk.times_ms)], format="csr")

    def _table(
        self, clips: list[Pools], column: str, labels: np.ndarray, least_points: int
    ) -> pd.DataFrame:
        """Return a row for each viewing, pool and feature. `column` has the pools' `labels`."""
        pieces = []
        for rows, points, totals in clips:
            row, pool = np.nonzero(points.max(axis=2) >= least_points)
            values = ratio(totals[row, pool], points[row, pool])
            pieces.append((rows[row], labels[pool], values, points[row, pool].astype(np.int32)))
        viewing, pool, values, points = map(np.concatenate, zip(*pieces, strict=True))
        count, features = values.shape
        columns = {
            "viewing": viewing.repeat(features),
            column: pool.repeat(features),
            "measure": pd.Categorical([self.measure.name]).repeat(values.size),
            "feature": pd.Categorical.from_codes(
                np.tile(np.arange(features, dtype=np.int16), count), pd.Index(self.features)
            ),
            "value": values.ravel(),
            "points": points.ravel(),
            "method": pd.Categorical([self.measure.estimator]).repeat(values.size),
        }
        return pd.DataFrame(columns, copy=False)
