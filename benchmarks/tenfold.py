"""Print the time of each job on real data, by command and by API, and at ten times the size.

    python benchmarks/tenfold.py STUDY SCENE [JOB...]

STUDY is the HEVC set's study file, with its gaze in a table. Its larger form shows every clip ten
times under other names. Its maps are cached. SCENE is the folder of the Scene set, of which 50 and
500 stills are run with an empty cache.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import SALFUSE, Cost, header, measure, row

import salfuse
from salfuse.io.tables import write_table

JOBS = ("run", "social", "measure", "power", "view", "draw", "read_results", "stills")
_UNTIL_THE_LINK = """
import subprocess, sys
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as editor:
    next(line for line in editor.stdout if "http://" in line)
    editor.terminate()
"""


def _repeated(study_file: Path, times: int, folder: Path) -> Path:
    study = salfuse.read_study(study_file)
    clips = pd.DataFrame(
        [(c.name, c.video.path.absolute(), c.category, c.scene) for c in study.clips],
        columns=["clip", "video", "category", "scene"],
    )
    for name, table in {
        "clips": clips,
        "gaze": pd.read_csv(study_file.parent / "fixations.csv"),
    }.items():
        named = [column for column in ("clip", "scene") if column in table]
        copies = [table.assign(**(table[named] + f"-{copy}")) for copy in range(times)]
        write_table(pd.concat(copies), folder / f"{name}.csv")
    text = 'clips = "clips.csv"\ngaze = "gaze.csv"\n[display]\nvideo_width_deg = 40\n'
    if model := study.settings.faces.model:
        text += f"[faces]\nmodel = '{model}'\n"
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder / "study.toml"


def _stills(scene: Path, count: int, folder: Path, study_file: Path) -> Path:
    images = sorted((scene / "stimuli").absolute().iterdir())[:count]
    clips = {"clip": [image.stem for image in images], "video": images, "duration_ms": 3000}
    write_table(pd.DataFrame(clips), folder / "stills.csv")
    settings = study_file.read_text(encoding="utf-8").split("\n", 2)[2]
    text = f"clips = 'stills.csv'\ngaze = '{scene.absolute()}/eye/fixations.mat'\n{settings}"
    (folder / "stills.toml").write_text(text + "[recording]\nignore = '*'\n", encoding="utf-8")
    return folder / "stills.toml"


def _costs(job: str, study: Path, folder: Path, cache: Path) -> tuple[Cost | None, Cost]:
    """Return the cost by command, and by API in a new script, which writes only a viewer."""
    out = folder / ("out" if job in ("run", "measure", "view", "read_results") else job)
    if job == "read_results":
        return None, measure(
            sys.executable, "-c", f"import salfuse; salfuse.read_results({str(out)!r})"
        )
    if job == "draw":
        command = (*SALFUSE, "draw", study, "--no-browser", "--cache", cache)
        call = f"import salfuse; salfuse.draw({str(study)!r}, browser=False).close()"
        return (
            measure(sys.executable, "-c", _UNTIL_THE_LINK, *command),
            measure(sys.executable, "-c", call),
        )
    verb = "run" if job in ("social", "stills") else job
    options = {"features": "social"} if job == "social" else {}
    flags = [f"--{name}={value}" for name, value in options.items()]
    caches = [folder / name for name in "ab"] if job == "stills" else [cache, cache]
    options |= {"cache": str(caches[1])} | ({"out": str(out)} if job == "view" else {})
    return (
        measure(*SALFUSE, verb, study, "--out", out, "--cache", caches[0], *flags),
        measure(
            sys.executable, "-c", f"import salfuse; salfuse.{verb}({str(study)!r}, **{options})"
        ),
    )


def main() -> None:
    study_file, scene, *jobs = Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]
    cache = salfuse.Cache().folder
    with tempfile.TemporaryDirectory() as temporary:
        folders = {times: Path(temporary, str(times)) for times in (1, 10)}
        studies = {times: _repeated(study_file, times, folders[times]) for times in folders}
        first = Path(temporary, "first")
        for features in ["paper", *(["social"] if "social" in (jobs or JOBS) else [])]:
            for study in studies.values():  # they share maps, but each caches its own alignment
                measure(*SALFUSE, "run", study, "--out", first, "--features", features)
        header("Job", "Command", "API", "Command, tenfold", "API, tenfold")
        for job in jobs or JOBS:
            costs = []
            for times, folder in folders.items():
                study = studies[times]
                if job == "stills":
                    study = _stills(scene, 50 * times, folder, study)
                costs += _costs(job, study, folder, cache)
            row(job, *(f"{c.seconds:.1f} s, {c.peak_gb:.2f} GB" if c else "" for c in costs))


if __name__ == "__main__":
    main()
