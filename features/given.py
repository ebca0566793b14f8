"""The user's own maps. All cover the whole frame, at any size, and have one map for each frame."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from salfuse._utils.errors import InputError
from salfuse._utils.files import Stamp, unchanged
from salfuse.features.extractor import Maps, Outlined
from salfuse.features.geometry import fit_shape
from salfuse.features.outlines import mask_outlines, traced
from salfuse.features.video.decoding import Video, read_frames
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import to_grid

_VIDEO_BLACK = 3
"""Compression leaves specks up to this grey level in an empty map."""
_MASK_SAMPLES, _MASK_CORE = 8, 0.75
"""Of the pixels that are lit, so many are fully lit in a mask. A Gaussian has a twentieth."""


@dataclass(frozen=True, eq=False)
class ArrayMaps:
    """An array (frames, rows, columns), or one fixed map, in memory or in a `.npy` file."""

    origin: np.ndarray | Path
    stamps: list[Stamp] = field(init=False, default_factory=list)
    key = None

    def __post_init__(self) -> None:
        if isinstance(self.origin, Path):
            self.stamps.append(Stamp.of(self.origin))

    def open(self) -> np.ndarray:
        if not isinstance(self.origin, Path):
            values = np.asarray(self.origin)
        else:
            try:
                values = np.load(self.origin, mmap_mode="r", allow_pickle=False)
            except (ValueError, EOFError) as error:
                raise InputError(f"{self.origin} is not an array saved by numpy.save.") from error
        if getattr(values, "ndim", 0) not in (2, 3) or values.dtype.kind not in "biuf":
            raise InputError(f"{self} must hold numbers: frames x height x width, or one map.")
        return values if values.ndim == 3 else values[None]

    def __str__(self) -> str:
        return str(self.origin) if isinstance(self.origin, Path) else "The array"

    def __call__(self, footage: Footage, outlined: bool = False) -> Maps:
        with unchanged(self.stamps):
            values = self.open()
            indices = _indices(footage, len(values))
            images = (values[index] for index in indices)
            return _gridded(footage, indices, images, str(self), outlined)


@dataclass(frozen=True, eq=False)
class ImageMaps:
    paths: tuple[Path, ...]
    key: str
    stamps: list[Stamp] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self.stamps.extend(map(Stamp.of, self.paths))

    def __call__(self, footage: Footage, outlined: bool = False) -> Maps:
        indices = _indices(footage, len(self.paths))
        images = (_read_image(self.paths[index]) for index in indices)
        with unchanged([self.stamps[index] for index in indices]):
            return _gridded(footage, indices, images, str(self.paths[0].parent), outlined)


@dataclass(frozen=True, eq=False)
class VideoMaps:
    video: Video
    key: str

    def __call__(self, footage: Footage, outlined: bool = False) -> Maps:
        indices = _indices(footage, len(self.video.times_ms))
        shape = fit_shape(self.video.width, self.video.height, 4 * max(footage.shape))
        frames = read_frames(self.video, indices, shape, color=False)
        cleaned = (np.where(frame > _VIDEO_BLACK, frame, 0) for frame in frames)
        maps = _gridded(footage, indices, cleaned, str(self.video.path))
        if not outlined:
            return maps
        whole = read_frames(self.video, indices, color=False)
        return _with_masks(footage, maps, list(map(traced, whole)))


@dataclass(frozen=True, eq=False)
class FunctionMaps:
    """A function from an RGB frame (height, width, 3) to a map."""

    function: Callable[[np.ndarray], np.ndarray]
    key: str

    def __call__(self, footage: Footage) -> Maps:
        still = footage.source.is_still
        indices = footage.frames if still else np.arange(footage.start, footage.stop)
        frames = read_frames(footage.video, footage.source.first_frame + indices)
        return _gridded(footage, indices, map(self.function, frames), "Your function's result")


@dataclass(frozen=True, eq=False)
class Masks(Outlined):
    """The user's maps that mark where something is, and so have a dwell."""

    masks: ArrayMaps | ImageMaps | VideoMaps

    @property
    def key(self) -> str | None:
        return self.masks.key and f"masks {self.masks.key}"

    def __call__(self, footage: Footage) -> Maps:
        return self.masks(footage, outlined=True)


def are_masks(maps: ArrayMaps | ImageMaps | VideoMaps) -> bool | None:
    """Whether some of the maps, spread over the clip, are on or off but for their edges.

    Returns None if all of those are blank, which may be either.
    """

    def spread(count: int) -> list[int]:
        return np.unique(np.linspace(0, count - 1, _MASK_SAMPLES).astype(int)).tolist()

    if isinstance(maps, ArrayMaps):
        values = maps.open()
        images: Iterable[np.ndarray] = (values[index] for index in spread(len(values)))
    elif isinstance(maps, ImageMaps):
        images = (_read_image(maps.paths[index]) for index in spread(len(maps.paths)))
    else:
        frames = read_frames(maps.video, spread(len(maps.video.times_ms)), color=False)
        images = (np.where(frame > _VIDEO_BLACK, frame, 0) for frame in frames)
    levels = [image / image.max() for image in images if image.size and 0 < image.max() < np.inf]
    is_two_valued = (
        0 < (each > 0.1).mean() < 1
        and each.min() >= 0
        and (each > 0.9).sum() >= _MASK_CORE * (each > 0.1).sum()
        for each in levels
    )
    return all(is_two_valued) if levels else None


def by_frame(footage: Footage, frames: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Split `rows`, which are sorted by `frames`, among the footage's own frames."""
    return np.split(rows, np.searchsorted(frames, np.arange(footage.start, footage.stop + 1)))[1:-1]


def _indices(footage: Footage, available: int) -> np.ndarray:
    """The last map holds for any frames after it, so that a single one is a fixed map."""
    return np.unique(np.minimum(np.arange(footage.start, footage.stop), available - 1))


def _read_image(path: Path) -> np.ndarray:
    try:
        # Given a path, Pillow maps a grey TIFF into memory, and scrambles it if it is sideways.
        with path.open("rb") as stream, Image.open(stream) as image:
            upright = ImageOps.exif_transpose(image)
            values = np.asarray(upright.convert("F"))
            if not upright.has_transparency_data:
                return values
            if upright.mode.startswith("I"):  # `convert` would clip the levels before it compares
                return np.where(values == upright.info["transparency"], 0, values)
            return values * np.asarray(upright.convert("RGBA").getchannel("A"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable image. Export it again.") from error


def _gridded(
    footage: Footage,
    frames: np.ndarray,
    images: Iterable[np.ndarray],
    name: str,
    outlined: bool = False,
) -> Maps:
    values, masks = [], []
    for frame, image in zip(frames, map(np.asarray, images), strict=True):
        if image.ndim != 2 or not image.size or not np.isfinite(image).all():
            raise InputError(
                f"{name}, frame {frame}: a map must be height x width, with finite numbers. "
                "Use all zeros where there is none."
            )
        lifted = image - min(float(image.min()), 0.0)
        values.append(to_grid(footage.source, lifted / (lifted.max() or 1)))
        if outlined:
            masks.append(traced(lifted))
    maps = Maps(frames, np.array(values))
    return _with_masks(footage, maps, masks) if outlined else maps


def _with_masks(footage: Footage, maps: Maps, masks: list[np.ndarray]) -> Maps:
    frame = footage.source.fractions(np.array([0, 0, *footage.source.size]))
    return replace(maps, outlines=mask_outlines(masks, maps.values.max(axis=(1, 2)) > 0, frame))
