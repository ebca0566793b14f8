"""How each face's mouth moves from one picture to the next."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from salfuse.features.extractor import Derived, Extractor, Maps
from salfuse.features.people.detectors import LANDMARKS, MIDDLE, SIZE
from salfuse.features.people.faces import is_shown
from salfuse.features.people.tracking import landmarks, tilts
from salfuse.features.video.flow import positions, sampled
from salfuse.features.video.footage import Footage

OPENING, MOUTH_CHANGE, UPPER_CHANGE = range(3)
"""The lower lip's speed away from the upper, in pixels of the crop. Then the change that flow does
not explain, as when teeth appear, in the mouth and in the upper face, as shares of the face's
brightness. All are for a step of `_STEP_MS`."""
_STEP_MS, _STEP_POWER = 40, 0.5
"""Lips turn round within a long step, so it shows less than its share of their motion."""
_SHORTEST_STEP_MS, _LONGEST_STEP_MS = 25, 170
_CROP_PX, _CROP_MOUTH, _CROP_EYES_TO_MOUTH = 48, (23.5, 29.5), 22
_USUAL_EYES_TO_MOUTH = 0.37
"""In heights of the face. Landmarks alone would zoom in on a face that looks down."""
_UPRIGHT = np.array([[-0.19, -0.19], [0.19, -0.19], [-0.15, 0.21], [0.15, 0.21]])
"""The landmarks of a given face, which has none, in sides of its box."""
_PLACES = [(0, 0), *((down, across) for down in (-3, 3) for across in (-10, 0, 10))]
"""Its mouth is sought so far from there, as boxes differ and a head may be turned aside."""
_UPPER_FACE, _MID_FACE = np.s_[12:22, 12:36], np.s_[16:40, 16:32]
_LEAST_FACE_PX, _MOST_FACES = 16, 12
_CROP_GRID = positions((_CROP_PX, _CROP_PX))


def _means(rows: range, columns: range) -> np.ndarray:
    """Return (places, pixels): the weights that average a part of the mouth in each place."""
    weights = np.zeros((_CROP_PX, _CROP_PX), np.float32)
    weights[np.ix_(rows, columns)] = 1 / len(rows) / len(columns)
    return np.array([np.roll(weights, place, axis=(0, 1)).ravel() for place in _PLACES])


_LIPS_APART = _means(range(31, 38), range(19, 29)) - _means(range(23, 29), range(19, 29))
_MOUTH = _means(range(26, 36), range(18, 30))


@dataclass(frozen=True, eq=False)
class LipMotion(Derived):
    """Draws nothing. Its scalar `lips` is (maps, most faces, places, 3), for the source's `tracks`.

    It is NaN for a face that is too small to read, and for a picture that has no other near it.
    """

    sources: tuple[Extractor]
    faces_key: str
    method = "lips 4"

    @classmethod
    def of(cls, faces: Extractor) -> "LipMotion":
        """The user's faces are quickly drawn and have no key, but their lips need the video."""
        return cls((faces,), faces.key or hashlib.sha256(pickle.dumps(faces)).hexdigest())

    @property
    def key(self) -> str:
        return f"{self.method} of {self.faces_key}"

    def derive(self, footage: Footage, maps: Sequence[Maps]) -> Maps:
        frames, tracks = maps[0].frames, maps[0].scalars["tracks"]
        lips = np.full((*tracks.shape[:2], len(_PLACES), 3), np.nan, np.float32)
        if tracks.size and not footage.source.is_still:
            search, pictures = _flow_search(), footage.sharp_gray
            heights_px = is_shown(tracks) * tracks[..., SIZE][..., 1] * pictures.shape[1]
            largest = np.argsort(-heights_px, axis=1, kind="stable")[:, :_MOST_FACES]
            for row, position in enumerate(np.searchsorted(footage.frames, frames, "right") - 1):
                before, after, step_ms = _step(footage, position)
                for slot in largest[row] if step_ms <= _LONGEST_STEP_MS else ():
                    if heights_px[row, slot] >= _LEAST_FACE_PX:
                        pair = pictures[before], pictures[after]
                        scale = (_STEP_MS / step_ms) ** _STEP_POWER
                        lips[row, slot] = scale * _motion(pair, tracks[row, slot], search)
        return Maps(frames, np.zeros((len(frames), 1, 1), np.float32), {"lips": lips})


def _flow_search() -> cv2.DISOpticalFlow:
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchSize(8)
    search.setPatchStride(4)
    search.setGradientDescentIterations(8)
    return search


def _step(footage: Footage, position: int) -> tuple[int, int, float]:
    """Return the two pictures whose difference stands for a frame, and the time between them."""
    changes, times_ms = footage.changes, footage.times_ms
    if (change := changes.rows[position]) < 0:
        return position, position, np.inf
    after = changes.positions[change]
    first = next(shot.start for shot in footage.shots if after in shot)
    before = np.searchsorted(times_ms, times_ms[after] - _SHORTEST_STEP_MS, side="right") - 1
    before = max(before, first)
    return int(before), after, max(changes.intervals_ms[change], times_ms[after] - times_ms[before])


def _crops(pictures: Sequence[np.ndarray], face: np.ndarray) -> list[np.ndarray]:
    """Cut the same upright square around a face's mouth from two pictures."""
    size_px = pictures[0].shape[::-1]
    eyes, mouth = ((face[MIDDLE] + landmarks(face)) * size_px).reshape(2, 2, 2).mean(axis=1)
    usual_px = _USUAL_EYES_TO_MOUTH * face[SIZE][1] * size_px[1]
    scale = (np.linalg.norm(mouth - eyes) + usual_px) / 2 / _CROP_EYES_TO_MOUTH
    # A large face is sampled finely and then averaged, or its texture would flicker.
    fine, tilt = int(scale + 0.75) or 1, tilts(face, size_px)
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]) * scale / fine
    origin = mouth - 0.5 - turn @ (np.add(_CROP_MOUTH, 0.5) * fine - 0.5)
    transform, flags = np.column_stack([turn, origin]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = (
        cv2.warpAffine(each, transform, (fine * _CROP_PX,) * 2, None, flags, cv2.BORDER_REPLICATE)
        for each in pictures
    )
    return [cv2.resize(each, (_CROP_PX,) * 2, interpolation=cv2.INTER_AREA) for each in large]


def _motion(
    pictures: Sequence[np.ndarray], face: np.ndarray, search: cv2.DISOpticalFlow
) -> np.ndarray:
    """Return (places, 3) or, for a face with landmarks, (1, 3)."""
    places = slice(1 if face[LANDMARKS].any() else None)
    if not face[LANDMARKS].any():
        face = np.append(face[: LANDMARKS.start], _UPRIGHT * face[SIZE])
    before, after = _crops(pictures, face)
    flow = search.calc(before, after, None)  # type: ignore[call-overload]
    unexplained = abs(sampled(after.astype(np.float32), _CROP_GRID + flow) - before)
    unexplained /= after[_MID_FACE].mean() + 1
    opening = _LIPS_APART[places] @ flow[..., 1].ravel()
    change = _MOUTH[places] @ unexplained.ravel()
    return np.column_stack([opening, change, np.full(len(change), unexplained[_UPPER_FACE].mean())])
