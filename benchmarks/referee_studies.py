"""Studies with a known answer, made from real gaze: a random split, with one group changed.

Points are x + iy in degrees, as (frames, observers), and NaN where gaze is lost.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from salfuse.maps.plan import Plan
from salfuse.maps.stack import Stack

BRIEF_MS = 1500
_SACCADE_DEG, _ON_TARGET_DEG = 1.0, 2.0
_LOWER_DEG, _AHEAD_DEG, _AHEAD_FRAMES = 3.0, 2.5, 6


@dataclass(frozen=True)
class Change:
    """What is done to group `a`. Errors are standard deviations on each axis, in degrees."""

    offset: float = 0
    """One for each observer."""
    error: float = 0
    """A new one in each fixation."""
    noise: float = 0
    """A new one in each frame."""
    drift: float = 0
    """An offset that grows from none to this, over the clips in an order of the observer's own."""
    edge: float = 0
    """An error in each fixation that grows from none in the middle to this in the corners."""
    spread: float = 0
    """Each observer's offset and error are multiplied by a log-normal factor with this sigma."""
    affected: float = 1
    """The share of the group that has any offset or error."""
    across: float = 1
    """Every error's horizontal size, relative to its vertical one."""
    lost: float = 0
    """The share of fixations."""
    lag_ms: float = 0
    clips: str = "all"
    """`fewer`: each sees a third. `other`: a third of the clips are seen by both groups."""
    small: bool = False
    """A third of the other group's size."""
    lasting: float = 0
    """The true effect: this share of fixations goes elsewhere instead."""
    brief: float = 0
    """The same, for `BRIEF_MS` only."""
    to: str = "anywhere"
    """Or `lower`, by 3°; from the eyes to the `mouth`; from a face or ball to the `other` one that
    is nearest; or from one that moves to 2.5° `ahead` of it."""
    lasting_by_age: float = 0
    """In both groups, from none for the oldest to this for the youngest. Group `a` is younger."""
    error_by_age: float = 0


POOR = {"offset": 0.6, "error": 1.0, "lost": 0.2}
TRACKING = {
    "none": Change(),
    "offsets": Change(offset=0.9),
    "error 0.5": Change(error=0.5),
    "error 1": Change(error=1),
    "error 1.5": Change(error=1.5),
    "error 2": Change(error=2),
    "noise": Change(noise=1),
    "lost": Change(lost=0.5),
    "small": Change(small=True),
    "log-normal": Change(offset=0.6, error=0.7, spread=0.6),
    "a fifth, 2": Change(error=2, affected=0.2),
    "a quarter, 2.5": Change(error=2.5, affected=0.25),
    "edge": Change(edge=2.5),
    "drift": Change(drift=1.5),
    "vertical": Change(offset=0.9, error=1.2, across=0.3),
}
"""Groups that look alike, at the same times, and differ only in how they were recorded."""


def shortened(study: Any, names: list[str], until_ms: float) -> Any:
    """Keep the start of some clips."""
    clips, gaze = [], {}
    for clip in (clip for clip in study.clips if clip.name in names):
        frames = int(np.searchsorted(clip.times_ms, until_ms - 1))
        duration_ms = float(np.append(clip.times_ms, clip.duration_ms)[frames])
        clips.append(replace(clip, times_ms=clip.times_ms[:frames], duration_ms=duration_ms))
        gaze[clip.name] = study.gaze[clip.name].between(0, frames)
    return replace(study, clips=tuple(clips), gaze=gaze)


