"""Reading events into one table, and accounting for every column that came with them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError, as_input_error
from salfuse._utils.wording import some
from salfuse.io.annotations.document import Document
from salfuse.io.annotations.read import READERS, read_documents
from salfuse.io.file_names import local_path, matching_files, name_fields
from salfuse.io.tables import Table, open_table
from salfuse.study.clip_names import ClipNames, is_ignored
from salfuse.study.dataset import ROLES, Dataset, Stimulus
from salfuse.study.events.annotated_videos import AnnotatedVideos
from salfuse.study.events.audience import PERSON, audience_column, dealt_to_viewings
from salfuse.study.variables import tidy_variables

EventFiles = Mapping[Path, str | None]
"""Each file, with what its name has in the place of `{clip}`."""

_REQUIRED = ("clip", "event", "time_ms")
_COLUMNS = [*_REQUIRED, "on_tier", "from_file"]
_REMARK = re.compile(r"(notes?|comments?)(_.*)?")
_START_OR_SHIFT = {
    *("time", "timestamp", "ms", "s", "sec", "seconds", "frame", "frames", "onset", "start"),
    *("begin", "from", "offset", "delay", "lag", "shift", "correction", "latency", "soa"),
}
_END_OR_LENGTH = {"end", "stop", "to", "duration", "dur", "length", "rt", "response", "reaction"}
_OTHER_UNITS = {"s", "sec", "second", "seconds", "frame", "frames", "us", "min", "minutes"}
_OVERHANG_MS = 1000
"""How far a file's sound, and so its annotations, may reach beyond its pictures."""


def event_files(
    folder: Path, pattern: str | None, others: Sequence[Path], key: str = "events"
) -> EventFiles:
    """Return the files that a study's `key` names; a pattern never matches one of `others`."""
    if not pattern:
        return {}
    if not (paths := matching_files(folder, pattern.replace("{clip}", "*"), others)):
        raise InputError(f"{local_path(folder, pattern)}: no such file. Correct `{key}`.")
    named = re.search(r"[^/]*\{clip\}.*", PurePosixPath(pattern.replace("\\", "/")).as_posix())
    return {path: name_fields(path, named[0])["clip"] if named else None for path in paths}


def read_events(
    source: EventFiles | pd.DataFrame, study: Dataset
) -> tuple[pd.DataFrame, list[str]]:
    """Return the events as understood, and notes on what was not used.

    The columns are those of `Dataset.events`. `time_ms` counts from the clip's first frame, and is
    NaN for an annotation without a time. Besides, `on_tier` is empty for a plain table, and
    `from_file` names the file.
    """
    videos = AnnotatedVideos(study.stimuli, study.design.recording.ignore)
    parts, notes, unused = [], [], list[str]()
    files = [(source, None)] if isinstance(source, pd.DataFrame) else source.items()
    for file, clip in files:
        if isinstance(content := _opened(file, study.design.encoding), Table):
            parts.append(_read_plain(content, clip, videos.names, study))
            unused += _unreadable(content)
            continue
        for document in content:
            rows = videos.table(document, clip).assign(from_file=document.name)
            rows = rows.rename(columns={"label": "event", "start_ms": "time_ms", "tier": "on_tier"})
            placed, outside = _in_clips(rows[_COLUMNS], videos.names, study, _OVERHANG_MS)
            parts.append(placed)
            unused += document.unused_columns
            if outside:
                notes.append(f"Annotations just outside the video are left out: {some(outside)}.")
    events = pd.concat(parts, ignore_index=True)
    others, viewings = events.columns.drop(_COLUMNS), study.viewings
    events[others] = events[others].fillna("")
    filled = [name for name in others if (events[name] != "").any()]
    unused += [name for name in filled if _REMARK.fullmatch(name)]
    named = [name for name in filled if name not in (*unused, *ROLES)]
    audiences = {name: by for name in named if (by := audience_column(name, events, viewings))}
    unused += [name for name in named if PERSON.fullmatch(name) and name not in audiences]
    conditions = [name for name in named if name not in (*audiences, *unused)]
    tidy, tidied = tidy_variables(events[conditions])
    taken = {*viewings, "category", "viewing_row"}
    renamed = {name: f"event_{name}" for name in conditions if name in taken}
    notes += tidied
    notes += [f"The events' {old!r} is called {new!r} here." for old, new in renamed.items()]
    kept = events.reindex(columns=[*_COLUMNS, *ROLES, *audiences], fill_value="")
    events, unmet = dealt_to_viewings(
        kept.join(tidy.rename(columns=renamed)),
        audiences,
        viewings[study.quality["dropped"] == ""],
    )
    if unused:
        notes.append(f"These columns of the events are not used: {some(unused, 50)}.")
    return events, list(dict.fromkeys([*notes, *unmet]))


def _opened(file: Path | pd.DataFrame, encoding: str) -> Table | list[Document]:
    """Return a plain table, or the documents of an annotation program."""
    if isinstance(file, Path) and file.suffix.lower() in READERS:
        return read_documents(file, encoding)
    table = open_table(file, _REQUIRED, name="the events table", encoding=encoding)
    if isinstance(file, Path) and "time_ms" not in table.columns:
        return read_documents(file, encoding) or table
    return table


