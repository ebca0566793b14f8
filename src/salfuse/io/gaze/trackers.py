"""Each tracker's tables, described as data for the one table reader.

Columns that start with webgazer_, labvanced_ or eyetribe_ are made in `reshape`.
"""

from dataclasses import replace

from salfuse.io.gaze.formats import MessageFile, TableFormat

Columns = dict[str, tuple[str, ...]]


def _axes(*names: str, prefix: str = "") -> Columns:
    """Spell out x and y from patterns with {axis}."""
    return {prefix + axis: tuple(name.replace("{axis}", axis) for name in names) for axis in "xy"}


def _eyes(*names: str, valid: str = "") -> Columns:
    """Spell out both eyes' columns from patterns with {axis}, and {eye} or its initial {e}."""
    patterns = _axes(*names) | ({"valid": (valid,)} if valid else {})
    return {
        f"{eye}_{role}": tuple(name.format(eye=eye, e=eye[0]) for name in each)
        for eye in ("left", "right")
        for role, each in patterns.items()
    }


def _in_pixels(name: str) -> tuple[str, ...]:
    return name, *(f"{name}_[{unit}]" for unit in ("dacs_px", "px", "adcs_px", "rcs_px"))


def _with_other_gaze(base: TableFormat, gaze: Columns) -> TableFormat:
    """Describe an export for which the user ticked other gaze columns than the usual ones."""
    usual = {*_axes(), *_eyes()}
    rest = {role: names for role, names in base.columns.items() if role not in usual}
    return replace(base, columns=rest | gaze, takes_own_columns=False)


PLAIN = TableFormat(
    "table",
    {
        **{role: (role,) for role in ("observer", "clip", "viewing", "frame", "x", "y")},
        **{role: (f"{role}_ms",) for role in ("time", "start", "duration", "end")},
        "valid": ("valid", "validity"),
        "variable": ("variable_name",),
    },
    no_stimulus=frozenset(),
    positions=None,
    slowest_step_ms=float("inf"),
    playback="zero",
)

_SESSION = {"observer": ("recording_session_label",), "trial": ("trial_index", "trial_label")}
_DATA_VIEWER_FIXATIONS = TableFormat(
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
    takes_own_columns=True,
)
_DATA_VIEWER_SAMPLES = TableFormat(
    "dataviewer",
    {
        **_SESSION,
        **_eyes("{eye}_gaze_{axis}", valid="{eye}_in_blink"),
        **_axes("average_gaze_{axis}"),
        "clip": ("video_name",),
        "time": ("timestamp",),
        "message": ("sample_message",),
        "frame": ("video_frame_index",),
    },
    takes_own_columns=True,
    lost=frozenset({"1", "true"}),
)

_PRO_LAB = TableFormat(
    "tobii",
    {
        **_eyes(*_in_pixels("gaze_point_{eye}_{axis}"), valid="validity_{eye}"),
        **_axes(*_in_pixels("gaze_point_{axis}")),
        **_axes(*_in_pixels("presented_media_position_{axis}"), prefix="video_"),
        "video_width": _in_pixels("presented_media_width"),
        "video_height": _in_pixels("presented_media_height"),
        "screen_width": _in_pixels("recording_resolution_width"),
        "screen_height": _in_pixels("recording_resolution_height"),
        "observer": ("participant_name",),
        "trial": ("recording_name",),
        "clip": ("presented_stimulus_name", "presented_media_name"),
        "media": ("presented_media_name",),
        "time": ("recording_timestamp*", "computer_timestamp*"),
        "kind": ("sensor",),
        "message": ("event",),
        "message_value": ("event_value",),
    },
    takes_own_columns=True,
    no_stimulus=frozenset({"eyetracker calibration", "text"}),
    sample_kinds=frozenset({"eye tracker"}),
    lost=frozenset({"invalid", "2", "3", "4"}),
    time_unit=None,
    playback="first_row",
    start_event="(Video|Image)StimulusStart",
)
_PRO_LAB_ON_MEDIA = replace(
    _with_other_gaze(
        _PRO_LAB,
        _eyes("gaze_point_{eye}_{axis}_[mcs_norm]") | _axes("gaze_point_{axis}_[mcs_norm]"),
    ),
    positions="video_fraction",
)
_PRO_LAB_FIXATIONS = _with_other_gaze(_PRO_LAB, _axes(*_in_pixels("fixation_point_{axis}")))

