"""The layouts in which SALICON, CodeCharts1k, OSIE and Scene are published."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.images import image_shape, read_map
from salfuse.io.image_sets.image_set import (
    FROM_DURATIONS,
    SPLITS,
    RawStimulus,
    SetContents,
    default_split,
    even_onsets_ms,
    image_files,
    onsets_from_durations_ms,
    onsets_from_samples_ms,
    stacked,
)
from salfuse.io.matlab import load_many_matlab, load_matlab

SALICON_2017 = "SALICON 2017"
_SALICON_MS, _SALICON_SIGMA_PX = 5000, 25
_CODECHARTS_MS = (500, 3000, 5000)
NUS_MS, _OSIE_SIGMA_PX, _SCENE_OBSERVERS = 3000, 24, 12
ONE_BASED_PX = 0.5  # the centre of MATLAB's first pixel, 1, lies half a pixel from the edge


def read_salicon_2017(folder: Path) -> SetContents:
    """Mouse movements over COCO photographs. Test fixations stay with the test server."""
    found = [(split, p) for split in SPLITS for p in image_files(folder.glob(f"images/{split}/*"))]
    public = [(split, path) for split, path in found if split != "test"]
    files = [folder / "fixations" / split / f"{path.stem}.mat" for split, path in public]
    images = []
    for (split, path), fixations in zip(
        public, load_many_matlab(files, _salicon_fixations, "Dating fixations"), strict=True
    ):
        maps = folder / "maps" / split
        official = maps / f"{path.stem}.png" if maps.is_dir() else None
        images.append(RawStimulus(path.name, path, fixations, split, official))
    images += [RawStimulus(p.name, p, stacked([]), split) for split, p in found if split == "test"]
    onsets = "recovered from the mouse sample nearest to each fixation in place and time"
    return SetContents(SALICON_2017, images, _SALICON_MS, onsets, _SALICON_SIGMA_PX)


def _salicon_fixations(variables: dict[str, np.ndarray]) -> np.ndarray:
    return stacked([_dated(observer) for observer in variables["gaze"].flat])


def _dated(observer: np.void) -> np.ndarray:
    fixations, samples = (
        observer[k].astype(float).reshape(-1, 2) for k in ("fixations", "location")
    )
    sample_ms = observer["timestamp"].astype(float).ravel()
    onset_ms = onsets_from_samples_ms(fixations, samples, sample_ms, _SALICON_MS)
    return np.c_[fixations - ONE_BASED_PX, onset_ms]


def read_salicon_2015(folder: Path) -> SetContents:
    """The first release has mouse samples as row, column, and neither times nor fixations."""
    paths = {path.name: path for path in image_files(folder.glob("images/**/*"))}
    traces = defaultdict(list)
    for annotations in sorted(folder.glob("annotations/fixations_*.json")):
        with _published_json(annotations) as content:
            names = {image["id"]: image["file_name"] for image in content["images"]}
            for trace in content["annotations"]:
                points = np.array(trace["fixations"], float).reshape(-1, 2)[:, ::-1] - ONE_BASED_PX
                onset_ms = even_onsets_ms(len(points), _SALICON_MS)
                traces[names[trace["image_id"]]].append(np.c_[points, onset_ms])
    images = [
        RawStimulus(
            name, paths.get(name, folder / "images" / name), stacked(traces[name]), default_split(i)
        )
        for i, name in enumerate(sorted(traces))
    ]
    onsets = "estimated by spacing each trace's mouse samples evenly"
    return SetContents("SALICON 2015", images, _SALICON_MS, onsets, _SALICON_SIGMA_PX)


def read_codecharts(folder: Path) -> SetContents:
    """Where people were looking when an image vanished, after three viewing times.

    Points come from `fix_maps/`, as the axis order of `fix_coords/` is not documented.
    """
    paths = image_files(folder.glob("raw_img/*"))
    splits = {path.stem: default_split(index) for index, path in enumerate(paths)}
    if (folder / "splits.json").exists():
        with _published_json(folder / "splits.json") as folds:
            held_out = {Path(name).stem for name in folds[max(folds, key=int)]}
        splits = {stem: "val" if stem in held_out else "train" for stem in splits}
    maps = {
        (ms, path.stem): path
        for ms in _CODECHARTS_MS
        for path in image_files(folder.glob(f"fix_maps/{ms}/*"))
    }
    images = []
    for path in paths:
        viewings = []
        for ms in _CODECHARTS_MS:
            marked = maps.get((ms, path.stem), folder / "fix_maps" / str(ms) / f"{path.stem}.png")
            shape = image_shape(marked)
            values = read_map(marked, shape)
            places = (np.argwhere(values > values.max() / 2) + 0.5) * image_shape(path) / shape
            viewings.append(np.c_[places[:, ::-1], np.full(len(places), ms - 1)])
        images.append(RawStimulus(path.name, path, stacked(viewings), splits[path.stem]))
    onsets = "unknown; each point is dated to the last millisecond of its viewing"
    return SetContents(
        "CodeCharts1k", images, _CODECHARTS_MS[-1], onsets, edges_ms=(0, *_CODECHARTS_MS)
    )


class NusViewing(NamedTuple):
    """One observer's fixations on one image, in pixels from its top left corner."""

    image: str
    observer: int
    x: np.ndarray
    y: np.ndarray
    onset_ms: np.ndarray
    duration_ms: np.ndarray


