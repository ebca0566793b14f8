"""How a table format is described, and how a header is matched with the descriptions."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from salfuse.io.gaze.recording import Origin, Positions
from salfuse.io.tables.cells import spaceless

Values = frozenset[str]
EYES = ("left_", "right_", "")
_GAZE_ROLES = frozenset(eye + part for eye in EYES for part in ("x", "y", "valid"))
_TELLING_ROLES = 3


class MessageFile(NamedTuple):
    """A table of messages that a tracker writes beside its gaze, on the same clock."""

    path: str
    """From the folder of the gaze file."""
    time: str
    text: str


@dataclass(frozen=True)
class TableFormat:
    """Which column plays which role, and what its values mean.

    Roles are those of `[recording] columns`, facts about the display and its boxes, and:

    - `kind`, which says what a row holds;
    - `stamp`, the time of day in ms, where `time` starts again with each trial;
    - `media`, the file that a stimulus showed;
    - `part`, which separates trials and says which of a message file's rows are theirs.

    A column is given by the names that it may have, as `column_key` writes them; `*` stands for any
    ending.
    """

    name: str
    columns: Mapping[str, tuple[str, ...]]
    signature: tuple[str, ...] = ()
    """Columns of which one must be there, where the other names could be anybody's."""
    takes_own_columns: bool = False
    """True if it still applies where a study names both the time and the positions itself."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """Patterns for what the lines above the header state: the `observer`, the `screen`'s size."""
    file_suffix: str = ""
    """What follows the observer in a file's name."""
    notes: tuple[str, ...] = ()
    """What the user must know, because the file cannot tell."""
    no_stimulus: Values = frozenset({".", "-"})
    """What the clip column holds while no stimulus is showing."""

    sample_kinds: Values = frozenset()
    """What the `kind` column holds in rows of gaze. Other rows give only messages and boxes."""
    sparse: bool = False
    """True if a row without a position is another sensor's, and not a lost sample."""
    repeats_fixations: bool = False
    """True if a fixation has a row for each frame of the scene camera."""
    valid: Values | None = None
    lost: Values = frozenset()
    """The values of a validity column that mean a good sample or, if `valid` is None, a bad one."""
    lost_at: float | None = None
    """What x and y both hold while the eye is lost."""
    min_confidence: float = 0.0

    positions: Positions | None = "screen_px"
    origin: Origin | None = None
    box_edge: Literal["top", "bottom"] = "top"
    """The edge of a box that its y gives."""

    time_unit: str | None = "ms"
    """Applies unless the header names one; None leaves it to the sampling rate."""
    duration_unit: str | None = None
    """Where it is not the `time_unit`."""
    continuous_clock: bool = False
    """True if fixations are not timed from the start of their trial."""
    slowest_step_ms: float = 150
    playback: Literal["first_row", "zero"] | None = None
    """When the video starts: with a stimulus's first row or `start_event`, or at time 0."""
    start_event: str | None = None
    start_kinds: Values = frozenset()
    """What the `kind` column holds in the rows whose `stamp` is the start of a screen."""
    starts_late: bool = False
    """True if time 0 is known to come after that start."""
    first_frame: int = 0
    message_cell: int | None = None
    """Where a row has its message, if that is under a column of numbers."""
    message_files: tuple[MessageFile, ...] = ()

    def find(self, present: Collection[str], exactly: bool = False) -> dict[str, str]:
        """Return the column of each role that a table has."""
        found = {role: column_like(names, present, exactly) for role, names in self.columns.items()}
        return {role: column for role, column in found.items() if column}


def column_like(names: Iterable[str], present: Collection[str], exactly: bool = False) -> str:
    """Return the first column that has one of these names, or "".

    >>> column_like(["gaze_x_[px]"], ["time", "gazex(px)"])
    'gazex(px)'
    """
    forms = {column if exactly else spaceless(column): column for column in reversed([*present])}
    for name in names:
        form = name if exactly else spaceless(name)
        if name in present or form in forms:
            return name if name in present else forms[form]
        if form.endswith("*") and (
            longer := [c for f, c in forms.items() if f.startswith(form[:-1])]
        ):
            return longer[-1]
    return ""


def has_positions(roles: Collection[str]) -> bool:
    return any(eye + "x" in roles for eye in EYES)


def best_format(
    formats: Iterable[TableFormat],
    present: Collection[str],
    *,
    exactly: bool = False,
    with_positions: bool = True,
) -> TableFormat | None:
    """Return the format that explains most of a header; among equals, the first.

    It needs its time, and its positions or, unless `with_positions`, a few other columns.
    """
    fits = []
    for each in formats:
        roles = set(each.find(present, exactly))
        placed, others = has_positions(roles), len(roles - _GAZE_ROLES)
        signed = not each.signature or column_like(each.signature, present)
        telling = placed or (not with_positions and others >= _TELLING_ROLES)
        if signed and telling and roles & {"time", "start"}:
            fits.append(((placed, others), each))
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def unit_in(column: str) -> str | None:
    """Return the time unit that a column's name states.

    >>> unit_in("recording_timestamp_[us]"), unit_in("start_ms"), unit_in("timestamps")
    ('us', 'ms', None)
    """
    match = re.search(r"[_\[(](ms|us|\u03bcs|ns|s|sec)[\])]?$", column)
    return {"\u03bcs": "us", "sec": "s"}.get(match[1], match[1]) if match else None
