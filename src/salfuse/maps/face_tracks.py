"""Faces through a whole clip, each with its id."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from salfuse._utils.workers import Task, Workers
from salfuse.features.areas import Areas
from salfuse.features.extractor import Extractor, Maps
from salfuse.features.outlines import runs
from salfuse.features.people.corrections import CorrectedFaces
from salfuse.features.people.faces import Faces, OutlinedBy, face_rects, is_shown, present
from salfuse.features.people.identities import identities
from salfuse.features.people.parts import GivenPart, Rest
from salfuse.features.people.roles import ByRole
from salfuse.maps.catalogue import WHOLE_FACE
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk, Stack


class FaceTracks(NamedTuple):
    """A row for each face in each map, in order of time. Faces that fade in or out are included."""

    starts: np.ndarray
    stops: np.ndarray
    """A row holds from frame `start` of the clip to `stop - 1`."""
    ids: np.ndarray
    """From 1 in each clip, as faces appear."""
    faces: np.ndarray
    """The rows of `track`, which `draw_faces` turns into maps and `pixel_boxes` into boxes."""

    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each face in each frame, its row and the frame."""
        return runs(self.starts, self.stops)

    def take(self, rows: np.ndarray) -> "FaceTracks":
        return FaceTracks(*(each[rows] for each in self))


class ShownFaces(NamedTuple):
    """A row for each face that has an outline, in each of a clip's ascending frames."""

    frames: np.ndarray
    ids: np.ndarray
    """Text: the id in the user's table, or else the tracker's."""
    boxes: np.ndarray
    """(rows, 4): the middle and the size, in fractions of the picture."""
    tracks: np.ndarray
    rows: np.ndarray
    """The tracker's id, and the row of the `FaceTracks`."""


def face_maps(chunk: Chunk, extractor: Extractor) -> tuple[Maps, np.ndarray]:
    """Return one extractor's faces in a chunk, whatever else the chunk has, and the cuts."""
    stack = Stack(replace(chunk, extractors={"face": extractor}))
    return stack.maps_of("face"), stack.cuts


def study_tracks(plan: Plan, workers: Workers) -> dict[str, FaceTracks]:
    """Follow the faces, given or detected, through each clip whose maps have any."""
    tasks = {}
    for clip, chunks in plan.chunks.items():
        whole = chunks[0].extractors.get(WHOLE_FACE) or chunks[0].extractors.get("face")
        if faces := whole if isinstance(whole, Faces) else plan.faces[clip].detected:
            tasks[clip] = Task(
                chunks[0].about, partial(face_tracks, chunks, faces), chunks[-1].stop
            )
    return dict(zip(tasks, workers.run("Faces", list(tasks.values())), strict=True))


def face_tracks(chunks: Sequence[Chunk], extractor: Extractor) -> FaceTracks:
    """Follow the faces through all the chunks of one clip."""
    frames, owners, faces, cuts = (list[np.ndarray]() for _ in range(4))
    for chunk in chunks:
        maps, chunk_cuts = face_maps(chunk, extractor)
        chunk_owners, chunk_faces = present(maps.scalars["tracks"])
        owners.append(chunk_owners + sum(map(len, frames)))
        frames.append(maps.frames.clip(chunk.start))
        faces.append(chunk_faces)
        cuts.append(chunk_cuts)
    starts, owner, rows = map(np.concatenate, (frames, owners, faces))
    shots = np.searchsorted(np.concatenate(cuts), starts, side="right")
    ids = 1 + identities(owner, rows, shots, chunks[0].source.times_ms[starts])
    return FaceTracks(starts[owner], np.append(starts[1:], chunks[-1].stop)[owner], ids, rows)


def shown_faces(chunks: Sequence[Chunk], extractor: Extractor) -> ShownFaces:
    tracks = face_tracks(chunks, extractor)
    rows, frames = tracks.frames()
    order = np.argsort(frames, kind="stable")
    order = order[is_shown(tracks.faces[rows[order]])]
    frames, (*_, numbers, faces) = frames[order], tracks.take(rows[order])
    ids = numbers.astype(str).astype(object)
    if (areas := drawn_areas(extractor)) and areas.has_ids:
        given = area_ids(frames, face_bounds(faces), areas)
        ids = np.where(given == "", "unnamed-" + ids, given)
    return ShownFaces(frames, ids, faces[:, :4], numbers, rows[order])


def drawn_areas(extractor: Extractor | None) -> Areas | None:
    """Return the table's areas that a map is made from, if any."""
    while isinstance(extractor, Rest | GivenPart | ByRole):
        extractor = extractor.sources[0]
    if isinstance(extractor, OutlinedBy | CorrectedFaces):
        return extractor.areas
    return extractor if isinstance(extractor, Areas) else None


def face_bounds(faces: np.ndarray) -> np.ndarray:
    corner, size = np.hsplit(face_rects(faces), 2)
    return np.hstack([corner, corner + size])


def area_ids(frame: np.ndarray, bounds: np.ndarray, areas: Areas | None) -> np.ndarray:
    """Give each shape the id of the table's area that it fits, or ""."""
    if areas is None or not areas.has_ids:
        return np.full(len(frame), "", object)
    frames = np.unique(frame)
    places, known, ids = areas.labelled(frames)
    return np.append(ids.astype(object), "")[best_fits(frame, bounds, frames[places], known)]


def best_fits(
    frame: np.ndarray, bounds: np.ndarray, frames: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Return, for each shape, the known one in its frame that it fits into best, or -1."""
    order = np.argsort(frames, kind="stable")
    first, stop = np.searchsorted(frames[order], [frame, frame + 1])
    found, least = np.full(len(frame), -1), np.full(len(frame), np.inf)
    for step in range((stop - first).max(initial=0)):
        other = order[np.minimum(first + step, len(order) - 1)]
        steps = (bounds - known[other]) / np.tile(known[other, 2:] - known[other, :2] + 1e-9, 2)
        misfit = np.where(first + step < stop, np.square(steps).sum(axis=1), np.inf)
        found[misfit < least], least = other[misfit < least], np.minimum(misfit, least)
    return found
