"""A table of areas as people type it, made into rows that leave nothing unsaid."""

from pathlib import Path

import numpy as np
import pandas as pd

from salfuse._utils.wording import some
from salfuse.io.areas.columns import (
    HEADINGS,
    headings_by_role,
    unused_columns,
    with_shape_from_type,
)
from salfuse.io.areas.points import may_have_decimal_commas, with_decimal_points
from salfuse.io.areas.rows import BOX, NUMBERS, Rows, checked
from salfuse.io.tables import Table

POINT_PX = 1
_SAVED_COLUMNS = {"name", "clip", "id", "time_ms", *BOX, "angle_deg"}
"""Of the tables that salfuse saves, whose points and lone keyframes mean just what they say."""


def read_rows(file: Table, keyframes: bool, seeds: bool = False) -> Rows:
    """Read a table, with the columns `clip` and `name` if any means that.

    Among `seeds`, a position without a size is a point, and becomes a box of `POINT_PX`.
    """
    if "points" not in file.columns:
        file.require(BOX[:2] if seeds else BOX)
    headings = headings_by_role(file.columns)
    timing = [role for role in NUMBERS if keyframes or role != "time_ms"]
    numbers = [headings[role] for role in timing if role in headings]
    legible = {*file.unique_columns, *HEADINGS, *headings.values()}
    text = [name for name in file.columns if name in legible and name not in numbers]
    batches = [each.astype(dict.fromkeys(text, "str")) for each in file.batches(text, numbers)]
    if not batches:  # a header alone says that there are no areas
        return checked(Rows(pd.DataFrame(), file.name), keyframes)
    table = pd.concat(batches).rename(columns={name: role for role, name in headings.items()})
    table = with_shape_from_type(_with_points_as_boxes(table) if seeds else table)
    unused = unused_columns(table, file.name, keyframes)
    unused += [name for name in file.columns if name not in legible]
    notes = [f"The columns {some(unused, 20)} of {Path(file.name).name} are not used."]
    rows = Rows(table, file.name, notes=tuple(notes) if unused else ())
    is_saved = set(file.columns) >= _SAVED_COLUMNS
    if "points" in table:
        rows = _with_plain_points(rows, is_saved)
    if not keyframes:
        table = rows.table.drop(columns=["time_ms", "id"], errors="ignore")
        return checked(rows._replace(table=table), keyframes)
    rows = checked(rows)
    if "name" not in table:
        return rows
    rows = rows._replace(table=rows.table.assign(id=_ids_spelled_alike(rows.table)))
    rows = rows._replace(table=rows.table.assign(id=_ids_filled_down(rows.table)))
    return rows if is_saved or seeds else _with_lone_keyframes_held(rows)


def _with_points_as_boxes(table: pd.DataFrame) -> pd.DataFrame:
    box = table.reindex(columns=BOX).astype(float)
    is_point = box["x"].notna() & (box[["width", "height"]].fillna(0) == 0).all(axis=1)
    box.loc[is_point, ["width", "height"]] = POINT_PX
    if "shape" in table:
        table = table.assign(shape=table["shape"].str.replace(r"(?i)^point$", "", regex=True))
    return table.assign(**box)


def _with_plain_points(rows: Rows, is_saved: bool) -> Rows:
    points = rows.table["points"].map(with_decimal_points)
    rows.refuse(
        points.map(lambda text: not is_saved and may_have_decimal_commas(text)),
        "the points seem to have decimal commas. Write them as in 10.5,20 90,20 50,80.5; if they "
        "are right as they are, add .0 to one number.",
    )
    return rows._replace(table=rows.table.assign(points=points))


def _name_in_clip(table: pd.DataFrame) -> pd.Series:
    """Number the rows by their clip and name."""
    keys = [table[key].str.casefold() for key in ("clip", "name") if key in table]
    return table.groupby(keys).ngroup()


def _keyframe(table: pd.DataFrame) -> pd.Series:
    return table["frame"].fillna(table["time_ms"])


def _ids_spelled_alike(table: pd.DataFrame) -> pd.Series:
    """`Red` is `red` and `1.0` is `1`, unless both have a keyframe at one time."""
    folded = table["id"].str.casefold().str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)
    track, time = table.groupby([_name_in_clip(table), folded]).ngroup(), _keyframe(table)
    clashes = time.notna() & pd.DataFrame({"track": track, "time": time}).duplicated()
    return (
        table["id"].groupby(track).transform("first").mask(track.isin(track[clashes]), table["id"])
    )


def _ids_filled_down(table: pd.DataFrame) -> pd.Series:
    """Where each id stands on one row only, it also holds for the later keyframes below it."""
    name, time, ids = _name_in_clip(table), _keyframe(table), table["id"]
    has_id = ids != ""
    repeated = has_id & pd.DataFrame({"name": name, "id": ids}).duplicated()
    follows = ~has_id & ~name.isin(name[repeated]) & (time > time.groupby(name).shift())
    follows &= table["start_ms"].isna() & table["end_ms"].groupby(name).shift().isna()
    return ids.mask(follows).groupby(name).ffill()


def _with_lone_keyframes_held(rows: Rows) -> Rows:
    """A name with keyframes at one time only would show for one frame, as only a detector means."""
    table = rows.table
    lone = _keyframe(table).groupby(_name_in_clip(table)).transform("nunique") == 1
    if lone.any():
        names, track = table["name"].str.casefold(), _name_in_clip(table)
        by_frame = table["frame"].groupby([track, table["id"]]).diff() == 1
        lone &= ~names.isin(names[by_frame])
    held = lone & _keyframe(table).notna() & table["end_ms"].isna() & (table["shape"] != "")
    if not held.any():
        return rows
    note = (
        f"The areas {some(table.loc[held, 'name'])} have one keyframe, and stay from there to the "
        "end of the clip. To end one sooner, give it an end_ms."
    )
    table = table.assign(end_ms=table["end_ms"].mask(held, np.inf))
    return rows._replace(table=table, notes=(*rows.notes, note))
