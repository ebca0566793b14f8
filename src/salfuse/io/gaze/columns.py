"""Deciding, from a table's header and the study, which column means what."""

from dataclasses import dataclass, replace
from functools import partial

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.io.gaze.formats import (
    EYES,
    TableFormat,
    best_format,
    column_like,
    has_positions,
    unit_in,
)
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.trackers import FORMATS, PLAIN
from salfuse.io.tables import Table, column_key
from salfuse.io.tables.cells import by_kind, of_pairs

TIME_ROLES = ("time", "start", "duration", "end", "onset")
_MAP_IT = 'Rename one, or name yours under [recording], as in columns = {{ {} = "..." }}.'


@dataclass(frozen=True)
class Layout:
    format: TableFormat
    columns: dict[str, str]
    """The column of each role that is used."""
    eyes: tuple[str, ...]
    """The prefixes of the roles that give positions: "left_", "right_" or ""."""
    clock: str
    """The role that orders the rows: "start", "time" or "frame"."""
    units: dict[str, str | None]
    """Of each time role; None if the sampling rate must tell."""
    gaze_variable: str = ""
    """What the `variable` column holds in rows of gaze."""
    notes: tuple[str, ...] = ()

    @property
    def plain(self) -> bool:
        return self.format is PLAIN


def find_layout(
    table: Table, recording: Recording, named_by_file: set[str], known: TableFormat | None = None
) -> Layout:
    """Lay the study's column names over the format that the header shows."""
    mapped = mapped_columns(table, recording)
    table.require([name for name in mapped.values() if name], "Correct [recording] columns.")
    table.require(map_keys(recording.conditions), "Correct [recording] conditions.")
    table_format = known or _recognise(table, recording, mapped)
    found = table_format.find(table.columns)
    if "x" in mapped and not {"left_x", "right_x"} & set(mapped):
        found = {
            role: name for role, name in found.items() if not role.startswith(("left", "right"))
        }
    if table_format.message_cell is not None and len(table.columns) > table_format.message_cell:
        found["message"] = table.columns[table_format.message_cell]
    if "clip" in mapped:
        found.pop("media", None)
    if mapped.get("frame") == "":
        found.pop("end_frame", None)
    columns = {role: name for role, name in (found | mapped).items() if name}
    plain = table_format is PLAIN
    if plain:
        for role in {"observer", "clip"} - named_by_file - set(columns):
            if role == "observer" or "message" not in columns:
                table.require([role], _MAP_IT.format(role))
    limited = recording.min_confidence is not None
    if ("confidence" in columns) != limited and (limited or not table_format.min_confidence):
        raise InputError(
            f"{table.name}: under [recording], set both columns.confidence and min_confidence, "
            "or neither."
        )
    eyes = _eyes(table, columns, recording.eye)
    clock = _clock(table, columns, recording.use)
    unused = {"start": ["time"], "time": ["start", "duration", "end"], "frame": TIME_ROLES}[clock]
    if plain and clock == "start" and "frame" not in mapped:
        unused = [*unused, "frame"]
    unused = [*unused, *(e + axis for e in set(EYES) - set(eyes) for axis in "xy")]
    columns = {role: name for role, name in columns.items() if role not in unused}
    table.has_remarks = not plain
    columns |= _shared_cells(table, columns, eyes, table_format)
    timed = {role: columns[role] for role in TIME_ROLES if role in columns}
    units = _units(table, timed, table_format, recording)
    layout = Layout(table_format, columns, eyes, clock, units, notes=table_format.notes)
    if "variable" in columns:
        return _with_gaze_variable(layout, table, recording.variable)
    if recording.variable:
        raise InputError(
            f"{table.name}: under [recording], set columns.variable to the column that holds "
            f"{recording.variable!r}."
        )
    return layout


def _with_gaze_variable(layout: Layout, table: Table, stated: str | None) -> Layout:
    """Choose among the variables that have positions, such as the gaze and the mouse."""
    column, xs = layout.columns["variable"], [layout.columns[eye + "x"] for eye in layout.eyes]
    table.small = xs
    placed = {
        name: None
        for batch in table.batches([column], xs)
        for name in batch[column][batch[xs].notna().any(axis=1)].unique()
    }
    named = [name for name in placed if (name == stated if stated else "gaze" in name.lower())]
    chosen = named if named or stated else list(placed)
    if len(chosen) != 1:
        found = f"has positions for {some(placed)}" if placed else "names no variable with gaze"
        raise InputError(
            f"{table.name}, column {column}, {found}. Under [recording], set variable to the one "
            "that is the gaze."
        )
    others = [name for name in placed if name != chosen[0]]
    left_out = f"; the positions of {some(others)} are left out" if others else ""
    notes = (f"Gaze is the variable {chosen[0]!r}{left_out}.",) if others or not named else ()
    return replace(layout, gaze_variable=chosen[0], notes=(*layout.notes, *notes))


