"""Example frames: choosing one, and gathering its picture, its gaze and its weighted maps.

Workers that draw import this module, so it stays clear of pandas.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.workers import one_thread
from salfuse.analysis.weights.evidence import Evidence, locate
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import read_frames
from salfuse.maps.catalogue import is_facial
from salfuse.maps.components import ComponentMaps
from salfuse.maps.stack import Stack
from salfuse.study.dataset import Clip, Dataset

if TYPE_CHECKING:
    from salfuse.maps.plan import Plan

_WINDOW_MS = (400, 1000)
"""After gaze has left the centre, but so early that decoding costs little."""
_AT_WORK = 0.1
_FRAME_PX = 400


@dataclass(frozen=True, eq=False)
class ExampleFrame:
    """One frame with its gaze, and the maps that model it. Maps are (rows, columns)."""

    clip: str
    frame: int
    time_ms: float
    aspect: float
    """The picture's width over its height."""
    pixels: np.ndarray | None
    """RGB. None without a video, and in anonymous results."""
    gaze: np.ndarray
    """(points, 2), in fractions of the picture."""
    density: np.ndarray
    fitted: np.ndarray
    """The weighted sum of the maps, blurred like the gaze."""
    maps: dict[str, np.ndarray]
    weights: dict[str, float]


class LassoFits(NamedTuple):
    """A clip's weights, (frames, features), from the two fits, and the first one's quality."""

    with_faces: np.ndarray
    without_faces: np.ndarray
    explained: np.ndarray


@dataclass(frozen=True, eq=False)
class ExampleSource:
    """What it takes to show any frame of a run: its study, its maps and the Lasso's weights."""

    study: Dataset
    plan: Plan
    fits: dict[str, LassoFits]
    scatter_deg: float
    anonymous: bool

    def example(self, clip: str | None, frame: int | None, faces: bool) -> ExampleFrame:
        """Gather this frame or, without one, a telling frame of the clip or of the study."""
        clips = [each for each in self.study.clips if clip in (None, each.name)]
        shown, frame = self._telling(clips, faces) if frame is None else (clips[0], frame)
        weights = self._weights(shown, faces)
        if not 0 <= frame < shown.frames or np.isnan(weights[frame]).all():
            raise InputError(
                f"Clip {shown.name!r} has no weights in frame {frame}. Choose a frame from 0 to "
                f"{shown.frames - 1} that enough observers saw."
            )
        named = zip(self.plan.features, weights[frame].tolist(), strict=True)
        present = {name: weight for name, weight in named if np.isfinite(weight)}
        chunk = next(each for each in self.plan.chunks[shown.name] if frame < each.stop)
        grid, gaze = chunk.grid, self.study.gaze[shown.name].between(frame, frame + 1)
        analysis, now = self.study.settings.analysis, np.array([frame - chunk.start])
        with one_thread():
            source = ComponentMaps(Stack(chunk))
            (flat,) = source.stack.maps_at(now)
            if analysis.lasso != "paper":
                located = locate(gaze, grid, 1, self.study.observer_of_viewing, 1)[0]
                scattered = source.at(now, chunk.in_cells(self.scatter_deg))
                (flat,) = scattered.maps
                for index, shared_out in (
                    Evidence.of(scattered, located.points).divided_maps().items()
                ):
                    flat[index] = shared_out[0]
        maps = dict(zip(self.plan.features, grid.unflatten(flat), strict=True))
        fused = np.sum([weight * maps[name] for name, weight in present.items()], axis=0)
        cells = grid.cells(gaze.x, gaze.y)
        counts = np.bincount(cells[cells >= 0], minlength=grid.size)
        both = np.array([counts, *grid.flatten(fused[None])], np.float32)
        density, fitted = grid.unflatten(grid.blur(both))
        points = np.column_stack([gaze.x, gaze.y])
        return ExampleFrame(
            clip=shown.name,
            frame=frame,
            time_ms=float(shown.times_ms[frame]),
            aspect=float(shown.picture.width / shown.picture.height),
            pixels=None if self.anonymous else _pixels(shown, frame),
            # The points would otherwise follow the order of the real names.
            gaze=points[np.argsort(gaze.x)] if self.anonymous else points,
            density=density,
            fitted=fitted,
            maps={name: maps[name] for name in present},
            weights=present,
        )

    def _weights(self, clip: Clip, faces: bool) -> np.ndarray:
        fit = self.fits[clip.name]
        return fit.with_faces if faces else fit.without_faces

    def _telling(self, clips: list[Clip], faces: bool) -> tuple[Clip, int]:
        """Return an early frame in which many maps are at work and fit well."""
        columns, best = [is_facial(name, self.plan.own) for name in self.plan.features], []
        usual_pixels = np.median([clip.width * clip.height for clip in clips])
        for number, clip in enumerate(clips):
            fit, weights = self.fits[clip.name], self._weights(clip, faces)
            with_faces = (fit.with_faces[:, columns] >= _AT_WORK).any(axis=1)
            merits: list[Any] = [  # the first decides, and later ones break ties
                np.isfinite(fit.explained),
                with_faces if faces else ~with_faces,
                np.full(clip.frames, clip.video is not None),
                (clip.times_ms >= _WINDOW_MS[0]) & (clip.times_ms <= _WINDOW_MS[1]),
                np.full(clip.frames, clip.width * clip.height <= usual_pixels),
                np.nan_to_num(fit.explained) * (weights[:, :-1] >= _AT_WORK).sum(axis=1),
            ]
            frame = int(np.lexsort(merits[::-1])[-1])
            best.append(([float(each[frame]) for each in merits], number, frame))
        _, number, frame = max(best)
        return clips[number], frame


def _pixels(clip: Clip, frame: int) -> np.ndarray | None:
    if clip.video is None:
        return None
    shape = fit_shape(clip.picture.width, clip.picture.height, _FRAME_PX)
    (pixels,) = read_frames(clip.video, [clip.first_frame + frame], shape, clip.picture)
    return pixels
