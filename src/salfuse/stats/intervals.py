"""95% bands: an estimate plus or minus t times its standard error."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from salfuse.stats.means import add_ragged, pool, ratio

LEVEL = 0.95
_NEIGHBOURS = 25


def half_width(variance: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    """Return half the width of the band; NaN where there is no degree of freedom."""
    enough = np.where(np.greater(df, 0), df, np.nan)
    return stdtrit(enough, (1 + LEVEL) / 2) * np.sqrt(variance)


def over_samples(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of (samples, ...), in which NaN is missing, and its band's half width."""
    mean, sem, n = pool(list(values[:, None]))
    return mean[0], half_width(sem[0] ** 2, n[0] - 1)


def steadied(variance: np.ndarray) -> np.ndarray:
    """Raise (bins, ...) to the mean of the bins around, for estimates that rest on few frames.

    A map that nobody happens to look at gets weight 0 in every resample, which is no certainty.
    """
    known = np.stack([np.nan_to_num(variance), np.isfinite(variance)], axis=1)
    before = np.concatenate([np.zeros_like(known[:1]), known.cumsum(axis=0)])
    edges = np.clip(np.add.outer([-_NEIGHBOURS, _NEIGHBOURS + 1], range(len(known))), 0, len(known))
    around = before[edges[1]] - before[edges[0]]
    return np.maximum(variance, ratio(around[:, 0], around[:, 1]))


def crossed_half_width(
    curves: Sequence[np.ndarray], replicates: Sequence[np.ndarray], scenes: Sequence[str]
) -> np.ndarray:
    """Return the half width of the band of the curves' mean, with scenes and observers sampled.

    A clip has a curve (bins, maps) and `replicates` (bins, panels, maps), each without one panel of
    observers. The spread between scenes already holds the observers' noise, except what all scenes
    have in common because the same people saw them. That part is the jackknife's variance less
    what differs between scenes. Degrees of freedom follow Satterthwaite.

    With a single scene the band is over observers only. With more, it is NaN where one is left.
    """
    mean, _, clips = pool(curves)
    panels = replicates[0].shape[1]
    shifts = [np.nan_to_num(curve - curve.mean(axis=1, keepdims=True)) for curve in replicates]
    common = np.nan_to_num(ratio(add_ragged(shifts), clips[:, None]))
    over_observers = (panels - 1) / panels * (common**2).sum(axis=1)
    members: dict[str, list[int]] = {}
    for clip, scene in enumerate(scenes):
        members.setdefault(scene, []).append(clip)
    if len(members) == 1:
        return half_width(steadied(np.where(clips > 0, over_observers, np.nan)), panels - 1)

    present, between, unshared = np.zeros((3, *mean.shape))
    for of_scene in members.values():
        count = add_ragged([np.isfinite(curves[clip]) for clip in of_scene])
        bins = slice(len(count))
        total = add_ragged([np.nan_to_num(curves[clip]) for clip in of_scene])
        shift = add_ragged([shifts[clip] for clip in of_scene]) - count[:, None] * common[bins]
        present[bins] += count > 0
        between[bins] += (total - count * mean[bins]) ** 2
        unshared[bins] += (panels - 1) / panels * (shift**2).sum(axis=1)
    scale = ratio(present, (present - 1) * clips**2)
    between, shared = scale * between, np.maximum(over_observers - scale * unshared, 0)
    variance = between + shared
    denominator = ratio(between**2, present - 1) + shared**2 / max(panels - 1, 1)
    df = np.where(denominator > 0, ratio(variance**2, denominator), present - 1)
    return half_width(variance, df)
