"""The outlines of the things that a map stands for, and which gaze points lie inside them.

A shape has a kind, upright bounds, and as many further numbers as its kind needs. `boxes`,
`ellipses` and `polygons` make shapes, and `gather` deals them out to the sets of an `Outlines`.
All positions are fractions of the picture.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from salfuse._utils.compiled import compiled

_BOX, _MASK, _ELLIPSE, _POLYGON, WIDENED = range(5)
"""`margins` makes the last kind, and says what its numbers are."""
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_CIRCLE = np.exp(2j * np.pi * np.arange(48) / 48)[:, None].view(float)
_TRACING_PX = 256
_SAMPLES = 4
"""Along each side of a cell, to tell how much of it a shape covers."""
_MASK_LEVEL = 0.1
"""Of a mask's peak: above the ripples that compression leaves, and below pure blue beside white."""
_ROUNDING_PX = 1e-3
"""Gaze comes in single precision, which must not move a point off the edge of its pixel."""


class Outlines(NamedTuple):
    """A set of shapes for each map of a series: set i is shapes `sets[i]` to `sets[i + 1] - 1`."""

    sets: np.ndarray
    kinds: np.ndarray
    bounds: np.ndarray
    """(shapes, 4): left, top, right and bottom in fractions of the picture, float32 as gaze is.

    The left and top edges are inside and the others are not, so that neighbours share no point.
    """
    starts: np.ndarray
    """Shape j owns `numbers[starts[j]:starts[j + 1]]`."""
    numbers: np.ndarray

    @property
    def showing(self) -> np.ndarray:
        """Whether each set has any shape."""
        return np.diff(self.sets) > 0

    @property
    def has_masks(self) -> bool:
        return bool((self.kinds == _MASK).any())

    @property
    def sizes(self) -> np.ndarray:
        """(shapes, 2): the width and height of the bounds."""
        return self.bounds[:, 2:] - self.bounds[:, :2]

    @property
    def middles(self) -> np.ndarray:
        return (self.bounds[:, :2] + self.bounds[:, 2:]) / 2

    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where each shape's corners start, and them all: (corners, 2). Masks have none."""
        counts = np.choose(self.kinds, [4, 0, len(_CIRCLE), np.diff(self.starts) // 2, 0])
        starts = _starts(counts)
        shape, corner = runs(0 * counts, counts)
        found, kinds, first = np.empty((len(shape), 2)), self.kinds[shape], self.starts[shape]
        box, oval, free = (kinds == kind for kind in (_BOX, _ELLIPSE, _POLYGON))
        low, high = np.hsplit(self.bounds[shape[box]], 2)
        found[box] = np.where(_CORNERS[corner[box]] < 0, low, high)
        axes = self.numbers[first[oval, None] + np.arange(6)].reshape(-1, 3, 2)
        found[oval] = axes[:, 0] + np.vecmat(_CIRCLE[corner[oval]], axes[:, 1:])
        found[free] = self.numbers[(first + 2 * corner)[free, None] + (0, 1)]
        return starts, found

    def singly(self, shapes: np.ndarray | None = None) -> "Outlines":
        """Return a set for each shape, or for each of some `shapes`."""
        if shapes is None:
            return self._replace(sets=np.arange(len(self.kinds) + 1))
        first, stop = self.starts[shapes], self.starts[shapes + 1]
        sets, numbers = np.arange(len(shapes) + 1), self.numbers[runs(first, stop)[1]]
        return Outlines(
            sets, self.kinds[shapes], self.bounds[shapes], _starts(stop - first), numbers
        )

    def take(self, sets: np.ndarray) -> "Outlines":
        first, stop = self.sets[sets], self.sets[sets + 1]
        return self.singly(runs(first, stop)[1])._replace(sets=_starts(stop - first))

    def between(self, start: int, stop: int) -> "Outlines":
        """Keep sets `start` to `stop - 1`."""
        sets = self.sets[start : stop + 1]
        shapes, starts = slice(sets[0], sets[-1]), self.starts[sets[0] : sets[-1] + 1]
        numbers = self.numbers[starts[0] : starts[-1]]
        return Outlines(
            sets - sets[0], self.kinds[shapes], self.bounds[shapes], starts - starts[0], numbers
        )

    def inside(self, sets: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return whether each point lies in any shape of its set. The arguments are broadcast."""
        points = np.broadcast_arrays(sets, np.asarray(x, np.float32), np.asarray(y, np.float32))
        found = np.zeros(points[0].shape, bool)
        _inside(self, *(each.flatten() for each in points), found.reshape(-1))
        return found

    def covered(self, shape: tuple[int, int]) -> np.ndarray:
        """Return (sets, rows, columns): the share of each cell that a set's shapes cover."""
        shares = np.zeros((len(self.sets) - 1, *shape), np.float32)
        _cover(self, shares)
        return np.minimum(shares, 1, out=shares)

    def polygons(self, index: int) -> list[np.ndarray]:
        """Return the shapes of one set for drawing, each as (corners, 2). A hole is one too.

        >>> box_outlines([np.array([[0, 0, 0.5, 1]])]).polygons(0)[0].tolist()
        [[0.0, 0.0], [0.5, 0.0], [0.5, 1.0], [0.0, 1.0]]
        """
        found = []
        for shape in range(self.sets[index], self.sets[index + 1]):
            kind, (low, high) = self.kinds[shape], self.bounds[shape].astype(float).reshape(2, 2)
            numbers = self.numbers[self.starts[shape] : self.starts[shape + 1]]
            if kind == _BOX:
                found.append(np.where(_CORNERS < 0, low, high))
            elif kind == _ELLIPSE:
                found.append(numbers[:2] + _CIRCLE @ numbers[2:].reshape(2, 2))
            elif kind == _POLYGON:
                found.append(numbers.reshape(-1, 2))
            else:
                found += _contours(kind, self.bounds[shape], numbers)
        return found


class Shapes(NamedTuple):
    """Shapes of one kind, with a row of bounds and of numbers for each."""

    kind: int
    bounds: np.ndarray
    numbers: np.ndarray


def boxes(rects: np.ndarray, angle_deg: np.ndarray | float = 0, aspect: float = 1) -> Shapes:
    """Make boxes from rows of x, y, width and height, turned clockwise about their middles.

    `aspect` is the picture's width over its height, without which a turn would shear them.
    """
    corners, sizes = np.hsplit(rects, 2)
    if not np.any(angle_deg):
        return Shapes(_BOX, np.hstack([corners, corners + sizes]), np.zeros((len(rects), 0)))
    return polygons((corners + sizes / 2)[:, None] + _CORNERS @ _axes(sizes, angle_deg, aspect))


def ellipses(rects: np.ndarray, angle_deg: np.ndarray | float = 0, aspect: float = 1) -> Shapes:
    """Make the ellipses that fill those `boxes`."""
    corners, sizes = np.hsplit(rects, 2)
    middles, axes = corners + sizes / 2, _axes(sizes, angle_deg, aspect)
    reach = np.linalg.norm(axes, axis=1)
    bounds = np.hstack([middles - reach, middles + reach])
    return Shapes(_ELLIPSE, bounds, np.hstack([middles, axes.reshape(-1, 4)]))


def polygons(corners: np.ndarray) -> Shapes:
    """Make polygons from (shapes, corners, 2)."""
    count, sides, _ = corners.shape
    bounds = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    return Shapes(_POLYGON, bounds, corners.reshape(count, 2 * sides))


def _axes(sizes: np.ndarray, angle_deg: np.ndarray | float, aspect: float) -> np.ndarray:
    """Return (shapes, 2, 2): the ways from each middle to its right side and to its bottom."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    across, down = sizes.T / 2
    axes = [across * cos, across * sin * aspect, -down * sin / aspect, down * cos]
    return np.column_stack(axes).reshape(-1, 2, 2)


def gather(count: int, dealt: Sequence[tuple[np.ndarray, Shapes]]) -> Outlines:
    """Outline `count` sets, given shapes and the set of each. Those out of sight are left out.

    >>> oval = ellipses(np.array([[0.0, 0.0, 1.0, 0.5]]))
    >>> gather(2, [(np.array([1]), oval)]).inside(1, [0.5, 0.05], [0.05, 0.05]).tolist()
    [True, False]
    """
    dealt = [(np.zeros(0, int), boxes(np.zeros((0, 4)))), *dealt]
    owners, groups = np.concatenate([sets for sets, _ in dealt]), [shapes for _, shapes in dealt]
    counts = [len(each.bounds) for each in groups]
    kinds = np.repeat([each.kind for each in groups], counts).astype(np.uint8)
    lengths = np.repeat([each.numbers.shape[1] for each in groups], counts)
    bounds = np.concatenate([each.bounds for each in groups]).astype(np.float32)
    numbers = np.concatenate([each.numbers.ravel() for each in groups], dtype=float)
    kept = np.flatnonzero(((bounds[:, :2] < 1) & (bounds[:, 2:] > 0)).all(axis=1))
    kept = kept[np.argsort(owners[kept], kind="stable")]
    sets = _starts(np.bincount(owners[kept], minlength=count))
    return Outlines(sets, kinds, bounds, _starts(lengths), numbers).singly(kept)._replace(sets=sets)


def box_outlines(rects: Sequence[np.ndarray]) -> Outlines:
    """Outline sets of upright boxes, each (boxes, 4)."""
    owners = np.arange(len(rects)).repeat(list(map(len, rects)))
    return gather(len(rects), [(owners, boxes(np.concatenate(rects)))])


def traced(mask: np.ndarray) -> np.ndarray:
    """Return a mask's rows and columns, then the pixels, row by row, at which it turns on or off.

    >>> traced(np.array([[0, 9, 9], [0, 0, 5]])).tolist()
    [2, 3, 1, 3, 5]
    """
    lit = mask.ravel() > _MASK_LEVEL * mask.max()
    return np.append(mask.shape, np.flatnonzero(np.diff(lit, prepend=False)))


def mask_outlines(masks: Sequence[np.ndarray], showing: np.ndarray, frame: np.ndarray) -> Outlines:
    """Outline those `traced` masks that are `showing`. All cover the box `frame`."""
    shown = list(compress(masks, showing))
    bounds = np.tile([*frame[:2], *(frame[:2] + frame[2:])], (len(shown), 1)).astype(np.float32)
    kinds, numbers = np.full(len(shown), _MASK, np.uint8), np.concatenate([np.zeros(0), *shown])
    return Outlines(_starts(showing), kinds, bounds, _starts(list(map(len, shown))), numbers)


def runs(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for every number from each `first` to before its `stop`, its run and itself."""
    counts = np.maximum(stop - first, 0)
    run = np.arange(len(counts)).repeat(counts)
    return run, np.arange(len(run)) + (first - np.cumsum(counts) + counts)[run]


def _starts(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(counts, dtype=np.int64))


def _contours(kind: int, bounds: np.ndarray, numbers: np.ndarray) -> list[np.ndarray]:
    """Trace a shape that has no corners of its own."""
    kinds = np.full(1, kind, np.uint8)
    alone = Outlines(_starts([1]), kinds, bounds[None], _starts([len(numbers)]), numbers)
    low, step = bounds[:2], (bounds[2:] - bounds[:2]) / _TRACING_PX
    x, y = (low + step * (np.arange(_TRACING_PX)[:, None] + 0.5)).T
    lit = alone.inside(np.array(0), x, y[:, None]).astype(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [low + step * (contour[:, 0] + 0.5) for contour in contours]


@compiled
def _in_ellipse(numbers: np.ndarray, x: float, y: float) -> bool:
    x, y, (a, b, c, d) = x - numbers[0], y - numbers[1], numbers[2:6]
    return (x * d - y * c) ** 2 + (y * a - x * b) ** 2 < (a * d - b * c) ** 2


@compiled
def _in_polygon(numbers: np.ndarray, x: float, y: float) -> bool:
    """A point is inside if a ray from it crosses an odd number of sides."""
    odd = False
    # In single precision, so that a point on a corner's row or column is exactly on it.
    x0, y0 = float(np.float32(numbers[-2])) - x, float(np.float32(numbers[-1])) - y
    for corner in range(0, len(numbers), 2):
        x1, y1 = float(np.float32(numbers[corner])) - x, float(np.float32(numbers[corner + 1])) - y
        if (y0 > 0) != (y1 > 0) and (x0 * y1 - x1 * y0) * (y1 - y0) > 0:
            odd = not odd
        x0, y0 = x1, y1
    return odd


@compiled
def _distance(corners: np.ndarray, size: np.ndarray, x: float, y: float) -> float:
    """From a point to a polygon, in the units of the picture's `size`; 0 inside."""
    if _in_polygon(corners, x, y):
        return 0.0
    least, x0, y0 = np.inf, (corners[-2] - x) * size[0], (corners[-1] - y) * size[1]
    for corner in range(0, len(corners), 2):
        x1, y1 = (corners[corner] - x) * size[0], (corners[corner + 1] - y) * size[1]
        dx, dy = x1 - x0, y1 - y0
        along = min(max(-(x0 * dx + y0 * dy) / max(dx * dx + dy * dy, 1e-30), 0.0), 1.0)
        least, x0, y0 = min(least, (x0 + along * dx) ** 2 + (y0 + along * dy) ** 2), x1, y1
    return np.sqrt(least)


@compiled
def _in_widened(numbers: np.ndarray, x: float, y: float) -> bool:
    size, start, own = numbers[:2], 2, np.inf
    while start < len(numbers):
        margin, stop = numbers[start], start + 2 + 2 * int(numbers[start + 1])
        distance = _distance(numbers[start + 2 : stop], size, x, y)
        if start == 2:
            if distance == 0 or distance > margin:
                return distance == 0
            own = distance
        elif distance < own and distance <= margin:
            return False
        start = stop
    return True


@compiled
def _in_mask(numbers: np.ndarray, bounds: np.ndarray, x: float, y: float) -> bool:
    rows, columns = numbers[0], numbers[1]
    row = min(int(rows * (y - bounds[1]) / (bounds[3] - bounds[1]) + _ROUNDING_PX), rows - 1)
    column = int(columns * (x - bounds[0]) / (bounds[2] - bounds[0]) + _ROUNDING_PX)
    pixel = row * columns + min(column, columns - 1)
    return np.searchsorted(numbers[2:], pixel, side="right") % 2 == 1


@compiled
def _in_shape(kind: int, bounds: np.ndarray, numbers: np.ndarray, x: float, y: float) -> bool:
    """For a point within the shape's bounds."""
    if kind == _ELLIPSE:
        return _in_ellipse(numbers, x, y)
    if kind == _POLYGON:
        return _in_polygon(numbers, x, y)
    if kind == WIDENED:
        return _in_widened(numbers, x, y)
    return kind == _BOX or _in_mask(numbers, bounds, x, y)


@compiled
def _inside(
    outlines: Outlines, owners: np.ndarray, xs: np.ndarray, ys: np.ndarray, found: np.ndarray
) -> None:
    sets, kinds, bounds, starts, numbers = outlines
    for point in range(len(found)):
        x, y = np.float64(xs[point]), np.float64(ys[point])
        for shape in range(sets[owners[point]], sets[owners[point] + 1]):
            across = bounds[shape, 0] <= x < bounds[shape, 2]
            if across and bounds[shape, 1] <= y < bounds[shape, 3]:
                own = numbers[starts[shape] : starts[shape + 1]]
                found[point] |= _in_shape(kinds[shape], bounds[shape], own, x, y)


@compiled
def _cover(outlines: Outlines, shares: np.ndarray) -> None:
    """Only the part of a cell within a shape's bounds is sampled, so that none is too small."""
    sets, kinds, bounds, starts, numbers = outlines
    _, rows, columns = shares.shape
    for owner in range(len(shares)):
        for shape in range(sets[owner], sets[owner + 1]):
            kind, box, own = kinds[shape], bounds[shape], numbers[starts[shape] : starts[shape + 1]]
            left, right = max(box[0], 0.0) * columns, min(box[2], 1.0) * columns
            top, bottom = max(box[1], 0.0) * rows, min(box[3], 1.0) * rows
            for row in range(int(top + _ROUNDING_PX), int(np.ceil(bottom - _ROUNDING_PX))):
                y, height = max(top, row), min(bottom, row + 1) - max(top, row)
                for column in range(int(left + _ROUNDING_PX), int(np.ceil(right - _ROUNDING_PX))):
                    x, width = max(left, column), min(right, column + 1) - max(left, column)
                    misses = 0
                    for sample in range(0 if kind == _BOX else _SAMPLES**2):
                        across = (x + width * (sample % _SAMPLES + 0.5) / _SAMPLES) / columns
                        down = (y + height * (sample // _SAMPLES + 0.5) / _SAMPLES) / rows
                        misses += not _in_shape(kind, box, own, across, down)
                    shares[owner, row, column] += width * height * (1 - misses / _SAMPLES**2)
