"""Following one thing through frames: a network looks now and then, and flow fills in between.

The network is shown a window around the place where flow expects the thing. Wherever the two
disagree, it also looks at the frame halfway, and so on down to single frames.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice, product
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from salfuse.features.video.silhouette import Silhouette, Window, blended, carried, overlap

LOOK_INTERVAL_MS = 330
_AGREEMENT = 0.8
"""The overlap of the carried and the seen silhouette above which flow is trusted between them."""
_CONTEXT = 1.8
"""A window's side over the thing's."""
_LEAST_WINDOW = 0.12
"""As a share of the frame's longer side."""
_RECENT = 2
_SEARCH_CONTEXT = 6
_SURE_PRESENCE, _SURE_OVERLAP = 2.0, 0.6
_SAME_COLOURS = 0.6


class Sighting(NamedTuple):
    """What a network makes of a square picture."""

    logits: np.ndarray
    """Positive on the thing."""
    presence: float
    """The log odds that it is there at all."""
    overlap: float
    """The network's own estimate of its intersection over union with the truth."""
    memory: Any


class Segmenter(Protocol):
    side_px: int

    def prompted(self, picture: np.ndarray, points: np.ndarray) -> Sighting: ...

    def recalled(self, picture: np.ndarray, first: Any, recent: Sequence[Any]) -> Sighting: ...


class Found(NamedTuple):
    """The thing in one frame."""

    silhouette: Silhouette | None
    unsure: bool
    memory: Any = None


def prompted(network: Segmenter, frame: np.ndarray, points: np.ndarray) -> Found:
    """Outline the thing at one point, or in the box between two: (1 or 2, xy) in pixels."""
    side = max(frame.shape) / 2 if len(points) == 1 else _CONTEXT * np.ptp(points, axis=0).max()
    window = _window(points.mean(axis=0), side, frame.shape)
    cells = network.side_px
    seen = network.prompted(window.cut(frame, cells), window.to_cells(points, cells))
    silhouette = Silhouette.traced(seen.logits, window)
    if len(points) == 1 and silhouette:
        return prompted(network, frame, silhouette.bounds)
    return Found(silhouette, seen.overlap < _SURE_OVERLAP, seen.memory)


def _window(middle: np.ndarray, side: float, shape: tuple[int, ...]) -> Window:
    return Window.around(middle, max(side, _LEAST_WINDOW * max(shape)), shape)


def _colours(frame: np.ndarray, silhouette: Silhouette) -> np.ndarray:
    """Return the roots of a histogram, whose dot products are Bhattacharyya coefficients."""
    window = Window.around(silhouette.middle, silhouette.extent, frame.shape)
    picture, mask = window.cut(frame, 64), silhouette.mask(window, 64)
    counts = cv2.calcHist([picture], [0, 1, 2], mask, [6] * 3, [0, 256] * 3).ravel()
    return np.sqrt(counts / max(1, counts.sum()))


