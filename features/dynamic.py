"""The dynamic map: how fast things move against the background."""

import numpy as np

from features.extractor import Maps
from features.footage import Footage

_NOISE_SPEED = 0.002
"""In picture widths a second. Slower motion cannot be told from compression noise."""


class Dynamic:
    """Speed after camera-motion compensation, as the median of a frame and the four before it."""

    key = "dynamic 2"

    def __call__(self, footage: Footage) -> Maps:
        speed = _residual_speed(footage)
        for shot in footage.shots:
            speed[shot.start : shot.stop] = _median_of_five(speed[shot.start : shot.stop])
        speed[speed.max(axis=(1, 2)) < 5 * _NOISE_SPEED] = 0
        speed = np.maximum(speed - _NOISE_SPEED, 0)
        return Maps(footage.frames, speed, {"skewness": _skewness(speed)})


def _residual_speed(footage: Footage) -> np.ndarray:
    """Return each cell's speed less the camera's, in picture widths a second."""
    flow, columns = footage.flow, footage.shape[1]
    speed = np.abs((flow.total - flow.camera).view(np.complex64)[..., 0]) * (
        flow.seen_before & flow.textured
    )
    speed[1:] *= (1000 / columns / np.diff(footage.times_ms)).astype(np.float32)[:, None, None]
    for shot in footage.shots:
        speed[shot.start] = speed[min(shot.start + 1, shot.stop - 1)]
    return speed


def _median_of_five(values: np.ndarray) -> np.ndarray:
    """The first four frames of a shot, which have too few before them, share the fifth's."""
    if len(values) < 5:
        return np.median(values, axis=0)
    a, b, c, d, e = (values[lag : len(values) - 4 + lag] for lag in range(5))
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    median = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))
    return median[np.maximum(np.arange(len(values)) - 4, 0)]


def _skewness(maps: np.ndarray) -> np.ndarray:
    centred = (maps - maps.mean(axis=(1, 2), keepdims=True)).reshape(len(maps), -1)
    squares = centred * centred
    spread = squares.mean(axis=1, dtype=np.float64) ** 1.5
    return np.vecdot(squares, centred) / centred.shape[1] / np.where(spread > 0, spread, 1)
