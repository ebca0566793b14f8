"""Recognising the layout of an image set, and splitting it as the shipped model's was."""

import math
import tomllib
from dataclasses import replace
from pathlib import Path

from salfuse._utils.errors import InputError
from salfuse.io.image_sets.image_set import SPLITS, ImageSet, SetContents, assemble
from salfuse.io.image_sets.plain import read_plain
from salfuse.io.image_sets.published import (
    read_codecharts,
    read_nus,
    read_salicon_2015,
    read_salicon_2017,
)
from salfuse.temporal_net.models import SHIPPED_MODEL

Data = str | Path | ImageSet


def as_image_set(
    data: Data, viewing_ms: float | None = None, sigma_px: float | None = None
) -> ImageSet:
    if isinstance(data, ImageSet):
        return data
    for name, value in (("viewing_ms", viewing_ms), ("sigma_px", sigma_px)):
        if value is not None and not 1 <= value < math.inf:
            raise InputError(f"{name} is {value:g}. Give a number of 1 or more.")
    layout = _layout(Path(data), viewing_ms)
    if viewing_ms and viewing_ms != layout.viewing_ms:
        raise InputError(
            f"{data}: {layout.name} images were shown for {layout.viewing_ms:g} ms. "
            "Leave out the viewing time."
        )
    return assemble(Path(data), layout, sigma_px)


def _layout(path: Path, viewing_ms: float | None) -> SetContents:
    if path.is_file():
        return read_plain(path, viewing_ms)
    if not path.is_dir():
        raise InputError(f"{path} does not exist. Give an image set's folder or fixation table.")
    if (path / "eye" / "fixations.mat").is_file():
        return read_nus(path)
    if (path / "fixations").is_dir() and (path / "images").is_dir():
        return read_salicon_2017(path)
    if any(path.glob("annotations/fixations_*.json")):
        return read_salicon_2015(path)
    if (path / "raw_img").is_dir():
        return read_codecharts(path)
    for name in ("fixations.csv", "fixations.csv.gz", "fixations.tsv", "fixations.xlsx"):
        if (path / name).is_file():
            return read_plain(path / name, viewing_ms)
    raise InputError(
        f"{path} is not SALICON, CodeCharts1k, OSIE or Scene, and has no fixations.csv. "
        "Add one with the columns image, x, y and start_ms, or give the path of your table."
    )


def split_as_shipped(data: ImageSet) -> ImageSet | None:
    """Return a set that the shipped model learned from, split as it was; else None."""
    lists = tomllib.loads((SHIPPED_MODEL / "held-out.toml").read_text(encoding="utf-8"))
    held_out = {
        stem: split for split, stems in lists.get(data.layout, {}).items() for stem in stems.split()
    }
    stimuli = sorted(data.examples(), key=lambda stimulus: stimulus.name)
    if not held_out or not held_out.keys() <= {stimulus.path.stem for stimulus in stimuli}:
        return None
    splits = {
        split: [each for each in stimuli if held_out.get(each.path.stem, "train") == split]
        for split in SPLITS
    }
    return replace(data, splits=splits)
