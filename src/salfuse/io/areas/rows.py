"""The rows of a table of areas, before their clips are known. Each is used or refused."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.tables import Table

BOX = ["x", "y", "width", "height"]
WINDOW = ["start_ms", "end_ms"]
NUMBERS = ["frame", "time_ms", *WINDOW, *BOX, "angle_deg"]
CLIP_COLUMNS = ("clip", "video", "stimulus", "movie", "media", "file", "filename", "file_name")
HEADINGS = {*CLIP_COLUMNS, *NUMBERS, "name", "shape", "points"}
ABSENT = "none"
"""The shape of a row which says that its area is absent from its clip."""
_SPELLINGS = {
    "clip": CLIP_COLUMNS,
    "name": ("name", "label", "aoi", "aoi_name", "roi"),
    "id": ("id", "track", "track_id"),
}
_TIMING = re.compile(r"time|frame|start|begin|onset|offset|stop|duration|(^|_)(end|t|ms)($|_)")
_GEOMETRY = re.compile(r"angle|rotat|margin|padding|visible|outside|active")
_SHAPES = {
    **dict.fromkeys(["box", "rect", "rectangle"], "box"),
    **dict.fromkeys(["ellipse", "oval", "circle"], "ellipse"),
    **dict.fromkeys(["polygon", "freehand"], "polygon"),
    ABSENT: ABSENT,
}
_NO_CORNERS = np.zeros((0, 2))

Pixels = tuple[float, float] | Literal["video", "screen"]
"""What positions are measured on, or else the size of the picture that they were drawn on."""


class Rows(NamedTuple):
    """What a file holds, indexed by line."""

    table: pd.DataFrame
    """All of `NUMBERS`, `id`, `corners`, and `shape`, which is "" in a row without a position."""
    where: str
    """Names the file in messages."""
    pixels: Pixels = "video"
    counted: str = "line"
    """What the index counts."""

    def refuse(self, faulty: pd.Series | np.ndarray, reason: str) -> None:
        if faulty.any():
            line = self.table.index[np.argmax(faulty)]
            raise InputError(f"{self.where}, {self.counted} {line}: {reason}")


def read_rows(file: Table, keyframes: bool) -> Rows:
    """Read a table, with the columns `clip` and `name` if any means that."""
    if "points" not in file.columns:
        file.require(BOX)
    numbers = [name for name in NUMBERS if name in file.columns]
    if not keyframes and "time_ms" in numbers:
        numbers.remove("time_ms")
    meant = [name for name in file.columns if name in file.unique_columns or name in HEADINGS]
    text = [name for name in meant if name not in numbers]
    batches = [each.astype(dict.fromkeys(text, "str")) for each in file.batches(text, numbers)]
    if not batches:  # a header alone says that there are no areas
        return checked(Rows(pd.DataFrame(), file.name), keyframes)
    table = pd.concat(batches)
    for role, spellings in _SPELLINGS.items():
        table = table.rename(columns={next((n for n in spellings if n in table), role): role})
    _refuse_unread_columns(table, file.name, numbers, keyframes)
    if not keyframes:
        table = table.drop(columns=["time_ms", "id"], errors="ignore")
    return checked(Rows(table, file.name), keyframes)


def _refuse_unread_columns(
    table: pd.DataFrame, where: str, numbers: list[str], keyframes: bool
) -> None:
    """Other columns are the user's own, unless they say when or how an area shows."""
    # Beside frames, or both ends of a window, another time says nothing new.
    timed = "frame" in numbers or set(WINDOW) <= set(numbers)
    untimed = table.reindex(columns=["frame", *WINDOW]).isna().all(axis=1)
    for name in table.columns.difference(numbers):
        filled = table[name] != ""
        unread = filled & untimed if timed and name == "time_ms" else filled & (not timed)
        if keyframes:
            unread = filled
        if _TIMING.search(name) and unread.any():
            how = "frame or time_ms" if keyframes else "frame (or give keyframes as `areas`)"
            raise InputError(
                f"{where}: column {name!r} would be ignored. Say when an area shows by {how}, or "
                "by start_ms and end_ms; or, if it means something else, remove it."
            )
        if keyframes and _GEOMETRY.search(name) and filled.any():
            raise InputError(
                f"{where}: column {name!r} would be ignored. A turn is angle_deg, a margin is the "
                "study's area_margin_deg, and a keyframe without a position hides an area. Use "
                "those, or remove the column."
            )


