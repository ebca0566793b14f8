"""The small network that comes with salfuse, and its map of saliency. OpenCV runs it."""

import threading
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from salfuse._utils.files import file_digest
from salfuse.features.extractor import Maps
from salfuse.features.video.footage import Footage
from salfuse.features.video.propagation import Stills, between_stills, look_sparingly

WEIGHTS = Path(__file__).parent / "weights" / "small.onnx"
HEADS = ("learned", "body", "text")
_AREA_PX, _STRIDE_PX = 352 * 224, 32


@cache
def weights_sha256() -> str:
    return file_digest(WEIGHTS)


def logits(picture: np.ndarray) -> np.ndarray:
    """Return (heads, rows, columns) for an RGB picture, at about the size that it was taught on."""
    scale = np.sqrt(_AREA_PX / np.prod(picture.shape[:2]))
    size = tuple(_STRIDE_PX * max(1, round(scale * s / _STRIDE_PX)) for s in picture.shape[1::-1])
    network = _network(size, threading.get_ident())
    network.setInput(cv2.dnn.blobFromImage(cv2.resize(picture, size)))
    return network.forward()[0]


@lru_cache(maxsize=4)
def _network(size: tuple[int, ...], thread: int) -> cv2.dnn.Net:
    # Read here, because OpenCV cannot open every path on Windows.
    return cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))


def stills_of(footage: Footage, head: str) -> Stills:
    """Return probabilities, or for `learned` a density with a peak of 1. Heads share one pass."""
    return {at: heads[..., HEADS.index(head)] for at, heads in footage.once(WEIGHTS, _look).items()}


def _look(footage: Footage) -> Stills:
    def maps(picture: np.ndarray) -> np.ndarray:
        found = logits(picture)
        if footage.source.is_still:  # there are no neighbours to average out errors with
            found = (found + logits(picture[:, ::-1])[..., ::-1]) / 2
        fine = cv2.resize(
            np.dstack(list(found)), footage.shape[::-1], interpolation=cv2.INTER_CUBIC
        )
        return np.dstack([np.exp(fine[..., 0] - fine[..., 0].max()), expit(fine[..., 1:])])

    return look_sparingly(footage, lambda pictures: np.array(list(map(maps, pictures))))


class Learned:
    """Where the network expects gaze in each still, carried between them."""

    @property
    def key(self) -> str:
        return f"learned 1 {weights_sha256():.16}"

    def __call__(self, footage: Footage) -> Maps:
        seen = {at: still / still.sum() for at, still in stills_of(footage, "learned").items()}
        return Maps(footage.frames, between_stills(footage, seen))
