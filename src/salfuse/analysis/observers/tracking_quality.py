"""How well each observer was tracked, and whether that differs between the groups compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from salfuse._utils.wording import natural_order
from salfuse.analysis.groups.design import Term
from salfuse.analysis.groups.term_tests import TermTests
from salfuse.analysis.observers.observations import Observations
from salfuse.analysis.observers.study_gaze import ClipSums, Matched, StudyGaze
from salfuse.quality.spatial_error import squared_dispersions, squared_jitters, squared_offsets
from salfuse.stats.clusters import p_values
from salfuse.stats.linear_model import Sums


def viewing_quality(observations: Observations, groups: np.ndarray | None = None) -> pd.DataFrame:
    """Return a row for each viewing. Degrees are still squared, which is how they average."""
    gaze = observations.gaze
    study, rows = gaze.study, gaze.viewings.index
    random = np.random.default_rng(study.settings.analysis.seed)
    groups = np.zeros(len(rows), int) if groups is None else groups
    squares = np.full((3, len(rows)), np.nan)
    for track in gaze.tracks.values():
        frame, column = np.nonzero(np.isfinite(track.points))
        if len(frame):
            own, viewing = np.unique(column, return_inverse=True)
            seen = (frame, viewing, track.points[frame, column])
            squares[:, track.viewings[own]] = [
                squared_offsets(*seen, random),
                squared_jitters(*seen),
                squared_dispersions(*seen, groups[track.viewings[column]]),
            ]
    measured = dict(zip(("offset_deg", "jitter_deg", "dispersion_deg"), squares, strict=True))
    table = study.quality.loc[rows, ["data_loss", "off_frame"]]
    return table.assign(
        **measured, error_deg=observations.variances_deg2, lag_ms=observations.lags_ms
    )


def observer_quality(quality: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Average `viewing_quality` over the viewings that share their `labels`."""
    means = (
        labels.join(quality.drop(columns="dispersion_deg")).groupby(list(labels), sort=False).mean()
    )
    return by_observer(means.apply(lambda own: _unsquared(str(own.name), own)).reset_index())


def by_observer(table: pd.DataFrame) -> pd.DataFrame:
    """Sort rows by name, which also keeps pseudonyms from following the real names."""
    names = sorted(table["observer"].unique(), key=natural_order)
    order = np.argsort(pd.Index(names).get_indexer(table["observer"]), kind="stable")
    return table.take(order).reset_index(drop=True)


def group_quality(
    gaze: StudyGaze,
    quality: pd.DataFrame,
    matched: Matched,
    terms: Sequence[Term],
    permutations: int,
) -> pd.DataFrame:
    """Return `measure, group, value, p, term`, adjusted and tested as the scores are."""
    done = {"added_error_deg": matched.errors.added, "advanced_ms": matched.lags_ms}
    rows = []
    for measure, values in quality.assign(**done).items():
        clips = [_as_scores(name, t.viewings, values.to_numpy()) for name, t in gaze.tracks.items()]
        for term in (term for term in terms if term.levels):
            tests = TermTests(term, clips, 1, permutations, gaze.study.settings.analysis.seed)
            p = np.nan
            if measure not in done and values.notna().any():
                p = p_values(max(each.statistic for each in tests.overall), tests.null_z)
            for group, contrast in term.levels.items():
                value = _unsquared(str(measure), tests.level(contrast, whole=True).value[0, 0])
                rows.append((measure, group, value, p, term.name))
    return pd.DataFrame(rows, columns=["measure", "group", "value", "p", "term"])


def _as_scores(name: str, viewings: np.ndarray, values: np.ndarray) -> ClipSums:
    own = values[viewings].reshape(-1, 1, 1, 1)
    counts = np.isfinite(own[..., 0]).astype(np.float32)
    means = Sums(counts.sum(axis=0, keepdims=True), np.nansum(own, axis=0, keepdims=True))
    centred = np.nan_to_num(own - means.totals / np.maximum(means.counts, 1))
    return ClipSums(name, viewings, Sums(counts, centred), means)


def _unsquared(measure: str, values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(values, 0)) if measure.endswith("_deg") else values
