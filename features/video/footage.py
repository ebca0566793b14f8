"""A stretch of a clip, decoded once for all extractors and only if one asks."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import av
import cv2
import numpy as np

from salfuse._utils.errors import InputError
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import Scaler, Video, decode
from salfuse.features.video.flow import Flow, optical_flow
from salfuse.features.video.luma import LumaScaler
from salfuse.features.video.shots import Changes, CutFinder, find_changes
from salfuse.features.video.source import LEAD_IN_MS, LEAD_OUT_MS, STILL_INTERVAL_MS, Source

VERSION = 5
"""Part of every cache key: raise it when decoding, cuts, repeats or flow change."""
_PICTURE_PX, _SHARP_PX = 448, 512
Made = TypeVar("Made")


class _Decoded(NamedTuple):
    gray: np.ndarray
    sharp_gray: np.ndarray
    pictures: dict[int, np.ndarray]
    cuts: np.ndarray


class Footage:
    """Frames `start` to `stop - 1` of a source, with a margin on both sides.

    Arrays have one entry for each of `frames`; "position" means an index into them.
    """

    def __init__(self, source: Source, start: int, stop: int, keeps_sharp: bool = False) -> None:
        self.source, self.start, self.stop, self.shape = source, start, stop, source.shape
        self._keeps_sharp = keeps_sharp
        times_ms = source.times_ms[source.analysed]
        lead_in_ms = source.times_ms[start] - LEAD_IN_MS
        first = max(0, np.searchsorted(times_ms, lead_in_ms, side="right") - 1)
        last = np.searchsorted(times_ms, source.times_ms[stop - 1] + LEAD_OUT_MS, side="right")
        self.frames, self.times_ms = source.analysed[first:last], times_ms[first:last]
        last_step_ms = times_ms[-1] - times_ms[-2:][0]
        self.ends_ms = np.append(times_ms[1:], times_ms[-1] + last_step_ms)[first:last]
        self._made: dict[Hashable, Any] = {}

    def once(self, name: Hashable, make: Callable[["Footage"], Made]) -> Made:
        """Return what `make` makes of this footage, for work that several maps share."""
        if name not in self._made:
            self._made[name] = make(self)
        return self._made[name]

    @property
    def video(self) -> Video:
        if self.source.video is None:
            raise InputError(
                "There is no video, which this map needs. Choose as features only your own map "
                "files, center and uniform."
            )
        return self.source.video

    @property
    def gray(self) -> np.ndarray:
        """uint8 frames at twice the grid's size."""
        return self._decoded.gray

    @property
    def sharp_gray(self) -> np.ndarray:
        """uint8 frames that are large enough to show lips. Empty unless it `keeps_sharp`."""
        return self._decoded.sharp_gray

    @cached_property
    def opens_shot(self) -> np.ndarray:
        """Whether a cut comes just before each frame."""
        if self.source.cuts_ms is None and self.source.video is not None:
            return self._decoded.cuts
        return np.isin(self.frames, self.source.given_cuts)

    @cached_property
    def shots(self) -> list[range]:
        """The positions of each shot."""
        starts = np.union1d([0], np.flatnonzero(self.opens_shot)).tolist()
        return list(map(range, starts, [*starts[1:], len(self.frames)]))

    @cached_property
    def flow(self) -> Flow:
        return optical_flow(self.gray, self.shots, self.shape)

    @cached_property
    def changes(self) -> Changes:
        return find_changes(self.gray, self.times_ms, self.ends_ms, self.shots)

    def stills(self, shot: range) -> list[int]:
        """Return the positions in a shot that have a picture: its first, then a few a second."""
        due = np.flatnonzero(self._due[shot.start + 1 : shot.stop]) + shot.start + 1
        return [shot.start, *due.tolist()]

    def picture(self, position: int, long_side: int = _PICTURE_PX) -> np.ndarray:
        """Return the RGB picture of one of the `stills`, or of a shot's last frame."""
        picture = self._decoded.pictures[position]
        shape = fit_shape(picture.shape[1], picture.shape[0], long_side)
        return cv2.resize(picture, shape[::-1])

    @cached_property
    def still_numbers(self) -> np.ndarray:
        """How many regular stills of the clip come before each frame's own."""
        return (self.times_ms + 1) // STILL_INTERVAL_MS

    @cached_property
    def _due(self) -> np.ndarray:
        return np.diff(self.still_numbers, prepend=-1) > 0

    @cached_property
    def _decoded(self) -> _Decoded:
        source = self.source
        gray = np.empty((len(self.frames), 2 * self.shape[0], 2 * self.shape[1]), np.uint8)
        picture_shape = fit_shape(source.picture.width, source.picture.height, _PICTURE_PX)
        to_gray = LumaScaler(self.video, gray.shape[1:], source.picture)
        to_picture = Scaler(self.video, picture_shape, source.picture, color=True)
        sharp_shape = fit_shape(source.picture.width, source.picture.height, _SHARP_PX)
        sharp = np.empty((len(self.frames) * self._keeps_sharp, *sharp_shape), np.uint8)
        to_sharp = LumaScaler(self.video, sharp_shape, source.picture)
        due, given = np.append(self._due[:-1], True), np.isin(self.frames, source.given_cuts)
        pictures, finder = dict[int, np.ndarray](), CutFinder(self.times_ms)
        decoded = decode(self.video, source.first_frame + self.frames, rough=True)
        latest: dict[int, av.VideoFrame] = {}
        for position, frame in enumerate(decoded):
            gray[position] = self._cover_excluded(to_gray(frame))
            if self._keeps_sharp:
                sharp[position] = self._cover_excluded(to_sharp(frame))
            latest = {at: latest[at] for at in latest if at == position - 1} | {position: frame}
            if finder.add(position, gray[position]) or given[position]:
                wanted = latest.keys() - pictures.keys()
            else:
                wanted = {position} if due[position] else set()
            pictures |= {at: self._cover_excluded(to_picture(latest[at])) for at in wanted}
        return _Decoded(gray, sharp, pictures, finder.cuts())

    def _cover_excluded(self, image: np.ndarray) -> np.ndarray:
        """Fill excluded regions from the rows around them, so that they leave no mark nearby."""
        for rows, columns in (
            self.source.excluded_slices(image.shape) if self.source.excluded else ()
        ):
            rim = [row for row in (rows.start - 2, rows.stop + 1) if 0 <= row < len(image)]
            inside = image[max(rows.start - 1, 0) : rows.stop + 1, columns]
            ends = image[rim, columns] if rim else [image.mean()]
            inside[:] = np.linspace(ends[0], ends[-1], len(inside)) if rim else ends[0]
        return image
