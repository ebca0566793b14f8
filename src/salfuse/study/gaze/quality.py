"""How good each viewing is, and whether the gaze can belong to its clips at all."""

from collections import defaultdict

import numpy as np
import pandas as pd

from salfuse.study.dataset import Stimulus
from salfuse.study.gaze.viewings import Viewing

_MAX_PROBLEMS = 5


def quality_table(viewings: list[Viewing]) -> pd.DataFrame:
    """Return the rows of `Dataset.quality`."""
    return pd.DataFrame(
        {
            "observer": each.observer,
            "clip": each.clip,
            "viewing": each.viewing,
            "data_loss": 1 - each.tracked / each.frames,
            "off_frame": each.off_frame / max(each.tracked, 1),
            "in_excluded": each.excluded / max(each.tracked, 1),
            "coverage": each.recorded / each.frames,
            "points": len(each.frame),
            "dropped": each.dropped or ("" if len(each.frame) else _why_empty(each)),
        }
        for each in viewings
    )


def _why_empty(viewing: Viewing) -> str:
    if viewing.tracked:
        return "all gaze is off the picture or in excluded regions"
    return "the eye was never tracked" if viewing.recorded else "no recording during the clip"


def by_clip(viewings: list[Viewing]) -> dict[str, list[Viewing]]:
    groups = defaultdict(list)
    for viewing in viewings:
        groups[viewing.clip].append(viewing)
    return groups


def find_problems(viewings: list[Viewing], stimuli: list[Stimulus]) -> list[str]:
    """Return, clip by clip, the signs that the study describes its gaze wrongly."""
    groups = by_clip(viewings)
    problems = [
        f"{group[0].source}, clip {stimulus.clip.name!r}: {problem}"
        for stimulus in stimuli
        if (group := groups.get(stimulus.clip.name))
        and (problem := _time_problem(group, stimulus) or _place_problem(group, stimulus))
    ]
    if len(problems) > _MAX_PROBLEMS:
        more = len(problems) - _MAX_PROBLEMS
        return [*problems[:_MAX_PROBLEMS], f"Other clips with such faults: {more}."]
    return problems


def _time_problem(group: list[Viewing], stimulus: Stimulus) -> str | None:
    duration_ms = stimulus.clip.duration_ms
    reach = np.array([each.reach_ms for each in group if np.isfinite(each.reach_ms[0])])
    first_ms, last_ms = np.median(reach, axis=0) if len(reach) else (np.nan, np.nan)
    outside = sum(each.rows_outside for each in group) / max(sum(each.rows for each in group), 1)
    before_ms = stimulus.after_first_frame_ms
    # Gaze that starts with the file and lasts as long as a later part was timed from that part.
    from_part = (
        stimulus.onset_ms is None
        and before_ms > 0.1 * duration_ms
        and first_ms < -before_ms / 2
        and last_ms < duration_ms - min(before_ms, duration_ms) / 2
    )
    if outside <= 0.5 and not from_part and any(each.recorded for each in group):
        return None
    extent = f"lasts {duration_ms:.0f} ms ({stimulus.clip.frames} frames)"
    if len(reach):
        extent += f", and the gaze runs from {first_ms:.0f} to {last_ms:.0f} ms on its clock"
    remedy = "Check the time unit, and onset_ms in the clips table or the onset under [recording]."
    if before_ms and stimulus.onset_ms is None:
        remedy = (
            "Gaze is timed from the start of the file; if from the clip's, set its onset_ms to 0."
        )
    return f"the gaze is mostly outside the clip's time. The clip {extent}. {remedy}"


def _place_problem(group: list[Viewing], stimulus: Stimulus) -> str | None:
    clip = stimulus.clip
    tracked = sum(each.tracked for each in group)
    off_frame = sum(each.off_frame for each in group)
    if off_frame > tracked / 2:
        remedy = (
            "If positions are on the screen, describe it and the video's place under [display]."
        )
        if sum(each.in_bars for each in group) > off_frame / 2:
            remedy = (
                'It is on what look like black bars; if not, set [picture] black_bars = "keep".'
            )
        return (
            f"{off_frame / tracked:.0%} of the gaze is off the frame, which is "
            f"{clip.width}x{clip.height}. {remedy}"
        )
    if tracked > 20 and clip.width > 16 and max(each.typical_px for each in group) <= 1:
        return (
            "the gaze stays within one pixel of the corner. If positions are fractions, set "
            'positions = "video_fraction" or "screen_fraction" under [recording].'
        )
    return None
