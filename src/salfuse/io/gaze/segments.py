"""A gaze table, read batch by batch into a segment of compact arrays for each trial.

Some trackers export one continuous session, labelled stimulus by stimulus. Its segments together
tell when each stimulus began.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.io.gaze.columns import TIME_ROLES, Layout, map_keys
from salfuse.io.gaze.formats import EYES
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.trial import Message, at_zero, mean_of_eyes, unless_lost
from salfuse.io.tables import Table

KEY_ROLES = ("observer", "clip", "viewing", "trial")
FACT_ROLES = (
    "onset",
    "video_x",
    "video_y",
    "video_width",
    "video_height",
    "screen_width",
    "screen_height",
)
_BOX_ROLES = ("box_x", "box_y", "box_width", "box_height", "box_width_px", "box_height_px")
_SERIES_ROLES = ("time", "start", "duration", "end", "frame", "end_frame", "stamp")
_YES = frozenset({"1", "true", "yes", "valid"})
_NO = frozenset({"0", "false", "no", "invalid", ""})
# An event is logged a little before the first sample that carries its stimulus's name.
_EVENT_LEAD_MS = 500


class RowMessage(NamedTuple):
    """A message among a segment's rows."""

    row: int
    """Its own sample or, in a row that is none, the next."""
    time: float
    text: str


@dataclass
class Segment:
    """The rows that share an observer, clip, viewing, trial and declared conditions."""

    labels: dict[str, str]
    conditions: dict[str, str]
    facts: dict[str, float] = field(default_factory=dict)
    """The first value of each column that says one thing about the whole trial."""
    messages: list[RowMessage] = field(default_factory=list)
    media: dict[str, None] = field(default_factory=dict)
    boxes: dict[str, dict[str, float]] = field(default_factory=dict)
    """The value of each box role, by the name of the box."""
    start_stamps: dict[int, float] = field(default_factory=dict)
    """When each screen began, by the number of its first sample."""
    pieces: list[dict[str, np.ndarray]] = field(default_factory=list)
    """Of the rows that are samples or fixations."""
    count: int = 0

    def joined(self) -> dict[str, np.ndarray]:
        if len(self.pieces) > 1:
            self.pieces = [{k: np.concatenate([p[k] for p in self.pieces]) for k in self.pieces[0]}]
        return self.pieces[0]


def read_segments(table: Table, layout: Layout, recording: Recording) -> list[Segment]:
    columns = layout.columns
    labelled = {role: columns[role] for role in (*KEY_ROLES, "part") if role in columns}
    declared = map_keys(recording.conditions)
    keys = list(dict.fromkeys([*labelled.values(), *declared]))
    numeric = {*_SERIES_ROLES, *FACT_ROLES, *_BOX_ROLES, "confidence"}
    numeric |= {eye + axis for eye in layout.eyes for axis in "xy"}
    numbers = [name for role, name in columns.items() if role in numeric]
    texts = [name for role, name in columns.items() if role not in numeric] + declared
    if both := set(numbers) & set(texts):
        raise InputError(f"{table.name}: {some(both)} cannot be both a label and a measurement.")
    table.small = [columns[eye + axis] for eye in layout.eyes for axis in "xy"]
    steady = _steady_columns(table, keys, {*numbers, *texts}) if layout.plain else []
    varying: set[str] = set()
    segments: dict[tuple[str, ...], Segment] = {}
    for batch in table.batches([*texts, *steady], numbers):
        batch = _timed_rows(batch, table, layout)
        series = {
            role: batch[columns[role]].to_numpy() for role in _SERIES_ROLES if role in columns
        }
        series["x"], series["y"] = _positions(batch, table, layout, recording)
        is_sample = _are_samples(batch, layout)
        extras = {name: _coded(batch[name]) for name in steady if name not in varying}
        messages = _messages(batch, columns)
        is_start = None
        if "stamp" in series and "kind" in columns:
            is_start = _of_kinds(batch, layout, layout.format.start_kinds) & (series["stamp"] > 0)
        for key, rows in _grouped(batch, keys):
            if (segment := segments.get(key)) is None:
                cells = dict(zip(keys, key, strict=True))
                labels = {role: cells[name] for role, name in labelled.items()}
                if labels.get("clip", "").lower() in layout.format.no_stimulus:
                    labels["clip"] = ""
                segment = segments[key] = Segment(labels, {name: cells[name] for name in declared})
            for name, (codes, values) in extras.items():
                value = values[codes[rows[0]]]
                if segment.conditions.setdefault(name, value) != value or np.ptp(codes[rows]):
                    varying.add(name)
            _note_display(segment, batch, rows, columns)
            samples = rows if is_sample is None else rows[is_sample[rows]]
            if messages is not None:
                said = rows[messages[rows] != ""]
                places = segment.count + np.searchsorted(samples, said)
                segment.messages += map(
                    RowMessage, places, series[layout.clock][said], messages[said]
                )
            for row in () if is_start is None else rows[is_start[rows]]:
                place = segment.count + int(np.searchsorted(samples, row))
                segment.start_stamps.setdefault(place, float(series["stamp"][row]))
            segment.pieces.append({role: values[samples] for role, values in series.items()})
            segment.count += len(samples)
    for segment in segments.values():
        segment.conditions = {k: v for k, v in segment.conditions.items() if k not in varying}
    return list(segments.values())


