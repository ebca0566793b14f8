"""Flagging gaze that would fit the video, or the other observers, far better if it were moved.

Each viewing is scored by NSS at a sample of its frames, while it is shifted in space and, apart
from that, in time. These profiles are pooled for the study, each clip and each observer. The best
of many moves always gains something, so a flag needs a gain that holds from one block of time to
the next.
"""

import hashlib
import pickle
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.wording import natural_order
from salfuse._utils.workers import Task, Workers
from salfuse.fusion.grid import Points
from salfuse.maps.plan import Plan, plan_study
from salfuse.maps.stack import Chunk, Stack
from salfuse.quality.displacement import LAGS_MS, SHIFTS_DEG, STEP_MS, Moved, Mover, Profile, padded
from salfuse.study.dataset import Clip, Dataset, Gaze, count_observers, gaze_digest

FEATURES = ("static", "dynamic", "face")
_CHUNKS_PER_CLIP = 3
_MAX_MOMENTS = 150
_MIN_OTHERS = 3
# Eyes follow a video with some delay, but each other without one.
_USUAL_LAG_MS = {"study": (-100, 300), "clip": (-100, 300), "observer": (-200, 200)}
_POOLED_CLIPS = 5
_FROZEN = 0.95
"""Maps that stay so correlated show one picture."""
_VERSION = 4
"""Of the cached verdicts. Raise it whenever the same gaze and maps would get others."""


class Alignment(NamedTuple):
    table: pd.DataFrame
    """A `Verdict` for the study, each clip and each observer."""
    overall: Profile | None
    """All gaze against the videos, if there are any."""


class Verdict(NamedTuple):
    """How far the gaze lies from where it scores best, and whether that is flagged."""

    level: str
    name: str
    points: int
    nss: float
    right_deg: float
    down_deg: float
    shifted_nss: float
    lag_ms: float
    lagged_nss: float
    shift_flagged: bool
    lag_flagged: bool


class _Limits(NamedTuple):
    """The least that a flag takes; a gain is a share of the best score."""

    peak_nss: float
    shift_deg: float
    shift_gain: float
    lag_gain: float


# In one clip, a feature map can have a modest peak beside what people really look at.
_SINGLE, _POOLED = _Limits(1.5, 2.0, 0.2, 0.1), _Limits(0.8, 1.5, 0.1, 0.04)


def plan_alignment(study: Dataset, cache: str | Path | None) -> Plan:
    """Plan the maps of the first, middle and last chunk of each clip."""
    filmed = tuple(clip for clip in study.clips if clip.video)
    plan = plan_study(replace(study, clips=filmed), FEATURES, cache=cache)
    others = tuple(clip for clip in study.clips if not clip.video)
    grids = plan_study(replace(study, clips=others), ["center"], cache=cache)
    return replace(plan, chunks=_sampled(plan.chunks | grids.chunks))


def _sampled(chunks: Mapping[str, list[Chunk]]) -> dict[str, list[Chunk]]:
    return {
        name: [
            own[i] for i in np.unique(np.linspace(0, len(own) - 1, _CHUNKS_PER_CLIP).astype(int))
        ]
        for name, own in chunks.items()
    }


