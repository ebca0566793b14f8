"""Giving each row of areas to its clips. Every row is used, refused or named in a note."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError, as_input_error
from salfuse._utils.wording import natural_order, some
from salfuse.features.areas import Areas
from salfuse.features.geometry import Rect
from salfuse.io.areas.columns import CLIP_COLUMNS, HEADINGS, UNDERSTOOD
from salfuse.io.areas.followed import FOLLOWED_COLUMNS
from salfuse.io.areas.label_studio import is_label_studio, read_label_studio
from salfuse.io.areas.programs import READERS
from salfuse.io.areas.rows import ABSENT, BOX, WINDOW, Rows, checked
from salfuse.io.areas.table import read_rows
from salfuse.io.file_names import local_path
from salfuse.io.gaze.trial import Screen
from salfuse.io.tables import open_table
from salfuse.study.areas.tracks import Tracks, on_clip
from salfuse.study.clip_names import ClipNames, Match, is_listed
from salfuse.study.config import StudyConfig
from salfuse.study.dataset import Clip, Dataset, Stimulus
from salfuse.study.gaze.screen import video_on_screen

COLUMNS = ["name", "clip", "id", "shape", "time_ms", *WINDOW, *BOX, "angle_deg", "points"]
"""Of `Dataset.areas`, which also keeps any `FOLLOWED_COLUMNS`."""
SOURCE, LINE = "source number", "source line"
"""Where a row comes from. No column of a file can have a space in its name."""


class StudyAreas(NamedTuple):
    table: pd.DataFrame
    files: list[Path]
    notes: list[str]


def read_areas(
    source: Sequence[str] | pd.DataFrame,
    stimuli: Sequence[Stimulus],
    design: StudyConfig,
    folder: Path,
) -> StudyAreas:
    """Read a study's `areas` into one table, on each clip's own pixels and clock."""
    if isinstance(source, pd.DataFrame):
        files, read = {}, [read_rows(open_table(source, name="the areas table"), keyframes=True)]
    else:
        files, names = area_files(folder, source), ClipNames(list(stimuli))
        read = [rows for each in files.items() for rows in read_file(*each, names, design)]
    table, notes = placed_rows(read, stimuli, design)
    followed = table.filter(FOLLOWED_COLUMNS).fillna("")
    return StudyAreas(table[COLUMNS].join(followed), list(files), notes)


def placed_rows(
    read: Sequence[Rows], stimuli: Sequence[Stimulus], design: StudyConfig
) -> tuple[pd.DataFrame, list[str]]:
    """Return each clip's rows with all their columns, their `SOURCE` and `LINE`, and notes."""
    names = ClipNames(list(stimuli))
    tables, given, ignored, stretched = [], [], [], []
    for number, rows in enumerate(read):
        if not len(rows.table):
            continue
        rows = _named(rows)
        matches = _match_clips(rows, names, stimuli, design.recording.ignore)
        ignored += [name for name in rows.table.get("clip", ()) if name not in matches]
        for stimulus, own in _by_clip(rows, matches, stimuli).items():
            clip, video = stimulus.clip, _video(rows, stimulus, design)
            placed = on_clip(own, clip, video, keyframes=True)
            tables.append(placed.assign(clip=clip.name, **{SOURCE: number, LINE: placed.index}))
            given += own.table["name"].unique().tolist()
            if video and abs(video.width * clip.height / (video.height * clip.width) - 1) > 0.02:
                stretched += [clip.name] if isinstance(rows.pixels, tuple) else []
    table = _joined(tables)
    absent = table["shape"] == ABSENT
    overruled = absent & (~absent).groupby([table["name"], table["clip"]]).transform("any")
    contradicted = table.loc[overruled, "clip"].tolist()
    table = table[~overruled].reset_index(drop=True)
    by_clip = _tracks_by_clip(table, [each.clip for each in stimuli])
    shown = set(table["name"].str.casefold())
    remarks = {
        "The areas {} show in no clip.": [name for name in given if name.casefold() not in shown],
        "The areas of {} are passed over, as the study ignores those names.": ignored,
        "In {}, a row without a position is passed over: others give its area one.": contradicted,
        "These clips have no areas: {}.": [c.name for c in by_clip if not len(by_clip[c].row)],
        "The areas of {} were drawn on a picture of other proportions, and are stretched to fit. "
        "Look at them in salfuse check.": stretched,
        "In {}, an area is given frame by frame with gaps, and moves on through them. To hide it "
        "there, add a keyframe without a position at the start of each gap.": [
            clip.name for clip, own in by_clip.items() if own.has_gaps(clip)
        ],
        "In {}, an area has one keyframe, and shows in that frame only. To keep it longer, give "
        "it an end_ms.": [
            c.name for c in by_clip if c.frames > 1 and by_clip[c].has_lone_keyframe()
        ],
        "The keyframes of {} that have no id are an area of their own, beside those that have "
        "one.": _names_partly_without_id(table),
    }
    notes = list(dict.fromkeys(note for rows in read for note in rows.notes))
    notes += [text.format(some(which)) for text, which in remarks.items() if which]
    return table, notes


