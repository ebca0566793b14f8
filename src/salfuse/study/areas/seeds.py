"""Seeds: the boxes and points, in a table of areas, from which things are followed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.areas.columns import HEADINGS
from salfuse.io.areas.rows import BOX, SHAPES, WINDOW
from salfuse.io.areas.table import POINT_PX, read_rows
from salfuse.io.tables import open_table
from salfuse.study.areas.read import LINE, placed_rows
from salfuse.study.config import StudyConfig
from salfuse.study.dataset import Clip, Stimulus


class Seed(NamedTuple):
    frame: int
    points: np.ndarray
    """(points, xy) in pixels: one on the thing, a box's two corners, or none if it is hidden."""
    where: str
    """Names its row in messages."""


class Thing(NamedTuple):
    """What is followed: the seeds that share a clip, a name and an id."""

    clip: Clip
    name: str
    id: str
    seeds: list[Seed]
    """In order of time."""
    frames: range
    """Those that its `start_ms` and `end_ms` allow."""


def read_seeds(
    source: Path | pd.DataFrame, stimuli: Sequence[Stimulus], design: StudyConfig
) -> tuple[list[Thing], tuple[str, ...]]:
    """Return the things to follow, and notes."""
    file = open_table(source, HEADINGS, name="the seeds table", encoding=design.encoding)
    rows = read_rows(file, keyframes=True, seeds=True)
    if not rows.table["shape"].isin(SHAPES.values()).any():
        raise InputError(f"{rows.where} has no box or point to follow. Add a row for each thing.")
    table = placed_rows([rows], stimuli, design)[0]
    if table.empty:
        raise InputError(f"{rows.where} has no seed in any clip of the study.")
    unused = pd.Series(~rows.table.index.isin(table[LINE]), rows.table.index)
    if "clip" in rows.table:  # the study may ignore a clip
        unused &= rows.table["clip"].isin(rows.table["clip"][~unused])
    rows.refuse(
        unused & (rows.table["shape"] == ""),
        "the row has no position, so it hides a thing. But no seed with a frame or time_ms has its "
        "name and id. Correct them.",
    )
    clips, things = {each.clip.name: each.clip for each in stimuli}, []
    for _, own in table.groupby(["clip", "name", "id"], sort=False):
        things.append(_thing(own, clips[own["clip"].iloc[0]], rows.where))
    things = [thing for thing in things if any(len(seed.points) for seed in thing.seeds)]
    return things, rows.notes


def _thing(table: pd.DataFrame, clip: Clip, where: str) -> Thing:
    if clip.video is None:
        raise InputError(f"{where}: the clip {clip.name!r} has no video to follow anything in.")
    edges_ms = np.append(clip.times_ms, clip.duration_ms)
    middles_ms = (edges_ms[:-1] + edges_ms[1:]) / 2
    start_ms, end_ms = (table[name] for name in WINDOW)
    first, stop = np.searchsorted(middles_ms, [np.fmax(start_ms.min(), 0), end_ms.max()])
    times_ms = table["time_ms"].fillna(start_ms).fillna(0)
    frames = np.searchsorted(middles_ms, times_ms).clip(max=clip.frames - 1)
    seeds: dict[int, Seed] = {}
    for frame, (_, row) in zip(frames.tolist(), table.iterrows(), strict=True):
        line = f"{where}, line {row[LINE]}"
        if frame in seeds:
            raise InputError(
                f"{line}: {row['name']!r} already has a seed in frame {frame}. Give each thing of "
                "one name its own id."
            )
        if not first <= frame < stop:
            raise InputError(f"{line}: the seed lies outside its own start_ms to end_ms.")
        seeds[frame] = Seed(frame, _points(row, clip, line), line)
    ordered = [seeds[frame] for frame in sorted(seeds)]
    return Thing(clip, table["name"].iloc[0], table["id"].iloc[0], ordered, range(first, stop))


def _points(row: pd.Series, clip: Clip, where: str) -> np.ndarray:
    """Any shape stands for the upright box around it, as far as that is in the frame."""
    if row["shape"] == "polygon":
        low, high = row["corners"].min(axis=0), row["corners"].max(axis=0)
    elif row["shape"] in ("box", "ellipse"):
        corner, size = row[BOX].to_numpy(float).reshape(2, 2)
        angle = np.radians(np.nan_to_num(row["angle_deg"]))
        sides = np.abs([size * np.cos(angle), size[::-1] * np.sin(angle)])
        reach = (sides.sum(axis=0) if row["shape"] == "box" else np.hypot(*sides)) / 2
        low, high = corner + size / 2 - reach, corner + size / 2 + reach
    else:
        return np.zeros((0, 2))
    box = np.clip([low, high], 0, (clip.width, clip.height))
    if (box[0] == box[1]).any():
        raise InputError(f"{where}: the seed lies off the {clip.width}x{clip.height} frame.")
    return box.mean(axis=0)[None] if (high - low).max() <= 2 * POINT_PX else box
