"""Following one thing through frames: a network looks now and then, and flow fills in between.

The network is shown a window around the place where flow expects the thing. Wherever the two
disagree, it also looks at the frame halfway, and so on down to single frames.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice, product
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from salfuse.features.video.silhouette import Silhouette, Window, blended, carried, overlap

LOOK_INTERVAL_MS = 330
_AGREEMENT, _CLOSE_AGREEMENT = 0.8, 0.55
"""Flow is trusted between two looks if their silhouettes, carried halfway, overlap this much. The
second is for looks up to three frames apart."""
_STEADY = 0.9
"""Where flow foresees a look with this overlap, the next one waits twice as long."""
_CONTEXT, _WIDENING = 1.35, 1.2
"""A window's side over the thing's, and the further factor once that has been too little."""
_MOST_STRETCH = 1.6
_LEAST_WINDOW, _POINT_GUESS = 0.12, 0.35
"""As shares of the frame's longer side."""
_SHRINKING = 0.85
"""Of the window, at most, from look to look: a thing that is partly hidden will be whole again."""
_RECENT = 2
_SEARCH_CONTEXT, _SEARCHES = 8, 4
_SURE_PRESENCE, _SURE_OVERLAP = 2.0, 0.6
_GLIMPSE = -3.0
"""A presence that is worth a closer look."""
_SAME_COLOURS = 0.5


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


Interval = Callable[[], list[Found]]
"""Gives the thing in each frame after one look, up to the next."""


def prompted(network: Segmenter, frame: np.ndarray, points: np.ndarray) -> Found:
    """Outline the thing at one point, or in the box between two: (1 or 2, xy) in pixels."""
    size = np.full(2, _POINT_GUESS * max(frame.shape)) if len(points) == 1 else np.ptp(points, 0)
    window, cells = _window(points.mean(axis=0), size, frame.shape), network.side_px
    seen = network.prompted(window.cut(frame, cells), window.to_cells(points, cells))
    silhouette = Silhouette.traced(seen.logits, window)
    if len(points) == 1 and silhouette:
        return prompted(network, frame, silhouette.bounds)
    return Found(silhouette, seen.overlap < _SURE_OVERLAP, seen.memory)


def _window(middle: np.ndarray, size: np.ndarray, shape: tuple[int, ...]) -> Window:
    """Return what the network is shown of a thing of `size`."""
    least = max(_CONTEXT * size.max() / _MOST_STRETCH, _LEAST_WINDOW * max(shape))
    return Window.around(middle, np.maximum(_CONTEXT * size, least), shape)


def _tiles(size: np.ndarray, shape: tuple[int, ...]) -> list[Window]:
    """Return up to `_SEARCHES` overlapping windows that cover a frame; one, for a large thing."""
    whole = np.array(shape[1::-1])
    counts = np.where(whole > _SEARCH_CONTEXT * size.max(), 2, 1)
    middles = ((np.add(place, 0.5) * whole / counts) for place in product(*map(range, counts)))
    return [Window.around(middle, 1.2 * whole / counts, shape) for middle in middles]


def _colours(frame: np.ndarray, silhouette: Silhouette) -> np.ndarray:
    """Return the roots of a histogram, whose dot products are Bhattacharyya coefficients."""
    window = Window.around(silhouette.middle, silhouette.size, frame.shape)
    picture, mask = window.cut(frame, 64), silhouette.mask(window, 64)
    counts = cv2.calcHist([picture], [0, 1, 2], mask, [6] * 3, [0, 256] * 3).ravel()
    return np.sqrt(counts / max(1, counts.sum()))


def _doubted(interval: Interval) -> list[Found]:
    return [each._replace(unsure=each.unsure or bool(each.silhouette)) for each in interval()]


