"""Turning the user's map files, arrays and functions into extractors, checked before any work."""

import hashlib
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.files import Stamp, file_digest, unchanged
from salfuse._utils.wording import natural_order
from salfuse.features.areas import Areas
from salfuse.features.extractor import Extractor
from salfuse.features.given import ArrayMaps, FunctionMaps, ImageMaps, VideoMaps
from salfuse.features.people.faces import FaceMasks, GivenFaces, OutlinedBy
from salfuse.features.video.decoding import probe
from salfuse.study.areas.read import BoxTables
from salfuse.study.areas.tracks import FRAMES_OFF
from salfuse.study.dataset import Clip

OwnMap = Callable[[np.ndarray], np.ndarray] | Mapping[str, np.ndarray] | str | Path
"""A function of an RGB frame, arrays by clip name, or a path that may hold `{clip}`."""

_FromFile = Areas | ArrayMaps | ImageMaps | VideoMaps
_IMAGES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".webp"}
_TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods"}


class OwnMaps:
    """Reads each file once, however many clips name it."""

    def __init__(self, boxes: BoxTables) -> None:
        self.boxes = boxes
        self.digests: dict[Path, str] = {}
        self._stamps: dict[Path, list[Stamp]] = {}

    def extractor(self, name: str, origin: OwnMap, clip: Clip) -> Extractor:
        if callable(origin):
            # Nothing tells whether a function has changed, so its maps serve one analysis only.
            return FunctionMaps(origin, f"function {uuid.uuid4()}")
        if isinstance(origin, str | Path):
            return self._from_file(Path(str(origin).replace("{clip}", clip.name)), clip, name)
        if not isinstance(origin, Mapping) or clip.name not in origin:
            raise InputError("a map is a function, a path, or a dict with an array for every clip.")
        maps = ArrayMaps(origin[clip.name])
        _check_length(str(maps), len(maps.open()), clip)
        return maps

    def faces(self, path: Path, clip: Clip) -> Extractor:
        given = self._from_file(path, clip, "face")
        return drawn_faces(given) if isinstance(given, Areas) else FaceMasks(given)

    def _from_file(self, path: Path, clip: Clip, name: str) -> _FromFile:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Where a clip has no such map, give a black image."
            )
        files = _images_in(path) if path.is_dir() else [path]
        if path not in self.digests:
            self._stamps[path] = list(map(Stamp.of, files))
            self.digests[path] = _digest(path, files)
        with unchanged(self._stamps[path]):  # or the maps would be cached under the wrong content
            return self._opened(path, files, clip, name)

    def _opened(self, path: Path, files: list[Path], clip: Clip, name: str) -> _FromFile:
        suffix, digest = path.suffix.lower(), self.digests[path]
        if path.is_dir() or suffix in _IMAGES:
            _check_length(str(path), len(files), clip)
            return ImageMaps(tuple(files), f"images {digest}")
        if suffix in _TABLES:
            return self.boxes.areas(path, clip, name)
        if suffix == ".npy":
            _check_length(str(path), len(ArrayMaps(path).open()), clip)
            return ArrayMaps(path)
        video = probe(path)
        _check_length(str(path), len(video.times_ms), clip)
        return VideoMaps(video, f"video {digest}")


def has_readable_lips(clip: Clip) -> bool:
    """Whether a clip has a video, and faces that are found or given as shapes."""
    has_masks = clip.faces and clip.faces.suffix.lower() not in _TABLES
    return clip.video is not None and not has_masks


def drawn_faces(areas: Areas) -> Extractor:
    """Draw the user's faces as detected ones are drawn, within their own outlines."""
    return OutlinedBy(GivenFaces(*areas.bounding_boxes(np.arange(len(areas.times_ms)))), areas)


def _digest(path: Path, files: list[Path]) -> str:
    each = [file_digest(file) for file in files]
    return hashlib.sha256("".join(each).encode()).hexdigest() if path.is_dir() else each[0]


def _images_in(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    images = (path for path in visible if path.suffix.lower() in _IMAGES)
    return sorted(images, key=lambda path: natural_order(path.name))


def _check_length(name: str, maps: int, clip: Clip) -> None:
    if maps == 0 or (maps != 1 and abs(maps - clip.frames) > FRAMES_OFF):
        raise InputError(
            f"{name} has {maps} maps, but the clip has {clip.frames} frames. Give one for each "
            "frame, or a single fixed map."
        )
