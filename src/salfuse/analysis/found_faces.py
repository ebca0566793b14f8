"""The faces that a detector found, as a table of areas with few enough keyframes to correct."""

from functools import partial

import numpy as np
import pandas as pd

from salfuse._utils.workers import Task, Workers
from salfuse.features.faces.map import DetectedFaces, face_rects, showing
from salfuse.features.faces.parts import FacePart, part_boxes
from salfuse.features.faces.tracking import identities
from salfuse.features.source import Source
from salfuse.maps.catalogue import WHOLE_FACE
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Part, Stack

FILE = "faces.csv"
_COLUMNS = ["name", "clip", "id", "time_ms", "x", "y", "width", "height", "angle_deg"]
_TOLERANCE = 0.02
"""How far a box may be from the line between two keyframes, in heights of its face."""


def has_found_faces(plan: Plan) -> bool:
    """Whether the faces of every clip are the detector's."""
    return all(isinstance(p.extractors.get(_whole(p)), DetectedFaces) for p in plan.all_parts)


def found_parts(part: Part) -> list[str]:
    """Return the names of the maps that are parts of the detector's faces."""
    return [name for name, each in part.extractors.items() if isinstance(each, FacePart)]


def faces_table(plan: Plan, workers: Workers) -> pd.DataFrame:
    """Return the keyframes of every face, and of those of its parts that are among the maps."""
    tasks = [Task(part.about, partial(_keyframes, part), part.frames) for part in plan.all_parts]
    rows: list[tuple] = []
    numbers = dict.fromkeys(plan.parts, 0)
    for part, faces in zip(plan.all_parts, workers.run("Faces", tasks), strict=True):
        clip = part.source.name
        for face in faces:
            numbers[clip] += 1
            rows += [(name, clip, numbers[clip], *row) for name in face for row in face[name]]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _whole(part: Part) -> str:
    return WHOLE_FACE if WHOLE_FACE in part.extractors else "face"


def _keyframes(part: Part) -> list[dict[str, list]]:
    """Return, for each face and by name, rows of time, box and angle."""
    stack, source = Stack(part.only([_whole(part)])), part.source
    maps, size_px = stack.maps_of(_whole(part)), source.picture[2:]
    owners, faces = showing(maps.scalars["tracks"])
    boxes = {"face": (face_rects(faces), np.zeros(len(faces)))}
    boxes |= {name: part_boxes(faces, name, size_px) for name in found_parts(part)}
    # In pixels, (faces, names, 5).
    values = np.stack([np.column_stack(each) for each in boxes.values()], axis=1)
    values = values * (*size_px, *size_px, 1) + (*source.picture[:2], 0, 0, 0)
    starts, stops = np.maximum(maps.frames, part.start), np.append(maps.frames[1:], part.stop)
    ids, found = identities(owners, faces, np.isin(starts, stack.cuts)), []
    for own in pd.Series(ids).groupby(ids).indices.values():
        # A map holds until the next, so the last box is given again for the last frame.
        frames, first = np.unique(
            np.append(starts[owners[own]], stops[owners[own[-1]]] - 1), return_index=True
        )
        path = values[np.append(own, own[-1])[first]]
        times_ms = source.times_ms[frames]
        kept = _corners(times_ms, path)
        found.append(
            {
                name: np.column_stack([times_ms[kept], each]).round(1).tolist()
                for name, each in zip(boxes, path[kept].swapaxes(0, 1), strict=True)
                if _is_ever_seen(each, source)
            }
        )
    return found


def _corners(times_ms: np.ndarray, path: np.ndarray) -> list[int]:
    """Return the steps between which a path is straight enough, by Douglas and Peucker's rule."""
    scaled = path / path[:, 0, 3].mean()
    scaled[..., 4] = np.unwrap(np.radians(path[..., 4]), axis=0) / 4  # as a corner moves by it
    scaled, last = scaled.reshape(len(path), -1), len(path) - 1
    kept, stretches = {0, last}, [(0, last)] if last else []
    while stretches:
        start, end = stretches.pop()
        progress = (times_ms[start:end] - times_ms[start]) / (times_ms[end] - times_ms[start])
        line = scaled[start] + progress[:, None] * (scaled[end] - scaled[start])
        errors = abs(scaled[start:end] - line).max(axis=1)
        if errors.max() > _TOLERANCE:
            kept.add(worst := start + int(errors.argmax()))
            stretches += [(start, worst), (worst, end)]
    return sorted(kept)


def _is_ever_seen(boxes: np.ndarray, source: Source) -> bool:
    """A table is refused for an area that never reaches a pixel into the picture."""
    low, size = boxes[:, :2] - source.picture[:2], np.array(source.picture[2:])
    return bool(((low < size - 1) & (low + boxes[:, 2:4] > 1)).all(axis=1).any())
