"""Do weights come back as they were planted, on real videos?

    python benchmarks/planted_weights.py DATA [--studies 20] [--sets faces office ...] [--develop]

DATA holds the folders `faces`, `office`, `billiards` and `hevc`. In each study, a share of the
fixations goes to one face or ball, mostly the same one for everybody, and the rest goes anywhere.
In every fourth, some go to motion as well. Faces are those of the sets' own annotations, where they
have any, and not the detector's. `--develop` takes other seeds and other clips.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import salfuse
from salfuse.maps.face_tracks import face_tracks
from salfuse.maps.plan import plan_study, planned_maps
from salfuse.report.findings import beats_chance
from salfuse.study.dataset import Gaze
from salfuse.study.settings import Faces

CLIPS = {
    "faces": (["012"], ["011", "012"]),
    "office": (["office"], ["office"]),
    "billiards": (slice(2, 6), slice(10, 14)),
    "hevc": (["KristenAndSara", "Vidyo3"], ["FourPeople", "Johnny", "Vidyo1"]),
}
"""To develop on, and to report on."""
OBSERVERS, SCATTERS_DEG = (15, 8, 30, 15, 150), (0.3, 0.7, 1.5)
FIXATION_MS, TURN_MS, MOTION = 300, 2000, 0.25


def opened(data: Path, name: str, develop: bool) -> Any:
    study, chosen = salfuse.read_study(data / name / "study.toml"), CLIPS[name][not develop]
    clips = study.clips[chosen] if name == "billiards" else study.clips
    clips = [replace(c, faces=None) for c in clips if name == "billiards" or c.name in chosen]
    settings = study.settings.model_copy(
        update={"faces": Faces(model=data / "../models/yunet.onnx")}
    )
    return replace(study, clips=tuple(clips), settings=settings)


def targets(data: Path, name: str, study: Any) -> pd.DataFrame:
    """Return `clip, frame, x, y, preferred`: the middle of each target in pixels."""
    if name == "hevc":
        plan, tables = plan_study(study), []
        for clip in study.clips:
            tracks = face_tracks(plan.chunks[clip.name], plan.faces[clip.name].detected)
            row, frame = tracks.frames()
            x, y = (tracks.faces[row, :2] * (clip.width, clip.height)).T
            tables.append(pd.DataFrame({"clip": clip.name, "frame": frame, "x": x, "y": y}))
        return pd.concat(tables).assign(preferred=0)
    file = {"faces": "speaking.csv", "office": "reference/faces.csv", "billiards": "balls.csv"}[
        name
    ]
    table = pd.read_csv(data / name / file, dtype={"clip": str})
    middles = {"x": table["x"] + table["width"] / 2, "y": table["y"] + table["height"] / 2}
    about = {"clip": table.get("clip", name), "preferred": table.get("speaking", 0)}
    return table.assign(**middles, **about)


def planted(
    study: Any, known: pd.DataFrame, motion: dict, case: dict, seed: int
) -> tuple[Any, dict]:
    """Return the study with planted gaze, and the shares that went to targets and to motion."""
    random, people, gaze, went = np.random.default_rng(seed), case["observers"], {}, []
    for number, clip in enumerate(study.clips):
        steps = np.diff(clip.times_ms, prepend=0)[:, None] / FIXATION_MS
        fixation = np.cumsum(random.random((clip.frames, people)) < steps, axis=0), range(people)
        draws = random.random((8, fixation[0].max() + 1, people))
        kind, stray, which, x, y, place, *jitter = (each[fixation] for each in draws)
        points, on_target = np.stack([x, y], axis=2), np.zeros((clip.frames, people), bool)
        for frame, rows in known[known["clip"] == clip.name].groupby("frame"):
            if frame < clip.frames:
                xy = rows[["x", "y"]].to_numpy()[np.argsort(rows["x"].to_numpy())]
                preferred = rows["preferred"].to_numpy()[np.argsort(rows["x"].to_numpy())]
                usual = preferred.argmax() if preferred.any() else clip.times_ms[frame] // TURN_MS
                choice = np.where(stray[frame] < case["even"], which[frame] * len(xy), usual)
                on_target[frame] = on = kind[frame] < case["share"]
                points[frame, on] = xy[choice.astype(int)[on] % len(xy)] / (clip.width, clip.height)
        maps = motion[clip.name]
        on_motion = (kind > 1 - case["motion"]) & maps.any(axis=(1, 2))[:, None]
        for frame in np.flatnonzero(on_motion.any(axis=1)):
            on, total = on_motion[frame], maps[frame].ravel().cumsum()
            cells = np.unravel_index(
                np.searchsorted(total, place[frame, on] * total[-1]), maps.shape[1:]
            )
            points[frame, on] = (points[frame, on] + np.transpose(cells[::-1])) / maps.shape[:0:-1]
        error = np.sqrt(-2 * np.log(jitter[0])) * np.exp(2j * np.pi * jitter[1]) * case["scatter"]
        error = np.stack([error.real / clip.width_deg, error.imag / clip.height_deg], axis=2)
        points += error * (on_target | on_motion)[..., None]
        frame, observer = np.nonzero(((points > 0) & (points < 0.9999)).all(axis=2))
        numbers = frame.astype(np.int32), (number * people + observer).astype(np.int32)
        gaze[clip.name] = Gaze(*numbers, *points[frame, observer].astype(np.float32).T)
        went.append([on_target[frame, observer].mean(), on_motion[frame, observer].mean()])
    rows = [(f"p{i}", clip.name, "1") for clip in study.clips for i in range(people)]
    viewings = pd.DataFrame(rows, columns=["observer", "clip", "viewing"])
    quality = viewings.assign(data_loss=0.0, off_frame=0.0, dropped="")
    truth = dict(zip(("target", "dynamic"), np.mean(went, axis=0), strict=True))
    return replace(study, gaze=gaze, viewings=viewings, quality=quality), truth


def judged(study: Any, truth: dict, targets: list[str]) -> dict[str, float]:
    features = ["static", "dynamic", "center", *targets]
    results = salfuse.run(study, features=features, jobs=1)
    weights = results.weights.fillna({"weight": 0}).groupby(["method", "clip", "feature"])["weight"]
    by_method = weights.mean().groupby(["method", "feature"]).mean().unstack()
    own = salfuse.measure(study, measures="weight", features=features, jobs=1).observations
    by_method.loc["measure"] = own.query("period == 'all'").groupby("feature")["value"].mean()
    idle = ["static", "center", *([] if truth["dynamic"] else ["dynamic"])]
    claims = results.overall[results.overall["feature"].isin(idle)].to_dict("records")
    return {
        **(by_method[targets].sum(axis=1) - truth["target"]),
        "idle": by_method[idle].sum(axis=1).max(),
        "motion_error": by_method["dynamic"]["em"] - truth["dynamic"]
        if truth["dynamic"]
        else np.nan,
        "excess": max(row["weight"] - row["chance"] for row in claims if row["chance"] >= 0),
        "claimed": any(map(beats_chance, claims)),
        "fitted_deg": results.source.scatter_deg,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--studies", type=int, default=20)
    parser.add_argument("--sets", nargs="+", choices=list(CLIPS), default=list(CLIPS))
    parser.add_argument("--develop", action="store_true")
    options, rows = parser.parse_args(), []
    logging.disable(logging.WARNING)
    for name in options.sets:
        study = opened(options.data, name, options.develop)
        known, plan = targets(options.data, name, study), plan_study(study, "dynamic")
        motion = {
            c.name: planned_maps(plan, c.name, range(c.frames))["dynamic"] for c in study.clips
        }
        names = ["ball_a", "ball_b"] if name == "billiards" else ["face"]
        for number in range(options.studies):
            seed = [0 if options.develop else 2, list(CLIPS).index(name), number]
            random = np.random.default_rng(seed)
            case = {"observers": OBSERVERS[number % 5], "scatter": SCATTERS_DEG[number % 3]}
            case |= {"share": random.uniform(0.3, 0.7), "even": random.choice([0, 0.3, 1])}
            case["motion"] = MOTION * (number % 4 == 3)
            made, truth = planted(study, known, motion, case, random.integers(10**9))
            found = judged(made, truth, names)
            rows.append({"set": name, **case, **found})
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, float_format="%.3f"))
    errors = table[["lasso", "em", "measure"]].abs().max(axis=1)
    groups = table.assign(error=errors, few=table["observers"] < 15).groupby(["few", "set"])
    wanted = {name: ["mean", "max"] for name in ("error", "idle")}
    print(groups.agg(wanted | {"motion_error": "mean", "claimed": ["mean", "size"]}).round(3))


if __name__ == "__main__":
    main()
