"""A chunk's maps as gaze meets them: blurred by its scatter, with a component for each face.

An area, and a face's eyes or mouth, has components in the same way.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from salfuse.features.extractor import Outlined
from salfuse.features.members import Members
from salfuse.fusion.components import Components
from salfuse.fusion.grid import normalise
from salfuse.maps.catalogue import CATALOGUE, factors, is_facial, is_prior, roles
from salfuse.maps.stack import Stack

MOST_COMPONENTS = 12
"""Of one map. In a crowd, the smallest members share the last one."""
_LARGEST_PERSON = 30
"""In faces. A larger area is taken for a part of the scene, and leaves the faces in it alone."""
_LATTICE = np.stack(np.meshgrid(*[np.array([-1, 0, 1]) / 3] * 2), axis=-1).reshape(-1, 2)
Cells = tuple[float, float]
"""A length, as rows and as columns of the grid."""


class Slots(NamedTuple):
    """Which component each member of a map is in. Arrays are (sets, members), padded."""

    shapes: np.ndarray
    """The member, as a shape of the map's outlines, or -1. An area that has taken a face's place
    stands once more for that face."""
    component: np.ndarray
    """(members,)."""
    fraction: np.ndarray
    """The member's part of its component."""


class ScatteredMaps(NamedTuple):
    rows: np.ndarray
    """(frames,): which set of maps each frame uses."""
    maps: np.ndarray
    """(sets, features, cells): float32 densities, with components in their prior shares."""
    components: dict[int, Components]
    """By the index of the feature, for those that have members."""
    slots: dict[int, Slots]
    present: np.ndarray
    """(frames, features)."""


