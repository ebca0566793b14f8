"""A study with drawn videos and simulated observers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.files import result_folder
from salfuse._utils.long_form import long_table
from salfuse._utils.wording import some
from salfuse._utils.workers import Task, Workers
from salfuse.api.maps import clip_maps
from salfuse.api.study import make_study
from salfuse.demo.observers import (
    CATEGORIES,
    Observer,
    check_shifts,
    sample_gaze,
    shifted,
    true_weights,
    with_toy,
)
from salfuse.demo.scenes import HEIGHT, RATE_HZ, WIDTH, make_scene, toy_box
from salfuse.io.movie import write_movie
from salfuse.io.tables import write_table
from salfuse.maps.catalogue import PAPER
from salfuse.study.dataset import Clip

_WIDTH_DEG = 36
_TOY, _NAMED_AT = "toy", (0.56, 0.64)
"""The toy is named between these shares of a clip's length."""
_TOY_TABLES = 'areas = "areas.csv"\nevents = "events.csv"\n'
_STUDY = f"""\
# A synthetic study: the videos are drawn, and the gaze is sampled from true_weights.csv.
clips = "clips.csv"
gaze = "gaze.csv"
observers = "observers.csv"
{{toy_tables}}
[display]
video_width_deg = {_WIDTH_DEG}
"""


@dataclass(frozen=True, eq=False)
class SyntheticStudy:
    """What `synthetic_study` returns.

    Attributes
    ----------
    path : Path
        The study file.
    true_weights : pandas.DataFrame
        `group, clip, category, frame, time_ms, feature, weight`; NaN where a map is absent.
    """

    path: Path
    true_weights: pd.DataFrame = field(repr=False)


@checked
def synthetic_study(
    folder: str | Path,
    *,
    clips: int = 8,
    observers: int = 24,
    seconds: float = 3.0,
    seed: int = 0,
    groups: Mapping[str, Mapping[str, float]] | None = None,
    effect_ms: tuple[float, float] = (0, np.inf),
    turn_ms: Mapping[str, float] | None = None,
    cache: str | Path | None = None,
) -> SyntheticStudy:
    """Write a study whose gaze is sampled from its own five maps with known weights.

    Its observers fixate, differ in their liking for faces, lose gaze and are miscalibrated, about
    as adults in a laboratory are. The true weights are those of the population that they come from.

    Parameters
    ----------
    folder : str or Path
        Where the study file, its tables and its videos go.
    clips : int
        They alternate between the categories `faces` and `objects`.
    observers : int
        They are dealt to the groups in turn. Their column in `observers.csv` is `group`.
    seconds : float
        The length of each clip, from 0.2 to 600.
    seed : int
    groups : dict, optional
        For each group, what is added to its true weights:
        `{"control": {}, "patient": {"face": -0.2}}`.
    effect_ms : pair of float
        When the groups' differences start and end, in milliseconds from a clip's start.
    turn_ms : dict, optional
        Adds a toy to the clips with faces, as an area, and an event that names it. For each group,
        how many milliseconds later gaze turns to it: `{"control": 300, "patient": 600}`.
    cache : str or Path, optional
        The folder of cached maps.

    Returns
    -------
    SyntheticStudy
        With the `path` of the study file, and the `true_weights`.

    Examples
    --------
    >>> generated = synthetic_study("study", clips=1, observers=4, seconds=0.2)
    >>> generated.path.name, len(generated.true_weights)
    ('study.toml', 25)
    """
    groups = groups or {"all": {}}
    if clips < 1 or observers < len(groups) or not 0.2 <= seconds <= 600 or seed < 0:
        raise InputError(
            "A synthetic study needs a clip or more, an observer for each group, 0.2 to 600 "
            "seconds and a seed of 0 or more."
        )
    for shifts in groups.values():
        check_shifts(shifts)
    if turn_ms and (set(turn_ms) != set(groups) or not np.isfinite([*turn_ms.values()]).all()):
        raise InputError(f"turn_ms cannot be {dict(turn_ms)}. Give a time for {some(groups)}.")
    frames = round(seconds * RATE_HZ)
    people = pd.DataFrame(
        {
            "observer": [f"sim{number + 1:02}" for number in range(observers)],
            "group": np.resize(list(groups), observers),
        }
    )
    with result_folder(Path(folder), "synthetic") as staging:
        tables = _write_videos(staging, clips, frames, seed, has_toy=bool(turn_ms))
        write_table(tables.pop("faces"), staging / "faces.csv")
        turns_ms = turn_ms or dict.fromkeys(groups, 0)
        looking = {name: _Looking(groups[name], effect_ms, turns_ms[name]) for name in groups}
        gaze, truth = _simulate(staging, tables, people, looking, seed, cache)
        tables |= {"observers": people, "gaze": gaze, "true_weights": truth}
        for name, each in tables.items():
            write_table(each, staging / f"{name}.csv")
        text = _STUDY.format(toy_tables=_TOY_TABLES if turn_ms else "")
        (staging / "study.toml").write_text(text, encoding="utf-8")
    return SyntheticStudy(Path(folder) / "study.toml", truth)


