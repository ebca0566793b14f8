"""Print the figures of docs/how-to/follow-an-object.md.

python benchmarks/follow.py objects FOLDER      NAME.mp4, and NAME.npz with the true `masks`
python benchmarks/follow.py length VIDEO        memory, on it played back and forth
python benchmarks/follow.py billiards FOLDER    study.toml, and the true balls.csv

Add --out DIR to keep the tables; those that are there already are only scored.
"""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
import pandas as pd
from timing import SALFUSE, Cost, header, measure, row

import salfuse
from salfuse.features.video.decoding import probe, read_frames
from salfuse.study.areas.read import study_areas
from salfuse.study.read import with_areas

TARGETS = {"overlap": 0.82, "times real time": 2.5, "dwell correlation": 0.98}


def follow(videos: list[Path], seeds: pd.DataFrame, out: Path) -> Cost:
    """Run the command on a study of these videos."""
    clips = pd.DataFrame({"clip": [each.stem for each in videos], "video": videos})
    clips.to_csv(out.with_name("clips.csv"), index=False)
    seeds.to_csv(out.with_name("seeds.csv"), index=False)
    study = out.with_name("study.toml")
    study.write_text('clips = "clips.csv"\ngaze = "none yet"\n', encoding="utf-8")
    return measure(*SALFUSE, "follow", study, out.with_name("seeds.csv"), "--out", out)


def true_masks(video: Path) -> np.ndarray:
    return np.load(video.with_suffix(".npz"))["masks"] > 0


def first_box(video: Path) -> dict[str, object]:
    y, x = np.nonzero(true_masks(video)[0])
    box = {"x": x.min(), "y": y.min(), "width": np.ptp(x) + 1, "height": np.ptp(y) + 1}
    return {"name": "thing", "clip": video.stem, "frame": 0, **box}


def objects(folder: Path, out: Path) -> None:
    videos, table = sorted(folder.glob("*.mp4")), out / "objects.csv"
    if not table.exists():
        cost = follow(videos, pd.DataFrame(map(first_box, videos)), table)
        ratio = cost.seconds / sum(probe(video).duration_ms / 1000 for video in videos)
        header("Times real time", "Target", "Seconds", "Cores busy", "Peak GB")
        row(f"{ratio:.2f}", TARGETS["times real time"], *(f"{cost[i]:.2f}" for i in (0, 2, 1)))
    clips = pd.DataFrame({"clip": [each.stem for each in videos], "video": map(str, videos)})
    gaze = clips[["clip"]].assign(observer="nobody", frame=0, x=400, y=240)
    study = salfuse.make_study(
        clips, gaze, video_width_deg=30, areas=table, picture={"black_bars": "keep"}
    )
    header("Clip", "Overlap", "Frames unsure")
    found = []
    for video in videos:
        masks = true_masks(video)
        outlines = study_areas(study)["thing"][video.stem].outlines(np.arange(len(masks)))
        y, x = (np.indices(masks.shape[1:]) + 0.5) / np.reshape(masks.shape[1:], (2, 1, 1))
        inside = np.array([outlines.inside(np.array(frame), x, y) for frame in range(len(masks))])
        union = (inside | masks).sum(axis=(1, 2))
        found.append(np.where(union, (inside & masks).sum(axis=(1, 2)) / union.clip(1), 1))
        unsure = study.areas.query("clip == @video.stem")["unsure"] == "yes"
        row(video.stem, f"{found[-1].mean():.3f}", unsure.sum())
    row("Mean of clips", f"{np.mean([each.mean() for each in found]):.3f}", "")
    row(f"Mean of frames; target {TARGETS['overlap']}", f"{np.concatenate(found).mean():.3f}", "")