def _unreadable(table: Table) -> list[str]:
    """Return the columns that come twice and could not matter. Reading refuses any other."""
    return [
        name
        for name in table.columns
        if name not in (*table.unique_columns, *_REQUIRED)
        and not (PERSON.fullmatch(name) or _words(name) & _START_OR_SHIFT)
    ]


def _read_plain(table: Table, clip: str | None, names: ClipNames, study: Dataset) -> pd.DataFrame:
    required = list(_REQUIRED[1:] if clip and "clip" not in table.columns else _REQUIRED)
    table.require(required, "Add or rename it, or name the file that Praat, ELAN or BORIS wrote.")
    rows = table.read(["time_ms"], [n for n in table.columns if n not in _unreadable(table)])
    is_blank = rows[required].isna() | (rows[required] == "")
    if len(lines := rows.index[is_blank.any(axis=1) & ~is_blank.all(axis=1)]):
        raise InputError(
            f"{table.name}, line {lines[0]}: fill in clip, event and time_ms, or remove the row."
        )
    rows = rows[~is_blank.all(axis=1)]
    rows = rows.assign(clip=rows.get("clip", clip), on_tier="", from_file=table.name)
    placed, _ = _in_clips(rows, names, study)
    _refuse_seconds(table.name, rows["time_ms"], study.stimuli)
    for name in rows.columns.drop(_COLUMNS):
        if _may_change_time(name, rows, study.stimuli):
            raise InputError(
                f"{table.name}: the column {name!r} may be meant to change when events happen, but "
                f"only time_ms counts. Work it into time_ms, or rename it note_{name}."
            )
    return placed


def _in_clips(
    rows: pd.DataFrame, names: ClipNames, study: Dataset, overhang_ms: float = 0
) -> tuple[pd.DataFrame, list[str]]:
    """Give a file's events to the parts that show them. Also return those in the overhang."""
    found, outside = [], []
    for position, (line, name, event, time_ms, source) in enumerate(
        rows[[*_REQUIRED, "from_file"]].itertuples()
    ):
        where = f"{source}, {event!r}" if overhang_ms else f"{source}, line {line}"
        with as_input_error(InputError, where=where):
            if (match := names.find(name)) is None:
                if is_ignored(name, study.design.recording.ignore):
                    continue
                listed = some(each.clip.name for each in study.stimuli)
                raise InputError(f"there is no clip {name!r}. The clips table has {listed}.")
            first = match.stimuli[0].clip
            length_ms = ((match.whole_file and first.video) or first).duration_ms
            if time_ms < -overhang_ms or time_ms >= length_ms + overhang_ms:
                raise InputError(
                    f"it is at {time_ms:g} ms, but {name!r} lasts {length_ms:.0f} ms. Count from "
                    "its first frame."
                )
        if time_ms < 0 or time_ms >= length_ms:
            outside.append(event)
        for each in match.stimuli:
            own_ms = time_ms - (each.after_first_frame_ms if match.whole_file else 0)
            if np.isnan(own_ms) or 0 <= own_ms < each.clip.duration_ms:
                found.append((position, each.clip.name, own_ms))
    positions, clips, times_ms = zip(*found, strict=True) if found else ((), (), ())
    placed = rows.iloc[list(positions)]
    return placed.assign(clip=list(clips), time_ms=np.array(times_ms, float)), outside


def _refuse_seconds(table: str, times_ms: pd.Series, stimuli: Sequence[Stimulus]) -> None:
    files = [each.clip.video or each.clip for each in stimuli]
    if 0 < times_ms.max() <= max(each.duration_ms for each in files) / 1000:
        raise InputError(
            f"{table}: no time_ms is above {times_ms.max():g}, so they seem to be seconds. "
            "Multiply them by 1000."
        )


def _may_change_time(name: str, rows: pd.DataFrame, stimuli: Sequence[Stimulus]) -> bool:
    """Tell whether a column gives another unit, another start, or a shift."""
    cells, words = rows[name], _words(name)
    if _REMARK.fullmatch(name):
        return False
    if words & {"unit", "units"}:
        return bool(cells.str.casefold().isin(_OTHER_UNITS).any())
    if words & _END_OR_LENGTH or not words & _START_OR_SHIFT:
        return False
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").dropna()
    if not values.any():
        return False
    # It may be time_ms over again: in ms, in seconds, or in frames from 0 or 1.
    frames_ms = {each.clip.duration_ms / each.clip.frames for each in stimuli}
    scales = [(1.0, 1.0), (1000.0, 50.0), *((ms, 1.5 * ms) for ms in frames_ms)]
    times_ms = rows["time_ms"][values.index]
    agree = [(values * unit_ms - times_ms).abs() <= error_ms for unit_ms, error_ms in scales]
    return not np.any(agree, axis=0).all()


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name))
