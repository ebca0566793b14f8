"""Print how the time and memory of `salfuse run` grow with length, clips and observers.

    python benchmarks/scale.py [CASE...]

The studies are generated, with 320x180 videos at 25 frames a second and an empty cache.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from timing import SALFUSE, header, measure, row

from salfuse.io.movie import write_movie
from salfuse.io.tables import write_table

WIDTH, HEIGHT, RATE = 320, 180, 25
NO_FILES = "import salfuse, sys; salfuse.run(sys.argv[1], cache=sys.argv[2])"


class Case(NamedTuple):
    clips: int
    seconds: int
    observers: int
    sample_hz: int = 25


CASES = {
    "3-minutes": Case(1, 180, 16),
    "30-minutes": Case(1, 1800, 16),
    "30-clips": Case(30, 4, 16),
    "300-clips": Case(300, 4, 16),
    "160-observers": Case(30, 4, 160),
    "clinical": Case(1, 1200, 150, 300),
}


def _frames(count: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    noise = random.integers(0, 255, (HEIGHT // 6, WIDTH // 3, 3), np.uint8)
    world = cv2.resize(noise, (2 * WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    for index in range(count):
        left = round(WIDTH / 2 * (1 + np.sin(index / 90)))
        frame = world[:, left : left + WIDTH].copy()
        centre = (round(160 + 100 * np.sin(index / 23)), round(90 + 50 * np.cos(index / 31)))
        yield cv2.circle(frame, centre, 12, (255, 255, 255), -1)


def write_study(folder: Path, case: Case) -> Path:
    random, names = np.random.default_rng(0), [f"clip{number}" for number in range(case.clips)]
    for name in names:
        write_movie(folder / f"{name}.mp4", _frames(case.seconds * RATE, random), rate=RATE)
    (folder / "faces.csv").write_text("x,y,width,height\n60,40,30,36\n", encoding="utf-8")
    clips = pd.DataFrame({"clip": names, "category": np.resize(list("abc"), case.clips)})
    write_table(clips.assign(video=clips["clip"] + ".mp4", faces="faces.csv"), folder / "clips.csv")
    times_ms = np.arange(case.seconds * case.sample_hz) * 1000 / case.sample_hz
    for observer in range(case.observers):
        looks = random.normal(0.5, 0.15, (case.clips, 4 * case.seconds, 2)).clip(0.02, 0.98)
        x, y = (looks[:, (times_ms // 250).astype(int)] * (WIDTH, HEIGHT)).reshape(-1, 2).round(1).T
        gaze = {"observer": observer, "clip": np.repeat(names, len(times_ms)), "x": x, "y": y}
        table = pd.DataFrame(gaze).assign(time_ms=np.tile(times_ms, case.clips))
        write_table(table, folder / "gaze" / f"{observer}.csv")
    study = 'clips = "clips.csv"\ngaze = "gaze/*.csv"\n[display]\nvideo_width_deg = 40\n'
    (folder / "study.toml").write_text(study, encoding="utf-8")
    return folder / "study.toml"


def _megabytes(path: Path) -> str:
    return f"{sum(file.stat().st_size for file in [path, *path.rglob('*')]) / 1e6:.1f}"


def main() -> None:
    header(
        "Clips",
        "Seconds each",
        "Observers",
        "Gaze Hz",
        "Run, seconds",
        "Cores used",
        "GB, largest process",
        "GB by API, without files",
        "Cache MB",
        "Results MB",
        "Report MB",
    )
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as temporary:
            cache, out = Path(temporary, "cache"), Path(temporary, "out")
            study = write_study(Path(temporary), CASES[name])
            cost = measure(*SALFUSE, "run", study, "--out", out, "--cache", cache)
            sizes = map(_megabytes, (cache, out, out / "report.html"))
            bare = measure(sys.executable, "-c", NO_FILES, study, Path(temporary, "other"))
            memory = (f"{each.peak_gb:.2f}" for each in (cost, bare))
            row(*CASES[name], f"{cost.seconds:.1f}", f"{cost.cores:.1f}", *memory, *sizes)


if __name__ == "__main__":
    main()
