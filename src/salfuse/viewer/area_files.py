"""A study's files of areas, as the editor reads and changes them.

Edits apply to the files as they are now, area by area, so that nobody else's change is lost.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import tomlkit
from filelock import FileLock
from tomlkit.items import Array, Item

from salfuse._utils.errors import InputError, as_input_error, writing_to
from salfuse._utils.files import atomic_file, file_digest
from salfuse._utils.wording import some
from salfuse.io.areas.columns import HEADINGS, headings_by_role
from salfuse.io.areas.rows import NUMBERS
from salfuse.io.tables import open_table, write_table
from salfuse.io.tables.sources import is_workbook
from salfuse.maps.plan import map_name
from salfuse.study.areas.read import COLUMNS, LINE, SOURCE, area_files, placed_rows, read_file
from salfuse.study.clip_names import ClipNames
from salfuse.study.config import read_study_file
from salfuse.study.dataset import ROLES, Dataset
from salfuse.viewer.areas import WORKING_COLUMNS, Area, areas_table, clip_areas, revised

BACKUPS = "backups"
_PASSED_OVER = "passed over"
_SAME_TIME_MS = 0.06
_FOREVER_MS = 1e9
_ELSEWHERE = "move the study to another folder"


class ChangedElsewhere(InputError):
    """What was to be replaced is no longer there."""


class AreaFiles:
    """The files as they were at one moment."""

    def __init__(
        self, path: Path, study: Dataset, detected: pd.DataFrame, cuts: Mapping[str, np.ndarray]
    ) -> None:
        self._path, self._folder, self._study = path, path.absolute().parent, study
        self._detected, self._cuts = detected, cuts
        self._clips = {clip.name: clip for clip in study.clips if clip.name in cuts}
        self.version = self._version()
        self._config = config = read_study_file(path)
        self._names = ClipNames(list(study.stimuli))
        self._read = [
            (file, rows)
            for file, clip in area_files(self._folder, config.areas).items()
            for rows in read_file(file, clip, self._names, config)
        ]
        self._table = placed_rows([rows for _, rows in self._read], study.stimuli, config)[0]

    def _version(self) -> str:
        files = area_files(self._folder, read_study_file(self._path).areas)
        digests = [(str(path), file_digest(path)) for path in (self._path, *files)]
        return hashlib.sha256(json.dumps(digests).encode()).hexdigest()

    def now(self) -> "AreaFiles":
        if self._version() == self.version:
            return self
        return AreaFiles(self._path, self._study, self._detected, self._cuts)

    @property
    def names(self) -> list[str]:
        return self._table["name"].unique().tolist()

    def areas(self, clip: str) -> list[Area]:
        if clip not in self._clips:
            raise InputError(f"The editor has no clip named {clip!r}.")
        given, detected = (each[each["clip"] == clip] for each in (self._table, self._detected))
        return clip_areas(given, detected, self._clips[clip], self._cuts[clip])

    def save(self, removed: Mapping[str, Collection[str]], added: Sequence[Area]) -> list[str]:
        """Take out areas by clip and key, and put others in. Return what to tell the user."""
        table, changed = self._revised(removed, added)
        if not changed:
            return []
        stale = self._stale_ids(table, list(removed))
        # A file that cannot be written as it is stays untouched, and a new table takes its place.
        foreign = {file for file in changed if file and file not in self._headings}
        retired = {
            entry: files
            for entry in self._config.areas
            if foreign & (files := area_files(self._folder, [entry])).keys()
        }
        moved = {file for files in retired.values() for file in files}
        new = next(_unused(self._folder, "areas", ".csv"))
        home = next((file for file in self._headings if file not in moved), new)
        targets = {None: home} | {file: new if file in moved else file for file, _ in self._read}
        places = {n: targets[file] for n, (file, _) in enumerate(self._read)} | {-1: home}
        target = table[SOURCE].map(places)
        tables = {path: table[target == path] for path in map(targets.get, changed) if path}
        self._replace(tables, moved, list(retired), new if new in tables else None)
        notes = [f"Saved in {', '.join(path.name for path in tables)}."]
        if retired:
            notes.append(
                f"{new.name} takes the place of {some(retired)} in {self._path.name}, and has all "
                "the same areas. Your own files are as they were."
            )
        if stale:
            notes.append(
                "Your events or labels of who speaks name faces by ids that are gone: "
                f"{some(stale, 20)}. Write the people's names there."
            )
        return notes

    def _stale_ids(self, table: pd.DataFrame, clips: Collection[str]) -> list[str]:
        """Name the ids that the study's other files use, and that these rows no longer have."""
        used = set()
        for rows, columns in ((self._study.events, ROLES), (self._study.speaking, ["id", "tier"])):
            if rows is not None:
                for column in columns:
                    used |= set(zip(rows["clip"], rows[column].str.split(":").str[-1], strict=True))
        gone = used - set(zip(table["clip"], table["id"], strict=True))
        faces = (a for clip in clips for a in self.areas(clip) if a.name.casefold() == "face")
        listed = set(table.loc[table["name"].str.casefold() == "face", "clip"])
        return [
            f"{a.id} in {a.clip}"
            for a in faces
            if a.id and (a.clip, a.id) in gone and a.clip in listed
        ]

    def _revised(
        self, removed: Mapping[str, Collection[str]], added: Sequence[Area]
    ) -> tuple[pd.DataFrame, list[Path | None]]:
        """Return all rows, and the files whose rows change. None stands for that of new areas."""
        clips = list(dict.fromkeys([*removed, *(area.clip for area in added)]))
        parts, sources = [self._table[~self._table["clip"].isin(clips)]], list[int | None]()
        for clip in clips:
            before, keys = self.areas(clip), set(removed.get(clip, ()))
            if not keys <= {area.key for area in before}:
                raise ChangedElsewhere
            own = [self._allowed(area) for area in added if area.clip == clip]
            kept, written = revised(before, keys, own, self._clips[clip])
            staying = {area.key for area in kept}
            gone = [area for area in before if area.key not in staying and not area.detected]
            sources += [area.source for area in (*gone, *written)]
            parts.append(areas_table([*kept, *written]))
        table = pd.concat([*parts, *self._passed_over()], ignore_index=True)
        table = table.reindex(columns=table.columns.union([_PASSED_OVER, "frame"], sort=False))
        table = table.assign(**{SOURCE: table[SOURCE].astype(float).fillna(-1).astype(int)})
        files = (None if source is None else self._read[source][0] for source in sources)
        return table.sort_values(LINE, kind="stable"), list(dict.fromkeys(files))

    def _allowed(self, area: Area) -> Area:
        name = map_name(area.name)
        if name.casefold() in map(str.casefold, self._config.maps):
            raise InputError(f"{area.name!r} is one of your own maps. Give the area another name.")
        if name == "face" and self._clips[area.clip].faces:
            raise InputError(
                f"The clips table gives the faces of {area.clip!r}. Correct them there."
            )
        return area

    def _passed_over(self) -> Iterator[pd.DataFrame]:
        """Yield the rows that no clip uses now, such as those of a clip that the study ignores."""
        for number, (_, rows) in enumerate(self._read):
            used = self._table.loc[self._table[SOURCE] == number, LINE]
            if rows.pixels == "video" and not rows.turns_about_corner and "clip" in rows.table:
                unused = rows.table[~rows.table.index.isin(used)]
                unused = unused.assign(end_ms=unused["end_ms"].clip(upper=_FOREVER_MS))
                yield unused.assign(**{SOURCE: number, LINE: unused.index, _PASSED_OVER: True})

    @cached_property
    def _headings(self) -> dict[Path, dict[str, str]]:
        """For each table that can be written again without loss: how its columns are spelled."""
        found = {}
        for file, _ in self._read:
            if file.suffix.lower() != ".csv" or not self._is_inside(file) or is_workbook(file):
                continue
            table = open_table(file, HEADINGS, encoding=self._config.encoding)
            roles = {key: role for role, key in headings_by_role(table.columns).items()}
            is_plain = not table.titles and len(table.unique_columns) == len(table.headings)
            if is_plain and "clip" in roles.values():
                # Only under salfuse's own headings does a lone keyframe mean just what it says.
                typed = dict(zip(table.columns, table.headings, strict=True))
                found[file] = {roles.get(key, key): roles.get(key, typed[key]) for key in typed}
        return found

    def _is_inside(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self._folder.resolve())

    def _as_written(self, table: pd.DataFrame, path: Path) -> pd.DataFrame:
        """Keep a file's columns as it had them, and add those that its rows need."""
        headings = self._headings.get(path, {})
        table = table.drop(columns=WORKING_COLUMNS, errors="ignore")
        table = table.astype({name: float for name in NUMBERS if name in table})
        # A frame that was read may have counted in the video's file, or belong to another keyframe.
        is_placed = table.pop(_PASSED_OVER).isna()
        table.loc[is_placed, "frame"] = np.nan
        clips = {each.clip.name: each.clip for each in self._study.stimuli}
        for name, ms in table[is_placed].groupby("clip")["time_ms"] if "frame" in headings else ():
            starts_ms = clips[str(name)].times_ms
            frames = np.searchsorted(starts_ms, ms - _SAME_TIME_MS).clip(max=len(starts_ms) - 1)
            is_at_start = abs(starts_ms[frames] - ms) <= _SAME_TIME_MS
            table.loc[ms.index, "frame"] = np.where(is_at_start, frames, np.nan)
        filled = table.columns[(table.notna() & (table != "")).any()]
        # A column `type` that gave the shapes is `shape` by now.
        own = [name for name in headings if name in table]
        columns = list(dict.fromkeys([*own, *COLUMNS, *filled]))
        return table.reindex(columns=columns).rename(columns=headings)

    def _replace(
        self,
        tables: Mapping[Path, pd.DataFrame],
        moved: Collection[Path],
        retired: Sequence[str],
        new: Path | None,
    ) -> None:
        """Write everything aside and read it back, before any file is replaced."""
        backups = self._folder / BACKUPS
        if not self._is_inside(backups):
            raise InputError(f"{backups} leads out of the study's folder. Remove that link.")
        with ExitStack() as stack:
            with writing_to(self._folder, _ELSEWHERE):
                backups.mkdir(exist_ok=True)
                stack.enter_context(FileLock(backups / ".lock"))
            partials: dict[Path, Path] = {}
            # The stack unwinds backwards: the study names a new table only once that is there.
            for path in [*([self._path] if new else []), *tables]:
                partials[path] = stack.enter_context(atomic_file(path.resolve(), _ELSEWHERE))
            if new:
                text = naming_areas(self._path.read_bytes().decode(), new.name, retired)
                partials[self._path].write_bytes(text.encode())
            read = [rows for file, rows in self._read if file not in (*tables, *moved)]
            for path, table in tables.items():
                write_table(self._as_written(table, path), partials[path], marked=True)
                with as_input_error(InputError, where="Nothing was saved"):
                    (rows,) = read_file(partials[path], None, self._names, self._config)
                read.append(rows._replace(where=path.name))
            with as_input_error(InputError, where="Nothing was saved"):
                placed_rows(read, self._study.stimuli, self._config)
            if self._version() != self.version or (new and os.path.lexists(new)):
                raise ChangedElsewhere
            for path in filter(Path.exists, partials):
                stem = f"{path.name}-{datetime.now():%Y-%m-%d-%H%M%S}"
                shutil.copy2(path, next(_unused(backups, stem, ".bak")))
                shutil.copymode(path, partials[path])


def _unused(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return (path for path in paths if not os.path.lexists(path))


def naming_areas(text: str, name: str, retired: Collection[str]) -> str:
    r"""Return a study file that has `name` among its `areas`, with every comment in its place.

    >>> naming_areas('gaze = "g.csv"  # raw\n# How large\n[display]', "a.csv", [])
    'gaze = "g.csv"  # raw\nareas = "a.csv"\n# How large\n[display]'
    """
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    document = tomlkit.parse(text.removeprefix(mark))
    if (entries := document.get("areas")) is None:
        # As a key of its own it would go between the first section and the comment above that.
        trivia, end = cast(Item, document.item("gaze")).trivia, "\r\n" if "\r\n" in text else "\n"
        trivia.trail = f'{trivia.trail.rstrip()}{end}areas = "{name}"{end}'
    elif isinstance(entries, Array):
        places = [place for place, entry in enumerate(entries) if entry in retired]
        if places:
            entries[places[0]] = name
        else:
            entries.append(name)
        for place in reversed(places[1:]):
            del entries[place]
    else:
        document["areas"] = name if entries in retired else [str(entries), name]
    return mark + document.as_string()
