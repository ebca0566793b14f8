"""What a command keeps in a result folder, so that its result can be opened again.

The CSV tables are for people: their numbers are rounded and their columns have no types. So each
command also writes `COMMAND_data.zip`, which holds its format version and plain values as JSON,
its tables as Parquet and its arrays as NumPy files. Nothing in it can run code.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.files import atomic_file
from salfuse.io.tables.cells import FORMULA_START

_INDEX = "index.json"
_GROUP_ROWS = 100_000
_MEMBER = "\0"
"""The key that stands for a table or an array in the index. No user's name can be this."""
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
"""A changed byte can also make a member seem encrypted, cut short, or beyond the file's end."""
Result = TypeVar("Result")


def data_file(command: str) -> str:
    return f"{command}_data.zip"


def save_data(folder: Path, command: str, version: int, values: Mapping[str, Any]) -> None:
    """Save plain values, with data frames and arrays at any depth. Tuples come back as lists.

    The same values give the same bytes.

    >>> save_data(Path("out"), "run", 1, {"clips": pd.DataFrame({"clip": ["011", "NA"]})})
    >>> read_data(Path("out"), "run", 1, lambda values, _: values["clips"]["clip"].tolist())
    ['011', 'NA']
    """
    with atomic_file(folder / data_file(command)) as path, zipfile.ZipFile(path, "w") as archive:

        def as_member(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            number = len(archive.namelist())
            if isinstance(value, pd.DataFrame):
                with archive.open(
                    zipfile.ZipInfo(name := f"{number}.parquet"), "w", force_zip64=True
                ) as member:
                    value.to_parquet(member, row_group_size=_GROUP_ROWS)
            else:
                np.save(stream := io.BytesIO(), value, allow_pickle=False)
                entry = zipfile.ZipInfo(name := f"{number}.npy")
                archive.writestr(entry, stream.getbuffer(), zipfile.ZIP_DEFLATED, compresslevel=1)
            return {_MEMBER: name}

        content = {"command": command, "format_version": version, "values": values}
        index = json.dumps(content, default=as_member)
        archive.writestr(zipfile.ZipInfo(_INDEX), index, zipfile.ZIP_DEFLATED)


def read_data(
    folder: Path, command: str, newest: int, build: Callable[[dict[str, Any], int], Result]
) -> Result | None:
    """Build a result from the saved values and their format version. None means no such file."""
    path = folder / data_file(command)
    if not path.is_file():
        return None

    def from_member(value: dict[str, Any]) -> Any:
        if _MEMBER not in value:
            return value
        stream = io.BytesIO(archive.read(value[_MEMBER]))
        if value[_MEMBER].endswith(".parquet"):
            return pd.read_parquet(stream)
        return np.load(stream, allow_pickle=False)

    remedy = f"Copy it again, or repeat salfuse {command}."
    try:
        with zipfile.ZipFile(path) as archive:
            index = archive.read(_INDEX)
            about = {"command": command} | json.loads(index)
            if about["command"] != command:
                raise KeyError(command)
            if (version := about["format_version"]) <= newest:
                return build(json.loads(index, object_hook=from_member)["values"], version)
    except PermissionError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Allow reading it.") from error
    except _DAMAGED as error:
        raise InputError(f"{path} is damaged ({error}). {remedy}") from error
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or does not hold the results of salfuse {command}. {remedy}"
        ) from error
    raise InputError(
        f"{path} has format {version}, and this salfuse reads formats up to {newest}. "
        "Install a newer salfuse."
    )


def read_written_table(path: Path, text: Collection[str]) -> pd.DataFrame:
    """Read a CSV file of results. The columns in `text` stay text, and the others are numbers."""
    try:
        columns = pd.read_csv(path, nrows=0).columns
        words = [name for name in columns if name in text]
        missing = {name: [""] for name in columns if name not in text}
        table = pd.read_csv(
            path, dtype=dict.fromkeys(words, "str"), keep_default_na=False, na_values=missing
        )
        numbers = {name: pd.to_numeric(table[name]) for name in missing}
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Put back the file as salfuse wrote it."
        ) from error
    disarmed = f"^'({FORMULA_START})"
    texts = {name: table[name].str.replace(disarmed, r"\1", regex=True) for name in words}
    return table.assign(**numbers, **texts)
