"""From trials to viewings: each one showing of a clip to an observer, with a point per frame."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from salfuse._utils.errors import InputError, as_input_error
from salfuse._utils.wording import some
from salfuse.io.gaze.sampling import is_doubled, on_frames, sample_interval_ms
from salfuse.io.gaze.trial import Track, Trial, mean_of_eyes
from salfuse.study.clip_names import ClipNames, is_ignored
from salfuse.study.config import Correction, StudyConfig
from salfuse.study.dataset import Stimulus
from salfuse.study.gaze.playback import (
    Playback,
    frame_edges,
    no_onset_error,
    playbacks,
    screen_during,
)
from salfuse.study.gaze.screen import (
    frame_size_deg,
    has_unmeasured_box,
    in_video_px,
    lacks_box,
    placement_note,
)

Corrections = dict[tuple[str, str], Correction]
_BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))


@dataclass(eq=False)
class Viewing:
    source: str
    observer: str
    clip: str
    viewing: str
    conditions: dict[str, str]
    size_deg: tuple[float, float]
    """Of the whole frame."""
    frames: int
    """The clip's frames; the next counts are of those too."""
    recorded: int = 0
    tracked: int = 0
    off_frame: int = 0
    in_bars: int = 0
    excluded: int = 0
    frame: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    x: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    """A fraction of the picture, as in `Gaze`."""
    y: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    rows: int = 0
    """The rows that were meant for this clip; the next count is of those too."""
    rows_outside: int = 0
    reach_ms: tuple[float, float] = (np.nan, np.nan)
    """The first and last row's time after the clip's first frame."""
    typical_px: float = 0.0
    """The median of the larger coordinate, in video pixels."""
    dropped: str = ""


@dataclass
class _Skipped:
    """The trials that did not become viewings."""

    unknown: dict[str, str] = field(default_factory=dict)
    """The first file in which each name that is no clip's occurs."""
    ignored: list[str] = field(default_factory=list)
    unnamed: list[str] = field(default_factory=list)
    boxless: list[str] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)
    """The files with pages on which the video's box has no true size."""
    unreadable: list[Trial] = field(default_factory=list)
    untimed: InputError | None = None


def find_viewings(
    trials: Iterable[Trial], stimuli: list[Stimulus], design: StudyConfig, corrections: Corrections
) -> tuple[list[Viewing], list[str], tuple[Path, ...]]:
    """Return the viewings, notes on them and the sidecars read, holding one file at a time."""
    names, recording, skipped = ClipNames(stimuli), design.recording, _Skipped()
    viewings: list[Viewing] = []
    notes: dict[str, None] = {}
    sidecars: dict[Path, None] = {}
    for trial in trials:
        if trial.fault:
            _require_left_out(trial, design)
            skipped.unreadable.append(trial)
            continue
        sidecars.update(dict.fromkeys(trial.sidecars))
        notes.update(dict.fromkeys(trial.notes))
        trial = replace(trial, tracks=[t.in_order() for t in trial.tracks if len(t.time)])
        if lacks_box(design.display, trial.screen):
            skipped.boxless.append(f"{trial.source} has the boxes {some(trial.screen.boxes or ())}")
            continue
        with as_input_error(InputError, where=trial.source):
            trial.stimulus = _known_name(trial, names, recording.ignore)
            found = [(each, names.find(each.name)) for each in playbacks(trial, recording, names)]
        for playback, match in found:
            if not playback.name:
                skipped.unnamed.append(trial.source)
            elif match is None and is_ignored(playback.name, recording.ignore):
                skipped.ignored.append(playback.name)
            elif match is None:
                skipped.unknown.setdefault(playback.name, trial.source)
            else:
                if playback.zero_ms is None and skipped.untimed is None:
                    skipped.untimed = no_onset_error(trial, recording)
                place = f"{trial.source}, observer {trial.observer!r}, clip {playback.name!r}"
                with as_input_error(InputError, where=place):
                    _refuse_doubled(trial)
                    shown = replace(trial, screen=screen_during(trial, playback, recording))
                    for stimulus in match.stimuli:
                        if has_unmeasured_box(stimulus, design.display, shown.screen):
                            skipped.unmeasured.append(trial.source)
                            continue
                        moves = _moves(corrections, stimulus.clip.name, trial.observer)
                        viewings.append(
                            _viewing(shown, playback, stimulus, match.whole_file, design, moves)
                        )
                        if note := placement_note(stimulus, design.display, shown.screen):
                            notes[note] = None
    _refuse_unmatched(viewings, skipped, names, stimuli)
    viewings += _unread_viewings(skipped.unreadable, viewings, names)
    _number_repeats(viewings, recording.repeats)
    if skipped.ignored:
        notes[f"Gaze on other stimuli is left out: {some(skipped.ignored)}."] = None
    if skipped.unnamed:
        notes[f"Trials that name no clip are left out: {len(skipped.unnamed)}."] = None
    if skipped.boxless:
        notes[f"Pages without the video's box are left out: {len(skipped.boxless)}."] = None
    if count := len(skipped.unmeasured):
        notes[f"Pages whose video had no size yet when it was measured are left out: {count}."] = (
            None
        )
    if count := len(skipped.unreadable):
        notes[f"Files of observers who are left out are empty or unreadable: {count}."] = None
    return viewings, list(notes), tuple(sidecars)


