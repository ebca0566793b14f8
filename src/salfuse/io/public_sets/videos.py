"""Public sets of gaze on videos, in the layouts in which they are published.

Coutrot's databases, LEDOV and the HEVC set are MATLAB files. DIEM has a text file for each observer
and clip. DHF1K has each observer's samples, or images of everybody's fixations.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from salfuse._utils.errors import InputError, as_input_error
from salfuse._utils.wording import some
from salfuse.features.geometry import Rect
from salfuse.io.file_names import DHF1K_NAME, DIEM_NAME
from salfuse.io.gaze.formats import TableFormat
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.table_reader import read_gaze_table
from salfuse.io.gaze.trial import Screen, Track, Trial, at_zero, centered, unless_lost
from salfuse.io.isolated import MAX_BYTES
from salfuse.io.matlab import load_matlab
from salfuse.io.public_sets.stills import read_still_set
from salfuse.io.tables import open_table
from salfuse.io.tables.sources import check_size

_DIEM_SCREEN_PX = (1280, 960)
_DIEM_COLUMNS = [
    "frame",
    *(f"{e}_{v}" for e in ("left", "right") for v in ("x", "y", "pupil", "valid")),
]
_DIEM_FORMAT = TableFormat(
    "diem",
    {name: (name,) for name in _DIEM_COLUMNS if "pupil" not in name},
    valid=frozenset({"1", "2"}),  # fixation and saccade
    first_frame=1,
)
_DHF1K_SCREEN = Screen((1440, 900), video=Rect(0, 45, 1440, 810))
_MAX_POINTS = 200
_MAX_FRAME = 10**6
_NO_IDENTITY = (
    "DHF1K's fixation images do not say who looked where. Each frame's points are dealt out at "
    "random to stand-in observers, so weights and scores hold, but intervals over observers, "
    "their data quality and comparisons between them do not."
)


def read_mat_set(path: Path, _recording: Recording) -> list[Trial]:
    check_size(path, MAX_BYTES)
    variables = load_matlab(path)
    by_variable: dict[str, Callable[[Path, Any], Iterator[Trial]]] = {
        "Data": _ledov,
        "video_database": _hevc,
        "fixations": read_still_set,
    }
    for name, content in variables.items():
        reader = _coutrot if name.startswith("Coutrot_Database") else by_variable.get(name)
        if reader is None:
            continue
        try:
            return list(reader(path, content))
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{path}: {name} is not laid out as published ({str(error)[:80]}). Download it "
                "again, or write its gaze as a plain table."
            ) from None
    raise InputError(
        f"{path} holds {some(variables)}, and not Coutrot_Database1, Coutrot_Database2, Data "
        "(LEDOV), video_database (HEVC) or fixations (OSIE and Scene). Write its gaze as a plain "
        "table."
    )


def _size(width: Any, height: Any) -> tuple[float, float]:
    size = float(np.ravel(width)[0]), float(np.ravel(height)[0])
    if not all(1 <= side < 1e6 for side in size):
        raise ValueError(f"a video of size {size}")
    return size


def _coutrot(path: Path, database: dict[str, Any]) -> Iterator[Trial]:
    note = (
        "Coutrot's databases list observers by position within each clip and condition, so the "
        "same observer name on two clips need not be the same person."
    )
    for condition, clips in database.items():
        if condition == "Header":
            continue
        for name, clip in clips.items():
            positions = np.atleast_3d(np.asarray(clip["data"], float))
            for number, (x, y) in enumerate(positions.transpose(2, 0, 1), 1):
                yield Trial(
                    str(path),
                    [Track(np.arange(len(x), dtype=float), *unless_lost(x, y, at_zero(x, y)))],
                    observer=f"{condition}-{number}",
                    stimulus=name,
                    conditions={"condition": condition},
                    by_frame=True,
                    positions="video_px",
                    video_px=_size(clip["info"]["vidwidth"], clip["info"]["vidheight"]),
                    notes=(note,),
                )


def _fixations(
    path: Path, name: str, rows: np.ndarray, size: tuple[float, float], notes: tuple[str, ...] = ()
) -> Iterator[Trial]:
    """Yield a trial for each observer; the columns are observer, start, duration, x and y."""
    observers, start_ms, duration_ms, x, y = rows[np.isfinite(rows[:, :3]).all(axis=1)].T
    track = Track(start_ms, *unless_lost(x, y, at_zero(x, y)), start_ms + duration_ms)
    for observer in np.unique(observers):
        yield Trial(
            str(path),
            [track.take(observers == observer)],
            observer=f"{observer:.0f}",
            stimulus=name,
            playback_ms=(0.0,),
            positions="video_px",
            video_px=size,
            notes=notes,
        )


def _ledov(path: Path, data: dict[str, Any]) -> Iterator[Trial]:
    size = _size(*np.ravel(data["VideoSize"]))
    return _fixations(path, path.absolute().parent.name, np.asarray(data["fixdata"], float), size)


def _hevc(path: Path, database: dict[str, Any]) -> Iterator[Trial]:
    rows, names = np.asarray(database["fixdata"], float), database["video_names_list"]
    labelled = (rows[:, 0] >= 1) & np.isin(rows[:, 1], np.arange(len(names)) + 1)
    stray = np.count_nonzero(~labelled)
    notes = (f"Fixations in {path.name} without an observer or clip are left out: {stray}.",)
    for index, (name, size) in enumerate(zip(names, database["videos_info"]["size"], strict=False)):
        own = np.delete(rows[labelled & (rows[:, 1] == index + 1)], 1, axis=1)
        yield from _fixations(path, str(name).strip(), own, _size(*size), notes if stray else ())


def read_diem(path: Path, recording: Recording) -> Iterator[Trial]:
    named = DIEM_NAME.fullmatch(path.stem)
    folder = path.absolute().parent
    clip = folder.parent.name if folder.name == "event_data" else named["clip"] if named else ""
    video = None
    if size := re.search(r"_([1-9]\d{0,4})x([1-9]\d{0,4})$", clip):
        video = centered(int(size[1]), int(size[2]), _DIEM_SCREEN_PX)
    table = open_table(path, names=_DIEM_COLUMNS)
    for trial in read_gaze_table(table, recording, known=_DIEM_FORMAT):
        trial.observer = named["observer"] if named else path.stem.replace(clip, "").strip("_")
        trial.stimulus, trial.screen = clip, Screen(_DIEM_SCREEN_PX, video=video)
        yield trial


def read_dhf1k(path: Path, recording: Recording) -> Iterator[Trial]:
    return _dhf1k_images(path) if path.is_dir() else _dhf1k_samples(path, recording)


def _dhf1k_clip(digits: str) -> str:
    """Return the name of a clip's video, which has three digits where its gaze has four."""
    return digits.lstrip("0").zfill(3)


