"""Following faces between the frames in which they are looked for."""

from itertools import pairwise

import numpy as np

from features.faces.detectors import Search
from features.footage import Footage

_EVERY_NTH_STILL = 2
_PICTURE_PX = 320


def track(footage: Footage, search: Search) -> list[np.ndarray]:
    """Return each frame's faces: centre x, y, width, height (picture fractions) and confidence.

    Boxes ride on the optical flow and are steered to the next detection. A face that is found at
    only one end of an interval fades over it. Nothing is carried across a cut.
    """
    faces: list[np.ndarray] = []
    for shot in footage.shots:
        found = {
            at: _detect(footage.picture(at, _PICTURE_PX), search)
            for at in footage.stills(shot, _EVERY_NTH_STILL)
        }
        for first, last in pairwise(found):
            faces.extend(_bridge(footage, first, last, found[first], found[last])[:-1])
        last = max(found)
        faces.extend(_ride(footage, found[last], last, shot.stop - 1))
    return faces


def _detect(picture: np.ndarray, search: Search) -> np.ndarray:
    faces = search(picture)
    faces[:, :4] /= picture.shape[1::-1] * 2
    return faces


def _ride(footage: Footage, faces: np.ndarray, origin: int, target: int) -> np.ndarray:
    """Move faces with the flow, forwards or backwards; return (frames, faces, 5) from `origin`."""
    way = 1 if target >= origin else -1
    path = np.repeat(faces[None], abs(target - origin) + 1, axis=0)
    size = np.array(footage.shape[::-1])
    for step in range(1, len(path) if len(faces) else 0):
        centres = path[step - 1, :, :2]
        column, row = np.minimum(np.maximum(centres * size, 0), size - 1).astype(int).T
        flow = footage.flow.total[origin + way * step + (way < 0), row, column]
        path[step, :, :2] = centres - way * flow / size
    return path


def _bridge(
    footage: Footage, first: int, last: int, old: np.ndarray, new: np.ndarray
) -> np.ndarray:
    path = _ride(footage, old, first, last)
    ends = path[-1].copy()
    ends[:, 4] = 0
    sizes = np.maximum(ends[:, None, 2:4], new[:, 2:4])
    distance = np.linalg.norm((ends[:, None, :2] - new[:, :2]) / sizes, axis=2)
    unmatched = np.ones(len(new), bool)
    while distance.size and distance.min() < 1.5:
        one, other = np.unravel_index(distance.argmin(), distance.shape)
        ends[one], unmatched[other] = new[other], False
        distance[one], distance[:, other] = np.inf, np.inf
    progress = np.linspace(0, 1, len(path))[:, None]
    arrivals = _ride(footage, new[unmatched], last, first)[::-1]
    arrivals[..., 4] *= progress
    return np.concatenate([path + progress[..., None] * (ends - path[-1]), arrivals], axis=1)
