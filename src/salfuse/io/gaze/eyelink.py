"""EyeLink ASC files: their lines are read into stretches, which are then grouped as trials."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.features.geometry import Rect
from salfuse.io.file_names import VIDEO_SUFFIX
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.trial import (
    Message,
    Screen,
    Track,
    Trial,
    at_zero,
    even_size,
    eyelink_message,
    mean_of_eyes,
    unless_lost,
)
from salfuse.io.tables.sources import text_blocks

_COORDS = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+" + r"[\s,]+".join([r"(-?\d{1,6}\.?\d*)"] * 4))
# Samples are all but a few lines in a thousand: only the others pass through Python.
_OTHER_LINE = re.compile(r"\n(?![0-9])([^\n]*)")
_MESSAGE = re.compile(r"MSG\s+(\S+)\s*(.*)")


@dataclass(eq=False)
class RecordingBlock:
    """A recording from START to END."""

    eyes: list[str]
    """Whose columns the samples have: "L", "R" or both."""
    prescaler: float = 1.0
    spaces: dict[str, str] = field(default_factory=dict)
    """What the positions of SAMPLES and EVENTS are; only GAZE is pixels."""
    fixations: dict[str, list[list[float]]] = field(default_factory=dict)
    """By eye: start, x, y and end."""


@dataclass(eq=False)
class LineGroup:
    """The lines from one START, END or TRIALID to the next."""

    opened_by: str
    time_ms: float
    block: RecordingBlock | None
    messages: list[Message] = field(default_factory=list)
    samples: list[Track] = field(default_factory=list)


def read_asc(path: Path, recording: Recording) -> Iterator[Trial]:
    """Yield a trial for each TRIALID or, in a file without any, for each recording block."""
    stretches = _read_stretches(path, recording)
    if not any(stretch.block for stretch in stretches):
        raise InputError(
            f"{path} has no START line, so it is not an EyeLink ASC file with events. Convert the "
            "EDF with edf2asc and its default options."
        )
    screens: dict[str, Rect] = {}
    found_gaze = False
    for members in _trials(stretches, recording):
        messages = [message for stretch in members for message in stretch.messages]
        screens |= _screens(messages)
        blocks = list(dict.fromkeys(stretch.block for stretch in members if stretch.block))
        if not blocks:
            continue
        tracks = _tracks(path, members, blocks, recording)
        found_gaze |= bool(tracks)
        screen = screens.get("GAZE") or screens.get("DISPLAY")
        if screen and (screen.x or screen.y):
            tracks = [each._replace(x=each.x - screen.x, y=each.y - screen.y) for each in tracks]
        yield Trial(
            str(path),
            tracks,
            start_ms=next(stretch.time_ms for stretch in members if stretch.block),
            messages=sorted(messages, key=lambda message: message.time_ms),
            positions="screen_px",
            screen=Screen(px=screen and (screen.width, screen.height)),
        )
    if not found_gaze:
        whose = "" if recording.eye == "both" else f" of the {recording.eye} eye"
        raise InputError(
            f"{path} has no {recording.use or 'samples or fixations'}{whose}. Check the file, and "
            "use and eye under [recording]."
        )


def _screens(messages: list[Message]) -> dict[str, Rect]:
    found = {}
    for match in filter(None, (_COORDS.match(text) for _, text in messages)):
        left, top, right, bottom = map(float, match.groups()[1:])
        width, height = even_size(right - left), even_size(bottom - top)
        if min(width, height) > 0:
            found[match[1]] = Rect(left, top, width, height)
    return found


def _trials(stretches: list[LineGroup], recording: Recording) -> list[list[LineGroup]]:
    if any(stretch.opened_by == "TRIALID" for stretch in stretches):
        return _by_trial_id(stretches)
    trials: list[list[LineGroup]] = []
    for members in _by_block(stretches):
        if trials and _continues(members, recording):
            trials[-1] += members
        else:
            trials.append(members)
    return trials


def _by_trial_id(stretches: list[LineGroup]) -> list[list[LineGroup]]:
    trials: list[list[LineGroup]] = [[]]
    for number, stretch in enumerate(stretches):
        if stretch.opened_by == "TRIALID":
            # An id sent just after recording starts covers that whole block.
            before = [each.opened_by for each in stretches[max(number - 2, 0) : number]]
            late = before[-1] == "START" and before[0] != "TRIALID"
            trials.append([trials[-1].pop()] if late else [])
        trials[-1].append(stretch)
    return trials


def _by_block(stretches: list[LineGroup]) -> list[list[LineGroup]]:
    """Give the messages between blocks to the next block, apart from a trial's closing ones."""
    trials: list[list[LineGroup]] = []
    waiting: list[Message] = []
    for stretch in stretches:
        if stretch.block:
            trials.append([LineGroup("", 0.0, None, waiting), stretch])
            waiting = []
            continue
        texts = [text for _, text in stretch.messages]
        closing = [
            i + 1 for i, text in enumerate(texts) if re.match("TRIAL_RES|!V TRIAL_VAR", text)
        ]
        split = max(closing, default=0) if trials else 0
        if split:
            trials[-1].append(LineGroup("", 0.0, None, stretch.messages[:split]))
        waiting += stretch.messages[split:]
    trials[-1].append(LineGroup("", 0.0, None, waiting))
    return trials


def _continues(members: list[LineGroup], recording: Recording) -> bool:
    """Tell whether a block only resumes the recording: it starts no video and names none."""
    patterns = filter(None, [recording.onset_message, recording.clip_message, VIDEO_SUFFIX])
    texts = [text for stretch in members for _, text in stretch.messages]
    announced = any(re.search(pattern, text) for pattern in patterns for text in texts)
    return bool(recording.onset_message) and not announced


