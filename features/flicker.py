"""The flicker map: change in luminance that the camera's motion does not explain."""

import cv2
import numpy as np

from features.extractor import Maps
from features.flow import positions, sampled
from features.footage import Footage

_STILL_LEVELS = 0.05
"""A frame in which no place changes by this many grey levels has no map."""


class Flicker:
    key = "flicker 2"

    def __call__(self, footage: Footage) -> Maps:
        gray, (rows, columns) = footage.gray, footage.shape
        pixels = positions(gray.shape[1:])
        values = np.zeros((len(gray), rows, columns), np.float32)
        seen_before = footage.flow.seen_before
        for shot in footage.shots:
            now = gray[shot.start].astype(np.float32)
            for position in shot[1:]:
                before, now = now, gray[position].astype(np.float32)
                camera = cv2.resize(footage.flow.camera[position], gray.shape[:0:-1])
                origins = pixels + camera * (gray.shape[2] / columns)
                change = cv2.absdiff(now, sampled(before, origins))
                change = cv2.resize(change, (columns, rows), interpolation=cv2.INTER_AREA)
                change *= seen_before[position]
                values[position] = cv2.GaussianBlur(change, (0, 0), max(rows, columns) / 64)
            values[shot.start] = values[min(shot.start + 1, shot.stop - 1)]
        values[values.max(axis=(1, 2)) < _STILL_LEVELS] = 0
        return Maps(footage.frames, values)
