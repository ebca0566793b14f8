"""Print the processor time of the measures of timing, with 60 and with 600 observers.

python benchmarks/when_speed.py
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import SALFUSE, header, measure, row
from when import NAMES, picture_tables

JOBS = [("measure", {"measures": ",".join(NAMES)})]
JOBS += [("compare", {"by": "group", "measure": name}) for name in NAMES]
JOBS += [("power", {"by": "group", "measure": "latency"})]


def write_study(folder: Path, observers: int) -> Path:
    people = pd.DataFrame({"observer": range(observers), "group": ["a", "b"] * (observers // 2)})
    tables = picture_tables(observers) | {"observers": people}
    for name, table in tables.items():
        table.round(1).to_csv(folder / f"{name}.csv", index=False)
    lines = [f'{name} = "{name}.csv"' for name in tables]
    lines += ["[display]", "video_width_deg = 30", "[analysis]", 'clock = "event"']
    (folder / "study.toml").write_text("\n".join([*lines, "before_ms = 600"]), "utf-8")
    return folder / "study.toml"


def main() -> None:
    header("Job", "Command", "API", "Command, tenfold", "API, tenfold")
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as tenfold:
        studies = write_study(Path(usual), 60), write_study(Path(tenfold), 600)
        for job, own in JOBS:
            options, costs = own | {"features": "center", "jobs": 1}, []
            flags = [f"--{name}={value}" for name, value in options.items()]
            for study in studies:
                script = f"import salfuse; salfuse.{job}({str(study)!r}, **{options!r})"
                costs.append(measure(*SALFUSE, job, study, "--out", study.parent / "out", *flags))
                costs.append(measure(sys.executable, "-c", script))
            cells = (f"{cost.seconds * cost.cores:.1f}, {cost.peak_gb:.2f}" for cost in costs)
            row(f"{job} {own.get('measure', '')}", *cells)


if __name__ == "__main__":
    main()
