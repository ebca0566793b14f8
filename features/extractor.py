"""The protocol that every map follows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from salfuse.features.members import Members
from salfuse.features.outlines import Outlines
from salfuse.features.video.footage import Footage


@dataclass(frozen=True, eq=False)
class Maps:
    """One feature's maps. Each holds from its frame until the next one's."""

    frames: np.ndarray
    """Ascending frames of the clip; the first is not after the footage's start."""
    values: np.ndarray
    """(maps, rows, columns) on the footage's grid: non-negative, of any scale, all 0 if absent."""
    scalars: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Numbers that travel with the maps, one each."""
    outlines: Outlines | None = None
    """A set for each map, from an `Outlined` extractor."""

    def rows(self, frames: np.ndarray) -> np.ndarray:
        """Return which map holds at each of these frames."""
        return np.searchsorted(self.frames, frames, side="right") - 1

    def between(self, start: int, stop: int) -> "Maps":
        """Keep only what frames `start` to `stop - 1` need."""
        first, last = self.rows(np.array([start, stop - 1]))
        kept = slice(first, last + 1)
        scalars = {name: values[kept] for name, values in self.scalars.items()}
        outlines = self.outlines and self.outlines.between(first, last + 1)
        return Maps(self.frames[kept], self.values[kept], scalars, outlines)


class Extractor(Protocol):
    """Makes one feature's maps from footage."""

    @property
    def key(self) -> str | None:
        """Text that changes whenever the maps of the same footage would; None is never cached."""

    def __call__(self, footage: Footage) -> Maps: ...


class Outlined:
    """Marks an extractor whose maps stand for things, and come with their outlines."""

    def members(self, maps: Maps, outlines: Outlines) -> Members:
        """Describe each of the shapes that its `maps` have, or that they were cut from."""
        return Members.filling(outlines)


class Derived(ABC):
    """An extractor that works from the maps of others, so that those can come from the cache."""

    sources: tuple[Extractor, ...]

    @property
    @abstractmethod
    def method(self) -> str:
        """Its own part of the key."""

    @abstractmethod
    def derive(self, footage: Footage, maps: Sequence[Maps]) -> Maps: ...

    @property
    def key(self) -> str | None:
        keys = [each.key for each in self.sources]
        return f"{self.method} of {keys}" if all(keys) else None

    def __call__(self, footage: Footage) -> Maps:
        return self.derive(footage, [each(footage) for each in self.sources])


def constant(footage: Footage, values: np.ndarray) -> Maps:
    """Return the same map for every frame."""
    return Maps(np.array([footage.start]), values[None].astype(np.float32))
