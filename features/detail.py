"""The detail map: corners, junctions and print, as opposed to plain edges and surfaces."""

import cv2
import numpy as np

from salfuse.features.extractor import Maps
from salfuse.features.video.footage import Footage
from salfuse.features.video.propagation import carried

_BLANK = 1e-4


class Detail:
    """The root of the structure tensor's smaller eigenvalue (Shi and Tomasi, 1994)."""

    key = "detail 2"

    def __call__(self, footage: Footage) -> Maps:
        return Maps(footage.frames, carried(footage, _corners))


def _corners(pictures: np.ndarray) -> np.ndarray:
    maps = []
    for picture in pictures:
        gray = cv2.pyrDown(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
        weaker = cv2.cornerMinEigenVal(gray, 3)
        strength = np.maximum(np.sqrt(np.maximum(weaker, 0)) - _BLANK, 0)
        maps.append(cv2.GaussianBlur(strength, (0, 0), max(gray.shape) / 64))
    return np.array(maps)
