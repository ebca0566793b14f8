"""Dwell, the share of gaze inside faces and areas: as a measure, and for everyone by frame."""

from dataclasses import replace

import numpy as np
import pandas as pd

from salfuse.analysis.observers.measure import AddedError, ChunkGaze, Measure, MeasureUnit, Scorer
from salfuse.analysis.observers.regions import inside, showing
from salfuse.features.margins import Layer, with_margins
from salfuse.maps.dwell_areas import Area, dwell_areas
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk, Stack
from salfuse.quality.clip_gaze import Positions
from salfuse.stats.means import finite_mean, ratio
from salfuse.study.areas.read import study_areas
from salfuse.study.dataset import Dataset, Gaze
from salfuse.study.settings import AnalysisSettings

SHARES = ["dwell", "showing", "cover"]
"""The share of all gaze inside, of frames with an outline, and of the picture inside."""
_COVER_CELLS = (12, 16)


class Dwell(Measure):
    name, phrase = "dwell", "dwell on {feature}"
    estimator = "count"
    meaning = (
        "Dwell is the share of valid gaze that falls inside an area while it shows, for whatever "
        "reason."
    )
    unit = MeasureUnit(".0%", 100, " percentage points")
    needs = "dwell needs outlines: give the study areas, or include face in the features."
    every_frame = uses_targets = is_attenuated = True
    error_method = (
        "Dwell was then rescaled, in each stretch of video, to the level that the best tracked "
        "group had as recorded."
    )
    first_time = "first_look_ms"
    margins_deg = (0.0, 0.5, 1.0, 2.0)

    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*roles, *plan.areas]))

    def needed_maps(self, chunk: Chunk, plan: Plan) -> Chunk:
        return replace(chunk, extractors={name: chunk.extractors[name] for name in plan.areas})

    def scorer(self, gaze: ChunkGaze, added: AddedError, random: np.random.Generator) -> Scorer:
        known, targets = dwell_areas(Stack(gaze.chunk)), gaze.targets
        roles = [targets.by_time(role, gaze.times_ms) for role in targets.chosen]
        areas = [known[name] for name in gaze.features[len(roles) :]]

        def score(positions: Positions) -> np.ndarray:
            hits = [targets.inside(chosen, positions) for chosen in roles]
            hits += [inside(area, gaze.frames[:, None], positions.x, positions.y) for area in areas]
            on_grid = gaze.cells(positions)[..., None] >= 0
            return np.where(on_grid, np.stack(hits, axis=-1), np.float32(np.nan))

        shows = [*map(targets.showing, roles), *(showing(a)[gaze.frames, None] for a in areas)]
        stacked = np.stack(np.broadcast_arrays(*shows), axis=-1).astype(np.float32)
        return Scorer(score, np.ones((len(stacked), len(shows))), stacked)

    def method(self, analysis: AnalysisSettings) -> str:
        return (
            "Dwell was the share of valid gaze positions inside an area, in the frames that had "
            "the area."
        )


def frame_shares(area: Area, gaze: Gaze) -> np.ndarray:
    """Return (frames, `SHARES`), NaN where there is no gaze."""
    cover, *holes = (outlines.covered(_COVER_CELLS)[sets] for outlines, sets in area)
    for hole in holes:
        cover = np.maximum(cover - hole, 0)
    hits = inside(area, gaze.frame, gaze.x, gaze.y)
    points = np.bincount(gaze.frame, minlength=len(cover))
    dwell = ratio(np.bincount(gaze.frame, hits, len(cover)), points)
    shares = np.column_stack([dwell, showing(area), cover.mean(axis=(1, 2))])
    return np.where(points[:, None] > 0, shares, np.nan)


def areas_table(study: Dataset) -> pd.DataFrame:
    """Return `feature`, `clip` and `SHARES` for the areas of a study, without any video."""
    rows, areas = {}, study_areas(study)
    margins_deg = [study.design.area_margin_deg or 0] * len(areas)
    for clip in study.clips:
        frames = np.arange(clip.frames)
        layers = [Layer(each[clip.name].outlines(frames), frames) for each in areas.values()]
        widened = with_margins(layers, margins_deg, (clip.width_deg, clip.height_deg))
        for name, layer in zip(areas, widened, strict=True):
            rows[name, clip.name] = finite_mean(frame_shares([layer], study.gaze[clip.name]))
    table = [(name, c.name, *rows[name, c.name]) for name in areas for c in study.clips]
    return pd.DataFrame(table, columns=["feature", "clip", *SHARES])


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
