"""An image as a stimulus: a video whose frames all show the same picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import av
import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.files import Stamp
from salfuse._utils.images import image_shape, read_image
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import MAX_SIDE_PX, Orientation, Video, darkest_edge

STILL_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
STILL_FPS = 25.0
"""Gaze on a still is taken this often: once in each of the default bins."""
_GLANCE_PX = 128


@dataclass(frozen=True, eq=False)
class Still(Video):
    """Its frames only divide up the time, so its maps are computed from the first alone."""

    def showing(self, wanted: list[int], rough: bool) -> Iterator[av.VideoFrame]:
        pixels = read_image(self.path, (self.height, self.width))
        return repeat(av.VideoFrame.from_ndarray(pixels, format="rgb24"), len(wanted))


def is_image(name: str) -> bool:
    return name.lower().endswith(STILL_SUFFIXES)


def open_still(path: Path, duration_ms: float, fps: float = STILL_FPS) -> Still:
    """Read an image's upright size. The last frame takes up what `fps` leaves of the duration."""
    stamp = Stamp.of(path)
    height, width = image_shape(path)
    if max(width, height) > MAX_SIDE_PX:
        raise InputError(
            f"{path} is {width}x{height}; the limit is {MAX_SIDE_PX} pixels a side. Scale it down."
        )
    glance = read_image(path, fit_shape(width, height, _GLANCE_PX))
    return Still(
        path=path,
        width=width,
        height=height,
        times_ms=np.arange(max(1, round(duration_ms * fps / 1000))) * 1000 / fps,
        duration_ms=duration_ms,
        offset_ms=0.0,
        orientation=Orientation(False, False, False),
        ticks=None,
        keyframes=np.zeros(1, int),
        in_decode_order=False,
        darkest_edge=darkest_edge(glance.mean(axis=2)),
        stamp=stamp,
    )
