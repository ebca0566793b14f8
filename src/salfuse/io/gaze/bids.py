"""BIDS eye tracking: a `_physio` file for each eye, with sidecars and an events table."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from salfuse._utils.errors import InputError, as_input_error, validated
from salfuse._utils.wording import some
from salfuse.io.file_names import bids_run
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.trial import (
    MS_PER_UNIT,
    Message,
    Screen,
    Track,
    Trial,
    at_zero,
    even_size,
    eyelink_message,
    frame_log,
    unless_lost,
)
from salfuse.io.setting_types import Positive
from salfuse.io.tables import column_key, open_table, read_table
from salfuse.io.tables.sources import text_blocks

_ORIGINS = {("left", "top"): "top_left", ("bottom", "left"): "bottom_left"}
_COLUMNS = {"time": "timestamp", "x": "x_coordinate", "y": "y_coordinate"}
# The specification says left, right or cyclopean; converters also write Left, L, Both and LR.
_EYES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_MARGIN_MS = 200
_TRACKER_CLOCK = (
    "StartTime in the BIDS sidecars is the tracker's first timestamp, not seconds as BIDS has it. "
    "The onsets of the events are counted from the first sample."
)


class _Sidecar(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Column(_Sidecar):
    Units: str | None = None


def _only(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


class _Physio(_Sidecar):
    Columns: Annotated[list[str], Field(min_length=2)]
    SamplingFrequency: Positive
    StartTime: Annotated[float, BeforeValidator(_only), Field(gt=-1e19, lt=1e19)] = 0.0
    RecordedEye: str | None = None
    Manufacturer: str | None = None
    SampleCoordinateSystem: Literal["gaze-on-screen"] | None = None
    timestamp: _Column = _Column()
    x_coordinate: _Column = _Column()

    @property
    def eye(self) -> str:
        return _EYES.get((self.RecordedEye or "").strip().lower(), "cyclopean")

    @property
    def from_eyelink(self) -> bool:
        return bool(re.search(r"sr\W*research|eyelink", self.Manufacturer or "", re.I))


class _Eye(NamedTuple):
    """One file's samples and messages, on the clock of the events."""

    track: Track
    frames: np.ndarray | None
    messages: list[Message]
    on_tracker_clock: bool


class _Presentation(_Sidecar):
    ScreenResolution: tuple[Positive, Positive] | None = None
    ScreenSize: tuple[Positive, Positive] | None = None
    ScreenDistance: Positive | tuple[float, float, Positive] | None = None
    ScreenOrigin: tuple[str, str] = ("top", "left")


def read_bids(paths: Sequence[Path], recording: Recording) -> Iterator[Trial]:
    """Yield the trials of one run, given its eyes' files."""
    run = bids_run(paths[0])
    roles = _COLUMNS | {role: column_key(name) for role, name in recording.columns.items()}
    chosen = _chosen_eyes(paths, roles, recording.eye)
    eyes = [_read_eye(path, sidecar, roles, recording) for path, sidecar in chosen.items()]
    entities = _entities(run.name)
    screen = _screen(run, recording)
    messages = sorted({message for eye in eyes for message in eye.messages})
    events = _events(run, recording) or [("", -np.inf, np.inf, {})]
    sidecars = _sidecars(run, paths, chosen)
    for name, start_ms, end_ms, conditions in events:
        first_ms = start_ms - _MARGIN_MS
        rows = [slice(*np.searchsorted(eye.track.time, [first_ms, end_ms])) for eye in eyes]
        trial = Trial(
            str(paths[0]),
            [eye.track.take(part) for eye, part in zip(eyes, rows, strict=True)],
            observer=entities.get("sub", ""),
            stimulus=name,
            viewing="_".join(f"{key}-{entities[key]}" for key in ("ses", "run") if key in entities),
            conditions=conditions,
            start_ms=start_ms if name else min(eye.track.time[0] for eye in eyes),
            playback_ms=(start_ms,) if name else (),
            messages=[message for message in messages if first_ms <= message.time_ms < end_ms],
            positions="screen_px",
            screen=screen,
            notes=(_TRACKER_CLOCK,) if name and eyes[0].on_tracker_clock else (),
            sidecars=sidecars,
        )
        if (frames := eyes[0].frames) is not None:
            trial.frame_log = frame_log(
                trial.tracks[0], frames[rows[0]], recording.first_frame or 0
            )
        yield trial


def _entities(name: str) -> dict[str, str]:
    return dict(re.findall(r"([a-z]+)-([^_.]+)", name))


