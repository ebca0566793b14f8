"""Collecting a gaze table's rows, batch by batch, into compact arrays for each trial."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from salfuse.errors import InputError
from salfuse.gaze.layout import TIME_ROLES, Layout, map_keys
from salfuse.gaze.trial import at_zero, mean_of_eyes, unless_lost
from salfuse.study_file import Recording
from salfuse.tables import Table
from salfuse.wording import some

KEY_ROLES = ("observer", "clip", "viewing", "trial")
FACT_ROLES = (
    "onset", "video_x", "video_y", "video_width", "video_height", "screen_width", "screen_height",
)  # fmt: skip
_SERIES_ROLES = ("time", "start", "duration", "end", "frame", "end_frame")
_YES = frozenset({"1", "true", "yes", "valid"})
_NO = frozenset({"0", "false", "no", "invalid", ""})


@dataclass
class Rows:
    """The rows that share an observer, clip, viewing, trial and declared conditions."""

    labels: dict[str, str]
    conditions: dict[str, str]
    facts: dict[str, float] = field(default_factory=dict)
    """The first value of each column that says one thing about the whole trial."""
    messages: list[tuple[int, str]] = field(default_factory=list)
    """By row within this group."""
    pieces: list[dict[str, np.ndarray]] = field(default_factory=list)
    count: int = 0

    def joined(self) -> dict[str, np.ndarray]:
        if len(self.pieces) > 1:
            self.pieces = [{k: np.concatenate([p[k] for p in self.pieces]) for k in self.pieces[0]}]
        return self.pieces[0]


def collect(table: Table, layout: Layout, recording: Recording) -> list[Rows]:
    columns = layout.columns
    labelled = {role: columns[role] for role in KEY_ROLES if role in columns}
    declared = map_keys(recording.conditions)
    keys = list(dict.fromkeys([*labelled.values(), *declared]))
    numeric = {*_SERIES_ROLES, *FACT_ROLES, *(eye + axis for eye in layout.eyes for axis in "xy")}
    numbers = [name for role, name in columns.items() if role in numeric]
    texts = [name for role, name in columns.items() if role not in numeric] + declared
    if both := set(numbers) & set(texts):
        raise InputError(f"{table.name}: {some(both)} cannot be both a label and a measurement.")
    table.small = [columns[eye + axis] for eye in layout.eyes for axis in "xy"]
    steady = _steady_columns(table, keys, {*numbers, *texts}) if layout.plain else []
    varying: set[str] = set()
    groups: dict[tuple[str, ...], Rows] = {}
    for batch in table.batches([*texts, *steady], numbers):
        batch = _timed_rows(batch, table, layout)
        series = {
            role: batch[columns[role]].to_numpy() for role in _SERIES_ROLES if role in columns
        }
        series["x"], series["y"] = _positions(batch, table, layout, recording)
        facts = {role: batch[columns[role]].to_numpy() for role in FACT_ROLES if role in columns}
        extras = {name: _coded(batch[name]) for name in steady if name not in varying}
        messages = _messages(batch, columns)
        for key, rows in _grouped(batch, keys):
            if (group := groups.get(key)) is None:
                cells = dict(zip(keys, key, strict=True))
                labels = {role: cells[name] for role, name in labelled.items()}
                if labels.get("clip", "").lower() in layout.format.no_stimulus:
                    labels["clip"] = ""
                group = groups[key] = Rows(labels, {name: cells[name] for name in declared})
            for name, (codes, values) in extras.items():
                value = values[codes[rows[0]]]
                if group.conditions.setdefault(name, value) != value or np.ptp(codes[rows]):
                    varying.add(name)
            for role, numbers_of_role in facts.items():
                if role not in group.facts and len(known := _finite(numbers_of_role[rows])):
                    group.facts[role] = float(known[0])
            if messages is not None:
                said = np.flatnonzero(messages[rows] != "")
                group.messages += zip(group.count + said, messages[rows[said]], strict=True)
            group.pieces.append({role: values[rows] for role, values in series.items()})
            group.count += len(rows)
    for group in groups.values():
        group.conditions = {k: v for k, v in group.conditions.items() if k not in varying}
    return list(groups.values())


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _coded(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    return column.cat.codes.to_numpy(), list(column.cat.categories)


def _grouped(batch: pd.DataFrame, keys: list[str]) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """Yield each key's rows, in the order in which the keys first occur."""
    coded = [_coded(batch[key]) for key in keys]
    ids = np.zeros(len(batch), np.int64)
    for codes, values in coded:
        ids = pd.factorize(ids * len(values) + codes)[0]
    order = np.argsort(ids, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(ids)))[:-1]:
        yield tuple(values[codes[rows[0]]] for codes, values in coded), rows


