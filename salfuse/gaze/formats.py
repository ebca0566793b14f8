"""The table formats, described as data for one shared reader."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from salfuse.study_file import Positions

Values = frozenset[str]


@dataclass(frozen=True)
class TableFormat:
    """Which column plays which role.

    Roles are those of `[recording] columns`, and facts about the display. A column is given by
    the names that it may have, as `column_key` writes them; `*` stands for any ending.
    """

    name: str
    columns: Mapping[str, tuple[str, ...]]
    recognised_by: tuple[str, ...] = ()
    """Roles of which the time and at least one other must be there."""
    time_unit: str | None = "ms"
    """Applies unless the header names one; None leaves it to the sampling rate."""
    valid: Values | None = None
    lost: Values = frozenset()
    """The values of a validity column that mean a good sample or, if `valid` is None, a bad one."""
    positions: Positions | None = "screen_px"
    starts_with_stimulus: bool = False
    """True if a trial's first row, or its `start_event`, is the start of playback."""
    start_event: str | None = None
    no_stimulus: Values = frozenset({".", "-"})
    """What the clip column holds while no stimulus is showing."""
    first_frame: int = 0
    file_suffix: str = ""
    """What follows the observer in a file's name."""

    def find(self, present: Collection[str]) -> dict[str, str]:
        """Return the column of each role that a table has."""
        found = {}
        for role, names in self.columns.items():
            matches = (
                column
                for name in names
                for column in present
                if column == name or (name.endswith("*") and column.startswith(name[:-1]))
            )
            if column := next(matches, None):
                found[role] = column
        return found

    def fits(self, present: Collection[str]) -> bool:
        found = self.find(present)
        timed = "time" in found or "start" in found
        return timed and any(role in found for role in self.recognised_by)


def _eyes(x: tuple[str, ...], valid: tuple[str, ...] = ()) -> dict[str, tuple[str, ...]]:
    """Spell out the columns of both eyes from patterns with {eye} and {axis}."""
    columns = {}
    for eye in ("left", "right"):
        for axis in "xy":
            columns[f"{eye}_{axis}"] = tuple(
                name.format(eye=eye, e=eye[0], axis=axis) for name in x
            )
        columns[f"{eye}_valid"] = tuple(name.format(eye=eye, e=eye[0]) for name in valid)
    return columns


def _axes(*names: str, prefix: str = "") -> dict[str, tuple[str, ...]]:
    return {prefix + axis: tuple(name.format(axis=axis) for name in names) for axis in "xy"}


def _in_pixels(name: str) -> tuple[str, ...]:
    return name, f"{name}_[dacs_px]", f"{name}_[px]"


_ANY_EYE = ("x", "left_x", "right_x")
_SESSION = {"observer": ("recording_session_label",), "trial": ("trial_index", "trial_label")}

PLAIN = TableFormat(
    "table",
    {
        **{role: (role,) for role in ("observer", "clip", "viewing", "frame", "x", "y")},
        **{role: (f"{role}_ms",) for role in ("time", "start", "duration", "end")},
        "valid": ("valid", "validity"),
    },
    positions=None,
    no_stimulus=frozenset(),
)

