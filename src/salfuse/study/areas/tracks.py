"""A clip's areas: its rows on its own pixels and clock, and the frames that each shows in.

The work is done on arrays, since a study of stills has thousands of small tables.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.features.areas import Areas, Spans
from salfuse.features.geometry import Rect
from salfuse.io.areas.rows import ABSENT, BOX, WINDOW, Rows
from salfuse.study.dataset import Clip

FRAMES_OFF = 2
"""Programs disagree by this many frames on the length of a video."""


class Tracks(NamedTuple):
    """Rows in order of track and time. A track is one moving area, or one row that stays."""

    row: np.ndarray
    """The place in its table."""
    track: np.ndarray
    area: np.ndarray
    """Also joins rows that stay, if they share an id."""
    shape: np.ndarray
    time_ms: np.ndarray
    window_ms: np.ndarray
    box: np.ndarray
    """x, y, width, height and angle."""
    corners: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Tracks":
        rows, time_ms, ids = np.arange(len(table)), table["time_ms"].to_numpy(), table["id"]
        names = table["name"].factorize()[0] if "name" in table else 0
        by_id = len(table) * (1 + names) + ids.factorize()[0]
        track = np.where(np.isnan(time_ms), rows, by_id)
        area = np.where(ids.to_numpy() == "", track, by_id)
        numbers = _numbers(table, WINDOW), _numbers(table, [*BOX, "angle_deg"])
        shape, corners = table["shape"].to_numpy(object), table["corners"].to_numpy()
        shape = np.where(shape == ABSENT, "", shape)
        return cls(rows, track, area, shape, time_ms, *numbers, corners, ids.to_numpy(object)).take(
            np.lexsort((time_ms, track))
        )

    def take(self, rows: np.ndarray) -> "Tracks":
        return Tracks(*(each[rows] for each in self))

    def frames(self, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
        """Return the first frame and the stop of each row."""
        edges_ms = np.append(clip.times_ms, clip.duration_ms)
        middles_ms, stays = (edges_ms[:-1] + edges_ms[1:]) / 2, np.isnan(self.time_ms)
        opens, closes = np.diff(self.track, prepend=-1) != 0, np.diff(self.track, append=-1) != 0
        has_start, has_end = ~np.isnan(self.window_ms.T)
        first = np.where(stays, 0, np.searchsorted(middles_ms, self.time_ms))
        alone = np.where(self.time_ms < -middles_ms[0], 0, first + 1)
        stop = np.where(closes, np.where(has_end | stays, clip.frames, alone), np.roll(first, -1))
        first = np.where(opens & has_start, 0, first)
        earliest, latest = np.searchsorted(middles_ms, self.window_ms.T)  # NaN comes last
        first = np.maximum(first, np.where(has_start, earliest, 0))
        return first, np.where(self.shape == "", 0, np.minimum(stop, latest))

    def areas(self, clip: Clip) -> Areas:
        """Return the shapes of every frame, from rows that are `on_clip`."""
        first, stop = self.frames(clip)
        sides = np.fromiter(map(len, self.corners), int)
        same = [each[:-1] == each[1:] for each in (self.track, self.shape, sides)]
        moves = np.append(np.all(same, axis=0), False)[: len(sides)]
        time_ms = np.nan_to_num(self.time_ms)
        times_ms = np.column_stack([time_ms, np.where(moves, np.roll(time_ms, -1), time_ms + 1)])
        spans = []
        for shape, count in sorted({*zip(self.shape, sides, strict=True)} - {("", 0)}):
            own = (self.shape == shape) & (sides == count)
            if shape == "polygon":
                values = np.stack(self.corners[own].tolist()).reshape(-1, 2 * count)
            else:
                values = np.nan_to_num(self.box[own])
            targets = np.where(moves[own, None], np.roll(values, -1, axis=0), values)
            if shape != "polygon":
                targets[:, 4] -= 360 * np.round((targets[:, 4] - values[:, 4]) / 360)
            both = np.stack([values, targets], axis=1)
            spans.append(Spans(shape, first[own], stop[own], times_ms[own], both, self.ids[own]))
        return Areas(tuple(spans), clip.times_ms, clip.picture)

    def has_gaps(self, clip: Clip) -> bool:
        """Whether an area is given frame by frame but for some frames, as a detector's would be."""
        first, stop = self.frames(clip)
        moves = np.diff(self.track, append=-1) == 0
        moves &= (self.shape != "") & (np.roll(self.shape, -1) != "")
        track, frames = self.track[moves], (stop - first)[moves]
        mostly_single = _per(track, frames <= 1) >= 0.9 * _per(track, frames >= 0)
        return bool((mostly_single & (frames > 1 + FRAMES_OFF)).any())

    def has_lone_keyframe(self) -> bool:
        """Whether an area has one keyframe and no end, and so shows in one frame."""
        lone = ~np.isnan(self.time_ms) & np.isnan(self.window_ms).all(axis=1)
        return bool(lone.any() and (lone & (_per(self.track, np.ones(len(lone))) == 1)).any())


