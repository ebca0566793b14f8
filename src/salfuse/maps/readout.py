"""The maps of a prediction, which has no gaze to fit a scatter to, or to choose among faces by."""

from typing import NamedTuple

import numpy as np

from salfuse.fusion.choice import choice_shares
from salfuse.fusion.heldout import mix
from salfuse.maps.catalogue import PREVIOUS_SHOT, factors, is_prior
from salfuse.maps.components import ComponentMaps, ScatteredMaps

SIZE, ECCENTRICITY = "*size", "*eccentricity"
"""Attributes of a component. All others are named after a map, which cannot begin so."""


class Readout(NamedTuple):
    scatter: float
    """As a fraction of the picture's longer side."""
    rules: dict[str, dict[str, float]]
    """By feature, the coefficient of each attribute of its components."""

    def maps(self, source: ComponentMaps, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which set each of some frames uses, and the sets: (sets, features, cells)."""
        cells = self.scatter * max(source.stack.grid.shape)
        scattered = source.at(frames, (cells, cells))
        for index, components in scattered.components.items():
            rule = self.rules.get(source.stack.chunk.features[index])
            if rule and components.prior.shape[1] > 1:
                known = attributes(source, scattered, index)
                coefficients = np.array([rule.get(name, 0) for name in known])
                values = np.stack(list(known.values()), axis=2)
                shares = choice_shares(values, components.prior, coefficients)
                scattered.maps[:, index] = components.mixed(shares, slice(None))
        return scattered.rows, scattered.maps


def predicted(
    source: ComponentMaps, frames: np.ndarray, weights: np.ndarray, readout: Readout | None
) -> np.ndarray:
    """Mix the maps of some frames by `weights` (frames, features), into (frames, cells)."""
    rows, maps = readout.maps(source, frames) if readout else source.stack.batch(frames)[:2]
    return mix(maps[rows], weights[:, None])[:, 0]


def attributes(
    source: ComponentMaps, scattered: ScatteredMaps, index: int
) -> dict[str, np.ndarray]:
    """Return what is known of one feature's components, each as (sets, components).

    That is their size, how far they are from the centre, and how much of each other map, such as
    motion, lies on them. All are logarithms, but for the squared distance.
    """
    grid, (densities, prior) = source.stack.grid, scattered.components[index]
    offsets = (np.moveaxis(np.indices(grid.shape), 0, -1) + 0.5) / grid.shape - 0.5
    squares = grid.flatten(10 * np.square(offsets).sum(axis=-1)).astype(np.float32)
    known = {SIZE: np.log(np.maximum(prior, 1e-6)), ECCENTRICITY: densities @ squares}
    for other, name in enumerate(source.stack.chunk.features):
        if not (
            is_prior(name) or name in source.stack.chunk.areas or PREVIOUS_SHOT in factors(name)
        ):
            density = (densities @ scattered.maps[:, other, :, None])[..., 0]
            known[name] = np.log(0.3 + grid.size * density)
    return known
