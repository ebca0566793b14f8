"""Print the speed tables of docs/performance.md. Run it on an idle machine.

    python benchmarks/speed.py STUDY [--parts PART...] [--beside PYTHON]

STUDY is the HEVC set's study file. PYTHON is that of another installation, such as the last
release, whose runs then take turns with these.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from itertools import chain, islice, product
from pathlib import Path
from subprocess import check_output
from unittest.mock import patch

import numpy as np
from peers import compare_with_peers
from timing import SALFUSE, Cost, decode_floor_s, header, measure, row

import salfuse
from salfuse.features.video.decoding import read_frames
from salfuse.io.movie import write_movie

PREDICTED_S, ROUNDS = 60, 3
TARGETS = {
    "paper": {"empty cache": 2.1, "maps cached": 0.5},
    "light": {"empty cache": 3.2},
    "social": {"empty cache": 4},
    "conversation": {"empty cache": 3},
    "extended": {"empty cache": 6},
}


class Bench:
    def __init__(self, study_file: Path, folder: Path) -> None:
        self.study_file, self.study, self.folder = (
            study_file,
            salfuse.read_study(study_file),
            folder,
        )

    def floor_s(self) -> float:
        return decode_floor_s(clip.video.path for clip in self.study.clips)

    def command(self, verb: str, cache: str, *more: object, program: tuple = SALFUSE) -> Cost:
        out, cached = (self.folder / f"{kind}-{cache}" for kind in ("out", "cache"))
        return measure(*program, verb, *more, "--out", out, "--cache", cached)

    def sets(self, beside: str | None) -> None:
        """A shared machine's speed drifts, so every round takes its own floor."""
        programs = [SALFUSE, *([(beside, *SALFUSE[1:])] if beside else [])]
        known = "from salfuse.maps.catalogue import SETS; print(*SETS)"
        sets = [check_output([each[0], "-c", known], text=True).split() for each in programs]
        for at, program in enumerate(programs):  # the first use compiles the solvers, once
            measure(*program, "demo", "--out", self.folder / f"demo{at}")
        rounds = defaultdict(list)
        for number, features in product(range(ROUNDS), TARGETS):
            floor_s, options = self.floor_s(), (self.study_file, "--features", features)
            for state, target in TARGETS[features].items():
                ours, *others = (
                    self.command("run", f"{features}{at}-{number}", *options, program=program)
                    for at, program in enumerate(programs)
                    if features in sets[at]
                )
                other_s = others[0].seconds if others else np.nan
                rounds[features, state, target].append((floor_s, *ours[:2], other_s))
        header("`run`", "Floor, s", "Seconds", "Ratio", "Range", "Target", "GB", "The other's")
        for (features, state, target), taken in rounds.items():
            floors_s, ours_s, peaks_gb, others_s = np.transpose(taken)
            ratios = ours_s / floors_s
            row(
                f"`{features}`, {state}",
                *(f"{np.median(each):.1f}" for each in (floors_s, ours_s)),
                f"{np.median(ratios):.2f}",
                f"{ratios.min():.2f} to {ratios.max():.2f}",
                target,
                f"{peaks_gb.max():.2f}",
                f"{np.median(others_s / floors_s):.2f}".replace("nan", ""),
            )

    def commands(self) -> None:
        study, floor_s = self.study_file, self.floor_s()
        header("Work", "Seconds", "Ratio", "Target", "GB")
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(self.folder / "compiled")):
            first = self.command("run", "a", study)
        _report("`run`, the first after an installation", first, "floor", floor_s)
        call = "import salfuse, sys; salfuse.run(sys.argv[1], cache=sys.argv[2]).scores"
        api = measure(sys.executable, "-c", call, study, self.folder / "cache-a")
        _report("`salfuse.run` without files", api, "floor", floor_s)
        verbs = {"compare --by half": 1, "check": 1, "measure": "", "power": "", "view": ""}
        for name, target in verbs.items():
            verb, *options = name.split()
            _report(f"`{name}`", self.command(verb, "a", study, *options), "floor", floor_s, target)
        call = "import salfuse, sys; salfuse.read_results(sys.argv[1])"
        opened = measure(sys.executable, "-c", call, self.folder / "out-a")
        _report("`salfuse.read_results`", opened, "floor", floor_s)
        numpy_s = min(measure(sys.executable, "-c", "import numpy").seconds for _ in range(10))
        helped = min(measure(*SALFUSE, "--help") for _ in range(10))
        _report("`--help`", helped, "`import numpy`", numpy_s, 3)

    def predict(self) -> None:
        wide = [c for c in self.study.clips if c.width >= 1280 and c.width * 9 == c.height * 16]
        frames = (read_frames(clip.video, range(150), (720, 1280)) for clip in wide)
        video, detector = self.folder / "720p.mp4", self.study.settings.faces.model
        write_movie(video, islice(chain(*frames), 30 * PREDICTED_S), rate=30)
        faces = ("--face-model", detector) if detector else ()
        header("Work", "Seconds", "Ratio", "Target", "GB")
        for model, target in {"light": "", "extended": "", "extended --overlay": 0.5}.items():
            cost = self.command("predict", f"p{model}", video, "--model", *model.split(), *faces)
            _report(f"`predict --model {model}`", cost, "real time", PREDICTED_S, target)


def _report(work: str, cost: Cost, reference: str, reference_s: float, target: object = "") -> None:
    ratio = f"{cost.seconds / reference_s:.2f} x {reference}"
    row(work, f"{cost.seconds:.2f}", ratio, target, f"{cost.peak_gb:.2f}")


def main() -> None:
    parts = ("sets", "commands", "predict", "peers")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--beside")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.study, Path(folder))
        work = {
            "sets": lambda: bench.sets(options.beside),
            "commands": bench.commands,
            "predict": bench.predict,
            "peers": lambda: compare_with_peers(options.study),
        }
        for part in options.parts:
            work[part]()


if __name__ == "__main__":
    main()
