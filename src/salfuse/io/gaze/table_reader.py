"""The one reader behind every table format: from a table's segments to trials."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.features.geometry import Rect
from salfuse.io.file_names import file_stem
from salfuse.io.gaze.columns import Layout, find_layout
from salfuse.io.gaze.formats import TableFormat
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.reshape import SOURCE_COLUMNS, reshaped
from salfuse.io.gaze.sampling import sample_interval_ms, split_viewings
from salfuse.io.gaze.segments import Segment, Session, read_segments
from salfuse.io.gaze.trackers import KNOWN_COLUMNS
from salfuse.io.gaze.trial import MS_PER_UNIT, Message, Screen, Track, Trial, frame_log
from salfuse.io.tables import Table, column_key, open_table

_SIDES = ("width", "height")
_UNSTAMPED = (
    "Gorilla's time_elapsed starts with the first prediction, which comes late. Only the original "
    "files, with their time_stamp column and every row, tell by how much."
)


def open_gaze_table(source: Path | pd.DataFrame, recording: Recording) -> Table:
    table = open_table(
        source,
        {*KNOWN_COLUMNS, *SOURCE_COLUMNS, *map(column_key, recording.columns.values())},
        name="the gaze table",
        encoding=recording.encoding,
        decimal=recording.decimal,
    )
    return reshaped(table, recording)


def read_gaze_table(
    table: Table,
    recording: Recording,
    named_by_file: Collection[str] = (),
    known: TableFormat | None = None,
) -> Iterator[Trial]:
    """Yield a table's trials, letting go of each one's rows as it goes."""
    layout = find_layout(table, recording, set(named_by_file), known)
    segments = read_segments(table, layout, recording)
    if not segments:
        raise InputError(
            f"{table.name} has no rows of gaze under its header. Leave the file out or, if its "
            "name gives the observer, list them under [select] as exclude."
        )
    scales = _ms_per_unit(table, layout, max(segments, key=lambda segment: segment.count))
    _to_ms(segments, scales, layout.clock)
    sidecars, logged = _logged_messages(table, layout, recording, scales)
    sessions = _sessions(segments, layout)
    labelled = any(segment.labels.get("clip") for segment in segments)
    for segment in segments:
        session = sessions.get(_session_key(segment))
        # Between stimuli, a continuous recording has rows that name none.
        shown = segment.labels.get("clip") or not (session and labelled)
        if shown and (segment.count or segment.messages or segment.boxes):
            for trial in _trials(segment, session, table, layout, recording):
                trial.messages += logged.get(segment.labels.get("part", ""), logged.get("", []))
                trial.messages.sort()
                trial.sidecars = sidecars
                yield trial
        segment.pieces = []


def _session_key(segment: Segment) -> tuple[str | None, ...]:
    return segment.labels.get("observer"), segment.labels.get("trial")


def _sessions(segments: list[Segment], layout: Layout) -> dict[tuple[str | None, ...], Session]:
    members = defaultdict(list)
    if layout.format.playback == "first_row" and layout.clock == "time":
        for segment in segments:
            members[_session_key(segment)].append(segment)
    return {key: Session(each) for key, each in members.items()}


def _ms_per_unit(table: Table, layout: Layout, largest: Segment) -> dict[str, float]:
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
        kind, shortest_ms, longest_ms = "samples", 0.2, layout.format.slowest_step_ms
    if step and largest.count > 3 and not shortest_ms <= step_ms <= longest_ms:
        raise InputError(
            f"{table.name}, column {layout.columns[layout.clock]}: rows are {step_ms:.3g} ms "
            f'apart, which cannot be {kind}. Under [recording], set time_unit = "s", "ms", "us" '
            'or "ns", or use an export with every sample.'
        )
    return scales


def _to_ms(segments: list[Segment], scales: dict[str, float], clock: str) -> None:
    for role, scale in scales.items():
        for segment in segments if scale != 1 else []:
            if role == clock:
                segment.messages = [
                    said._replace(time=said.time * scale) for said in segment.messages
                ]
            if role in segment.facts:
                segment.facts[role] *= scale
            for piece in segment.pieces:
                if role in piece:
                    piece[role] *= scale


def _logged_messages(
    table: Table, layout: Layout, recording: Recording, scales: dict[str, float]
) -> tuple[tuple[Path, ...], dict[str, list[Message]]]:
    """Return the first of a format's message files that exists, and its messages by `part`."""
    found = defaultdict(list)
    for file in layout.format.message_files if layout.clock in scales else ():
        if table.path and (path := table.path.parent / file.path).is_file():
            log = open_table(path, file[1:], encoding=recording.encoding, decimal=recording.decimal)
            if {file.time, file.text} <= set(log.columns):
                whose = [name for name in log.columns if name == layout.columns.get("part")]
                for batch in log.batches([file.text, *whose], [file.time]):
                    for row in batch.dropna().to_dict("records"):
                        message = Message(row[file.time] * scales[layout.clock], row[file.text])
                        found[row[whose[0]] if whose else ""].append(message)
                return (path,), found
    return (), found


