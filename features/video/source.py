"""A clip as extractors see it, and which of its frames are looked at."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from salfuse.features.geometry import Rect, fit_shape
from salfuse.features.video.decoding import Video
from salfuse.features.video.still import Still

STILL_INTERVAL_MS = 250
LONGEST_HOLD_MS = 520
"""A picture that stays for longer is a still, not a step of a motion."""
LEAD_IN_MS, LEAD_OUT_MS = 1500, 1100
"""Footage is read this far around a chunk, so that its maps do not depend on where chunks meet."""
_CHUNK_MS, _CHUNK_FRAMES, _LEAST_CHUNK_FRAMES = 30_000, 2000, 50


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    video: Video | None
    first_frame: int
    times_ms: np.ndarray
    size: tuple[int, int]
    """The whole frame's width and height, in pixels."""
    picture: Rect
    excluded: tuple[Rect, ...] = ()
    cuts_ms: tuple[float, ...] | None = None
    grid_cells: int = 64
    map_rate_hz: float = 30

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the maps."""
        return fit_shape(self.picture.width, self.picture.height, self.grid_cells)

    @property
    def is_still(self) -> bool:
        return isinstance(self.video, Still)

    def fractions(self, boxes: np.ndarray) -> np.ndarray:
        """Turn (..., 4) rectangles from pixels of the frame into fractions of the picture."""
        x, y, width, height = self.picture
        return (np.asarray(boxes, float) - (x, y, 0, 0)) / (width, height, width, height)

    def is_in_sight(self, boxes: np.ndarray) -> np.ndarray:
        """Whether each box, in pixels of the frame, reaches a pixel into the picture."""
        low, size = boxes[:, :2] - self.picture[:2], np.array(self.picture[2:])
        return ((low < size - 1) & (low + boxes[:, 2:4] > 1)).all(axis=1)

    def excluded_slices(self, shape: tuple[int, ...]) -> list[tuple[slice, slice]]:
        """Return the rows and columns that the excluded regions cover in a picture of `shape`."""
        slices = []
        for x, y, width, height in self.fractions(np.reshape(self.excluded, (-1, 4))):
            top, bottom = np.rint(np.clip([y, y + height], 0, 1) * shape[0]).astype(int)
            left, right = np.rint(np.clip([x, x + width], 0, 1) * shape[1]).astype(int)
            slices.append((slice(top, bottom), slice(left, right)))
        return slices

    @cached_property
    def given_cuts(self) -> np.ndarray:
        """The first frames of the shots that the user listed."""
        return cut_frames(self.times_ms, self.cuts_ms)

    @cached_property
    def analysed(self) -> np.ndarray:
        """The frames that get new maps: all, every n-th of a faster video, a still's first."""
        if self.is_still:
            return np.zeros(1, int)
        steps_ms = np.diff(self.times_ms) if len(self.times_ms) > 1 else np.array([1e9])
        # Not the median itself: timestamps may be rounded to whole milliseconds.
        period_ms = steps_ms[
            np.abs(steps_ms - np.percentile(steps_ms, 50, method="lower")) < 1.5
        ].mean()
        stride = max(1, int(1000 / self.map_rate_hz / period_ms + 0.45))
        if stride == 1:
            return np.arange(len(self.times_ms))
        # By time, not by count, so that a slow stretch of a variable-rate video loses no frame.
        slots = np.floor((self.times_ms / period_ms + 0.5) / stride)
        return np.union1d(np.unique(slots, return_index=True)[1], self.given_cuts)

    @cached_property
    def chunks(self) -> list[tuple[int, int]]:
        """The (start, stop) frames of the pieces that are analysed, and cached, one at a time."""
        frames = len(self.times_ms)
        if self.is_still:
            return [(0, frames)]
        count = max(1, round(self.times_ms[-1] / _CHUNK_MS), round(frames / _CHUNK_FRAMES))
        # A clip of some length is worth sharing between two cores.
        count = max(count, 2 if self.times_ms[-1] > _CHUNK_MS / 2 else 1)
        count = min(count, max(1, frames // _LEAST_CHUNK_FRAMES))
        bounds = np.linspace(0, frames, count + 1).astype(int)
        if self.video is not None and len(self.video.keyframes):
            # A chunk whose lead-in opens on a keyframe decodes nothing in vain.
            key_ms = (
                self.video.times_ms[self.video.keyframes] - self.video.times_ms[self.first_frame]
            )
            easy = np.searchsorted(self.times_ms, key_ms + LEAD_IN_MS + 1)
            for index, bound in enumerate(bounds[1:-1], 1):
                nearest = easy[np.abs(easy - bound).argmin()]
                bounds[index] = nearest if abs(nearest - bound) < frames / count / 4 else bound
        return list(pairwise(bounds.tolist()))


def cut_frames(times_ms: np.ndarray, cuts_ms: tuple[float, ...] | None) -> np.ndarray:
    """Return the first frame after each cut, whose time may be rounded to a millisecond."""
    frames = np.unique(np.searchsorted(times_ms, np.subtract(cuts_ms or (), 1.0)))
    return frames[(frames > 0) & (frames < len(times_ms))]


def overlap(edges: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the length that each interval shares with each cell: (intervals, cells)."""
    shared = np.minimum(stops[:, None], edges[1:]) - np.maximum(starts[:, None], edges[:-1])
    return np.maximum(shared, 0).astype(np.float32)


@lru_cache(maxsize=16)
def _areas(frame_cells: int, grid_cells: int, start: float, length: float) -> np.ndarray:
    edges = frame_cells * (start + length * np.linspace(0, 1, grid_cells + 1))
    return overlap(np.arange(frame_cells + 1), edges[:-1], edges[1:])


def _matrices(source: Source, frame_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    x, y, width, height = np.divide(source.picture, source.size * 2)
    rows, columns = source.shape
    return _areas(frame_shape[0], rows, y, height), _areas(frame_shape[1], columns, x, width)


def to_grid(source: Source, image: np.ndarray) -> np.ndarray:
    """Average a map of the whole frame, of any size, over each cell."""
    down, across = _matrices(source, image.shape)
    return down @ np.asarray(image, np.float32) @ across.T


def frame_shape(source: Source) -> tuple[int, int]:
    """Return the shape of a map of the whole frame with cells of the grid's size."""
    width, height = np.divide(source.size, source.picture[2:]) * source.shape[::-1]
    return round(height), round(width)


def to_frame(source: Source, maps: np.ndarray) -> np.ndarray:
    """Turn densities (..., rows, columns) into ones of the whole frame, with 0 in its bars."""
    if source.picture == (0, 0, *source.size):
        return maps
    down, across = (
        areas / areas.sum(axis=1, keepdims=True) for areas in _matrices(source, frame_shape(source))
    )
    return down.T @ maps @ across
