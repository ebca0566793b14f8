"""The rows of a table of areas, before their clips are known. Each is used or refused."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.areas.points import corners

BOX = ["x", "y", "width", "height"]
WINDOW = ["start_ms", "end_ms"]
NUMBERS = ["frame", "time_ms", *WINDOW, *BOX, "angle_deg"]
ABSENT = "none"
"""The shape of a row which says that its area is absent from its clip."""
SHAPES = {
    **dict.fromkeys(["box", "rect", "rectangle"], "box"),
    **dict.fromkeys(["ellipse", "oval", "circle"], "ellipse"),
    **dict.fromkeys(["polygon", "freehand"], "polygon"),
}

Pixels = tuple[float, float] | Literal["video", "screen", "percent"]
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
    notes: tuple[str, ...] = ()
    turns_about_corner: bool = False
    """True if boxes turn about their top left, and not about their middle."""

    def refuse(self, faulty: pd.Series | np.ndarray, reason: str) -> None:
        if faulty.any():
            line = self.table.index[np.argmax(faulty)]
            raise InputError(f"{self.where}, {self.counted} {line}: {reason}")


def checked(rows: Rows, keyframes: bool = True) -> Rows:
    """Complete the columns of some rows, and refuse any row that is no sound area."""
    table = rows.table.assign(**rows.table.reindex(columns=NUMBERS).astype(float))
    for name in ("id", "shape", "points"):
        table[name] = table[name].fillna("") if name in table else pd.Series("", table.index, "str")
    has_box, has_points = table[BOX].notna().any(axis=1), table["points"] != ""
    shape = table["shape"].str.casefold().map(SHAPES | {ABSENT: ABSENT}).astype("str")
    rows.refuse(shape.isna() & (table["shape"] != ""), "a shape is box, ellipse or polygon.")
    blank = table[NUMBERS].isna().all(axis=1) & ~has_points
    absent = (shape == ABSENT) | (blank & shape.isna() & (table["id"] == "") & ("clip" in table))
    rows.refuse(absent & ~blank, "shape none says that a clip lacks the area. Empty the numbers.")
    shape = shape.mask(shape.isna() & has_points & ~has_box, "polygon").fillna("box")
    polygon = (shape == "polygon") & (has_box | has_points)
    if keyframes:
        rows.refuse(has_points & ~polygon, "points would be ignored. Set shape to polygon.")
    rows.refuse(polygon & (table["angle_deg"].abs() > 0), "angle_deg cannot turn a polygon.")
    table["corners"] = table["points"].where(polygon, "").astype(object).map(corners)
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
