"""Which clip was playing in a trial, and when each of its frames was on the screen."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.features.geometry import Rect
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.sampling import logged_edges
from salfuse.io.gaze.trial import FrameLog, Message, Screen, Trial, message_kinds
from salfuse.study.clip_names import ClipNames, is_ignored
from salfuse.study.dataset import Stimulus

# The message in which SR Research's software logs each frame.
_VFRAME = r"!V VFRAME\s+(\d+)"
_PIXELS = r"\s+(-?\d{1,6}(?:\.\d*)?)"
_VFRAME_PLACE = re.compile(rf"{_VFRAME}{_PIXELS * 2}\s(?:.*\sresize{_PIXELS * 2})?")


@dataclass(frozen=True, eq=False)
class Playback:
    """One showing of a video within a trial."""

    name: str
    zero_ms: float | None
    """When it began; None if the trial lacks the message that tells."""
    at_first_frame: bool = False
    """True if `zero_ms` is the time of the first frame, not of the start of the file."""
    log: FrameLog | None = None
    stop_ms: float = np.inf


def playbacks(trial: Trial, recording: Recording, names: ClipNames) -> list[Playback]:
    """Return the showings of a trial, timed by the most exact evidence that it has."""
    if trial.by_frame:
        return [Playback(trial.stimulus, 0.0)]
    mentions = [] if trial.stimulus else _mentions(trial.messages, recording, names)
    log = trial.frame_log or _message_log(trial.messages, recording)
    if log is not None:
        found = [Playback("", float(part.time_ms[0]), True, part) for part in _showings(log)]
    elif recording.onset_message:
        marks = _matching(trial.messages, recording.onset_message)
        found = [Playback("", time_ms, True) for time_ms in sorted({t for t, _ in marks})]
    elif recording.frame_message or recording.columns.get("frame"):
        found = []
    elif "onset" in recording.columns:
        found = [] if trial.first_frame_ms is None else [Playback("", trial.first_frame_ms, True)]
    elif recording.onset == "trial_start":
        found = [Playback("", trial.start_ms)]
    else:
        found = [Playback("", time_ms) for time_ms in trial.playback_ms]
    if not found:
        return [Playback(trial.stimulus or "".join(text for _, text in mentions[-1:]), None)]
    starts = [each.zero_ms or 0.0 for each in found]
    if len(found) < len(mentions):  # such as a calibration video next to the clip
        kept = [
            m for m in mentions if names.find(m.text) or not is_ignored(m.text, recording.ignore)
        ]
        mentions = kept or mentions[:1]
    if len(found) == len(mentions):
        labels = [text for _, text in mentions]
    else:
        spans = pairwise([-np.inf, *starts])
        labels = [trial.stimulus or _named_between(*span, mentions) for span in spans]
    return [
        replace(each, name=name, stop_ms=stop_ms)
        for each, name, stop_ms in zip(found, labels, [*starts[1:], np.inf], strict=True)
    ]


def screen_during(trial: Trial, playback: Playback, recording: Recording) -> Screen:
    """Add where a showing's first VFRAME message puts the video: its top left, and any size."""
    if recording.frame_message == "" or playback.zero_ms is None:
        return trial.screen
    for time_ms, text in trial.messages:
        if playback.zero_ms <= time_ms < playback.stop_ms and (place := _VFRAME_PLACE.search(text)):
            left, top, width, height = (float(part or 0) for part in place.groups()[1:])
            video = Rect(left, top, width, height) if min(width, height) > 0 else None
            return trial.screen._replace(video=video, video_corner=(left, top))
    return trial.screen


def no_onset_error(trial: Trial, recording: Recording) -> InputError:
    """Explain why no trial of a study could be timed."""
    kinds = message_kinds(trial.messages)
    seen = f" One trial has the messages {some(kinds, 12)}." if kinds else ""
    if pattern := recording.onset_message or recording.frame_message:
        return InputError(
            f"{trial.source}: no message of a clip's trial matches {pattern!r}.{seen}"
        )
    return InputError(
        f"{trial.source} does not say when the video began. Under [recording], set onset_message "
        "to the message sent with the first frame, frame_message to one sent with every frame, "
        f'columns.onset to a column with that time, or onset = "trial_start".{seen}'
        + "".join(f" {note}" for note in trial.notes)
    )


