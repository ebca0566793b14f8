"""Reading a study, from its file or from data frames, into a `Dataset`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError, validated
from salfuse._utils.wording import natural_order, some
from salfuse.io.file_names import local_path
from salfuse.io.gaze.read import find_files, read_trials
from salfuse.io.tables import column_key, open_table
from salfuse.study.areas.read import area_files, read_areas
from salfuse.study.clips import Stimulus, read_clips
from salfuse.study.config import (
    Correction,
    Select,
    StudyConfig,
    correction_columns,
    plain,
    read_study_file,
)
from salfuse.study.dataset import Clip, Dataset, Gaze
from salfuse.study.events.locking import with_events
from salfuse.study.events.read import event_files
from salfuse.study.gaze.quality import find_problems, quality_table
from salfuse.study.gaze.viewings import Corrections, Viewing, find_viewings
from salfuse.study.speaking import with_speaking
from salfuse.study.variables import find_level, free_names, level_key, tidy_variables

_BIDS_ID = "participant_id"


def read_study(path: str | Path) -> Dataset:
    """Read and check a study file, with its clips, gaze and observers."""
    return _unless_faulty(*inspect_study(path))


def inspect_study(path: str | Path) -> tuple[Dataset, list[str]]:
    """Read a study even if its gaze does not fit its clips, and say how it does not."""
    path = Path(path)
    study, folder = read_study_file(path), path.absolute().parent
    clips = local_path(folder, study.clips)
    observers = local_path(folder, study.observers) if study.observers else None
    tables = [path.absolute(), clips, *filter(None, [observers])]
    events = event_files(folder, study.events, tables)
    speaking = event_files(folder, study.speaking, tables, "speaking")
    tables += [*events, *speaking]
    files = find_files(folder, study.gaze, [*tables, *area_files(folder, study.areas)])
    stimuli = read_clips(clips, clips.parent, study.picture, study.encoding)
    dataset, problems = _assemble(stimuli, files, observers, study, folder)
    dataset = with_areas(dataset, study.areas, folder)
    dataset = with_speaking(dataset, speaking or None)
    dataset = dataset if problems else with_events(dataset, events or None)
    named = (*tables, *filter(Path.is_file, files))
    return replace(dataset, inputs=tuple(dict.fromkeys([*named, *dataset.inputs]))), problems


def make_study(
    clips: pd.DataFrame,
    gaze: pd.DataFrame,
    observers: pd.DataFrame | None = None,
    sections: Mapping[str, Any] | None = None,
    video_width_deg: float | None = None,
    events: pd.DataFrame | None = None,
) -> Dataset:
    """Do what `read_study` does, with data frames for its tables and dicts for its `sections`."""
    given = {name: keys for name, keys in (sections or {}).items() if keys is not None}
    if video_width_deg is not None:
        given["display"] = {**given.get("display", {}), "video_width_deg": video_width_deg}
    design = validated(StudyConfig, plain(given))
    stimuli = read_clips(clips, Path.cwd(), design.picture, design.encoding)
    dataset = _unless_faulty(*_assemble(stimuli, gaze, observers, design, Path.cwd()))
    return with_events(dataset, events)


def with_areas(study: Dataset, source: Sequence[str] | pd.DataFrame, folder: Path) -> Dataset:
    """Add the areas of interest in a data frame, or in the files that some patterns name."""
    if not isinstance(source, pd.DataFrame) and not source:
        return study
    table, files, notes = read_areas(source, study.stimuli, study.design, folder)
    return replace(study, areas=table, inputs=(*study.inputs, *files), notes=(*study.notes, *notes))


def _unless_faulty(dataset: Dataset, problems: list[str]) -> Dataset:
    if problems:
        raise InputError("\n".join(problems))
    return dataset


def _assemble(
    stimuli: list[Stimulus],
    gaze: Sequence[Path] | pd.DataFrame,
    observers: Path | pd.DataFrame | None,
    design: StudyConfig,
    folder: Path,
) -> tuple[Dataset, list[str]]:
    people = None if observers is None else _read_observers(observers, design.encoding)
    corrections: Corrections = {("study", ""): design.recording}
    corrections |= {("clip", s.clip.name): s.correction for s in stimuli if s.correction}
    corrections |= people.corrections if people else {}
    trials = read_trials(gaze, design.recording)
    viewings, notes, sidecars = find_viewings(trials, stimuli, design, corrections)
    rank = {each.clip.name: number for number, each in enumerate(stimuli)}
    viewings.sort(key=lambda v: (rank[v.clip], natural_order(v.observer), natural_order(v.viewing)))
    quality = quality_table(viewings)
    labels = quality[["observer", "clip", "viewing"]]
    conditions = pd.DataFrame([each.conditions for each in viewings], dtype="str").fillna("")
    conditions, tidied = tidy_variables(conditions.drop(columns=labels.columns, errors="ignore"))
    table = pd.concat([labels, conditions], axis=1)
    notes += tidied
    if people:
        notes += [note for note in people.notes if note not in notes]
        table = _with_groups(table, people, design.select)
    reasons = _deselected(table, quality["data_loss"], design.select)
    wanted = [
        each for each, why in zip(viewings, reasons, strict=True) if not (why or each.dropped)
    ]
    problems = find_problems(wanted, stimuli)
    quality["dropped"] = reasons.where(reasons != "", quality["dropped"])

    used = quality[quality["dropped"] == ""].groupby("clip").groups
    if not used and not problems:
        problems = [f"No usable gaze is left: {some(quality['dropped'], 3)}."]
    # A study with problems is only inspected, and then its empty clips are what there is to see.
    shown = quality.groupby("clip").groups if problems else used
    clips = tuple(
        _in_degrees(each.clip, [viewings[row] for row in shown[each.clip.name]])
        for each in stimuli
        if each.clip.name in shown
    )
    points = {clip.name: _joined(viewings, list(used.get(clip.name, []))) for clip in clips}
    notes += _notes(stimuli, clips, viewings, quality)
    present = {("study", "")} | {(by, n) for by in ("clip", "observer") for n in labels[by]}
    applied = {key: each for key, each in corrections.items() if key in present and any(each.moves)}
    notes += _correction_notes(applied)
    settings = design.settings(folder)
    dataset = Dataset(
        clips,
        points,
        table,
        quality,
        settings,
        design,
        tuple(stimuli),
        sidecars,
        tuple(notes),
        applied,
    )
    return dataset, problems


def _in_degrees(clip: Clip, viewings: list[Viewing]) -> Clip:
    width_deg, height_deg = np.median([each.size_deg for each in viewings], axis=0)
    return replace(
        clip,
        width_deg=float(width_deg * clip.picture.width / clip.width),
        height_deg=float(height_deg * clip.picture.height / clip.height),
    )


def _joined(viewings: list[Viewing], rows: list[int]) -> Gaze:
    chosen = [viewings[row] for row in rows]
    gaze = Gaze(
        frame=np.concatenate([np.zeros(0, np.int32), *(each.frame for each in chosen)]),
        viewing=np.repeat(np.array(rows, np.int32), [len(each.frame) for each in chosen]),
        x=np.concatenate([np.zeros(0, np.float32), *(each.x for each in chosen)]),
        y=np.concatenate([np.zeros(0, np.float32), *(each.y for each in chosen)]),
    )
    return gaze.take(np.argsort(gaze.frame, kind="stable"))


def _notes(
    stimuli: list[Stimulus], clips: tuple[Clip, ...], viewings: list[Viewing], quality: pd.DataFrame
) -> list[str]:
    notes = []
    kept = {clip.name for clip in clips}
    if empty := [each.clip.name for each in stimuli if each.clip.name not in kept]:
        notes.append(f"Clips without usable gaze are left out: {some(empty)}.")
    if barred := [c.name for c in clips if c.picture != (0, 0, c.width, c.height)]:
        notes.append(f"Black bars are left out of {some(barred)}.")
    if dropped := int((quality["dropped"] != "").sum()):
        notes.append(
            f"{dropped} of {len(quality)} viewings are left out; the quality table says why."
        )
    widths = pd.Series([each.size_deg[0] for each in viewings]).groupby(quality["clip"])
    if len(uneven := widths.size().index[widths.max() > 1.05 * widths.min()]):
        notes.append(f"Observers saw {some(uneven)} at different sizes; the median is used.")
    return notes


def _correction_notes(corrections: Corrections) -> list[str]:
    whose = ["the whole study"] if ("study", "") in corrections else []
    for level in ("clip", "observer"):
        if names := [name for each, name in corrections if each == level]:
            whose.append(f"the {level}{'s' if names[1:] else ''} {some(names)}")
    return [f"Gaze is moved by the move_gaze settings of {each}." for each in whose]


class _Observers(NamedTuple):
    """The observers table."""

    name: str
    groups: pd.DataFrame
    corrections: Corrections
    notes: list[str]


def _read_observers(source: Path | pd.DataFrame, encoding: str) -> _Observers:
    table = open_table(
        source, {"observer", _BIDS_ID}, name="the observers table", encoding=encoding
    )
    table.require([_BIDS_ID if _BIDS_ID in table.columns else "observer"])
    moves = correction_columns(table.columns)
    rows = table.read(moves).drop_duplicates()
    if "observer" not in rows:
        rows["observer"] = rows.pop(_BIDS_ID).str.removeprefix("sub-")
    if len(wrong := rows[rows["observer"].duplicated() | (rows["observer"] == "")]):
        name = wrong["observer"].iloc[0]
        fault = f"observer {name!r} is listed twice" if name else "the observer is empty"
        raise InputError(f"{table.name}, line {wrong.index[0]}: {fault}. Correct the row.")
    if reserved := {"clip", "viewing"} & set(rows):
        raise InputError(f"{table.name}: a group column cannot be named {some(reserved)}.")
    corrections = {
        ("observer", name): validated(Correction, dict(row.dropna()), f"{table.name}, line {line}")
        for name, (line, row) in zip(rows["observer"], rows[moves].iterrows(), strict=True)
    }
    groups, notes = tidy_variables(rows.drop(columns=["observer", *moves]))
    return _Observers(table.name, groups.assign(observer=rows["observer"]), corrections, notes)


def _with_groups(viewings: pd.DataFrame, table: _Observers, select: Select) -> pd.DataFrame:
    """Add the columns of the observers table to the viewings."""
    rows = table.groups
    listed = viewings["observer"].isin(rows["observer"])
    if len(unlisted := viewings["observer"][~listed & (_unwanted(viewings, select) == "")]):
        raise InputError(
            f"{table.name} lacks the observers {some(unlisted)}; it has {some(rows['observer'])}. "
            "Add them, spelled as in the gaze, or list them under [select] as exclude."
        )
    groups = rows.set_index("observer").reindex(viewings["observer"]).fillna("")
    groups.index = viewings.index
    for name in set(groups) & set(viewings):
        if (groups[name].map(level_key) != viewings[name].map(level_key))[listed].any():
            raise InputError(f"{table.name} and the gaze disagree on {name!r}. Rename one column.")
    conditions = viewings.drop(columns=["observer", "clip", "viewing", *groups], errors="ignore")
    return pd.concat([viewings[["observer", "clip", "viewing"]], groups, conditions], axis=1)


def _unwanted(viewings: pd.DataFrame, select: Select) -> pd.Series:
    observers = viewings["observer"]
    reasons = pd.Series("", viewings.index)
    if select.observers is not None:
        reasons[~observers.isin(select.observers)] = "observer not selected"
    reasons[observers.isin(select.exclude)] = "observer excluded by the study"
    return reasons


def _deselected(viewings: pd.DataFrame, data_loss: pd.Series, select: Select) -> pd.Series:
    """Return why the study leaves each viewing out, or "" where it does not."""
    observers = viewings["observer"]
    if unknown := sorted({*(select.observers or ()), *select.exclude} - set(observers)):
        raise InputError(
            f"[select] names the observers {some(unknown)}, but the gaze has {some(observers)}."
        )
    reasons = _unwanted(viewings, select)
    for name, values in select.where.items():
        if (column := viewings.get(column_key(name))) is None:
            raise InputError(f"[select] where names {name!r}; the columns are {some(viewings)}.")
        levels = {value: find_level(value, column) for value in values}
        if unknown := sorted(value for value, level in levels.items() if level is None):
            raise InputError(
                f"[select] where: {name} is never {some(unknown)}, only {some(column)}."
            )
        reasons[(reasons == "") & ~column.isin(levels.values())] = f"{column.name} not selected"
    usual_loss = data_loss[reasons == ""].groupby(observers).transform("mean")
    for whose, loss, limit in (
        ("observer's", usual_loss, select.max_data_loss),
        ("viewing's", data_loss, select.max_viewing_data_loss),
    ):
        for row, value in loss[loss > limit + 1e-9].items():
            reasons[row] = reasons[row] or f"{whose} data loss of {value:.1%} is over {limit:.1%}"
    return reasons


def gaze_table(study: Dataset) -> pd.DataFrame:
    """Return the gaze that an analysis uses, as a plain table of frames in video pixels."""
    gazes = [study.gaze[clip.name] for clip in study.clips]
    viewing = np.concatenate([gaze.viewing for gaze in gazes])
    order = np.argsort(viewing, kind="stable")
    # Rounding must not move a point onto the picture's far edge, which is outside it.
    pixels = [
        np.minimum(np.round(clip.in_pixels(gaze), 2).T, np.add(corner, size) - 0.01)
        for clip, gaze in zip(study.clips, gazes, strict=True)
        for corner, size in [(clip.picture[:2], clip.picture[2:])]
    ]
    x, y = np.concatenate(pixels)[order].T
    frame = np.concatenate([gaze.frame for gaze in gazes])[order]
    labels = study.viewings.astype("category").take(viewing[order])
    labels = labels.rename(columns=free_names(list(labels), ("frame", "x", "y")))
    table = labels.assign(frame=frame, x=x, y=y)
    return table[list(dict.fromkeys(["observer", "clip", "viewing", "frame", "x", "y", *table]))]