def _trials(
    segment: Segment, session: Session | None, table: Table, layout: Layout, recording: Recording
) -> Iterator[Trial]:
    series, by_frame = segment.joined(), layout.clock == "frame"
    stated = recording.first_frame
    first_frame = layout.format.first_frame if stated is None else stated
    time = series[layout.clock] - first_frame if by_frame else series[layout.clock]
    end = None
    if layout.clock == "start":
        end = np.fmax(time + series["duration"] if "duration" in series else series["end"], time)
    whole = Track(time, series["x"], series["y"], end)
    if end is not None and layout.format.repeats_fixations:
        whole = _merged_fixations(whole)
    observer = segment.labels.get("observer") or "".join(_titled(table, layout, "observer")).strip()
    if not observer and layout.format.file_suffix:
        observer = file_stem(Path(table.name)).removesuffix(layout.format.file_suffix)
    # A fixation report counts from the start of each trial, and so does a web experiment.
    from_zero = not layout.plain and (end is not None or layout.format.playback == "zero")
    from_zero &= not layout.format.continuous_clock
    # A message after the last sample belongs to the last viewing.
    last = max(segment.count - 1, 0)
    for rows in split_viewings(whole, by_frame):
        track, span = whole.take(rows), range(last + 1)[rows]
        trial = Trial(
            table.name,
            [track],
            observer=observer,
            stimulus=segment.labels.get("clip", ""),
            media=tuple(segment.media),
            viewing=segment.labels.get("viewing", ""),
            conditions=dict(segment.conditions),
            by_frame=by_frame,
            start_ms=0.0 if from_zero or not segment.count else float(track.time.min()),
            playback_ms=(0.0,) if layout.format.playback == "zero" else (),
            first_frame_ms=segment.facts.get("onset"),
            messages=[
                Message(t, text) for row, t, text in segment.messages if min(row, last) in span
            ],
            positions=layout.format.positions,
            screen=_screen(segment, table, layout),
            plain=layout.plain and not (recording.onset_message or "onset" in layout.columns),
            notes=layout.notes,
        )
        if layout.format.start_kinds and segment.count and layout.clock == "time":
            if (start_ms := _screen_start_ms(segment, rows)) is not None:
                trial.start_ms, trial.playback_ms = start_ms, (start_ms,)
            elif layout.format.starts_late:
                trial.playback_ms, trial.notes = (), (_UNSTAMPED,)
        if "frame" in series and not by_frame:
            ends = series["end_frame"][rows] if "end_frame" in series else None
            trial.frame_log = frame_log(track, series["frame"][rows], first_frame, ends)
        if session:
            # The stimulus was showing at its own events too, even if no sample is near them.
            time_ms = np.sort(np.append(track.time, [each.time_ms for each in trial.messages]))
            trial.messages += session.messages_during(time_ms)
            trial.playback_ms = session.starts_ms(
                time_ms, trial.messages, layout.format.start_event
            )
        yield trial


def _merged_fixations(track: Track) -> Track:
    """Return each fixation once, at the mean of the positions that its rows give."""
    rows = pd.DataFrame(track._asdict()).groupby("time", as_index=False, sort=False).mean()
    return Track(*(rows[name].to_numpy() for name in Track._fields))


def _screen_start_ms(segment: Segment, rows: slice) -> float | None:
    """Return when a screen began, on the clock of these samples, going by their time stamps."""
    series, first = segment.joined(), rows.start or 0
    if "stamp" not in series or first not in segment.start_stamps:
        return None
    time, stamps = series["time"][rows], series["stamp"][rows]
    zeros = stamps - time
    # Stamps that a spreadsheet rounded to 1.7E+12, or turned into seconds, do not keep pace.
    if not abs(zeros[-1] - zeros[0]) <= abs(time[-1] - time[0]) / 2:
        return None
    return min(segment.start_stamps[first] - float(zeros[0]), float(time[0]))


def _titled(table: Table, layout: Layout, fact: str) -> tuple[str, ...]:
    pattern = layout.format.titles.get(fact)
    return match.groups() if pattern and (match := re.search(pattern, table.titles)) else ()


def _screen(segment: Segment, table: Table, layout: Layout) -> Screen:
    facts = segment.facts
    video = [facts.get(f"video_{part}", np.nan) for part in Rect._fields]
    stated = _titled(table, layout, "screen")
    width, height = map(float, stated or (facts.get(f"screen_{side}", 0) for side in _SIDES))
    screen = Screen(
        px=(width, height) if 1 <= min(width, height) <= max(width, height) < 1e9 else None,
        video=Rect(*video) if np.isfinite(video).all() and min(video[2:]) >= 1 else None,
        origin=layout.format.origin,
    )
    return _with_boxes(screen, segment, layout.format) if segment.boxes else screen


def _with_boxes(screen: Screen, segment: Segment, table_format: TableFormat) -> Screen:
    """Add the page's boxes, in pixels from its top left."""
    boxes = {
        name: Rect(*(box.get(f"box_{part}", np.nan) for part in Rect._fields))
        for name, box in segment.boxes.items()
    }
    sized = [name for name, box in boxes.items() if np.isfinite(box).all() and min(box[2:]) > 0]
    boxes = {name: box if name in sized else Rect(0, 0, 0, 0) for name, box in boxes.items()}
    if table_format.positions == "screen_px" or not sized:
        return screen._replace(boxes=boxes)
    # These are fractions of the page, from its bottom left; a box's own size gives the page's.
    largest = max(sized, key=lambda name: boxes[name].width * boxes[name].height)
    width, height = (
        segment.boxes[largest].get(f"box_{side}_px", np.nan) / getattr(boxes[largest], side)
        for side in _SIDES
    )
    if not (1 <= width < 1e9 and 1 <= height < 1e9):
        return screen
    for name, box in boxes.items():
        top = box.y + box.height if table_format.box_edge == "bottom" else box.y
        boxes[name] = Rect(
            box.x * width, (1 - top) * height, box.width * width, box.height * height
        )
    return screen._replace(px=(width, height), boxes=boxes)