def frame_edges(playback: Playback, stimulus: Stimulus, whole_file: bool) -> np.ndarray:
    """Return when each of the clip's frames appeared on the trial's clock, and the last ended."""
    clip = stimulus.clip
    edges_ms = np.append(clip.times_ms, clip.duration_ms)
    if (log := playback.log) is not None:
        first = 0
        if whole_file and clip.video:
            first, edges_ms = (
                clip.first_frame,
                np.append(clip.video.times_ms, clip.video.duration_ms),
            )
        known = (log.frame >= 0) & (log.frame < len(edges_ms) - 1)
        if known.mean() < 0.5:
            raise InputError(
                f"Frames up to {log.frame.max():.0f} are logged, but the video has "
                f"{len(edges_ms) - 1}. Check the video, or the setting that finds the frame log."
            )
        log = FrameLog(log.frame[known], log.time_ms[known], log.at_onset)
        return logged_edges(log, edges_ms)[first : first + clip.frames + 1]
    if stimulus.onset_ms is not None:
        onset_ms = stimulus.onset_ms
    elif playback.at_first_frame:
        onset_ms = stimulus.after_first_frame_ms if whole_file else 0.0
    else:
        onset_ms = stimulus.file_offset_ms
    return edges_ms + (playback.zero_ms or 0.0) + onset_ms


def _matching(messages: list[Message], pattern: str) -> list[tuple[float, re.Match[str]]]:
    search = re.compile(pattern).search
    return [(time_ms, match) for time_ms, text in messages if (match := search(text))]


def _captured(match: re.Match[str], setting: str) -> str:
    if not match.re.groups:
        raise InputError(
            rf"[recording] {setting} needs brackets round the part to read, as in 'FRAME (\d+)'."
        )
    return (match[1] or "").strip()


def _mentions(messages: list[Message], recording: Recording, names: ClipNames) -> list[Message]:
    """Return each change of the clip that the messages name."""
    if recording.clip_message:
        found = _matching(messages, recording.clip_message)
        named = [Message(time_ms, _captured(match, "clip_message")) for time_ms, match in found]
    else:
        # A frame log names its file in every message; one of each run is enough.
        texts = {re.sub(_VFRAME, "", text) for _, text in messages}
        clips = {text: names.mentioned_in(text) for text in texts}
        named = [
            Message(t, clip) for t, text in messages if (clip := clips[re.sub(_VFRAME, "", text)])
        ]
    return [*named[:1], *(new for old, new in pairwise(named) if new.text != old.text)]


def _named_between(previous_ms: float, start_ms: float, mentions: list[Message]) -> str:
    """Return the clip that began at `start_ms`: the one named then, or since the previous start."""
    earlier = [each for each in mentions if each.time_ms <= start_ms]
    since = [each for each in earlier if each.time_ms > previous_ms]
    if earlier and (len(since) <= 1 or earlier[-1].time_ms == start_ms):
        return earlier[-1].text
    if len(names := dict.fromkeys(text for _, text in mentions)) > 1:
        raise InputError(
            f"One trial names {some(names)}. Under [recording], set clip_message to the message "
            "that names the clip shown, as in 'TRIAL_VAR video (.+)'."
        )
    return "".join(names)


def _message_log(messages: list[Message], recording: Recording) -> FrameLog | None:
    pattern = _VFRAME if recording.frame_message is None else recording.frame_message
    found = _matching(messages, pattern) if pattern else []
    if not found:
        return None
    numbers = [_captured(match, "frame_message") for _, match in found]
    if wrong := [text for text in numbers if not re.fullmatch("[0-9]{1,9}", text)]:
        raise InputError(f"[recording] frame_message finds {some(wrong, 1)}, not a frame number.")
    frames = np.array(numbers, dtype=float)
    first = min(frames.min(), 1) if recording.first_frame is None else recording.first_frame
    return FrameLog(frames - first, np.array([time_ms for time_ms, _ in found]))


def _showings(log: FrameLog) -> list[FrameLog]:
    """Split a log where its frame numbers start again."""
    restarts = np.flatnonzero(np.diff(log.frame) < 0) + 1
    parts = zip(np.split(log.frame, restarts), np.split(log.time_ms, restarts), strict=True)
    return [FrameLog(frames, times_ms, log.at_onset) for frames, times_ms in parts]
