"""Gaze drawn on frames, and the plot of scores against shift and lag."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from math import prod
from pathlib import Path

import cv2
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from PIL import Image, ImageColor, ImageDraw, ImageFont

from salfuse.features.areas import Areas
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import read_frames
from salfuse.io.movie import write_movie
from salfuse.quality.displacement import LAGS_MS, SHIFTS_DEG, Profile
from salfuse.study.dataset import Clip, Gaze
from salfuse.viz.colours import PALETTE, feature_looks
from salfuse.viz.style import WIDTH_IN, new_figure, tidy

OVERLAY_MS = 60_000
_OVERLAY_PX = 640
_STILLS = 4
_QUICK_PIXELS = 10**8
"""So many are decoded in a moment."""
_COLOURS = [tuple(255 * part for part in to_rgb(colour)) for colour in PALETTE[:6]]
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_Colour = tuple[float, ...]


def drawn_frames(
    clip: Clip, gaze: Gaze, areas: Mapping[str, Areas], frames: Sequence[int], long_side_px: int
) -> Iterator[np.ndarray]:
    """Yield whole frames with a dot for each viewing, the areas, and what is left out."""
    shape = fit_shape(clip.width, clip.height, long_side_px)
    scale = np.array([shape[1] / clip.width, shape[0] / clip.height])
    pictures: Iterator[np.ndarray] = (np.full((*shape, 3), 128, np.uint8) for _ in frames)
    if clip.video:
        pictures = read_frames(clip.video, [clip.first_frame + frame for frame in frames], shape)
    cropped = [] if clip.picture == (0, 0, clip.width, clip.height) else [clip.picture]
    radius = max(3, long_side_px // 110)
    shown, order = np.unique(frames, return_inverse=True)
    outlines = {name: area.outlines(shown) for name, area in areas.items()}
    looks = feature_looks(areas)
    corner, size = np.reshape(clip.picture, (2, 2)) * scale
    for frame, index, picture in zip(frames, order, pictures, strict=True):
        canvas = picture.copy()
        for x, y, width, height in (*cropped, *clip.excluded):
            corners = np.clip(np.rint([(x, y), (x + width, y + height)] * scale), -9, 9999)
            first, last = corners.astype(int).tolist()
            cv2.rectangle(canvas, first, last, _WHITE)
        points = gaze.between(frame, frame + 1)
        centres = (np.column_stack(clip.in_pixels(points)) * scale).astype(int).tolist()
        for centre, viewing in zip(centres, points.viewing, strict=True):
            colour = _COLOURS[viewing % len(_COLOURS)]
            for extra, fill in ((2, _BLACK), (1, _WHITE), (0, colour)):
                cv2.circle(canvas, centre, radius + extra, fill, cv2.FILLED, cv2.LINE_AA)
        for name, outline in outlines.items():
            for polygon in outline.polygons(index):
                _draw_area(canvas, corner + polygon * size, name, ImageColor.getrgb(looks[name][0]))
        yield canvas


def _draw_area(canvas: np.ndarray, polygon: np.ndarray, name: str, colour: _Colour) -> None:
    """Outline an area, with its name above its highest corner."""
    corners = np.rint(polygon.clip(-9999, 9999)).astype(np.int32)
    for ink, width in ((_WHITE, 3), (colour, 2)):
        cv2.polylines(canvas, [corners], True, ink, width, cv2.LINE_AA)
    label = _label(name, colour)[: len(canvas), : canvas.shape[1]]
    rows, columns, _ = label.shape
    x, y = corners[corners[:, 1].argmin()]
    x, y = np.clip(x, 0, canvas.shape[1] - columns), np.clip(y - rows, 0, len(canvas) - rows)
    canvas[y : y + rows, x : x + columns] = label


@lru_cache(maxsize=256)
def _label(name: str, colour: _Colour) -> np.ndarray:
    font = ImageFont.truetype(findfont("DejaVu Sans"), 11)
    label = Image.new("RGB", (int(font.getlength(name)) + 10, 14), _WHITE)
    draw = ImageDraw.Draw(label)
    draw.rectangle((0, 0, 3, 14), tuple(map(round, colour)))
    draw.text((7, 7), name, _BLACK, font, "lm")
    return np.asarray(label)


def still_frames(clip: Clip) -> list[int]:
    """Return the middles of a clip's quarters or, if those are slow to reach, of its opening's.

    A frame is decoded from the keyframe before it, so in a video with few of those, four stills can
    cost as much as the whole clip. Here they cost a quarter of it at most, or else a moment.
    """
    quarters = (np.arange(_STILLS) + 0.5) / _STILLS
    frames = (quarters * clip.frames).astype(int)
    if not clip.video:
        return frames.tolist()
    budget = max(clip.frames // 4, _QUICK_PIXELS // (clip.width * clip.height))
    keyframes = np.union1d(0, clip.video.keyframes) - clip.first_frame
    # A file without display times is decoded from one keyframe earlier still.
    back = 2 if clip.video.in_decode_order else 1
    starts = keyframes[np.maximum(np.searchsorted(keyframes, frames, side="right") - back, 0)]
    if np.sum(frames - np.maximum(starts, [0, *frames[:-1]])) > budget:
        frames = (quarters * budget).astype(int)
    return frames.tolist()


def _missed_frames(clip: Clip, areas: Mapping[str, Areas], chosen: list[int]) -> list[int]:
    """Return a frame from the middle of each area that the chosen frames lack."""
    added: list[int] = []
    for area in areas.values():
        showing = np.flatnonzero(area.outlines(np.arange(clip.frames)).showing)
        if len(showing) and not np.isin(showing, chosen + added).any():
            added.append(int(showing[len(showing) // 2]))
    return sorted(added[: 2 * _STILLS])


def write_stills(clip: Clip, gaze: Gaze, areas: Mapping[str, Areas], path: Path) -> None:
    """Write four frames of a clip side by side, and below them some with the areas they miss."""
    frames = still_frames(clip)
    frames += _missed_frames(clip, areas, frames)
    order = np.argsort(frames, kind="stable")
    keyframes = clip.video.keyframes - clip.first_frame if clip.video else np.zeros(0)
    # Each call seeks once, which spares decoding all that lies between two stills.
    runs = groupby(
        sorted(frames), key=lambda frame: np.searchsorted(keyframes, frame, side="right")
    )
    drawn = [tile for _, run in runs for tile in drawn_frames(clip, gaze, areas, list(run), 360)]
    tiles = []
    for frame, place in zip(frames, np.argsort(order), strict=True):
        tile = np.pad(drawn[place], ((0, 22), (0, 6), (0, 0)), constant_values=255)
        text, corner = f"{clip.times_ms[frame] / 1000:.2f} s", (1, len(tile) - 6)
        cv2.putText(tile, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, _BLACK, 1, cv2.LINE_AA)
        tiles.append(tile)
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % _STILLS)
    strip = np.vstack([np.hstack(tiles[i : i + _STILLS]) for i in range(0, len(tiles), _STILLS)])
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(strip).save(path, quality=82)


def overlay_cost(clip: Clip) -> int:
    """Return the pixels that an overlay of the clip decodes and draws."""
    pixels = clip.width * clip.height + prod(fit_shape(clip.width, clip.height, _OVERLAY_PX))
    return pixels * int(np.searchsorted(clip.times_ms, OVERLAY_MS))


def write_overlay(clip: Clip, gaze: Gaze, areas: Mapping[str, Areas], path: Path) -> None:
    frames = range(int(np.searchsorted(clip.times_ms, OVERLAY_MS)))
    path.parent.mkdir(exist_ok=True)
    rate = 1000 * clip.frames / clip.duration_ms
    drawn = drawn_frames(clip, gaze, areas, frames, _OVERLAY_PX)
    write_movie(path, drawn, clip.times_ms, rate, crf=28, preset="ultrafast")


def plot_profile(profile: Profile) -> Figure:
    figure = new_figure(WIDTH_IN, 3.6)
    shift, lag = figure.subplots(1, 2, gridspec_kw={"wspace": 0.08})
    half_width = SHIFTS_DEG[-1] + 0.25
    extent = (-half_width, half_width, half_width, -half_width)
    image = shift.imshow(profile.by_shift, extent=extent, cmap="magma")
    shift.plot(0, 0, "+", color=PALETTE[0], markersize=12, markeredgewidth=2)
    shift.set(xlabel="Gaze too far right (degrees)", ylabel="Gaze too low (degrees)")
    figure.colorbar(image, ax=shift).ax.set_title("NSS", fontsize=10)
    lag.axvline(0, color="0.7", linewidth=1)
    lag.plot(LAGS_MS, profile.by_lag, color=PALETTE[0])
    lag.set(xlabel="Gaze after its frame (ms)", ylabel="Fit (NSS)", xticks=LAGS_MS[::20])
    tidy(lag)
    return figure
