"""The faces, or areas, that one map shows, each by itself and without any blur."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from salfuse.features.outlines import Outlines


class Members(NamedTuple):
    """One member for each shape of a map's `outlines`."""

    outlines: Outlines
    masses: np.ndarray
    """(shapes,): how much gaze each would get, relative to the others, were nothing else known."""
    gaussians: np.ndarray | None
    """(shapes, 4): where gaze aims, as x, y and their sigmas in fractions of the picture. None if
    it aims anywhere within the shape."""

    @classmethod
    def filling(cls, outlines: Outlines) -> "Members":
        return cls(outlines, outlines.sizes.prod(axis=1), None)

    def padded(self, sets: np.ndarray) -> np.ndarray:
        """Return the shapes of some sets, (sets, the most shapes): largest first, then -1."""
        first, stop = self.outlines.sets[sets], self.outlines.sets[sets + 1]
        shapes = first[:, None] + np.arange(max((stop - first).max(initial=0), 1))
        shapes[shapes >= stop[:, None]] = -1
        order = np.argsort(-np.append(self.masses, -1)[shapes], axis=1, kind="stable")
        return np.take_along_axis(shapes, order, axis=1)

    def cell_masses(
        self, shapes: np.ndarray, shape: tuple[int, int], scatter_cells: tuple[float, float]
    ) -> np.ndarray:
        """Return (shapes, rows, columns) of any scale. Only `gaussians` get the scatter here."""
        if self.gaussians is None:
            return self.outlines.singly(shapes).covered(shape)
        x, y, sigma_x, sigma_y = self.gaussians[shapes].T[..., None]

        def profile(
            middle: np.ndarray, sigma: np.ndarray, cells: int, scatter: float
        ) -> np.ndarray:
            z = (np.arange(cells + 1) - cells * middle) / np.hypot(cells * sigma, scatter + 1e-3)
            masses = np.diff(ndtr(z)).astype(np.float32)
            return np.where(masses > 1e-9, masses, 0)  # subnormal products would be slow

        down = profile(y, sigma_y, shape[0], scatter_cells[0])
        return down[:, :, None] * profile(x, sigma_x, shape[1], scatter_cells[1])[:, None]
