"""A video with its predicted gaze as a heat map."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from salfuse._utils.read_ahead import read_ahead
from salfuse._utils.workers import Task, Workers
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import BT601, BT709, Planes, Scaler, Video, decode
from salfuse.io.map_file import MapFile
from salfuse.io.movie import write_movie
from salfuse.study.dataset import Clip

OVERLAY_ENDING = "-overlay.mp4"
_LONG_SIDE_PX, _FRAMES_AHEAD = 1280, 8
_LEVELS = np.arange(256, dtype=np.uint8)
_OPACITY = (190 * np.sqrt(_LEVELS / 255) * (_LEVELS / 40).clip(max=1)).astype(np.uint8)
_COLORS = cv2.applyColorMap(64 + _LEVELS // 4 * 3, cv2.COLORMAP_INFERNO).reshape(-1, 3)[:, ::-1]
HEAT = np.column_stack([_COLORS, _OPACITY])
"""The RGBA of a map's 256 levels."""


def _heat_yuv(red_share: float, blue_share: float) -> np.ndarray:
    """Return the heat's Y, U and V in the limited range, given the primaries' shares of luma."""
    red, green, blue = _COLORS.T / 255
    luma = red_share * red + (1 - red_share - blue_share) * green + blue_share * blue
    u, v = (blue - luma) / (1 - blue_share), (red - luma) / (1 - red_share)
    return np.rint([16 + 219 * luma, 128 + 112 * u, 128 + 112 * v]).astype(np.uint8)


_HEAT_YUV = {BT601: _heat_yuv(0.299, 0.114), BT709: _heat_yuv(0.2126, 0.0722)}
"""Painting in a video's own planes saves converting each frame there and back."""


def write_overlays(
    clips: Sequence[Clip], maps: Mapping[str, MapFile], folder: Path, workers: Workers
) -> None:
    tasks = []
    for clip in clips:
        if clip.video:
            path = folder / f"{clip.name}{OVERLAY_ENDING}"
            work = partial(_write_overlay, clip.video, maps[clip.name], path)
            tasks.append(Task(f"Clip {clip.name!r}", work, clip.frames))
    workers.run("Overlays", tasks)


def _write_overlay(video: Video, maps: MapFile, path: Path) -> None:
    shape = fit_shape(video.width, video.height, min(_LONG_SIDE_PX, max(video.width, video.height)))
    scaler = Scaler(video, (shape[0] - shape[0] % 2, shape[1] - shape[1] % 2), None, color=True)
    count = len(video.times_ms)
    decoded = map(scaler.planes, decode(video, range(count)))
    frames = read_ahead(lambda _: next(decoded), range(count), threads=1, ahead=_FRAMES_AHEAD)
    painted = (_painted(planes, maps.read(index)) for index, planes in enumerate(frames))
    rate = 1000 * count / video.duration_ms
    write_movie(path, painted, video.times_ms, rate, crf=26, preset="ultrafast")


def _painted(planes: Planes, density: np.ndarray) -> Planes:
    """Lay a map, scaled to its own peak, over a frame's Y, U and V."""
    # Colours are looked up at a middling size: smooth enough, and far cheaper than at full size.
    smooth = cv2.resize(density, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    levels = (np.maximum(smooth, 0) * (255 / (float(smooth.max()) or 1))).astype(np.intp)
    opacity, colours = _OPACITY.take(levels), _HEAT_YUV[planes.matrix].take(levels, axis=1)
    pairs = zip(planes.values, colours, strict=True)
    return Planes([_blended(*pair, opacity) for pair in pairs], planes.matrix)


def laid_over(frame: np.ndarray, rgba: np.ndarray) -> np.ndarray:
    """Stretch a small picture over an RGB frame."""
    return _blended(frame, rgba[..., :3], cv2.merge([rgba[..., 3]] * 3))


def _blended(frame: np.ndarray, colours: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    small = 255 - opacity, cv2.multiply(colours, opacity, scale=1 / 255)
    showing, glow = (cv2.resize(each, frame.shape[1::-1]) for each in small)
    return cv2.add(cv2.multiply(frame, showing, scale=1 / 255), glow)
