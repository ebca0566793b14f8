"""Areas as the page handles them, each within its shot, and putting edited ones back together."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count, groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from salfuse._utils.wording import natural_order
from salfuse.io.areas.columns import UNDERSTOOD
from salfuse.io.areas.rows import ABSENT, Rows, checked
from salfuse.maps.catalogue import FACIAL
from salfuse.study.areas.read import COLUMNS, LINE, SOURCE
from salfuse.study.areas.tracks import Tracks
from salfuse.study.dataset import Clip

Row = dict[str, Any]
_LABELS = ["name", "clip", "id"]
WORKING_COLUMNS = ["corners", "whole_file", SOURCE, LINE]
"""What reading adds to a table."""


class Area(BaseModel):
    """One row that stays still, or keyframes up to where a cut interrupts them."""

    name: str = Field(min_length=1)
    clip: str
    id: str = ""
    rows: list[dict[str, str | float]] = Field(min_length=1)
    """The filled cells, also of columns that salfuse does not read."""
    key: str = ""
    """Names this content. An edited area has the key of the one that it was made from."""
    detected: bool = False
    source: int | None = Field(default=None, exclude=True)
    """Its file's number."""
    line: float = Field(default=np.inf, exclude=True)

    @property
    def track(self) -> tuple[str, str]:
        return self.name.casefold(), self.id.casefold()

    @property
    def moves(self) -> bool:
        return "time_ms" in self.rows[0]

    @property
    def notes(self) -> Row:
        """The cells of the user's own columns, which new rows of the area take over."""
        return {k: cell for k, cell in self.rows[0].items() if k not in UNDERSTOOD}

    @property
    def is_absence(self) -> bool:
        return self.rows[0].get("shape") == ABSENT


def areas_table(areas: Iterable[Area]) -> pd.DataFrame:
    rows = [
        row | {"name": a.name, "clip": a.clip, "id": a.id, SOURCE: a.source, LINE: a.line}
        for a in areas
        for row in a.rows
    ]
    table = pd.DataFrame(rows)
    return table.reindex(columns=list(dict.fromkeys([*COLUMNS, SOURCE, LINE, *table])))


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    texts = table.reindex(columns=["id", "shape", "points"]).astype("str").fillna("")
    return checked(
        Rows(table.assign(**texts).reset_index(drop=True), "The areas", counted="row")
    ).table


def clip_areas(
    given: pd.DataFrame | None, detected: pd.DataFrame | None, clip: Clip, cuts: np.ndarray
) -> list[Area]:
    """Return the areas in a clip's rows, and the detector's of the names that those lack."""
    areas = [] if given is None else list(split_areas(given, clip, cuts))
    listed = {area.name.casefold() for area in areas}
    for area in () if detected is None else split_areas(detected, clip, cuts):
        if area.name not in listed:
            areas.append(area.model_copy(update={"detected": True}))
    repeats = Counter[str]()
    for area in areas:
        content = json.dumps([area.name, area.clip, area.id, area.rows], sort_keys=True)
        digest = hashlib.sha256(content.encode()).hexdigest()[:20]
        repeats[digest] += 1
        area.key = f"{digest}-{repeats[digest]}"
    return areas


def split_areas(table: pd.DataFrame, clip: Clip, cuts: np.ndarray) -> Iterator[Area]:
    """Yield the areas in a clip's rows. Each shows by itself as it does among the others."""
    if table.empty:
        return
    table = _checked(table)
    tracks = Tracks.of(table)
    first, stop = tracks.frames(clip)
    places = np.arange(len(table))
    last_shown = np.roll(np.maximum.accumulate(np.where(tracks.shape != "", places, 0)), 1)
    shots = np.searchsorted(cuts, [first, stop[last_shown] - 1], side="right")
    after_cut = (shots[0] > shots[1]) & (first < clip.frames) & (tracks.shape != "")
    glides = (last_shown == places - 1) & np.roll(stop - first > 1, 1)
    has_window = ~np.isnan(tracks.window_ms[:, 0]) | ~np.isnan(tracks.window_ms[last_shown, 1])
    continues = tracks.track[last_shown] == tracks.track
    opens = (np.diff(tracks.track, prepend=-1) != 0) | (
        after_cut & continues & ~glides & ~has_window
    )
    records = table.take(tracks.row).to_dict("records")
    unsent = {*_LABELS, *WORKING_COLUMNS, "frame"}
    for start, end in pairwise([*np.flatnonzero(opens), len(records)]):
        head = records[start]
        rows = [
            {key: cell for key, cell in row.items() if key not in unsent and _is_filled(cell)}
            for row in records[start:end]
        ]
        place = {"source": head[SOURCE], "line": head[LINE]} if SOURCE in head else {}
        yield Area(**{key: head[key] for key in _LABELS}, rows=rows, **place)