def _tracks(
    path: Path, members: list[LineGroup], blocks: list[RecordingBlock], recording: Recording
) -> list[Track]:
    pieces = [piece for stretch in members for piece in stretch.samples]
    kind = "SAMPLES" if pieces or recording.use == "samples" else "EVENTS"
    if spaces := {block.spaces.get(kind, "GAZE") for block in blocks} - {"GAZE"}:
        what = "head-referenced (HREF)" if "HREF" in spaces else f"{min(spaces)[:20]} data"
        fixations = ', or set use = "fixations" under [recording]' if kind == "SAMPLES" else ""
        raise InputError(
            f"{path}: the {kind.lower()} are {what}, not screen pixels. Convert the EDF with gaze "
            f"positions (edf2asc -sg -eg){fixations}."
        )
    if kind == "SAMPLES":
        columns = zip(*((piece.time, piece.x, piece.y) for piece in pieces), strict=True)
        return [Track(*map(np.concatenate, columns))] if pieces else []
    eyes = "LR" if recording.eye == "both" else recording.eye[0].upper()
    rows = [[row for block in blocks for row in block.fixations.get(eye, [])] for eye in eyes]
    return [Track(*np.array(each).T) for each in rows if each]


def _read_stretches(path: Path, recording: Recording) -> list[LineGroup]:
    reader = _Reader(path, recording)
    # The tracker writes messages in whatever encoding the experiment sent them.
    for text in text_blocks(path, recording.encoding, errors="replace"):
        reader.feed("\n" + text.removesuffix("\n"))
    return reader.stretches


def _number(text: str) -> float:
    value = float(text)
    if not abs(value) < 1e15:
        raise ValueError(text)
    return value


def _eyes(words: list[str]) -> list[str]:
    return [eye[0] for eye in ("LEFT", "RIGHT") if eye in words]


class _Reader:
    def __init__(self, path: Path, recording: Recording) -> None:
        self._path, self._recording = path, recording
        self.stretches = [LineGroup("", 0.0, None)]
        self._pending: list[str] = []

    def feed(self, text: str) -> None:
        """Read whole lines, each of which follows a line break."""
        position = 0
        for match in _OTHER_LINE.finditer(text):
            if match.start() > position:
                self._pending.append(text[position : match.start()])
            position = match.end()
            try:
                self._line(match[1].rstrip())
            except InputError:
                raise
            except (ValueError, IndexError):
                raise InputError(
                    f"{self._path}: cannot read the line {match[1][:80]!r}. Convert the EDF again."
                ) from None
        self._pending.append(text[position:])
        self._flush()

    def _line(self, line: str) -> None:
        words = line.split() or [""]
        block = self.stretches[-1].block
        if words[0] == "MSG" and (parts := _MESSAGE.match(line)):
            message = eyelink_message(_number(parts[1]), parts[2])
            if message.text.startswith("TRIALID"):
                self._open("TRIALID", message.time_ms, block)
            self.stretches[-1].messages.append(message)
        elif words[0] == "START":
            self._open("START", _number(words[1]), RecordingBlock(_eyes(words)))
        elif words[0] == "END":
            self._open("END", 0.0, None)
        elif block is None:
            return
        elif words[0] == "EFIX":
            x, y = (np.nan if word == "." else _number(word) for word in words[5:7])
            start_ms, duration_ms = _number(words[2]), _number(words[4])
            row = [start_ms, x / block.prescaler, y / block.prescaler, start_ms + duration_ms]
            block.fixations.setdefault(words[1], []).append(row)
        elif words[0] in ("SAMPLES", "EVENTS"):
            block.spaces[words[0]] = words[1]
            block.eyes = (words[0] == "SAMPLES" and _eyes(words)) or block.eyes
        elif words[0] == "PRESCALER":
            block.prescaler = max(_number(words[1]), 1)

    def _open(self, marker: str, time_ms: float, block: RecordingBlock | None) -> None:
        self._flush()
        self.stretches.append(LineGroup(marker, time_ms, block))

    def _flush(self) -> None:
        text, self._pending = "".join(self._pending), []
        stretch, recording = self.stretches[-1], self._recording
        if not text or stretch.block is None or recording.use == "fixations":
            return
        # Each eye has x, y and pupil; what follows them depends on the converter's options.
        firsts = {eye: 1 + 3 * number for number, eye in enumerate(stretch.block.eyes)}
        wanted = [i for eye, i in firsts.items() if recording.eye[0].upper() in ("B", eye)]
        if not wanted:
            return
        cells = self._columns(text, [0, *wanted, *(i + 1 for i in wanted)], stretch)
        eyes = [(cells[i], cells[i + 1]) for i in wanted]
        x, y = mean_of_eyes([unless_lost(x, y, at_zero(x, y)) for x, y in eyes])
        scale = stretch.block.prescaler
        stretch.samples.append(Track(cells[0], x / scale, y / scale))

    def _columns(self, text: str, wanted: list[int], stretch: LineGroup) -> dict[int, np.ndarray]:
        try:
            table = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+",
                header=None,
                usecols=wanted,
                dtype=float,
                na_values=["."],
                quoting=csv.QUOTE_NONE,
                low_memory=False,
            )
            _number(table[0].max())
        except ValueError as error:
            raise InputError(
                f"{self._path}: cannot read the samples after {stretch.opened_by} "
                f"{stretch.time_ms:.0f} ({str(error)[:80]}). Convert the EDF again."
            ) from None
        return {i: table[i].to_numpy() for i in wanted}
