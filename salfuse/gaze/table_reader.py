"""The one reader behind every table format."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from features.geometry import Rect
from salfuse.errors import InputError
from salfuse.gaze.formats import KNOWN_COLUMNS, TableFormat
from salfuse.gaze.layout import Layout, find_layout, map_keys
from salfuse.gaze.names import file_stem
from salfuse.gaze.repeats import passes
from salfuse.gaze.rows import Rows, collect
from salfuse.gaze.sampling import sample_interval_ms
from salfuse.gaze.trial import MS_PER_UNIT, FrameLog, Message, Screen, Track, Trial
from salfuse.study_file import Recording
from salfuse.tables import Table, open_table

# An event is logged a little before the first sample that carries its stimulus's name.
_EVENT_LEAD_MS = 500


def open_gaze_table(source: Path | pd.DataFrame, recording: Recording) -> Table:
    return open_table(
        source,
        KNOWN_COLUMNS | set(map_keys(tuple(recording.columns.values()))),
        name="the gaze table",
        encoding=recording.encoding,
        decimal=recording.decimal,
    )


def read_gaze_table(
    table: Table,
    recording: Recording,
    named_by_file: Collection[str] = (),
    known: TableFormat | None = None,
) -> Iterator[Trial]:
    """Yield a table's trials, letting go of each one's rows as it goes."""
    layout = find_layout(table, recording, set(named_by_file), known)
    groups = collect(table, layout, recording)
    if not groups:
        raise InputError(f"{table.name} has no rows of gaze under its header.")
    scales = _ms_per_unit(table, layout, max(groups, key=lambda group: group.count))
    for group in groups:
        for piece in group.pieces:
            for role in scales.keys() & piece.keys():
                piece[role] *= scales[role]
        if group.labels.get("clip", "").lower() in {
            *layout.format.no_stimulus,
            *"." * (not layout.plain),
        }:
            group.labels["clip"] = ""
    sessions = _sessions(groups, layout)
    for group in groups:
        session = sessions.get(_session_key(group), _Session([]))
        if (
            "clip" not in layout.columns
            or group.labels["clip"]
            or not layout.format.starts_with_stimulus
        ):
            yield from _trials(group, session, table.name, layout, recording, scales)
        group.pieces = []


class _Session:
    """One continuous recording, in which stimuli follow each other."""

    def __init__(self, groups: list[Rows]) -> None:
        self.loose_messages = [
            Message(float(group.joined()["time"][row]), text)
            for group in groups
            if not group.labels.get("clip", "-")
            for row, text in group.messages
        ]
        # Every tenth row is enough to tell that something else was showing.
        sparse = [group.joined()["time"][::10] for group in groups]
        self._times_ms = np.sort(np.concatenate(sparse)) if len(groups) > 1 else np.zeros(0)

    def returns_ms(self, time_ms: np.ndarray) -> list[float]:
        """Return the moments at which a stimulus comes back after another, or none, was showing."""
        gaps = np.flatnonzero(np.diff(time_ms) > _EVENT_LEAD_MS)
        left = np.searchsorted(self._times_ms, time_ms[gaps], side="right")
        return time_ms[gaps + 1][np.searchsorted(self._times_ms, time_ms[gaps + 1]) > left].tolist()


def _session_key(group: Rows) -> tuple[str | None, ...]:
    return group.labels.get("observer"), group.labels.get("trial")


def _sessions(groups: list[Rows], layout: Layout) -> dict[tuple[str | None, ...], _Session]:
    members = defaultdict(list)
    if layout.format.starts_with_stimulus and layout.clock == "time":
        for group in groups:
            members[_session_key(group)].append(group)
    return {key: _Session(each) for key, each in members.items()}


def _ms_per_unit(table: Table, layout: Layout, largest: Rows) -> dict[str, float]:
    """Settle the time units, and refuse a unit that no tracker's timing could have."""
    if layout.clock == "frame":
        return {}
    series = largest.joined()
    step = sample_interval_ms(np.sort(series[layout.clock]))
    # Trackers run at 10 to 2,000 Hz, so a step cannot be plausible in both ms and microseconds.
    unstated = "us" if step > 300 else "ms"
    scales = {role: MS_PER_UNIT[unit or unstated] for role, unit in layout.units.items()}
    step_ms = step * scales[layout.clock]
    shortest_ms, longest_ms = 0.2, np.inf if layout.plain else 150
    if layout.clock == "start":
        shortest_ms, longest_ms = 5, np.inf
    if step and largest.count >= 3 and not shortest_ms <= step_ms <= longest_ms:
        raise InputError(
            f"{table.name}, column {layout.columns[layout.clock]}: rows are {step_ms:.3g} ms apart, "
            f"which cannot be {'fixations' if layout.clock == 'start' else 'samples'}. Under "
            '[recording], set time_unit = "s", "ms" or "us", or use the export with every sample.'
        )
    return scales


