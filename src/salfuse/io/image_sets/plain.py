"""A table with one row per fixation, beside its images."""

import math
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.image_sets.image_set import (
    FROM_DURATIONS,
    SPLITS,
    RawStimulus,
    SetContents,
    default_split,
    even_onsets_ms,
    image_files,
    onsets_from_durations_ms,
)
from salfuse.io.tables import read_table

_ROUNDING_MS = 500
_PLAUSIBLE_MS = (50, 120_000)


def read_plain(path: Path, viewing_ms: float | None) -> SetContents:
    table = read_table(path, ("image", "x", "y"), ("x", "y", "start_ms", "duration_ms"))
    if table[["x", "y"]].abs().max(axis=None) <= 1.5:
        raise InputError(f"{path}: x and y look like fractions. Give them in pixels of the image.")
    table["image"] = _image_names(table["image"], path)
    if "start_ms" in table:
        _require_own_clocks(table, path)
        onsets, viewing_ms = "measured", viewing_ms or _viewing_ms(table["start_ms"].max(), path)
    else:
        onsets, viewing_ms = _estimate_onsets(table, path, viewing_ms)
    images = [
        RawStimulus(
            name, path.parent / name, rows[["x", "y", "start_ms"]].to_numpy(), _split(rows, i, path)
        )
        for i, (name, rows) in enumerate(table.groupby("image"))
    ]
    return SetContents("plain table", images, viewing_ms, onsets)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()


def _image_names(cells: pd.Series, table: Path) -> pd.Series:
    """Resolve each cell, a path, a file name or a stem, to a path from the table's folder."""
    files = defaultdict(set)
    for path in image_files(table.parent.rglob("*")):
        relative = path.relative_to(table.parent)
        for alias in (
            relative.as_posix(),
            relative.with_suffix("").as_posix(),
            path.name,
            path.stem,
        ):
            files[_key(alias)].add(relative.as_posix())
    names = {}
    for line, cell in cells.drop_duplicates().items():
        exact = cell and (table.parent / cell).is_file()
        matches = [Path(cell).as_posix()] if exact else sorted(files[_key(cell)])
        if len(matches) != 1:
            problem = f"could be {' or '.join(matches[:2])}" if matches else "matches no image"
            raise InputError(
                f"{table}, line {line}: {cell!r} {problem} in {table.parent}. "
                "Give the image's path from that folder."
            )
        names[cell] = matches[0]
    return cells.map(names)


def _require_own_clocks(table: pd.DataFrame, path: Path) -> None:
    """Refuse times that run on from image to image, as a tracker's do."""
    starts = table.groupby("image")["start_ms"]
    if starts.ngroups > 2 and starts.min().median() > 2 * (starts.max() - starts.min()).max() > 0:
        raise InputError(
            f"{path}: start_ms seems to run on from one image to the next. "
            "Count it from each image's appearance."
        )


def _viewing_ms(latest_ms: float, path: Path) -> float:
    if not _PLAUSIBLE_MS[0] <= latest_ms <= _PLAUSIBLE_MS[1]:
        raise InputError(
            f"{path}: the latest time is {latest_ms:g}. Give times in ms from each image's "
            "appearance or, if they are, state --viewing-ms."
        )
    return math.ceil(latest_ms / _ROUNDING_MS) * _ROUNDING_MS


def _estimate_onsets(
    table: pd.DataFrame, path: Path, viewing_ms: float | None
) -> tuple[str, float]:
    """Add `start_ms`, taking each viewing's rows to be in the order in which they happened."""
    if "observer" not in table or not (viewing_ms or "duration_ms" in table):
        raise InputError(
            f"{path} has no column start_ms. Add it or, to have onsets estimated, give the column "
            "observer and either the column duration_ms or --viewing-ms."
        )
    viewings = table.groupby([name for name in ("image", "observer", "viewing") if name in table])
    if "duration_ms" not in table and viewing_ms:
        table["start_ms"] = viewings["x"].transform(lambda x: even_onsets_ms(len(x), viewing_ms))
        return "estimated by spacing each viewing's fixations evenly", viewing_ms
    if (invalid := ~(table["duration_ms"] >= 0)).any():
        raise InputError(
            f"{path}, line {invalid.idxmax()}: duration_ms is empty or negative, so later onsets "
            "cannot be estimated. Correct the row or remove it."
        )
    durations = viewings["duration_ms"]
    total_ms = viewing_ms or _viewing_ms(np.max(durations.sum()), path)
    table["start_ms"] = durations.transform(lambda d: onsets_from_durations_ms(d, total_ms))
    return FROM_DURATIONS, total_ms


def _split(rows: pd.DataFrame, index: int, path: Path) -> str:
    if "split" not in rows:
        return default_split(index)
    splits = rows["split"].str.lower().replace({"validation": "val", "training": "train"})
    if (wrong := ~splits.isin(SPLITS) | (splits != splits.iloc[0])).any():
        raise InputError(
            f"{path}, line {wrong.idxmax()}: split is {splits[wrong].iloc[0]!r}. "
            "Give train, val or test, the same in every row of an image."
        )
    return splits.iloc[0]
