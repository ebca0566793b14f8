"""PsychoPy's ioHub files, whose samples and messages become one table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.table_reader import read_gaze_table
from salfuse.io.gaze.trackers import IOHUB
from salfuse.io.gaze.trial import Trial
from salfuse.io.isolated import MAX_BYTES, hdf5_members, load_in_worker, open_hdf5
from salfuse.io.tables import open_table

_SAMPLE_TABLES = {
    "BinocularEyeSampleEvent": ("left_gaze_x", "left_gaze_y", "right_gaze_x", "right_gaze_y"),
    "MonocularEyeSampleEvent": ("gaze_x", "gaze_y"),
}
_FIRST_LOST_CODE = 2
_UNITS = (
    'Under [recording], set positions to the units of PsychoPy\'s window: "screen_px" for pix, '
    '"screen_height" for height, or "screen_norm" for norm.'
)


def read_iohub(path: Path, recording: Recording) -> Iterator[Trial]:
    rows = load_in_worker([path], _load, "an ioHub file")[0]
    if recording.positions is None:
        raise InputError(f"{path} does not state the unit of its positions. {_UNITS}")
    distances = rows.filter(like="gaze_").abs().max(axis=1).dropna()
    if recording.positions.endswith("px") and (distances < 2).mean() > 0.9:
        raise InputError(f"{path}: the gaze stays within two pixels of the centre. {_UNITS}")
    return read_gaze_table(open_table(rows, name=str(path)), recording, known=IOHUB)


def _load(path: Path) -> pd.DataFrame:
    with open_hdf5(path) as file:
        events = hdf5_members(hdf5_members(hdf5_members(file)["data_collection"])["events"])
        tables = {
            name: table
            for device in ("eyetracker", "experiment")
            if device in events
            for name, table in hdf5_members(events[device]).items()
        }
        kind = next((name for name in _SAMPLE_TABLES if len(tables.get(name, ()))), None)
        if kind is None:
            raise InputError(f"{path} has no samples of gaze.")
        samples = _fields(tables[kind], "status", *_SAMPLE_TABLES[kind]).assign(kind="sample")
        # The tens are the left eye's code, and the units are the right's.
        left, right = (code < _FIRST_LOST_CODE for code in np.divmod(samples.pop("status"), 10))
        for prefix, valid in (("left_", left), ("right_", right), ("", left & right)):
            samples.loc[~valid, samples.columns.str.startswith(f"{prefix}gaze_")] = np.nan
        if not len(tables.get("MessageEvent", ())):
            return samples
        messages = _fields(tables["MessageEvent"], "msg_offset", "text")
    messages["time"] += messages.pop("msg_offset")
    messages["text"] = messages["text"].str.decode("utf-8", "replace")
    return pd.concat([samples, messages], ignore_index=True)


def _fields(table: Any, *names: str) -> pd.DataFrame:
    if table.shape[0] > MAX_BYTES / 50:
        raise ValueError("it has too many rows")
    rows = pd.DataFrame(table.fields(["session_id", "time", *names])[()])
    return rows.astype({"time": float})