class Follower:
    """Follows a thing from the RGB frame in which it was `prompted`, in one direction of time."""

    def __init__(self, network: Segmenter, frame: np.ndarray, seed: Found) -> None:
        assert seed.silhouette is not None
        self._network, self._frame, self._seed, self._shape = network, frame, seed, frame.shape
        self._recent: list[Any] = []
        self._whole, self._whole_frame = seed, frame
        """The latest sure sight from before it began to vanish, by which it is sought."""
        self._from_afar: Any = None
        self._area = seed.silhouette.area
        self._last, self._size = seed.silhouette, seed.silhouette.size
        self._colours = np.array([_colours(frame, seed.silhouette)] * 2)
        """At the seed, and when it was last seen whole."""
        self._tiles = cycle(_tiles(self._size, frame.shape))

    def through(self, frames: Iterable[np.ndarray], stride: int) -> Iterator[Interval]:
        """Look at every `stride`-th further frame, and yield the work of filling in up to it.

        That work needs nothing of later looks, nor they of it, so it may go to another thread.
        """
        coming, before, reach = iter(frames), self._seed, stride
        held, seen = [self._frame], 0  # frames from `before` on, and the last that was looked at
        may_be_another = False  # once it has come back somewhere else
        last_searches = _SEARCHES - 1
        while True:
            held = [*held, *islice(coming, max(0, seen + reach + 1 - len(held)))]
            if len(held) == seen + 1:  # at the end, a lost thing is still sought in the other tiles
                if not seen or not last_searches:
                    break
                last_searches -= 1
            if before.silhouette:
                step, after, ahead = self._kept_in_sight(held, before.silhouette)
                steady = overlap(ahead[step], after.silhouette, self._shape) > _STEADY
                seen, reach = step, 2 * stride if steady else stride
            else:
                seen, after, ahead = len(held) - 1, self._sought(held[-1]), []
                # It may be back for a round of searches before it is found, so those frames wait.
                step = seen if after.silhouette else seen - stride * (_SEARCHES - 1)
                if after.silhouette:
                    moved = np.linalg.norm(after.silhouette.middle - self._last.middle)
                    may_be_another |= bool(moved > self._size.max())
            if step > 0:
                fill = partial(self._filled, held[: step + 1], before, after, ahead, self._size)
                yield partial(_doubted, fill) if may_be_another else fill
                self._remember(held[step], after)
                held, seen, before = held[step:], seen - step, after
        if seen:
            yield partial(self._filled, held, before, before, [], self._size)

    def _kept_in_sight(
        self, frames: list[np.ndarray], start: Silhouette
    ) -> tuple[int, Found, list[Silhouette]]:
        """Look at the last frame, or at ever earlier ones if the thing is not seen there.

        Returns which frame that was, what it shows, and `start` as flow carries it along.
        """
        ahead, step, lost = carried(start, frames), len(frames) - 1, None
        while step:
            found = self._look(frames[step], ahead[step], self._size, self._recent)
            if found.silhouette:
                changed = not self._has_its_colours(frames[step], found.silhouette)
                return step, found._replace(unsure=found.unsure or changed), ahead
            lost, step = found, step // 2
        assert lost is not None
        return 1, lost, ahead

    def _sought(self, frame: np.ndarray) -> Found:
        """Look for a lost thing where it was, and then in one of the frame's tiles."""
        recent = [self._whole.memory]
        found = self._look(frame, self._last, self._size, recent)
        if self._is_convincing(frame, found):
            return found
        glimpse = self._glimpse(frame, next(self._tiles))
        if glimpse and self._has_its_colours(frame, glimpse):
            found = self._look(frame, glimpse, self._size, recent)
            if self._is_convincing(frame, found):
                return found
        return Found(None, unsure=found.silhouette is not None)

    def _glimpse(self, frame: np.ndarray, tile: Window) -> Silhouette | None:
        """The network does not know a thing from afar by its close-ups, so it is shown one such."""
        cells, whole = self._network.side_px, self._whole.silhouette
        assert whole is not None
        if self._from_afar is None:
            window = Window.around(whole.middle, tile.size, self._shape)
            picture = window.cut(self._whole_frame, cells)
            box = window.to_cells(whole.bounds, cells)
            self._from_afar = self._network.prompted(picture, box).memory
        seen = self._network.recalled(tile.cut(frame, cells), self._from_afar, [])
        return Silhouette.traced(seen.logits, tile) if seen.presence > _GLIMPSE else None

    def _is_convincing(self, frame: np.ndarray, found: Found) -> bool:
        seen = found.silhouette
        return seen is not None and not found.unsure and self._has_its_colours(frame, seen)

    def _has_its_colours(self, frame: np.ndarray, silhouette: Silhouette) -> bool:
        """The network readily takes another thing of the same kind for one that has gone."""
        return (self._colours @ _colours(frame, silhouette)).max() > _SAME_COLOURS

    def _remember(self, frame: np.ndarray, found: Found) -> None:
        if found.silhouette:
            self._last = found.silhouette
            self._size = np.maximum(found.silhouette.size, _SHRINKING * self._size)
            self._recent = [found.memory, *self._recent][:_RECENT]
            self._area = max(found.silhouette.area, _SHRINKING * self._area)
            if not found.unsure and found.silhouette.area == self._area:
                self._whole, self._whole_frame, self._from_afar = found, frame, None
                self._colours[1] = _colours(frame, found.silhouette)

    def _look(
        self, frame: np.ndarray, expected: Silhouette, size: np.ndarray, recent: list[Any]
    ) -> Found:
        """Look around what is `expected`, and once more if that window cuts the thing off."""
        window = _window(expected.middle, np.maximum(expected.size, size), self._shape)
        found = self._look_in(frame, window, recent)
        if not (seen := found.silhouette):
            return found
        edges = np.array([window.low, window.low + window.size])
        touched = np.abs(seen.bounds - edges) < 0.02 * window.size
        if not (touched & (edges != [(0, 0), self._shape[1::-1]])).any():
            return found
        window = _window(seen.middle, _WIDENING * np.maximum(seen.size, size), self._shape)
        return self._look_in(frame, window, recent)

    def _look_in(self, frame: np.ndarray, window: Window, recent: list[Any]) -> Found:
        picture = window.cut(frame, self._network.side_px)
        seen = self._network.recalled(picture, self._seed.memory, recent)
        silhouette = Silhouette.traced(seen.logits, window) if seen.presence > 0 else None
        doubts = abs(seen.presence) < _SURE_PRESENCE, silhouette and seen.overlap < _SURE_OVERLAP
        return Found(silhouette, any(doubts), seen.memory)

    def _filled(
        self,
        frames: list[np.ndarray],
        first: Found,
        last: Found,
        ahead: list[Silhouette],
        size: np.ndarray,
    ) -> list[Found]:
        """Return the thing in all `frames` but the first. `ahead` is `first`, carried along."""
        steps, unsure = len(frames) - 1, first.unsure or last.unsure
        if steps < 2 or not (first.silhouette or last.silhouette):
            return [*[Found(None, unsure)] * (steps - 1), last]
        back = carried(last.silhouette, frames[::-1])[::-1] if last.silhouette else []

        def mixed(at: int) -> Silhouette | None:
            return blended(ahead[at], back[at], at / steps, self._shape) if ahead and back else None

        half, needed = steps // 2, _AGREEMENT if steps > 3 else _CLOSE_AGREEMENT
        if ahead and back and overlap(ahead[half], back[half], self._shape) > needed:
            return [*(Found(mixed(at), unsure) for at in range(1, steps)), last]
        ends = [each.memory for each in (first, last) if each.silhouette]
        middle = self._look(frames[half], mixed(half) or (ahead or back)[half], size, ends)
        if middle.silhouette and not (ahead and back):  # it comes or goes, and may be another
            end, seen = (frames[0], ahead[0]) if ahead else (frames[-1], back[-1])
            if _colours(end, seen) @ _colours(frames[half], middle.silhouette) < _SAME_COLOURS:
                middle = Found(None, unsure=True)
        onward = carried(middle.silhouette, frames[half:]) if middle.silhouette else []
        return [
            *self._filled(frames[: half + 1], first, middle, ahead, size),
            *self._filled(frames[half:], middle, last, onward, size),
        ]
