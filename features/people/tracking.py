"""Faces in every frame, from a detector's search of a few stills a second."""

from itertools import pairwise

import cv2
import numpy as np

from salfuse.features.people.detectors import CONFIDENCE, LANDMARKS, MIDDLE, SIZE, Search
from salfuse.features.video.footage import Footage

PRESENCE = CONFIDENCE + 1
"""A tracked face has a detector's columns, in fractions of the picture, and how far it is there."""
_SURE, _LIKELY, _EXPECTED = 0.85, 0.8, 0.6
"""The confidence that needs no closer look; that a closer look needs; and that it needs where the
still before or after has a face."""
_GLANCE_PX, _CLOSE_PX, _CLOSE_FACE_PX = 224, 96, 48
_SMALL_PX, _BLUR_ALLOWANCE = 24, 0.07
"""A lower face always gets a closer look, in which it is blurred and so needs less confidence."""
_MOST_LOOKS, _SEARCH_EVERY = 12, 4
_UPRIGHT, _TURNED, _MOST_TURNS = np.radians(15), np.radians(10), 2
"""A detector underrates any more tilt, so the picture is turned until the face is upright."""
SAME_PLACE, _SAME_TRACK = 0.5, 1.5
"""Distances in sizes of the face."""


def track(footage: Footage, search: Search) -> list[np.ndarray]:
    """Return each frame's faces, one row each.

    Boxes ride on the optical flow and are steered to the next detection. A face that is found at
    only one end of an interval fades over it. Nothing is carried across a cut.
    """
    faces: list[np.ndarray] = []
    for shot in footage.shots:
        stills = sorted({*footage.stills(shot), shot[-1]})
        plain = {at: _detect(footage, at, shot, search) for at in stills}
        found = dict(plain)
        for way in (stills, stills[::-1]):
            for origin, at in pairwise(way):
                # A face is followed through the glances, but only from the last search that saw it.
                known = found if _is_glance(footage, origin, shot) else plain
                expected = _ride(footage, known[origin], origin, at)[-1]
                found[at] = _add(found[at], expected, footage.picture(at), search, _EXPECTED)
        for first, last in pairwise(stills):
            faces.extend(_bridge(footage, first, last, found[first], found[last])[:-1])
        faces.append(found[shot[-1]])
    return faces


def _is_glance(footage: Footage, at: int, shot: range) -> bool:
    """Most stills get only a glance: their small faces are found from their neighbours'."""
    return footage.still_numbers[at] % _SEARCH_EVERY > 0 and at not in (shot[0], shot[-1])


def _detect(footage: Footage, at: int, shot: range, search: Search) -> np.ndarray:
    picture = footage.picture(at)
    searched = footage.picture(at, _GLANCE_PX) if _is_glance(footage, at, shot) else picture
    faces = _in_fractions(search(searched), searched)
    faces = faces[np.argsort(-faces[:, CONFIDENCE], kind="stable")]
    sure = (faces[:, CONFIDENCE] >= _SURE) & (faces[:, SIZE][:, 1] * len(searched) >= _SMALL_PX)
    sure &= abs(_tilts(faces, picture)) < _UPRIGHT
    others = faces[~sure]
    faces = _add(faces[sure], others[:_MOST_LOOKS], picture, search, _LIKELY)
    crowd = others[_MOST_LOOKS:]
    return np.vstack([faces, crowd[crowd[:, CONFIDENCE] >= _LIKELY]])