def _steady_columns(table: Table, keys: list[str], used: set[str]) -> list[str]:
    """Return the other columns that may name conditions, going by the first batch."""
    reserved = {*used, *KEY_ROLES, "x", "y", "frame", *(f"{role}_ms" for role in TIME_ROLES)}
    others = [name for name in table.unique_columns if name not in reserved]
    batch = next(table.batches([*keys, *others], []), None) if others else None
    if batch is None:
        return []
    groups = [rows for _, rows in _grouped(batch, keys)]
    codes = {name: _coded(batch[name])[0] for name in others}
    return [name for name in others if not any(np.ptp(codes[name][rows]) for rows in groups)]


def _timed_rows(batch: pd.DataFrame, table: Table, layout: Layout) -> pd.DataFrame:
    """Drop the rows that have neither a time nor a position; refuse those that lose gaze."""
    columns = layout.columns
    placed = np.zeros(len(batch), bool)
    for eye in layout.eyes:
        placed |= batch[columns[eye + "x"]].notna().to_numpy()

    def refuse(role: str, wrong: pd.Series, fault: str) -> None:
        if (rows := np.flatnonzero(wrong.to_numpy() & placed)).size:
            raise InputError(
                f"{table.name}, line {batch.index[rows[0]]}, column {columns[role]}: {fault}. "
                "Correct the row, or delete it."
            )

    time = batch[columns[layout.clock]]
    refuse(layout.clock, time.isna(), "a position has no time")
    refuse(layout.clock, time.abs() > 1e19, "the time is too large")
    if layout.clock == "frame":
        refuse("frame", time % 1 > 0, "a frame number must be whole")
    if layout.clock == "start":
        role = "duration" if "duration" in columns else "end"
        length = batch[columns[role]] - (time if role == "end" else 0)
        refuse(role, ~length.between(0, 1e19), "the fixation's length is missing or negative")
    for role in ("observer", "clip"):
        if layout.plain and role in columns and (role == "observer" or "trial" not in columns):
            refuse(role, batch[columns[role]] == "", f"the {role} is empty")
    return batch[time.abs() <= 1e19] if not (time.abs() <= 1e19).all() else batch


def _positions(
    batch: pd.DataFrame, table: Table, layout: Layout, recording: Recording
) -> tuple[np.ndarray, np.ndarray]:
    flags = {
        eye: _lost(batch[layout.columns[eye + "valid"]], table, layout, recording)
        for eye in ("", "left_", "right_")
        if eye + "valid" in layout.columns
    }
    eyes = []
    for eye in layout.eyes:
        x, y = (batch[layout.columns[eye + axis]].to_numpy() for axis in "xy")
        lost = at_zero(x, y) & recording.zero_is_lost
        if eye in flags or "" in flags:
            lost |= flags[eye if eye in flags else ""]
        elif flags and not eye:  # a combined position is good if either eye is
            lost |= np.all(list(flags.values()), axis=0)
        eyes.append(unless_lost(x, y, lost))
    return mean_of_eyes(eyes)


def _lost(flags: pd.Series, table: Table, layout: Layout, recording: Recording) -> np.ndarray:
    codes, values = _coded(flags)
    values = [_flag(value) for value in values]
    valid = layout.format.valid
    if recording.valid_values is not None:
        valid = frozenset(map(_flag, recording.valid_values))
    elif layout.plain:
        # In a column that is not called `valid`, 0 is the best code on some trackers.
        clear = _YES | _NO if flags.name == "valid" else (_YES | _NO) - {"0", "1"}
        if set(values) - clear:
            raise InputError(
                f"{table.name}: column {flags.name!r} holds {some(values)}. Under [recording], "
                "list those that mean a good sample, as in valid_values = [1]."
            )
        valid = _YES
    lost = [each in layout.format.lost if valid is None else each not in valid for each in values]
    return np.array(lost, bool)[codes]


def _flag(text: str) -> str:
    return text.lower().removesuffix(".0").removesuffix(",0")


def _messages(batch: pd.DataFrame, columns: dict[str, str]) -> np.ndarray | None:
    if "message" not in columns:
        return None
    codes, values = _coded(batch[columns["message"]])
    texts = np.array(["" if value in (".", "-") else value for value in values], object)[codes]
    if "message_value" in columns:
        codes, values = _coded(batch[columns["message_value"]])
        for row in np.flatnonzero(texts != ""):
            texts[row] = f"{texts[row]} {values[codes[row]]}".strip()
    return texts
