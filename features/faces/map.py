"""The face map: a Gaussian on each face."""

from dataclasses import dataclass, replace

import numpy as np

from features.extractor import Extractor, Maps
from features.faces.detectors import HITS_AT_EVEN_ODDS, Detector
from features.faces.tracks import track
from features.footage import Footage
from features.given import by_frame

SIGMA_FACES = 0.2
"""In widths and heights of the face."""
SIGMA_FLOOR = 0.012
"""Gaze scatters even around a tiny face: this fraction of the picture's longer side."""


@dataclass(frozen=True)
class DetectedFaces:
    detector: Detector

    @property
    def key(self) -> str:
        return f"face 1 {self.detector.key}"

    def __call__(self, footage: Footage) -> Maps:
        return _draw(footage.frames, track(footage, self.detector.load()), footage.shape)


@dataclass(frozen=True, eq=False)
class GivenFaces:
    """The user's boxes: x, y, width and height in pixels of the frame, sorted by `frames`."""

    frames: np.ndarray
    boxes: np.ndarray
    key = None

    def __call__(self, footage: Footage) -> Maps:
        boxes = footage.source.fractions(self.boxes)
        faces = np.column_stack(
            [boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:], np.ones(len(boxes))]
        )
        frames = np.arange(footage.start, footage.stop)
        return _draw(frames, by_frame(footage, self.frames, faces), footage.shape)


@dataclass(frozen=True, eq=False)
class FaceMasks:
    """The user's masks, taken as they are."""

    masks: Extractor

    @property
    def key(self) -> str | None:
        return self.masks.key and f"face masks {self.masks.key}"

    def __call__(self, footage: Footage) -> Maps:
        maps = self.masks(footage)
        return replace(maps, scalars={"confidence": _hits(np.ones(len(maps.frames)))})


def _hits(confidence: np.ndarray) -> np.ndarray:
    """Marat's fusion expects confidence on the scale of Viola-Jones: a number of hits."""
    return HITS_AT_EVEN_ODDS * confidence / np.maximum(1 - confidence, 0.05)


def _draw(frames: np.ndarray, faces: list[np.ndarray], shape: tuple[int, int]) -> Maps:
    counts = np.array([len(found) for found in faces])
    padded = np.zeros((len(faces), counts.max(), 5))
    padded[np.arange(counts.max()) < counts[:, None]] = np.concatenate(faces)
    x, y, width, height, confidence = padded.transpose(2, 0, 1)
    # Larger faces draw more gaze, and doubtful detections should draw little.
    mass = confidence**3 * np.sqrt(width * height)
    down = _profile(y, height, shape[0], max(shape)) * mass[..., None]
    values = (down.mT @ _profile(x, width, shape[1], max(shape))).astype(np.float32)
    mean_hits = _hits(confidence).sum(axis=1) / np.maximum(counts, 1)
    return Maps(frames, values, {"confidence": mean_hits})


def _profile(centre: np.ndarray, size: np.ndarray, cells: int, long_side: int) -> np.ndarray:
    sigma = np.hypot(SIGMA_FACES * size * cells, max(SIGMA_FLOOR * long_side, 0.4))[..., None]
    distance = (np.arange(cells) + 0.5 - cells * centre[..., None]) / sigma
    return np.exp(-0.5 * np.minimum(distance**2, 25)) / sigma * (np.abs(distance) < 5)