_STUDIO = TableFormat(  # up to version 2, and from version 3
    "tobii",
    {
        **_eyes("gazepoint{axis}{eye}", "gazepoint{eye}{axis}_(adcspx)", valid="validity{eye}"),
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
    takes_own_columns=True,
    no_stimulus=frozenset({"no media"}),
    lost=frozenset({"2", "3", "4"}),
    lost_at=-1,
    playback="first_row",
    start_event="(Movie|Image)Start",
)

# It borrows Studio's names, but its validity is a yes or no, where Studio's best code is 0.
_PYGAZE = TableFormat(
    "pygaze",
    {
        **_eyes("gazepoint{axis}{eye}", valid="validity{eye}"),
        **_axes("gazepoint{axis}"),
        "time": ("timestamp",),
        "message": ("event",),
    },
    signature=("pupilvalidityleft", "pupilvalidityright"),
    takes_own_columns=True,
    titles={"screen": r"display resolution: (\d+)x(\d+)"},
    valid=frozenset({"1", "true"}),
    lost_at=-1,
)

_EYETRIBE = TableFormat(
    "pygaze",
    {
        **_eyes("eyetribe_{eye}{axis}"),
        **_axes("eyetribe_{axis}"),
        **{
            role: (f"eyetribe_{role}",)
            for role in ("kind", "message", "screen_width", "screen_height")
        },
        "time": ("time",),
        "valid": ("state",),
    },
    signature=("eyetribe_kind",),
    takes_own_columns=True,
    sample_kinds=frozenset({"sample"}),
    valid=frozenset({"1", "3", "5", "7"}),  # bit 1 is gaze; 8 and 16 are failures
)

IOHUB = TableFormat(
    "iohub",
    {
        **_eyes("{eye}_gaze_{axis}"),
        **_axes("gaze_{axis}"),
        "trial": ("session_id",),
        "time": ("time",),
        "kind": ("kind",),
        "message": ("text",),
    },
    sample_kinds=frozenset({"sample"}),
    origin="center",
    time_unit="s",
)

_TOBII_SDK = TableFormat(
    "tobii_sdk",
    {
        **_eyes(
            "{eye}_gaze_point_on_display_area_{axis}",
            "{eye}_gaze_point_on_display_area",
            valid="{eye}_gaze_point_validity",
        ),
        "time": ("system_time_stamp", "device_time_stamp"),
    },
    valid=frozenset({"1", "true"}),
    positions="screen_fraction",
    time_unit=None,
)

_E_PRIME = TableFormat(
    "eprime",
    {
        **_eyes("{axis}gazepos{eye}eye", valid="validity{eye}eye"),
        "observer": ("subject",),
        "trial": ("trialid",),
        "time": ("tettime", "rttime"),
    },
    lost=frozenset({"2", "3", "4"}),
    lost_at=-1,
    positions="screen_fraction",
    time_unit=None,
)

_BEGAZE = TableFormat(
    "begaze",
    {
        **_eyes("point_of_regard_{eye}_{axis}_[px]", valid="category_{eye}"),
        **_axes("point_of_regard_binocular_{axis}_[px]"),
        "valid": ("category_binocular",),
        "observer": ("participant",),
        "trial": ("trial",),
        "clip": ("stimulus",),
        "time": ("recordingtime_[*",),
        "message": ("content",),
    },
    takes_own_columns=True,
    lost=frozenset({"blink", "separator"}),
    playback="first_row",
)

_IVIEW = TableFormat(
    "iview",
    {
        **_eyes("{e}_por_{axis}_[px]"),
        **_axes("b_por_{axis}_[px]"),
        "trial": ("trial",),
        "time": ("time",),
        "kind": ("type",),
    },
    titles={"observer": r"## Subject:\t(.+)", "screen": r"## Calibration Area:\t(\d+)\t(\d+)"},
    sample_kinds=frozenset({"smp"}),
    time_unit="us",
    message_cell=3,
)

_GAZEPOINT = TableFormat(
    "gazepoint",
    {
        **_eyes("{e}pog{axis}", valid="{e}pogv"),
        **_axes("bpog{axis}"),
        "valid": ("bpogv",),
        "clip": ("media_name",),
        "trial": ("media_id",),
        "time": ("time(*", "time"),
        "message": ("user",),
    },
    takes_own_columns=True,
    file_suffix="_all_gaze",
    valid=frozenset({"1"}),
    positions="screen_fraction",
    time_unit="s",
    playback="first_row",
)
_GAZEPOINT_FIXATIONS = _with_other_gaze(_GAZEPOINT, _axes("fpog{axis}") | {"valid": ("fpogv",)})

_PUPIL_CORE = TableFormat(
    "pupil",
    {**_axes("{axis}_norm"), "time": ("gaze_timestamp",), "confidence": ("confidence",)},
    min_confidence=0.6,
    positions="screen_fraction",
    origin="bottom_left",
    time_unit="s",
    message_files=tuple(
        MessageFile(f"{folder}annotations.csv", "timestamp", "label") for folder in ("", "../")
    ),
)
_PUPIL_NEON = TableFormat(
    "pupil",
    {
        **_axes("gaze_position_on_surface_{axis}_[normalized]"),
        "observer": ("recording_id",),
        "part": ("recording_id",),
        "time": ("timestamp_[ns]",),
        "valid": ("blink_id",),
    },
    signature=("gaze_position_on_surface_x_[normalized]",),
    valid=frozenset({""}),
    positions="screen_fraction",
    message_files=(
        MessageFile("events.csv", "timestamp_[ns]", "name"),
        MessageFile("../events.csv", "timestamp_[ns]", "name"),
        MessageFile("sections.csv", "section_start_time_[ns]", "start_event_name"),
    ),
)
_PUPIL_CORE_FIXATIONS = replace(
    _PUPIL_CORE,
    columns={**_axes("norm_pos_{axis}"), "start": ("start_timestamp",), "duration": ("duration",)},
    signature=("on_surf",),  # fixations.csv has the same names, for places in the camera's picture
    min_confidence=0,
    repeats_fixations=True,
    duration_unit="ms",
    continuous_clock=True,
)
_PUPIL_NEON_FIXATIONS = replace(
    _PUPIL_NEON,
    columns={
        **_axes("fixation_{axis}_[normalized]"),
        "observer": ("recording_id",),
        "part": ("recording_id",),
        "start": ("start_timestamp_[ns]",),
        "end": ("end_timestamp_[ns]",),
    },
    signature=("fixation_detected_on_surface",),
    continuous_clock=True,
)

# The meaning of its validity columns depends on the tracker; the position -1, -1 does not.
_IMOTIONS = TableFormat(
    "imotions",
    {
        **_eyes("et_gaze{eye}{axis}"),
        **_axes("gaze_{axis}"),
        "clip": ("sourcestimuliname",),
        "time": ("timestamp",),
        "message": ("slideevent",),
    },
    signature=("sourcestimuliname", "slideevent", "et_gazeleftx", "et_gazerightx"),
    titles={"observer": r"#Respondent Name[\t,;]([^\t\n]*[^\t\n,;])"},
    sparse=True,
    lost_at=-1,
    slowest_step_ms=1000,
    playback="first_row",
    start_event="StartMedia",
)

_JSPSYCH = TableFormat(
    "jspsych",
    {
        **{role: (f"webgazer_{role}",) for role in ("trial", "kind", "time", "x", "y", "box")},
        **{f"box_{part}": (f"webgazer_box_{part}",) for part in ("x", "y", "width", "height")},
        "observer": ("subject", "subject_id", "participant", "participant_id", "prolific_pid"),
        "message": ("webgazer_stimulus",),
    },
    takes_own_columns=True,
    sample_kinds=frozenset({"sample"}),
    slowest_step_ms=float("inf"),
    playback="zero",
)

_LABVANCED = TableFormat(
    "labvanced",
    {
        **{
            role: (f"labvanced_{role}",)
            for role in ("trial", "time", "x", "y", "confidence", "message")
        },
        "observer": ("exp_subject_id", "rec_session_id"),
        "variable": ("variable_name",),
    },
    notes=(
        "Labvanced's positions are in the units of its frame, often 800x450. [display] screen_px "
        "and video must be in those too.",
    ),
    slowest_step_ms=float("inf"),
)

_GORILLA_2 = TableFormat(
    "gorilla",
    {
        **_axes("predicted_gaze_{axis}_normalised", "{axis}_pred_normalised"),
        **_axes("zone_{axis}_normalised", prefix="box_"),
        "box_width": ("zone_w_normalised", "zone_width_normalised"),
        "box_height": ("zone_h_normalised", "zone_height_normalised"),
        "box_width_px": ("zone_w", "zone_width"),
        "box_height_px": ("zone_h", "zone_height"),
        "box": ("zone_name",),
        "observer": ("participant_private_id", "participant_id"),
        "clip": ("filename",),
        "trial": ("spreadsheet_index", "spreadsheet_row"),
        "part": ("screen_index",),
        "time": ("elapsed", "time_elapsed"),
        "stamp": ("time_stamp", "timestamp"),
        "kind": ("type",),
        "confidence": ("face_detection_confidence", "face_conf"),
    },
    signature=("predicted_gaze_x_normalised",),
    no_stimulus=frozenset({"collection", "eyetracking_collection"}),
    sample_kinds=frozenset({"prediction"}),
    min_confidence=0.5,
    positions="screen_fraction",
    origin="bottom_left",
    slowest_step_ms=float("inf"),
    playback="zero",
    start_kinds=frozenset({"new collection screen", "zone"}),
)
_GORILLA_1 = replace(
    _GORILLA_2, signature=("x_pred_normalised",), box_edge="bottom", starts_late=True
)

FORMATS = (
    _DATA_VIEWER_FIXATIONS,
    _DATA_VIEWER_SAMPLES,
    _PYGAZE,
    _EYETRIBE,
    _PRO_LAB,
    _STUDIO,
    _PRO_LAB_ON_MEDIA,
    _PRO_LAB_FIXATIONS,
    _TOBII_SDK,
    _E_PRIME,
    _BEGAZE,
    _IVIEW,
    _GAZEPOINT,
    _GAZEPOINT_FIXATIONS,
    _PUPIL_CORE,
    _PUPIL_NEON,
    _PUPIL_CORE_FIXATIONS,
    _PUPIL_NEON_FIXATIONS,
    _IMOTIONS,
    _JSPSYCH,
    _LABVANCED,
    _GORILLA_2,
    _GORILLA_1,
)

KNOWN_COLUMNS = frozenset(
    name for each in (PLAIN, *FORMATS) for names in each.columns.values() for name in names
)
