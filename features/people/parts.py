"""Eyes and mouths, and what is left of a face or a person without their parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from salfuse.features.extractor import Derived, Extractor, Maps, Outlined
from salfuse.features.members import Members
from salfuse.features.outlines import Outlines, boxes, gather
from salfuse.features.people.detectors import MIDDLE
from salfuse.features.people.faces import SIGMA_FLOOR, face_rects, gaussians, padded, showing
from salfuse.features.people.tracking import landmarks, tilts
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source

SIGMA_PARTS = 0.1
"""In widths and heights of the eyes' or the mouth's outline."""
_BOXES = {"eyes": (slice(2), 0.8, 0.8), "mouth": (slice(2, 4), 0.5, 0.7)}
"""A box's two landmarks; how much wider it is than they are apart; and its height. Both lengths are
in distances from the eyes to the mouth, which stay when the head turns aside."""


class _Peaked(Outlined):
    """Marks an extractor whose maps have a Gaussian on each outline."""

    def members(self, maps: Maps, outlines: Outlines) -> Members:
        gaussians = np.hstack([outlines.middles, SIGMA_PARTS * outlines.sizes])
        return Members.filling(outlines)._replace(gaussians=gaussians)


@dataclass(frozen=True, eq=False)
class FacePart(Derived, _Peaked):
    """The `eyes` or `mouth` of detected faces. A second source keeps those within its outlines."""

    sources: tuple[Extractor, ...]
    name: str

    @property
    def method(self) -> str:
        return f"{self.name} 3"

    def derive(self, footage: Footage, maps: Sequence[Maps]) -> Maps:
        frames, (detected, *given) = _changes(footage, maps), maps
        owners, faces = showing(detected.scalars["tracks"][detected.rows(frames)])
        for each in given:
            places = faces[:, MIDDLE] + landmarks(faces).mean(axis=1)
            kept = _outlines(each).inside(each.rows(frames)[owners], *places.T)
            owners, faces = owners[kept], faces[kept]
        size_px = footage.source.picture[2:]
        rects, angles_deg = part_boxes(faces, self.name, size_px)
        shapes = boxes(rects, angles_deg, size_px[0] / size_px[1])
        return _peaked(frames, gather(len(frames), [(owners, shapes)]), footage.shape)


@dataclass(frozen=True, eq=False)
class GivenPart(Derived, _Peaked):
    """The user's eyes or mouths, drawn as detected ones are."""

    sources: tuple[Extractor]
    method = "part 3"

    def derive(self, footage: Footage, maps: Sequence[Maps]) -> Maps:
        return _peaked(maps[0].frames, _outlines(maps[0]), footage.shape)


@dataclass(frozen=True, eq=False)
class Rest(Derived, Outlined):
    """The first source without the others. Its outlines are the first's, with theirs as holes."""

    sources: tuple[Extractor, ...]
    is_face: bool
    """A face's map has a peak, so its rest is drawn from its outline instead."""

    @property
    def method(self) -> str:
        return f"rest 1 {self.is_face}"

    def derive(self, footage: Footage, maps: Sequence[Maps]) -> Maps:
        frames, (whole, *holes) = _changes(footage, maps), maps
        values = _outlines(whole).covered(footage.shape) if self.is_face else whole.values
        values = values[whole.rows(frames)].astype(np.float32)
        for hole in holes:
            values *= 1 - _outlines(hole).covered(footage.shape)[hole.rows(frames)]
        sigma = SIGMA_FLOOR * max(footage.shape)
        return Maps(frames, np.array([cv2.GaussianBlur(each, (0, 0), sigma) for each in values]))


def part_boxes(
    faces: np.ndarray, name: str, size_px: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the boxes of tracked faces' `eyes` or `mouth`, in fractions, and their `angle_deg`."""
    points, (pair, wider, height) = faces[:, None, MIDDLE] + landmarks(faces), _BOXES[name]
    apart = np.linalg.norm((1, -1) @ points[:, pair] * size_px, axis=1)
    unit = np.linalg.norm((-0.5, -0.5, 0.5, 0.5) @ points * size_px, axis=1)
    sizes = np.column_stack([apart + wider * unit, height * unit]) / size_px
    rects = np.hstack([points[:, pair].mean(axis=1) - sizes / 2, sizes])
    return rects, np.degrees(tilts(faces, size_px))


def pixel_boxes(faces: np.ndarray, name: str, source: Source) -> np.ndarray:
    """Return the x, y, width, height and angle_deg of each `face`, `eyes` or `mouth` in a table."""
    corner, size_px = source.picture[:2], source.picture[2:]
    upright = face_rects(faces), np.zeros(len(faces))
    rects, angles_deg = upright if name == "face" else part_boxes(faces, name, size_px)
    return np.column_stack([rects * (*size_px, *size_px) + (*corner, 0, 0), angles_deg])


def eyes_to_mouth(
    eyes: Maps, mouth: Maps, frames: np.ndarray, size: tuple[float, float]
) -> np.ndarray:
    """Return (frames, most faces), padded with NaN: the way from each mouth to the nearest eyes."""

    def middles(maps: Maps) -> np.ndarray:
        outlines = _outlines(maps)
        low, high = np.split(padded(outlines.bounds, np.diff(outlines.sets)), 2, axis=2)
        return np.where(high > low, (low + high) / 2 * size, np.nan)[maps.rows(frames)]

    ways = np.linalg.norm(middles(mouth)[:, :, None] - middles(eyes)[:, None], axis=3)
    return np.fmin.reduce(ways, axis=2, initial=np.nan)


def _changes(footage: Footage, maps: Sequence[Maps]) -> np.ndarray:
    """Return the frames at which any of some maps is new."""
    return np.unique(np.concatenate([each.frames for each in maps]).clip(footage.start))


def _outlines(maps: Maps) -> Outlines:
    if maps.outlines is None:
        raise TypeError("These maps have no outlines.")
    return maps.outlines


def _peaked(frames: np.ndarray, outlines: Outlines, shape: tuple[int, int]) -> Maps:
    """Put a Gaussian on each outline, with the mass of its area."""
    # From the corners, because the bounds of a tilted box are much larger than it is.
    sets = list(map(outlines.polygons, range(len(frames))))
    shapes = [each for own in sets for each in own]
    moments = np.reshape([(each.mean(axis=0), 2 * each.std(axis=0)) for each in shapes], (-1, 4))
    middles, sizes = np.split(padded(moments, np.array(list(map(len, sets)))), 2, axis=2)
    values = gaussians(middles, SIGMA_PARTS * sizes, sizes.prod(axis=2), shape)
    return Maps(frames, values, outlines=outlines)
