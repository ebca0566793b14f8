"""Finding files by a pattern, and reading what their names say."""

import glob
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from salfuse._utils.errors import InputError
from salfuse._utils.wording import natural_order
from salfuse.features.video.still import STILL_SUFFIXES
from salfuse.io.tables import column_key

VIDEO_SUFFIXES = (
    ".mp4",
    ".avi",
    ".mov",
    ".mkv",
    ".webm",
    ".wmv",
    ".mpg",
    ".mpeg",
    ".m4v",
    ".flv",
    ".ogv",
    ".mts",
    ".xvd",
)
VIDEO_SUFFIX, STILL_SUFFIX = (
    re.compile(f"({'|'.join(map(re.escape, suffixes))})(?![a-z0-9])", re.I)
    for suffixes in (VIDEO_SUFFIXES, STILL_SUFFIXES)
)
DIEM_NAME = re.compile(r"(?P<observer>.+?)\.asc_\d+_(?P<clip>.+)")
DHF1K_NAME = re.compile(r"(?P<observer>[^_]+)_Trail(?P<clip>\d{1,9})")


def name_fields(path: Path, template: str | None) -> dict[str, str]:
    """Return what the end of `path` holds in the places of a template's fields.

    >>> name_fields(Path("gaze/P01/red_car.csv"), "{observer}/{clip}")
    {'observer': 'P01', 'clip': 'red_car'}
    """
    if template is None:
        return {}
    parts = re.split(r"\{([^{}]*)\}", template.replace("\\", "/"))
    texts = (re.escape(text).replace(r"\*", "[^/]*") for text in parts[::2])
    pattern = "([^/]+?)".join(texts)
    tail = path.absolute().as_posix()
    for candidate in (tail[: len(tail) - len(path.name)] + file_stem(path), tail):
        if match := re.search(f"(?:^|/){pattern}$", unicodedata.normalize("NFC", candidate)):
            return dict(zip(map(column_key, parts[1::2]), match.groups(), strict=True))
    raise InputError(f"{path} does not fit [recording] file_name = {template!r}.")


def file_stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def bids_run(path: Path) -> Path:
    """Return what the files of one BIDS run have in common: the name without eye and suffix."""
    return path.with_name(re.sub(r"(_recording-[^_]*)?_physio\..*", "", path.name) or path.name)


def local_path(folder: Path, text: str) -> Path:
    """Return the file that `text` names, also if it was typed on Windows."""
    if "\0" in text:
        raise InputError(f"{text!r} cannot be the name of a file. Correct it.")
    return folder / text.replace("\\", "/")


def matching_files(folder: Path, pattern: str, others: Sequence[Path]) -> list[Path]:
    if (literal := local_path(folder, pattern)).exists():
        return [literal]
    names = glob.glob(pattern.replace("\\", "/"), root_dir=folder, recursive=True)  # noqa: PTH207
    paths = [folder / name for name in sorted(names, key=natural_order)]
    taken = {path.resolve() for path in others}
    # Excel keeps a lock file next to an open workbook.
    return [path for path in paths if path.resolve() not in taken and path.name[:2] != "~$"]