FORMATS = (
    TableFormat(
        "dataviewer",
        {
            **_SESSION,
            **_axes("current_fix_{axis}"),
            "clip": ("video_name_start",),
            "start": ("current_fix_start",),
            "duration": ("current_fix_duration",),
            "end": ("current_fix_end",),
            "frame": ("video_frame_index_start",),
            "end_frame": ("video_frame_index_end",),
        },
        recognised_by=("x",),
    ),
    TableFormat(
        "dataviewer",
        {
            **_SESSION,
            **_eyes(("{eye}_gaze_{axis}",), ("{eye}_in_blink",)),
            **_axes("average_gaze_{axis}"),
            "clip": ("video_name",),
            "time": ("timestamp",),
            "message": ("sample_message",),
            "frame": ("video_frame_index",),
        },
        recognised_by=_ANY_EYE,
        lost=frozenset({"1", "true"}),
    ),
    TableFormat(  # Pro Lab
        "tobii",
        {
            **_eyes(_in_pixels("gaze_point_{eye}_{axis}"), ("validity_{eye}",)),
            **_axes(*_in_pixels("gaze_point_{axis}")),
            **_axes(*_in_pixels("presented_media_position_{axis}"), prefix="video_"),
            "video_width": _in_pixels("presented_media_width"),
            "video_height": _in_pixels("presented_media_height"),
            "screen_width": _in_pixels("recording_resolution_width"),
            "screen_height": _in_pixels("recording_resolution_height"),
            "observer": ("participant_name",),
            "trial": ("recording_name",),
            "clip": ("presented_stimulus_name", "presented_media_name"),
            "time": ("recording_timestamp*",),
            "message": ("event",),
            "message_value": ("event_value",),
        },
        recognised_by=_ANY_EYE,
        time_unit=None,
        lost=frozenset({"invalid", "2", "3", "4"}),
        starts_with_stimulus=True,
        start_event="(Video|Image)StimulusStart",
        no_stimulus=frozenset({"eyetracker calibration", "text"}),
    ),
    TableFormat(  # Studio, up to version 2 and from version 3
        "tobii",
        {
            **_eyes(("gazepoint{axis}{eye}", "gazepoint{eye}{axis}_(adcspx)"), ("validity{eye}",)),
            **_axes("gazepoint{axis}", "gazepoint{axis}_(adcspx)"),
            **_axes("mediapos{axis}", "mediapos{axis}_(adcspx)", prefix="video_"),
            "video_width": ("mediawidth",),
            "video_height": ("mediaheight",),
            "observer": ("participantname",),
            "trial": ("recordingname",),
            "clip": ("medianame", "stimuliname"),
            "time": ("recordingtimestamp", "timestamp"),
            "message": ("studioevent", "event"),
            "message_value": ("studioeventdata", "descriptor"),
        },
        recognised_by=_ANY_EYE,
        lost=frozenset({"2", "3", "4"}),
        starts_with_stimulus=True,
        start_event="(Movie|Image)Start",
        no_stimulus=frozenset({"no media"}),
    ),
    TableFormat(
        "begaze",
        {
            **_eyes(("point_of_regard_{eye}_{axis}_[px]",), ("category_{eye}",)),
            **_axes("point_of_regard_binocular_{axis}_[px]"),
            "valid": ("category_binocular",),
            "observer": ("participant",),
            "trial": ("trial",),
            "clip": ("stimulus",),
            "time": ("recordingtime_[*",),
            "message": ("content",),
        },
        recognised_by=_ANY_EYE,
        lost=frozenset({"blink", "separator"}),
        starts_with_stimulus=True,
    ),
    TableFormat(
        "gazepoint",
        {
            **_eyes(("{e}pog{axis}",), ("{e}pogv",)),
            **_axes("bpog{axis}"),
            "valid": ("bpogv",),
            "clip": ("media_name",),
            "trial": ("media_id",),
            "time": ("time(*", "time"),
            "message": ("user",),
        },
        recognised_by=_ANY_EYE,
        time_unit="s",
        valid=frozenset({"1"}),
        positions="screen_fraction",
        starts_with_stimulus=True,
        file_suffix="_all_gaze",
    ),
)

KNOWN_COLUMNS = frozenset(
    name for each in (PLAIN, *FORMATS) for names in each.columns.values() for name in names
)


def unit_in(column: str) -> str | None:
    """Return the time unit that a column's name states.

    >>> unit_in("recording_timestamp_[us]"), unit_in("start_ms"), unit_in("timestamps")
    ('us', 'ms', None)
    """
    match = re.search(r"[_\[(](ms|us|\u03bcs|s|sec)[\])]?$", column)
    return {"\u03bcs": "us", "sec": "s"}.get(match[1], match[1]) if match else None
