"""The one reader behind every table format."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from features.geometry import Rect
from salfuse.errors import InputError
from salfuse.gaze.formats import KNOWN_COLUMNS, TableFormat
from salfuse.gaze.layout import Layout, find_layout
from salfuse.gaze.names import file_stem
from salfuse.gaze.repeats import passes
from salfuse.gaze.rows import Rows, collect
from salfuse.gaze.sampling import sample_interval_ms
from salfuse.gaze.sessions import Session
from salfuse.gaze.trial import MS_PER_UNIT, FrameLog, Message, Screen, Track, Trial
from salfuse.study_file import Recording
from salfuse.tables import Table, column_key, open_table


def open_gaze_table(source: Path | pd.DataFrame, recording: Recording) -> Table:
    return open_table(
        source,
        KNOWN_COLUMNS | {column_key(name) for name in recording.columns.values()},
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
    _to_ms(groups, _ms_per_unit(table, layout, max(groups, key=lambda group: group.count)))
    sessions = _sessions(groups, layout)
    labelled = any(group.labels.get("clip") for group in groups)
    for group in groups:
        session = sessions.get(_session_key(group))
        # Between stimuli, a continuous recording has rows that name none.
        if group.labels.get("clip") or not (session and labelled):
            yield from _trials(group, session, table.name, layout, recording)
        group.pieces = []


def _session_key(group: Rows) -> tuple[str | None, ...]:
    return group.labels.get("observer"), group.labels.get("trial")


def _sessions(groups: list[Rows], layout: Layout) -> dict[tuple[str | None, ...], Session]:
    members = defaultdict(list)
    if layout.format.starts_with_stimulus and layout.clock == "time":
        for group in groups:
            members[_session_key(group)].append(group)
    return {key: Session(each) for key, each in members.items()}


def _ms_per_unit(table: Table, layout: Layout, largest: Rows) -> dict[str, float]:
    """Settle the time units, and refuse a unit that no tracker's timing could have."""
    if layout.clock == "frame":
        return {}
    time = largest.joined()[layout.clock]
    # Sorting would interleave repeated viewings, so only shuffled rows are sorted.
    step = sample_interval_ms(np.sort(time) if 3 * np.sum(np.diff(time) < 0) > len(time) else time)
    # Trackers run at 10 to 2,000 Hz, so a step cannot be plausible in both ms and microseconds.
    unstated = "us" if step > 300 else "ms"
    scales = {role: MS_PER_UNIT[unit or unstated] for role, unit in layout.units.items()}
    step_ms = step * scales[layout.clock]
    if layout.clock == "start":
        kind, shortest_ms, longest_ms = "fixations", 5.0, np.inf
    else:
        kind, shortest_ms, longest_ms = "samples", 0.2, np.inf if layout.plain else 150
    if step and largest.count > 3 and not shortest_ms <= step_ms <= longest_ms:
        raise InputError(
            f"{table.name}, column {layout.columns[layout.clock]}: rows are {step_ms:.3g} ms "
            f'apart, which cannot be {kind}. Under [recording], set time_unit = "s", "ms" or "us", '
            "or use an export with every sample."
        )
    return scales


def _to_ms(groups: list[Rows], scales: dict[str, float]) -> None:
    for role, scale in scales.items():
        for group in groups if scale != 1 else []:
            if role in group.facts:
                group.facts[role] *= scale
            for piece in group.pieces:
                if role in piece:
                    piece[role] *= scale


def _trials(
    group: Rows, session: Session | None, source: str, layout: Layout, recording: Recording
) -> Iterator[Trial]:
    series, by_frame = group.joined(), layout.clock == "frame"
    stated = recording.first_frame
    first_frame = layout.format.first_frame if stated is None else stated
    time = series[layout.clock] - first_frame if by_frame else series[layout.clock]
    end = None
    if layout.clock == "start":
        end = np.fmax(time + series["duration"] if "duration" in series else series["end"], time)
    whole = Track(time, series["x"], series["y"], end)
    observer = group.labels.get("observer", "")
    if not observer and layout.format.file_suffix:
        observer = file_stem(Path(source)).removesuffix(layout.format.file_suffix)
    for rows in passes(whole, by_frame):
        track, span = whole.take(rows), range(group.count)[rows]
        trial = Trial(
            source,
            [track],
            observer=observer,
            stimulus=group.labels.get("clip", ""),
            viewing=group.labels.get("viewing", ""),
            conditions=dict(group.conditions),
            by_frame=by_frame,
            # A fixation report counts from the start of each trial.
            start_ms=0.0 if end is not None and not layout.plain else float(track.time.min()),
            playback_ms=(0.0,) if layout.plain else (),
            first_frame_ms=group.facts.get("onset"),
            messages=[Message(time[row], text) for row, text in group.messages if row in span],
            positions=layout.format.positions,
            screen=_screen(group.facts),
            plain=layout.plain and not (recording.onset_message or "onset" in layout.columns),
        )
        if "frame" in series and not by_frame:
            ends = series["end_frame"][rows] if "end_frame" in series else None
            trial.frame_log = _frame_log(track, series["frame"][rows], ends, first_frame)
        if session:
            time_ms = np.sort(track.time)
            trial.messages += session.messages_during(time_ms)
            trial.playback_ms = session.starts_ms(
                time_ms, trial.messages, layout.format.start_event
            )
        trial.messages.sort()
        yield trial


def _frame_log(
    track: Track, frames: np.ndarray, end_frames: np.ndarray | None, first_frame: int
) -> FrameLog | None:
    times_ms = track.time
    if track.end is not None and end_frames is not None:
        frames, times_ms = np.append(frames, end_frames), np.append(times_ms, track.end)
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
        px=(width, height) if min(width, height) >= 1 else None,
        video=Rect(*video) if np.isfinite(video).all() and min(video[2:]) >= 1 else None,
    )
