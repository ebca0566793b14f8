"""Each face and each area by itself: its part of its map's weight, its dwell, and its id."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse.analysis.weights.evidence import Evidence, Located
from salfuse.features.people.faces import is_shown
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.catalogue import WHOLE_FACE, is_facial
from salfuse.maps.components import ComponentMaps
from salfuse.maps.dwell_areas import Area
from salfuse.maps.face_tracks import FaceTracks, area_ids, best_fits, drawn_areas, face_bounds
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
    source: ComponentMaps,
    areas: Mapping[str, Area],
    frames: np.ndarray,
    evidence: Evidence,
    seen: Located,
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
        outlines, ((widened, widened_sets), *holes) = source.members[name].outlines, areas[name]
        # A frame's shapes have the same order with their margins as without.
        firsts = outlines.sets[source.stack.outlines(name)[0][1][frames]]
        own = shapes + (widened.sets[widened_sets[frames]] - firsts)[:, None]
        inside = widened.singly().inside(
            np.where(shapes < 0, 0, own)[gaze.frame], gaze.x[:, None], gaze.y[:, None]
        )
        for hole, hole_sets in holes:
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
    hidden = hidden_ids(study, plan) if anonymous else {}
    for clip in study.clips:
        rows = members[clip.name]
        for index in np.unique(rows.feature):
            name = plan.features[index]
            frame, _, bounds, weight, dwell = (array[rows.feature == index] for array in rows)
            ids = shape_ids(plan, clip.name, name, frame, bounds, tracks.get(clip.name), hidden)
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


def shape_ids(
    plan: Plan,
    clip: str,
    name: str,
    frame: np.ndarray,
    bounds: np.ndarray,
    tracks: FaceTracks | None,
    hidden: Mapping[str, str],
) -> np.ndarray:
    """Return the id of each of a map's shapes, or "". Those in `hidden` are replaced."""
    extractors = plan.chunks[clip][0].extractors
    areas = drawn_areas(extractors[name])
    if is_facial(name) and name not in plan.own:
        # Eyes and mouths have the id of their face: the table's, or else the tracker's.
        faces = drawn_areas(extractors.get(WHOLE_FACE) or extractors.get("face"))
        if faces and faces.has_ids:
            areas = faces
        elif tracks:
            return _track_ids(frame, bounds, tracks)
    return np.array([hidden.get(each, each) for each in area_ids(frame, bounds, areas)], object)


def hidden_ids(study: Dataset, plan: Plan) -> dict[str, str]:
    """Number the ids in tables of boxes. Those of an anonymous study's areas are no names."""
    allowed = {"", *(() if study.areas is None else study.areas["id"])}
    tables = (drawn_areas(e) for own in plan.chunks.values() for e in own[0].extractors.values())
    ids = (each for table in tables if table for spans in table.spans for each in spans.ids)
    named = dict.fromkeys(each for each in ids if each not in allowed)
    return {each: f"id-{number}" for number, each in enumerate(named, len(allowed))}


def _track_ids(frame: np.ndarray, bounds: np.ndarray, tracks: FaceTracks) -> np.ndarray:
    row, frames = (tracks := tracks.take(is_shown(tracks.faces))).frames()
    ids = np.append(tracks.ids.astype(str).astype(object)[row], "")
    return ids[best_fits(frame, bounds, frames, face_bounds(tracks.faces[row]))]
