"""BORIS's exports of events, tabular and aggregated. Each subject is a tier."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from salfuse._utils.errors import InputError, as_input_error
from salfuse.io.annotations.document import Annotation, Document
from salfuse.io.tables import Table

_MEDIA = ("media_file_name", "media_file_path", "media_file")
_OFFSET = "time_offset_(s)"
COLUMNS = (
    *("observation_id", "subject", "behavior", "behavior_type", "status"),
    *("time", "start_(s)", "stop_(s)", _OFFSET, *_MEDIA),
)
_DESCRIPTIVE = re.compile(
    r"observation_.*|description|source|fps.*|total_.*|.*duration.*|image_.*|comment.*"
)
_NO_SUBJECT = "No focal subject"


def is_export(table: Table) -> bool:
    columns = set(table.columns)
    return {"subject", "behavior"} <= columns and bool({"time", "start_(s)"} & columns)


def read_export(path: Path, table: Table) -> list[Document]:
    """Return a document for each observation."""
    rows = table.read()
    # Up to version 7, the tabular export describes its observation above the header.
    titles = [line.split("\t") for line in table.titles.split("\n") if "\t" in line]
    stated = {cells[0]: cells[1] for cells in titles}
    for column, title in (("observation_id", "Observation id"), (_OFFSET, "Time offset (s)")):
        rows[column] = rows.get(column, stated.get(title, ""))
    playlist = [cells[1] for cells in titles if cells[0] == "Player #1"]
    unused = tuple(
        name
        for name in rows
        if name not in COLUMNS and not _DESCRIPTIVE.fullmatch(name) and (rows[name] != "").any()
    )
    documents = []
    for title, own in rows.groupby("observation_id", sort=False):
        document = Document(path, str(title), unused_columns=unused)
        named = next((own[name] for name in _MEDIA if name in own), ())
        files = {*named} - {"", "NA", "Not found"}
        first_player = str(own["source"].iloc[0]).split("|")[0] if "source" in own else ""
        if len(files) > 1 or len(playlist) > 1 or ";" in first_player:
            raise InputError(
                f"{document.name} runs through several videos on one clock. In BORIS, make an "
                "observation for each video."
            )
        with as_input_error(ValueError, where=document.name):
            document.annotations = list(_annotations(own))
        document.media = dict.fromkeys(files or playlist, 0)
        documents.append(document)
    return documents


def _annotations(rows: pd.DataFrame) -> Iterator[Annotation]:
    running: dict[tuple[str, ...], Annotation] = {}
    modifiers = [name for name in rows if name.startswith("modifier")]
    for line, row in rows.iterrows():
        tier, behavior = row["subject"] or _NO_SUBJECT, row["behavior"]
        offset_ms = _in_ms(row[_OFFSET] or "0", line)  # BORIS has added it to every time
        start_ms = _in_ms(row.get("start_(s)", row.get("time")), line) - offset_ms
        status = row.get("status", row.get("behavior_type", "")).upper()
        state = tier, behavior, *row[modifiers]
        if "start_(s)" in row:
            stop = row.get("stop_(s)", "")
            end_ms = start_ms if stop in ("", "NA") else _in_ms(stop, line) - offset_ms
            yield Annotation(tier, behavior, start_ms, end_ms)
        elif status == "POINT":
            yield Annotation(tier, behavior, start_ms, start_ms)
        elif status in ("START", "STOP"):
            if started := running.pop(state, None):
                yield started._replace(end_ms=start_ms) if status == "STOP" else started
            if status == "START":
                running[state] = Annotation(tier, behavior, start_ms, math.nan)
        else:
            raise ValueError(f"line {line} is no START, STOP or POINT. Export the events again.")
    yield from running.values()


def _in_ms(seconds: str, line: object) -> float:
    """No time in seconds has a mark for thousands, so 1,400 is not in doubt."""
    if not re.fullmatch(r"-?\d+([.,]\d+)?", seconds):
        raise ValueError(f"line {line} has {seconds!r}, which is no time in seconds. Correct it.")
    return 1000 * float(seconds.replace(",", "."))
