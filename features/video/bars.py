"""Finding black bars around the picture."""

import numpy as np

from salfuse.features.geometry import Rect
from salfuse.features.video.decoding import Video, read_frames
from salfuse.features.video.still import Still

_BLACK = 20
_SAMPLES = 16


def find_picture(video: Video, start: int = 0, stop: int | None = None) -> Rect:
    """Return the part of frames `start` to `stop - 1` that lies inside black bars.

    Bars are black in every sampled frame, come as a nearly equal pair, and end at a straight
    edge with a picture behind it that is mostly not black. Objects on a black background fail
    the last test, and keep their whole frame.
    """
    stop = len(video.times_ms) if stop is None else stop
    whole = Rect(0, 0, video.width, video.height)
    if start == 0 and video.darkest_edge > 1.5 * _BLACK:
        return whole
    brightest = np.zeros((video.height, video.width), np.uint8)
    lit_rows, lit_columns = np.zeros(video.height), np.zeros(video.width)
    for index in _samples(video, start, stop):
        frame = next(read_frames(video, [index], color=False))
        np.maximum(brightest, frame, out=brightest)
        lit = brightest > _BLACK
        rows, columns = _lit_span(lit.mean(axis=1)), _lit_span(lit.mean(axis=0))
        if rows == (0, video.height) and columns == (0, video.width):
            return whole
        np.maximum(lit_rows, (frame > _BLACK).sum(axis=1), out=lit_rows)
        np.maximum(lit_columns, (frame > _BLACK).sum(axis=0), out=lit_columns)
    top, bottom = _between_bars(lit_rows / video.width)
    left, right = _between_bars(lit_columns / video.height)
    # A single frame must fill most of each new edge, which a moving object does not.
    if top and lit_rows[[top + 2, bottom - 3]].min() < 0.5 * (right - left):
        top, bottom = 0, video.height
    if left and lit_columns[[left + 2, right - 3]].min() < 0.5 * (bottom - top):
        left, right = 0, video.width
    # Bars fit a picture to its frame; a small patch in the middle is a stimulus on black.
    if right - left < 0.6 * video.width and bottom - top < 0.6 * video.height:
        return whole
    return Rect(left, top, right - left, bottom - top)


def _samples(video: Video, start: int, stop: int) -> list[int]:
    """Spread frames over the clip, on keyframes where there are enough, as those decode at once."""
    if isinstance(video, Still):
        return [0]
    keys = video.keyframes[(video.keyframes >= start) & (video.keyframes < stop)]
    pool = keys if len(keys) >= 3 else np.linspace(start, stop - 1, 4).astype(int)
    return np.unique(pool[np.linspace(0, len(pool) - 1, _SAMPLES).astype(int)]).tolist()


def _lit_span(lit_share: np.ndarray) -> tuple[int, int]:
    lit = np.flatnonzero(lit_share > 0.002)
    return (int(lit[0]), int(lit[-1]) + 1) if len(lit) else (0, 0)


def _between_bars(lit_share: np.ndarray) -> tuple[int, int]:
    size = len(lit_share)
    first, stop = _lit_span(lit_share)
    thick = min(first, size - stop) >= max(2, 0.01 * size)
    paired = abs(first - (size - stop)) <= max(2, 0.03 * size)
    if not (thick and paired and stop - first >= max(8, 0.25 * size)):
        return 0, size
    # Compression spills a few specks into the bars; the picture starts where most is lit.
    solid = np.flatnonzero(lit_share > 0.5 * lit_share.max())
    inner = int(solid[0]), int(solid[-1]) + 1
    return (inner[0] if inner[0] - first <= 8 else first), (
        inner[1] if stop - inner[1] <= 8 else stop
    )