def study_areas(study: Dataset) -> dict[str, dict[str, Areas]]:
    """Return the shapes of a study's areas, by name and clip."""
    if study.areas is None or study.areas.empty:
        return {}
    table = checked(Rows(study.areas, "the areas")).table
    (numbers, names), by_clip = table["name"].factorize(), _tracks_by_clip(table, study.clips)
    return {
        name: {
            clip.name: own.take(numbers[own.row] == number).areas(clip)
            for clip, own in by_clip.items()
        }
        for number, name in enumerate(names)
    }


def _named(rows: Rows) -> Rows:
    if "name" not in rows.table:
        raise InputError(f"{rows.where} has no column 'name'. Add it, to name each area.")
    rows.refuse(rows.table["name"] == "", "the area has no name. Give it one.")
    return rows._replace(table=_spelled_alike(rows.table))


def _spelled_alike(table: pd.DataFrame) -> pd.DataFrame:
    first = {name.casefold(): name for name in table["name"].unique()[::-1]}
    return table.assign(name=table["name"].map(lambda name: first[name.casefold()]))


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not any(map(len, tables)):
        return checked(Rows(pd.DataFrame(columns=["name", "clip", SOURCE, LINE]), "")).table
    table = _spelled_alike(pd.concat(tables, ignore_index=True))
    twice = table[table["time_ms"].notna() & table.duplicated(["name", "clip", "id", "time_ms"])]
    if len(twice):
        raise InputError(
            f"Two files give keyframes to {twice['name'].iloc[0]!r} in {twice['clip'].iloc[0]!r}. "
            "Remove one from `areas`, or give each area its own id."
        )
    points = [("%.7g,%.7g " * len(c) % tuple(c.ravel().tolist()))[:-1] for c in table["corners"]]
    return table.assign(points=points)


def _names_partly_without_id(table: pd.DataFrame) -> list[str]:
    keyed = table[table["time_ms"].notna()]
    kinds = (keyed["id"] == "").groupby([keyed["name"], keyed["clip"]]).transform("nunique")
    return keyed.loc[kinds > 1, "name"].unique().tolist()


def _tracks_by_clip(table: pd.DataFrame, clips: Sequence[Clip]) -> dict[Clip, Tracks]:
    tracks = Tracks.of(table)
    own, none = table.take(tracks.row).groupby("clip").indices, np.zeros(0, int)
    return {clip: tracks.take(np.asarray(own.get(clip.name, none))) for clip in clips}


def area_files(folder: Path, patterns: Sequence[str]) -> dict[Path, str | None]:
    """Return the files that patterns name, each with what it has in the place of `{clip}`."""
    return dict(found for pattern in patterns for found in _files(folder, pattern))


