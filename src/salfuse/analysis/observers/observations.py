"""Each observer's own measures, by clip, period and time, and how reliable they are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from salfuse.analysis.observers.chunk_gaze import ChunkGaze
from salfuse.analysis.observers.study_gaze import ClipSums, StudyGaze
from salfuse.quality import tracking
from salfuse.quality.tracking import ClipGaze, Errors
from salfuse.stats.means import ratio
from salfuse.study.clock import period_names

BLOCK_MS = 2500
"""With few scenes, halves take turns this often: seldom enough to share hardly a fixation."""
LEAST_SCENES = 6
_HALVES = slice(2)
"""Sums are pooled by half, then by period, and then by bin."""
_LEAST_OBSERVERS = 5


class Measured(NamedTuple):
    measure: str
    features: tuple[str, ...]
    clips: list[ClipSums]
    first_ms: list[np.ndarray]
    """For each clip, (viewings, features): the first time with a score above 0, or infinity."""


@dataclass(frozen=True, eq=False)
class Observations:
    gaze: StudyGaze
    owners: np.ndarray
    """Viewings with one number share an estimate of their tracking."""

    @cached_property
    def lags_ms(self) -> np.ndarray:
        """By viewing, how far its observer is behind the median one."""
        gaze = self.gaze
        return tracking.own_lags(gaze.lag_profiles, self._points, self.owners, gaze.most_lag_ms)

    @cached_property
    def variances_deg2(self) -> np.ndarray:
        """By viewing, its observer's tracking error beyond that of the sharper half."""
        return np.mean([variances for _, variances in self._errors], axis=0)

    @property
    def splits_scenes(self) -> bool:
        return len(self._scenes) >= LEAST_SCENES

    def measured(self, measure: str) -> Measured:
        """Weights are corrected for each observer's lag and error; the others are as recorded."""
        gaze, is_weight = self.gaze, measure == "weight"
        times_ms = {
            name: (track.edges_ms[1:] + track.edges_ms[:-1]) / 2
            if measure == "dwell"
            else track.ticks_ms
            for name, track in gaze.tracks.items()
        }

        def work_on(chunk_gaze: ChunkGaze, track: ClipGaze) -> Callable[[], Any]:
            errors = Errors.none(len(track.viewings))
            if is_weight:
                # Each half is corrected by itself, or that noise would pass for a trait.
                added, *halves, _ = zip(
                    *(each.take(track.viewings) for each, _ in self._errors), strict=True
                )
                half = self._half(chunk_gaze.chunk.source.name, chunk_gaze.sample.times_ms)
                errors = Errors(added[0], *(np.reshape(each, (2, -1))[half] for each in halves))
            return partial(chunk_gaze.measured, measure, errors)

        lags_ms = self.lags_ms if is_weight else np.zeros(len(gaze.viewings))
        found = gaze.by_clip(measure, times_ms, lags_ms, self._pooling, work_on)
        clips = [gaze.joined(name, [scored for scored, _ in own]) for name, own in found.items()]
        first_ms = [np.min([first for _, first in own], axis=0) for own in found.values()]
        return Measured(measure, gaze.features(measure), clips, first_ms)

    def by_period(self, measured: Measured) -> pd.DataFrame:
        """Return `viewing` (its number), `period, measure, feature, value, points`."""
        names = np.array(period_names(self.gaze.study.settings.analysis))
        table = _long(
            measured, slice(_HALVES.stop, self._first_bin), "period", names, least_points=0
        )
        table = table.astype({"measure": "str", "feature": "str"})
        if measured.measure != "dwell":
            return table
        looks = table[table["period"] == "all"].assign(measure="first_look_ms")
        first_ms = []
        for clip, middles_ms in zip(measured.clips, measured.first_ms, strict=True):
            track = self.gaze.tracks[clip.name]
            first_ms.append(
                np.append(track.edges_ms[:-1], np.nan)[track.frames_at(middles_ms)].ravel()
            )
        return pd.concat([table, looks.assign(value=np.concatenate(first_ms))], ignore_index=True)

    def over_time(self, measured: Measured) -> pd.DataFrame:
        gaze, bins = self.gaze, slice(self._first_bin, None)
        count = max(clip.sums.counts[..., bins].shape[2] for clip in measured.clips)
        starts_ms = gaze.first_bin_ms + np.arange(count) * gaze.bin_ms
        table = _long(measured, bins, "time_ms", starts_ms, least_points=1)
        return table if table["points"].all() else table[table["points"] > 0]

    def reliability(self, measured: Measured) -> pd.DataFrame:
        """Correlate the observers' two halves, and step up to the whole by Spearman and Brown."""
        features, observers = len(measured.features), self.gaze.observers
        totals, counts = np.zeros((2, observers.max() + 1, 2, features))
        for clip in measured.clips:
            seen = clip.points[:, _HALVES]
            own = clip.sums.totals[:, 0, _HALVES, :features]
            # Less the clip's mean, or seeing the same clips in both halves would look like a trait.
            own = own - seen * own.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
            np.add.at(totals, observers[clip.viewings], own)
            np.add.at(counts, observers[clip.viewings], seen)
        has_both = counts.min(axis=1, keepdims=True) > 0
        halves, n = np.where(has_both, ratio(totals, counts), 0), has_both.sum(axis=(0, 1))
        first, second = (has_both * (halves - halves.sum(axis=0) / np.maximum(n, 1))).swapaxes(0, 1)
        spread = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
        is_known = (spread > 1e-9) & (n >= _LEAST_OBSERVERS)
        found = ratio((first * second).sum(axis=0), np.where(is_known, spread, 0))
        reach = np.array([[0], [-1.96], [1.96]]) / np.sqrt(np.maximum(n - 3, 1))
        r = np.tanh(np.arctanh(found.clip(-0.9999, 0.9999)) + reach)
        reliability, low, high = 2 * r / (1 + np.abs(r))
        labels = {"measure": measured.measure, "feature": measured.features}
        sizes = {"reliability": reliability, "low": low, "high": high, "observers": n}
        return pd.DataFrame(labels | sizes)

    @property
    def _first_bin(self) -> int:
        return _HALVES.stop + len(period_names(self.gaze.study.settings.analysis))

    @cached_property
    def _points(self) -> np.ndarray:
        points = np.zeros(len(self.gaze.viewings))
        for track in self.gaze.tracks.values():
            points[track.viewings] = np.isfinite(track.points).sum(axis=0)
        return points

    @cached_property
    def _scenes(self) -> list[str]:
        # By category, so that both halves get some of each.
        clips = sorted(self.gaze.study.clips, key=lambda clip: clip.category)
        return list(dict.fromkeys(clip.scene for clip in clips))

    @cached_property
    def _errors(self) -> list[tuple[Errors, np.ndarray]]:
        def of_half(half: int) -> tuple[Errors, np.ndarray]:
            sharpness = self.gaze.sharpness(self.lags_ms, lambda *at: self._half(*at) == half)
            return tracking.own_errors(sharpness, self.owners)

        return [of_half(0), of_half(1)]

    def _half(self, name: str, times_ms: np.ndarray) -> np.ndarray:
        clip = self.gaze.clips[name]
        block_ms = np.inf if self.splits_scenes else min(BLOCK_MS, clip.duration_ms / 2)
        return (self._scenes.index(clip.scene) + times_ms // block_ms).astype(int) % 2

    def _pooling(self, name: str, times_ms: np.ndarray) -> csr_array:
        frames, half = self.gaze.tracks[name].frames_at(times_ms), self._half(name, times_ms)
        periods = [own[frames] for own in self.gaze.clocks[name].periods.values()]
        pools = np.array([half == 0, half == 1, *periods], np.float32)
        return vstack([csr_array(pools), self.gaze.bins(name, times_ms)], format="csr")


def _long(
    measured: Measured, pools: slice, column: str, labels: np.ndarray, least_points: int
) -> pd.DataFrame:
    """Return a row for each viewing, pool and feature. `column` has the pools' `labels`."""
    pieces = []
    for clip in measured.clips:
        counts = clip.sums.counts[:, 0, pools].astype(np.int32)
        viewing, pool = np.nonzero(counts >= least_points)
        totals = clip.sums.totals[:, 0, pools, : len(measured.features)][viewing, pool]
        points = np.broadcast_to(clip.points[:, pools][viewing, pool], totals.shape)
        values, points = ratio(totals, points), points.astype(np.int32)
        pieces.append((clip.viewings[viewing], labels[pool], values, points))
    viewing, pool, values, points = map(np.concatenate, zip(*pieces, strict=True))
    rows, features = values.shape
    columns = {
        "viewing": viewing.repeat(features),
        column: pool.repeat(features),
        "measure": pd.Categorical([measured.measure]).repeat(values.size),
        "feature": pd.Categorical.from_codes(
            np.tile(np.arange(features, dtype=np.int16), rows), pd.Index(measured.features)
        ),
        "value": values.ravel(),
        "points": points.ravel(),
    }
    return pd.DataFrame(columns, copy=False)