def _dhf1k_samples(path: Path, recording: Recording) -> Iterator[Trial]:
    table = open_table(path, {"time"}, encoding=recording.encoding)
    roles = ("time", "x", "y", "valid")
    full = ("time", "l_por_x_[px]", "l_por_y_[px]", "l_event_info")
    names = table.columns if len(table.columns) == len(roles) else full
    table.require(names, "It is not a DHF1K export.")
    table_format = TableFormat(
        "dhf1k",
        {role: (name,) for role, name in zip(roles, names, strict=True)},
        time_unit="us",
        valid=frozenset({"fixation"}),
        playback="first_row",
    )
    for trial in read_gaze_table(table, recording, known=table_format):
        trial.screen = _DHF1K_SCREEN
        if named := DHF1K_NAME.fullmatch(path.stem):
            trial.observer, trial.stimulus = named["observer"], _dhf1k_clip(named["clip"])
        yield trial


def _dhf1k_images(folder: Path) -> Iterator[Trial]:
    folder = folder / "fixation" if (folder / "fixation").is_dir() else folder
    images = {int(each.stem): each for each in folder.glob("*.png") if each.stem.isdecimal()}
    if not images or max(images) > _MAX_FRAME:
        raise InputError(
            f"{folder} is a folder, and not one of DHF1K's fixation images. Name its gaze files, "
            f'as in gaze = "{folder.name}/*.csv".'
        )
    numbers = sorted(images)
    points = np.full((_MAX_POINTS, 2, len(numbers)), np.nan, np.float32)
    # Taken in reading order, the first stand-in would always look highest.
    shuffle = np.random.default_rng(0).permutation
    for column, number in enumerate(numbers):
        fixated, size = _fixated(images[number])
        points[: len(fixated), :, column] = shuffle(fixated)
    for number, (x, y) in enumerate(points[np.isfinite(points).any(axis=(1, 2))], 1):
        yield Trial(
            str(folder),
            [Track(np.array(numbers) - 1.0, x, y)],
            observer=f"stand-in {number}",
            stimulus=_dhf1k_clip(folder.absolute().parent.name),
            by_frame=True,
            positions="video_px",
            video_px=size,
            notes=(_NO_IDENTITY,),
        )


def _fixated(path: Path) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the x and y of the lit pixels, and the image's size."""
    faults = OSError, ValueError, SyntaxError, Image.DecompressionBombError
    with as_input_error(*faults, where=f"{path} is not a sound image"), Image.open(path) as image:
        lit, size = np.flatnonzero(np.asarray(image.convert("L"))), image.size
    if len(lit) > _MAX_POINTS:
        raise InputError(f"{path} is a density map. Use the `fixation` folders, not `maps`.")
    return np.column_stack([lit % size[0], lit // size[0]]), size


READERS: dict[str, Callable[[Path, Recording], Iterable[Trial]]] = {
    "matlab": read_mat_set,
    "diem": read_diem,
    "dhf1k": read_dhf1k,
}
