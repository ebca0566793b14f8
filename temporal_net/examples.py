"""An image with the fixations made on it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

Shape = tuple[int, int]  # rows, columns


@dataclass(frozen=True, eq=False)
class Example:
    """`x` and `y` are fractions of the upright image from its top left, in [0, 1).

    `official_map` is a data set's own whole-image density, which replaces the blurred fixations.
    """

    name: str
    path: Path
    shape_px: Shape
    x: np.ndarray
    y: np.ndarray
    onset_ms: np.ndarray
    sigma_px: float
    official_map: Path | None = None

    @property
    def sigma(self) -> tuple[float, float]:
        """The blur as fractions of the height and of the width."""
        return self.sigma_px / self.shape_px[0], self.sigma_px / self.shape_px[1]

    def cells(self, grid: Shape) -> tuple[np.ndarray, np.ndarray]:
        """Return the column and the row of each fixation on a grid."""
        return (self.x * grid[1]).astype(int), (self.y * grid[0]).astype(int)
