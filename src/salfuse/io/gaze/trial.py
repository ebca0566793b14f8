"""What every reader returns: gaze as recorded, and what the file says about it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from salfuse._utils.errors import InputError
from salfuse.features.geometry import Rect
from salfuse.io.gaze.recording import Positions

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 0.001, "ns": 1e-6}
_LEADING_OFFSET = re.compile(r"([+-]?[0-9]{1,9})\s+(?=\S)")
_HOUSEKEEPING = re.compile(
    "!(CAL|CMD|MODE)|VALIDATE|DRIFTCORRECT|RECCFG|ELCL|THRESHOLDS|CAMERA_|PUPIL_|RETRACE|.*_COORDS"
)


class Track(NamedTuple):
    """Samples or, with `end`, fixations. Times are in ms; a lost position is NaN."""

    time: np.ndarray
    x: np.ndarray
    y: np.ndarray
    end: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> "Track":
        end = None if self.end is None else self.end[rows]
        return Track(self.time[rows], self.x[rows], self.y[rows], end)

    def in_order(self) -> "Track":
        if self.end is not None:
            return self.take(np.lexsort((self.end, self.time)))
        if np.all(self.time[1:] >= self.time[:-1]):
            return self
        return self.take(np.argsort(self.time, kind="stable"))


class Message(NamedTuple):
    time_ms: float
    text: str


class FrameLog(NamedTuple):
    """Frame numbers, from 0, and when they were on the screen."""

    frame: np.ndarray
    time_ms: np.ndarray
    at_onset: bool = True
    """False if a time is any moment in its frame's showing, and not the first."""


class Screen(NamedTuple):
    """What a file says about the display; None where it is silent."""

    px: tuple[float, float] | None = None
    cm: tuple[float, float] | None = None
    distance_cm: float | None = None
    video: Rect | None = None
    origin: str | None = None
    boxes: Mapping[str, Rect] | None = None
    """The named parts of a web page, of which one holds the video."""
    video_corner: tuple[float, float] | None = None
    """The video's top left, where its size is not stated."""


@dataclass(eq=False)
class Trial:
    """A stretch of one observer's recording."""

    source: str
    """The file, for messages."""
    tracks: list[Track]
    """One, or one for each eye where the eyes are timed apart."""
    observer: str = ""
    stimulus: str = ""
    media: tuple[str, ...] = ()
    """The files that the stimulus showed, where the export names them too."""
    viewing: str = ""
    conditions: dict[str, str] = field(default_factory=dict)
    by_frame: bool = False
    """True if the tracks' times are frame numbers from 0."""
    start_ms: float = 0.0
    """When the trial began."""
    playback_ms: tuple[float, ...] = ()
    """When the video file started to play, if the recording says so."""
    first_frame_ms: float | None = None
    frame_log: FrameLog | None = None
    messages: list[Message] = field(default_factory=list)
    positions: Positions | None = None
    """None leaves it to the study: screen pixels if it describes a screen, else video pixels."""
    video_px: tuple[float, float] | None = None
    """The size of the video in whose pixels the positions are, if the file states one."""
    screen: Screen = field(default_factory=Screen)
    plain: bool = False
    """True for a table that should hold nothing but gaze on the study's clips."""
    notes: tuple[str, ...] = ()
    sidecars: tuple[Path, ...] = ()
    """The files that were read with the gaze file, though the study does not name them."""
    fault: InputError | None = None
    """Why a file cannot be read. Such a trial has only the labels that the file's name gives."""


def eyelink_message(sent_ms: float, text: str) -> Message:
    """Date a message: a number before its text is how long before sending the event happened.

    >>> eyelink_message(1000, "40 PLAY")
    Message(time_ms=960, text='PLAY')
    """
    offset = _LEADING_OFFSET.match(text)
    return (
        Message(sent_ms - int(offset[1]), text[offset.end() :])
        if offset
        else Message(sent_ms, text)
    )


def even_size(side: float) -> int:
    """EyeLink experiments state a screen's last pixel or its size; screens have even sizes."""
    return round(side) + round(side) % 2


def frame_log(
    track: Track, frames: np.ndarray, first_frame: int, end_frames: np.ndarray | None = None
) -> FrameLog | None:
    """Return the log in a column that says which frame was showing during each row."""
    times_ms = track.time
    if track.end is not None and end_frames is not None:
        frames, times_ms = np.append(frames, end_frames), np.append(times_ms, track.end)
    known = np.flatnonzero(frames >= first_frame)
    known = known[np.argsort(times_ms[known], kind="stable")]
    if not len(known):
        return None
    frames = frames[known] - first_frame
    if track.end is not None:  # a fixation's end may be logged after the next one's start
        frames = np.maximum.accumulate(frames)
    return FrameLog(frames, times_ms[known], at_onset=track.end is None)


def message_kinds(messages: list[Message]) -> list[str]:
    """Return one of each kind of message that the experiment, and not the tracker, sent."""
    kinds: dict[str, str] = {}
    for _, text in messages:
        if text and not _HOUSEKEEPING.match(text):
            kinds.setdefault(re.sub(r"\d+", "", text), text)
    return list(kinds.values())


def mean_of_eyes(eyes: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean x and y of the eyes that have a position at each moment."""
    x, y = (np.array(axis) for axis in zip(*eyes, strict=True))
    seen = np.isfinite(x) & np.isfinite(y)
    with np.errstate(invalid="ignore", over="ignore"):
        mean_x, mean_y = (
            (np.where(seen, axis, 0).sum(axis=0) / seen.sum(axis=0)).astype(np.float32)
            for axis in (x, y)
        )
    return mean_x, mean_y


def unless_lost(x: np.ndarray, y: np.ndarray, lost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.where(lost, np.nan, x), np.where(lost, np.nan, y)


def at_zero(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Find the positions 0, 0, which many trackers write when they lose the eye."""
    return (x == 0) & (y == 0)


def centered(width: float, height: float, screen_px: tuple[float, float]) -> Rect:
    return Rect((screen_px[0] - width) / 2, (screen_px[1] - height) / 2, width, height)