def _in_fractions(faces: np.ndarray, picture: np.ndarray) -> np.ndarray:
    lengths = faces[:, :CONFIDENCE] / np.tile(picture.shape[1::-1], CONFIDENCE // 2)
    return np.column_stack([lengths, faces[:, CONFIDENCE], np.ones(len(faces))])


def _add(
    faces: np.ndarray, guesses: np.ndarray, picture: np.ndarray, search: Search, least: float
) -> np.ndarray:
    """Add the faces that a closer look finds at those guesses that are not yet among them."""
    for guess in guesses[:, None]:
        if (distances(guess, faces) < SAME_PLACE).any():
            continue
        best = seen = _look_closer(guess, faces, picture, search)
        for _ in range(_MOST_TURNS):
            if not (abs(np.sin(_tilts(seen, picture) - _tilts(guess, picture))) > _TURNED).any():
                break
            guess, seen = seen, _look_closer(seen, faces, picture, search)
            best = np.vstack([best, seen])
        allowance = _BLUR_ALLOWANCE * (best[:, SIZE][:, 1] * len(picture) < _SMALL_PX)
        faces = np.vstack([faces, _surest(best[best[:, CONFIDENCE] + allowance >= least])])
    return faces


def _surest(faces: np.ndarray) -> np.ndarray:
    return faces[np.argsort(-faces[:, CONFIDENCE])[:1]]


def landmarks(faces: np.ndarray) -> np.ndarray:
    """Return (..., 4, 2): the ways from each face's middle to its eyes and its mouth's corners."""
    return faces[..., LANDMARKS].reshape(*faces.shape[:-1], 4, 2)


def tilts(faces: np.ndarray, size_px: tuple[float, ...]) -> np.ndarray:
    """Return how far the line from the eyes to the mouth is turned clockwise, in radians."""
    across, down = ((-1, -1, 1, 1) @ landmarks(faces) * size_px).T
    return np.arctan2(-across, down)


def _tilts(faces: np.ndarray, picture: np.ndarray) -> np.ndarray:
    return tilts(faces, picture.shape[1::-1])


def _look_closer(
    guess: np.ndarray, known: np.ndarray, picture: np.ndarray, search: Search
) -> np.ndarray:
    """Search where one face may be, upright and at the easiest scale. Return it, if it is new."""
    size_px, (tilt,) = picture.shape[1::-1], _tilts(guess, picture)
    zoom, middle = _CLOSE_FACE_PX / (guess[0, SIZE] * size_px).max(), guess[0, MIDDLE] * size_px
    back = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]) / zoom
    # OpenCV counts from the middle of a pixel.
    transform = np.column_stack([back, middle - 0.5 - back.sum(axis=1) * (_CLOSE_PX - 1) / 2])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    faces = search(cv2.warpAffine(picture, transform, (_CLOSE_PX,) * 2, flags=flags))
    faces[:, MIDDLE] = (faces[:, MIDDLE] - _CLOSE_PX / 2) @ back.T + middle
    faces[:, SIZE] = np.sqrt(faces[:, SIZE] ** 2 @ back.T**2)
    faces[:, LANDMARKS] = (landmarks(faces) @ back.T).reshape(-1, 8)
    faces = _in_fractions(faces, picture)
    new = (distances(faces, known) >= SAME_PLACE).all(axis=1)
    return _surest(faces[new & (distances(faces, guess)[:, 0] < 2 * SAME_PLACE)])


def distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return (some, others), in sizes of the larger face of each pair."""
    sizes = np.maximum(some[:, None, SIZE], others[:, SIZE])
    return np.linalg.norm((some[:, None, MIDDLE] - others[:, MIDDLE]) / sizes, axis=2)


def nearest_pairs(distance: np.ndarray, within: float) -> list[tuple[int, int]]:
    """Match rows and columns one to one, the nearest first. This overwrites `distance`."""
    pairs = []
    while distance.size and distance.min() < within:
        pairs.append(pair := divmod(int(distance.argmin()), distance.shape[1]))
        distance[pair[0]], distance[:, pair[1]] = np.inf, np.inf
    return pairs


def _ride(footage: Footage, faces: np.ndarray, origin: int, target: int) -> np.ndarray:
    """Move faces with the flow, forwards or backwards; return them at each frame from `origin`."""
    way = 1 if target >= origin else -1
    path = np.repeat(faces[None], abs(target - origin) + 1, axis=0)
    size = np.array(footage.shape[::-1])
    for step in range(1, len(path) if len(faces) else 0):
        centres = path[step - 1, :, MIDDLE]
        column, row = np.minimum(np.maximum(centres * size, 0), size - 1).astype(int).T
        flow = footage.flow.total[origin + way * step + (way < 0), row, column]
        path[step, :, MIDDLE] = centres - way * flow / size
    return path


def _bridge(
    footage: Footage, first: int, last: int, old: np.ndarray, new: np.ndarray
) -> np.ndarray:
    path = _ride(footage, old, first, last)
    ends = path[-1].copy()
    ends[:, CONFIDENCE:] = 0
    unmatched = np.ones(len(new), bool)
    for one, other in nearest_pairs(distances(ends, new), _SAME_TRACK):
        ends[one], unmatched[other] = new[other], False
    progress = np.linspace(0, 1, len(path))[:, None]
    arrivals = _ride(footage, new[unmatched], last, first)[::-1]
    arrivals[..., CONFIDENCE:] *= progress[..., None]
    return np.concatenate([path + progress[..., None] * (ends - path[-1]), arrivals], axis=1)