def mapped_columns(table: Table, recording: Recording) -> dict[str, str]:
    """Return the study's own column for each role, as the table spells it."""
    keys = {role: column_key(name) for role, name in recording.columns.items()}
    return {role: key and (column_like([key], table.columns) or key) for role, key in keys.items()}


def _shared_cells(
    table: Table, columns: dict[str, str], eyes: tuple[str, ...], table_format: TableFormat
) -> dict[str, str]:
    """Part the columns that play two roles: x with y, or a message with a position."""
    parted = {}
    for eye in eyes:
        if (name := columns[eye + "x"]) == columns[eye + "y"]:
            for which, axis in enumerate("xy"):
                parted[eye + axis] = f"{name} ({axis})"
                table.derived[parted[eye + axis]] = name, partial(of_pairs, which=which)
    if name := columns.get("message", ""):
        among_gaze = name in [columns[eye + axis] for eye in eyes for axis in "xy"]
        if among_gaze:
            table.derived[name] = name, partial(by_kind, words=False)
        if among_gaze or table_format.message_cell is not None:
            parted["message"] = f"{name} (words)"
            table.derived[parted["message"]] = name, partial(by_kind, words=True)
    return parted


def _units(
    table: Table, columns: dict[str, str], table_format: TableFormat, recording: Recording
) -> dict[str, str | None]:
    default = None if table_format is PLAIN else table_format.time_unit
    defaults = {"duration": table_format.duration_unit or default}
    units = {
        role: recording.time_unit or unit_in(name) or defaults.get(role, default)
        for role, name in columns.items()
    }
    if table_format is PLAIN and (unknown := [columns[role] for role in units if not units[role]]):
        raise InputError(
            f"{table.name}: the unit of column {unknown[0]!r} is unknown. Under [recording], set "
            'time_unit = "s", "ms", "us" or "ns".'
        )
    return units


def map_keys(names: tuple[str, ...]) -> list[str]:
    return [column_key(name) for name in names]


def _recognise(table: Table, recording: Recording, mapped: dict[str, str]) -> TableFormat:
    choices = [each for each in FORMATS if recording.format in (None, each.name)]
    if not choices:
        return PLAIN
    if recording.format:
        nearest = max(choices, key=lambda each: len(each.find(table.columns)))
        return best_format(choices, table.columns) or nearest
    roles = {role for role, name in (PLAIN.find(table.columns) | mapped).items() if name}
    timed = bool(roles & {"time", "start", "frame"})
    if timed and has_positions(roles):
        choices = [each for each in choices if each.takes_own_columns]
        return best_format(choices, table.columns, exactly=True) or PLAIN
    if has_positions(mapped):  # a format says nothing of the unit of another column
        choices = [each for each in choices if each.positions != "video_fraction"]
    return best_format(choices, table.columns, with_positions=timed) or PLAIN


def _eyes(table: Table, columns: dict[str, str], eye: str) -> tuple[str, ...]:
    present = [e for e in EYES if e + "x" in columns and e + "y" in columns]
    apart = tuple(each for each in present if each)
    if eye != "both":
        if f"{eye}_" not in apart:
            raise InputError(
                f"{table.name} has no positions of the {eye} eye alone. Remove [recording] eye, or "
                f"name columns.{eye}_x and columns.{eye}_y there."
            )
        return (f"{eye}_",)
    if not present:
        missing = [axis for axis in "xy" if axis not in columns]
        table.require(missing, _MAP_IT.format(missing[0]))
        raise InputError(f"{table.name}: name columns.x and columns.y under [recording].")
    return apart if len(apart) == 2 or "" not in present else ("",)


def _clock(table: Table, columns: dict[str, str], use: str | None) -> str:
    fixations = "start" in columns and ("duration" in columns or "end" in columns)
    if fixations and (use != "samples" or "time" not in columns):
        return "start"
    if "time" in columns or "frame" in columns:
        return "time" if "time" in columns else "frame"
    lacks = "duration_ms" if "start" in columns else "start_ms and duration_ms, time_ms or frame"
    raise InputError(
        f"{table.name} has no column {lacks}; it has {', '.join(table.columns)[:300]}. "
        + _MAP_IT.format("duration" if "start" in columns else "time")
    )