class Follower:
    """Follows a thing from the RGB frame in which it was `prompted`, in one direction of time."""

    def __init__(self, network: Segmenter, frame: np.ndarray, seed: Found) -> None:
        assert seed.silhouette is not None
        self._network, self._frame, self._seed, self._shape = network, frame, seed, frame.shape
        self._recent: deque[Any] = deque(maxlen=_RECENT)
        self._last, self._extent = seed.silhouette, seed.silhouette.extent
        self._colours = [_colours(frame, seed.silhouette)] * 2
        self._tiles = cycle(self._search_windows())

    def through(self, frames: Iterable[np.ndarray], stride: int) -> Iterator[Found]:
        """Yield the thing in each further frame. Only `stride` frames are held at a time."""
        frames, frame, before = iter(frames), self._frame, self._seed
        while batch := list(islice(frames, stride)):
            batch = [frame, *batch]
            grays = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in batch]
            ahead = carried(before.silhouette, grays) if before.silhouette else []
            after = self._look(batch[-1], ahead[-1] if ahead else self._last, list(self._recent))
            if not after.silhouette:
                after = self._search(batch[-1]) or after
            yield from self._between(batch, grays, before, after, ahead)
            yield after
            self._remember(batch[-1], after)
            frame, before = batch[-1], after

    def _remember(self, frame: np.ndarray, found: Found) -> None:
        if found.silhouette:
            self._last = found.silhouette
            # The window shrinks slowly, as a thing that is partly hidden will be whole again.
            self._extent = max(found.silhouette.extent, 0.85 * self._extent)
            if not found.unsure:
                self._recent.appendleft(found.memory)
                self._colours[1] = _colours(frame, found.silhouette)

    def _look(self, frame: np.ndarray, expected: Silhouette, recent: list[Any]) -> Found:
        side = _CONTEXT * max(expected.extent, self._extent)
        window = _window(expected.middle, side, self._shape)
        found = self._look_in(frame, window, recent)
        if found.silhouette and self._is_cut_off(found.silhouette, window):
            side = _CONTEXT * max(found.silhouette.extent, self._extent)
            return self._look_in(frame, _window(found.silhouette.middle, side, self._shape), recent)
        return found

    def _is_cut_off(self, silhouette: Silhouette, window: Window) -> bool:
        edges = np.array([window.low, window.low + window.size])
        inner = edges != [(0, 0), self._shape[1::-1]]
        return bool((inner & (np.abs(silhouette.bounds - edges) < 0.02 * window.size)).any())

    def _look_in(self, frame: np.ndarray, window: Window, recent: list[Any]) -> Found:
        picture = window.cut(frame, self._network.side_px)
        seen = self._network.recalled(picture, self._seed.memory, recent[:_RECENT])
        silhouette = Silhouette.traced(seen.logits, window) if seen.presence > 0 else None
        doubts = abs(seen.presence) < _SURE_PRESENCE, silhouette and seen.overlap < _SURE_OVERLAP
        return Found(silhouette, any(doubts), seen.memory)

    def _search_windows(self) -> list[Window]:
        """Return overlapping windows that cover the frame, small enough to show the thing."""
        side = max(_SEARCH_CONTEXT * self._extent, 0.4 * max(self._shape))
        counts = np.ceil(np.array(self._shape[1::-1]) / (1.3 * side)).astype(int)
        size = np.array(self._shape[1::-1]) / counts
        middles = (size * np.add(place, 0.5) for place in product(*map(range, counts)))
        return [Window.around(middle, 1.2 * size.max(), self._shape) for middle in middles]

    def _search(self, frame: np.ndarray) -> Found | None:
        """Look for a lost thing in the next of the search windows."""
        glimpse = self._look_in(frame, next(self._tiles), list(self._recent)).silhouette
        if not glimpse or (self._colours @ _colours(frame, glimpse)).max() < _SAME_COLOURS:
            return None
        found = self._look(frame, glimpse, list(self._recent))
        return found._replace(unsure=True) if found.silhouette else None

    def _between(
        self,
        frames: list[np.ndarray],
        grays: list[np.ndarray],
        first: Found,
        last: Found,
        ahead: list[Silhouette],
    ) -> list[Found]:
        """Return the thing in all `frames` but the two ends. `ahead` is `first`, carried along."""
        steps, unsure = len(frames) - 1, first.unsure or last.unsure
        if steps < 2 or not (first.silhouette or last.silhouette):
            return [Found(None, unsure)] * (steps - 1)
        back = carried(last.silhouette, grays[::-1])[::-1] if last.silhouette else []

        def mixed(at: int) -> Silhouette | None:
            return blended(ahead[at], back[at], at / steps, self._shape) if ahead and back else None

        half = steps // 2
        if ahead and back:
            agreement = overlap(ahead[half], back[half], self._shape)
            if agreement > _AGREEMENT - (0.3 if steps < 4 else 0):
                return [Found(mixed(at), unsure) for at in range(1, steps)]
        ends = [each.memory for each in (first, last) if each.silhouette]
        middle = self._look(frames[half], mixed(half) or (ahead or back)[half], ends)
        onward = carried(middle.silhouette, grays[half:]) if middle.silhouette else []
        return [
            *self._between(frames[: half + 1], grays[: half + 1], first, middle, ahead[: half + 1]),
            middle,
            *self._between(frames[half:], grays[half:], middle, last, onward),
        ]
