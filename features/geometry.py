"""Rectangles and the sizes that frames are analysed at."""

from typing import NamedTuple


class Rect(NamedTuple):
    """A rectangle from its top left corner."""

    x: float
    y: float
    width: float
    height: float


def fit_shape(width: float, height: float, long_side: int) -> tuple[int, int]:
    """Return (rows, columns) of nearly square cells, `long_side` of them along the longer side.

    >>> fit_shape(1920, 1080, 64), fit_shape(1080, 1920, 64)
    ((36, 64), (64, 36))
    """
    scale = long_side / max(width, height)
    # Optical flow needs a few cells, however narrow the picture.
    return max(8, round(height * scale)), max(8, round(width * scale))
