"""The table of a run's scatter, and of what an offset that all observers share would change."""

import numpy as np
import pandas as pd

from salfuse.analysis.weights.cross_validation import Fitted
from salfuse.analysis.weights.sampled_frames import SHIFTS_DOWN_DEG
from salfuse.maps.catalogue import FACE_PARTS
from salfuse.stats.intervals import half_width
from salfuse.stats.means import finite_mean

MOVED_DEG = 0.5


def calibration_table(fitted: Fitted) -> pd.DataFrame:
    """Return `quantity, value, low, high`, with 95% jackknife intervals.

    With `eyes` and `mouth`, it has EM's weight for each, also with all gaze moved up and down. And
    `offset_down_deg` is how far below its targets the gaze lies that is not on a face.
    """
    settings = fitted.settings
    rows = {"scatter_deg": _jackknifed(settings.scatter_deg, settings.jackknife_scatter_deg)}
    by_clip = {
        clip: shifted
        for clip, chunks in fitted.chunk_fits.items()
        if (shifted := [chunk.sampled.shifted for chunk in chunks if chunk.sampled.shifted])
    }
    if by_clip:
        weights = np.mean(
            [
                finite_mean(fitted.shares(clip, "em")) + np.mean([s.weights for s in shifted], 0)
                for clip, shifted in by_clip.items()
            ],
            axis=0,
        ).clip(0, 1)
        for part in FACE_PARTS:
            by_shift = dict(
                zip(SHIFTS_DOWN_DEG, weights[:, fitted.plan.features.index(part)], strict=True)
            )
            for suffix, shift in (("", 0), ("_moved_up", -MOVED_DEG), ("_moved_down", MOVED_DEG)):
                rows[part + suffix] = by_shift[shift], np.nan, np.nan
        sums = np.vstack([s.log_likelihoods for each in by_clip.values() for s in each])
        total = sums.sum(axis=(0, 1))
        # What is on the screen can mimic an offset, so stretches of video are left out too.
        replicates = ([_offset_deg(total - part) for part in sums.sum(axis)] for axis in (0, 1))
        rows["offset_down_deg"] = _jackknifed(_offset_deg(total), *map(np.array, replicates))
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="quantity"), ["value", "low", "high"])
    return table.reset_index()


def _offset_deg(log_likelihoods: np.ndarray) -> float:
    """The opposite of the best shift, by a parabola. NaN if that has no peak among those tried."""
    curvature, slope, _ = np.polyfit(SHIFTS_DOWN_DEG, log_likelihoods, 2)
    has_peak = curvature < -1e-6 and abs(slope) <= -2 * curvature * SHIFTS_DOWN_DEG.max()
    return float(slope / (2 * curvature)) if has_peak else np.nan


def _jackknifed(value: float, *replicates: np.ndarray) -> tuple[float, float, float]:
    """Add the variances of one jackknife, or of several over different things."""
    variance = np.sum([(len(each) - 1) * each.var() for each in replicates])
    margin = float(half_width(variance, min(map(len, replicates)) - 1))
    return value, value - margin, value + margin
