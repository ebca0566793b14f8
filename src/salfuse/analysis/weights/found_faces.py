"""A study's faces as a table of areas with few enough keyframes to correct, and their origin."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from salfuse._utils.workers import Task, Workers
from salfuse.features.people.corrections import agreement
from salfuse.features.people.faces import is_shown
from salfuse.features.people.parts import FacePart, pixel_boxes
from salfuse.features.video.source import Source
from salfuse.io.areas.rows import ABSENT
from salfuse.maps.catalogue import FACIAL, WHOLE_FACE
from salfuse.maps.face_tracks import FaceTracks, face_maps
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk
from salfuse.study.dataset import Dataset

FILE = "faces.csv"
Origin = Literal["detected", "corrected", "given"]
_COLUMNS = ["name", "clip", "id", "time_ms", "x", "y", "width", "height", "angle_deg"]
_TOLERANCE = 0.02
"""How far a box may be from the line between two keyframes, in heights of its face."""


def has_faces_file(plan: Plan) -> bool:
    """Whether the detector has a say in the faces of any clip."""
    return any(each.detected and not each.in_clips_table for each in plan.faces.values()) and any(
        name in plan.all_chunks[0].extractors for name in ("face", WHOLE_FACE)
    )


def found_parts(chunk: Chunk) -> list[str]:
    """Return the names of the maps that are parts of the detector's faces."""
    return [name for name, each in chunk.extractors.items() if isinstance(each, FacePart)]


def origin(plan: Plan, clip: str, name: str) -> Origin:
    """Say where a clip's `face`, `eyes` or `mouth` came from."""
    sources = plan.faces[clip]
    if name not in sources.drawn:
        return "given" if name == "face" and sources.in_clips_table else "detected"
    if not (sources.detected and sources.may_be_copied):
        return "given"
    compare = partial(agreement, sources.drawn[name], name)
    is_copied, is_unchanged = np.transpose(
        [
            compare(
                face_maps(chunk, sources.detected)[0], chunk.source, range(chunk.start, chunk.stop)
            )
            for chunk in plan.chunks[clip]
        ]
    )
    return "detected" if is_unchanged.all() else "corrected" if is_copied.any() else "given"


def faces_table(
    plan: Plan, tracks: Mapping[str, FaceTracks], workers: Workers, also: Collection[str] = ()
) -> pd.DataFrame:
    """Return the detector's faces, and their parts among the maps, in clips that are given none.

    The clips in `also` get their faces wherever those come from.
    """
    tasks = [
        Task(
            chunks[0].about,
            partial(_keyframes, chunks[0].source, tracks[clip], names),
            chunks[-1].stop,
        )
        for clip, chunks in plan.chunks.items()
        if "face" in (names := ["face"] if clip in also else found_names(plan, clip))
    ]
    rows = [row for clip_rows in workers.run("Faces", tasks) for row in clip_rows]
    return pd.DataFrame(rows, columns=_COLUMNS)


def faces_file(
    study: Dataset, plan: Plan, tracks: Mapping[str, FaceTracks], workers: Workers
) -> pd.DataFrame:
    """Return the faces that were used, found or given, as a table that gives the same results."""
    found = faces_table(plan, tracks, workers)
    listed = set(zip(found["name"], found["clip"], strict=True))
    absent = [
        (name, clip)
        for clip in plan.chunks
        if "face" in (names := found_names(plan, clip))
        for name in names
        if (name, clip) not in listed
    ]
    tables = [found.astype({"id": "str"}), pd.DataFrame(absent, columns=["name", "clip"])]
    if study.areas is not None:
        given = study.areas[study.areas["name"].str.casefold().isin(FACIAL)]
        given = given.replace({"shape": dict.fromkeys(["box", ABSENT], "")})
        tables.append(given.loc[:, (given.notna() & (given != "")).any()])
    table = pd.concat([each for each in tables if len(each)])
    table = table.reindex(columns=list(dict.fromkeys([*_COLUMNS, *table.columns])))
    # A face's rows, and its parts', stay together.
    faces = table.groupby(["clip", "id"], sort=False, dropna=False).ngroup()
    return table.take(
        np.lexsort((faces, pd.Index(list(plan.chunks)).get_indexer(table["clip"].tolist())))
    )


def found_names(plan: Plan, clip: str) -> list[str]:
    """Return which of a clip's faces, eyes and mouths are the detector's alone."""
    sources, chunk = plan.faces[clip], plan.chunks[clip][0]
    has_face = not {"face", WHOLE_FACE}.isdisjoint(chunk.extractors)
    is_found = sources.detected and "face" not in sources.given
    return [*(["face"] if has_face and is_found else []), *found_parts(chunk)]


def _keyframes(source: Source, tracks: FaceTracks, names: list[str]) -> list[tuple]:
    """Return a clip's rows. One without a box hides a face until it comes back."""
    tracks, rows = tracks.take(is_shown(tracks.faces)), []
    boxes = np.stack([pixel_boxes(tracks.faces, name, source) for name in names], axis=1)
    for number, steps in pd.Series(tracks.ids).groupby(tracks.ids).indices.items():
        starts, stops = tracks.starts[steps], tracks.stops[steps]
        frames, paths = zip(*_stretches(source, starts, stops, boxes[steps]), strict=True)
        times_ms = source.times_ms[np.concatenate(frames)]
        for name, path in zip(names, np.concatenate(paths).swapaxes(0, 1), strict=True):
            # A table is refused for an area that never reaches a pixel into the picture.
            if source.is_in_sight(path).any():
                values = np.column_stack([times_ms, path]).round(1).tolist()
                rows += [(name, source.name, number, *each) for each in values]
    return rows


def _stretches(
    source: Source, starts: np.ndarray, stops: np.ndarray, boxes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the keyframes and boxes of one face, with a box of NaN where it is lost."""
    # Each chunk of the clip gets keyframes, by which it will know the table for the detector's.
    breaks = (starts[1:] > stops[:-1]) | np.isin(starts[1:], source.chunks)
    for first, stop in pairwise([0, *(np.flatnonzero(breaks) + 1), len(starts)]):
        # A map holds until the next, so the last box is given again for the last frame.
        frames = np.union1d(starts[first:stop], stops[stop - 1] - 1)
        path = boxes[np.minimum(first + np.arange(len(frames)), stop - 1)]
        kept = _corners(source.times_ms[frames], path)
        yield frames[kept], path[kept]
        if stop < len(starts) and starts[stop] > stops[stop - 1]:
            yield stops[stop - 1 : stop], np.full_like(path[:1], np.nan)


def _corners(times_ms: np.ndarray, path: np.ndarray) -> list[int]:
    """Return the steps between which a path is straight enough, by Douglas and Peucker's rule."""
    heights, last = path[:, 0, 3], len(path) - 1
    path = path.copy()
    path[..., 4] = np.unwrap(np.radians(path[..., 4]), axis=0)
    kept, stretches = {0, last}, [(0, last)] if last else []
    while stretches:
        start, end = stretches.pop()
        progress = (times_ms[start:end] - times_ms[start]) / (times_ms[end] - times_ms[start])
        steps = abs(
            path[start:end] - path[start] - progress[:, None, None] * (path[end] - path[start])
        )
        steps[..., :4] /= heights[start:end, None, None]
        steps[..., 4] /= 4  # as a corner moves by it
        errors = steps.max(axis=(1, 2))
        if errors.max() > _TOLERANCE:
            kept.add(worst := start + int(errors.argmax()))
            stretches += [(start, worst), (worst, end)]
    return sorted(kept)
