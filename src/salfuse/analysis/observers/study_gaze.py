"""Scoring all of a study's gaze: its tracking is judged here, and its parts go to workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.groups.formula import among, known_column
from salfuse.analysis.observers.chunk_gaze import MEASURES, ChunkGaze, Scored, Showing
from salfuse.analysis.observers.score_sums import SampledGaze
from salfuse.maps.by_chunk import by_chunk
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk, Stack
from salfuse.quality import tracking
from salfuse.quality.tracking import Balance, ClipGaze, Errors, Sharpness
from salfuse.stats.linear_model import Sums
from salfuse.study.clock import Clock
from salfuse.study.dataset import Clip, Dataset
from salfuse.study.events.locking import require_windows

LEAST_BIN_MS = 200.0
"""One observer has a fixation or less in a bin, so finer ones would show nothing more."""
DRAWS = 12
_LEAST_DRAWS, _DRAWN_POINTS = 3, 2_000_000
"""A large study gets fewer draws, as its answer hardly depends on them."""


class ClipSums(NamedTuple):
    name: str
    viewings: np.ndarray
    sums: Sums
    means: Sums
    """Of the frames' mean scores, as if they were one viewing's."""
    showing: Showing | None = None

    @property
    def points(self) -> np.ndarray:
        """(viewings, bins, 1 or features): the points of which the totals are a mean."""
        if self.showing is None:
            return self.sums.counts.mean(axis=1)[..., None]
        return self.showing.points[:, 0]

    @property
    def frames(self) -> np.ndarray:
        """(bins, 1 or features): the same for `means`."""
        return (self.means.counts[..., None] if self.showing is None else self.showing.frames)[0, 0]


class Matched(NamedTuple):
    """Scores relative to their frames, with tracking made equal over a design."""

    clips: list[ClipSums]
    recorded: list[ClipSums]
    """Of the gaze as it was recorded, in one bin."""
    gains: np.ndarray
    """How far each feature's evidence moves, when its value moves by 1."""
    lags_ms: np.ndarray
    errors: Errors


