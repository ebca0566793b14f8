"""Moving maps between the whole frame and the grid, which covers the picture only."""

from functools import lru_cache

import numpy as np

from features.source import Source


def overlap(edges: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the length that each interval shares with each cell: (intervals, cells)."""
    shared = np.minimum(stops[:, None], edges[1:]) - np.maximum(starts[:, None], edges[:-1])
    return np.maximum(shared, 0).astype(np.float32)


@lru_cache(maxsize=16)
def _areas(frame_cells: int, grid_cells: int, start: float, length: float) -> np.ndarray:
    edges = frame_cells * (start + length * np.linspace(0, 1, grid_cells + 1))
    return overlap(np.arange(frame_cells + 1), edges[:-1], edges[1:])


def _matrices(source: Source, frame_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    x, y, width, height = np.divide(source.picture, source.size * 2)
    rows, columns = source.shape
    return _areas(frame_shape[0], rows, y, height), _areas(frame_shape[1], columns, x, width)


def to_grid(source: Source, image: np.ndarray) -> np.ndarray:
    """Average a map of the whole frame, of any size, over each cell."""
    down, across = _matrices(source, image.shape)
    return down @ np.asarray(image, np.float32) @ across.T


def frame_shape(source: Source) -> tuple[int, int]:
    """Return the shape of a map of the whole frame with cells of the grid's size."""
    width, height = np.divide(source.size, source.picture[2:]) * source.shape[::-1]
    return round(height), round(width)


def to_frame(source: Source, maps: np.ndarray) -> np.ndarray:
    """Turn densities (..., rows, columns) into ones of the whole frame, with 0 in its bars."""
    if source.picture == (0, 0, *source.size):
        return maps
    down, across = (
        areas / areas.sum(axis=1, keepdims=True) for areas in _matrices(source, frame_shape(source))
    )
    return down.T @ maps @ across
