"""The clips table: which image, or which part of which video, each stimulus is."""

import difflib
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError, validated
from salfuse.features.geometry import Rect
from salfuse.features.video.bars import find_picture
from salfuse.features.video.decoding import MAX_SIDE_PX, Video, probe
from salfuse.features.video.still import STILL_FPS, Still, is_image, open_still
from salfuse.io.file_names import local_path
from salfuse.io.tables import Table, open_table
from salfuse.study.config import Correction, Picture, correction_columns
from salfuse.study.dataset import Clip, Stimulus

_WITHOUT_VIDEO = ("width", "height", "frames", "fps")
_ON_SCREEN = ("screen_x", "screen_y", "screen_width", "screen_height")
_NUMBERS = ("onset_ms", "start_ms", "end_ms", "video_width_deg", *_WITHOUT_VIDEO, *_ON_SCREEN)
_TEXTS = ("clip", "video", "category", "scene", "faces", "cuts_ms", "exclude", "stimulus")
_EASILY_MISSED = ("category", "scene", "faces", "onset_ms", "start_ms", "end_ms", "cuts_ms")
_MAX_FRAMES = 10**7
_MAX_THREADS = 8
_MAX_FAULTS = 20
_STILL_MS = (20, 3_600_000)
"""A shorter duration was given in seconds."""
DEFAULT_CATEGORY = "all"
Row = dict[str, Any]


def read_clips(
    source: Path | pd.DataFrame, folder: Path, picture: Picture, encoding: str
) -> list[Stimulus]:
    """Read the table and probe its videos, which lie relative to `folder`; name the faults."""
    table = open_table(source, {*_TEXTS, *_NUMBERS}, name="the clips table", encoding=encoding)
    table.require(["clip"] if set(_WITHOUT_VIDEO) <= set(table.columns) else ["clip", "video"])
    _refuse_near_misses(table)
    table.small = ["fps"]
    # Without stills, a column duration_ms is the user's own and may hold anything.
    has_stills = "video" in table.columns and any(map(is_image, table.read()["video"]))
    durations = ["duration_ms"] if has_stills else []
    frame = table.read([*_NUMBERS, *durations, *correction_columns(table.columns)])
    # R writes NA in empty cells; it is a scene only where it is also a clip.
    optional = {"faces", "cuts_ms", "exclude", "video"}
    optional |= set() if "NA" in set(frame["clip"]) else {"scene", "stimulus"}
    frame = frame.replace({name: {"NA": ""} for name in optional})
    empty = dict.fromkeys(_TEXTS, "") | dict.fromkeys([*_NUMBERS, "duration_ms"])
    rows = [
        empty | {name: value for name, value in row.items() if not pd.isna(value)}
        for row in frame.to_dict("records")
    ]
    _check_names(table.name, list(frame.index), rows)
    probe_once = cache(probe)

    def attempt(line: int, row: Row) -> Stimulus | str:
        try:
            return _stimulus(row, folder, picture, probe_once)
        except (InputError, OSError) as error:
            return f"{table.name}, line {line}, clip {row['clip']!r}: {error}"

    with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        results = list(pool.map(attempt, frame.index, rows))
    if faults := [result for result in results if isinstance(result, str)]:
        more = [f"Other clips with faults: {len(faults) - _MAX_FAULTS}."]
        raise InputError("\n".join(faults[:_MAX_FAULTS] + (more if faults[_MAX_FAULTS:] else [])))
    return [result for result in results if isinstance(result, Stimulus)]


def _refuse_near_misses(table: Table) -> None:
    """Other columns are the user's own, but a misspelt one would silently lose its effect."""
    absent = [name for name in _EASILY_MISSED if name not in table.columns]
    for name in sorted(set(table.columns) - {*_TEXTS, *_NUMBERS}):
        in_ms = re.sub(r"(_?[(\[]\w+[)\]]|_s|_sec)?$", "_ms", name, count=1)
        close = [in_ms] if in_ms in absent else difflib.get_close_matches(name, absent, 1, 0.85)
        if close:
            raise InputError(
                f"{table.name}: column {name!r} would be ignored. Name it {close[0]} if it means "
                "that, or else something less like it."
            )


def _check_names(table: str, lines: list[int], rows: list[Row]) -> None:
    seen: dict[str, int] = {}
    for line, row in zip(lines, rows, strict=True):
        name = row["clip"]
        if not name or len(name.encode()) > 200:
            raise InputError(f"{table}, line {line}: give the clip a name of 1 to 200 letters.")
        if (first := seen.setdefault(name.casefold(), line)) != line:
            raise InputError(
                f"{table}, lines {first} and {line}: two clips are named {name!r}. Names become "
                "file names, so they must differ by more than letter case."
            )


