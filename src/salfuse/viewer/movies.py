"""The viewer's colours, and its overlays as a video."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, repeat
from pathlib import Path

import cv2
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageColor, ImageDraw, ImageFont

from salfuse._utils.files import portable_name
from salfuse._utils.workers import Task, Workers
from salfuse.features.areas import Areas
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import read_frames
from salfuse.fusion.grid import Grid, Points
from salfuse.io.movie import write_movie
from salfuse.maps.plan import map_name
from salfuse.maps.stack import Chunk, Stack
from salfuse.study.areas.read import study_areas
from salfuse.study.dataset import Clip, Gaze
from salfuse.viewer.replay import DIFFERENCE_LIMIT, TRAIL_MS, Layers, Prediction, Replay, stretches
from salfuse.viz.colours import PALETTE
from salfuse.viz.overlay import HEAT, laid_over

GROUP_COLOURS = (*PALETTE[:6], "#F0E442", PALETTE[6])
NO_GROUP = "#8a94a3"
_PANEL_PX, _MOVIE_PX, _LEGEND_PX = 1280, 1920, 36
_BACKDROP, _WHITE, _SHIFT = (58, 63, 71), (255, 255, 255), 4

FrameOverlay = tuple[np.ndarray | None, list[np.ndarray]]
"""A frame's map, and its outlines."""


def movie_name(clip: Clip) -> str:
    return f"movies/{portable_name(clip.name)}.mp4"


def write_movies(
    replay: Replay, clips: Sequence[Clip], by: str, layers: Layers, folder: Path, workers: Workers
) -> None:
    tasks, areas = [], study_areas(replay.study)
    for clip in clips:
        groups = replay.groupings.get(by, ["everyone"]), replay.groups(clip, by)
        drawn = {
            map_name(name): by_clip[clip.name]
            for name, by_clip in areas.items()
            if by_clip[clip.name].spans
        }
        chunks = replay.plan.chunks[clip.name] if replay.plan else []
        movie = _Movie(clip, replay.gaze(clip), *groups, Grid(*replay.grid(clip)), drawn, layers)
        path, prediction = folder / movie_name(clip), replay.prediction(clip)
        path.parent.mkdir(exist_ok=True)
        work = partial(movie.write, path, chunks, prediction, replay.anonymous)
        tasks.append(Task(f"Clip {clip.name!r}", work, clip.frames))
    workers.run("Movies", tasks)


