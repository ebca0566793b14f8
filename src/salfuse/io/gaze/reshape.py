"""Exports whose cells are not under their own column names, rebuilt as tables in which they are.

jsPsych keeps a trial's samples in one cell, Labvanced keeps every variable in the same columns,
and an EyeTribe's messages are shifted. The new columns start with the format's name.
"""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from salfuse._utils.errors import InputError, as_input_error
from salfuse.features.geometry import Rect
from salfuse.io.gaze.columns import map_keys, mapped_columns
from salfuse.io.gaze.recording import Recording
from salfuse.io.tables import Table, column_key, open_table
from salfuse.io.tables.sources import is_workbook, text_blocks

_SAMPLES, _TARGETS = "webgazer_data", "webgazer_targets"
_JSPSYCH_COLUMNS = (_SAMPLES, _TARGETS, "stimulus", "trial_type", "trial_index")
_NOTHING = ("", "NA", "null", "undefined")
_WEBGAZER_PARTS = (
    "kind",
    "time",
    "x",
    "y",
    "stimulus",
    "box",
    *(f"box_{part}" for part in Rect._fields),
)
_EYETRIBE_COLUMNS = ("timestamp", "time", "fix", "state", "rawx", "rawy")
_LABVANCED_COLUMNS = ("variable_name", "trial_nr", "task_nr")
_LABVANCED_TRIAL = ("rec_session_id", "session_nr", "block_nr", "task_nr", "trial_nr")
_LABVANCED_PARTS = ("value_x", "value_y", "value_t", "value_c")
_NUMBER = r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?"
_EPOCH_MS = r"\d{13}([.,]\d+)?"
SOURCE_COLUMNS = (*_JSPSYCH_COLUMNS, *_EYETRIBE_COLUMNS, *_LABVANCED_COLUMNS, "times", "values")
"""The names by which these exports' headers are found."""


def reshaped(table: Table, recording: Recording) -> Table:
    """Return a table that needs it rebuilt, and any other as it is."""
    present = set(table.columns)
    if _SAMPLES in present:
        return _unfold_webgazer(table)
    if present.issuperset(_EYETRIBE_COLUMNS):
        return _align_eyetribe(table, recording)
    has_values = present & {"value", "values", "value_x"} and present & {"times", "timestamp"}
    if present.issuperset(_LABVANCED_COLUMNS) and has_values and "x" not in recording.columns:
        return _spread_labvanced(table, recording)
    return table


def _align_eyetribe(table: Table, recording: Recording) -> Table:
    """Move the time and text of each MSG row, which stand one cell further right."""
    eye = "" if recording.eye == "both" else recording.eye
    gaze = {f"eyetribe_{eye}{axis}": f"{eye[:1]}raw{axis}" for axis in "xy"}
    asked = [*mapped_columns(table, recording).values(), *map_keys(recording.conditions)]
    rows = table.read(
        columns=[*dict.fromkeys([*_EYETRIBE_COLUMNS, *gaze.values(), *filter(None, asked)])]
    )
    is_message = rows["timestamp"] == "MSG"
    text = rows["state"].str.cat(rows[["rawx", "rawy"]], " ").where(is_message, "")
    aligned = rows.mask(is_message, "", axis=0).assign(
        time=rows["time"].mask(is_message, rows["fix"]),
        eyetribe_kind=is_message.map({True: "message", False: "sample"}),
        eyetribe_message=text,
    )
    for _, size in text.str.extract(r"display resolution: (\d+)x(\d+)").dropna()[:1].iterrows():
        aligned["eyetribe_screen_width"], aligned["eyetribe_screen_height"] = size
    aligned = aligned.assign(**{new: aligned[old] for new, old in gaze.items()})
    return open_table(aligned, name=table.name, decimal=recording.decimal)


