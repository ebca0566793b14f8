"""Each viewing's values of one measure, by period and over time, and how reliable they are."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from salfuse.analysis.observers.chunk_sums import joined, measure_chunk
from salfuse.analysis.observers.measure import ChunkGaze, Measure
from salfuse.analysis.observers.tracking_quality import ObserverTracking
from salfuse.quality.matching import ErrorCorrection
from salfuse.stats.means import ratio
from salfuse.stats.reliability import split_half
from salfuse.study.clock import period_names


class Observations:
    """Scores are added up in pools: the study's two halves, then the periods, and then the bins."""

    def __init__(self, measure: Measure, tracking: ObserverTracking) -> None:
        gaze = self._gaze = tracking.gaze
        self.measure, self.features = measure, measure.features(gaze.plan)
        self._periods = np.array(period_names(gaze.analysis))
        times_ms = {
            name: clip.frame_middles_ms if measure.every_frame else clip.ticks_ms
            for name, clip in gaze.clips.items()
        }
        lags_ms = tracking.lags_ms if measure.corrects_observers else np.zeros(len(gaze.viewings))
        work = {}
        for chunk in gaze.chunks(measure, times_ms, lags_ms):
            correction = ErrorCorrection.none(len(chunk.viewings))
            if measure.corrects_observers:
                correction = tracking.correction(chunk)
            work[chunk] = partial(measure_chunk, measure, chunk, self._pooling(chunk), correction)
        self._clips, self._first_ms = [], []
        for name, chunks in gaze.run(measure, work).items():
            clip = gaze.clips[name]
            self._clips.append(joined(name, clip.viewings, [chunk.sums for chunk in chunks]))
            frames = clip.frames_at(np.min([chunk.first_ms for chunk in chunks], axis=0))
            self._first_ms.append(np.append(clip.edges_ms[:-1], np.nan)[frames].ravel())

    def by_period(self) -> pd.DataFrame:
        """Return `viewing` (its number), `period, measure, feature, value, points`."""
        table = self._table(slice(2, 2 + len(self._periods)), "period", self._periods, 0)
        table = table.astype(dict.fromkeys(["measure", "feature", "method"], "str"))
        if not self.measure.first_time:
            return table
        first = table[table["period"] == "all"].assign(
            measure=self.measure.first_time, value=np.concatenate(self._first_ms)
        )
        return pd.concat([table, first], ignore_index=True)

    def over_time(self) -> pd.DataFrame:
        """Return the same with `time_ms` in place of `period`, for the bins that have points."""
        bins = slice(2 + len(self._periods), None)
        count = max(clip.sums.counts[..., bins].shape[2] for clip in self._clips)
        starts_ms = self._gaze.first_bin_ms + np.arange(count) * self._gaze.bin_ms
        table = self._table(bins, "time_ms", starts_ms, 1)
        return table if table["points"].all() else table[table["points"] > 0]

    def reliability(self) -> pd.DataFrame:
        features, observers = len(self.features), self._gaze.observers
        totals, counts = np.zeros((2, observers.max() + 1, 2, features))
        for clip in self._clips:
            points, sums = clip.n_scores[:, :2], clip.sums.totals[:, 0, :2, :features]
            # Less the clip's mean, or seeing the same clips in both halves would look like a trait.
            centred = sums - points * sums.sum(axis=0) / np.maximum(points.sum(axis=0), 1)
            np.add.at(totals, observers[clip.rows], centred)
            np.add.at(counts, observers[clip.rows], points)
        labels = {"measure": self.measure.name, "feature": self.features}
        table = pd.DataFrame(labels | split_half(ratio(totals, counts))._asdict())
        return table.rename(columns={"n": "observers"})

    def _pooling(self, chunk: ChunkGaze) -> csr_array:
        """Return (pools, times): 1 where a time is in a pool."""
        gaze, frames = self._gaze, chunk.chunk.start + chunk.frames
        half = gaze.half(chunk.clip, chunk.times_ms)
        periods = [during[frames] for during in gaze.clocks[chunk.clip].periods.values()]
        pools = csr_array(np.array([half == 0, half == 1, *periods], np.float32))
        return vstack([pools, gaze.bins(chunk.clip, chunk.times_ms)], format="csr")

    def _table(
        self, pools: slice, column: str, labels: np.ndarray, least_points: int
    ) -> pd.DataFrame:
        """Return a row for each viewing, pool and feature. `column` has the pools' `labels`."""
        pieces = []
        for clip in self._clips:
            counts = clip.sums.counts[:, 0, pools].astype(np.int32)
            viewing, pool = np.nonzero(counts >= least_points)
            totals = clip.sums.totals[:, 0, pools, : len(self.features)][viewing, pool]
            points = np.broadcast_to(clip.n_scores[:, pools][viewing, pool], totals.shape)
            values, points = ratio(totals, points), points.astype(np.int32)
            pieces.append((clip.rows[viewing], labels[pool], values, points))
        viewing, pool, values, points = map(np.concatenate, zip(*pieces, strict=True))
        rows, features = values.shape
        columns = {
            "viewing": viewing.repeat(features),
            column: pool.repeat(features),
            "measure": pd.Categorical([self.measure.name]).repeat(values.size),
            "feature": pd.Categorical.from_codes(
                np.tile(np.arange(features, dtype=np.int16), rows), pd.Index(self.features)
            ),
            "value": values.ravel(),
            "points": points.ravel(),
            "method": pd.Categorical([self.measure.estimator]).repeat(values.size),
        }
        return pd.DataFrame(columns, copy=False)