@dataclass(frozen=True, eq=False)
class _Movie:
    clip: Clip
    gaze: Gaze
    names: list[str]
    groups: np.ndarray
    """Of each viewing."""
    grid: Grid
    drawn: dict[str, Areas]
    layers: Layers

    def write(
        self, path: Path, chunks: list[Chunk], prediction: Prediction | None, anonymous: bool
    ) -> None:
        clip = self.clip
        panels = [*range(len(self.names))] if self.layers.heat == "heat" else [None]
        rows = 1 if len(panels) < 4 else 2
        columns = -(-len(panels) // rows)
        shape = fit_shape(clip.width, clip.height, min(_PANEL_PX, _MOVIE_PX // columns))
        pictures: Iterable[np.ndarray] = repeat(np.full((*shape, 3), _BACKDROP, np.uint8))
        if clip.video and not anonymous:
            frames = range(clip.first_frame, clip.first_frame + clip.frames)
            pictures = read_frames(clip.video, frames, shape)
        legend = self._legend(shape[1] * columns)

        def paint(frame: int, picture: np.ndarray, overlay: FrameOverlay) -> np.ndarray:
            tiles = [self._panel(picture, frame, overlay, group) for group in panels]
            tiles += [np.zeros_like(picture)] * (rows * columns - len(tiles))
            lines = [np.hstack(tiles[n * columns : (n + 1) * columns]) for n in range(rows)]
            return np.vstack([*lines, legend])

        painted = map(paint, range(clip.frames), pictures, self._overlays(chunks, prediction))
        write_movie(path, painted, clip.times_ms, 1000 * clip.frames / clip.duration_ms)

    def _overlays(
        self, chunks: list[Chunk], prediction: Prediction | None
    ) -> Iterator[FrameOverlay]:
        if not chunks:
            yield from repeat((None, []))
        for chunk in chunks:
            for _, maps, outlines in stretches(Stack(chunk), prediction, self.drawn):
                yield from zip(maps.get(self.layers.map, repeat(None)), outlines, strict=False)

    def _panel(
        self, picture: np.ndarray, frame: int, overlay: FrameOverlay, group: int | None
    ) -> np.ndarray:
        canvas, (shown, polygons) = picture.copy(), overlay
        if self.layers.heat == "difference":  # its colours must not be taken for a group's
            canvas = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        corner, size = np.reshape(self.clip.picture, (2, 2)) * canvas.shape[1] / self.clip.width
        (left, top), (right, bottom) = np.rint([corner, corner + size]).astype(int)
        if (rgba := self._heat(frame, shown, group)) is not None:
            canvas[top:bottom, left:right] = laid_over(canvas[top:bottom, left:right], rgba)

        def placed(points: np.ndarray) -> np.ndarray:
            return np.rint((corner + points * size - 0.5) * 2**_SHIFT).astype(np.int32)

        if self.layers.areas:
            drawn = (area.outlines(np.array([frame])).polygons(0) for area in self.drawn.values())
            outlines = list(map(placed, chain(polygons, *drawn)))
            for ink, width in ((_BACKDROP, 3), (_WHITE, 1)):
                cv2.polylines(canvas, outlines, True, ink, width, cv2.LINE_AA, _SHIFT)
        if group is not None and len(self.names) > 1:  # a frame in the group's colour
            colour = ImageColor.getrgb(GROUP_COLOURS[group])
            cv2.rectangle(canvas, (0, 0), canvas.shape[1::-1], colour, 8)
        if not self.layers.gaze or self.layers.heat == "difference":  # dots would cover it
            return canvas
        times_ms = self.clip.times_ms
        start = int(np.searchsorted(times_ms, times_ms[frame] - TRAIL_MS))
        gaze = self.gaze.between(start, frame + 1)
        points, radius = placed(np.column_stack([gaze.x, gaze.y])), max(canvas.shape) // 180 + 1
        for viewing in np.sort(gaze.viewing[gaze.frame == frame - start]):
            if group in (None, member_of := self.groups[viewing]):
                trail = points[gaze.viewing == viewing]
                colour = ImageColor.getrgb(GROUP_COLOURS[member_of] if member_of >= 0 else NO_GROUP)
                cv2.polylines(canvas, [trail], False, colour, 1, cv2.LINE_AA, _SHIFT)
                for extra, fill in ((1, _WHITE), (0, colour)):
                    dot = trail[-1].tolist(), (radius + extra) << _SHIFT
                    cv2.circle(canvas, *dot, fill, cv2.FILLED, cv2.LINE_AA, _SHIFT)
        return canvas

    def _heat(self, frame: int, shown: np.ndarray | None, group: int | None) -> np.ndarray | None:
        """Colour a map. Groups share one scale, and a difference has the same in all frames."""
        if self.layers.heat:
            gaze = self.gaze.between(frame, frame + 1)
            groups, cells = self.groups[gaze.viewing], self.grid.cells(gaze.x, gaze.y)
            order = np.argsort(groups, kind="stable")[np.sum(groups < 0) :]
            points = Points.of(groups[order], cells[order], len(self.names))
            densities = self.grid.unflatten(self.grid.densities(points))
            if group is None:
                densities = densities[:2] if points.counts[:2].all() else np.zeros_like(densities)
            shown = densities[0] - densities[1] if group is None else densities[group]
            peak = densities.max() if group is not None else DIFFERENCE_LIMIT * self._agreement
        elif shown is None:
            return None
        else:
            peak = shown.max()
        smooth = cv2.resize(shown, None, fx=4, fy=4) * (255 / (float(peak) or 1))
        levels = np.abs(smooth).clip(max=255).astype(np.uint8)
        rgba = HEAT[levels]
        if self.layers.heat == "difference":
            first, second = map(ImageColor.getrgb, GROUP_COLOURS[:2])
            rgba[..., :3] = np.where(smooth[..., None] > 0, first, second)
        return rgba

    @cached_property
    def _agreement(self) -> float:
        """The peak of the heat map of a group that looks at one place."""
        middle = self.grid.cells(np.full(1, 0.5), np.full(1, 0.5))
        return float(self.grid.densities(Points.of(np.zeros(1, int), middle, 1)).max())

    def _legend(self, width: int) -> np.ndarray:
        strip = Image.new("RGB", (width, _LEGEND_PX), _WHITE)
        draw, font = ImageDraw.Draw(strip), ImageFont.truetype(findfont("DejaVu Sans"), 18)
        names = self.names
        if self.layers.heat == "difference":
            limit = f"{100 * DIFFERENCE_LIMIT:.0f}"
            names = [
                f"more of {names[0]}",
                f"more of {names[1]} (full colour: {limit} points more)",
            ]
        # The words shrink until all names fit.
        scale = min(1, width / (10 + sum(44 + font.getlength(name) for name in names)))
        font, left = font.font_variant(size=max(1, 18 * scale)), 0.0
        for name, colour in zip(names, GROUP_COLOURS, strict=False):
            draw.circle((left + 20 * scale, _LEGEND_PX / 2), 7 * scale, colour)
            draw.text((left + 34 * scale, _LEGEND_PX / 2), name, "black", font, "lm")
            left += 44 * scale + font.getlength(name)
        return np.asarray(strip)
