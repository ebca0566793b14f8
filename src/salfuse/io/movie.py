"""Writing videos that ordinary players open."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange

from salfuse.features.video.decoding import BT601, BT709, Planes

_TICK = Fraction(1, 90_000)


def write_movie(
    path: Path,
    frames: Iterable[np.ndarray | Planes],
    times_ms: Iterable[float] | None = None,
    rate: float = 25,
    crf: int = 20,
    preset: str = "veryfast",
) -> None:
    """Encode RGB frames, or Y, U and V planes, as H.264: at `times_ms`, or `rate` a second.

    Frames are encoded as they come. An odd last row or column is dropped, as the format requires.
    """
    times = (1000 * index / rate for index in count()) if times_ms is None else times_ms
    with av.open(str(path.absolute()), "w") as container:
        # With its macroblock tree, x264 writes other bytes each time on some processors.
        options = {"crf": str(crf), "preset": preset, "mbtree": "0"}
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        codec.thread_type = "FRAME"  # so that it encodes while the next frames are made
        codec.time_base = _TICK
        for pixels, time_ms in zip(frames, times, strict=False):
            frame = _frame(pixels)
            if not codec.is_open:
                codec.height, codec.width = frame.height, frame.width
                # Without these tags, a player guesses the colours from the movie's size.
                codec.colorspace = pixels.matrix if isinstance(pixels, Planes) else BT601
                codec.color_primaries = codec.color_trc = BT709
                codec.color_range = ColorRange.MPEG
            frame.pts, frame.time_base = round(time_ms / 1000 / _TICK), _TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _frame(pixels: np.ndarray | Planes) -> av.VideoFrame:
    if isinstance(pixels, Planes):
        joined = np.concatenate(pixels.values, axis=None).reshape(-1, pixels.values[0].shape[1])
        return av.VideoFrame.from_numpy_buffer(joined, "yuv420p")
    rows, columns = (side - side % 2 for side in pixels.shape[:2])
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[:rows, :columns]), "rgb24")