@dataclass(frozen=True, eq=False)
class ComponentMaps:
    stack: Stack

    @cached_property
    def members(self) -> dict[str, Members]:
        """By feature. A mask is not divided, and has none."""
        found: dict[str, Members] = {}
        for name in self.stack.chunk.features:
            extractor = self.stack.chunk.extractors.get(name)
            if isinstance(extractor, Outlined):
                whole = self.stack.layers(name)[0]
                if whole.outlines and not whole.outlines.has_masks:
                    found[name] = extractor.members(whole, whole.outlines)
        return found

    def at(self, frames: np.ndarray, scatter: Cells, error: Cells = (0, 0)) -> ScatteredMaps:
        """Return the maps of some ascending frames of the chunk.

        The `scatter` blurs those maps that are not densities of gaze already; an `error` that was
        added to the gaze blurs them all.
        """
        chunk, grid = self.stack.chunk, self.stack.grid
        rows, firsts = self.stack.sets(frames)
        both: Cells = tuple(np.hypot(scatter, error))  # type: ignore[assignment]
        maps = np.empty((len(firsts), len(chunk.features), grid.size), np.float32)
        members = {name: self._members_at(name, firsts, both) for name in self.members}
        for name in (name for name in ("face", *roles(members, chunk.own)) if name in members):
            self._hand_faces_to_areas(name, members)
        components, slots = {}, {}
        for index, name in enumerate(chunk.features):
            if name in members:
                components[index], slots[index] = _bounded(*members[name])
                maps[:, index] = components[index].mixed(components[index].prior, slice(None))
            else:
                blur = error if self._has_scatter(name) else both
                repeats, distinct = self.stack.sets(firsts, factors(name))
                blurred = normalise(grid.scattered(self._sharp(name, distinct), blur))
                maps[:, index] = blurred if len(distinct) in (1, len(firsts)) else blurred[repeats]
        return ScatteredMaps(rows, maps, components, slots, (maps.max(axis=2) > 0)[rows])

    def _has_scatter(self, feature: str) -> bool:
        names = [name for name in factors(feature) if name not in self.stack.chunk.own]
        if len(factors(feature)) > 1 and any(map(is_facial, names)):
            return True  # a product takes the face map as it is drawn, with a blur of its own
        return is_prior(feature) or any(CATALOGUE[name].is_gaze for name in names)

    def _sharp(self, feature: str, frames: np.ndarray) -> np.ndarray:
        """Return (frames, cells), of any scale."""
        if len(factors(feature)) > 1:
            return reduce(np.multiply, (self.stack.values(n, frames) for n in factors(feature)))
        whole, *holes = self.stack.layers(feature)
        values = whole.values[whole.rows(self.stack.chunk.start + frames)].astype(np.float32)
        return self.stack.grid.flatten(values * self._open(feature, frames) if holes else values)

    def _open(self, name: str, frames: np.ndarray) -> np.ndarray:
        """Return (frames, rows, columns): the share of each cell that a map's holes leave."""
        shape = self.stack.grid.shape
        covers = [
            hole.take(sets[frames]).covered(shape) for hole, sets in self.stack.outlines(name)[1:]
        ]
        return np.maximum(1 - sum(covers), 0)

    def _members_at(self, name: str, frames: np.ndarray, scatter: Cells) -> "_Padded":
        grid, members, (whole, *holes) = (
            self.stack.grid,
            self.members[name],
            self.stack.layers(name),
        )
        shapes = members.padded(whole.rows(self.stack.chunk.start + frames))
        frame, slot = np.nonzero(shapes >= 0)
        masses = members.cell_masses(shapes[frame, slot], grid.shape, scatter)
        masses = grid.flatten(masses * self._open(name, frames)[frame] if holes else masses)
        densities = np.zeros((*shapes.shape, grid.size), np.float32)
        blurred = grid.scattered(masses, scatter) if members.gaussians is None else masses
        densities[frame, slot] = normalise(blurred)
        prior = np.zeros(shapes.shape, np.float32)
        # Between equal shares and shares by size: gaze follows size only loosely.
        prior[frame, slot] = np.sqrt(members.masses[shapes[frame, slot]]) * masses.any(axis=1)
        return _Padded(densities, prior, shapes)

    def _hand_faces_to_areas(self, feature: str, members: dict[str, "_Padded"]) -> None:
        """An area that is drawn on a person takes over their face, or the two would share gaze."""
        own, face = self.stack.chunk.own, members[feature]
        names = [n for n in members if not is_facial(n, own) and n not in ("body", "text")]
        if not names or not face.prior.any():
            return
        outlines = self.members[feature].outlines
        sizes = outlines.sizes[face.shapes]
        points = outlines.middles[face.shapes][:, :, None] + sizes[:, :, None] * _LATTICE
        holders = {}
        for name in (name for name in names if members[name].prior.any()):
            drawn, shapes = self.members[name].outlines, members[name].shapes[:, :, None]
            inside = drawn.singly().inside(
                shapes.clip(0)[..., None], *np.moveaxis(points[:, None], -1, 0)
            )
            relative = drawn.sizes[shapes].prod(axis=-1) / sizes.prod(axis=-1)[:, None]
            holds = (inside.mean(axis=-1) > 0.5) & (members[name].prior > 0)[:, :, None]
            holders[name] = np.where(holds & (relative <= _LARGEST_PERSON), relative, np.inf)
        smallest = np.min([size.min(axis=1) for size in holders.values()], axis=0, initial=np.inf)
        for name, size in holders.items():
            taken = np.isfinite(smallest) & (size.min(axis=1) == smallest) & (face.prior > 0)
            if taken.any():
                area, slot = members[name], size.argmin(axis=1)
                prior, shapes = (np.take_along_axis(a, slot, 1) for a in (area.prior, area.shapes))
                added = (
                    face.densities * taken[..., None],
                    prior * taken,
                    np.where(taken, shapes, -1),
                )
                members[name] = _Padded(*map(np.hstack, zip(area, added, strict=True)))
                face.densities[taken], face.prior[taken], face.shapes[taken] = 0, 0, -1


class _Padded(NamedTuple):
    """(sets, members), and for `densities` the cells too."""

    densities: np.ndarray
    prior: np.ndarray
    shapes: np.ndarray


def _bounded(
    densities: np.ndarray, prior: np.ndarray, shapes: np.ndarray
) -> tuple[Components, Slots]:
    """Return at most `MOST_COMPONENTS`, the last of which holds all further members."""
    last, prior = MOST_COMPONENTS - 1, normalise(prior)
    component, fraction = np.arange(prior.shape[1]).clip(max=last), np.ones_like(prior)
    if prior.shape[1] > MOST_COMPONENTS:
        fraction[:, last:] = normalise(prior[:, last:])
        densities = np.hstack([densities[:, :last], fraction[:, None, last:] @ densities[:, last:]])
        prior = np.column_stack([prior[:, :last], prior[:, last:].sum(axis=1)])
    return Components(densities, prior), Slots(shapes, component, fraction)