def _stimulus(
    row: Row, folder: Path, picture: Picture, probe_once: Callable[[Path], Video]
) -> Stimulus:
    video: Video | None = None
    if is_image(row["video"]):
        video = _still(local_path(folder, row["video"]), row)
    elif row["video"]:
        video = probe_once(local_path(folder, row["video"]))
    if video:
        width, height = video.width, video.height
        first, edges_ms = _part(video, row["start_ms"], row["end_ms"])
    else:
        width, height, edges_ms = _declared(row)
        first = 0
    shown = Rect(0, 0, width, height)
    if video and picture.black_bars == "crop":
        shown = find_picture(video, first, first + len(edges_ms) - 1)
    faces = local_path(folder, row["faces"]) if row["faces"] else None
    if faces and not faces.exists():
        raise InputError(f"the faces file {faces} does not exist. Check its name and folder.")
    if row["video_width_deg"] is not None and not 0 < row["video_width_deg"] <= 360:
        raise InputError("video_width_deg must be above 0 and at most 360.")
    clip = Clip(
        name=row["clip"],
        category=row["category"] or DEFAULT_CATEGORY,
        scene=row["scene"] or row["clip"],
        video=video,
        first_frame=first,
        times_ms=edges_ms[:-1],
        duration_ms=float(edges_ms[-1]),
        width=width,
        height=height,
        picture=shown,
        width_deg=np.nan,
        height_deg=np.nan,
        excluded=(*picture.exclude, *_regions(row["exclude"])),
        faces=faces,
        cuts_ms=_cuts(row["cuts_ms"], float(edges_ms[-1])),
    )
    correction = validated(Correction, {name: row[name] for name in correction_columns(row)})
    stated = row["stimulus"], row["onset_ms"], row["video_width_deg"]
    return Stimulus(clip, *stated, _on_screen(row), correction)


def _still(path: Path, row: Row) -> Still:
    duration_ms, fps = row["duration_ms"] or 0, STILL_FPS if row["fps"] is None else row["fps"]
    if not path.is_file():
        raise InputError(f"The image {path} does not exist. Check its name and folder.")
    if not _STILL_MS[0] <= duration_ms <= _STILL_MS[1]:
        raise InputError(
            f"{path.name} is a still. In the column duration_ms, say for how many milliseconds it "
            f"was shown ({_STILL_MS[0]} to {_STILL_MS[1]:,})."
        )
    if not 1 <= fps <= 1000:
        raise InputError(f"fps is {fps:g}. For a still, give 1 to 1,000, or leave it empty.")
    timed = row["start_ms"] is not None or row["end_ms"] is not None
    if timed or _cuts(row["cuts_ms"], duration_ms):
        raise InputError("a still has no start_ms, end_ms or cuts_ms. Leave them empty.")
    return open_still(path, duration_ms, fps)


def _part(video: Video, start_ms: float | None, end_ms: float | None) -> tuple[int, np.ndarray]:
    """Return the first frame and the frame edges of a part, timed as a player's clock shows it."""
    edges_ms = np.append(video.times_ms, video.duration_ms)
    middles_ms = video.offset_ms + (edges_ms[:-1] + edges_ms[1:]) / 2
    last_ms = video.offset_ms + video.duration_ms
    start_ms, end_ms = start_ms or 0.0, last_ms if end_ms is None else end_ms
    first, stop = np.searchsorted(middles_ms, [start_ms, end_ms])
    if start_ms < 0 or stop <= first or end_ms > last_ms + 1000:
        raise InputError(
            f"start_ms {start_ms:g} to end_ms {end_ms:g} is not a part of {video.path.name}, "
            f"which lasts {last_ms:.0f} ms."
        )
    return int(first), edges_ms[first : stop + 1] - edges_ms[first]


def _declared(row: Row) -> tuple[int, int, np.ndarray]:
    width, height, frames, fps = (row[name] or 0 for name in _WITHOUT_VIDEO)
    sized = all(2 <= side <= MAX_SIDE_PX for side in (width, height))
    if not (sized and 1 <= frames <= _MAX_FRAMES and 0.01 <= fps <= 10_000):
        raise InputError(
            f"name its video or, if there is none, give its width and height (up to {MAX_SIDE_PX}),"
            " frames and fps."
        )
    if row["start_ms"] is not None or row["end_ms"] is not None:
        raise InputError("start_ms and end_ms need a video. Leave them empty, and use onset_ms.")
    return round(width), round(height), np.arange(round(frames) + 1) * 1000 / fps


def _on_screen(row: Row) -> Rect | None:
    values = [row[name] for name in _ON_SCREEN]
    if values == [None] * 4:
        return None
    if None in values or min(values[2:]) <= 0:
        raise InputError(f"give all of {', '.join(_ON_SCREEN)}, with a positive size, or none.")
    return Rect(*values)


def _listed_numbers(text: str, column: str) -> list[float]:
    words = text.split()
    # In "1,500" the comma could mark decimals or thousands, or part two numbers.
    if not all(re.fullmatch(r"[0-9]{1,12}(\.[0-9]+|,[0-9]{1,2})?", word) for word in words):
        raise InputError(f"{column} is {text!r}; write numbers such as 1500.5 with spaces between.")
    return [float(word.replace(",", ".")) for word in words]


def _cuts(text: str, duration_ms: float) -> tuple[float, ...] | None:
    if not text:
        return None
    cuts_ms = [] if text.lower() == "none" else _listed_numbers(text, "cuts_ms")
    if cuts_ms and max(cuts_ms) > duration_ms:
        raise InputError(
            f"cuts_ms has {max(cuts_ms):g}, but the clip lasts {duration_ms:.0f} ms. "
            "Count from its first frame."
        )
    return tuple(sorted({cut for cut in cuts_ms if 0 < cut < duration_ms}))


def _regions(text: str) -> list[Rect]:
    values = _listed_numbers(text, "exclude")
    if len(values) % 4 or 0 in values[2::4] + values[3::4]:
        raise InputError(f"exclude is {text!r}; write x y width height for each region.")
    return [Rect(*values[i : i + 4]) for i in range(0, len(values), 4)]
