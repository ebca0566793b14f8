"""Write the tutorial's folder: the demo's study, with its gaze as Tobii Pro Lab exports it."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import salfuse
from salfuse.demo.scenes import RATE_HZ, WIDTH
from salfuse.demo.tour import STUDY

SCREEN_PX = (1920, 1080)
SAMPLE_MS, TRIAL_MS = 8, 7000
MISCALIBRATED, OFFSET_PX = "P07", 220


def export(observer: str, gaze: pd.DataFrame) -> pd.DataFrame:
    """Return one observer's samples, on a screen that the videos fill."""
    samples = gaze.merge(pd.DataFrame({"ms": range(0, 1000 // RATE_HZ, SAMPLE_MS)}), how="cross")
    trial = pd.factorize(samples["clip"])[0]
    time_ms = trial * TRIAL_MS + samples["frame"] * (1000 // RATE_HZ) + samples["ms"]
    scale = SCREEN_PX[0] / WIDTH
    offset = OFFSET_PX if observer == MISCALIBRATED else 0
    validity = np.where(samples["x"].isna(), "Invalid", "Valid")
    return pd.DataFrame(
        {
            "Recording timestamp [ms]": time_ms,
            "Participant name": observer,
            "Recording resolution width [px]": SCREEN_PX[0],
            "Recording resolution height [px]": SCREEN_PX[1],
            "Gaze point X [DACS px]": (samples["x"] * scale + offset).round(),
            "Gaze point Y [DACS px]": (samples["y"] * scale).round(),
            "Validity left": validity,
            "Validity right": validity,
            "Presented Stimulus name": samples["clip"],
        }
    )


def main(folder: Path) -> None:
    (folder / "exports").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as temporary:
        made = salfuse.synthetic_study(temporary, **STUDY).path.parent
        shutil.copytree(made / "videos", folder / "videos")
        for name in ("faces", "areas", "events"):
            shutil.copy(made / f"{name}.csv", folder)
        people, gaze = (pd.read_csv(made / f"{name}.csv") for name in ("observers", "gaze"))
    for table in (people, gaze):
        table["observer"] = table["observer"].str.replace("sim", "P")
    people["age"] = np.random.default_rng(0).integers(18, 60, len(people))
    people.to_csv(folder / "observers.csv", index=False)
    for observer, own in gaze.groupby("observer"):
        export(observer, own).to_csv(folder / "exports" / f"{observer}.tsv", sep="\t", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
