"""One id for each face through a shot, by its place, size and motion. Nobody is recognised."""

from typing import NamedTuple

import numpy as np

from salfuse.features.people.detectors import MIDDLE, SIZE
from salfuse.features.people.tracking import SAME_PLACE, distances, nearest_pairs

_RETURNS_WITHIN, _SIZE_RATIO = 1.0, 1.5
"""How far from where it is expected a face may come back, in its sizes, and how much larger."""
_MOMENT_MS, _LONGEST_GAP_MS = 1500, 15_000
"""How long a moving face may be lost, and one that was at rest inside the picture."""
_MOTION_MS, _RESTING_SPEED = 1000, 1e-3
"""A face's velocity is that of its last second. At rest, it moves by less than its size in that."""


class _Ends(NamedTuple):
    """How each tracklet ends."""

    rows: np.ndarray
    velocity: np.ndarray
    """In fractions of the picture per millisecond."""
    longest_gap_ms: np.ndarray


def tracklets(owners: np.ndarray, faces: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """Number, from 0 and as they appear, the unbroken runs of frames in which a face stays.

    `faces` are rows of `track`, `owners` their ascending maps, and `shots` each map's shot.
    """
    numbers, edges = np.arange(len(faces)), np.searchsorted(owners, range(len(shots) + 1))
    for owner in np.flatnonzero(np.diff(shots) == 0):
        old, new, stop = edges[owner : owner + 3]
        for one, other in nearest_pairs(distances(faces[old:new], faces[new:stop]), SAME_PLACE):
            numbers[new + other] = numbers[old + one]
    return np.unique(numbers, return_inverse=True)[1]


def identities(
    owners: np.ndarray, faces: np.ndarray, shots: np.ndarray, times_ms: np.ndarray
) -> np.ndarray:
    """Number faces from 0, joining `tracklets` where a face comes back as it was lost.

    `times_ms` has each map's time. No two faces of one map share a number.
    """
    tracklet, row_ms = tracklets(owners, faces, shots), times_ms[owners]
    firsts = np.unique(tracklet, return_index=True)[1]
    ends = _ends(tracklet, faces, row_ms)
    numbers, is_continued = np.arange(len(firsts)), np.zeros(len(firsts), bool)
    for owner in np.unique(owners[firsts]):
        (new,), gap_ms = np.nonzero(owners[firsts] == owner), times_ms[owner] - row_ms[ends.rows]
        awaited = (gap_ms > 0) & (gap_ms <= ends.longest_gap_ms) & ~is_continued
        (lost,) = np.nonzero(awaited & (shots[owners[ends.rows]] == shots[owner]))
        last, arrived = faces[ends.rows[lost]], faces[firsts[new]]
        ahead = last.copy()
        ahead[:, MIDDLE] += ends.velocity[lost] * np.minimum(gap_ms[lost], _MOMENT_MS)[:, None]
        apart = np.minimum(distances(last, arrived), distances(ahead, arrived))
        ratios = last[:, None, SIZE][..., 1] / arrived[:, SIZE][:, 1]
        apart[np.maximum(ratios, 1 / ratios) > _SIZE_RATIO] = np.inf
        for one, other in nearest_pairs(apart, _RETURNS_WITHIN):
            numbers[new[other]], is_continued[lost[one]] = numbers[lost[one]], True
    return np.unique(numbers, return_inverse=True)[1][tracklet]


def _ends(tracklet: np.ndarray, faces: np.ndarray, row_ms: np.ndarray) -> _Ends:
    lasts = len(tracklet) - 1 - np.unique(tracklet[::-1], return_index=True)[1]
    (recent,) = np.nonzero(row_ms >= row_ms[lasts][tracklet] - _MOTION_MS)
    earlier = recent[np.unique(tracklet[recent], return_index=True)[1]]
    middles, sizes = faces[lasts, MIDDLE], faces[lasts, SIZE]
    elapsed_ms = np.maximum(row_ms[lasts] - row_ms[earlier], 1)
    velocity = (middles - faces[earlier, MIDDLE]) / elapsed_ms[:, None]
    rests = np.linalg.norm(velocity / sizes, axis=1) < _RESTING_SPEED
    # Whoever comes in where somebody went out may well be another person.
    inside = (abs(middles - 0.5) + sizes / 2 < 0.5).all(axis=1)
    return _Ends(lasts, velocity, np.where(rests & inside, _LONGEST_GAP_MS, _MOMENT_MS))
