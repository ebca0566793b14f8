"""The detector's faces through a whole clip, each with its id."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salfuse.features.extractor import Maps
from salfuse.features.people.faces import present
from salfuse.features.people.identities import identities
from salfuse.maps.people import FaceSources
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

    def take(self, rows: np.ndarray) -> "FaceTracks":
        return FaceTracks(*(each[rows] for each in self))


def detected_maps(chunk: Chunk, sources: FaceSources) -> tuple[Maps, np.ndarray]:
    """Return the detector's own maps of a chunk, whatever a table makes of them, and the cuts."""
    if sources.detected is None:
        raise TypeError(f"{chunk.about} has no detected faces.")
    stack = Stack(replace(chunk, extractors={"face": sources.detected}))
    return stack.maps_of("face"), stack.cuts


def face_tracks(chunks: Sequence[Chunk], sources: FaceSources) -> FaceTracks:
    """Follow the faces through all the chunks of one clip."""
    frames, owners, faces, cuts = (list[np.ndarray]() for _ in range(4))
    for chunk in chunks:
        maps, chunk_cuts = detected_maps(chunk, sources)
        chunk_owners, chunk_faces = present(maps.scalars["tracks"])
        owners.append(chunk_owners + sum(map(len, frames)))
        frames.append(maps.frames.clip(chunk.start))
        faces.append(chunk_faces)
        cuts.append(chunk_cuts)
    starts, owner, rows = map(np.concatenate, (frames, owners, faces))
    shots = np.searchsorted(np.concatenate(cuts), starts, side="right")
    ids = 1 + identities(owner, rows, shots, chunks[0].source.times_ms[starts])
    return FaceTracks(starts[owner], np.append(starts[1:], chunks[-1].stop)[owner], ids, rows)
