"""When the picture changes: hard cuts between shots, and frames that only repeat."""

from typing import NamedTuple

import cv2
import numpy as np

from salfuse.features.video.source import LONGEST_HOLD_MS

_LEAST_CUT = 8.0
"""Mean change in grey level, of 255."""
_SUDDENNESS = 2.0
_NEIGHBOURS = 3
_SAME_PICTURE = 0.8
_JERKS = 4
"""So many sudden changes in a second are motion with repeated frames."""


class CutFinder:
    """Watches grey frames go by.

    A cut is a change of the coarse picture that is large, and much larger than those of the frames
    around it, which rules out fast motion and flashes. The two pictures must also correlate
    poorly, which rules out changes of light. Dissolves are not cuts.
    """

    def __init__(self, times_ms: np.ndarray) -> None:
        # Frames further apart say nothing of each other, so that slides are cuts at any rate.
        self._near_start = np.searchsorted(times_ms, times_ms - LONGEST_HOLD_MS)
        self._near_stop = np.searchsorted(times_ms, times_ms + LONGEST_HOLD_MS, side="right")
        self._previous: np.ndarray | None = None
        self._changes = np.zeros(len(times_ms))
        self._sudden = np.zeros(len(times_ms), bool)
        self._candidates: list[int] = []

    def add(self, at: int, gray: np.ndarray) -> bool:
        """Take the next frame; return whether it opens a shot, as far as can be told yet."""
        size = (max(1, gray.shape[1] // 4), max(1, gray.shape[0] // 4))
        after = cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
        before, self._previous = after if self._previous is None else self._previous, after
        self._changes[at] = cv2.norm(before, after, cv2.NORM_L1) / after.size
        earlier = self._changes[max(at - _NEIGHBOURS, self._near_start[at]) : at].max(initial=0)
        self._sudden[at] = self._changes[at] > max(_LEAST_CUT, _SUDDENNESS * earlier)
        if not self._sudden[at] or _alike(before, after):
            return False
        self._candidates.append(at)
        return True

    def cuts(self) -> np.ndarray:
        """Return whether each frame opens a shot, once all have been added."""
        found = np.zeros(len(self._changes), bool)
        for at in self._candidates:
            rivals = _SUDDENNESS * self._changes >= self._changes[at]
            near = slice(self._near_start[at], self._near_stop[at])
            followed = rivals[at + 1 : near.stop][:_NEIGHBOURS].any()
            found[at] = not followed and (rivals & self._sudden)[near].sum() < _JERKS
        return found


def _alike(before: np.ndarray, after: np.ndarray) -> bool:
    one, other = (frame.ravel() - frame.mean() for frame in (before, after))
    return bool(one @ other > _SAME_PICTURE * np.linalg.norm(one) * np.linalg.norm(other))


_REPEAT_SHARE = 0.25
"""Compression leaves a repeat up to this share of the real changes on either side of it."""
_REPEAT_LEVELS = 12
"""A larger change is real, however much larger the changes around it."""
_LEAST_CHANGE = 3
"""In grey levels. A smaller change is noise itself, and what follows it is no repeat."""
_BLOCK_PX = 4


class Changes(NamedTuple):
    """The steps from one picture to the next within a shot."""

    positions: np.ndarray
    """Each new picture's first frame."""
    intervals_ms: np.ndarray
    """The time since the picture before it appeared."""
    rows: np.ndarray
    """For every frame, the change that stands for it, or -1 if there is none."""

    def held(self, maps: np.ndarray) -> np.ndarray:
        """Turn a map for each change into one for each frame."""
        return np.concatenate([maps, np.zeros((1, *maps.shape[1:]), maps.dtype)])[self.rows]

    def settled(self, maps: np.ndarray) -> np.ndarray:
        """Give all frames of a picture the map of its last one."""
        ends = np.flatnonzero(np.diff(self.rows, append=-2))
        return maps[ends[np.searchsorted(ends, np.arange(len(maps)))]]


def find_changes(
    gray: np.ndarray, times_ms: np.ndarray, ends_ms: np.ndarray, shots: list[range]
) -> Changes:
    """A change lasts through the repeats of its picture. A shot's first picture shares the next."""
    is_new = ~_repeats(_largest_changes(gray), times_ms)
    positions: list[int] = []
    intervals_ms: list[float] = []
    rows = np.full(len(gray), -1)
    for shot in shots:
        pictures = [shot.start, *(position for position in shot[1:] if is_new[position])]
        if len(pictures) > 1:
            shown = np.searchsorted(pictures[1:], shot, side="right") - 1
            rows[shot] = len(positions) + np.maximum(shown, 0)
            positions += pictures[1:]
            steps_ms = np.diff(times_ms[pictures])
            # The shot, or the footage, may begin late in its first picture.
            intervals_ms += [steps_ms[:2].max(), *steps_ms[1:]]
    rows[ends_ms - times_ms > LONGEST_HOLD_MS] = -1
    return Changes(np.array(positions, int), np.array(intervals_ms, np.float32), rows)


def _largest_changes(gray: np.ndarray) -> list[float]:
    """Return each frame's change in the block that changes most, so that a small thing counts."""
    blocks = [side // _BLOCK_PX for side in gray.shape[:0:-1]]
    differences = map(cv2.absdiff, gray[1:], gray[:-1])
    coarse = (cv2.resize(each, blocks, interpolation=cv2.INTER_AREA) for each in differences)
    return [np.inf, *(float(each.max()) for each in coarse)]


def _repeats(changes: list[float], times_ms: np.ndarray) -> np.ndarray:
    """Find the brief runs of frames that change far less than the frames on both sides of them."""
    repeats = np.zeros(len(changes), bool)
    changes = [*changes, np.inf]  # the end of the footage closes a run, as its start opens one
    reach = np.searchsorted(np.append(times_ms, times_ms[-1]), times_ms + LONGEST_HOLD_MS, "right")
    for start, stop in enumerate(reach.tolist()):
        largest = 0.0
        for end in range(start + 2, stop):
            largest = max(largest, changes[end - 1])
            if largest >= min(_REPEAT_LEVELS, _REPEAT_SHARE * changes[start]):
                break
            sides = min(changes[start], changes[end])
            if _LEAST_CHANGE <= sides < np.inf and largest < _REPEAT_SHARE * sides:
                repeats[start + 1 : end] = True
    return repeats