def checked(rows: Rows, keyframes: bool = True) -> Rows:
    """Complete the columns of some rows, and refuse any row that is no sound area."""
    table = rows.table.assign(**rows.table.reindex(columns=NUMBERS).astype(float))
    for name in ("id", "shape", "points"):
        table[name] = table[name].fillna("") if name in table else pd.Series("", table.index, "str")
    has_box, has_points = table[BOX].notna().any(axis=1), table["points"] != ""
    shape = table["shape"].str.casefold().map(_SHAPES).astype("str")
    rows.refuse(shape.isna() & (table["shape"] != ""), "a shape is box, ellipse or polygon.")
    blank = table[NUMBERS].isna().all(axis=1) & ~has_points
    absent = (shape == ABSENT) | (blank & shape.isna() & (table["id"] == "") & ("clip" in table))
    rows.refuse(absent & ~blank, "shape none says that a clip lacks the area. Empty the numbers.")
    shape = shape.mask(shape.isna() & has_points & ~has_box, "polygon").fillna("box")
    polygon = (shape == "polygon") & (has_box | has_points)
    if keyframes:
        rows.refuse(has_points & ~polygon, "points would be ignored. Set shape to polygon.")
    rows.refuse(polygon & (table["angle_deg"].abs() > 0), "angle_deg cannot turn a polygon.")
    table["corners"] = table["points"].where(polygon, "").astype(object).map(_corners)
    rows.refuse(
        polygon & (table["corners"].map(len) < 3),
        "a polygon needs points: three corners or more, as in 10,20 90,20 50,80.5.",
    )
    unsound = ~np.isfinite(table[BOX]).all(axis=1) | (table[["width", "height"]] < 0).any(axis=1)
    rows.refuse(
        has_box & ~polygon & unsound,
        "a box needs x, y and a width and height that are not negative.",
    )
    table["shape"] = shape.where(polygon | (table[["width", "height"]] > 0).all(axis=1), "")
    table.loc[polygon | (table["shape"] == ""), [*BOX, "angle_deg"]] = np.nan
    whole = (table["frame"] >= 0) & (table["frame"] % 1 == 0)
    if keyframes:
        keyed = table[["frame", "time_ms"]].notna().any(axis=1)
        table.loc[absent, "shape"] = ABSENT
        rows.refuse(
            (table["shape"] == "") & ~keyed, "the area has no position or size. Give it one."
        )
        faulty = table["frame"].notna() & ~whole
    else:
        faulty = (has_box | polygon) & ~whole & ("frame" in rows.table)
    rows.refuse(faulty, "a box's frame must be a whole number from 0.")
    return rows._replace(table=table if keyframes else table[table["shape"] != ""])


def _corners(points: str) -> np.ndarray:
    """Return (corners, 2), which has none if the text is not pairs of numbers."""
    if not points:
        return _NO_CORNERS
    words = re.findall(r"[^\s,;()\[\]]+", points)
    # Three numbers between two spaces hold a decimal comma, and two pairs would read as four.
    if re.search(r",[^\s,;]+,[^\s,;]+,?[\s;]|[\s;][^\s,;]+,[^\s,;]+,[^\s,;]", points):
        return _NO_CORNERS
    try:
        corners = np.array(words, float).reshape(-1, 2)
    except ValueError:
        return _NO_CORNERS
    return corners if np.isfinite(corners).all() else _NO_CORNERS
