"""Each face and each area by itself: its part of its map's weight, its dwell, and its id."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse.analysis.weights.evidence import Evidence, Located
from salfuse.features.areas import Areas
from salfuse.features.extractor import Extractor
from salfuse.features.people.corrections import CorrectedFaces
from salfuse.features.people.faces import OutlinedBy, face_rects, is_shown
from salfuse.features.people.parts import GivenPart, Rest
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.catalogue import WHOLE_FACE, is_facial
from salfuse.maps.components import ComponentMaps
from salfuse.maps.face_tracks import FaceTracks
from salfuse.maps.plan import Plan
from salfuse.stats.means import ratio
from salfuse.study.dataset import Dataset

COLUMNS = ["clip", "feature", "id", "time_ms", "weight", "dwell", "method"]


class MemberRows(NamedTuple):
    """A row for each shape of each map in each frame."""

    frame: np.ndarray
    feature: np.ndarray
    bounds: np.ndarray
    weight: np.ndarray
    """Its part of the map's weight, until it is `weighed`."""
    dwell: np.ndarray

    def weighed(self, weights: np.ndarray, first_frame: int) -> "MemberRows":
        """Take the maps' `weights` (frames, features), and count frames within the clip."""
        weight = (self.weight * weights[self.frame, self.feature]).astype(np.float32)
        return self._replace(frame=self.frame + first_frame, weight=weight)


_NO_ROWS = MemberRows(
    np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros((0, 4), "f4"), *np.zeros((2, 0), "f4")
)


def member_rows(
    source: ComponentMaps, frames: np.ndarray, evidence: Evidence, seen: Located
) -> MemberRows:
    """Return the rows of some of a chunk's frames, whose gaze is `seen`."""
    (points, gaze), sets, pieces = seen, evidence.scattered.rows, [_NO_ROWS]
    for index, slots in evidence.scattered.slots.items():
        name, shapes = source.stack.chunk.features[index], slots.shapes[sets]
        if (shapes < 0).all():
            continue
        counts, prior = (
            evidence.allocations[index].counts,
            evidence.scattered.components[index].prior,
        )
        shares = counts + 1e-9 * prior[sets]
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
        # An area stands a second time for a face whose place it has taken.
        same = shapes[:, :, None] == shapes[:, None]
        weight = (same @ (shares[:, slots.component] * slots.fraction[sets])[..., None])[..., 0]
        frame, slot = np.nonzero((shapes >= 0) & (same.argmax(axis=2) == range(shapes.shape[1])))
        outlines = source.members[name].outlines
        inside = outlines.singly().inside(
            shapes.clip(0)[gaze.frame], gaze.x[:, None], gaze.y[:, None]
        )
        for hole, hole_sets in source.stack.outlines(name)[1:]:
            inside &= ~hole.inside(hole_sets[frames[gaze.frame]], gaze.x, gaze.y)[:, None]
        dwell = ratio(points.sums(inside.astype(np.float32)), points.counts[:, None])
        labels = frames[frame].astype(np.int32), np.full(len(frame), index, np.int32)
        values = (array[frame, slot].astype(np.float32) for array in (weight, dwell))
        pieces.append(MemberRows(*labels, outlines.bounds[shapes[frame, slot]], *values))
    return concatenated(pieces)


def by_id_table(
    study: Dataset,
    plan: Plan,
    members: Mapping[str, MemberRows],
    tracks: Mapping[str, FaceTracks],
    anonymous: bool,
) -> pd.DataFrame:
    """Return `COLUMNS`. Shapes that share an id, or have none, are added up."""
    tables = []
    # An anonymous study's areas have no names for ids, but other tables of boxes still may.
    allowed = {i: i for i in ["", *(() if study.areas is None else study.areas["id"])]}
    for clip in study.clips:
        rows, extractors = members[clip.name], plan.chunks[clip.name][0].extractors
        for index in np.unique(rows.feature):
            name = plan.features[index]
            frame, _, bounds, weight, dwell = (array[rows.feature == index] for array in rows)
            areas, followed = _drawn(extractors[name]), None
            if is_facial(name) and name not in plan.own:
                # Eyes and mouths have the id of their face: the table's, or else the tracker's.
                faces = _drawn(extractors.get(WHOLE_FACE) or extractors.get("face"))
                areas, followed = (
                    (faces, None) if faces and faces.has_ids else (areas, tracks.get(clip.name))
                )
            ids = (
                _track_ids(frame, bounds, followed) if followed else _area_ids(frame, bounds, areas)
            )
            if anonymous and not followed:
                ids = np.array([allowed.setdefault(i, f"id-{len(allowed)}") for i in ids], object)
            numbers, labels = pd.factorize(ids)
            keys, group = np.unique(numbers * clip.frames + frame, return_inverse=True)
            columns = {"clip": clip.name, "feature": name, "id": labels[keys // clip.frames]}
            columns |= {"time_ms": clip.times_ms[keys % clip.frames]}
            sums = {
                "weight": np.bincount(group, weight),
                "dwell": np.bincount(group, dwell).clip(max=1),
            }
            tables.append(pd.DataFrame(columns | sums | {"method": "lasso"}))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
    return table.astype(dict.fromkeys(COLUMNS, "str") | dict.fromkeys(COLUMNS[3:6], float))


def _drawn(extractor: Extractor | None) -> Areas | None:
    """Return the table's areas that a map is made from, if any."""
    while isinstance(extractor, Rest | GivenPart):
        extractor = extractor.sources[0]
    if isinstance(extractor, OutlinedBy | CorrectedFaces):
        return extractor.areas
    return extractor if isinstance(extractor, Areas) else None


def _area_ids(frame: np.ndarray, bounds: np.ndarray, areas: Areas | None) -> np.ndarray:
    if areas is None or not areas.has_ids:
        return np.full(len(frame), "", object)
    frames = np.unique(frame)
    places, known, ids = areas.labelled(frames)
    return _nearest(frame, bounds, frames[places], known, ids)


def _track_ids(frame: np.ndarray, bounds: np.ndarray, tracks: FaceTracks) -> np.ndarray:
    row, frames = (tracks := tracks.take(is_shown(tracks.faces))).frames()
    corner, size = np.hsplit(face_rects(tracks.faces[row]), 2)
    ids = tracks.ids.astype(str).astype(object)[row]
    return _nearest(frame, bounds, frames, np.hstack([corner, corner + size]), ids)


def _nearest(
    frame: np.ndarray, bounds: np.ndarray, frames: np.ndarray, known: np.ndarray, ids: np.ndarray
) -> np.ndarray:
    """Give each shape the id of the known one in its frame that it fits into best."""
    order = np.argsort(frames, kind="stable")
    first, stop = np.searchsorted(frames[order], [frame, frame + 1])
    found, least = np.full(len(frame), "", object), np.full(len(frame), np.inf)
    for step in range((stop - first).max(initial=0)):
        other = order[np.minimum(first + step, len(order) - 1)]
        steps = (bounds - known[other]) / np.tile(known[other, 2:] - known[other, :2] + 1e-9, 2)
        misfit = np.where(first + step < stop, np.square(steps).sum(axis=1), np.inf)
        found[misfit < least], least = ids[other][misfit < least], np.minimum(misfit, least)
    return found
