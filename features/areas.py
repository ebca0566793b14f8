"""The map of an area of interest: the share of each cell that its shapes cover."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from salfuse.features.extractor import Maps, Outlined
from salfuse.features.geometry import Rect
from salfuse.features.outlines import (
    Outlines,
    Shapes,
    boxes,
    ellipses,
    gather,
    polygons,
    runs,
)
from salfuse.features.video.footage import Footage


class Spans(NamedTuple):
    """Runs of frames, in each of which a shape moves from one keyframe to the next, or stays."""

    shape: str
    first: np.ndarray
    stop: np.ndarray
    times_ms: np.ndarray
    """(spans, 2): of the two keyframes."""
    values: np.ndarray
    """(spans, 2, numbers): their x, y, width, height and angle, or their corners, in pixels."""
    ids: np.ndarray
    """(spans,): text, which is empty where the table gives none."""

    def showing(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each shape in some ascending frames, its span and the place of its frame."""
        return runs(*np.searchsorted(frames, [self.first, self.stop]))

    def at(self, frames: np.ndarray, times_ms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shapes in some ascending frames: the place of each one's frame, and values."""
        spans, places = self.showing(frames)
        (start_ms, end_ms), (old, new) = self.times_ms[spans].T, self.values[spans].swapaxes(0, 1)
        progress = np.clip((times_ms[frames[places]] - start_ms) / (end_ms - start_ms), 0, 1)
        return places, old + progress[:, None] * (new - old)

    def changes(self) -> np.ndarray:
        """Return the frames that may differ from the one before."""
        moving = (self.values[:, 0] != self.values[:, 1]).any(axis=1)
        during = runs(self.first[moving], self.stop[moving])[1]
        return np.concatenate([self.first, self.stop, during])


@dataclass(frozen=True, eq=False)
class Areas(Outlined):
    """All the shapes that one name has in one clip."""

    spans: tuple[Spans, ...]
    times_ms: np.ndarray
    picture: Rect
    key = None

    def __call__(self, footage: Footage) -> Maps:
        changes = np.concatenate([[footage.start], *(each.changes() for each in self.spans)])
        frames = np.unique(changes[(changes >= footage.start) & (changes < footage.stop)])
        outlines = self.outlines(frames)
        return Maps(frames, outlines.covered(footage.shape), outlines=outlines)

    def outlines(self, frames: np.ndarray) -> Outlines:
        """Return a set for each of some ascending frames."""
        dealt = []
        for each in self.spans:
            places, values = each.at(frames, self.times_ms)
            dealt.append((places, self._shapes(each.shape, values)))
        return gather(len(frames), dealt)

    @property
    def has_ids(self) -> bool:
        return any((spans.ids != "").any() for spans in self.spans)

    def labelled(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each shape's place among some ascending frames, its bounds and its id."""
        found = []
        for spans in self.spans:
            places, values = spans.at(frames, self.times_ms)
            ids = spans.ids[spans.showing(frames)[0]]
            found.append((places, self._shapes(spans.shape, values).bounds, ids))
        places, bounds, ids = map(np.concatenate, zip(*found, strict=True))
        return places, bounds, ids

    def boxes(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the boxes in some ascending frames, like `Spans.at`, and which are keyframes."""
        for each in self.spans:
            if each.shape == "box":
                spans, places = each.showing(frames)
                return *each.at(frames, self.times_ms), frames[places] == each.first[spans]
        return np.zeros(0, int), np.zeros((0, 5)), np.zeros(0, bool)

    def bounding_boxes(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each shape's place among some frames, and its x, y, width and height in pixels."""
        outlines = self.outlines(frames)
        low, high = np.hsplit(outlines.bounds.astype(float), 2)
        corner, size = self.picture[:2], self.picture[2:]
        rects = np.hstack([corner + low * size, (high - low) * size])
        return np.arange(len(frames)).repeat(np.diff(outlines.sets)), rects

    def _shapes(self, shape: str, values: np.ndarray) -> Shapes:
        corner, size = self.picture[:2], self.picture[2:]
        if shape == "polygon":
            corners = values.reshape(len(values), values.shape[1] // 2, 2)
            return polygons((corners - corner) / size)
        places, sizes = (values[:, :2] - corner) / size, values[:, 2:4] / size
        rects = np.hstack([places, sizes])
        return (boxes if shape == "box" else ellipses)(rects, values[:, 4], size[0] / size[1])
