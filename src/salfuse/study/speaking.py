"""The user's labels of who speaks: a table, or tiers of Praat or ELAN."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.io.annotations import boris
from salfuse.io.annotations.read import READERS, read_documents
from salfuse.io.tables import Table, open_table
from salfuse.study.clip_names import ClipNames, is_ignored
from salfuse.study.dataset import Dataset
from salfuse.study.events.annotated_videos import AnnotatedVideos
from salfuse.study.events.read import EventFiles
from salfuse.study.variables import level_key

COLUMNS = ["clip", "id", "start_ms", "end_ms"]
_TIMES = COLUMNS[2:]
_PAUSES = {"silent", "silence", "sil", "sp", "pause", "<p:>", "<eps>"}
"""What Praat and forced aligners write between words."""
_LONGEST_PAUSE_MS = 300
"""On a tier of words, shorter gaps are part of the speech."""
_OVERHANG_MS = 1000


def with_speaking(study: Dataset, source: EventFiles | pd.DataFrame | None) -> Dataset:
    """Give the study its `speaking`, with times from the first frame of each clip.

    A row without times says only that its clip is labelled. A tier's row has its label as `id`.
    """
    if source is None:
        return study
    videos = AnnotatedVideos(study.stimuli, study.design.recording.ignore)
    parts, encoding = [], study.design.encoding
    for file, clip in [(source, None)] if isinstance(source, pd.DataFrame) else source.items():
        if isinstance(file, Path) and file.suffix.lower() in READERS:
            documents, table = read_documents(file, encoding), None
        else:
            table = open_table(file, COLUMNS, name="the speaking table", encoding=encoding)
            is_plain = set(_TIMES) & set(table.columns) or boris.is_export(table)
            documents = read_documents(file, encoding) if table.path and not is_plain else []
        if table and not documents:
            parts.append(_read_plain(table, clip, study))
        for document in documents:
            rows = videos.table(document, clip).rename(columns={"label": "id"})
            is_speech = ~rows["id"].str.casefold().isin(_PAUSES)
            parts.append(rows[is_speech].assign(where=document.name))
    columns = [*COLUMNS, "tier", "where"]
    rows = pd.concat(parts)[columns].itertuples(index=False)
    placed = [each for row in rows for each in _in_clips(row, videos.names, study)]
    speaking = pd.DataFrame(placed, columns=columns).astype(dict.fromkeys(_TIMES, float))
    return replace(study, speaking=speaking)


def _read_plain(table: Table, clip: str | None, study: Dataset) -> pd.DataFrame:
    required = COLUMNS[1:] if clip and "clip" not in table.columns else COLUMNS
    table.require(required, "Add or rename it, or name the file that Praat or ELAN wrote.")
    rows = table.read(_TIMES, required)
    rows = rows.assign(clip=rows.get("clip", clip), tier="")
    filled = rows[_TIMES].notna().assign(id=rows["id"] != "")
    faults = {
        "fill in clip, id, start_ms and end_ms. To say that nobody speaks, give only the clip": (
            (filled.any(axis=1) & ~filled.all(axis=1)) | (rows["clip"] == "")
        ),
        "end_ms must be later than start_ms": rows["end_ms"] <= rows["start_ms"],
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise InputError(f"{table.name}, line {is_faulty.idxmax()}: {fault}.")
    longest_ms = max((each.clip.video or each.clip).duration_ms for each in study.stimuli)
    if rows["end_ms"].max() <= (longest_ms + _OVERHANG_MS) / 1000:
        raise InputError(
            f"{table.name}: no end_ms is above {rows['end_ms'].max():g}, so the times seem to be "
            "seconds. Multiply them by 1000."
        )
    return rows.assign(where=[f"{table.name}, line {line}" for line in rows.index])


def _in_clips(row: tuple, names: ClipNames, study: Dataset) -> list[tuple]:
    """Give a row to its clip or, if it names a video, to each part of that."""
    name, face, start_ms, end_ms, tier, where = row
    if (match := names.find(name)) is None:
        if is_ignored(name, study.design.recording.ignore):
            return []
        alike = names.spelled_like(name)
        remedy = f"If it is {alike!r}, a spreadsheet has dropped the zeros. " if alike else ""
        listed = some(each.clip.name for each in study.stimuli)
        raise InputError(f"{where}: there is no clip {name!r}. {remedy}The clips are {listed}.")
    first = match.stimuli[0].clip
    length_ms = ((match.whole_file and first.video) or first).duration_ms
    if not tier and (start_ms >= length_ms + _OVERHANG_MS or end_ms <= -_OVERHANG_MS):
        raise InputError(
            f"{where}: it starts at {start_ms:g} ms, but {name!r} lasts {length_ms:.0f} ms. Count "
            "from its first frame."
        )
    return [
        (each.clip.name, face, start_ms - shift_ms, end_ms - shift_ms, tier, where)
        for each in match.stimuli
        for shift_ms in [each.after_first_frame_ms if match.whole_file else 0]
    ]


def by_face(rows: pd.DataFrame, ids: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return one clip's `id`, `start_ms` and `end_ms`, spelled as the `ids` of its faces are.

    A tier is a face's if it has its name. Or it says who speaks, if most of its labels are ids.
    Also returns the other tiers, and those labels of such a tier that are no id.
    """
    known = {level_key(each): each for each in ids}
    by_tier, by_label = (rows[name].map(level_key).map(known.get) for name in ("tier", "id"))
    is_plain, is_timed = rows["tier"] == "", rows["end_ms"] > rows["start_ms"]
    faces = f"The faces of {rows['clip'].iloc[0]!r} have the ids {some(ids, 20)}."
    if len(unknown := rows[is_plain & is_timed & by_label.isna()]):
        face, where = unknown[["id", "where"]].iloc[0]
        raise InputError(f"{where}: there is no face {face!r}. {faces}")
    names_faces = is_plain | (by_label.notna().groupby(rows["tier"]).transform("mean") > 0.5)
    found = rows.assign(id=by_tier.where(by_tier.notna(), by_label.where(names_faces)))
    if found["id"].isna().all() and not is_plain.any() and ids:
        raise InputError(
            f"{rows['where'].iloc[0]} has the tiers {some(rows['tier'], 12)}. {faces} Name each "
            "person's tier after their id, or write the ids as the labels of one tier."
        )
    unused = rows["id"].where(names_faces, rows["tier"])[found["id"].isna() & ~is_plain]
    found = found[found["id"].notna() & is_timed]
    pause_ms = np.where(found["tier"] == "", 0, _LONGEST_PAUSE_MS)
    return _joined(found.assign(reach_ms=found["end_ms"] + pause_ms)), list(unused.unique())