def _spread_labvanced(table: Table, recording: Recording) -> Table:
    """Give x, y, time and confidence a column each; a row of any other value is a message."""
    rows = _with_overflow(table, recording)
    listed = rows.get("values", rows.get("value", pd.Series("", rows.index, "str")))
    if "value_x" in rows:
        parts = rows.reindex(columns=_LABVANCED_PARTS, fill_value="")
        listed = listed.mask(listed == "", parts["value_x"])
    else:
        cells = listed.str.strip("[]").str.split(r"\s*,\s*", n=4, expand=True)
        parts = cells.reindex(columns=range(4), fill_value="").astype("str").fillna("")
    x, y, time, confidence = (parts[name] for name in parts)
    # Gaze has the time of its camera image. The mouse, for one, has only the time of its row.
    timed = time.str.fullmatch(_EPOCH_MS) & x.str.fullmatch(f"({_NUMBER}|NaN|null|)")
    placed = x.str.fullmatch(_NUMBER) & y.str.fullmatch(_NUMBER)
    is_sample = timed | (placed & (rows["variable_name"] == recording.variable))
    is_message = ~is_sample & ~placed & (listed != "")
    logged = rows["times" if "times" in rows else "timestamp"].where(is_sample | is_message, "")
    trial = rows.filter(_LABVANCED_TRIAL)
    spread = rows.assign(
        labvanced_trial=trial.iloc[:, 0].str.cat(trial.iloc[:, 1:], " "),
        labvanced_time=time.where(timed, logged),
        labvanced_x=x.where(is_sample, ""),
        labvanced_y=y.where(is_sample, ""),
        labvanced_message=(rows["variable_name"] + " " + listed).where(is_message, ""),
    )
    if recording.min_confidence is not None:
        spread["labvanced_confidence"] = confidence.where(is_sample, "")
    return open_table(spread, name=table.name, decimal=recording.decimal)


def _with_overflow(table: Table, recording: Recording) -> pd.DataFrame:
    """Read a table whose last column may hold a list without quotes, which fills further cells."""
    path = table.path
    if not path or table.columns[-1] not in ("value", "values") or is_workbook(path):
        return table.read(columns=table.unique_columns)
    lines = (line for text in text_blocks(path, recording.encoding) for line in text.split("\n"))
    names = [str(i) for i in range(1 + max(sum(map(line.count, ",;\t|")) for line in lines))]
    wide = open_table(path, _LABVANCED_COLUMNS, names=names, encoding=recording.encoding)
    cells = wide.read(columns=names[: len(table.columns) + 2 * len(_LABVANCED_PARTS)])
    for line, row in cells.iterrows():
        if table.columns[-1] in (header := [*map(column_key, row)]):
            rows, last = cells.loc[cells.index > line], header.index(table.columns[-1])
            listed = rows.iloc[:, last].str.cat(rows.iloc[:, last + 1 :], ",").str.rstrip(",")
            rows = rows.set_axis(header, axis=1)[list(table.unique_columns)]
            return rows.assign(**{table.columns[-1]: listed})
    return table.read(columns=table.unique_columns)


def _unfold_webgazer(table: Table) -> Table:
    """Return a row for each trial, target and sample, with the trial's other columns repeated."""
    names = [name for name in table.unique_columns if name == _TARGETS or "webgazer" not in name]
    trials = table.read(columns=[_SAMPLES, *names])
    lines, rows = [], []
    faults = ValueError, TypeError, KeyError, AttributeError, RecursionError
    for line, trial in trials[~trials[_SAMPLES].isin(_NOTHING)].iterrows():
        where = (
            f"{table.name}, line {line}: {_SAMPLES} or {_TARGETS} is not as jsPsych wrote it. "
            "Excel cuts long cells short, so use the original file"
        )
        with as_input_error(*faults, where=where):
            unfolded = list(_webgazer_rows(trial))
        rows += unfolded
        lines += [line] * len(unfolded)
    if not rows:
        raise InputError(f"{table.name}: {_SAMPLES} is empty in every trial. Leave the file out.")
    own = pd.DataFrame(rows, lines, [*_WEBGAZER_PARTS]).assign(trial=lines).add_prefix("webgazer_")
    others = trials.drop(columns=[_SAMPLES, _TARGETS], errors="ignore").astype("category")
    return open_table(pd.concat([others.loc[lines], own], axis=1), name=table.name)


def _webgazer_rows(trial: pd.Series) -> Iterator[dict[str, Any]]:
    yield {"kind": "trial", "time": 0, "stimulus": trial.get("stimulus", "")}
    targets = trial.get(_TARGETS, "")
    stated = {} if targets in _NOTHING else json.loads(targets)
    # jsPsych 6 lists the targets, and later versions key them by their selectors.
    boxes = stated.items() if isinstance(stated, dict) else [(b["selector"], b) for b in stated]
    for selector, box in boxes:
        place = {}
        if box:
            left, top = box.get("left", box.get("x")), box.get("top", box.get("y"))
            width = box["width"] if "width" in box else box["right"] - left
            height = box["height"] if "height" in box else box["bottom"] - top
            place = {"box_x": left, "box_y": top, "box_width": width, "box_height": height}
        yield {"kind": "target", "time": 0, "box": selector, **place}
    for sample in json.loads(trial[_SAMPLES]):
        yield {"kind": "sample", "time": sample["t"], "x": sample["x"], "y": sample["y"]}
