"""The face map: a Gaussian on each face."""

from dataclasses import dataclass, replace

import numpy as np

from salfuse.features.areas import Areas
from salfuse.features.extractor import Extractor, Maps, Outlined
from salfuse.features.given import Masks, by_frame
from salfuse.features.members import Members
from salfuse.features.outlines import Outlines, boxes, gather
from salfuse.features.people.detectors import (
    CONFIDENCE,
    HITS_AT_EVEN_ODDS,
    LANDMARKS,
    MIDDLE,
    SIZE,
    Detector,
)
from salfuse.features.people.tracking import PRESENCE, landmarks, track
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source

SIGMA_FACES = 0.13
"""In widths and heights of the face."""
SIGMA_FLOOR = 0.018
"""Gaze scatters even around a tiny face: this fraction of the picture's longer side."""


class Faces(Outlined):
    """Marks an extractor whose maps `draw_faces` makes."""

    def members(self, maps: Maps, outlines: Outlines) -> Members:
        tracks = maps.scalars["tracks"][np.arange(len(maps.frames)).repeat(np.diff(outlines.sets))]
        if not tracks.size:
            return Members.filling(outlines)
        apart = np.linalg.norm(tracks[..., MIDDLE] - outlines.middles[:, None], axis=2)
        nearest = np.where(tracks[..., PRESENCE] > 0, apart, np.inf).argmin(axis=1)
        places, sigmas, masses = _targets(tracks[np.arange(len(tracks)), nearest])
        return Members(outlines, masses, np.hstack([places, sigmas]))


@dataclass(frozen=True)
class DetectedFaces(Faces):
    """Its scalar `tracks` is (maps, most faces, columns): the rows of `track`, padded with 0."""

    detector: Detector

    @property
    def key(self) -> str:
        return f"face 5 {self.detector.key}"

    def __call__(self, footage: Footage) -> Maps:
        return draw_faces(footage.frames, track(footage, self.detector.load()), footage.shape)


@dataclass(frozen=True, eq=False)
class GivenFaces(Faces):
    """The user's boxes: x, y, width and height in pixels of the frame, sorted by `frames`."""

    frames: np.ndarray
    boxes: np.ndarray
    key = None

    def __call__(self, footage: Footage) -> Maps:
        faces = given_rows(footage.source, self.boxes)
        frames = np.arange(footage.start, footage.stop)
        return draw_faces(frames, by_frame(footage, self.frames, faces), footage.shape)


@dataclass(frozen=True, eq=False)
class OutlinedBy(Faces):
    """Faces, with a map for every frame, that are outlined by `areas`."""

    drawn: Extractor
    areas: Areas
    key = None

    def __call__(self, footage: Footage) -> Maps:
        maps = self.drawn(footage)
        return replace(maps, outlines=self.areas.outlines(maps.frames))


@dataclass(frozen=True, eq=False)
class FaceMasks(Masks):
    """The user's masks of faces, taken as they are."""

    @property
    def key(self) -> str | None:
        return self.masks.key and f"face masks 2 {self.masks.key}"

    def __call__(self, footage: Footage) -> Maps:
        maps = self.masks(footage, outlined=True)
        return replace(maps, scalars={"confidence": _hits(np.ones(len(maps.frames)))})


def given_rows(source: Source, boxes: np.ndarray) -> np.ndarray:
    """Turn boxes in pixels into rows of `track`: sure faces, with all landmarks in the middle."""
    rects, faces = source.fractions(boxes), np.ones((len(boxes), PRESENCE + 1))
    faces[:, MIDDLE] = rects[:, :2] + rects[:, 2:] / 2
    faces[:, SIZE], faces[:, LANDMARKS] = rects[:, 2:], 0
    return faces


def _hits(confidence: np.ndarray) -> np.ndarray:
    """Marat's fusion expects confidence on the scale of Viola-Jones: a number of hits."""
    return HITS_AT_EVEN_ODDS * confidence / np.maximum(1 - confidence, 0.05)


def draw_faces(frames: np.ndarray, faces: list[np.ndarray], shape: tuple[int, int]) -> Maps:
    """Draw and outline the faces of each frame: rows of `track`, whether found or given."""
    counts = np.array([len(found) for found in faces])
    tracks = padded(np.concatenate(faces), counts)
    values, confidence = gaussians(*_targets(tracks), shape), tracks[..., CONFIDENCE]
    scalars = {"confidence": _hits(confidence).sum(axis=1) / np.maximum(counts, 1)}
    owners, shown = showing(tracks)
    outlines = gather(len(faces), [(owners, boxes(face_rects(shown)))])
    return Maps(frames, values, scalars | {"tracks": tracks}, outlines)


def _targets(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the place, the sigmas and the mass of each face's Gaussian."""
    # People look between the eyes and the mouth, which is not the middle of the box.
    places, sizes = faces[..., MIDDLE] + landmarks(faces).mean(axis=-2), faces[..., SIZE]
    # Larger faces draw more gaze, and doubtful detections should draw little.
    return places, SIGMA_FACES * sizes, faces[..., CONFIDENCE] ** 3 * sizes.prod(axis=-1)


def padded(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Deal `counts` rows to each map: (maps, the most rows, columns), filled up with 0."""
    dealt = np.zeros((len(counts), counts.max(), rows.shape[1]))
    dealt[np.arange(counts.max()) < counts[:, None]] = rows
    return dealt


def present(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all faces, however faint, after the number of the map that has each."""
    there = tracks[..., PRESENCE] > 0
    return np.nonzero(there)[0], tracks[there]


def is_shown(faces: np.ndarray) -> np.ndarray:
    """Whether each face is more there than not, and so has an outline."""
    return faces[..., PRESENCE] > 0.5


def showing(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the faces that are shown, after the number of the map that has each."""
    shown = is_shown(tracks)
    return np.nonzero(shown)[0], tracks[shown]


def face_rects(faces: np.ndarray) -> np.ndarray:
    return np.hstack([faces[:, MIDDLE] - faces[:, SIZE] / 2, faces[:, SIZE]])


def gaussians(
    places: np.ndarray, sigmas: np.ndarray, masses: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Add up each map's Gaussians. Places and sigmas are (maps, Gaussians, xy), in fractions."""

    def profile(axis: int, cells: int) -> np.ndarray:
        sigma = np.hypot(sigmas[..., [axis]] * cells, max(SIGMA_FLOOR * max(shape), 0.4))
        squares = ((np.arange(cells) + 0.5 - cells * places[..., [axis]]) / sigma) ** 2
        return np.where(squares < 25, np.exp(-0.5 * np.minimum(squares, 25)) / sigma, 0)

    down = profile(1, shape[0]) * masses[..., None]
    return (down.mT @ profile(0, shape[1])).astype(np.float32)
