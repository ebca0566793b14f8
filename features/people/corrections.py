"""A table of faces that began as the detector's: telling that it did, and drawing it alike.

A table holds only boxes, but the face map also rests on each face's landmarks and confidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from salfuse.features.areas import Areas
from salfuse.features.extractor import Derived, Extractor, Maps
from salfuse.features.outlines import runs
from salfuse.features.people.detectors import CONFIDENCE, LANDMARKS, SIZE
from salfuse.features.people.faces import Faces, draw_faces, given_rows, is_shown, present, showing
from salfuse.features.people.identities import tracklets
from salfuse.features.people.parts import pixel_boxes
from salfuse.features.people.tracking import SAME_PLACE, landmarks
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source

COPIED = "copied"
"""A scalar that the maps of a table have if it began as the detector's."""
_COPIED, _UNCHANGED, _ROUNDING_PX = 0.005, 0.05, 0.1
"""How far a keyframe that was copied, and any box that was left alone, may be from the detector's
box, in heights of the face."""
_LEAST_COPIED = 0.25
"""The share of keyframes. Nobody who draws a face meets the detector's box so closely."""
_LEAST_ALIKE = 0.02


class Agreement(NamedTuple):
    """How a table's shapes of one name compare with the detector's, in some frames."""

    is_copied: bool
    is_unchanged: bool


def looks_copied(areas: Areas) -> bool:
    """Whether boxes are written as the detector's are, in tenths of a pixel.

    This spares other tables the detector's work.
    """
    boxes = [each.values[:, 0, :4] for each in areas.spans if each.shape == "box"]
    tenths = 10 * np.vstack([np.zeros((0, 4)), *boxes])
    alike = (abs(tenths - tenths.round()) < 1e-3).all(axis=1) & (tenths.round() % 10).any(axis=1)
    return bool(alike.sum() > _LEAST_ALIKE * len(alike))


def agreement(areas: Areas, name: str, detected: Maps, source: Source, frames: range) -> Agreement:
    """Compare the table's `face`, `eyes` or `mouth` with those of the `detected` faces."""
    compared = _changes(areas, detected, frames)
    owners, faces = showing(detected.scalars["tracks"][detected.rows(compared)])
    found, heights = pixel_boxes(faces, name, source), faces[:, SIZE][:, 1] * source.picture.height
    places, given, is_keyframe = areas.boxes(compared)
    errors = _nearest(places, given, owners, found, heights)[1]
    is_copied = (errors[is_keyframe] < _COPIED).sum() >= max(_LEAST_COPIED * is_keyframe.sum(), 1)
    # A face that is out of sight throughout has no rows.
    least, count, most = (
        np.bincount(each, minlength=len(compared))
        for each in (owners[source.is_in_sight(found)], places, owners)
    )
    is_unchanged = (
        (is_copied or not len(given))
        and all(each.shape == "box" for each in areas.spans)
        and (errors < _UNCHANGED).all()
        and ((least <= count) & (count <= most)).all()
    )
    return Agreement(bool(is_copied), bool(is_unchanged))


@dataclass(frozen=True, eq=False)
class CorrectedFaces(Derived, Faces):
    """A table's faces. If it was copied from the detector's, each is drawn as the detector drew it.

    A face that the detector lacks gets the median landmarks and confidence of the others.
    """

    sources: tuple[Extractor]
    areas: Areas
    drawn: Extractor
    """Draws a table that owes nothing to the detector."""
    method = "corrected faces"

    @property
    def key(self) -> None:
        return None

    def derive(self, footage: Footage, maps: Sequence[Maps]) -> Maps:
        (detected,), source, chunk = maps, footage.source, range(footage.start, footage.stop)
        if not any(agreement(self.areas, "face", detected, source, chunk)):
            return self.drawn(footage)
        frames = _changes(self.areas, detected, chunk)
        owners, found = present(detected.scalars["tracks"][detected.rows(frames)])
        places, rects = self.areas.bounding_boxes(frames)
        boxes = pixel_boxes(found, "face", source)[:, :4]
        nearest, errors = _nearest(places, rects, owners, boxes, boxes[:, 3])
        is_given = np.isin(np.arange(len(found)), nearest[errors < SAME_PLACE])
        faces, shown = given_rows(source, rects), is_shown(found)
        if shown.any():
            known = errors < SAME_PLACE
            known[known] = shown[nearest[known]]
            traits = np.column_stack(
                [(landmarks(found) / found[:, None, SIZE]).reshape(-1, 8), found[:, CONFIDENCE]]
            )
            traits = np.where(known[:, None], traits[nearest], np.median(traits[shown], axis=0))
            faces[:, LANDMARKS] = traits[:, :8] * np.tile(faces[:, SIZE], 4)
            faces[:, CONFIDENCE] = traits[:, 8]
        fading = ~shown & ~is_given & _is_kept(owners, found, is_given, len(frames))
        owners, faces = np.append(places, owners[fading]), np.vstack([faces, found[fading]])
        order = np.argsort(owners, kind="stable")
        by_frame = np.split(faces[order], np.searchsorted(owners[order], range(1, len(frames))))
        drawn = draw_faces(frames, by_frame, footage.shape)
        scalars = {**drawn.scalars, COPIED: np.ones(len(frames))}
        return replace(drawn, scalars=scalars, outlines=self.areas.outlines(frames))


def _is_kept(owners: np.ndarray, found: np.ndarray, is_given: np.ndarray, maps: int) -> np.ndarray:
    """A face fades in and out beyond its rows in the table, if that still has the nearest one."""
    shown, is_kept = is_shown(found), np.ones(len(found), bool)
    if shown.all():
        return is_kept
    tracklet = tracklets(owners, found, np.zeros(maps))
    for number in np.intersect1d(tracklet[shown], tracklet[~shown]):
        rows = tracklet == number
        is_kept[rows] = np.interp(owners[rows], owners[rows & shown], is_given[rows & shown]) > 0.5
    return is_kept


def _changes(areas: Areas, detected: Maps, frames: range) -> np.ndarray:
    """Return the frames that have a new map of the detector's, a keyframe, or an area's end."""
    edges = [edge for each in areas.spans for edge in (each.first, each.stop)]
    changes = np.unique(np.concatenate([detected.frames, *edges]).clip(frames.start))
    return changes[changes < frames.stop]


def _nearest(
    places: np.ndarray, given: np.ndarray, owners: np.ndarray, found: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each given box's nearest found one in its frame, and the largest step between them.

    Steps are in the found box's `units`, and infinite where the frame has none.
    """
    one, other = runs(*np.searchsorted(owners, [places, places + 1]))
    steps = given[one] - found[other]
    steps[:, 4:] = np.radians((steps[:, 4:] + 180) % 360 - 180) * units[other, None] / 4
    errors = (abs(steps).max(axis=1) - _ROUNDING_PX) / units[other]
    nearest, least = np.zeros(len(given), int), np.full(len(given), np.inf)
    np.minimum.at(least, one, errors)
    best = errors == least[one]
    nearest[one[best]] = other[best]
    return nearest, least