def alignment_on_the_side(study: Dataset, plan: Plan, workers: Workers) -> Alignment:
    """Measure alignment with the maps of another job, and keep the verdicts in its cache.

    No map is made for this: unless the job has all of `FEATURES`, only observers are judged.
    """
    has_maps = set(FEATURES) <= set(plan.all_chunks[0].extractors)
    features = (*FEATURES, "uniform") if has_maps else ("uniform",)
    chunks = {
        name: [
            replace(p, features=features, extractors={f: p.undivided(f) for f in features})
            for p in own
        ]
        for name, own in _sampled(plan.chunks).items()
    }
    clips = tuple(
        c if has_maps else replace(c, video=None) for c in study.clips if c.name in chunks
    )
    study, plan = replace(study, clips=clips), replace(plan, chunks=chunks)
    names = ["", *chunks, *study.viewings["observer"].unique()]
    # Boxes that the user gave have no key, but may be corrected between two runs.
    maps = [
        (chunk.identity, chunk.sigma_cells, chunk.key(each) or pickle.dumps(each))
        for chunk in plan.all_chunks
        for each in chunk.extractors.values()
    ]
    degrees = [(clip.width_deg, clip.height_deg, clip.duration_ms) for clip in clips]
    about = _VERSION, gaze_digest(study), names, list(study.viewings["observer"]), maps, degrees
    key = "alignment " + hashlib.sha256(repr(about).encode()).hexdigest()
    if stored := plan.cache.load_arrays(key):
        table = pd.DataFrame(stored)
        return Alignment(table.assign(name=[names[number] for number in table["name"]]), None)
    table = measure_alignment(study, plan, workers).table
    numbered = table.assign(name=table["name"].map(names.index))  # names may be those of people
    plan.cache.store_arrays(key, {str(c): np.array(numbered[c].tolist()) for c in numbered})
    return Alignment(table, None)


def measure_alignment(study: Dataset, plan: Plan, workers: Workers) -> Alignment:
    """Judge the study and each clip against the video, and each observer against the others."""
    if not plan.chunks:
        return Alignment(pd.DataFrame(columns=Verdict._fields), None)
    clips = {clip.name: clip for clip in study.clips}
    observers = study.viewings["observer"].to_numpy()
    people = study.viewings["observer"].factorize()[0]

    def score(chunk: Chunk) -> Task:
        name = chunk.source.name
        work = partial(_chunk_scores, chunk, clips[name], study.gaze[name], people)
        return Task(chunk.about, work, chunk.cost)

    totals: dict[tuple[str, str], Moved] = {}
    found = workers.run("Checking alignment", [score(chunk) for chunk in plan.all_chunks])
    for chunk, (against_video, against_others) in zip(plan.all_chunks, found, strict=True):
        own = [(("observer", observers[viewing]), each) for viewing, each in against_others.items()]
        own += [(("study", ""), against_video), (("clip", chunk.source.name), against_video)]
        for subject, moved in own:
            if moved and moved.points:
                totals[subject] = (
                    Moved.added([totals[subject], moved]) if subject in totals else moved
                )
    subjects = [("study", ""), *(("clip", name) for name in clips)]
    subjects += [("observer", name) for name in sorted(set(observers), key=natural_order)]
    profiles = {subject: totals[subject].profile() for subject in subjects if subject in totals}
    scored_clips = sum(level == "clip" for level, _ in profiles)
    verdicts = [_judged(*subject, profile, scored_clips) for subject, profile in profiles.items()]
    return Alignment(pd.DataFrame(verdicts, columns=Verdict._fields), profiles.get(("study", "")))


def _judged(level: str, name: str, profile: Profile, clips: int) -> Verdict:
    points, by_shift, by_lag, sure_by_shift, sure_by_lag = profile
    distance_deg = np.hypot(*np.meshgrid(SHIFTS_DEG, SHIFTS_DEG))
    # The small penalties settle ties in favour of no correction.
    down, right = np.unravel_index(np.argmax(by_shift - 1e-4 * distance_deg), by_shift.shape)
    lag = np.nanargmax(by_lag - 1e-7 * np.abs(LAGS_MS))
    nss, shifted, lagged = by_shift[distance_deg == 0][0], by_shift[down, right], by_lag[lag]
    usual = np.nanmax(by_lag[np.clip(LAGS_MS, *_USUAL_LAG_MS[level]) == LAGS_MS])
    least = _POOLED if level == "study" and clips >= _POOLED_CLIPS else _SINGLE
    is_shifted = (
        distance_deg[down, right] >= least.shift_deg
        and shifted >= least.peak_nss
        and sure_by_shift[down, right] - nss >= least.shift_gain * shifted
        # Gaze in the middle of a plain shape gains by any move towards its edge.
        and by_shift[-1 - down, -1 - right] - nss < (shifted - nss) / 2
    )
    lags = (
        lagged >= least.peak_nss
        and lagged - usual >= least.lag_gain * lagged
        and sure_by_lag[lag] > nss
    )
    best = SHIFTS_DEG[right], SHIFTS_DEG[down], shifted, LAGS_MS[lag], lagged
    return Verdict(level, name, points, nss, *best, bool(is_shifted), bool(lags))


