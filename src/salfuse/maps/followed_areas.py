"""From a study's seeds to a table of outlines: each thing is followed through its shots."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from itertools import combinations
from queue import SimpleQueue
from threading import Event
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import read_frames
from salfuse.features.video.following import (
    LOOK_INTERVAL_MS,
    Follower,
    Found,
    Interval,
    Segmenter,
    prompted,
)
from salfuse.features.video.footage import Footage
from salfuse.io.areas.followed import FOLLOWED_COLUMNS, FOLLOWED_WITH, UNSURE
from salfuse.io.areas.rows import NUMBERS
from salfuse.maps.plan import clip_source
from salfuse.study.areas.read import COLUMNS
from salfuse.study.areas.seeds import Seed, Thing
from salfuse.study.dataset import Clip
from salfuse.study.settings import AnalysisSettings
from salfuse.temporal_net.sam_model import SAM

_LONGEST_SIDE_PX = 1280
_SAME_BOUNDS = 0.15
"""As a share of a thing's shorter side."""
_WAITING = 3
_REVERSED_FRAMES = 32
"""Videos decode forwards only, so this many frames are held to go backwards."""


class Stretch(NamedTuple):
    """The frames that one seed answers for."""

    thing: Thing
    seed: Seed
    frames: range


class Outline(NamedTuple):
    points: str
    """Empty while the thing is hidden."""
    unsure: bool
    bounds: np.ndarray = np.full((2, 2), np.nan)


def stretches(things: Sequence[Thing], analysis: AnalysisSettings) -> list[Stretch]:
    """A seed lasts until the next, or its shot's end. A shot's first also reaches backwards."""
    source = cache(lambda clip: clip_source(clip, analysis))

    @cache
    def cuts(clip: Clip, start: int, stop: int) -> list[int]:
        footage = Footage(source(clip), start, stop)
        return [at for at in footage.frames[footage.opens_shot].tolist() if start <= at < stop]

    def shot(clip: Clip, frame: int) -> range:
        """Decodes only as many chunks as it takes to meet a cut."""
        earlier = (each for each in source(clip).chunks[::-1] if each[0] <= frame)
        later = (each for each in source(clip).chunks if each[1] > frame)
        starts = (at for each in earlier for at in cuts(clip, *each)[::-1] if at <= frame)
        stops = (at for each in later for at in cuts(clip, *each) if at > frame)
        return range(next(starts, 0), next(stops, clip.frames))

    found = []
    for thing in things:
        frames = [-1, *(seed.frame for seed in thing.seeds), thing.frames.stop]
        for seed, previous, following in zip(thing.seeds, frames, frames[2:], strict=False):
            if len(seed.points):
                own = shot(thing.clip, seed.frame)
                start = max(own.start, thing.frames.start) if previous < own.start else seed.frame
                found.append(Stretch(thing, seed, range(start, min(own.stop, following))))
    return found


def followed_table(
    network: Segmenter, work: Sequence[Stretch], threads: int, advance: Callable[[int], None]
) -> pd.DataFrame:
    """Return a table of areas, and `advance` by the frames that are done, in the calling thread.

    Each stretch has a thread. Spare ones fill in between its looks. The result is the same.
    """
    done: SimpleQueue[int | Future] = SimpleQueue()
    stopped = Event()

    def follow(stretch: Stretch) -> dict[int, Outline]:
        own = {}
        for frame, outline in _followed(network, stretch, spare if len(work) < threads else None):
            if stopped.is_set():
                break
            own[frame] = outline
            done.put(1)
        return own

    with ThreadPoolExecutor(threads) as spare, ThreadPoolExecutor(threads) as pool:
        try:
            tasks = [pool.submit(follow, stretch) for stretch in work]
            for task in tasks:
                task.add_done_callback(done.put)
            for _ in tasks:
                while isinstance(news := done.get(), int):
                    advance(news)
                news.result()  # raises a thread's error at once
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
    outlines: dict[tuple[Clip, str, str], dict[int, Outline]] = {}
    for stretch, task in zip(work, tasks, strict=True):
        outlines.setdefault(stretch.thing[:3], {}).update(task.result())
    _doubt_coinciding(outlines)
    table = pd.DataFrame(row for thing, own in outlines.items() for row in _rows(*thing, own))
    table = table.reindex(columns=[*COLUMNS, *FOLLOWED_COLUMNS])
    return table.astype(dict.fromkeys(set(COLUMNS) & set(NUMBERS), float))


