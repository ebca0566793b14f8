"""The dynamic map: how fast things move against the background."""

import numpy as np

from salfuse.features.extractor import Maps
from salfuse.features.lag import faded
from salfuse.features.video.footage import Footage

_NOISE_SPEED = 0.002
"""In picture widths a second. Slower motion cannot be told from compression noise."""
_STILL_SPEED = 5 * _NOISE_SPEED
"""A frame in which nothing is this fast has no map."""
_SMOOTHING_MS, _FORGOTTEN_MS = 100, 170


class Dynamic:
    """Speed after camera-motion compensation, as a fading average over the last moments.

    A median over frames would erase whatever moves by more than its own size.
    """

    key = "dynamic 3"

    def __call__(self, footage: Footage) -> Maps:
        return footage.once(self.key, self._make)

    def _make(self, footage: Footage) -> Maps:
        speed = footage.changes.held(_sustained(_residual_speed(footage)))
        speed = footage.changes.settled(faded(footage, speed, _SMOOTHING_MS, _FORGOTTEN_MS))
        speed[speed.max(axis=(1, 2)) < _STILL_SPEED] = 0
        speed = np.maximum(speed - _NOISE_SPEED, 0)
        return Maps(footage.frames, speed, {"skewness": _skewness(speed)})


def _residual_speed(footage: Footage) -> np.ndarray:
    """Return each cell's speed less the camera's at each change, in picture widths a second."""
    flow, changes = footage.flow, footage.changes
    cells = np.abs((flow.total - flow.camera).view(np.complex64)[..., 0])
    cells = np.where(flow.seen_before & flow.textured, cells, 0)[changes.positions]
    return cells * (1000 / footage.shape[1] / changes.intervals_ms)[:, None, None]


def _sustained(speed: np.ndarray) -> np.ndarray:
    """Cap speeds by the fastest just before or after: a thing that only appears has not moved."""
    peaks = np.pad(speed.max(axis=(1, 2)), 1)
    speed = np.minimum(speed, np.maximum(peaks[:-2], peaks[2:])[:, None, None])
    speed[speed.max(axis=(1, 2)) < _NOISE_SPEED] = 0
    return speed


def _skewness(maps: np.ndarray) -> np.ndarray:
    centred = (maps - maps.mean(axis=(1, 2), keepdims=True)).reshape(len(maps), -1)
    squares = centred * centred
    spread = squares.mean(axis=1, dtype=np.float64) ** 1.5
    return np.vecdot(squares, centred) / centred.shape[1] / np.where(spread > 0, spread, 1)
