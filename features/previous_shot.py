"""The map of where gaze was just before a cut: for a moment after it, the eyes have not moved.

It has two sources. Weights are fitted with the gaze that was recorded. Whatever must not see that
gaze, as a held-out score or a comparison of groups, takes what the other maps expected instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from salfuse.features.extractor import Maps, constant
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source

LASTS_MS = 300
"""By then nearly every eye has made its first saccade."""
_RECENT_MS = 80
"""Gaze from so long before the cut is used, which bridges a saccade or a lost sample."""
_DRIFT = 0.5
"""How far a resting eye strays, as a share of the blur of gaze."""


class Recorded(NamedTuple):
    """A clip's gaze, sorted by frame, in fractions of the picture."""

    frame: np.ndarray
    x: np.ndarray
    y: np.ndarray
    sigma_cells: tuple[float, float]
    blocks: np.ndarray
    """The frames at which another held-out block begins or the clip ends. No gaze crosses one."""

    def before(self, cut: int, source: Source) -> np.ndarray:
        recent = np.searchsorted(source.times_ms, source.times_ms[cut] - _RECENT_MS)
        first = max(min(recent, cut - 1), self.blocks[self.blocks <= cut].max(initial=0))
        rows = slice(*np.searchsorted(self.frame, [first, cut]))
        counts = np.histogram2d(self.y[rows], self.x[rows], source.shape, [(0, 1), (0, 1)])[0]
        down, across = _DRIFT * np.array(self.sigma_cells)
        return cv2.GaussianBlur(counts, (0, 0), sigmaX=across, sigmaY=down)


@dataclass(frozen=True, eq=False)
class PreviousShot:
    recorded: Recorded | None = None
    weights: np.ndarray | None = None
    """Without `recorded`, the other maps are mixed by these, or else in equal parts."""
    key = None

    def __call__(self, footage: Footage) -> Maps:
        """Footage alone gives no map: `after` makes it, once the other maps are known."""
        return constant(footage, np.zeros(footage.shape))

    def after(
        self, cuts: np.ndarray, source: Source, expected: Callable[[int], np.ndarray]
    ) -> Maps:
        """Return the maps that follow these cuts; `expected` is the other maps' mix in a frame."""
        absent, times_ms = np.zeros(source.shape), source.times_ms
        shown = {0: absent}
        for cut, next_cut in zip(cuts, [*cuts[1:], len(times_ms)], strict=False):
            stop = fades_at(cut, source)
            if self.recorded is None:
                shown[cut] = expected(cut - 1)
            else:
                shown[cut] = self.recorded.before(cut, source)
                stop = min(stop, self.recorded.blocks[self.recorded.blocks > cut].min())
            if stop < next_cut:
                shown[stop] = absent
        return Maps(np.array(list(shown)), np.array(list(shown.values()), np.float32))


def fades_at(cut: int, source: Source) -> int:
    """Return the first frame without the map of this cut."""
    return int(np.searchsorted(source.times_ms, source.times_ms[cut] + LASTS_MS - 1))