class _Looking(NamedTuple):
    """How one group differs."""

    shifts: Mapping[str, float]
    effect_ms: tuple[float, float]
    turn_ms: float

    def weights(self, clip: Clip, present: np.ndarray, named_ms: float | None) -> np.ndarray:
        usual = true_weights(clip.category, clip.times_ms, present[:, : len(PAPER)])
        during = (clip.times_ms >= self.effect_ms[0]) & (clip.times_ms < self.effect_ms[1])
        weights = np.where(during[:, None], shifted(usual, self.shifts), usual)
        if named_ms is None:
            return weights
        return with_toy(weights, clip.times_ms - named_ms - self.turn_ms)


def _write_videos(
    folder: Path, clips: int, frames: int, seed: int, has_toy: bool
) -> dict[str, pd.DataFrame]:
    """Return the tables of clips and faces and, with a toy, of areas and events."""
    (folder / "videos").mkdir()
    rows, boxes, toys, namings = [], [], [], []
    for index in range(clips):
        number, kind = divmod(index, len(CATEGORIES))
        category, rng = CATEGORIES[kind], np.random.default_rng([seed, 0, index])
        name, faces = f"{category}-{number + 1}", 2 - number % 2 if category == "faces" else 0
        scene = make_scene(frames, faces, pans=not faces and number % 2 == 0, rng=rng)
        if has_toy and faces:
            scene = replace(scene, toy=(box := toy_box(rng)))
            toys.append((_TOY, name, *box))
            named_ms = round(rng.uniform(*_NAMED_AT) * frames) * 1000 // RATE_HZ
            namings.append((name, "named", named_ms, _TOY))
        elif has_toy:
            toys.append((_TOY, name, *[np.nan] * 4))
        video = f"videos/{name}.mp4"
        write_movie(folder / video, scene.frames(), rate=RATE_HZ, crf=14)
        rows.append({"clip": name, "category": category, "video": video, "faces": "faces.csv"})
        boxes += [(name, frame, *box) for frame, own in enumerate(scene.faces) for box in own]
    sides = ["x", "y", "width", "height"]
    tables = {"clips": pd.DataFrame(rows)}
    tables["faces"] = pd.DataFrame(boxes, columns=["clip", "frame", *sides]).round(1)
    if has_toy:
        tables["areas"] = pd.DataFrame(toys, columns=["name", "clip", *sides])
        tables["events"] = pd.DataFrame(namings, columns=["clip", "event", "time_ms", "target"])
    return tables


def _simulate(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    people: pd.DataFrame,
    groups: Mapping[str, _Looking],
    seed: int,
    cache: str | Path | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the gaze and the true weights."""
    clips = tables["clips"]
    named_ms = tables["events"].set_index("clip")["time_ms"].to_dict() if "events" in tables else {}
    located = clips.assign(**{k: [str(folder / v) for v in clips[k]] for k in ("video", "faces")})
    # Maps do not depend on gaze, but a study cannot be without any.
    glance = clips[["clip"]].assign(observer="none", frame=0, x=WIDTH / 2, y=HEIGHT / 2)
    study = make_study(located, glance, video_width_deg=_WIDTH_DEG, areas=tables.get("areas", ()))

    observers = {
        name: Observer.drawn(np.random.default_rng([seed, 2, index]))
        for index, name in enumerate(people["observer"])
    }

    def watch(index: int, clip: Clip) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        rng, named = (
            np.random.default_rng([seed, 1, index]),
            clip_maps(study, clip.name, cache=cache),
        )
        features = [*PAPER, _TOY] if clip.name in named_ms else list(PAPER)
        maps = np.stack([named[feature] for feature in features], axis=1)
        present, found = maps.max(axis=(2, 3)) > 0, []
        for group, looking in groups.items():
            weights = looking.weights(clip, present, named_ms.get(clip.name))
            names = people["observer"][people["group"] == group].tolist()
            points = np.array([sample_gaze(clip, maps, weights, observers[n], rng) for n in names])
            known = np.where(present, weights, np.nan)
            truth = _truth_table(clip, group, features, known)
            found.append((_gaze_table(clip, names, points), truth))
        return found

    tasks = [Task(clip.name, partial(watch, index, clip)) for index, clip in enumerate(study.clips)]
    gaze, truth = zip(*chain(*Workers(jobs=1).run("Simulating gaze", tasks)), strict=True)
    return pd.concat(gaze, ignore_index=True), pd.concat(truth, ignore_index=True)


def _gaze_table(clip: Clip, observers: list[str], points: np.ndarray) -> pd.DataFrame:
    x, y = np.moveaxis((points * (WIDTH, HEIGHT)).round(2), -1, 0)
    axes = {"observer": observers, "clip": [clip.name]}
    return long_table({**axes, "frame": np.arange(clip.frames)}, x=x, y=y)


def _truth_table(clip: Clip, group: str, features: list[str], weights: np.ndarray) -> pd.DataFrame:
    axes = {"group": [group], "clip": [clip.name], "category": [clip.category]}
    table = long_table(
        {**axes, "frame": np.arange(clip.frames), "feature": features}, weight=weights
    )
    table.insert(4, "time_ms", clip.times_ms.repeat(len(features)))
    return table
