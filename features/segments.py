"""The maps of people and of text: what the small network marks in stills, carried between them."""

from dataclasses import dataclass

import cv2
import numpy as np

from salfuse.features.extractor import Maps, Outlined
from salfuse.features.outlines import mask_outlines, traced
from salfuse.features.small_network import stills_of, weights_sha256
from salfuse.features.video.footage import Footage
from salfuse.features.video.propagation import between_stills, on_grid

_WHOLE, _FINER = np.array([0, 0, 1, 1]), 2
"""Outlines have this many pixels to the side of a cell."""
_SURE = 0.8
"""A region counts only if the network is this sure of some part of it."""


@dataclass(frozen=True)
class Segments(Outlined):
    """The share of each cell that `body` or `text` covers."""

    kind: str

    @property
    def key(self) -> str:
        return f"{self.kind} 3 {weights_sha256():.16}"

    def __call__(self, footage: Footage) -> Maps:
        seen = stills_of(footage, self.kind).items()
        sure = {at: _sure_regions(still) for at, still in seen}
        values = between_stills(footage, sure)
        masks = [cv2.resize(each, None, fx=_FINER, fy=_FINER) > 0.5 for each in values]
        shares = np.array([on_grid(each.astype(np.float32), footage.shape) for each in masks])
        outlines = mask_outlines(list(map(traced, masks)), shares.max(axis=(1, 2)) > 0, _WHOLE)
        return Maps(footage.frames, shares, outlines=outlines)


def _sure_regions(probabilities: np.ndarray) -> np.ndarray:
    _, regions = cv2.connectedComponents((probabilities > 0.5).astype(np.uint8))
    doubtful = (regions > 0) & ~np.isin(regions, regions[probabilities > _SURE])
    return np.where(doubtful, np.float32(0), probabilities)