def _chunk_scores(
    chunk: Chunk, clip: Clip, gaze: Gaze, people: np.ndarray
) -> tuple[Moved | None, dict[int, Moved]]:
    """Score all gaze against the video, and each viewing against other people, at some frames.

    `people` numbers the observer of each of the study's viewings.
    """
    times_ms = clip.times_ms[chunk.start : chunk.stop]
    count = int(np.clip(np.ptp(times_ms) / STEP_MS + 1, 1, _MAX_MOMENTS))
    frames = chunk.start + np.unique(np.linspace(0, chunk.frames - 1, count).astype(int))
    grid = chunk.grid
    video = _video_maps(chunk, frames) if clip.video else None
    sample = gaze.take(np.isin(gaze.frame, frames))
    sample = sample.take(grid.cells(sample.x, sample.y) >= 0)

    def looked_at(some: Gaze) -> tuple[np.ndarray, np.ndarray]:
        """Return each frame's sum of blurred points, and its number of people."""
        moments = np.searchsorted(frames, some.frame)
        points = Points.of(moments, grid.cells(some.x, some.y), len(frames))
        present = count_observers(some, people, clip.frames)[frames]
        return grid.densities(points) * points.counts[:, None].astype(np.float32), present

    @cache
    def mover(usable: bytes) -> Mover:
        edges_ms, size_deg = (
            np.append(clip.times_ms, clip.duration_ms),
            (clip.width_deg, clip.height_deg),
        )
        return Mover(edges_ms, frames[np.frombuffer(usable, bool)], size_deg)

    everybody, present = looked_at(sample)
    on_video, on_others, all_frames = [], {}, np.ones(len(frames), bool).tobytes()
    video_maps = None if video is None else padded(video)
    for viewing in np.unique(sample.viewing).tolist():
        own, is_present = looked_at(sample.take(people[sample.viewing] == people[viewing]))
        track = np.full((clip.frames + 1, 2), np.nan)
        mine = gaze.take(gaze.viewing == viewing)
        track[mine.frame] = np.column_stack([mine.x, mine.y])
        if video_maps is not None:
            on_video.append(mover(all_frames)(video_maps, track))
        if (usable := present - is_present >= _MIN_OTHERS).any():
            others = grid.unflatten(_standardised((everybody - own)[usable]))
            on_others[viewing] = mover(usable.tobytes())(padded(others), track)
    if video is None or not on_video:
        return None, on_others
    total = Moved.added(on_video)
    if (video * video[0]).mean(axis=(1, 2)).min() > _FROZEN:
        # One picture says nothing of time. And its maps may peak beside what everybody looks at,
        # so it is one piece of evidence, however long it shows.
        no_lags = dict.fromkeys(("lag_points", "lag_gain", "lag_squares"), 0 * total.lag_points)
        total = total._replace(shift_squares=total.shift_gain**2, **no_lags)
    return total, on_others


def _standardised(maps: np.ndarray) -> np.ndarray:
    centred = maps - maps.mean(axis=-1, keepdims=True)
    spread = np.sqrt(np.vecdot(centred, centred) / maps.shape[-1])[..., None]
    centred *= 1 / np.where(spread > 1e-9, spread, np.inf)
    return centred


def _video_maps(chunk: Chunk, frames: np.ndarray) -> np.ndarray:
    maps, grid = Stack(chunk).maps_at(frames - chunk.start), chunk.grid
    scores = _standardised(grid.blur(maps[:, : len(FEATURES)].copy()))
    return grid.unflatten(_standardised(scores.sum(axis=1)))