def _require_left_out(trial: Trial, design: StudyConfig) -> None:
    """Raise the fault of a file, unless the study does not want its observer."""
    select = design.select
    # A file's own name may be no observer's, so it proves nothing that a list lacks it.
    named = "{observer}" in (design.recording.file_name or "")
    unlisted = named and select.observers is not None and trial.observer not in select.observers
    if trial.fault and not (unlisted or trial.observer in select.exclude):
        raise trial.fault


def _unread_viewings(
    trials: list[Trial], viewings: list[Viewing], names: ClipNames
) -> list[Viewing]:
    """Keep observers with no readable file in the quality table: for the clip named, or for all."""
    observers = {each.observer for each in viewings}
    examples = {each.clip: each for each in viewings}
    unread = {}
    for trial in trials:
        match = names.find(trial.stimulus)
        clips = [each.clip.name for each in match.stimuli] if match else []
        for clip in [name for name in clips if name in examples] or examples:
            labels = trial.source, trial.observer, clip, trial.viewing, trial.conditions
            unread[trial.observer, clip] = Viewing(
                *labels, examples[clip].size_deg, examples[clip].frames, dropped="unreadable file"
            )
    return [each for each in unread.values() if each.observer not in observers]


def _moves(corrections: Corrections, clip: str, observer: str) -> np.ndarray:
    """Return how far a viewing's gaze is to move: right and down in degrees, and later in ms."""
    whose = ("study", ""), ("clip", clip), ("observer", observer)
    return np.sum([corrections[key].moves for key in whose if key in corrections], axis=0)


def _known_name(trial: Trial, names: ClipNames, ignore: tuple[str, ...]) -> str:
    """Let the file that a stimulus showed stand in for a name that the study does not know."""
    name = trial.stimulus
    if not trial.media or not name or names.find(name) or is_ignored(name, ignore):
        return name
    videos = [file for file in trial.media if names.find(file) or not is_ignored(file, ignore)]
    if not videos:
        return trial.media[0]
    return videos[0] if len(videos) == 1 and names.find(videos[0]) else name


def _refuse_doubled(trial: Trial) -> None:
    if any(is_doubled(track, trial.by_frame) for track in trial.tracks):
        raise InputError(
            "there are two positions for much of the time. If the clip was seen twice, add a "
            "`viewing` column; if rows are repeated, or each eye has its own, keep one of each. "
            "If the clock is coarser than the tracker, name a finer one as columns.time."
        )


