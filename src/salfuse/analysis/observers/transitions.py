"""How often gaze goes from one area, or one person, to another."""

import numpy as np
import pandas as pd

from salfuse.analysis.observers.looks import inside_by_frame
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.visits import Runs, find_gaps, find_visits
from salfuse.maps.dwell_areas import Area

COLUMNS = ["viewing", "from", "from_id", "to", "to_id", "count"]


def transition_counts(gaze: StudyGaze) -> pd.DataFrame:
    """Return `COLUMNS`, with each `viewing` by its number, and no counts of 0.

    Gaze is in one place at a time: the smallest that holds it. A transition is a visit and the next
    one, if that is to another place and neither a cut nor lost gaze lies between them.
    """
    return pd.concat([_clip_counts(gaze, name) for name in gaze.clips], ignore_index=True)


def _clip_counts(gaze: StudyGaze, name: str) -> pd.DataFrame:
    clip, regions, rule = gaze.clips[name], gaze.trials.regions, gaze.trials.rule
    areas = {
        member: regions.area(name, member)
        for area in regions.steady
        for member in regions.members(name, area)
    }
    places, is_free = sorted(areas, key=lambda p: _size(areas[p])), clip.positions.exists
    found = [np.zeros((4, 0), int)]
    for number, place in enumerate(places):
        hits = inside_by_frame(areas[place], clip.positions) & is_free
        is_free &= ~hits
        visits = find_visits(hits.T, clip.edges_ms, rule)
        found.append(np.array([*visits, np.full(len(visits.start), number)]))
    *columns, place = np.hstack(found)
    order = np.lexsort(columns[1::-1])
    visits, place = Runs(*columns).take(order), place[order]
    left, entered = visits.take(slice(-1)), visits.take(slice(1, None))
    gaps, cuts = find_gaps(clip.positions.exists.T, clip.edges_ms, rule), regions.cuts[name]
    counts = (left.sequence == entered.sequence) & (place[:-1] != place[1:])
    counts &= gaps.next_start(left.sequence, left.stop) >= entered.start
    counts &= np.searchsorted(cuts, left.stop) >= np.searchsorted(cuts, entered.start, "right")
    steps = np.column_stack([left.sequence, place[:-1], place[1:]])[counts]
    rows = [
        (clip.viewings[viewing], *places[origin], *places[destination], count)
        for (viewing, origin, destination), count in zip(
            *np.unique(steps, axis=0, return_counts=True), strict=True
        )
    ]
    kinds = dict.fromkeys(COLUMNS, "str") | {"viewing": int, "count": int}
    return pd.DataFrame(rows, columns=COLUMNS).astype(kinds)


def _size(area: Area) -> float:
    return float(area[0][0].sizes.prod(axis=1).mean())