def _files(folder: Path, pattern: str) -> Iterator[tuple[Path, str | None]]:
    if (path := local_path(folder, pattern)).is_file():
        yield path, None
        return
    pattern = pattern.replace("\\", "/")
    wild = "*".join(map(glob.escape, re.split(r"\*|\{clip\}", pattern)))
    if not (names := glob.glob(wild, root_dir=folder)):  # noqa: PTH207 (it may be absolute)
        raise InputError(f"There is no file {path}. Correct `areas` in the study.")
    form = re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\{clip\}", "([^/]*)")
    for name in sorted(names, key=natural_order):
        if Path(name).name.startswith("~$"):  # Excel's lock on an open workbook
            continue
        found = re.fullmatch(form, name.replace("\\", "/"), re.IGNORECASE)
        yield folder / name, found[1] if found and found.groups() else None


def read_file(path: Path, clip: str | None, names: ClipNames, design: StudyConfig) -> list[Rows]:
    """Read one of `area_files`, in whichever format."""
    encoding = design.encoding
    if is_label_studio(path):
        return [_with_known_uploads(read_label_studio(path), names)]
    if reader := READERS.get(path.suffix.lower()):
        read, clip = reader(path, encoding), clip or path.stem
    else:
        read = [read_rows(open_table(path, HEADINGS, encoding=encoding), keyframes=True)]
    if clip is None or any("clip" in rows.table for rows in read):
        return read
    return [rows._replace(table=rows.table.assign(clip=clip)) for rows in read]


def _with_known_uploads(rows: Rows, names: ClipNames) -> Rows:
    """Label Studio puts _ for each space in the name of a file that is uploaded to it."""
    if "clip" not in rows.table:
        return rows
    spaced = {name: name.replace("_", " ") for name in rows.table["clip"].unique()}
    known = {old: new for old, new in spaced.items() if not names.find(old) and names.find(new)}
    return rows._replace(table=rows.table.assign(clip=rows.table["clip"].replace(known)))


def _video(rows: Rows, stimulus: Stimulus, design: StudyConfig) -> Rect | None:
    """Return the video's rectangle in the pixels of some rows, unless those are its own."""
    if isinstance(rows.pixels, tuple):
        return Rect(0, 0, *rows.pixels)
    if rows.pixels == "percent":
        return Rect(0, 0, 100, 100)
    if rows.pixels == "video":
        return None
    with as_input_error(InputError, where=f"{rows.where} is in pixels of the screen"):
        return video_on_screen(stimulus, design.display, Screen())


@dataclass(eq=False)
class BoxTables:
    """The tables under `[maps]` and `faces`. Each is read once, however many maps name it."""

    stimuli: Sequence[Stimulus]
    """Every clip that a row may name, whether or not it is analysed now."""
    ignore: tuple[str, ...] | None
    """Patterns of other names to pass over. None passes over any, if every clip has some row."""
    encoding: str
    _rows: dict[Path, Rows] = field(default_factory=dict)
    _matches: dict[Path, dict[str, Match]] = field(default_factory=dict)
    _by_clip: dict[tuple[Path, str], dict[str, Rows]] = field(default_factory=dict)
    _used_names: dict[Path, set[str]] = field(default_factory=dict)

    def areas(self, path: Path, clip: Clip, map_name: str) -> Areas:
        """Return a clip's shapes for one map."""
        if path not in self._rows:
            rows = read_rows(open_table(path, HEADINGS, encoding=self.encoding), keyframes=False)
            names = ClipNames(list(self.stimuli))
            self._matches[path] = _match_clips(rows, names, self.stimuli, self.ignore)
            self._rows[path] = rows
        if (path, map_name) not in self._by_clip:
            rows = self._rows[path]._replace(table=self._named(path, map_name))
            found = _by_clip(rows, self._matches[path], self.stimuli)
            self._by_clip[path, map_name] = {each.clip.name: own for each, own in found.items()}
        if (own := self._by_clip[path, map_name].get(clip.name)) is None:
            return Areas((), clip.times_ms, clip.picture)
        return Tracks.of(on_clip(own, clip, None, keyframes=False)).areas(clip)

    def notes(self) -> list[str]:
        notes = [note for rows in self._rows.values() for note in rows.notes]
        for path, used in self._used_names.items():
            if unused := [name for name in self._rows[path].table["name"] if name not in used]:
                notes.append(f"No map is named after the areas {some(unused)} of {path.name}.")
        return notes

    def _named(self, path: Path, map_name: str) -> pd.DataFrame:
        """Keep the areas that are named like the map. Faces may be named after people instead."""
        table = self._rows[path].table
        if "name" not in table:
            return table
        own = table["name"].str.casefold() == map_name.casefold()
        if own.any():
            table = table[own]
        elif table["name"].nunique() > 1 and map_name != "face":
            raise InputError(
                f"{path} holds the areas {some(table['name'])}, and none is {map_name!r}. Name a "
                "map after each one that you want or, to join them all, remove their names."
            )
        self._used_names.setdefault(path, set()).update(table["name"].unique())
        return table


