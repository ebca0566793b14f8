"""Print the speed tables of docs/performance.md. Run it on an idle machine.

    python benchmarks/speed.py STUDY [--quick]

STUDY is the HEVC set's study file. `--quick` leaves out the work that needs torch.
"""

import argparse
import os
import sys
import tempfile
from itertools import chain, islice
from pathlib import Path
from unittest.mock import patch

from peers import compare_with_peers
from timing import SALFUSE, Cost, decode_floor_s, header, measure, row

import salfuse
from salfuse.features.video.decoding import read_frames
from salfuse.io.movie import write_movie

PREDICTED_S = 60


def _report(work: str, cost: Cost, reference: str, reference_s: float, target: object = "") -> None:
    ratio = f"{cost.seconds / reference_s:.2f} x {reference}"
    row(work, f"{cost.seconds:.2f}", ratio, target, f"{cost.peak_gb:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    study = salfuse.read_study(arguments.study)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def command(verb: str, cache: str, *more: object) -> Cost:
            options = ("--out", folder / "out", "--cache", folder / cache)
            return measure(*SALFUSE, verb, *more, *options)

        # The first use after an installation compiles the solvers, once.
        measure(*SALFUSE, "demo", "--out", folder / "demo")
        # The floor and the main job take turns, as a shared machine's speed drifts.
        floors, cold, cached = [], [], []
        for cache in "abc":
            floors.append(decode_floor_s(clip.video.path for clip in study.clips))
            cold.append(command("run", cache, arguments.study))
            cached.append(command("run", cache, arguments.study))
        floor_s = sorted(floors)[1]
        header("Work", "Seconds", "Ratio", "Target", "GB, largest process")
        row("Decoding only, on all cores: the floor", f"{floor_s:.2f}", "", "", "")
        _report("`run`, empty cache", sorted(cold)[1], "floor", floor_s, 1.6)
        _report("`run`, maps cached", sorted(cached)[1], "floor", floor_s, 0.35)
        call = "import salfuse, sys; salfuse.run(sys.argv[1], cache=sys.argv[2]).scores"
        api = measure(sys.executable, "-c", call, arguments.study, folder / "a")
        _report("`salfuse.run` without files, maps cached", api, "floor", floor_s)
        compared = command("compare", "a", arguments.study, "--by", "half")
        _report("`compare --by half`, maps cached", compared, "floor", floor_s, 1)
        for verb, target in [("check", 1), ("measure", ""), ("power", ""), ("view", "")]:
            cost = command(verb, "a", arguments.study)
            _report(f"`{verb}`, maps cached", cost, "floor", floor_s, target)
        call = "import salfuse, sys; salfuse.read_results(sys.argv[1])"
        opened = measure(sys.executable, "-c", call, folder / "out")
        _report("`salfuse.read_results`", opened, "floor", floor_s)
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "compiled")):
            first = command("run", "first", arguments.study)
        _report("`run`, the first after an installation", first, "floor", floor_s)
        for features, target in [("light", ""), ("extended", 6), ("social", "")][
            : 1 if arguments.quick else 3
        ]:
            cost = command("run", features, arguments.study, "--features", features)
            _report(f"`run --features {features}`, empty cache", cost, "floor", floor_s, target)

        wide = [c for c in study.clips if c.width >= 1280 and c.width * 9 == c.height * 16]
        frames = (read_frames(clip.video, range(150), (720, 1280)) for clip in wide)
        write_movie(folder / "720p.mp4", islice(chain(*frames), 30 * PREDICTED_S), rate=30)
        faces = ("--face-model", study.settings.faces.model) if study.settings.faces.model else ()
        cases = [("light", "", ""), ("extended", "", ""), ("extended", "--overlay", 0.5)]
        for model, overlay, target in cases[: 1 if arguments.quick else 3]:
            options = ["--model", model, *overlay.split()]
            cost = command("predict", f"p{model}{overlay}", folder / "720p.mp4", *options, *faces)
            work = f"`predict {' '.join(options)}`, {PREDICTED_S} s of 720p at 30 Hz"
            _report(work, cost, "real time", PREDICTED_S, target)

    numpy_s = min(measure(sys.executable, "-c", "import numpy").seconds for _ in range(10))
    _report(
        "`--help`",
        min(measure(*SALFUSE, "--help") for _ in range(10)),
        "`import numpy`",
        numpy_s,
        3,
    )
    compare_with_peers(arguments.study)


if __name__ == "__main__":
    main()