@dataclass(frozen=True, eq=False)
class StudyGaze:
    """The gaze of the viewings in use, which are numbered from 0 in the study's order."""

    study: Dataset
    plan: Plan
    workers: Workers
    reference: str | None = None
    """`column=value`: the viewings that synchrony is measured against."""
    whole_study: Dataset | None = None
    """Where to find these, if `study` has been narrowed to those compared."""

    @cached_property
    def viewings(self) -> pd.DataFrame:
        return self.study.viewings[self.study.quality["dropped"] == ""]

    @cached_property
    def clips(self) -> dict[str, Clip]:
        return {clip.name: clip for clip in self.study.clips}

    @cached_property
    def observers(self) -> np.ndarray:
        return self.viewings["observer"].factorize()[0]

    @cached_property
    def tracks(self) -> dict[str, ClipGaze]:
        tracks, members = {}, self.viewings.groupby("clip").indices
        for clip in self.study.clips:
            gaze, own = self.study.gaze[clip.name], members[clip.name]
            points = np.full((clip.frames, len(own)), np.nan, np.complex64)
            columns = np.searchsorted(self.viewings.index[own], gaze.viewing)
            points[gaze.frame, columns] = gaze.x * clip.width_deg + 1j * clip.height_deg * gaze.y
            edges_ms = np.append(clip.times_ms, clip.duration_ms)
            tracks[clip.name] = ClipGaze(edges_ms, points, own, self.observers[own])
        return tracks

    @cached_property
    def lag_profiles(self) -> np.ndarray:
        return tracking.lag_profiles(list(self.tracks.values()), len(self.viewings), self._random())

    @cached_property
    def clocks(self) -> dict[str, Clock]:
        analysis, cuts = self.study.settings.analysis, {}
        if analysis.clock == "shot":
            cuts = by_chunk(
                "Maps", self.plan.chunks, self.workers, lambda chunk: partial(_cuts, chunk)
            )
        return {
            clip.name: Clock(
                clip, np.isin(np.arange(clip.frames), cuts.get(clip.name, [])), analysis
            )
            for clip in self.study.clips
        }

    @property
    def most_lag_ms(self) -> float:
        """A longer one would leave too little of the usual clip to tell it by, or to compare."""
        return float(np.median([clip.duration_ms for clip in self.study.clips])) / 4

    @property
    def bin_ms(self) -> float:
        return max(self.study.settings.analysis.bin_ms, LEAST_BIN_MS)

    @property
    def first_bin_ms(self) -> float:
        return self.study.settings.analysis.first_bin_ms(self.bin_ms)

    def features(self, measure: str) -> tuple[str, ...]:
        """Return what a measure is taken for."""
        if measure not in MEASURES:
            raise InputError(f"measure cannot be {measure!r}. Choose from {some(MEASURES)}.")
        if measure == "dwell":
            return self.plan.areas
        return self.plan.features if measure == "weight" else ("gaze",)

    def require(self, measures: Sequence[str]) -> None:
        """Stop, before any map is made, if these measures cannot be taken."""
        if not measures or not all(map(self.features, measures)):
            raise InputError(
                f"Choose measures from {some(MEASURES)}. dwell needs outlines: give the study "
                "areas, or include face in the features."
            )
        if self.study.settings.analysis.clock == "event":
            require_windows(self.study)
        if self.reference is None:
            return
        if "synchrony" not in measures:
            raise InputError("A reference group is for the measure synchrony only.")
        if not self._everyone.viewings["clip"][self._is_reference].isin(self.clips).any():
            raise InputError(f"The reference, {self.reference}, saw none of the clips compared.")

    def sharpness(
        self, lags_ms: np.ndarray, during: Callable[[str, np.ndarray], np.ndarray] | None = None
    ) -> Sharpness:
        """Judge the gaze once it is advanced by the lags; `during` picks among a clip's times."""
        random, distances = self._random(), []
        for name, track in self.tracks.items():
            times_ms = track.ticks_ms[during(name, track.ticks_ms)] if during else track.ticks_ms
            points = track.at(times_ms, lags_ms[track.viewings])
            distances.append(tracking.distance_counts(points, track.observers, random))
        order = np.argsort(np.concatenate([track.viewings for track in self.tracks.values()]))
        return Sharpness(np.concatenate(distances)[order], self.viewings["clip"].factorize()[0])

    def bins(self, name: str, times_ms: np.ndarray) -> csr_array:
        """Return (bins, times): the bin, if any, that each time of a clip falls in."""
        since_ms = self.clocks[name].at(times_ms) - self.first_bin_ms
        times = np.flatnonzero(np.isfinite(since_ms))
        bins = (since_ms[times] // self.bin_ms).astype(int)
        shape = bins.max(initial=0) + 1, len(times_ms)
        return csr_array((np.ones(len(bins), np.float32), (bins, times)), shape)

    def matched(self, measure: str, balance: Balance, draws: int = DRAWS) -> Matched:
        """Advance the late gaze, add error to the sharp, and score it all."""
        lags_ms, errors = np.zeros(len(self.viewings)), Errors.none(len(self.viewings))
        if balance.design.shape[1]:
            lags_ms = tracking.match_lags(self.lag_profiles, balance, self.most_lag_ms)
            # Dwell on a small area falls steeply with the first error, and then levels off.
            step_deg2 = 0.25 if measure == "dwell" else 1.0
            errors = tracking.match_errors(self.sharpness(lags_ms), balance, step_deg2)
        ticks = sum(len(track.ticks_ms) * len(track.viewings) for track in self.tracks.values())
        draws = min(draws, max(_DRAWN_POINTS // ticks, _LEAST_DRAWS))
        least = self.study.settings.analysis.min_observers

        def work_on(gaze: ChunkGaze, track: ClipGaze) -> Callable[[], Any]:
            recorded = track.at(gaze.sample.times_ms)
            return partial(
                gaze.compared, measure, errors.take(track.viewings), draws, recorded, least
            )

        times_ms = {
            name: track.ticks_ms[np.isfinite(self.clocks[name].at(track.ticks_ms))]
            for name, track in self.tracks.items()
        }
        found = self.by_clip(measure, times_ms, lags_ms, self.bins, work_on)
        clips, recorded = (
            [self.joined(name, [each[kind] for each in own]) for name, own in found.items()]
            for kind in (0, 1)
        )
        gains = np.sum([each[2] for own in found.values() for each in own], axis=0) / sum(
            map(len, times_ms.values())
        )
        return Matched(clips, recorded, gains, lags_ms, errors)

    def by_clip(
        self,
        measure: str,
        times_ms: dict[str, np.ndarray],
        lags_ms: np.ndarray,
        pooling: Callable[[str, np.ndarray], csr_array],
        work_on: Callable[[ChunkGaze, ClipGaze], Callable[[], Any]],
    ) -> dict[str, list[Any]]:
        """Have workers score each clip's gaze at these times, and return their results by chunk."""
        tasks, names = [], []
        for clip in self.study.clips:
            track, own = self.tracks[clip.name], times_ms[clip.name]
            frames, pools = track.frames_at(own), pooling(clip.name, own).tocsc()
            for chunk in self.plan.chunks[clip.name]:
                start, stop = np.searchsorted(frames, [chunk.start, chunk.stop])
                if start < stop:
                    points = track.at(own[start:stop], lags_ms[track.viewings])
                    sample = SampledGaze(own[start:stop], points, pools[:, start:stop].tocsr())
                    gaze = self._chunk_gaze(measure, clip, chunk, frames[start:stop], sample)
                    tasks.append(Task(chunk.about, work_on(gaze, track), chunk.cost))
                    names.append(clip.name)
        found: dict[str, list[Any]] = {name: [] for name in names}
        for name, result in zip(names, self.workers.run(f"Scoring {measure}", tasks), strict=True):
            found[name].append(result)
        return found

    def joined(self, name: str, pieces: Sequence[Scored]) -> ClipSums:
        bins = 1 + max(each.bins.max() for each in pieces)

        def added(sums: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
            whole = [np.zeros((*a.shape[:2], bins, *a.shape[3:]), np.float32) for a in sums[0]]
            for piece, own in zip(pieces, sums, strict=True):
                for total, values in zip(whole, own, strict=True):
                    total[:, :, piece.bins] += values
            return whole

        sums, means = added([each.sums for each in pieces]), added([each.means for each in pieces])
        shown = [each.showing for each in pieces if each.showing]
        showing = Showing(*added(shown)) if shown else None
        return ClipSums(name, self.tracks[name].viewings, Sums(*sums), Sums(*means), showing)

    def _chunk_gaze(
        self, measure: str, clip: Clip, chunk: Chunk, frames: np.ndarray, sample: SampledGaze
    ) -> ChunkGaze:
        if measure == "dwell":
            chunk = replace(
                chunk, extractors={name: chunk.extractors[name] for name in self.plan.areas}
            )
        track, analysis = self.tracks[clip.name], self.study.settings.analysis
        reference, observers = sample.points, track.observers
        if measure == "synchrony" and self.reference is not None:
            reference, observers = self._reference_gaze(clip.name, sample)
        return ChunkGaze(
            chunk=chunk,
            size_deg=(clip.width_deg, clip.height_deg),
            frames=frames - chunk.start,
            sample=sample,
            observers=track.observers,
            reference=reference,
            reference_observers=observers,
            sigma_deg=analysis.sigma_deg,
            seed=analysis.seed,
        )

    def _reference_gaze(self, name: str, sample: SampledGaze) -> tuple[np.ndarray, np.ndarray]:
        """Return `ChunkGaze.reference` and its observers. Those not compared are as recorded."""
        track = self._everyone.tracks[name]
        is_compared = self._everyone.viewings.index[track.viewings].isin(self.viewings.index)
        order = np.argsort(~is_compared, kind="stable")
        points = np.hstack([sample.points, track.at(sample.times_ms)[:, ~is_compared]])
        is_reference = self._is_reference[track.viewings[order]]
        return np.where(is_reference, points, np.nan), track.observers[order]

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

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self.study.settings.analysis.seed)


def _cuts(chunk: Chunk) -> np.ndarray:
    return Stack(chunk).cuts
