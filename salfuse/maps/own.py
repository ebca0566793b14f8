"""Turning the user's map files, arrays and functions into extractors, checked before any work."""

import hashlib
import uuid
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from features.extractor import Extractor
from features.faces.map import FaceMasks, GivenFaces
from features.given import Areas, ArrayMaps, FunctionMaps, ImageMaps, VideoMaps
from features.video import probe
from salfuse.dataset import Clip
from salfuse.errors import InputError
from salfuse.maps.cache import file_digest
from salfuse.tables import open_table
from salfuse.wording import natural_order

OwnMap = Callable[[np.ndarray], np.ndarray] | Mapping[str, np.ndarray] | str | Path
"""A function of an RGB frame, arrays by clip name, or a path that may hold `{clip}`."""

_IMAGES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".webp"}
_TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"}
_BOX = ["x", "y", "width", "height"]
_FRAMES_OFF = 2


class OwnMaps:
    """Reads each file once, however many clips name it."""

    def __init__(self) -> None:
        self._box_table = cache(_read_boxes)
        self.digests: dict[Path, str] = {}

    def extractor(self, origin: OwnMap, clip: Clip) -> Extractor:
        if callable(origin):
            # Nothing tells whether a function has changed, so its maps serve one analysis only.
            return FunctionMaps(origin, f"function {uuid.uuid4()}")
        if isinstance(origin, str | Path):
            return self._from_file(Path(str(origin).replace("{clip}", clip.name)), clip)
        if not isinstance(origin, Mapping) or clip.name not in origin:
            raise InputError("a map is a function, a path, or a dict with an array for every clip.")
        maps = ArrayMaps(origin[clip.name])
        _check_length(str(maps), len(maps.open()), clip)
        return maps

    def faces(self, path: Path, clip: Clip) -> Extractor:
        given = self._from_file(path, clip)
        if not isinstance(given, Areas):
            return FaceMasks(given)
        if given.frames is not None:
            return GivenFaces(given.frames, given.boxes)
        every_frame = np.repeat(np.arange(clip.frames), len(given.boxes))
        return GivenFaces(every_frame, np.tile(given.boxes, (clip.frames, 1)))

    def _from_file(self, path: Path, clip: Clip) -> Extractor:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Where a clip has no such map, give a black image."
            )
        suffix = path.suffix.lower()
        if path.is_dir() or suffix in _IMAGES:
            images = _images_in(path) if path.is_dir() else [path]
            _check_length(str(path), len(images), clip)
            return ImageMaps(tuple(images), f"images {self._digest(path, images)}")
        digest = self._digest(path, [path])
        if suffix in _TABLES:
            return _areas(self._box_table(path), path, clip)
        if suffix == ".npy":
            _check_length(str(path), len(ArrayMaps(path).open()), clip)
            return ArrayMaps(path)
        video = probe(path)
        _check_length(str(path), len(video.times_ms), clip)
        return VideoMaps(video, f"video {digest}")

    def _digest(self, path: Path, files: list[Path]) -> str:
        if path not in self.digests:
            each = [file_digest(file) for file in files]
            joined = hashlib.sha256("".join(each).encode()).hexdigest()
            self.digests[path] = joined if path.is_dir() else each[0]
        return self.digests[path]


def _images_in(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    images = (path for path in visible if path.suffix.lower() in _IMAGES)
    return sorted(images, key=lambda path: natural_order(path.name))


def _check_length(name: str, maps: int, clip: Clip) -> None:
    if maps == 0 or (maps != 1 and abs(maps - clip.frames) > _FRAMES_OFF):
        raise InputError(
            f"{name} has {maps} maps, but the clip has {clip.frames} frames. Give one for each "
            "frame, or a single fixed map."
        )


def _read_boxes(path: Path) -> pd.DataFrame:
    file = open_table(path, {"clip", "frame", *_BOX})
    file.require(_BOX)
    text, numeric = (
        [n for n in names if n in file.columns] for names in (["clip"], ["frame", *_BOX])
    )
    batches = list(file.batches(text, numeric))
    if not batches:  # a header alone says that there are no boxes
        return pd.DataFrame(columns=_BOX, dtype=float)
    table = pd.concat(batches)
    table = table.dropna(subset=_BOX, how="all")  # a frame listed without a box
    faulty = table[numeric].isna().any(axis=1) | (table[["width", "height"]] < 0).any(axis=1)
    if "frame" in table:
        faulty |= (table["frame"] < 0) | (table["frame"] % 1 != 0)
    if faulty.any():
        raise InputError(
            f"{path}, line {faulty.idxmax()}: a box needs x, y and a width and height that are not "
            "negative, and its frame must be a whole number from 0."
        )
    return table[(table["width"] > 0) & (table["height"] > 0)]


def _areas(table: pd.DataFrame, path: Path, clip: Clip) -> Areas:
    if "clip" in table:
        table = table[table["clip"] == clip.name]
    if len(table) and table[_BOX].to_numpy().max() <= 1:
        raise InputError(f"{path} seems to hold fractions. Give boxes in pixels of the video.")
    if "frame" not in table:
        return Areas(table[_BOX].to_numpy(), None)
    if (late := table["frame"] >= clip.frames + _FRAMES_OFF).any():
        raise InputError(
            f"{path}, line {late.idxmax()}: the clip has only {clip.frames} frames. Number frames "
            "from 0 within the clip."
        )
    table = table.sort_values("frame", kind="stable")
    return Areas(table[_BOX].to_numpy(), table["frame"].to_numpy(int))
