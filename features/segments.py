"""The maps of people and of text: what a network marks in stills, carried between them."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from salfuse.features.extractor import Maps, Outlined
from salfuse.features.outlines import mask_outlines, traced
from salfuse.features.video.footage import Footage
from salfuse.features.video.propagation import between_stills, look_sparingly, on_grid

KINDS = ("body", "text")
PATCH_PX = 14
_WHOLE, _FINER = np.array([0, 0, 1, 1]), 2
"""Outlines have this many pixels to the side of a cell."""
_SURE = {"body": 0.9, "text": 0.97}
"""A region counts only if the network is this sure of some part of it."""


@dataclass(frozen=True)
class Segments(Outlined):
    """The share of each cell that one of `KINDS` covers."""

    kind: str
    mark: Callable[[np.ndarray], np.ndarray]
    """From RGB pictures to probabilities (pictures, kinds, rows, columns)."""
    model_digest: str
    precision: str

    @property
    def key(self) -> str:
        return f"{self.kind} 2 {self.model_digest} in {self.precision}"

    def __call__(self, footage: Footage) -> Maps:
        values = np.zeros((len(footage.frames), *footage.shape), np.float32)
        seen = footage.once(self.model_digest, self._look)
        for at, marked in seen.items():
            regions = _sure_regions(marked[KINDS.index(self.kind)], _SURE[self.kind])
            values[at] = on_grid(regions, footage.shape)
        between_stills(footage, values, list(seen))
        masks = [cv2.resize(each, None, fx=_FINER, fy=_FINER) > 0.5 for each in values]
        shares = np.array([on_grid(each.astype(np.float32), footage.shape) for each in masks])
        outlines = mask_outlines(list(map(traced, masks)), shares.max(axis=(1, 2)) > 0, _WHOLE)
        return Maps(footage.frames, shares, outlines=outlines)

    def _look(self, footage: Footage) -> dict[int, np.ndarray]:
        """Mark some stills, for both kinds."""
        seen: dict[int, np.ndarray] = {}
        either = np.zeros((len(footage.frames), *footage.shape), np.float32)

        def look_at(batch: list[int]) -> None:
            pictures = np.array([_tiled(footage.picture(at)) for at in batch])
            for at, marked in zip(batch, self.mark(pictures), strict=True):
                seen[at], either[at] = marked, on_grid(marked.max(axis=0), footage.shape)

        return {at: seen[at] for at in look_sparingly(footage, look_at, either)}


def _tiled(picture: np.ndarray) -> np.ndarray:
    size = [PATCH_PX * max(1, round(side / PATCH_PX)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size)


def _sure_regions(probabilities: np.ndarray, sure: float) -> np.ndarray:
    _, regions = cv2.connectedComponents((probabilities > 0.5).astype(np.uint8))
    doubtful = (regions > 0) & ~np.isin(regions, regions[probabilities > sure])
    return np.where(doubtful, np.float32(0), probabilities)
