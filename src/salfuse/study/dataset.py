"""A study once it is read: clips and gaze in one coordinate system and on one time axis."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from salfuse.features.geometry import Rect
from salfuse.features.video.decoding import Video
from salfuse.features.video.still import Still

if TYPE_CHECKING:  # workers start sooner without pandas and pydantic
    import pandas as pd

    from salfuse.study.config import Correction, StudyConfig
    from salfuse.study.settings import Settings

EVERYBODY = -1
"""The `viewing_row` of an event that holds for all who saw its clip."""
ROLES = ("target", "distractor")
"""The columns in which an event may name an area or an id."""


@dataclass(frozen=True, eq=False)
class Clip:
    """One stimulus: a video, a part of one, or a still. Pixels are those that a player shows."""

    name: str
    category: str
    scene: str
    video: Video | None
    """None where the video cannot be shared and the user's own maps stand in for it."""
    first_frame: int
    """The index in `video` of the clip's frame 0."""
    times_ms: np.ndarray
    """When each frame appears, from 0, in display order."""
    duration_ms: float
    width: int
    height: int
    picture: Rect
    """The frame without its black bars, in pixels. Maps and gaze cover this rectangle."""
    width_deg: float
    """The visual angle of `picture`'s width."""
    height_deg: float
    excluded: tuple[Rect, ...] = ()
    """Regions left out of maps, gaze and scores, in pixels of the frame."""
    faces: Path | None = None
    """The user's boxes or masks, which replace the detector."""
    cuts_ms: tuple[float, ...] | None = None
    """The user's shot changes; None asks for detection."""
    events_ms: tuple[float, ...] = ()
    """The ascending times of the events that the clock counts from, where all viewings agree."""
    events: tuple[tuple[float, str], ...] = ()
    """The time and name of every event that holds for everybody, on any clock."""

    @property
    def frames(self) -> int:
        return len(self.times_ms)

    def in_cells(self, degrees: float, shape: tuple[int, int]) -> tuple[float, float]:
        """Return an angle as rows and as columns of a grid over the picture."""
        return degrees * shape[0] / self.height_deg, degrees * shape[1] / self.width_deg

    @property
    def is_still(self) -> bool:
        return isinstance(self.video, Still)

    def in_pixels(self, gaze: Gaze) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and y of this clip's gaze in pixels of the whole frame."""
        left, top, width, height = self.picture
        return left + gaze.x.astype(float) * width, top + gaze.y.astype(float) * height


@dataclass(frozen=True, eq=False)
class Stimulus:
    """A clip, whose size in degrees is still unknown, with what ties recordings to it."""

    clip: Clip
    alias: str
    """The tracker's name for the clip, or ""."""
    onset_ms: float | None
    video_width_deg: float | None
    on_screen: Rect | None
    correction: Correction | None = None

    @property
    def after_first_frame_ms(self) -> float:
        """How long after the first frame of its file the clip begins."""
        return float(self.clip.video.times_ms[self.clip.first_frame]) if self.clip.video else 0.0

    @property
    def file_offset_ms(self) -> float:
        """How long after the start of its file the clip begins."""
        return self.after_first_frame_ms + (self.clip.video.offset_ms if self.clip.video else 0.0)


@dataclass(frozen=True, eq=False)
class Gaze:
    """A clip's usable gaze: at most one point per viewing and frame, sorted by frame."""

    frame: np.ndarray
    """int32, from 0 within the clip."""
    viewing: np.ndarray
    """int32, the row of `Dataset.viewings`."""
    x: np.ndarray
    """float32 in [0, 1): a fraction of the picture's width, from its left."""
    y: np.ndarray
    """float32 in [0, 1): a fraction of the picture's height, from its top."""

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray | slice) -> Gaze:
        return Gaze(self.frame[rows], self.viewing[rows], self.x[rows], self.y[rows])

    def between(self, start: int, stop: int) -> Gaze:
        """Return the points of frames `start` to `stop - 1`, numbered from 0 again."""
        part = self.take(slice(*np.searchsorted(self.frame, [start, stop])))
        return Gaze(part.frame - start, part.viewing, part.x, part.y)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A study that has been read and checked: all that an analysis needs.

    Attributes
    ----------
    clips : tuple of Clip
        The clips that have usable gaze.
    gaze : dict of Gaze
        By clip name. Positions are fractions of the picture, from its top left.
    viewings : pandas.DataFrame
        A row for each viewing: `observer`, `clip`, `viewing`, then groups and conditions.
    quality : pandas.DataFrame
        The same rows, with the columns that `docs/checking.md` defines. `dropped` is the reason
        why a viewing is left out, and is empty if it is used.
    settings : Settings
        How the study is analysed.
    design : Design
        All that the study says besides its tables.
    stimuli : tuple of Stimulus
        Every row of the clips table, also those without gaze.
    inputs : tuple of Path
        The files that were read, other than videos.
    notes : tuple of str
        What a reader of the results should know.
    corrections : dict
        How the gaze has been moved, by `("study", "")`, `("clip", name)` or `("observer", name)`.
    areas : pandas.DataFrame or None
        The areas of interest as understood, in the columns of `docs/areas.md`. Every row names its
        clip and shape, and keyframes are `time_ms`.
    events : pandas.DataFrame or None
        The events that time counts from: `clip`, `time_ms`, `viewing_row` (a row of `viewings`, or
        -1 for everybody), `event`, `target` and `distractor`, and then any conditions, as text.
    built_in_event : str
        The name of those events, if salfuse found them itself.
    speaking : pandas.DataFrame or None
        Your labels of who speaks: `clip`, `id`, `start_ms`, `end_ms`, and the `tier` and `where`
        that each row came from.
    """

    clips: tuple[Clip, ...]
    gaze: dict[str, Gaze]
    viewings: pd.DataFrame
    quality: pd.DataFrame
    settings: Settings
    design: StudyConfig
    stimuli: tuple[Stimulus, ...]
    inputs: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    corrections: dict[tuple[str, str], Correction] = field(default_factory=dict)
    areas: pd.DataFrame | None = None
    events: pd.DataFrame | None = None
    built_in_event: str = ""
    speaking: pd.DataFrame | None = None

    @property
    def observer_of_viewing(self) -> np.ndarray:
        """Each viewing's observer, numbered from 0 among those in use. 0 if dropped."""
        used = (self.quality["dropped"] == "").to_numpy()
        observers = np.zeros(len(used), np.int64)
        observers[used] = self.viewings["observer"][used].factorize()[0]
        return observers


def gaze_digest(study: Dataset) -> str:
    """Hash the gaze as it was understood, which also covers studies made from data frames."""
    digest = hashlib.sha256()
    for name, gaze in study.gaze.items():
        digest.update(name.encode())
        for values in (gaze.frame, gaze.viewing, gaze.x, gaze.y):
            digest.update(values.tobytes())
    return digest.hexdigest()


def count_observers(gaze: Gaze, observer_of_viewing: np.ndarray, frames: int) -> np.ndarray:
    """Count the people in each frame; one who saw the clip twice counts once."""
    return np.bincount(
        gaze.frame[first_of_each(gaze.frame, observer_of_viewing[gaze.viewing])], None, frames
    )


def first_of_each(frame: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Return whether each point is its owner's first in its frame."""
    first = np.zeros(len(frame), bool)
    pairs = frame.astype(np.int64) * (owner.max(initial=0) + 1) + owner
    first[np.unique(pairs, return_index=True)[1]] = True
    return first
