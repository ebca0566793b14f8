"""Faces through a whole clip, each with its id."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from salfuse._utils.workers import Task, Workers
from salfuse.features.extractor import Extractor, Maps
from salfuse.features.outlines import runs
from salfuse.features.people.faces import Faces, present
from salfuse.features.people.identities import identities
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
