"""Ways to turn a frame's maps into one prediction."""

import numpy as np

from fusion.grid import normalise


def mix(maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return weighted sums (frames, schemes, cells) of densities (frames, maps, cells).

    `weights` is (frames, schemes, maps). An absent map is all 0, so each sum is scaled back to 1
    over the maps that are present.
    """
    return _or_uniform(weights.astype(np.float32) @ maps)


def marat(
    static: np.ndarray,
    dynamic: np.ndarray,
    center: np.ndarray,
    static_maximum: np.ndarray,
    dynamic_skewness: np.ndarray,
    face: np.ndarray | None = None,
    face_confidence: np.ndarray | None = None,
) -> np.ndarray:
    """Return Marat's fusion of 2009 or, given faces, of 2013, as densities (frames, cells).

    Maps are scaled to a peak of 1 and weighted by their own statistics: the static map by its raw
    maximum, the dynamic map by its skewness, faces by the detector's confidence. The prediction
    is the sum of the weighted maps and of their products in pairs. The static and dynamic maps
    are first multiplied by the centre bias; faces are not.
    """
    bias = _weighted(center, np.ones(len(center)))
    still = _weighted(static, static_maximum) * bias
    moving = _weighted(dynamic, np.maximum(dynamic_skewness, 0)) * bias
    fused = still + moving + still * moving
    if face is not None and face_confidence is not None:
        fused += _weighted(face, face_confidence) * (1 + still + moving)
    return _or_uniform(fused)


def _weighted(maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    peaks = maps.max(axis=1)
    return maps * (weights / np.where(peaks > 0, peaks, 1)).astype(np.float32)[:, None]


def _or_uniform(maps: np.ndarray) -> np.ndarray:
    maps[maps.max(axis=-1) <= 0] = 1
    return normalise(maps)