def _refuse_unmatched(
    viewings: list[Viewing], skipped: _Skipped, names: ClipNames, stimuli: list[Stimulus]
) -> None:
    if skipped.unknown:
        name, source = next(iter(skipped.unknown.items()))
        remedy = "Add them to it, give a clip that name in its `stimulus` column, or list them "
        remedy += 'under [recording] as in ignore = ["practice*"].'
        if alike := names.spelled_like(name):
            remedy = f"If {name!r} is {alike!r}, a spreadsheet has dropped its zeros: restore them."
        raise InputError(
            f"{source} has gaze for unknown clips: {some(skipped.unknown)}. The clips table has "
            f"{some(each.clip.name for each in stimuli)}. {remedy}"
        )
    if not viewings and skipped.unmeasured:
        raise InputError(
            f"{skipped.unmeasured[0]}: the video's box was measured before it had a size, so its "
            "place is unknown. If every page was alike, set video = [x, y, width, height] under "
            "[display]. In jsPsych, give the plugin its width and height."
        )
    if not viewings and skipped.boxless and not skipped.unnamed:
        raise InputError(f"No page has the box that [display] box names. {skipped.boxless[0]}.")
    if not viewings and skipped.unnamed:
        raise InputError(
            f"{skipped.unnamed[0]} does not say which clip a trial showed. Under [recording], set "
            "columns.clip to a column, clip_message to a message as in 'VIDEO (.+)', or "
            'file_name to a pattern as in "{observer}_{clip}".'
        )
    if not viewings:
        raise InputError("The gaze files hold no gaze for any clip of the study.")
    if skipped.untimed and all(viewing.dropped for viewing in viewings):
        raise skipped.untimed


def _number_repeats(viewings: list[Viewing], allowed: bool) -> None:
    """Give each viewing of an observer and clip its own label, in the order of the files."""
    seen: dict[tuple[str, str, str], list[Viewing]] = {}
    for viewing in viewings:
        seen.setdefault((viewing.observer, viewing.clip, viewing.viewing), []).append(viewing)
    for (observer, clip, label), same in seen.items():
        kinds = Counter(tuple(each.conditions.items()) for each in same if not each.dropped)
        if not allowed and max(kinds.values(), default=0) > 1:
            sources = list(dict.fromkeys(each.source for each in same))
            apart = " If these are different people, set file_name there." if sources[1:] else ""
            raise InputError(
                f"{' and '.join(sources[:2])}: observer {observer!r} sees clip {clip!r} "
                f"{len(same)} times. Add a `viewing` column, or set repeats = true under "
                f"[recording] to number the viewings in order.{apart}"
            )
        for number, viewing in enumerate(same, 1):
            viewing.viewing = (
                f"{label}.{number}" if label and len(same) > 1 else label or str(number)
            )


