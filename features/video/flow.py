"""Optical flow, and the part of it that is the camera's."""

from typing import NamedTuple

import cv2
import numpy as np

_FIT_STRIDE = 3
_REWEIGHTINGS = 5
_TUKEY_MEDIANS = 3.0
_LEAST_CONTRAST = 6
"""In grey levels around a cell. A plainer surface shows no motion, whatever flow says there."""
_LEAST_SCENERY = 0.12
"""With a smaller textured share, what is seen is objects on a plain ground, not a moving camera."""


class Flow(NamedTuple):
    """Where each cell was one frame earlier, as (frames, rows, columns, xy) offsets in cells.

    Both fields are 0 in the first frame of a shot.
    """

    total: np.ndarray
    camera: np.ndarray
    textured: np.ndarray
    """(frames, rows, columns): where there is anything to follow."""

    @property
    def seen_before(self) -> np.ndarray:
        """False at the rim, and for what the camera has only just revealed: it has no match."""
        rows, columns = self.camera.shape[1:3]
        x = self.camera[..., 0] + np.arange(columns, dtype=np.float32)
        y = self.camera[..., 1] + np.arange(rows, dtype=np.float32)[:, None]
        return (x > 0.5) & (x < columns - 1.5) & (y > 0.5) & (y < rows - 1.5)


def optical_flow(gray: np.ndarray, shots: list[range], shape: tuple[int, int]) -> Flow:
    """Estimate flow on a grid of `shape` by dense inverse search (Kroeger and others, 2016)."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setPatchSize(8)
    search.setPatchStride(8)
    search.setGradientDescentIterations(12)
    total = np.zeros((len(gray), *shape, 2), np.float32)
    for shot in shots:
        for position in shot[1:]:
            flow = search.calc(gray[position], gray[position - 1], None)  # type: ignore[call-overload]
            total[position] = cv2.resize(flow, shape[::-1], interpolation=cv2.INTER_AREA)
    total *= shape[1] / gray.shape[2]
    around = np.ones((6, 6), np.uint8)
    contrast = [cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, around)[1::2, 1::2] for frame in gray]
    textured = np.array(contrast) >= _LEAST_CONTRAST
    return Flow(total, _dominant_affine(total, textured), textured)


def positions(shape: tuple[int, ...]) -> np.ndarray:
    """Return each cell's own position, (rows, columns, xy)."""
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in shape[::-1])))


def sampled(image: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return an image's values at the positions `at`, (rows, columns, xy)."""
    return cv2.remap(image, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def _dominant_affine(flow: np.ndarray, textured: np.ndarray) -> np.ndarray:
    """Fit each frame's affine motion with Tukey's biweight, starting from the median shift."""
    frames, rows, columns, _ = flow.shape
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    basis = np.stack([np.ones_like(x), x, y], axis=-1).astype(np.float32)
    design = basis[1::_FIT_STRIDE, 1::_FIT_STRIDE].reshape(-1, 3)
    products = (design[:, :, None] * design[:, None, :]).reshape(-1, 9)
    seen = flow[:, 1::_FIT_STRIDE, 1::_FIT_STRIDE].reshape(frames, -1, 2).transpose(0, 2, 1).copy()
    voting = textured[:, 1::_FIT_STRIDE, 1::_FIT_STRIDE].reshape(frames, -1)
    voting = voting & (voting.mean(axis=1, keepdims=True) >= _LEAST_SCENERY)

    def median(values: np.ndarray) -> np.ndarray:
        ordered = np.sort(np.where(voting, values, np.float32(1e6)))
        return ordered[np.arange(frames), voting.sum(axis=1) // 2]

    motion = np.zeros((frames, 2, 3), np.float32)
    motion[:, :, 0] = np.column_stack([median(seen[:, 0]), median(seen[:, 1])])
    for _ in range(_REWEIGHTINGS):
        error = np.square(seen - motion @ design.T).sum(axis=1)
        limit = _TUKEY_MEDIANS**2 * median(error)[:, None] + 1e-8
        weights = np.where(voting, np.square(np.maximum(1 - error / limit, 0)), 0)
        normal = (weights @ products).reshape(frames, 3, 3) + 1e-4 * np.eye(3, dtype=np.float32)
        motion = np.linalg.solve(normal, ((seen * weights[:, None]) @ design).mT).mT
    return (basis.reshape(-1, 3) @ motion.mT).reshape(flow.shape)
