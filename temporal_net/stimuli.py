"""An image with the fixations made on it, the slices of its viewing, and their gaze densities."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.images import Shape, read_map
from salfuse.temporal_net.settings import TrainingSettings


@dataclass(frozen=True, eq=False)
class FixatedImage:
    """An image and its fixations.

    `x` and `y` are fractions of the upright image from its top left, in [0, 1).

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


def with_edges(
    settings: TrainingSettings, stimuli: Sequence[FixatedImage], viewing_ms: float
) -> TrainingSettings:
    """Fill in `edges_ms` if it is missing. Equal distribution pools the onsets of `stimuli`."""
    if settings.edges_ms is not None:
        return settings
    edges_ms = np.linspace(0, viewing_ms, settings.slices + 1)
    if settings.slicing == "distribution":
        onsets_ms = np.concatenate([stimulus.onset_ms for stimulus in stimuli])
        edges_ms[1:-1] = np.quantile(onsets_ms, edges_ms[1:-1] / viewing_ms)
        if (np.diff(edges_ms) <= 0).any():
            raise InputError(
                f"Too many fixations share an onset to fill {settings.slices} slices equally. "
                "Use fewer slices, or slices of equal duration."
            )
    return settings.model_copy(update={"edges_ms": tuple(edges_ms.tolist())})


def intervals_ms(settings: TrainingSettings) -> np.ndarray:
    """Return the start and the end of each slice, (slices, 2)."""
    edges_ms = np.array(settings.edges_ms, float)
    intervals = np.stack([edges_ms[:-1], edges_ms[1:]], axis=1)
    if settings.slicing == "cumulative":
        intervals[:, 0] = edges_ms[0]
    return intervals


def membership(onset_ms: np.ndarray, settings: TrainingSettings) -> np.ndarray:
    """Return which fixations count in the whole image and in each slice, (1 + slices, fixations).

    A slice includes its start. Only the last includes its end.
    """
    start_ms, end_ms = intervals_ms(settings).T[:, :, None]
    inside = (start_ms <= onset_ms) & (onset_ms < end_ms)
    inside[-1] |= onset_ms == end_ms[-1]
    return np.vstack([np.ones(len(onset_ms), bool), inside])


def gaze_densities(stimulus: FixatedImage, settings: TrainingSettings, grid: Shape) -> np.ndarray:
    """Return the whole-image density, then each slice's; a slice without fixations is all zero.

    Each fixation adds a Gaussian at its exact place; what falls outside the image is lost.
    """
    down, across = (
        np.exp(-0.5 * (((np.arange(cells) + 0.5) / cells - place[:, None]) / sigma) ** 2)
        for cells, place, sigma in zip(grid, (stimulus.y, stimulus.x), stimulus.sigma, strict=True)
    )
    members = membership(stimulus.onset_ms, settings)
    maps = np.stack([down[chosen].T @ across[chosen] for chosen in members])
    if stimulus.official_map:
        maps[0] = read_map(stimulus.official_map, grid)
    totals = maps.sum(axis=(1, 2), keepdims=True)
    return maps / np.where(totals > 0, totals, 1)
