"""How gaze files are to be read: the settings under `[recording]`."""

from typing import Literal

from pydantic import Field

from salfuse.io.setting_types import Encoding, PathText, Pattern, Section, Texts

Positions = Literal[
    "video_px", "video_fraction", "screen_px", "screen_fraction", "screen_height", "screen_norm"
]
Origin = Literal["top_left", "bottom_left", "center", "center_y_down"]
FormatName = Literal[
    "table",
    "eyelink",
    "dataviewer",
    "tobii",
    "tobii_sdk",
    "pygaze",
    "iohub",
    "eprime",
    "begaze",
    "iview",
    "gazepoint",
    "pupil",
    "imotions",
    "jspsych",
    "gorilla",
    "labvanced",
    "bids",
    "coutrot",
    "diem",
    "dhf1k",
    "ledov",
    "hevc",
    "osie",
    "scene",
]
Role = Literal[
    "observer",
    "clip",
    "viewing",
    "trial",
    "time",
    "start",
    "duration",
    "end",
    "frame",
    "onset",
    "message",
    "x",
    "y",
    "valid",
    "left_x",
    "left_y",
    "left_valid",
    "right_x",
    "right_y",
    "right_valid",
    "confidence",
    "variable",
]


class Recording(Section):
    format: FormatName | None = None
    encoding: Encoding = "utf-8"
    """In a study, the default is the `encoding` of all its tables."""
    decimal: Literal[".", ","] | None = None
    columns: dict[Role, str] = Field(default_factory=dict)
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    positions: Positions | None = None
    origin: Origin | None = None
    valid_values: Texts | None = None
    min_confidence: float | None = None
    variable: str | None = None
    """What `columns.variable` holds in the rows that are gaze."""
    eye: Literal["both", "left", "right"] = "both"
    use: Literal["samples", "fixations"] | None = None
    file_name: PathText | None = None
    clip_message: Pattern | None = None
    onset: Literal["trial_start"] | None = None
    onset_message: Pattern | None = None
    frame_message: Pattern | None = None
    first_frame: Literal[0, 1] | None = None
    repeats: bool = False
    conditions: Texts = ()
    ignore: Texts = ()

    @property
    def zero_is_lost(self) -> bool:
        """Whether the position 0, 0 means a lost eye, and not the middle of the screen."""
        return self.origin not in ("center", "center_y_down")
