"""The cells that maps and gaze share, and the blur that turns gaze points into a density."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, kron
from scipy.special import ive, ndtr

from salfuse._utils.compiled import compiled
from salfuse._utils.rasters import gaussian

_RADIUS_SIGMAS = 3.5
_KEPT_BLURS = 32


class Points(NamedTuple):
    """The gaze points of consecutive frames: frame f has `cells[starts[f]:starts[f + 1]]`."""

    starts: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, frame: np.ndarray, cells: np.ndarray, frames: int) -> "Points":
        """Group points that are sorted by `frame`."""
        return cls(np.searchsorted(frame, np.arange(frames + 1)), cells.astype(np.int64))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def frame(self) -> np.ndarray:
        """The frame of each point."""
        return np.arange(len(self.starts) - 1).repeat(self.counts)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Add up (points, ...) frame by frame."""
        sums, seen = np.zeros((len(self.counts), *values.shape[1:]), values.dtype), self.counts > 0
        sums[seen] = np.add.reduceat(values, self.starts[:-1][seen])
        return sums


class Kernels(NamedTuple):
    """Each cell's blurred point, as rows of a sparse matrix: `values` at `cells`, by `starts`."""

    starts: np.ndarray
    cells: np.ndarray
    values: np.ndarray


class Grid:
    """A picture's cells, without the excluded ones. Maps on it are flat: one value per kept cell.

    The blur is a Gaussian that reflects at the borders. It keeps a map's sum, and leaves a uniform
    map uniform, also beside excluded cells.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        sigma_cells: tuple[float, float],
        kept: np.ndarray | None = None,
        discrete: bool = False,
    ) -> None:
        """The `discrete` Gaussian (Lindeberg, 1990) keeps its variance within a cell."""
        self._blurs: dict[tuple[float, float], Grid] = {}
        self.shape = shape
        self.kept = np.ones(shape, bool) if kept is None else kept
        self.size = int(self.kept.sum())
        self._down, self._across = map(_reflecting_gaussian, shape, sigma_cells, [discrete] * 2)
        self._balance = self.kept.astype(np.float32)
        if self.size < self.kept.size:
            for _ in range(60):  # Sinkhorn's scaling of a symmetric matrix
                spread = self._down @ self._balance @ self._across
                self._balance = np.sqrt(self._balance / np.maximum(spread, 1e-12))

    def flatten(self, maps: np.ndarray) -> np.ndarray:
        """Turn (..., rows, columns) into (..., cells)."""
        flat = maps.reshape(*maps.shape[:-2], self.kept.size)
        return flat if self.size == self.kept.size else flat.compress(self.kept.ravel(), axis=-1)

    def unflatten(self, maps: np.ndarray) -> np.ndarray:
        """Turn (..., cells) into (..., rows, columns), with 0 in the excluded cells."""
        if self.size == self.kept.size:
            return maps.reshape(*maps.shape[:-1], *self.shape)
        whole = np.zeros((*maps.shape[:-1], *self.shape), maps.dtype)
        whole[..., self.kept] = maps
        return whole

    def cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the cell under each point (fractions of the picture), or -1 if it is excluded."""
        rows, columns = self.shape
        row = np.minimum((y * rows).astype(np.int64), rows - 1)
        column = np.minimum((x * columns).astype(np.int64), columns - 1)
        return self._numbers[row, column]

    def gaussian(self, x: float, y: float, sigma_x: float, sigma_y: float) -> np.ndarray:
        """Return a Gaussian density; all four numbers are fractions of the picture."""
        values = gaussian(self.shape, sigma_x, sigma_y, x, y)
        return normalise(self.flatten(values)).astype(np.float32)

    def blur(self, maps: np.ndarray) -> np.ndarray:
        """Blur flat float32 maps as gaze points are blurred."""
        whole = self.unflatten(maps)
        masked = self.size < self.kept.size
        if masked:
            whole *= self._balance
        across = (whole.reshape(-1, self.shape[1]) @ self._across).reshape(whole.shape)
        blurred = self._down @ across
        return self.flatten(blurred * self._balance if masked else blurred)

    def scattered(self, maps: np.ndarray, sigma_cells: tuple[float, float]) -> np.ndarray:
        """Blur flat float32 maps as an error of this size on each axis would."""
        if not any(sigma_cells):
            return maps
        if len(self._blurs) > _KEPT_BLURS:
            self._blurs.clear()
        if sigma_cells not in self._blurs:
            self._blurs[sigma_cells] = Grid(self.shape, sigma_cells, self.kept, discrete=True)
        return self._blurs[sigma_cells].blur(maps)

    def retained(self, sigma_cells: tuple[float, float]) -> np.ndarray:
        """Return (cells,): the share of each cell's gaze that an error leaves on the picture."""
        inside = [
            ndtr((np.arange(size) + 0.5) / sigma) - ndtr((np.arange(size) + 0.5 - size) / sigma)
            for size, sigma in zip(self.shape, sigma_cells, strict=True)
        ]
        return self.flatten(np.outer(*inside).astype(np.float32))

    def densities(self, points: Points) -> np.ndarray:
        """Return each frame's gaze density, (frames, cells); all 0 in a frame without points."""
        densities = np.zeros((len(points.starts) - 1, self.size), np.float32)
        _add_points(densities, *points, *self.kernels)
        return densities

    @cached_property
    def kernels(self) -> Kernels:
        blur = kron(csr_array(self._down), csr_array(self._across), format="csr")
        if self.size < self.kept.size:
            kept, balance = self.kept.ravel(), self.flatten(self._balance)
            blur = blur[kept][:, kept].multiply(balance[:, None]).multiply(balance).tocsr()
        return Kernels(blur.indptr.astype(np.int64), blur.indices.astype(np.uint16), blur.data)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.where(self.kept, np.cumsum(self.kept).reshape(self.shape) - 1, -1)


def normalise(maps: np.ndarray) -> np.ndarray:
    """Scale flat maps to sum 1; a map that is all 0 stays so."""
    totals = maps.sum(axis=-1, keepdims=True)
    return maps * (1 / np.where(totals > 1e-30, totals, np.inf))


def _reflecting_gaussian(size: int, sigma: float, discrete: bool) -> np.ndarray:
    radius = int(np.ceil(_RADIUS_SIGMAS * sigma))
    offsets = np.arange(-radius, radius + 1)
    taps = ive(offsets, sigma**2) if discrete else np.exp(-0.5 * (offsets / sigma) ** 2)
    targets = (np.arange(size)[:, None] + offsets) % (2 * size)
    matrix = np.zeros((size, size))
    reflected = np.minimum(targets, 2 * size - 1 - targets)
    np.add.at(matrix, (np.arange(size)[:, None], reflected), taps / taps.sum())
    return matrix.astype(np.float32)


@compiled
def _add_points(
    densities: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    kernel_starts: np.ndarray,
    kernel_cells: np.ndarray,
    kernel_values: np.ndarray,
) -> None:
    for frame in range(len(densities)):
        density = densities[frame]
        for point in range(starts[frame], starts[frame + 1]):
            share = np.float32(1 / (starts[frame + 1] - starts[frame]))
            for entry in range(kernel_starts[cells[point]], kernel_starts[cells[point] + 1]):
                density[kernel_cells[entry]] += share * kernel_values[entry]