def _doubt_coinciding(outlines: dict[tuple[Clip, str, str], dict[int, Outline]]) -> None:
    """Where two things have nearly the same bounds, one has probably been taken for the other."""
    by_clip: dict[Clip, list[dict[int, Outline]]] = {}
    for (clip, *_), own in outlines.items():
        by_clip.setdefault(clip, []).append(own)
    for one, other in (pair for things in by_clip.values() for pair in combinations(things, 2)):
        for frame in one.keys() & other.keys():
            first, second = one[frame].bounds, other[frame].bounds
            if np.abs(first - second).max() < _SAME_BOUNDS * np.ptp(first, axis=0).min():
                for own in (one, other):
                    own[frame] = own[frame]._replace(unsure=True)


def _followed(
    network: Segmenter, stretch: Stretch, spare: Executor | None
) -> Iterator[tuple[int, Outline]]:
    (clip, name, *_), seed, frames = stretch
    longest = min(max(clip.width, clip.height), _LONGEST_SIDE_PX)
    shape = fit_shape(clip.width, clip.height, longest)
    scale = np.divide((clip.width, clip.height), shape[::-1])

    def outline(found: Found) -> Outline:
        corners = found.silhouette.polygon() if found.silhouette else np.zeros((0, 2))
        if len(corners) < 3:
            return Outline("", bool(found.unsure))
        corners = (corners * scale).clip(0, (clip.width, clip.height))
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
        return Outline(points, bool(found.unsure), np.array([corners.min(0), corners.max(0)]))

    (picture,) = _pictures(clip, range(seed.frame, seed.frame + 1), shape)
    first = prompted(network, picture, seed.points / scale)
    if not first.silhouette:
        raise InputError(f"{seed.where}: nothing is seen there. Draw a box close around {name!r}.")
    if clip.is_still:
        yield from dict.fromkeys(frames, outline(first)).items()
        return
    yield seed.frame, outline(first)
    stride = max(1, round(LOOK_INTERVAL_MS * clip.frames / clip.duration_ms))
    for way in (range(seed.frame + 1, frames.stop), range(seed.frame - 1, frames.start - 1, -1)):
        intervals = Follower(network, picture, first).through(_pictures(clip, way, shape), stride)
        yield from zip(way, map(outline, _filled(intervals, spare)), strict=True)


def _filled(intervals: Iterator[Interval], spare: Executor | None) -> Iterator[Found]:
    """Only a few intervals may wait, as each holds its frames."""
    waiting: deque[Interval] = deque()
    for interval in intervals:
        waiting.append(spare.submit(interval).result if spare else interval)
        if len(waiting) > (_WAITING if spare else 0):
            yield from waiting.popleft()()
    for interval in waiting:
        yield from interval()


def _pictures(clip: Clip, frames: range, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    assert clip.video is not None
    if frames.step > 0:
        yield from read_frames(clip.video, np.add(frames, clip.first_frame), shape)
        return
    for start in range(0, len(frames), _REVERSED_FRAMES):
        yield from list(_pictures(clip, frames[start : start + _REVERSED_FRAMES][::-1], shape))[
            ::-1
        ]


def _rows(
    clip: Clip, name: str, id: str, outlines: dict[int, Outline]
) -> Iterator[dict[str, object]]:
    """A keyframe for each frame that shows the thing, and an empty one wherever it goes."""
    previous = hidden = Outline("", unsure=False)
    for frame in range(min(outlines), min(max(outlines) + 2, clip.frames)):
        outline = outlines.get(frame, hidden)
        if outline[:2] != previous[:2] or (outline.points and not clip.is_still):
            yield {
                "name": name,
                "clip": clip.name,
                "id": id,
                "shape": "polygon" if outline.points else "",
                "time_ms": clip.times_ms[frame],
                "end_ms": clip.duration_ms if clip.is_still and outline.points else np.nan,
                "points": outline.points,
                FOLLOWED_WITH: SAM,
                UNSURE: "yes" if outline.unsure else "",
            }
        previous = outline
