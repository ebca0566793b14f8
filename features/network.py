"""The map of an image saliency network, run on stills and carried between them.

A stimulus that is itself a still gets the network's slices, one after the other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from salfuse.features.extractor import Maps
from salfuse.features.video.footage import Footage
from salfuse.features.video.propagation import carried_sparingly, on_grid

_PATCH_PX, _PATCHES = 14, 400


@dataclass(frozen=True)
class Network:
    predict: Callable[[np.ndarray], np.ndarray]
    """From RGB pictures (n, height, width, 3) to densities (n, 1 + slices, rows, columns)."""
    slice_starts_ms: Callable[[], Sequence[float]]
    model_digest: str
    precision: str

    @property
    def key(self) -> str:
        return f"network 3 {self.model_digest} in {self.precision}"

    def __call__(self, footage: Footage) -> Maps:
        if footage.source.is_still:
            return self._slices(footage)
        values = carried_sparingly(footage, lambda pictures: self._look(pictures)[:, 0])
        return Maps(footage.frames, values)

    def _slices(self, footage: Footage) -> Maps:
        """Average over the picture and its mirror image. The last slice holds to the end."""
        picture = footage.picture(0)
        plain, mirrored = self._look(np.array([picture, picture[:, ::-1]]))[:, 1:]
        values = np.array([on_grid(each, footage.shape) for each in plain + mirrored[..., ::-1]])
        return Maps(np.searchsorted(footage.source.times_ms, self.slice_starts_ms()), values)

    def _look(self, pictures: np.ndarray) -> np.ndarray:
        height, width = pictures.shape[1:3]
        scale = np.sqrt(_PATCHES / (height * width))
        size = [_PATCH_PX * max(1, round(scale * side)) for side in (width, height)]
        return self.predict(
            np.array([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in pictures])
        )
