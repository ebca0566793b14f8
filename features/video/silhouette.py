"""The outline of a thing in one frame, and how the motion of the picture carries it to others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from salfuse.features.video.flow import positions, sampled

_CELLS = 192
"""Along each side of a window, when silhouettes are compared or mixed."""
_FLOW_CELLS = 128
_FLOW_MARGIN, _LEAST_FLOW_MARGIN = 0.4, 0.06
"""As shares of the thing's longer side, and of the frame's."""
_TRACING_CELLS = 512
"""So many that it hardly matters that a contour runs half a cell inside the edge."""
_SPECK = 0.03
"""A part with a smaller share of the whole is dropped."""
_FIXED_POINT_BITS = 4
_TOLERANCE = 0.008
"""How far a polygon may stray from the outline, as a share of the root of its area."""


def _squared(image: np.ndarray, cells: int) -> np.ndarray:
    method = cv2.INTER_AREA if min(image.shape[:2]) > 1.5 * cells else cv2.INTER_LINEAR
    return cv2.resize(image, (cells, cells), interpolation=method)


class Window(NamedTuple):
    """A rectangle of whole pixels, which is seen as a square of any size."""

    low: np.ndarray
    size: np.ndarray

    @classmethod
    def around(cls, middle: np.ndarray, size: np.ndarray, shape: tuple[int, ...]) -> "Window":
        """Return one of about this `size`, moved and cut to lie within a frame of `shape`."""
        limits = np.array(shape[1::-1])
        size = np.clip(np.rint(size).astype(int), 2, limits)
        return cls(np.clip(np.rint(middle - size / 2).astype(int), 0, limits - size), size)

    def of(self, frame: np.ndarray) -> np.ndarray:
        (left, top), (right, bottom) = self.low, self.low + self.size
        return frame[top:bottom, left:right]

    def cut(self, frame: np.ndarray, cells: int) -> np.ndarray:
        return _squared(self.of(frame), cells)

    def to_cells(self, points: np.ndarray, cells: int) -> np.ndarray:
        """Pixels count from the frame's corner, and cells from the middle of the first."""
        return (points - self.low) * (cells / self.size) - 0.5

    def to_pixels(self, points: np.ndarray, cells: int) -> np.ndarray:
        return (points + 0.5) * (self.size / cells) + self.low


@dataclass(frozen=True, eq=False)
class Silhouette:
    parts: tuple[np.ndarray, ...]
    """The rim of each, as (points, xy) in pixels. Holes are filled."""

    @classmethod
    def traced(cls, field: np.ndarray, window: Window) -> "Silhouette | None":
        """Return where a square map of the window is positive, if it is anywhere."""
        cells = _TRACING_CELLS
        inside = (cv2.resize(field, (cells, cells)) > 0).astype(np.uint8)
        rims = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        areas = np.array([cv2.contourArea(rim) for rim in rims])
        kept = np.flatnonzero(areas > max(_SPECK * areas.sum(), 16))
        parts = tuple(window.to_pixels(rims[at][::2, 0], cells) for at in kept.tolist())
        return cls(parts) if parts else None

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, xy): the top left and the bottom right."""
        points = np.concatenate(self.parts)
        return np.array([points.min(axis=0), points.max(axis=0)])

    @property
    def middle(self) -> np.ndarray:
        return self.bounds.mean(axis=0)

    @property
    def size(self) -> np.ndarray:
        return np.ptp(self.bounds, axis=0)

    @property
    def area(self) -> float:
        return sum(cv2.contourArea(part.astype(np.float32)) for part in self.parts)

    def mask(self, window: Window, cells: int) -> np.ndarray:
        mask = np.zeros((cells, cells), np.uint8)
        for part in self.parts:
            points = np.rint(window.to_cells(part, cells) * 2**_FIXED_POINT_BITS).astype(np.int32)
            cv2.fillPoly(mask, [points], (1,), shift=_FIXED_POINT_BITS)
        return mask

    def polygon(self) -> np.ndarray:
        """Return (corners, xy) of one polygon, in which lines of no width join the parts."""
        tolerance = _TOLERANCE * self.area**0.5
        simple = [cv2.approxPolyDP(p.astype(np.float32), tolerance, True)[:, 0] for p in self.parts]
        joined, *others = sorted(simple, key=len, reverse=True)
        for part in others:
            gaps = np.linalg.norm(joined[:, None] - part, axis=2)
            here, there = np.unravel_index(gaps.argmin(), gaps.shape)
            detour = [part[there:], part[: there + 1]]
            joined = np.concatenate([joined[: here + 1], *detour, joined[here:]])
        return joined


def _common_window(one: Silhouette, other: Silhouette, shape: tuple[int, ...]) -> Window:
    both = Silhouette(one.parts + other.parts)
    return Window.around(both.middle, 1.1 * both.size + 2, shape)


def overlap(one: Silhouette | None, other: Silhouette | None, shape: tuple[int, ...]) -> float:
    """Return intersection over union within a frame of `shape`. Two absences agree."""
    if one is None or other is None:
        return float(one is other)
    window = _common_window(one, other, shape)
    first, second = one.mask(window, _CELLS), other.mask(window, _CELLS)
    return int((first & second).sum()) / max(1, int((first | second).sum()))


def blended(
    one: Silhouette, other: Silhouette, progress: float, shape: tuple[int, ...]
) -> Silhouette | None:
    """Go part of the way from one to the other, by their signed distances (Raya & Udupa, 1990)."""
    window = _common_window(one, other, shape)
    first, second = (_signed_distance(each.mask(window, _CELLS)) for each in (one, other))
    return Silhouette.traced((1 - progress) * first + progress * second - 0.5, window)


def _signed_distance(mask: np.ndarray) -> np.ndarray:
    inside, outside = (cv2.distanceTransform(each, cv2.DIST_L2, 3) for each in (mask, 1 - mask))
    return np.minimum(inside, _CELLS) - np.minimum(outside, _CELLS)


def _gray(window: Window, frame: np.ndarray) -> np.ndarray:
    return _squared(cv2.cvtColor(window.of(frame), cv2.COLOR_RGB2GRAY), _FLOW_CELLS)


def carried(silhouette: Silhouette, frames: Sequence[np.ndarray]) -> list[Silhouette]:
    """Move a silhouette of the first of some RGB frames through them all, and return it in each.

    Flow is by dense inverse search (Kroeger et al., 2016), in a window that keeps the thing's pace.
    """
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    cells, shape, moved = positions((_FLOW_CELLS,) * 2), frames[0].shape, [silhouette]
    for before, after in pairwise(frames):
        last, step = moved[-1], moved[-1].middle - moved[-2:][0].middle
        size = last.size + max(_FLOW_MARGIN * last.size.max(), _LEAST_FLOW_MARGIN * max(shape))
        old, new = (Window.around(last.middle + shift, size, shape) for shift in (0, step))
        flow = search.calc(_gray(new, after), _gray(old, before), None)  # type: ignore[call-overload]
        fine = last.mask(old, 2 * _FLOW_CELLS).astype(np.float32)
        inside = sampled(cv2.resize(fine, (_FLOW_CELLS,) * 2), cells + flow)
        moved.append(Silhouette.traced(inside - 0.5, new) or last)
    return moved