@np.errstate(over="ignore", invalid="ignore")  # an absurd position counts as lost or off the frame
def _viewing(
    trial: Trial,
    playback: Playback,
    stimulus: Stimulus,
    whole_file: bool,
    design: StudyConfig,
    moves: np.ndarray,
) -> Viewing:
    """Place a trial, whose tracks are in time order, on the frames of one clip."""
    clip = stimulus.clip
    size_deg = frame_size_deg(stimulus, design.display, trial.screen)
    labels = trial.source, trial.observer, clip.name, trial.viewing, trial.conditions
    viewing = Viewing(*labels, size_deg, clip.frames)
    if playback.zero_ms is None:
        viewing.dropped = "nothing marks the start of the video"
        return viewing
    if not trial.tracks:
        return viewing
    right_deg, down_deg, later_ms = moves
    if trial.by_frame:
        edges = np.arange(clip.frames + 1.0) + (clip.first_frame if whole_file else 0)
        if trial.plain and design.recording.first_frame is None:
            _require_count_from_zero(trial.tracks[0].time - edges[0], clip.frames)
        edges -= round(later_ms * clip.frames / clip.duration_ms)
        eyes = [_by_frame(track, edges) for track in trial.tracks]
    else:
        edges = frame_edges(playback, stimulus, whole_file) - later_ms
        eyes = [on_frames(track, edges) for track in trial.tracks]
    x, y = eyes[0] if len(eyes) == 1 else mean_of_eyes(eyes)
    frames = np.flatnonzero(np.isfinite(x) & np.isfinite(y) & (edges[:-1] < playback.stop_ms))
    x, y = in_video_px(x[frames], y[frames], trial, stimulus, design.display, design.recording)
    x, y = x + right_deg * clip.width / size_deg[0], y + down_deg * clip.height / size_deg[1]
    _keep_usable(viewing, frames, x, y, stimulus)
    _measure_reach(viewing, trial, edges, playback.stop_ms)
    if trial.plain and not _is_part(stimulus):
        track = trial.tracks[0]
        before = (track.time if track.end is None else track.end) < edges[0]
        # A stated onset explains any amount of recording before it.
        stated = stimulus.onset_ms is not None and viewing.recorded > 0.9 * clip.frames
        viewing.rows = len(track.time)
        viewing.rows_outside = int(np.sum((before & (not stated)) | (track.time >= edges[-1])))
    return viewing


def _is_part(stimulus: Stimulus) -> bool:
    video = stimulus.clip.video
    return video is not None and stimulus.clip.frames < len(video.times_ms)


def _require_count_from_zero(numbers: np.ndarray, frames: int) -> None:
    if (numbers[0], numbers[-1]) == (1, frames):
        raise InputError(
            f"Frames run from 1 to {frames}, but they count from 0. Under [recording], set "
            "first_frame = 1 (or 0)."
        )


def _by_frame(track: Track, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = track.time - edges[0]
    x, y = np.full((2, len(edges) - 1), np.nan, np.float32)
    inside = (rows >= 0) & (rows < len(x))
    frames = rows[inside].astype(int)
    x[frames], y[frames] = track.x[inside], track.y[inside]
    return x, y


def _keep_usable(
    viewing: Viewing, frames: np.ndarray, x: np.ndarray, y: np.ndarray, stimulus: Stimulus
) -> None:
    clip = stimulus.clip

    def within(left: float, top: float, width: float, height: float) -> np.ndarray:
        return (x >= left) & (x < left + width) & (y >= top) & (y < top + height)

    on_picture = within(*clip.picture)
    usable = on_picture.copy()
    for region in clip.excluded:
        usable &= ~within(*region)
    viewing.tracked = len(frames)
    viewing.off_frame = len(frames) - int(np.count_nonzero(on_picture))
    viewing.in_bars = int(np.count_nonzero(within(0, 0, clip.width, clip.height) & ~on_picture))
    viewing.excluded = int(np.count_nonzero(on_picture & ~usable))
    viewing.typical_px = float(np.median(np.maximum(np.abs(x), np.abs(y)))) if len(x) else 0.0
    viewing.frame = frames[usable].astype(np.int32)
    left, top, width, height = clip.picture
    viewing.x = np.minimum(((x[usable] - left) / width).astype(np.float32), _BELOW_ONE)
    viewing.y = np.minimum(((y[usable] - top) / height).astype(np.float32), _BELOW_ONE)


def _measure_reach(viewing: Viewing, trial: Trial, edges: np.ndarray, stop_ms: float) -> None:
    first = min(track.time[0] for track in trial.tracks)
    last = min(stop_ms, max(_last_moment(track) for track in trial.tracks))
    viewing.recorded = int(np.count_nonzero((edges[1:] > first) & (edges[:-1] < last)))
    if not trial.by_frame:
        viewing.reach_ms = (float(first - edges[0]), float(last - edges[0]))


def _last_moment(track: Track) -> float:
    if track.end is not None:
        return float(track.end.max())
    return float(track.time[-1]) + max(sample_interval_ms(track.time[:200]) / 2, 1e-3)
