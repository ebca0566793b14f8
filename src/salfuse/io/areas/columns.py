"""What the columns of a table of areas mean, and what becomes of those that are not understood."""

import re
from collections.abc import Collection
from itertools import pairwise

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.areas.followed import FOLLOWED_COLUMNS
from salfuse.io.areas.rows import NUMBERS, SHAPES, WINDOW

CLIP_COLUMNS = ("clip", "video", "stimulus", "movie", "media", "file", "filename", "file_name")
HEADINGS = {*CLIP_COLUMNS, *NUMBERS, "name", "shape", "points"}
UNDERSTOOD = [*NUMBERS, "clip", "name", "id", "shape", "points", *FOLLOWED_COLUMNS]
_SPELLINGS = {
    "clip": CLIP_COLUMNS,
    "name": ("name", "label", "aoi", "aoi_name", "roi"),
    "id": ("id", "track", "track_id"),
    "start_ms": ("start_ms", "from_ms", "onset_ms"),
    "end_ms": ("end_ms", "to_ms"),
}
_OBSERVER = re.compile(r"(observer|participant|subject|subj)(_?(id|name|nr|number))?")
# These say what a column is about, but not in which unit or sense.
_ABOUT_TIME = re.compile(
    r"time|frame|start|begin|onset|offset|stop|duration|(^|_)(from|to|end|t|ms)($|_)"
)
_ABOUT_OUTLINE = re.compile(r"angle|rotat|margin|padding|visible|outside|active")
_DESCRIPTIVE = re.compile(
    r"conf|score|prob|likelihood|comment|colou?r|occluded|index|unnamed|(^|_)(id|no|nr|row)$"
)
_QUANTITY = r"(?i)[-+]?[.,]?\d[\d.,:e+-]*\s*(m?s|sec|px|deg|°|%)?|true|false|yes|no"
_TIME_OF_CLOCK = r"(?i)\d+:\d\d[\d:.,]*|[\d.,]+\s*(ms|sec|s)"


def headings_by_role(headings: Collection[str]) -> dict[str, str]:
    """Return the heading that gives each of `UNDERSTOOD`, for those that a table has."""
    spellings = {role: _SPELLINGS.get(role, (role,)) for role in UNDERSTOOD}
    found = {
        role: [name for name in names if name in headings] for role, names in spellings.items()
    }
    return {role: names[0] for role, names in found.items() if names}


def with_shape_from_type(table: pd.DataFrame) -> pd.DataFrame:
    """A `type` is the shape if it holds nothing but shapes."""
    if "type" in table and "shape" not in table:
        words = table["type"].str.casefold()
        if words.isin([*SHAPES, ""]).all():
            return table.rename(columns={"type": "shape"})
    return table


def unused_columns(table: pd.DataFrame, where: str, keyframes: bool) -> list[str]:
    """Return the filled columns that are not read, and refuse any that could change an area."""
    read = [name for name in UNDERSTOOD if keyframes or name != "time_ms"]
    unused = [name for name in table.columns if name not in read and (table[name] != "").any()]
    doubtful = [name for name in unused if not name.startswith("note")]
    for name in doubtful:
        if reason := _meant_otherwise(table, name, keyframes):
            raise _refusal(where, name, reason)
    if window := _unread_window(table, doubtful, keyframes):
        reason = f"With {window[1]!r}, it may say when an area shows. {_how_to_time(keyframes)}"
        raise _refusal(where, window[0], reason)
    return unused


def _refusal(where: str, name: str, reason: str) -> InputError:
    return InputError(
        f"{where}: column {name!r} would be ignored. {reason} If the column only describes the "
        f"areas, name it note_{name}."
    )


def _how_to_time(keyframes: bool) -> str:
    how = "frame or time_ms" if keyframes else "frame (or give keyframes as `areas`)"
    return f"Say when an area shows by {how}, or by start_ms and end_ms."


def _meant_otherwise(table: pd.DataFrame, name: str, keyframes: bool) -> str | None:
    """Return why a column cannot be passed over, if it cannot."""
    filled = table[table[name] != ""]
    values = pd.Series(filled[name].unique(), dtype="str").str.casefold()
    if _OBSERVER.fullmatch(name):
        return (
            "All observers of a clip have the same areas. If they saw different things, give each "
            "version a clip of its own."
        )
    if "shape" not in table and (values.map(SHAPES) == "ellipse").any():
        return "It seems to give shapes: name it shape, and use box, ellipse or polygon."
    if not values.str.fullmatch(_QUANTITY).any():
        return None
    if _ABOUT_OUTLINE.search(name) and not values.isin(["0", "0.0"]).all():
        return (
            "A turn is angle_deg, a margin is the study's area_margin_deg, and a row without a "
            "position hides an area."
        )
    # A detector's table has many more numbers, and beside its frames no other time is news.
    timed = "frame" in table or set(WINDOW) <= set(table)
    if not keyframes and timed and not (name == "time_ms" and _untimed(filled, keyframes).any()):
        return None
    if _ABOUT_TIME.search(name) or values.str.fullmatch(_TIME_OF_CLOCK).all():
        return _how_to_time(keyframes)
    area = [table[key].str.casefold() for key in ("clip", "name", "id") if key in table]
    changes = table[name].groupby(area).nunique().max() if area else table[name].nunique()
    if changes > 1 and not _DESCRIPTIVE.search(name):
        return (
            "It changes among the rows of one area, so it may say when or how that shows. "
            + _how_to_time(keyframes)
        )
    return None


def _untimed(table: pd.DataFrame, keyframes: bool) -> pd.Series:
    times = ["frame", *WINDOW, *(["time_ms"] if keyframes else [])]
    return table.reindex(columns=times).isna().all(axis=1)


def _unread_window(
    table: pd.DataFrame, names: list[str], keyframes: bool
) -> tuple[str, str] | None:
    """Return two neighbouring columns that rise from one to the other in all rows with no time."""
    untimed = table.loc[
        _untimed(table, keyframes), [n for n in names if not _DESCRIPTIVE.search(n)]
    ]
    numbers = {
        name: pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        for name, cells in untimed.items()
    }
    for first, second in pairwise(untimed.columns):
        lengths = (numbers[second] - numbers[first]).dropna()
        if len(lengths) and (lengths > 0).all():
            return first, second
    return None
