"""All the maps of one chunk of a clip: from the cache where it has them, else from the video."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from salfuse.features.extractor import Derived, Extractor, Maps, Outlined
from salfuse.features.outlines import Outlines
from salfuse.features.people.lips import LipMotion
from salfuse.features.people.parts import Rest
from salfuse.features.people.roles import Speech
from salfuse.features.previous_shot import PreviousShot, fades_at
from salfuse.features.priors import Uniform
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source
from salfuse.fusion.grid import Grid
from salfuse.maps.cache import Cache
from salfuse.maps.catalogue import PREVIOUS_SHOT, factors

_BATCH_CELLS = 100_000
"""Frames times cells: few enough that a batch's maps stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Frames `start` to `stop - 1` of a clip, with all that a worker needs to get their maps."""

    source: Source
    start: int
    stop: int
    features: tuple[str, ...]
    extractors: dict[str, Extractor]
    sigma_cells: tuple[float, float]
    cache: Cache
    identity: str
    """Stands for the clip's content and every setting that its footage depends on."""
    own: frozenset[str]
    """The maps that are not salfuse's, whatever their names."""
    cells_per_deg: tuple[float, float]
    margin_deg: float | None = None
    """Of all areas, for dwell. By default only what the face detector found has one."""
    speech: Maps | None = None
    """What `Speech` stands for, once `find_speakers` has run."""

    def in_cells(self, degrees: float) -> tuple[float, float]:
        """Return an angle as rows and as columns of the grid."""
        return degrees * self.cells_per_deg[0], degrees * self.cells_per_deg[1]

    @property
    def frames(self) -> int:
        return self.stop - self.start

    @property
    def rivals(self) -> tuple[int, ...]:
        """The features that are the user's own areas, by index."""
        named = self.own.intersection(self.areas)
        return tuple(index for index, name in enumerate(self.features) if name in named)

    @property
    def areas(self) -> tuple[str, ...]:
        """The names of the maps that have outlines, be they features or only factors of one."""
        return tuple(name for name, each in self.extractors.items() if isinstance(each, Outlined))

    @property
    def about(self) -> str:
        return f"Clip {self.source.name!r}"

    @property
    def cost(self) -> int:
        """Roughly the microseconds that a first analysis takes."""
        return self.frames * (1000 + self.source.size[0] * self.source.size[1] // 500)

    @property
    def grid(self) -> Grid:
        kept = np.ones(self.source.shape, bool)
        for region in self.source.excluded_slices(kept.shape):
            kept[region] = False
        return _grid(self.source.shape, self.sigma_cells, kept.tobytes())

    def undivided(self, name: str) -> Extractor:
        """Return a map's extractor as it would be if its parts had no maps of their own."""
        extractor = self.extractors[name]
        return extractor.sources[0] if isinstance(extractor, Rest) else extractor

    def only(self, names: Iterable[str]) -> "Chunk":
        """Return the chunk with just these maps, for their outlines."""
        return replace(self, extractors={name: self.extractors[name] for name in names})

    def with_previous_shot(self, extractor: Extractor) -> "Chunk":
        """Return the chunk with another source for that map, if it has the map."""
        if PREVIOUS_SHOT not in self.extractors:
            return self
        return replace(self, extractors=self.extractors | {PREVIOUS_SHOT: extractor})

    def key(self, extractor: Extractor) -> str | None:
        return extractor.key and f"{self.identity} {self.start} {self.stop} {extractor.key}"


@lru_cache(maxsize=8)
def _grid(shape: tuple[int, int], sigma_cells: tuple[float, float], kept: bytes) -> Grid:
    return Grid(shape, sigma_cells, np.frombuffer(kept, bool).reshape(shape))


class MapBatch(NamedTuple):
    rows: np.ndarray
    """Which set of maps each frame uses."""
    maps: np.ndarray
    """(sets, features, cells): float32 densities, all 0 where a map is absent."""
    scalars: dict[str, np.ndarray]
    """By `feature.scalar`, one for each set."""


def _cuts(chunk: Chunk, footage: Footage) -> np.ndarray:
    """Return the frames that open a shot, in a chunk and in the footage around it."""
    key = f"{chunk.identity} {chunk.start} {chunk.stop} cuts"
    if stored := chunk.cache.load_arrays(key):
        return stored["cuts"]
    cuts = footage.frames[footage.opens_shot]
    chunk.cache.store_arrays(key, {"cuts": cuts})
    return cuts


class Stack:
    def __init__(self, chunk: Chunk) -> None:
        self.chunk, self.grid = chunk, chunk.grid
        reads_lips = any(isinstance(each, LipMotion) for each in chunk.extractors.values())
        footage = Footage(chunk.source, chunk.start, chunk.stop, keeps_sharp=reads_lips)
        self._fetched: dict[int, Maps] = {}
        self._maps = {name: self._fetch(each, footage) for name, each in chunk.extractors.items()}
        self._rests = {
            name: [self._fetch(source, footage) for source in each.sources]
            for name, each in chunk.extractors.items()
            if isinstance(each, Rest)
        }
        cuts = _cuts(chunk, footage)
        self.cuts = cuts[(cuts >= chunk.start) & (cuts < chunk.stop)]
        """The frames of the clip, within this chunk, that open a new shot."""
        if isinstance(previous := chunk.extractors.get(PREVIOUS_SHOT), PreviousShot):
            cuts = cuts[[fades_at(cut, chunk.source) > chunk.start for cut in cuts]]
            expected = partial(self._expected, previous.weights)
            self._maps[PREVIOUS_SHOT] = previous.after(cuts, chunk.source, expected)

    def _expected(self, weights: np.ndarray | None, frame: int) -> np.ndarray:
        """Mix the other maps of a frame of the clip, which may lie in an earlier chunk."""
        stack, features = self, self.chunk.features
        if frame < self.chunk.start:
            start, stop = next(each for each in self.chunk.source.chunks if frame < each[1])
            stack = Stack(replace(self.chunk, start=start, stop=stop).with_previous_shot(Uniform()))
        (maps,) = stack.maps_at(np.array([frame - stack.chunk.start]))
        others = [PREVIOUS_SHOT not in factors(feature) for feature in features]
        shares = np.where(others, 1.0 if weights is None else weights, 0)
        return self.grid.unflatten(shares @ maps)

    def _fetch(self, extractor: Extractor, footage: Footage) -> Maps:
        if id(extractor) not in self._fetched:
            self._fetched[id(extractor)] = self._load_or_make(extractor, footage)
        return self._fetched[id(extractor)]

    def _load_or_make(self, extractor: Extractor, footage: Footage) -> Maps:
        chunk, key = self.chunk, self.chunk.key(extractor)
        if isinstance(extractor, Speech) and chunk.speech:
            return chunk.speech
        if key and (stored := chunk.cache.load(key)):
            return stored
        if isinstance(extractor, Derived):
            maps = extractor.derive(footage, [self._fetch(e, footage) for e in extractor.sources])
        else:
            maps = extractor(footage)
        maps = maps.between(chunk.start, chunk.stop)
        return chunk.cache.store(key, maps) if key else maps

    def maps_of(self, name: str) -> Maps:
        """Return one map as its extractor made it."""
        return self._maps[name]

    def layers(self, name: str) -> list[Maps]:
        """Return a map alone or, if parts of it have their own maps, the whole and then those."""
        return self._rests.get(name) or [self._maps[name]]

    def polygons(self, name: str, frame: int) -> list[np.ndarray]:
        """Return the outlines that one of `Chunk.areas` has in a frame of the chunk, for drawing.

        Each is (corners, 2): x and y in fractions of the picture.
        """
        outlines, sets = self.outlines(name)[0]
        return outlines.polygons(sets[frame])

    def outlines(self, name: str) -> list[tuple[Outlines, np.ndarray]]:
        """Return a map's outlines and then any holes', with the set that each frame has."""
        frames = np.arange(self.chunk.start, self.chunk.stop)
        found = [(m.outlines, m.rows(frames)) for m in self.layers(name) if m.outlines]
        if not found:
            raise KeyError(f"{name} is not among {self.chunk.areas}.")
        return found

    def in_batches(self, frames: np.ndarray) -> Iterator[np.ndarray]:
        size = max(1, _BATCH_CELLS // self.grid.size)
        return (frames[first : first + size] for first in range(0, len(frames), size))

    def maps_at(self, frames: np.ndarray) -> np.ndarray:
        """Return the densities of some of the chunk's frames: (frames, features, cells)."""
        rows, maps, _ = self.batch(frames)
        return maps[rows]

    def sets(self, frames: np.ndarray, names: Iterable[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Number the runs of ascending frames in which no map, or none of `names`, changes.

        Also returns the first frame of each run.
        """
        rows = np.array(
            [self._maps[n].rows(self.chunk.start + frames) for n in names or self._maps]
        )
        changes = np.diff(rows, prepend=-1).any(axis=0)
        return np.cumsum(changes) - 1, frames[changes]

    def values(self, name: str, frames: np.ndarray) -> np.ndarray:
        """Return one extractor's maps, (frames, cells), of any scale."""
        maps = self._maps[name]
        return self.grid.flatten(maps.values[maps.rows(self.chunk.start + frames)]).astype("f4")

    def batch(self, frames: np.ndarray) -> MapBatch:
        """Return the maps of some ascending frames of the chunk, as their extractors drew them."""
        rows, firsts = self.sets(frames)
        values = {name: self.values(name, firsts) for name in self._maps}
        scalars = {
            f"{name}.{key}": numbers[maps.rows(self.chunk.start + firsts)]
            for name, maps in self._maps.items()
            for key, numbers in maps.scalars.items()
        }
        stacked = np.empty((len(firsts), len(self.chunk.features), self.grid.size), np.float32)
        for index, feature in enumerate(self.chunk.features):
            first, *others = factors(feature)
            stacked[:, index] = values[first]
            for other in others:
                stacked[:, index] *= values[other]
        totals = stacked.sum(axis=2, keepdims=True)
        stacked *= 1 / np.where(totals > 1e-30, totals, np.inf)
        return MapBatch(rows, stacked, scalars)
