"""How well each observer was tracked: its tables, and the correction that `measure` makes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from salfuse._utils.wording import natural_order
from salfuse.analysis.observers.measure import ChunkGaze
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.quality.alignment import Alignment
from salfuse.quality.matching import ErrorCorrection, observer_correction
from salfuse.quality.spatial_error import squared_dispersions, squared_jitters

SIGNED = ("offset_right_deg", "offset_down_deg")


@dataclass(frozen=True, eq=False)
class ObserverTracking:
    gaze: StudyGaze
    owners: np.ndarray
    """(viewings,): those with one number share an estimate of their tracking."""

    @cached_property
    def lags_ms(self) -> np.ndarray:
        """(viewings,): how far its observer is behind the median one."""
        return self.gaze.lags_ms(self.owners)

    def correction(self, chunk: ChunkGaze) -> ErrorCorrection:
        """Correct each half of the study by itself, or that noise would pass for a trait."""
        correction, half = (
            self._correction.take(chunk.viewings),
            self.gaze.half(chunk.clip, chunk.times_ms),
        )
        return correction._replace(excess=correction.excess[..., half])

    def by_viewing(self, groups: np.ndarray | None = None) -> pd.DataFrame:
        """Return a row for each viewing. Degrees are still squared, which is how they average."""
        gaze, rows = self.gaze, self.gaze.viewings.index
        groups = np.zeros(len(rows), int) if groups is None else groups
        jitters, dispersions = np.full((2, len(rows)), np.nan)
        for clip in gaze.clips.values():
            points = clip.positions.degrees()
            jitters[clip.viewings] = squared_jitters(points)
            dispersions[clip.viewings] = squared_dispersions(points, groups[clip.viewings])
        offsets, errors = (each[self.owners] for each in gaze.cores(self.owners).estimates())
        return gaze.study.quality.loc[rows, ["data_loss", "off_frame"]].assign(
            offset_deg=np.square(offsets).sum(axis=1),
            offset_right_deg=offsets[:, 0],
            offset_down_deg=offsets[:, 1],
            jitter_deg=jitters,
            dispersion_deg=dispersions,
            error_deg=errors,
            lag_ms=self.lags_ms,
        )

    @cached_property
    def _correction(self) -> ErrorCorrection:
        gaze, cores = self.gaze, self.gaze.cores(self.owners)
        half = np.concatenate(list(map(gaze.half, gaze.clips, cores.ticks_ms)))
        return observer_correction(cores, half)


def with_observer_estimates(alignment: Alignment, gaze: StudyGaze) -> Alignment:
    """Give observers the offsets and lags that `measure` gives: the search only raises flags.

    A flagged error that these do not bear out, as one in only some clips, keeps its size.
    """
    table = alignment.table.copy()
    rows, columns = table.index[table["level"] == "observer"], ["right_deg", "down_deg"]
    if len(rows):
        seen = set(gaze.viewings["clip"])  # a check also takes clips that nobody's gaze fits
        clips = tuple(clip for clip in gaze.study.clips if clip.name in seen)
        gaze = replace(gaze, study=replace(gaze.study, clips=clips))
        numbers = pd.Index(gaze.viewings["observer"].unique()).get_indexer(table["name"][rows])
        offsets = gaze.cores(gaze.observers).offsets.round(2)[numbers]
        apart_deg = np.hypot(*(offsets - table.loc[rows, columns].to_numpy()).T)
        agrees = ~table["shift_flagged"][rows].to_numpy(bool) | (apart_deg < 1)
        table.loc[rows[agrees], columns] = offsets[agrees]
        first_viewings = np.unique(gaze.observers, return_index=True)[1]
        lags_ms = gaze.lags_ms(gaze.observers)[first_viewings[numbers]]
        apart_ms = np.abs(lags_ms - table["lag_ms"][rows].to_numpy())
        agrees = ~table["lag_flagged"][rows].to_numpy(bool) | (apart_ms < 100)
        table.loc[rows[agrees], "lag_ms"] = lags_ms[agrees]
    return alignment._replace(table=table)


def observer_quality(by_viewing: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Average `ObserverTracking.by_viewing` over the viewings that share their `labels`."""
    table = labels.join(by_viewing.drop(columns="dispersion_deg"))
    means = table.groupby(list(labels), sort=False).mean()
    return by_observer(means.apply(lambda mean: unsquared(str(mean.name), mean)).reset_index())


def unsquared(column: str, values: np.ndarray) -> np.ndarray:
    is_squared = column.endswith("_deg") and column not in SIGNED
    return np.sqrt(np.maximum(values, 0)) if is_squared else values


def by_observer(table: pd.DataFrame) -> pd.DataFrame:
    """Sort rows by name, which also keeps pseudonyms from following the real names."""
    names = sorted(table["observer"].unique(), key=natural_order)
    order = np.argsort(pd.Index(names).get_indexer(table["observer"]), kind="stable")
    return table.take(order).reset_index(drop=True)
