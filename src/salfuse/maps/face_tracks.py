"""The detector's faces through a whole clip, each with its id."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salfuse.features.extractor import Maps
from salfuse.features.faces.identities import identities
from salfuse.features.faces.map import present
from salfuse.maps.people import FaceSources
from salfuse.maps.stack import Part, Stack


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


def detected_maps(part: Part, sources: FaceSources) -> tuple[Maps, np.ndarray]:
    """Return the detector's own maps of a part, whatever a table makes of them, and the cuts."""
    if sources.detected is None:
        raise TypeError(f"{part.about} has no detected faces.")
    stack = Stack(replace(part, extractors={"face": sources.detected}))
    return stack.maps_of("face"), stack.cuts


def face_tracks(parts: Sequence[Part], sources: FaceSources) -> FaceTracks:
    """Follow the faces through all the parts of one clip."""
    frames, owners, faces, cuts = (list[np.ndarray]() for _ in range(4))
    for part in parts:
        maps, part_cuts = detected_maps(part, sources)
        part_owners, part_faces = present(maps.scalars["tracks"])
        owners.append(part_owners + sum(map(len, frames)))
        frames.append(maps.frames.clip(part.start))
        faces.append(part_faces)
        cuts.append(part_cuts)
    starts, owner, rows = map(np.concatenate, (frames, owners, faces))
    shots = np.searchsorted(np.concatenate(cuts), starts, side="right")
    ids = 1 + identities(owner, rows, shots, parts[0].source.times_ms[starts])
    return FaceTracks(starts[owner], np.append(starts[1:], parts[-1].stop)[owner], ids, rows)