class Pool:
    """The observers that studies are drawn from, each with their first viewing of every clip."""

    def __init__(
        self, study: Any, observers: list[str], size: int, plan: Plan | None = None
    ) -> None:
        """Effects that go from one area to another need the `plan` that has those areas."""
        self.study, self.size, self._points = study, size, []
        column = study.viewings["observer"].map({name: i for i, name in enumerate(observers)})
        column = column.mask(study.viewings.duplicated(["observer", "clip"]))
        for clip in study.clips:
            gaze = study.gaze[clip.name]
            gaze = gaze.take(column.notna().to_numpy()[gaze.viewing])
            points = np.full((clip.frames, len(observers)), np.nan, np.complex64)
            where = gaze.frame, column.to_numpy()[gaze.viewing].astype(int)
            points[where] = gaze.x * clip.width_deg + 1j * gaze.y * clip.height_deg
            self._points.append(points)
        self._middles = [_middles(plan, clip) if plan else {} for clip in study.clips]

    def draw(self, change: Change, seed: int) -> Any:
        """Return a study with the columns `group` and `age`. A seed picks the same people."""
        random = np.random.default_rng(seed)
        people = random.permutation(self._points[0].shape[1])[: self.size]
        changed = np.arange(self.size) < self.size // (4 if change.small else 2)
        return self._study(change, people, changed, random)

    def twins(self, change: Change, seed: int) -> Any:
        """Return everyone in both groups, tracked as recorded: all that differs is the effect."""
        people = np.arange(self._points[0].shape[1])
        effect = Change(lasting=change.lasting, brief=change.brief, to=change.to)
        changed = np.arange(2 * len(people)) < len(people)
        return self._study(effect, np.tile(people, 2), changed, np.random.default_rng(seed))

    def _study(
        self, change: Change, people: np.ndarray, changed: np.ndarray, random: np.random.Generator
    ) -> Any:
        clips, size = self.study.clips, len(people)
        ages = random.uniform(0, 0.7, size) + np.where(changed, 0, 0.3)
        start_ms = random.uniform(1000, clips[0].duration_ms - BRIEF_MS - 500)
        seen = np.ones((len(clips), size), bool)
        if change.clips == "fewer":
            seen = ~changed | (random.random(seen.shape).argsort(axis=0) < max(len(clips) // 3, 1))
        elif change.clips == "other":
            third = random.permutation(len(clips))[:, None] * 3 // len(clips)
            seen = third != np.where(changed, 0, 2)
        tracker = Tracker(change, changed, len(clips), random, change.error_by_age**2 * (1 - ages))
        # With numbers of its own, so that a seed has the same errors with and without the effect.
        gaze, viewings, strays = {}, [], random.spawn(1)[0]
        for index, clip in enumerate(clips):
            during = (clip.times_ms >= start_ms) & (clip.times_ms < start_ms + BRIEF_MS)
            astray = np.where(changed, change.lasting + change.brief * during[:, None], 0)
            astray = astray + change.lasting_by_age * (1 - ages)
            points = self._points[index][:, people]
            fixations = _fixations(points)
            if astray.any():
                elsewhere = _elsewhere(points, change.to, clip, self._middles[index], strays)
                goes = strays.random(points.shape)[fixations] < astray
                points = np.where(goes & np.isfinite(points + elsewhere), elsewhere, points)
            points = tracker.record(points, clip, index, fixations)
            own = np.flatnonzero(seen[index])
            x = (points.real[:, own] / clip.width_deg).astype("f4")
            y = (points.imag[:, own] / clip.height_deg).astype("f4")
            frame, viewing = np.nonzero((x >= 0) & (x < 1) & (y >= 0) & (y < 1))
            numbers = frame.astype(np.int32), (viewing + len(viewings)).astype(np.int32)
            gaze[clip.name] = type(self.study.gaze[clip.name])(
                *numbers, x[frame, viewing], y[frame, viewing]
            )
            viewings += [
                (f"p{i}", clip.name, "1", "a" if changed[i] else "b", f"{2 + 10 * ages[i]:.2f}")
                for i in own
            ]
        table = pd.DataFrame(viewings, columns=["observer", "clip", "viewing", "group", "age"])
        quality = table[["observer", "clip", "viewing"]].assign(
            data_loss=0.0, off_frame=0.0, dropped=""
        )
        return replace(self.study, gaze=gaze, viewings=table, quality=quality)


class Tracker:
    """Records the gaze of the `changed` observers with the faults of a `Change`."""

    def __init__(
        self,
        change: Change,
        changed: np.ndarray,
        clips: int,
        random: np.random.Generator,
        further_deg2: np.ndarray | float = 0,
    ) -> None:
        self._change, self._changed, self._random, size = change, changed, random, len(changed)
        affected = changed & (np.cumsum(changed) <= round(change.affected * changed.sum()))
        offset, error = affected * random.lognormal(0, change.spread, (2, size))
        self._offsets = change.offset * offset * self._normal(size)
        self._errors = np.sqrt(np.square(change.error * error) + further_deg2)
        self._drifts = change.drift * changed * self._normal(size)
        self._places = random.random((clips, size)).argsort(axis=0)

    def record(
        self, points: np.ndarray, clip: Any, index: int, fixations: Any = None
    ) -> np.ndarray:
        """Return the `points` of the study's clip number `index`, as this tracker gives them."""
        change, changed, shape = self._change, self._changed, points.shape
        fixations = fixations or _fixations(points)
        errors, count = self._errors, (fixations[0].max() + 1, shape[1])
        if change.edge:
            middle = (clip.width_deg + 1j * clip.height_deg) / 2
            errors = np.hypot(errors, change.edge * changed * np.abs(points / middle - 1))
        points = points + self._offsets + errors * self._normal(count)[fixations]
        if change.drift:
            elapsed = self._places[index] + clip.times_ms[:, None] / clip.duration_ms
            points += self._drifts * elapsed / len(self._places)
        if change.noise:
            points += change.noise * changed * self._normal(shape)
        points[self._random.random(count)[fixations] < change.lost * changed] = np.nan
        if lag := round(change.lag_ms * clip.frames / clip.duration_ms):
            points[:, changed] = np.pad(
                points[:-lag, changed], ((lag, 0), (0, 0)), constant_values=np.nan
            )
        return points

    def _normal(self, shape: Any) -> np.ndarray:
        normal = self._random.standard_normal
        return self._change.across * normal(shape) + 1j * normal(shape)


def _fixations(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an index that gives all the frames of a fixation the same element of an array."""
    steady = np.abs(np.diff(points, axis=0, prepend=np.nan)) < _SACCADE_DEG
    return np.cumsum(~steady, axis=0) - 1, np.arange(points.shape[1])


def _middles(plan: Plan, clip: Any) -> dict[str, np.ndarray]:
    """Return, for each area, the middles of its shapes: (frames, the most shapes), with NaN."""
    stacks, found = [Stack(chunk.only(plan.areas)) for chunk in plan.chunks[clip.name]], {}
    for name in plan.areas:
        by_frame = []
        for outlines, sets in (stack.outlines(name)[0] for stack in stacks):
            middles = outlines.middles @ (clip.width_deg, 1j * clip.height_deg)
            by_frame += [middles[outlines.sets[i] : outlines.sets[i + 1]] for i in sets]
        found[name] = np.full((clip.frames, max(1, *map(len, by_frame))), np.nan, complex)
        for row, middles in zip(found[name], by_frame, strict=True):
            row[: len(middles)] = middles
    return found


def _elsewhere(
    points: np.ndarray, to: str, clip: Any, middles: dict[str, np.ndarray], random: Any
) -> np.ndarray:
    """Return where each point would go; NaN if it has nowhere to."""
    if to == "anywhere":
        x, y = (each[_fixations(points)] for each in random.random((2, *points.shape)))
        return x * clip.width_deg + 1j * y * clip.height_deg
    if to == "lower":
        return points + 1j * _LOWER_DEG
    if to == "mouth":
        eyes, mouths = (_nearest(points, middles[name])[..., 0] for name in ("eyes", "mouth"))
        on_eyes = np.abs(points - eyes) < np.minimum(np.abs(points - mouths), _ON_TARGET_DEG)
        return np.where(on_eyes, points + mouths - eyes, np.nan)
    things = np.hstack([middles[n] for n in middles if n == "face" or n.startswith("ball")])
    own, other = np.moveaxis(_nearest(points, things, 2), -1, 0)
    if to == "ahead":
        later = things[np.minimum(np.arange(len(things)) + _AHEAD_FRAMES, len(things) - 1)]
        motion = _nearest(own, later)[..., 0] - own
        moves = np.abs(motion) > 0.1
        other = own + np.where(moves, _AHEAD_DEG * np.exp(1j * np.angle(motion)), np.nan)
    return np.where(np.abs(points - own) < _ON_TARGET_DEG, points + other - own, np.nan)


def _nearest(points: np.ndarray, middles: np.ndarray, count: int = 1) -> np.ndarray:
    """Return (frames, observers, `count`): the nearest of each frame's `middles`, or NaN."""
    middles = np.pad(middles, ((0, 0), (0, count)), constant_values=np.nan)[:, None]
    order = np.abs(points[..., None] - middles).argsort(axis=2)[..., :count]
    return np.take_along_axis(middles, order, axis=2)