def _applicable(path: Path, ending: str) -> list[Path]:
    """Return the files that apply to `path` by BIDS's inheritance rule, the most general first."""
    folders = [path.absolute().parent]
    if subject := next((f for f in path.absolute().parents[:3] if f.name[:4] == "sub-"), None):
        folders = [f for f in path.absolute().parents if f.is_relative_to(subject.parent)]
    own = _entities(path.name).items()
    return [
        candidate
        for folder in reversed(folders)
        for candidate in sorted(folder.glob(f"*{ending}"), key=lambda each: len(each.name))
        if _entities(candidate.name).items() <= own and not candidate.name.startswith(".")
    ]


def _message_file(path: Path) -> Path:
    return path.with_name(path.name.replace("_physio.", "_physioevents."))


def _sidecars(run: Path, paths: Sequence[Path], eyes: Iterable[Path]) -> tuple[Path, ...]:
    """Return every other file that is read for a run's `paths`, of which `eyes` hold its gaze."""
    found = [each for path in paths for each in _applicable(path, "_physio.json")]
    for log in filter(Path.is_file, map(_message_file, eyes)):
        found += [log, *_applicable(log, "_physioevents.json")]
    return (*found, *_applicable(run, "_events.json"), *_applicable(run, "_events.tsv")[-1:])


def _metadata(path: Path, ending: str) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for sidecar in _applicable(path, ending):
        text = "".join(text_blocks(sidecar))
        with as_input_error(ValueError, TypeError, RecursionError, where=f"{sidecar} is not JSON"):
            merged |= json.loads(text)
    return merged


def _chosen_eyes(paths: Sequence[Path], roles: dict[str, str], eye: str) -> dict[Path, _Physio]:
    """Return the sidecars of the files that are wanted, and not those of heartbeat or breathing."""
    found, columns = {}, []
    for path in paths:
        if not (metadata := _metadata(path, "_physio.json")):
            raise InputError(f"{path} has no _physio.json next to it to name its columns.")
        stated = metadata.get("Columns")
        names = [column_key(str(name)) for name in stated] if isinstance(stated, list) else None
        columns += names or []
        if names is None or roles["x"] in names:
            found[path] = validated(_Physio, metadata, f"The sidecar of {path}")
    if not found:
        raise InputError(
            f"{paths[0]} has no columns {roles['x']!r} and {roles['y']!r}; its sidecar names "
            f"{some(columns, 12)}. If it holds gaze, name them under [recording], as in "
            'columns = { x = "...", y = "..." }.'
        )
    sides = {sidecar.eye for sidecar in found.values()}
    wanted = {eye} if eye != "both" else {"left", "right"} if len(sides) == 3 else sides
    if not wanted & sides:
        raise InputError(
            f"{bids_run(paths[0])} has no file of the {eye} eye: RecordedEye is "
            f"{some(str(each.RecordedEye) for each in found.values())}. Remove [recording] eye."
        )
    return {path: sidecar for path, sidecar in found.items() if sidecar.eye in wanted}


def _read_eye(path: Path, sidecar: _Physio, roles: dict[str, str], recording: Recording) -> _Eye:
    unit = (sidecar.x_coordinate.Units or "pixel").lower()
    # eye2bids calls EyeLink's pixels arbitrary units.
    in_pixels = unit.startswith(("pix", "px")) or (unit == "a.u." and sidecar.from_eyelink)
    if not (recording.positions or in_pixels):
        raise InputError(
            f"{path}: positions are in {unit!r}, not pixels. Under [recording], set positions = "
            '"screen_fraction" if they are fractions of the screen, or "screen_px".'
        )
    table = open_table(path, names=sidecar.Columns)
    if recording.columns.get("time"):
        table.require([roles["time"]], "Correct [recording] columns.")
    clock = roles["time"] if roles["time"] in table.columns else ""
    log = _message_file(path)
    stated = _metadata(log, "_physioevents.json") if log.is_file() else {}
    source = column_key(str(stated.get("OnsetSource", stated.get("ForeignIndexColumn", clock))))
    source = source if source in table.columns else "" if source == "n/a" else clock
    wanted = [name for name in (clock, source, roles["x"], roles["y"], roles.get("frame")) if name]
    batches = list(table.batches([], wanted))
    if not batches:
        raise InputError(f"{path} has no samples.")
    values = {name: np.concatenate([batch[name] for batch in batches]) for name in wanted}
    values[""] = np.concatenate([batch.index for batch in batches]) - 1.0  # the row, from 0
    stamps, step_ms = values[clock], 1000 / sidecar.SamplingFrequency
    if not np.all(np.abs([stamps, values[source]]) < 1e19):
        raise InputError(f"{path}: a sample has no timestamp. Export it again.")
    scale = _ms_per_stamp(stamps, sidecar, recording) if clock else step_ms
    # In BIDS it is the first sample's time, in seconds, on the clock of the events.
    # eye2bids writes that sample's own stamp.
    start = sidecar.StartTime
    on_tracker_clock = scale < 1000 and start > 10_000 and abs(start - stamps[0]) * scale < 1000
    time_ms = (stamps - (stamps[0] if clock else 0)) * scale + (
        0 if on_tracker_clock else 1000 * start
    )
    onsets, texts = _messages(log, stated.get("Columns"), recording)
    # An event may lie before the first sample or after the last.
    beyond = onsets - np.clip(onsets, values[source][0], values[source][-1])
    beyond_ms = beyond * (scale if source == clock else 0 if source else step_ms)
    sent_ms = np.interp(onsets, values[source], time_ms) + beyond_ms
    dated = eyelink_message if sidecar.from_eyelink or not sidecar.Manufacturer else Message
    x, y = values[roles["x"]], values[roles["y"]]
    order = np.argsort(time_ms, kind="stable")
    return _Eye(
        Track(time_ms, *unless_lost(x, y, at_zero(x, y) & recording.zero_is_lost)).take(order),
        values[roles["frame"]][order] if roles.get("frame") else None,
        list(map(dated, sent_ms.tolist(), texts)),
        on_tracker_clock,
    )