def length(video: Path, out: Path) -> None:
    """The seed is in the middle, so that half of the frames are gone through backwards."""
    source = probe(video)
    frames = list(read_frames(source, range(len(source.times_ms))))
    loop = [*frames, *frames[-2:0:-1]]
    header("Seconds of video", "Peak GB")
    for loops in (2, 12, 24):
        with av.open(out / "looped.mp4", "w") as container:
            stream = container.add_stream(
                "libx264", 24, {"preset": "ultrafast"}, width=source.width, height=source.height
            )
            for frame in islice(cycle(loop), loops * len(loop)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
            container.mux(stream.encode())
        seed = first_box(video) | {"clip": "looped", "frame": loops // 2 * len(loop)}
        cost = follow([out / "looped.mp4"], pd.DataFrame([seed]), out / "looped.csv")
        row(f"{loops * len(loop) / 24:.0f}", f"{cost.peak_gb:.2f}")


def billiards(folder: Path, out: Path) -> None:
    """Each ball's seed is its box in the first frame that shows it whole."""
    study, balls = salfuse.read_study(folder / "study.toml"), pd.read_csv(folder / "balls.csv")
    seeds = balls[balls["x"] + balls["width"] <= study.clips[0].width].groupby(["clip", "name"])
    seeds = seeds.head(1)
    tables = [out / f"{clip.name}.csv" for clip in study.clips]
    for clip, table in zip(study.clips, tables, strict=True):
        if not table.exists():
            salfuse.follow(study, seeds[seeds["clip"] == clip.name], table)
    studies = [with_areas(study, list(map(str, t)), out) for t in ([folder / "balls.csv"], tables)]
    true, followed = (study_areas(each) for each in studies)
    errors, missed, invented = [], 0, 0
    for clip in study.clips:
        for name in true:
            real, found = (middles(each[name][clip.name], clip.frames) for each in (true, followed))
            whole = (real[:, 0] > 38) & (real[:, 0] < clip.width - 38)
            errors.append(np.linalg.norm(real - found, axis=1)[whole])
            missed += np.isnan(found[whole, 0]).sum()
            invented += (np.isnan(real[:, 0]) & ~np.isnan(found[:, 0])).sum()
    header("Balls", "Ever off by a radius", "Median error, px", "Largest", "Missed", "Invented")
    every = np.concatenate(errors)
    off = sum(np.nanmax(each) > 38 for each in errors)
    counts = f"{missed} of {len(every)} frames", f"{invented} frames"
    row(len(errors), off, f"{np.nanmedian(every):.1f}", f"{np.nanmax(every):.1f}", *counts)
    dwell = pd.concat([viewing_dwell(each, list(true)) for each in studies], axis=1).dropna()
    header("Dwell of", "Correlation", "Target", "Mean, true", "Mean, followed")
    for name, values in (
        ("Each viewing and ball", dwell),
        ("Each observer and ball", dwell.groupby(["observer", "feature"]).mean()),
    ):
        means = (f"{each:.4f}" for each in values.mean())
        row(name, f"{values.corr().iloc[0, 1]:.4f}", TARGETS["dwell correlation"], *means)


def middles(areas: object, frames: int) -> np.ndarray:
    """Return (frames, xy), with NaN where the area does not show."""
    shown, boxes = areas.bounding_boxes(np.arange(frames))
    found = np.full((frames, 2), np.nan)
    found[shown] = boxes[:, :2] + boxes[:, 2:] / 2
    return found


def viewing_dwell(study: salfuse.Dataset, names: list[str]) -> pd.Series:
    table = salfuse.measure(study, measures="dwell", features=names, jobs=1).observations
    table = table.query("measure == 'dwell' and period == 'all' and feature in @names")
    return table.set_index(["observer", "clip", "viewing", "feature"])["value"]


def main() -> None:
    parts = {each.__name__: each for each in (objects, length, billiards)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = (given.out or Path(scratch)).absolute()
        out.mkdir(parents=True, exist_ok=True)
        parts[given.part](given.data.absolute(), out)


if __name__ == "__main__":
    main()