def is_osie(cells: list[Any]) -> bool:
    """OSIE and Scene share a layout. OSIE's fixations name their images; Scene's go by order."""
    return isinstance(cells[0], dict)


def nus_viewings(folder: Path, cells: list[Any]) -> Iterator[NusViewing]:
    """Parse OSIE or Scene. `cells` are those of the variable `fixations`, column by column."""
    if is_osie(cells):
        for cell in cells:
            for observer, subject in enumerate(cell["subjects"], 1):
                x, y, duration_ms = (
                    np.ravel(subject[f"fix_{key}"]).astype(float) for key in ("x", "y", "duration")
                )
                times_ms = onsets_from_durations_ms(duration_ms, NUS_MS), duration_ms
                yield NusViewing(
                    cell["img"], observer, x - ONE_BASED_PX, y - ONE_BASED_PX, *times_ms
                )
        return
    paths = image_files(folder.glob("stimuli/*"))
    if len(paths) * _SCENE_OBSERVERS != len(cells):
        raise InputError(
            f"{folder / 'stimuli'} has {len(paths)} images, but fixations for "
            f"{len(cells) // _SCENE_OBSERVERS}, matched by order. Restore the folder as published."
        )
    for index, rows in enumerate(cells):
        y, x, onset_s, duration_s = rows.astype(float).T if rows.size else np.empty((4, 0))
        observer, image = divmod(index, len(paths))
        yield NusViewing(paths[image].name, observer + 1, x, y, 1e3 * onset_s, 1e3 * duration_s)


def read_nus(folder: Path) -> SetContents:
    path, by_image = folder / "eye" / "fixations.mat", defaultdict(list)
    variables = load_matlab(path)
    with _as_published(path):
        read = _osie if is_osie(cells := variables["fixations"]) else _scene
        for viewing in nus_viewings(folder, cells):
            # Estimated onsets may run past the viewing's end.
            onset_ms = viewing.onset_ms.clip(max=NUS_MS if read is _osie else np.inf)
            by_image[viewing.image].append(np.c_[viewing.x, viewing.y, onset_ms])
    return read(folder, {name: stacked(viewings) for name, viewings in by_image.items()})


def _osie(folder: Path, fixations: dict[str, np.ndarray]) -> SetContents:
    splits = {name: default_split(index) for index, name in enumerate(sorted(fixations))}
    if (folder / "split.json").exists():
        with _published_json(folder / "split.json") as lists:
            named = [(name, split) for split in SPLITS for name in lists.get(split, [])]
        splits = dict(named)
        if len(splits) < len(named) or not splits.keys() <= fixations.keys():
            raise InputError(f"{folder / 'split.json'} repeats an image or names an unknown one.")
    images = [
        RawStimulus(name, folder / "stimuli" / name, fixations[name], split)
        for name, split in sorted(splits.items())
    ]
    return SetContents("OSIE", images, NUS_MS, FROM_DURATIONS, _OSIE_SIGMA_PX)


def _scene(folder: Path, fixations: dict[str, np.ndarray]) -> SetContents:
    images = []
    for name, rows in fixations.items():
        path = folder / "stimuli" / name
        split = {"0": "test", "5": "val"}.get(path.stem[-1], "train")
        images.append(RawStimulus(path.name, path, rows, split))
    return SetContents("Scene", images, NUS_MS, "measured")


@contextmanager
def _published_json(path: Path) -> Iterator[Any]:
    """Yield a file's content; the block may assume the published structure."""
    with _as_published(path):
        yield json.loads(path.read_bytes())


@contextmanager
def _as_published(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, missing or not in the published format ({error!r:.120}). "
            "Fetch it again."
        ) from error
