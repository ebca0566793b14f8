"""How much of everyone's gaze falls inside faces and areas, frame by frame."""

import numpy as np
import pandas as pd

from salfuse.features.outlines import Outlines
from salfuse.stats.means import finite_mean, ratio
from salfuse.study.areas.read import study_areas
from salfuse.study.dataset import Dataset, Gaze

SHARES = ["dwell", "showing", "cover"]
"""The share of all gaze inside, of frames with an outline, and of the picture inside."""
_COVER_CELLS = (12, 16)


def frame_shares(layers: list[tuple[Outlines, np.ndarray]], gaze: Gaze) -> np.ndarray:
    """Return (frames, `SHARES`), NaN where there is no gaze. `layers` are `Stack.outlines`."""
    (outlines, sets), *holes = layers
    inside = outlines.inside(sets[gaze.frame], gaze.x, gaze.y)
    cover = outlines.covered(_COVER_CELLS)[sets]
    for hole, own in holes:
        inside &= ~hole.inside(own[gaze.frame], gaze.x, gaze.y)
        cover = np.maximum(cover - hole.covered(_COVER_CELLS)[own], 0)
    points = np.bincount(gaze.frame, minlength=len(sets))
    dwell = ratio(np.bincount(gaze.frame, inside, len(sets)), points)
    shares = np.column_stack([dwell, outlines.showing[sets], cover.mean(axis=(1, 2))])
    return np.where(points[:, None] > 0, shares, np.nan)


def areas_table(study: Dataset) -> pd.DataFrame:
    """Return `feature`, `clip` and `SHARES` for the areas of a study, without any video."""
    rows = []
    for name, by_clip in study_areas(study).items():
        for clip in study.clips:
            frames = np.arange(clip.frames)
            shares = frame_shares(
                [(by_clip[clip.name].outlines(frames), frames)], study.gaze[clip.name]
            )
            rows.append((name, clip.name, *finite_mean(shares)))
    return pd.DataFrame(rows, columns=["feature", "clip", *SHARES])


def while_showing(table: pd.DataFrame) -> pd.DataFrame:
    """Make `dwell` a share of the gaze while the area shows, where it is still one of all gaze."""
    if "share_of_all_gaze" in table:
        return table
    return table.assign(dwell=table["dwell"] / table["showing"], share_of_all_gaze=table["dwell"])


def mean_dwell(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Average over clips, and count the `clips` that have the area."""
    table = table.assign(dwell=while_showing(table)["share_of_all_gaze"])
    groups = table.assign(clips=table["showing"] > 0).groupby(by, sort=False)
    means = groups[[name for name in (*SHARES, "weight") if name in table]].mean()
    return while_showing(means).assign(clips=groups["clips"].sum()).reset_index()
