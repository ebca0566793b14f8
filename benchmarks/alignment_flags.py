"""How often `check` flags sound gaze, and which errors planted in real gaze it finds.

    python benchmarks/alignment_flags.py STUDY [--singly N]

The study is checked whole, and then N of its clips each alone, without their videos. There, every
eighth observer is given an error. With maps cached, the HEVC set takes about a minute on one core.
"""

import argparse
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

import salfuse
from salfuse._utils.workers import Workers
from salfuse.quality.alignment import measure_alignment, plan_alignment
from salfuse.study.dataset import Dataset

ERRORS = {
    "nothing": (0, 0, 0),
    "3 degrees right": (3, 0, 0),
    "2 degrees up": (0, -2, 0),
    "600 ms late": (0, 0, 600),
    "500 ms early": (0, 0, -500),
}


def planted(study: Dataset, error: str, observers: Collection[str]) -> Dataset:
    right_deg, down_deg, lag_ms = ERRORS[error]
    is_wrong, gaze = study.viewings["observer"].isin(observers).to_numpy(), {}
    for clip in study.clips:
        own = study.gaze[clip.name]
        wrong = is_wrong[own.viewing]
        x, y = (
            own.x + wrong * right_deg / clip.width_deg,
            own.y + wrong * down_deg / clip.height_deg,
        )
        frame = own.frame + wrong * round(lag_ms * clip.frames / clip.duration_ms)
        kept = (frame >= 0) & (frame < clip.frames) & (x < 1) & (y >= 0)
        order = np.argsort(frame, kind="stable")
        gaze[clip.name] = replace(own, frame=frame, x=x, y=y).take(order[kept[order]])
    return replace(study, gaze=gaze)


def verdicts(study: Dataset) -> pd.DataFrame:
    table = measure_alignment(study, plan_alignment(study, None), Workers(1)).table
    return table.assign(flagged=table["shift_flagged"] | table["lag_flagged"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("--singly", type=int, default=16)
    arguments = parser.parse_args()
    study = salfuse.read_study(arguments.study)
    everybody = study.viewings["observer"].unique()
    some, blind = everybody[::8], tuple(replace(clip, video=None) for clip in study.clips)
    for error in ERRORS:
        table = verdicts(planted(study, error, everybody))
        counts = table.groupby("level", sort=False)["flagged"].sum().to_dict()
        best = table.iloc[0][["right_deg", "down_deg", "lag_ms"]].to_dict()
        print(f"All gaze, {error}: flags {counts}, best at {best}")
        # Every second clip from the second: the limits were set on the others.
        singly = [(clip,) for clip in blind[1::2][: arguments.singly]]
        for label, studies in (("all clips", [blind]), ("one clip", singly)):
            if not studies:
                continue
            table = pd.concat(
                verdicts(planted(replace(study, clips=clips), error, some)) for clips in studies
            )
            judged = table["flagged"][table["name"].isin(some) | (error == "nothing")]
            print(f"  Observers, {label}: {judged.sum()} of {len(judged)} flagged")


if __name__ == "__main__":
    main()
