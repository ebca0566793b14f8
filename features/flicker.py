"""The flicker map: change in luminance that the camera's motion does not explain."""

import cv2
import numpy as np

from salfuse.features.extractor import Maps
from salfuse.features.video.flow import positions, sampled
from salfuse.features.video.footage import Footage

_STILL_LEVELS = 0.05
"""A frame in which no place changes by this many grey levels has no map."""


class Flicker:
    key = "flicker 3"

    def __call__(self, footage: Footage) -> Maps:
        gray, (rows, columns) = footage.gray, footage.shape
        pixels = positions(gray.shape[1:])
        changed, seen_before = footage.changes.positions, footage.flow.seen_before
        values = np.zeros((len(changed), rows, columns), np.float32)
        for row, position in enumerate(changed):
            before, now = gray[position - 1 : position + 1].astype(np.float32)
            camera = cv2.resize(footage.flow.camera[position], gray.shape[:0:-1])
            origins = pixels + camera * (gray.shape[2] / columns)
            change = cv2.absdiff(now, sampled(before, origins))
            change = cv2.resize(change, (columns, rows), interpolation=cv2.INTER_AREA)
            change[~seen_before[position]] = 0
            values[row] = cv2.GaussianBlur(change, (0, 0), max(rows, columns) / 64)
        values[values.max(axis=(1, 2)) < _STILL_LEVELS] = 0
        return Maps(footage.frames, footage.changes.held(values))