def _trials(
    group: Rows,
    session: _Session,
    source: str,
    layout: Layout,
    recording: Recording,
    scales: dict[str, float],
) -> Iterator[Trial]:
    series, by_frame = group.joined(), layout.clock == "frame"
    first_frame = (
        layout.format.first_frame if recording.first_frame is None else recording.first_frame
    )
    time = series[layout.clock] - first_frame if by_frame else series[layout.clock]
    end = None
    if layout.clock == "start":
        end = time + series["duration"] if "duration" in series else series["end"]
        end = np.where(np.isfinite(end), end, time)
    whole = Track(time, series["x"], series["y"], end)
    observer = group.labels.get("observer", "")
    if not observer and layout.format.file_suffix:
        observer = file_stem(Path(source)).removesuffix(layout.format.file_suffix)
    onset = group.facts.get("onset")
    for rows in passes(whole, by_frame):
        track, (first, stop, _) = whole.take(rows), rows.indices(group.count)
        start_ms, last_ms = float(track.time.min()), float(track.time.max())
        messages = [
            Message(float(time[row]), text) for row, text in group.messages if first <= row < stop
        ]
        messages += [
            m for m in session.loose_messages if start_ms - _EVENT_LEAD_MS <= m.time_ms < last_ms
        ]
        trial = Trial(
            source,
            [track],
            observer=observer,
            stimulus=group.labels.get("clip", ""),
            viewing=group.labels.get("viewing", ""),
            conditions=dict(group.conditions),
            by_frame=by_frame,
            # A fixation report counts from the start of each trial.
            start_ms=0.0 if end is not None and not layout.plain else start_ms,
            first_frame_ms=None if onset is None else onset * scales["onset"],
            messages=sorted(messages),
            positions=layout.format.positions,
            screen=_screen(group.facts),
            plain=layout.plain and not (recording.onset_message or onset is not None),
            notes=layout.format.notes,
        )
        if "frame" in series and not by_frame:
            logged = {role: series[role][rows] for role in ("frame", "end_frame") if role in series}
            trial.frame_log = _frame_log(track, logged, first_frame)
        if layout.plain:
            trial.playback_ms = (0.0,)
        elif layout.format.starts_with_stimulus:
            event = layout.format.start_event
            events = [
                time_ms for time_ms, text in trial.messages if event and re.match(event, text)
            ]
            trial.playback_ms = tuple(
                _own_starts(events, start_ms)
                or [start_ms, *session.returns_ms(np.sort(track.time))]
            )
        yield trial


def _own_starts(events_ms: list[float], first_row_ms: float) -> list[float]:
    """Of the start events before a trial's first row, only the last is its own."""
    before = [time_ms for time_ms in events_ms if time_ms <= first_row_ms]
    return sorted({*before[-1:], *(time_ms for time_ms in events_ms if time_ms > first_row_ms)})


def _frame_log(track: Track, logged: dict[str, np.ndarray], first_frame: int) -> FrameLog | None:
    frames, times_ms = logged["frame"], track.time
    if track.end is not None and "end_frame" in logged:
        frames, times_ms = np.append(frames, logged["end_frame"]), np.append(times_ms, track.end)
    known = np.flatnonzero(frames >= first_frame)
    known = known[np.argsort(times_ms[known], kind="stable")]
    if not len(known):
        return None
    frames = frames[known] - first_frame
    if track.end is not None:  # a fixation's end may be logged after the next one's start
        frames = np.maximum.accumulate(frames)
    return FrameLog(frames, times_ms[known], at_onset=track.end is None)


def _screen(facts: dict[str, float]) -> Screen:
    video = [facts.get(f"video_{part}", np.nan) for part in Rect._fields]
    width, height = facts.get("screen_width", 0), facts.get("screen_height", 0)
    return Screen(
        px=(width, height) if min(width, height) > 0 else None,
        video=Rect(*video) if np.isfinite(video).all() and min(video[2:]) > 0 else None,
    )
