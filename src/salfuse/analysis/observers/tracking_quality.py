"""How well each observer was tracked: its tables, and the correction that `measure` makes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from salfuse._utils.wording import natural_order
from salfuse.analysis.observers.measure import ChunkGaze
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.quality.lag import observer_lags
from salfuse.quality.matching import ErrorCorrection, observer_errors
from salfuse.quality.spatial_error import squared_dispersions, squared_jitters, squared_offsets


@dataclass(frozen=True, eq=False)
class ObserverTracking:
    gaze: StudyGaze
    owners: np.ndarray
    """(viewings,): those with one number share an estimate of their tracking."""

    @cached_property
    def lags_ms(self) -> np.ndarray:
        """(viewings,): how far its observer is behind the median one."""
        points = np.zeros(len(self.owners))
        for clip in self.gaze.clips.values():
            points[clip.viewings] = clip.positions.exists.sum(axis=0)
        return observer_lags(self.gaze.lag_profiles, points, self.owners, self.gaze.most_lag_ms)

    def correction(self, chunk: ChunkGaze) -> ErrorCorrection:
        """Correct each half of the study by itself, or that noise would pass for a trait."""
        halves = [correction.take(chunk.viewings) for correction, _ in self._errors_by_half]
        half = self.gaze.half(chunk.clip, chunk.times_ms)
        return halves[0]._replace(
            probe_deg2=np.array([[h.probe_deg2] for h in halves])[half],
            probed=np.array([h.probed for h in halves])[half],
            excess=np.array([h.excess for h in halves])[half],
        )

    def by_viewing(self, groups: np.ndarray | None = None) -> pd.DataFrame:
        """Return a row for each viewing. Degrees are still squared, which is how they average."""
        gaze, rows = self.gaze, self.gaze.viewings.index
        random = np.random.default_rng(gaze.analysis.seed)
        groups = np.zeros(len(rows), int) if groups is None else groups
        squares = np.full((3, len(rows)), np.nan)
        for clip in gaze.clips.values():
            frame, column = np.nonzero(clip.positions.exists)
            if len(frame):
                present, viewing = np.unique(column, return_inverse=True)
                points = frame, viewing, clip.positions.degrees()[frame, column]
                squares[:, clip.viewings[present]] = [
                    squared_offsets(*points, random),
                    squared_jitters(*points),
                    squared_dispersions(*points, groups[clip.viewings[column]]),
                ]
        return gaze.study.quality.loc[rows, ["data_loss", "off_frame"]].assign(
            **dict(zip(("offset_deg", "jitter_deg", "dispersion_deg"), squares, strict=True)),
            error_deg=np.mean([variances for _, variances in self._errors_by_half], axis=0),
            lag_ms=self.lags_ms,
        )

    @cached_property
    def _errors_by_half(self) -> list[tuple[ErrorCorrection, np.ndarray]]:
        return [observer_errors(self.gaze.sharpness(self.lags_ms, h), self.owners) for h in (0, 1)]


def observer_quality(by_viewing: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Average `ObserverTracking.by_viewing` over the viewings that share their `labels`."""
    table = labels.join(by_viewing.drop(columns="dispersion_deg"))
    means = table.groupby(list(labels), sort=False).mean()
    return by_observer(means.apply(lambda mean: unsquared(str(mean.name), mean)).reset_index())


def unsquared(column: str, values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(values, 0)) if column.endswith("_deg") else values


def by_observer(table: pd.DataFrame) -> pd.DataFrame:
    """Sort rows by name, which also keeps pseudonyms from following the real names."""
    names = sorted(table["observer"].unique(), key=natural_order)
    order = np.argsort(pd.Index(names).get_indexer(table["observer"]), kind="stable")
    return table.take(order).reset_index(drop=True)