def _by_clip(
    rows: Rows, matches: dict[str, Match], stimuli: Sequence[Stimulus]
) -> dict[Stimulus, Rows]:
    """Return the rows of each clip that has any, with the column `whole_file`."""
    if "clip" not in rows.table:
        return dict.fromkeys(stimuli, rows._replace(table=rows.table.assign(whole_file=False)))
    whole_files = [name for name, match in matches.items() if match.whole_file]
    table = rows.table.assign(whole_file=rows.table["clip"].isin(whole_files))
    places: dict[Stimulus, list[int]] = {}
    for place, name in enumerate(table["clip"].tolist()):
        for stimulus in matches[name].stimuli if name in matches else ():
            places.setdefault(stimulus, []).append(place)
    return {stimulus: rows._replace(table=table.take(own)) for stimulus, own in places.items()}


def _match_clips(
    rows: Rows, names: ClipNames, stimuli: Sequence[Stimulus], ignore: tuple[str, ...] | None
) -> dict[str, Match]:
    if "clip" not in rows.table:
        _refuse_unread_clips(rows, names)
        return {}
    with as_input_error(InputError, where=rows.where):
        found = {name: names.find(name) for name in rows.table["clip"].unique()}
    matches = {name: match for name, match in found.items() if match}
    unknown = [name for name in found if name not in matches]
    if ignore is not None:
        unknown = [name for name in unknown if not is_listed(name, ignore)]
    elif {each for match in matches.values() for each in match.stimuli} == set(stimuli):
        unknown = []
    if unknown:
        remedy = "Correct the names, or remove those rows"
        if Path(rows.where).suffix.lower() in READERS:
            remedy = "Name the file after its clip, or put {clip} where its path has the name"
        if ignore is not None:
            remedy += ', or list them under [recording] as in ignore = ["practice*"]'
        if unknown[0] and (alike := names.spelled_like(unknown[0])):
            remedy = f"If it is {alike!r}, a spreadsheet has dropped its zeros: restore them"
        rows.refuse(
            rows.table["clip"] == unknown[0],
            f"there are areas for unknown clips, {some(unknown)}. The clips are "
            f"{some(each.clip.name for each in stimuli)}. {remedy}.",
        )
    return matches


def _refuse_unread_clips(rows: Rows, names: ClipNames) -> None:
    for column in rows.table.columns.difference([*UNDERSTOOD, "corners"]):
        # A counter's 1 and 2 may well be the names of clips too, but then its heading says so.
        texts = [text for text in rows.table[column].unique()[:20] if text]
        meant = any(word in column for word in CLIP_COLUMNS)
        if any((meant or not text.isdigit()) and names.find(text) for text in texts):
            raise InputError(
                f"{rows.where}: column {column!r} seems to name clips, but would be ignored. Name "
                "it clip, or remove it to show every area in every clip."
            )
