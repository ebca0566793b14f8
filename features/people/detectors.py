"""Face detectors.

Each turns an RGB picture into one row a face, doubtful ones included. In pixels: the box's middle
and size, and the ways from that middle to the two eyes and the two corners of the mouth. Last, a
confidence from 0 to 1.
"""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from salfuse._utils.errors import InputError

Search = Callable[[np.ndarray], np.ndarray]
HITS_AT_EVEN_ODDS = 3
MIDDLE, SIZE, LANDMARKS, CONFIDENCE = slice(2), slice(2, 4), slice(4, 12), 12
_LEAST_CONFIDENCE = 0.5
_CASCADE_LEAST = 0.07
"""Of the picture's longer side: the search for smaller faces takes most of the cascade's time."""
_FRONTAL = np.array([[-0.19, -0.11], [0.19, -0.11], [-0.15, 0.28], [0.15, 0.28]])
"""The landmarks of an upright face, in sides of the cascade's box."""


class Detector(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str: ...

    def load(self) -> Search: ...


@dataclass(frozen=True)
class YuNet:
    """The network of Wu, Peng and Yu (2023). It travels as bytes, so workers need no file."""

    model: bytes
    name = "yunet"

    @classmethod
    def read(cls, path: Path) -> "YuNet":
        if not path.is_file():
            raise InputError(f"The face model {path} does not exist. Check [faces] model.")
        detector = cls(path.read_bytes())
        try:
            detector.load()(np.zeros((96, 96, 3), np.uint8))
        except cv2.error as error:
            raise InputError(f"{path} is not a YuNet model. Check [faces] model.") from error
        return detector

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.model).hexdigest()

    @property
    def key(self) -> str:
        return f"yunet {self.sha256}"

    def load(self) -> Search:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)

        def search(picture: np.ndarray) -> np.ndarray:
            network = _network(self.model, picture.shape[1::-1], threading.get_ident())
            found = network.detect(picture[..., ::-1].copy())[1]
            found = np.zeros((0, 15)) if found is None else found.astype(float)
            middles = found[:, :2] + found[:, 2:4] / 2
            landmarks = found[:, np.r_[4:8, 10:14]] - np.tile(middles, 4)
            return np.column_stack([middles, found[:, 2:4], landmarks, found[:, 14]])

        return search


@lru_cache(maxsize=16)
def _network(model: bytes, size: tuple[int, int], thread: int) -> cv2.FaceDetectorYN:
    """One for each size, as changing that takes longer than a search, and for each thread."""
    weights, no_config = np.frombuffer(model, np.uint8), np.zeros(0, np.uint8)
    return cv2.FaceDetectorYN.create("onnx", weights, no_config, size, _LEAST_CONFIDENCE)


class ViolaJones:
    """OpenCV's bundled cascade for frontal faces. Confidence grows with the number of hits.

    It sees no landmarks, so they are put where an upright face has them.
    """

    name = key = "viola-jones"

    def load(self) -> Search:
        folder = Path(cv2.data.haarcascades)  # type: ignore[attr-defined]
        # Read here, because OpenCV cannot open every path on Windows.
        text = (folder / "haarcascade_frontalface_alt2.xml").read_text(encoding="utf-8")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        cascade = cv2.CascadeClassifier()
        cascade.read(storage.getFirstTopLevelNode())

        def search(picture: np.ndarray) -> np.ndarray:
            gray = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
            least = (int(_CASCADE_LEAST * max(gray.shape)),) * 2
            boxes, hits = cascade.detectMultiScale2(gray, 1.12, minNeighbors=3, minSize=least)
            found, counts = np.zeros((len(boxes), CONFIDENCE + 1)), np.ravel(hits)
            found[:, :4] = np.reshape(boxes, (-1, 4))
            found[:, -1] = counts / (counts + HITS_AT_EVEN_ODDS)
            found[:, MIDDLE] += found[:, SIZE] / 2
            found[:, LANDMARKS] = (found[:, None, SIZE] * _FRONTAL).reshape(-1, 8)
            return found[np.lexsort(found.T)]

        return search
