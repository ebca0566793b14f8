"""Data quality by group, and making it equal where it could pass for an effect."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fusion.calibration import squared_dispersions, squared_jitters, squared_offsets
from fusion.clusters import p_values
from fusion.timeline import ratio
from salfuse.comparison.grouping import Grouping
from salfuse.dataset import Dataset, Gaze

ALPHA = 0.05
MATCHED = ("offset_deg", "jitter_deg")
_IN_DEGREES = (*MATCHED, "dispersion_deg")
_NEGLIGIBLE_SIGMAS = 0.3
"""An error this small, added to the blur of the gaze, widens it by about 2%."""
_MOST_FACTOR = 2


def quality_table(study: Dataset, grouping: Grouping) -> pd.DataFrame:
    """Return `measure, group, value, p`; p is the measure's, from the comparison's permutations."""
    by_slot = _by_viewing(study, grouping).groupby(grouping.viewings["slot"]).mean()
    members = grouping.draws.without_resamples().members(np.arange(len(by_slot))).T
    means = ratio(members @ by_slot.fillna(0).to_numpy(), members @ by_slot.notna().to_numpy())
    ranges, tables = np.nan_to_num(np.ptp(means, axis=0)), []
    for index, measure in enumerate(by_slot):
        values = means[:, 0, index]
        values = np.sqrt(np.maximum(values, 0)) if measure in _IN_DEGREES else values
        p = p_values(ranges[0, index], ranges[:, index]) if np.isfinite(values).all() else np.nan
        row = {"measure": measure, "group": grouping.names, "value": values, "p": p}
        tables.append(pd.DataFrame(row))
    return pd.concat(tables, ignore_index=True)


def _by_viewing(study: Dataset, grouping: Grouping) -> pd.DataFrame:
    """Measures in degrees are still squared, which is how they average and add."""
    random, group_of = np.random.default_rng(study.settings.analysis.seed), grouping.by_row("group")
    squares = np.full((len(_IN_DEGREES), len(study.viewings)), np.nan)
    for clip in study.clips:
        if len(gaze := study.gaze[clip.name]):
            rows, viewing = np.unique(gaze.viewing, return_inverse=True)
            seen = (gaze.frame, viewing, gaze.x * clip.width_deg + 1j * gaze.y * clip.height_deg)
            squares[:, rows] = [
                squared_offsets(*seen, random),
                squared_jitters(*seen),
                squared_dispersions(*seen, group_of[gaze.viewing]),
            ]
    measured = dict(zip(_IN_DEGREES, squares, strict=True))
    return study.quality[["data_loss", "off_frame"]].assign(**measured).loc[grouping.viewings.index]


def unequal(quality: pd.DataFrame, study: Dataset, grouping: Grouping) -> list[str]:
    """Return the tracking errors that differ by more than chance, and enough to matter."""
    in_groups = grouping.viewings.groupby("observer")["group"].nunique()
    if grouping.unit == "scene" and (in_groups > 1).mean() > 0.5:
        return []  # The same people saw all groups of clips, so it is their content that differs.
    least = (_NEGLIGIBLE_SIGMAS * study.settings.analysis.sigma_deg) ** 2
    rows = {name: quality[quality["measure"] == name] for name in MATCHED}
    return [
        name
        for name, own in rows.items()
        if own["p"].iloc[0] <= ALPHA and np.ptp(own["value"].to_numpy() ** 2) > least
    ]


def matched(
    study: Dataset, grouping: Grouping, quality: pd.DataFrame, measures: list[str]
) -> Dataset:
    """Add to the better groups' gaze the error that makes it as poor as the worst group's."""
    before = _squares(quality)
    lacking = (before.max(axis=1, keepdims=True) - before) * np.isin(MATCHED, measures)[:, None]
    # Only part of an error is measured, so a trial shows how much has to be added.
    gained = _squares(quality_table(_degraded(study, grouping, lacking), grouping)) - before
    gained -= np.take_along_axis(gained, before.argmax(axis=1, keepdims=True), 1)
    factors = np.clip(lacking / np.maximum(gained, 1e-9), 1 / _MOST_FACTOR, _MOST_FACTOR)
    return _degraded(study, grouping, lacking * factors)


def _squares(quality: pd.DataFrame) -> np.ndarray:
    """Return (`MATCHED`, groups) in square degrees."""
    return np.nan_to_num([quality["value"][quality["measure"] == name] for name in MATCHED]) ** 2


def _degraded(study: Dataset, grouping: Grouping, squares: np.ndarray) -> Dataset:
    random = np.random.default_rng([study.settings.analysis.seed, 1])
    offset_sigmas, jitter_sigmas = np.sqrt(squares / 2)[:, grouping.by_row("group")]
    offsets, gaze = random.normal(0, offset_sigmas, (2, len(offset_sigmas))), {}
    for clip in study.clips:
        own = study.gaze[clip.name]
        jitter = random.normal(0, jitter_sigmas[own.viewing], (2, len(own)))
        moves = (offsets[:, own.viewing] + jitter) / [[clip.width_deg], [clip.height_deg]]
        x, y = (moves + np.array([own.x, own.y])).astype(np.float32)
        on_picture = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        gaze[clip.name] = Gaze(own.frame, own.viewing, x, y).take(on_picture)
    return replace(study, gaze=gaze)
