"""The maps of a prediction, which has no gaze to fit a scatter to, or to choose among faces by."""

from typing import NamedTuple

import numpy as np

from salfuse.features.people.roles import LIPS, speech_at
from salfuse.fusion.choice import choice_shares
from salfuse.fusion.heldout import mix
from salfuse.maps.catalogue import PREVIOUS_SHOT, factors, is_facial, is_prior
from salfuse.maps.components import ComponentMaps, ScatteredMaps

SIZE, ECCENTRICITY, SPEECH = "*size", "*eccentricity", "*speech"
"""Attributes of a component. All others are named after a map, which cannot begin so."""


class Readout(NamedTuple):
    scatter: float
    """As a fraction of the picture's longer side."""
    rules: dict[str, dict[str, float]]
    """By feature, the coefficient of each attribute of its components."""

    @property
    def needs_speech(self) -> bool:
        return any(SPEECH in rule for rule in self.rules.values())

    def maps(self, source: ComponentMaps, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which set each of some frames uses, and the sets: (sets, features, cells)."""
        cells = self.scatter * max(source.stack.grid.shape)
        scattered = source.at(frames, (cells, cells))
        for index, components in scattered.components.items():
            rule = self.rules.get(source.stack.chunk.features[index])
            if rule and components.prior.shape[1] > 1:
                known = attributes(source, frames, scattered, index)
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
    source: ComponentMaps, frames: np.ndarray, scattered: ScatteredMaps, index: int
) -> dict[str, np.ndarray]:
    """Return what is known of one feature's components, each as (sets, components).

    That is the logarithms of their size and of how much of each other map, such as motion, lies on
    them; their squared distance from the centre; and, for faces, how active their lips were.
    """
    grid, (densities, prior) = source.stack.grid, scattered.components[index]
    offsets = (np.moveaxis(np.indices(grid.shape), 0, -1) + 0.5) / grid.shape - 0.5
    squares = grid.flatten(10 * np.square(offsets).sum(axis=-1)).astype(np.float32)
    known = {SIZE: np.log(np.maximum(prior, 1e-6)), ECCENTRICITY: densities @ squares}
    chunk, slots = source.stack.chunk, scattered.slots[index]
    if chunk.speech and is_facial(feature := chunk.features[index], chunk.own):
        firsts = chunk.start + frames[np.unique(scattered.rows, return_index=True)[1]]
        middles = np.vstack([source.members[feature].outlines.middles, (np.inf, 0)])[slots.shapes]
        lips = speech_at(chunk.speech, firsts[:, None], middles)[..., LIPS] * slots.fraction
        known[SPEECH] = lips @ np.eye(prior.shape[1], dtype=np.float32)[slots.component]
    for other, name in enumerate(chunk.features):
        if not (is_prior(name) or name in chunk.areas or PREVIOUS_SHOT in factors(name)):
            density = (densities @ scattered.maps[:, other, :, None])[..., 0]
            known[name] = np.log(0.3 + grid.size * density)
    return known