def _note_display(
    segment: Segment, batch: pd.DataFrame, rows: np.ndarray, columns: dict[str, str]
) -> None:
    """Keep what these rows say of what was shown, and where."""
    for role in FACT_ROLES:
        if role in columns and role not in segment.facts:
            values = batch[columns[role]].to_numpy()[rows]
            if len(known := values[np.isfinite(values)]):
                segment.facts[role] = float(known[0])
    if "media" in columns:
        codes, names = _coded(batch[columns["media"]])
        segment.media |= {names[code]: None for code in np.unique(codes[rows]) if names[code]}
    if "box" in columns:
        part = batch.iloc[rows]
        for _, row in part[part[columns["box"]] != ""].drop_duplicates(columns["box"]).iterrows():
            box = {role: row[columns[role]] for role in _BOX_ROLES if role in columns}
            segment.boxes.setdefault(row[columns["box"]], box)


def _are_samples(batch: pd.DataFrame, layout: Layout) -> np.ndarray | None:
    """Tell the eye tracker's rows from those of events and other sensors; None if all are its."""
    if "variable" in layout.columns:
        return (batch[layout.columns["variable"]] == layout.gaze_variable).to_numpy()
    if "kind" in layout.columns:
        return _of_kinds(batch, layout, layout.format.sample_kinds)
    return _placed(batch, layout) if layout.format.sparse else None


def _of_kinds(batch: pd.DataFrame, layout: Layout, wanted: frozenset[str]) -> np.ndarray:
    codes, kinds = _coded(batch[layout.columns["kind"]])
    return np.array([kind.lower() in wanted for kind in kinds], bool)[codes]


def _placed(batch: pd.DataFrame, layout: Layout) -> np.ndarray:
    return np.any([batch[layout.columns[eye + "x"]].notna() for eye in layout.eyes], axis=0)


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
    columns, placed = layout.columns, _placed(batch, layout)
    if (is_sample := _are_samples(batch, layout)) is not None:
        placed &= is_sample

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
    kept = time.abs() <= 1e19
    if layout.format.start_kinds and "kind" in columns:
        kept |= _of_kinds(batch, layout, layout.format.start_kinds)
    if "box" in columns and is_sample is not None:
        kept |= (batch[columns["box"]] != "") & ~is_sample
    return batch if kept.all() else batch[kept]


def _positions(
    batch: pd.DataFrame, table: Table, layout: Layout, recording: Recording
) -> tuple[np.ndarray, np.ndarray]:
    flags = {
        eye: _lost(batch[layout.columns[eye + "valid"]], table, layout, recording)
        for eye in EYES
        if eye + "valid" in layout.columns
    }
    stated = recording.min_confidence
    least = layout.format.min_confidence if stated is None else stated
    eyes = []
    for eye in layout.eyes:
        x, y = (batch[layout.columns[eye + axis]].to_numpy() for axis in "xy")
        lost = at_zero(x, y) & (recording.zero_is_lost and layout.format.origin != "center")
        if (mark := layout.format.lost_at) is not None:
            lost |= (x == mark) & (y == mark)
        if "confidence" in layout.columns:
            lost |= batch[layout.columns["confidence"]].to_numpy() < least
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


class Session:
    """All the rows of one recording."""

    def __init__(self, segments: list[Segment]) -> None:
        self._loose_messages = [
            Message(float(said.time), said.text)
            for segment in segments
            if segment.labels.get("clip") == ""
            for said in segment.messages
        ]
        # Every tenth row is enough to tell that something else was showing.
        self._times_ms = np.sort(np.concatenate([each.joined()["time"][::10] for each in segments]))

    def messages_during(self, time_ms: np.ndarray) -> list[Message]:
        """Return the messages, on rows that name no stimulus, that fall among these samples."""
        found = []
        for message in self._loose_messages:
            following = int(np.searchsorted(time_ms, message.time_ms))
            if following < len(time_ms) and time_ms[following] - message.time_ms <= _EVENT_LEAD_MS:
                found.append(message)
        return found

    def starts_ms(
        self, time_ms: np.ndarray, messages: list[Message], event: str | None
    ) -> tuple[float, ...]:
        """Return each start of the stimulus whose samples have these times, in order.

        That is its first sample, and the first after anything else was showing, unless a start
        `event` is more exact.
        """
        gaps = np.flatnonzero(np.diff(time_ms) > _EVENT_LEAD_MS)
        left = np.searchsorted(self._times_ms, time_ms[gaps], side="right")
        returns = gaps[np.searchsorted(self._times_ms, time_ms[gaps + 1]) > left] + 1
        events = np.unique([t for t, text in messages if event and re.match(event, text)])
        # The next stimulus's event can come just before this one's last sample.
        starts = set(events[events < time_ms[-1] - _EVENT_LEAD_MS / 5].tolist())
        for first_ms in time_ms[[0, *returns]].tolist():
            near = [each for each in events.tolist() if abs(each - first_ms) <= _EVENT_LEAD_MS]
            if near or not starts or first_ms > min(starts):
                starts -= set(near)
                starts.add(min(near, key=lambda each: abs(each - first_ms), default=first_ms))
        return tuple(sorted(starts))
