"""A folder with another model's saliency map for each image of a set."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from salfuse._utils.errors import InputError, as_input_error
from salfuse._utils.images import Shape, read_image, read_map
from salfuse._utils.wording import counted, some
from salfuse.io.image_sets.image_set import image_files

_ARRAYS = (".npy", ".npz")
_GLANCE, _GREY_LEVELS = (32, 32), 8
"""Compression leaves a grey picture's channels this close."""


def find_maps(folder: Path, images: Sequence[Path]) -> list[Path]:
    """Return each image's map, which has its name with or without its suffix, in any case."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one with a map for each image.")
    files = sorted(folder.iterdir())
    by_stem: dict[str, list[Path]] = {}
    for path in image_files(files) + [each for each in files if each.suffix.lower() in _ARRAYS]:
        by_stem.setdefault(path.stem.casefold(), []).append(path)
    owners: dict[Path, Path] = {}
    missing = []
    for image in images:
        found = by_stem.get(image.name.casefold()) or by_stem.get(image.stem.casefold())
        if not found:
            missing.append(image.stem)
        elif len(found) > 1:
            names = some(each.name for each in found)
            raise InputError(f"{folder} has several maps of {image.name}: {names}. Keep one.")
        elif owners.setdefault(found[0], image) != image:
            raise InputError(f"{owners[found[0]]} and {image} would share a map. Rename one.")
    if missing:
        raise InputError(
            f"{folder} has no map for {len(missing):,} of {counted(len(images), 'image')}: "
            f"{some(missing)}. Name each map after its image, as in {missing[0]}.png, or choose "
            "another --split."
        )
    return list(owners)


def read_predicted_map(path: Path, shape: Shape) -> np.ndarray:
    """Return a greyscale image or an array, stretched to `shape`. Higher is more salient."""
    if path.suffix.lower() in _ARRAYS:
        values = _read_array(path)
    elif np.ptp(read_image(path, _GLANCE), axis=2).max() > _GREY_LEVELS:
        raise InputError(f"{path} is in colour, so its values are unknown. Save the map as grey.")
    else:
        values = read_map(path, shape)
    if not np.isfinite(values).all():
        raise InputError(f"{path} has values that are missing or infinite. Give numbers only.")
    if values.max() <= 0 and values.min() < 0:
        raise InputError(f"{path} seems to hold logarithms. Save their exponentials instead.")
    return np.array(Image.fromarray(values).resize(shape[::-1], Image.Resampling.BILINEAR))


def _read_array(path: Path) -> np.ndarray:
    """An archive is as `tempsal predict` writes it."""
    errors = ValueError, TypeError, KeyError, EOFError, BadZipFile
    with as_input_error(*errors, where=f"{path} is not a NumPy map"), path.open("rb") as stream:
        stored = np.load(stream)
        values = np.squeeze(stored if isinstance(stored, np.ndarray) else stored["saliency"])
        if values.ndim != 2 or not values.size:
            raise ValueError(f"its shape is {values.shape}. Give (rows, columns).")
        return values.astype(np.float32)
