"""Small grey frames, averaged straight from the decoder's luma plane.

FFmpeg's scaler begins along the rows of the large frame. Mixing whole rows first, and then the
rows of the transposed result, vectorises better: it takes a third of the time.
"""

from functools import lru_cache
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from salfuse._utils.compiled import compiled
from salfuse.features.geometry import Rect
from salfuse.features.video.decoding import Scaler, Video

_WEIGHT_SUM = 256
"""Of the rows that make one, so that their total fits in 16 bits."""
_FULL_RANGE, _LIMITED_RANGE = (0, 255), (16, 235)
_WITH_LUMA_BYTES = {f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444)}


class LumaScaler(Scaler):
    """A `Scaler` to grey that is quick on the usual video: 8 bits, stored from the top down."""

    def __init__(self, video: Video, shape: tuple[int, int], picture: Rect) -> None:
        super().__init__(video, shape, picture, color=False)

    def _scaled(self, frame: av.VideoFrame, pixel_format: str) -> np.ndarray:
        luma: Any = frame.planes[0]
        if frame.format.name not in _WITH_LUMA_BYTES or luma.line_size < 0:
            return super()._scaled(frame, pixel_format)
        (x, y, width, height), (rows, columns) = self._part, self._shape
        is_full = frame.color_range == ColorRange.JPEG or "yuvj" in frame.format.name
        levels = _FULL_RANGE if is_full else _LIMITED_RANGE
        padded = np.frombuffer(luma, np.uint8).reshape(frame.height, -1)
        short = _mix_rows(padded, *_box_filter(frame.height, y, height, rows), *_FULL_RANGE)
        across = _box_filter(frame.width, x, width, columns)
        return cv2.transpose(_mix_rows(cv2.transpose(short), *across, *levels))


@lru_cache(maxsize=16)
def _box_filter(size: int, start: float, length: float, count: int) -> tuple[np.ndarray, ...]:
    """Return the rows that each of `count` new ones is made from, and their whole-number weights.

    `start` and `length` are fractions of `size`. A box is at least a row wide, so that enlarging
    interpolates linearly.
    """
    first, stop = round(start * size), round((start + length) * size)
    step = (stop - first) / count
    middles, width = first + (np.arange(count)[:, None] + 0.5) * step, max(step, 1)
    low, high = (np.clip(middles + way * width / 2, first, stop) for way in (-1, 1))
    edges = low.astype(int) + np.arange(int(width) + 3)
    weights = np.diff(np.rint(_WEIGHT_SUM * np.clip((edges - low) / (high - low), 0, 1)))
    made, taps = np.nonzero(weights)
    starts = np.searchsorted(made, np.arange(count + 1))
    return starts, edges[made, taps], weights[made, taps].astype(np.uint16)


@compiled
def _mix_rows(
    image: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    black: int,
    white: int,
) -> np.ndarray:
    """Multiply by a sparse matrix, and stretch the levels from `black` to `white` to 0 to 255."""
    columns = image.shape[1]
    mixed, total = np.empty((len(starts) - 1, columns), np.uint8), np.empty(columns, np.uint16)
    gain = np.float32(255 / (white - black) / _WEIGHT_SUM)
    offset = np.float32(0.5 - 255 * black / (white - black))
    for made in range(len(mixed)):
        for column in range(columns):
            total[column] = 0
        for entry in range(starts[made], starts[made + 1]):
            row, weight = image[rows[entry]], weights[entry]
            for column in range(columns):
                total[column] += weight * row[column]
        row = mixed[made]
        for column in range(columns):
            row[column] = min(max(np.int32(gain * np.float32(total[column]) + offset), 0), 255)
    return mixed