def _is_filled(cell: object) -> bool:
    return cell != "" and not pd.isna(cell)


def revised(
    before: Sequence[Area], removed: Collection[str], added: Sequence[Area], clip: Clip
) -> tuple[list[Area], list[Area]]:
    """Apply edits to a clip's areas. Return those that stay as they are, and those to write."""
    by_key = {area.key: area for area in before}
    fresh = []
    for area in added:
        was = by_key.get(area.key)
        place = {"source": was.source, "line": was.line} if was else {}
        fresh.append(area.model_copy(update=place))
    gone = [by_key[key] for key in removed]
    names = {area.name.casefold() for area in fresh}
    kept = [
        area
        for area in before
        if area.key not in removed and not (area.is_absence and area.name.casefold() in names)
    ]
    # One row of a name stands in for the detector throughout its clip.
    if any(area.name.casefold() in FACIAL for area in (*gone, *fresh)):
        fresh = [*(area for area in kept if area.detected), *fresh]
    kept = [area for area in kept if not area.detected]
    ids = {area.id.casefold() for area in (*before, *fresh)}
    free_ids = (str(number) for number in count(1) if str(number) not in ids)
    fresh = [a if a.id or a.key else a.model_copy(update={"id": next(free_ids)}) for a in fresh]
    touched = {area.track for area in (*gone, *fresh) if area.moves}
    fresh = [*(area for area in kept if area.moves and area.track in touched), *fresh]
    kept = [area for area in kept if not (area.moves and area.track in touched)]
    left = {area.name.casefold() for area in (*kept, *fresh)}
    emptied = {area.name.casefold(): area for area in gone if area.name.casefold() in FACIAL}
    absences = [
        area.model_copy(update={"id": "", "rows": [{"shape": ABSENT}]})
        for name, area in emptied.items()
        if name not in left
    ]
    still = [area for area in fresh if not area.moves]
    return kept, [*still, *_joined([a for a in fresh if a.moves], clip, free_ids), *absences]


def _joined(areas: list[Area], clip: Clip, free_ids: Iterator[str]) -> Iterator[Area]:
    """Close the areas that share a name and an id, so that none glides on to the next.

    Of two that show at once, the later gets another id.
    """
    spans = zip(*_spans(areas, clip), areas, strict=True)
    ordered = sorted(spans, key=lambda span: (*map(natural_order, span[2].track), span[0]))
    for _, group in groupby(ordered, lambda span: span[2].track):
        chain: list[tuple[int, int, Area]] = []
        for first, stop, area in group:
            if chain and first < chain[-1][1]:
                yield area.model_copy(update={"id": next(free_ids)})
            else:
                chain.append((first, stop, area))
        if len(chain) == 1:
            yield chain[0][2]
            continue
        nexts = [first for first, *_ in chain[1:]]
        for (first, stop, area), following in zip(chain, [*nexts, 0], strict=True):
            rows = _between_keyframes(area.rows, clip.times_ms[first], clip.times_ms[stop - 1])
            hidden = [area.notes | {"time_ms": clip.times_ms[stop]}] if following > stop else []
            yield area.model_copy(update={"rows": rows + hidden, "id": chain[0][2].id})


def _spans(areas: list[Area], clip: Clip) -> tuple[list[int], list[int]]:
    """Return each area's first frame, and the one after its last."""
    owners = np.repeat(np.arange(len(areas)), [len(area.rows) for area in areas])
    tracks = Tracks.of(_checked(areas_table(areas).assign(id=owners)))
    first, stop = tracks.frames(clip)
    firsts, stops = np.full(len(areas), clip.frames - 1), np.ones(len(areas), int)
    shows = stop > first
    np.minimum.at(firsts, owners[tracks.row[shows]], first[shows])
    np.maximum.at(stops, owners[tracks.row[shows]], stop[shows])
    return firsts.tolist(), stops.tolist()


def _between_keyframes(rows: list[Row], first_ms: float, last_ms: float) -> list[Row]:
    """Put keyframes at an area's first and last frames, in place of what holds it there."""
    shown = [place for place, row in enumerate(rows) if row.get("shape")]
    rows = [dict(row) for row in rows[shown[0] : shown[-1] + 1]]
    rows[0].pop("start_ms", None)
    rows[-1].pop("end_ms", None)
    before = [rows[0] | {"time_ms": first_ms}] if first_ms < rows[0]["time_ms"] - 1 else []
    after = [rows[-1] | {"time_ms": last_ms}] if last_ms > rows[-1]["time_ms"] + 1 else []
    return before + rows + after