def _joined(rows: pd.DataFrame) -> pd.DataFrame:
    """Join each face's intervals that begin within the `reach_ms` of an earlier one."""
    rows = rows.sort_values(["id", "start_ms"], ignore_index=True)
    reach_ms = rows.groupby("id")["reach_ms"].cummax().groupby(rows["id"]).shift()
    groups = rows.groupby((~(rows["start_ms"] <= reach_ms)).cumsum())
    return in_order(groups.agg({"id": "first", "start_ms": "min", "end_ms": "max"}))


def in_order(intervals: pd.DataFrame) -> pd.DataFrame:
    return intervals.sort_values(["start_ms", "id"], ignore_index=True)


def with_new_ids(speaking: pd.DataFrame, areas: pd.DataFrame, new_ids: pd.Series) -> pd.DataFrame:
    """Follow the faces among some areas to their new ids."""
    faces = areas.assign(new=new_ids)[areas["name"].str.casefold().eq("face") & areas["id"].ne("")]
    new = {(clip, level_key(old)): name for clip, old, name in faces[["clip", "id", "new"]].values}

    def column(name: str) -> list[str]:
        cells = zip(speaking["clip"], speaking[name], strict=True)
        return [new.get((clip, level_key(cell)), cell) for clip, cell in cells]

    return speaking.assign(id=column("id"), tier=column("tier"))
