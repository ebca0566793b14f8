"""Each observer's own weights, for analyses by age or severity."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from fusion.subsamples import pooled_weights
from salfuse.analysis.clock import Clock
from salfuse.analysis.tables import PERIODS, long_table
from salfuse.comparison.grouping import Grouping
from salfuse.comparison.products import Frames
from salfuse.dataset import Dataset
from salfuse.wording import natural_order


def observer_table(
    study: Dataset, features: tuple[str, ...], grouping: Grouping, products: list[Frames]
) -> pd.DataFrame:
    """Fit all of an observer's points in a category and period at once: one point is too few."""
    analysis, maps, keys = (
        study.settings.analysis,
        len(features) - 1,
        ["observer", "group", "category"],
    )
    owners, labels = pd.MultiIndex.from_frame(grouping.viewings[keys]).factorize()
    owner_of = np.zeros(len(study.viewings), int)
    owner_of[grouping.viewings.index] = owners
    fits = 2 * len(labels)
    gram, cross = np.zeros((fits, maps * maps)), np.zeros((fits, maps))
    points = np.zeros((fits, maps + 1))
    for clip, own in zip(study.clips, products, strict=True):
        late = Clock(clip, own.opens_shot, analysis).middles_ms(slice(None)) >= analysis.early_ms
        frame = np.arange(clip.frames).repeat(own.counts)
        fit = 2 * owner_of[own.viewings] + late[frame]
        seen = csr_array((np.ones(len(fit)), (fit, frame)), shape=(fits, clip.frames))
        gram += seen @ own.gram.reshape(clip.frames, -1)
        points += seen @ own.exists
        cross += np.column_stack([np.bincount(fit, each, fits) for each in own.products.T])
    gram, cross, points = map(_with_whole_period, (gram, cross, points))
    fitted = pooled_weights(gram.reshape(-1, maps, maps), cross, analysis.lasso)
    weights = np.where(points > 0, fitted, np.nan)
    axes = {"owner": np.arange(len(labels)), "period": PERIODS, "feature": features}
    table = long_table(axes, weight=weights, points=points.astype(int))
    who = labels.to_frame(index=False, name=keys).take(table.pop("owner")).reset_index(drop=True)
    who["group"] = who["group"].map(dict(enumerate(grouping.names)))
    rank = {name: i for i, name in enumerate(sorted(set(who["observer"]), key=natural_order))}
    return who.join(table).sort_values(
        "observer", key=lambda names: names.map(rank), kind="stable", ignore_index=True
    )


def _with_whole_period(sums: np.ndarray) -> np.ndarray:
    """Follow each pair of rows, early and late, by its sum."""
    pairs = sums.reshape(-1, 2, sums.shape[1])
    return np.concatenate([pairs, pairs.sum(axis=1, keepdims=True)], 1).reshape(-1, sums.shape[1])