def _numbers(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    return np.column_stack([table[name].to_numpy(float) for name in columns])


def _per(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give each value the sum of its group."""
    numbers = np.unique(groups, return_inverse=True)[1]
    return np.bincount(numbers, values)[numbers]


def on_clip(rows: Rows, clip: Clip, video: Rect | None, keyframes: bool) -> pd.DataFrame:
    """Return the rows that concern a clip, with `time_ms` for `frame`, and refuse unsound ones.

    A row that names a `whole_file` counts its frames and times in the file, as gaze does. `video`
    is the video's rectangle in the rows' own pixels, if those are not the video's.
    """
    table = _in_video_px(rows.table, video, clip) if video else rows.table
    table = _turned_about_middle(table) if rows.turns_about_corner else table
    in_file = table["whole_file"].to_numpy(bool) & (clip.video is not None)
    film, frames = clip.video or clip, table["frame"].to_numpy()
    rows.refuse(
        frames >= np.where(in_file, len(film.times_ms), clip.frames) + FRAMES_OFF,
        f"the clip has only {clip.frames} frames. Number frames from 0 within the clip.",
    )

    def start_ms(frames: np.ndarray) -> np.ndarray:
        return np.where(
            in_file,
            _start_ms(frames, film.times_ms, film.duration_ms),
            _start_ms(frames, clip.times_ms, clip.duration_ms),
        )

    time_ms, (opens_ms, closes_ms) = table["time_ms"].to_numpy(), _numbers(table, WINDOW).T
    if keyframes:
        time_ms = np.where(np.isnan(frames), time_ms, start_ms(frames))
        table = table.assign(time_ms=time_ms)
    length_ms = np.where(in_file, film.duration_ms, clip.duration_ms)
    _refuse_unseen(rows._replace(table=table), clip, length_ms)
    if not keyframes:
        opens_ms = np.fmax(opens_ms, start_ms(frames))
        closes_ms = np.fmin(closes_ms, start_ms(frames + 1))
    before_ms = in_file * (clip.video.times_ms[clip.first_frame] if clip.video else 0)
    closes_ms = np.where(closes_ms == np.inf, clip.duration_ms, closes_ms - before_ms)
    table = table.assign(
        time_ms=time_ms - before_ms, start_ms=opens_ms - before_ms, end_ms=closes_ms
    )
    tracks = Tracks.of(table)
    first, stop = tracks.frames(clip)
    absent = table["shape"].to_numpy()[tracks.row] == ABSENT
    return table.take(tracks.row[absent | (_per(tracks.track, stop > first) > 0)])


def _start_ms(frames: np.ndarray, times_ms: np.ndarray, duration_ms: float) -> np.ndarray:
    """Return when frames start, those just after the last one included."""
    after_ms = duration_ms * (1 + np.arange(FRAMES_OFF + 1) / len(times_ms))
    starts_ms = np.append(times_ms, after_ms)
    return np.interp(frames, np.arange(len(starts_ms)), starts_ms)


def _in_video_px(table: pd.DataFrame, video: Rect, clip: Clip) -> pd.DataFrame:
    scale = np.divide((clip.width, clip.height), video[2:])
    box = (_numbers(table, BOX) - (*video[:2], 0, 0)) * np.tile(scale, 2)
    corners = table["corners"].map(lambda each: (each - video[:2]) * scale)
    return table.assign(corners=corners, **dict(zip(BOX, box.T, strict=True)))


def _turned_about_middle(table: pd.DataFrame) -> pd.DataFrame:
    """Move boxes that turn about their top left to where the same turn about the middle fits."""
    angle = np.radians(table["angle_deg"].where(table["shape"] == "box").fillna(0).to_numpy())
    half = (table["width"].to_numpy() + 1j * table["height"].to_numpy()) / 2
    shift = half * (np.exp(1j * angle) - 1)
    return table.assign(x=table["x"] + shift.real, y=table["y"] + shift.imag)


def _refuse_unseen(rows: Rows, clip: Clip, length_ms: np.ndarray) -> None:
    """Refuse areas that would never show. A moving one may well begin or end out of sight."""
    tracks = Tracks.of(rows.table)

    def refuse(faulty: np.ndarray, reason: str) -> None:
        rows.refuse(np.bincount(tracks.row[faulty]) > 0, reason)

    refuse(
        (np.diff(tracks.track, prepend=-1) == 0) & (np.diff(tracks.time_ms, prepend=0) == 0),
        "the area already has a keyframe at that time. Give each area of one name its own id.",
    )
    tracks = tracks.take(tracks.shape != "")
    if not len(tracks.row):
        return
    low, high = tracks.box[:, :2].copy(), tracks.box[:, :2] + tracks.box[:, 2:4]
    for row in np.flatnonzero(tracks.shape == "polygon"):
        low[row], high[row] = tracks.corners[row].min(axis=0), tracks.corners[row].max(axis=0)
    if max(low.max(), (high - low).max()) <= 1:
        raise InputError(
            f"{rows.where} seems to hold fractions. Give boxes in pixels of the video."
        )
    corner, size = np.reshape(clip.picture, (2, 2))
    sides = np.hstack([low < corner + size, high > corner]).T
    refuse(
        np.any([_per(tracks.area, within) == 0 for within in sides], axis=0),
        f"the box lies off the picture, in a frame of {clip.width}x{clip.height}. Give boxes in "
        "pixels of the video, not of the screen, and leave out those that are out of sight.",
    )
    shortest_ms = np.diff(np.append(clip.times_ms, clip.duration_ms)).min()
    remedy = f"Give milliseconds from the clip's first frame; it lasts {clip.duration_ms:.0f} ms."
    (start_ms, end_ms), length_ms = tracks.window_ms.T, length_ms[tracks.row]
    # The steps of one area, as EyeLink lists them, may each be shorter than a frame.
    shown_ms = _per(tracks.area, (np.fmin(end_ms, length_ms) - np.fmax(start_ms, 0)).clip(0))
    refuse(
        (shown_ms < shortest_ms / 2) | (end_ms < start_ms),
        f"start_ms to end_ms holds no frame. {remedy}",
    )
    late = tracks.time_ms > length_ms + FRAMES_OFF * shortest_ms
    early = tracks.time_ms < -shortest_ms
    refuse(
        (_per(tracks.track, ~late) == 0) | (_per(tracks.track, ~early) == 0),
        f"the area's keyframes all lie outside the clip. {remedy}",
    )
    timed = rows.table["frame"].isna().to_numpy()[tracks.row]
    times = np.unique(np.append(tracks.time_ms[timed], tracks.window_ms))
    times = times[np.isfinite(times)]
    within_frames = len(times) > 1 and np.median(np.diff(times)) < 0.9 * shortest_ms
    if within_frames and times[-1] <= length_ms.max() / 1000 + 1:
        raise InputError(f"{rows.where}: the times seem to be seconds. {remedy}")
