"""Areas through whole clips, each face or id by itself, and which of them an event names."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.wording import natural_order, some
from salfuse._utils.workers import Workers
from salfuse.analysis.weights.by_id import shape_ids
from salfuse.features.margins import Layer
from salfuse.features.outlines import Outlines
from salfuse.maps.by_chunk import chunk_results
from salfuse.maps.catalogue import ROLE_AREAS, ROLES, WHOLE_FACE, is_facial, roles
from salfuse.maps.dwell_areas import Area, dwell_areas
from salfuse.maps.face_tracks import FaceTracks, study_tracks
from salfuse.maps.plan import Plan, map_name
from salfuse.maps.stack import Chunk, Stack


def inside(area: Area, frames: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return whether points, in fractions of the picture, lie in an area. All are broadcast."""
    whole, *holes = (outlines.inside(sets[frames], x, y) for outlines, sets in area)
    return whole & ~np.any(holes, axis=0)


def showing(area: Area) -> np.ndarray:
    """Return (frames,): whether the area has any outline."""
    outlines, sets = area[0]
    return outlines.showing[sets]


def during(area: Area, frames: np.ndarray) -> Area:
    """Return the area in some frames only, which are then numbered from 0."""
    kept = (np.unique(sets[frames], return_inverse=True) for _, sets in area)
    return [
        Layer(each.take(sets), order) for (each, _), (sets, order) in zip(area, kept, strict=True)
    ]


class Region(NamedTuple):
    """A map's shapes with one `id`, or all of them if that is None."""

    name: str
    id: str | None = None


class Regions:
    """The outlines of a study's areas, with the frames of each clip counted from its start."""

    def __init__(self, plan: Plan, workers: Workers) -> None:
        self._plan, self._workers = plan, workers
        self._ids: dict[tuple[str, str], np.ndarray] = {}
        chunks = {name: [c.only(plan.areas) for c in own] for name, own in plan.chunks.items()}
        found = chunk_results("Outlines", chunks, workers, lambda c: partial(_chunk_areas, c))
        self._chunks = found
        self._areas = {
            clip: {name: _joined([each.areas[name] for each in pieces]) for name in plan.areas}
            for clip, pieces in found.items()
        }
        self.cuts = {
            clip: np.concatenate([each.cuts for each in own]) for clip, own in found.items()
        }
        """The frames that open a shot."""

    @property
    def steady(self) -> list[str]:
        """The areas but for speakers' and listeners', which gaze can leave by standing still."""
        by_role = (*roles(ROLES, self._plan.own), *ROLE_AREAS)
        return sorted((n for n in self._plan.areas if n not in by_role), key=WHOLE_FACE.__eq__)

    def area(self, clip: str, region: Region) -> Area:
        whole = self._areas[clip][region.name]
        if region.id is None:
            return whole
        (outlines, sets), kept = whole[0], self._shape_ids(clip, region.name) == region.id
        own = outlines.singly(np.flatnonzero(kept))
        return [
            Layer(own._replace(sets=np.append(0, np.cumsum(kept))[outlines.sets]), sets),
            *whole[1:],
        ]

    def members(self, clip: str, name: str) -> list[Region]:
        ids = sorted(set(self._shape_ids(clip, name)), key=natural_order)
        return [Region(name, each) for each in ids]

    def find(self, clip: str, text: str) -> Region:
        """Return what an event means by an area's name, an id, or both as in `mouth:2`."""
        names = {name.casefold(): name for name in self._plan.areas}
        if name := names.get(map_name(text).casefold()):
            return Region(name)
        stated, colon, rest = (part.strip() for part in text.rpartition(":"))
        name = names.get(map_name(stated).casefold()) if colon else None
        own = [n for n in self.steady if not is_facial(n, self._plan.own)]
        face = [n for n in (WHOLE_FACE, "face") if n in self._plan.areas][:1]
        wanted = (rest if name else text).casefold()
        members = [m for n in ([name] if name else [*own, *face]) for m in self.members(clip, n)]
        known = [member for member in members if member.id]
        found = [member for member in known if str(member.id).casefold() == wanted]
        if len(found) == 1:
            return found[0]
        choices = [f"{member.name}:{member.id}" for member in found or known]
        if found:
            raise InputError(
                f"In {clip!r}, the events' {text!r} could be {some(choices)}. Write one."
            )
        raise InputError(
            f"The events name {text!r} in {clip!r}, which is no area and no id there. Choose from "
            f"{some([*self._plan.areas, *choices], 12)}. A face needs face among the features."
        )

    def _shape_ids(self, clip: str, name: str) -> np.ndarray:
        if (clip, name) not in self._ids:
            outlines, sets = self._areas[clip][name][0]
            first_frames = np.searchsorted(sets, np.arange(len(outlines.showing)))
            frames = first_frames.clip(max=len(sets) - 1).repeat(np.diff(outlines.sets))
            bounds = np.concatenate([each.bounds[name] for each in self._chunks[clip]])
            tracks = self._tracks.get(clip) if is_facial(name) else None
            self._ids[clip, name] = shape_ids(self._plan, clip, name, frames, bounds, tracks, {})
        return self._ids[clip, name]

    @cached_property
    def _tracks(self) -> Mapping[str, FaceTracks]:
        return study_tracks(self._plan, self._workers)


class _ChunkAreas(NamedTuple):
    areas: dict[str, Area]
    bounds: dict[str, np.ndarray]
    """Of each of an area's shapes without its margin, by which its id is found."""
    cuts: np.ndarray


def _chunk_areas(chunk: Chunk) -> _ChunkAreas:
    stack, frames = Stack(chunk), np.arange(chunk.frames)
    areas, bounds = {name: during(area, frames) for name, area in dwell_areas(stack).items()}, {}
    for name, ((_, sets), *_) in areas.items():
        plain, plain_sets = stack.outlines(name)[0]
        bounds[name] = plain.take(plain_sets[np.unique(sets, return_index=True)[1]]).bounds
    return _ChunkAreas(areas, bounds, stack.cuts)


def _joined(pieces: Sequence[Area]) -> Area:
    """Put the chunks of one area end to end."""
    layers = []
    for layer in zip(*pieces, strict=True):
        outlines, by_frame = zip(*layer, strict=True)
        sets, kinds, bounds, starts, numbers = zip(*outlines, strict=True)
        before = np.cumsum([0, *(len(each) - 1 for each in sets[:-1])])
        join = np.concatenate
        whole = Outlines(
            _continued(sets), join(kinds), join(bounds), _continued(starts), join(numbers)
        )
        layers.append(Layer(whole, np.concatenate(list(map(np.add, by_frame, before)))))
    return layers


def _continued(offsets: Sequence[np.ndarray]) -> np.ndarray:
    return np.append(0, np.cumsum(np.concatenate(list(map(np.diff, offsets)))))