def _ms_per_stamp(stamps: np.ndarray, sidecar: _Physio, recording: Recording) -> float:
    """Return the stated unit, or else the one that agrees with the sampling frequency."""
    if (unit := recording.time_unit or sidecar.timestamp.Units) in MS_PER_UNIT:
        return MS_PER_UNIT[unit]
    step = max(float(np.ptp(stamps[:100])) / max(len(stamps[:100]) - 1, 1), 1e-12)
    measured = np.log(1000 / sidecar.SamplingFrequency / step)
    return min(MS_PER_UNIT.values(), key=lambda scale: abs(np.log(scale) - measured))


def _messages(log: Path, columns: object, recording: Recording) -> tuple[np.ndarray, list[str]]:
    """Return the onsets and texts of the messages in a `_physioevents` file."""
    if not isinstance(columns, list) or not {"onset", "message"} <= set(map(str, columns)):
        return np.zeros(0), []
    table = open_table(log, names=[*map(str, columns)], encoding=recording.encoding)
    rows = table.read(["onset"], ["onset", "message"]).dropna()
    rows = rows[~rows["message"].isin(["", "n/a"])]
    return rows["onset"].to_numpy(), list(rows["message"])


def _screen(run: Path, recording: Recording) -> Screen:
    stated = _metadata(run, "_events.json").get("StimulusPresentation", {})
    known = {k: v for k, v in stated.items() if v != "n/a"} if isinstance(stated, dict) else {}
    shown = validated(_Presentation, known, f"StimulusPresentation in the _events.json of {run}")
    origin = recording.origin or _ORIGINS.get((min(shown.ScreenOrigin), max(shown.ScreenOrigin)))
    if origin is None:
        raise InputError(
            f"{run}: ScreenOrigin is {list(shown.ScreenOrigin)}, which does not say which way y "
            'runs. Under [recording], set origin = "center" (y up) or "center_y_down".'
        )
    distance_m, size_m = shown.ScreenDistance, shown.ScreenSize
    distance_m = distance_m[2] if isinstance(distance_m, tuple) else distance_m
    size_cm = size_m and (100 * size_m[0], 100 * size_m[1])
    px = shown.ScreenResolution
    if px and px[0] % 2 == px[1] % 2 == 1:  # eye2bids states the last pixel
        px = even_size(px[0]), even_size(px[1])
    return Screen(px, size_cm, distance_m and 100 * distance_m, origin=origin)


def _events(run: Path, recording: Recording) -> list[tuple[str, float, float, dict[str, str]]]:
    """Return the name, start, end and conditions of each event that shows a stimulus."""
    tables = _applicable(run, "_events.tsv")
    if not tables:
        return []
    column = column_key(recording.columns.get("clip", "stim_file"))
    conditions = [column_key(name) for name in recording.conditions]
    required = ["onset", *conditions, *([column] if "clip" in recording.columns else [])]
    events = read_table(tables[-1], required, ["onset", "duration"], encoding=recording.encoding)
    if column not in events or column in ("onset", "duration"):
        return []
    events = events[~events[column].isin(["", "n/a"]) & events["onset"].notna()]
    found = []
    for event in events.sort_values("onset", kind="stable").to_dict("records"):
        duration_s = event["duration"] if event.get("duration", 0) > 0 else np.inf
        start_ms, labels = 1000 * event["onset"], {name: str(event[name]) for name in conditions}
        found.append((event[column], start_ms, start_ms + 1000 * duration_s, labels))
    return found
