"""A study with drawn videos and simulated observers, and the demo that runs on one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.files import result_folder
from salfuse._utils.long_form import long_table
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.weights.results import Results
from salfuse.api.maps import clip_maps
from salfuse.api.run import run
from salfuse.api.view import view
from salfuse.demo.observers import (
    CATEGORIES,
    Observer,
    check_shifts,
    sample_gaze,
    shifted,
    true_weights,
)
from salfuse.demo.scenes import HEIGHT, RATE_HZ, WIDTH, make_scene
from salfuse.io.movie import write_movie
from salfuse.io.tables import write_table
from salfuse.maps.catalogue import PAPER
from salfuse.report.cautions import SYNTHETIC
from salfuse.report.run import FILES, write_run
from salfuse.study.dataset import Clip
from salfuse.study.read import make_study, read_study

_WIDTH_DEG = 36
_STUDY = f"""\
# A synthetic study: the videos are drawn, and the gaze is sampled from true_weights.csv.
clips = "clips.csv"
gaze = "gaze.csv"
observers = "observers.csv"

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
    frames = round(seconds * RATE_HZ)
    people = pd.DataFrame(
        {
            "observer": [f"sim{number + 1:02}" for number in range(observers)],
            "group": np.resize(list(groups), observers),
        }
    )
    with result_folder(Path(folder), "synthetic") as staging:
        table, faces = _write_videos(staging, clips, frames, seed)
        write_table(faces, staging / "faces.csv")
        gaze, truth = _simulate(staging, table, people, groups, effect_ms, seed, cache)
        tables = {"clips": table, "observers": people, "gaze": gaze, "true_weights": truth}
        for name, each in tables.items():
            write_table(each, staging / f"{name}.csv")
        (staging / "study.toml").write_text(_STUDY, encoding="utf-8")
    return SyntheticStudy(Path(folder) / "study.toml", truth)


@checked
def run_demo(
    out: str | Path = "salfuse-demo", *, cache: str | Path | None = None, jobs: int | None = None
) -> Results:
    """Generate a study in `out/study`; write its results, their recovery and a viewer to `out`.

    Parameters
    ----------
    out : str or Path
        The folder to write in.
    cache, jobs
        As in `run`.

    Returns
    -------
    Results

    Examples
    --------
    >>> import salfuse
    >>> salfuse.run_demo("demo", jobs=1)
    <Results of 16 clips: ...>
    """
    workers = Workers(jobs)
    with result_folder(Path(out), "demo", FILES) as folder:
        generated = synthetic_study(Path(out) / "study", clips=16, cache=cache)
        study = read_study(generated.path)
        study = replace(study, notes=(SYNTHETIC, *study.notes))
        results = run(study, cache=cache, jobs=jobs)
        write_run(results, folder, workers, generated.true_weights)
    view(study, out, cache=cache, jobs=jobs)
    return results


def _write_videos(
    folder: Path, clips: int, frames: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the clips table and the faces' boxes."""
    (folder / "videos").mkdir()
    rows, boxes = [], []
    for index in range(clips):
        number, kind = divmod(index, len(CATEGORIES))
        category = CATEGORIES[kind]
        name, faces = f"{category}-{number + 1}", 2 - number % 2 if category == "faces" else 0
        pans = not faces and number % 2 == 0
        scene = make_scene(frames, faces, pans, np.random.default_rng([seed, 0, index]))
        video = f"videos/{name}.mp4"
        write_movie(folder / video, scene.frames(), rate=RATE_HZ, crf=14)
        rows.append({"clip": name, "category": category, "video": video, "faces": "faces.csv"})
        boxes += [(name, frame, *box) for frame, own in enumerate(scene.faces) for box in own]
    columns = ["clip", "frame", "x", "y", "width", "height"]
    return pd.DataFrame(rows), pd.DataFrame(boxes, columns=columns).round(1)


def _simulate(
    folder: Path,
    clips: pd.DataFrame,
    people: pd.DataFrame,
    groups: Mapping[str, Mapping[str, float]],
    effect_ms: tuple[float, float],
    seed: int,
    cache: str | Path | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the gaze and the true weights."""
    located = clips.assign(**{k: [str(folder / v) for v in clips[k]] for k in ("video", "faces")})
    # Maps do not depend on gaze, but a study cannot be without any.
    glance = clips[["clip"]].assign(observer="none", frame=0, x=WIDTH / 2, y=HEIGHT / 2)
    study = make_study(located, glance, video_width_deg=_WIDTH_DEG)

    observers = {
        name: Observer.drawn(np.random.default_rng([seed, 2, index]))
        for index, name in enumerate(people["observer"])
    }

    def watch(index: int, clip: Clip) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        rng, named = (
            np.random.default_rng([seed, 1, index]),
            clip_maps(study, clip.name, cache=cache),
        )
        maps = np.stack([named[feature] for feature in PAPER], axis=1)
        present, tables = maps.max(axis=(2, 3)) > 0, []
        usual = true_weights(clip.category, clip.times_ms, present)
        during = (clip.times_ms >= effect_ms[0]) & (clip.times_ms < effect_ms[1])
        for group, shifts in groups.items():
            weights = np.where(during[:, None], shifted(usual, shifts), usual)
            names = people["observer"][people["group"] == group].tolist()
            points = np.array([sample_gaze(clip, maps, weights, observers[n], rng) for n in names])
            known = np.where(present, weights, np.nan)
            tables.append((_gaze_table(clip, names, points), _truth_table(clip, group, known)))
        return tables

    tasks = [Task(clip.name, partial(watch, index, clip)) for index, clip in enumerate(study.clips)]
    gaze, truth = zip(*chain(*Workers(jobs=1).run("Simulating gaze", tasks)), strict=True)
    return pd.concat(gaze, ignore_index=True), pd.concat(truth, ignore_index=True)


def _gaze_table(clip: Clip, observers: list[str], points: np.ndarray) -> pd.DataFrame:
    x, y = np.moveaxis((points * (WIDTH, HEIGHT)).round(2), -1, 0)
    axes = {"observer": observers, "clip": [clip.name]}
    return long_table({**axes, "frame": np.arange(clip.frames)}, x=x, y=y)


def _truth_table(clip: Clip, group: str, weights: np.ndarray) -> pd.DataFrame:
    axes = {"group": [group], "clip": [clip.name], "category": [clip.category]}
    table = long_table({**axes, "frame": np.arange(clip.frames), "feature": PAPER}, weight=weights)
    table.insert(4, "time_ms", clip.times_ms.repeat(len(PAPER)))
    return table
