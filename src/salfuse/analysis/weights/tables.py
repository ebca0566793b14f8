"""The tables of a run, in long form: frames, weights, curves, scores and trust."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.long_form import long_table
from salfuse.analysis.observers.dwell import SHARES, while_showing
from salfuse.analysis.weights.cross_validation import METHODS, Fitted
from salfuse.analysis.weights.frame_fits import FrameFits
from salfuse.analysis.weights.held_out_scores import FrameScores
from salfuse.analysis.weights.scheme_anova import ANOVA_SCENES
from salfuse.analysis.weights.schemes import scheme_names
from salfuse.fusion.frame_metrics import METRICS
from salfuse.fusion.heldout import TIME_BLOCKS
from salfuse.fusion.trajectory import as_shares
from salfuse.stats.binning import Binned
from salfuse.stats.intervals import crossed_half_width, over_samples
from salfuse.stats.means import finite_mean, pool, ratio
from salfuse.study.clock import period_names
from salfuse.study.dataset import Clip
from salfuse.study.settings import AnalysisSettings

_LEAST_BLOCK_MS = 1000
_BAND_BINS = 100_000
"""Bins times maps: the bands of a long study are made a few maps at a time."""


def clips_table(fitted: Fitted) -> pd.DataFrame:
    rows = []
    for clip in fitted.study.clips:
        knowable = clip.video or clip.cuts_ms is not None
        cuts = fitted.fits[clip.name].opens_shot[1:].sum() if knowable else np.nan
        rows.append((clip.name, clip.category, clip.duration_ms, clip.scene, cuts))
    return pd.DataFrame(rows, columns=["clip", "category", "duration_ms", "scene", "cuts"])


def _frame_axes(clip: Clip) -> dict[str, Any]:
    return {"clip": [clip.name], "category": [clip.category], "frame": np.arange(clip.frames)}


def frames_table(fitted: Fitted) -> pd.DataFrame:
    tables = []
    for clip in fitted.study.clips:
        fit = fitted.fits[clip.name]
        axes, clock = _frame_axes(clip), fitted.clocks[clip.name]
        times = {"time_ms": clip.times_ms, "shot_ms": clock.shot_ms}
        if clock.analysis.clock == "event":
            times["event_ms"] = clock.times_ms
        tables.append(long_table(axes, **times, observers=fit.observers, explained=fit.explained))
    return pd.concat(tables, ignore_index=True)


def _chance_weights(scored: FrameScores) -> np.ndarray:
    """Return (frames, `METHODS`, features). The uniform map has no chance level."""
    return np.pad(scored.chance[:, :2], ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)


def independent_means(
    values: Mapping[str, np.ndarray], showing_ms: Mapping[str, float], scenes: Mapping[str, str]
) -> np.ndarray:
    """Reduce clips' (frames, columns), which last so long, to (samples, columns) for a t interval.

    A sample is a scene or, with too few of those, a block of a second or more within one.
    """
    few = len({scenes[name] for name in values}) < ANOVA_SCENES
    samples: dict[tuple[str, int], list[np.ndarray]] = {}
    for name, own in values.items():
        blocks = int(np.clip(showing_ms[name] // _LEAST_BLOCK_MS, 1, TIME_BLOCKS)) if few else 1
        for block, frames in enumerate(np.array_split(own, blocks)):
            samples.setdefault((scenes[name], block), []).append(finite_mean(frames))
    return np.array([finite_mean(np.array(each)) for each in samples.values()])


def weights_table(fitted: Fitted) -> pd.DataFrame:
    tables = []
    for clip in fitted.study.clips:
        fit, features = fitted.fits[clip.name], fitted.plan.features
        table = long_table(
            _frame_axes(clip) | {"method": METHODS, "feature": features},
            weight=np.stack([fit.lasso, fit.em], axis=1),
            coefficient=np.stack([fit.coefficients, np.full_like(fit.em, np.nan)], axis=1),
        )
        table.insert(3, "time_ms", clip.times_ms.repeat(len(METHODS) * len(features)))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def curves_table(
    fitted: Fitted,
    methods: Sequence[str] = METHODS,
    scored: Mapping[str, FrameScores] | None = None,
) -> pd.DataFrame:
    """Return each category's curves, with 95% bands for the fits that have replicates."""
    tables, analysis = [], fitted.study.settings.analysis
    for category, names in fitted.categories.items():
        for method in methods:
            binned = [fitted.clocks[n].binned(getattr(fitted.fits[n], method)) for n in names]
            axes = {"category": [category], "method": [method], "feature": fitted.plan.features}
            table = mean_curves(axes, binned, analysis)
            if method in METHODS:
                margin = _half_width(fitted, names, method, _shares(binned)).T.ravel()
                table["low"] = np.maximum(table["mean"] - margin, 0)
                table["high"] = np.minimum(table["mean"] + margin, 1)
            table["when_present"] = pool([each.means for each in binned]).mean.T.ravel()
            if scored:
                table["chance"] = _chance_curves(fitted, names, method, scored).T.ravel()
            tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _chance_shares(fitted: Fitted, name: str, method: str, scored: FrameScores) -> np.ndarray:
    """Count an absent map as 0, like `as_shares`, unless it shows here and has no chance level."""
    chance = _chance_weights(scored)[:, METHODS.index(method)]
    weights = getattr(fitted.fits[name], method)
    absent = np.isnan(weights) & np.isfinite(weights[:, -1:])
    chance = np.where(np.isnan(weights), np.nan, chance)
    has_level = np.isfinite(chance).any(axis=0) | np.isnan(weights).all(axis=0)
    return np.where(absent & has_level, 0, chance)


def _has_chance(names: list[str], scored: Mapping[str, FrameScores]) -> np.ndarray:
    return np.any([np.isfinite(_chance_weights(scored[n])).any(axis=(0, 1)) for n in names], axis=0)


def _chance_curves(
    fitted: Fitted, names: list[str], method: str, scored: Mapping[str, FrameScores]
) -> np.ndarray:
    binned = [fitted.clocks[n].binned(_chance_shares(fitted, n, method, scored[n])) for n in names]
    return np.where(_has_chance(names, scored), pool([each.means for each in binned]).mean, np.nan)


def mean_curves(
    axes: Mapping[str, Any], binned: Sequence[Binned], analysis: AnalysisSettings
) -> pd.DataFrame:
    """Average clips' weights, bin by bin. In `mean` an absent map counts 0."""
    mean, sem, n = pool(_shares(binned))
    present = pool([ratio(each.spans_ms, each.spans_ms[:, -1:]) for each in binned]).mean
    timed = {**axes, "time_ms": analysis.bin_starts_ms(len(mean))}
    return long_table(timed, mean=mean.T, sem=sem.T, n=n.T, present=present.T)


def _shares(binned: Sequence[Binned]) -> list[np.ndarray]:
    # The uniform map, which is last, is present whenever there are weights at all.
    return [ratio(each.sums, each.spans_ms[:, -1:]) for each in binned]


def _half_width(
    fitted: Fitted, names: list[str], method: str, curves: list[np.ndarray]
) -> np.ndarray:
    def replicates(name: str, maps: slice) -> np.ndarray:
        weights = getattr(fitted.fits[name], f"{method}_replicates")
        # With the uniform map, which tells an absent map from a frame without weights.
        shares = as_shares(np.dstack([weights[..., maps], weights[..., -1]]))[..., :-1]
        means = fitted.clocks[name].binned(shares.reshape(len(shares), -1)).means
        return means.reshape(len(means), *shares.shape[1:])

    scene_of = {clip.name: clip.scene for clip in fitted.study.clips}
    scenes, step = [scene_of[name] for name in names], max(_BAND_BINS // sum(map(len, curves)), 1)
    widths = [
        crossed_half_width(
            [c[:, maps] for c in curves], [replicates(n, maps) for n in names], scenes
        )
        for maps in (slice(first, first + step) for first in range(0, curves[0].shape[1], step))
    ]
    return np.hstack(widths)


def scores_table(fitted: Fitted, scores: Mapping[str, np.ndarray]) -> pd.DataFrame:
    clips, means = fitted.study.clips, []
    for clip in clips:
        masks, own = fitted.clocks[clip.name].periods.values(), scores[clip.name]
        means.append(np.stack([finite_mean(own[rows]) for rows in masks], 1))
    names, periods = [clip.name for clip in clips], period_names(fitted.study.settings.analysis)
    axes = {
        "clip": names,
        "scheme": scheme_names(fitted.plan.features, fitted.plan.own),
        "period": periods,
    }
    table = long_table(axes, **dict(zip(METRICS, np.moveaxis(np.array(means), -1, 0), strict=True)))
    table.insert(1, "category", table["clip"].map({clip.name: clip.category for clip in clips}))
    return table


def dwell_table(fitted: Fitted) -> pd.DataFrame:
    """Return each clip's dwell on faces and areas, beside the Lasso's weight in the same frames."""
    plan, clips, means = fitted.plan, fitted.study.clips, []
    areas = plan.areas
    columns = pd.Index(plan.features).get_indexer(pd.Index(areas))
    for clip in clips:
        fit, own = fitted.fits[clip.name], plan.chunks[clip.name][0].areas
        weights = np.where(columns >= 0, as_shares(fit.lasso)[:, columns], np.nan)
        shares = np.dstack([weights, fit.dwell[:, [own.index(name) for name in areas]]])
        periods = fitted.clocks[clip.name].periods.values()
        means.append(
            [finite_mean(shares[rows & np.isfinite(fit.lasso[:, -1])]) for rows in periods]
        )
    periods_named = period_names(fitted.study.settings.analysis)
    axes = {"clip": [clip.name for clip in clips], "period": periods_named, "feature": areas}
    values = np.moveaxis(np.array(means), -1, 0)
    table = while_showing(long_table(axes, **dict(zip(["weight", *SHARES], values, strict=True))))
    table.insert(1, "category", table["clip"].map({clip.name: clip.category for clip in clips}))
    return table.astype(dict.fromkeys(["clip", "category", "period", "feature"], "str")).assign(
        method="lasso"
    )


def dwell_curves_table(
    fitted: Fitted, on_targets: Mapping[str, Mapping[str, np.ndarray]]
) -> pd.DataFrame:
    """Return each category's dwell over time, as a mean over the clips in which an area shows.

    `on_targets` is the `target_dwell`.
    """
    areas = [name for name in fitted.plan.areas if name not in on_targets]
    analysis, curves = fitted.study.settings.analysis, {}
    for name, fit in fitted.fits.items():
        order = [fitted.plan.chunks[name][0].areas.index(area) for area in areas]
        dwell, showing, _ = np.moveaxis(fit.dwell[:, order], -1, 0)
        named = (by_clip[name] for by_clip in on_targets.values())
        dwell = np.column_stack([*named, np.where(showing > 0, dwell, np.nan)])
        dwell[np.isnan(fit.lasso[:, -1])] = np.nan
        curves[name] = fitted.clocks[name].binned(dwell).means
    tables = []
    for category, names in fitted.categories.items():
        mean, sem, n = pool([curves[name] for name in names])
        axes = {"category": [category], "feature": pd.Index([*on_targets, *areas], dtype="str")}
        timed = {**axes, "time_ms": analysis.bin_starts_ms(len(mean))}
        tables.append(long_table(timed, mean=mean.T, sem=sem.T, n=n.T))
    return pd.concat(tables, ignore_index=True)


def score_curves_table(fitted: Fitted, scores: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return NSS and KLD over time for each category, and for all clips under the category ""."""
    schemes, analysis = (
        scheme_names(fitted.plan.features, fitted.plan.own),
        fitted.study.settings.analysis,
    )
    curves = {
        name: fitted.clocks[name].binned(own[..., :2].reshape(len(own), -1)).means
        for name, own in scores.items()
    }
    tables = []
    for category, names in {"": list(scores), **fitted.categories}.items():
        mean, sem, n = pool([curves[name] for name in names])
        axes = {"category": [category], "scheme": schemes, "metric": METRICS[:2]}
        timed = {**axes, "time_ms": analysis.bin_starts_ms(len(mean))}
        tables.append(long_table(timed, mean=mean.T, sem=sem.T, n=n.T))
    return pd.concat(tables, ignore_index=True)


def trust_table(fitted: Fitted, scored: Mapping[str, FrameScores]) -> pd.DataFrame:
    tables = [
        _trust(fitted, category, names, scored) for category, names in fitted.categories.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _trust(
    fitted: Fitted, category: str, names: list[str], scored: Mapping[str, FrameScores]
) -> pd.DataFrame:
    fits, maps = [fitted.fits[name] for name in names], fitted.plan.features[:-1]
    exists = np.concatenate([np.isfinite(fit.lasso) for fit in fits]).sum(axis=0)
    chosen = np.concatenate([np.abs(fit.coefficients[:, :-1]) > 0 for fit in fits]).sum(axis=0)
    together = np.concatenate([fit.together for fit in fits]).sum(axis=0)
    correlation = np.concatenate([fit.correlation for fit in fits]).sum(axis=0)
    others = np.where(np.eye(len(maps)), np.nan, ratio(correlation, together))
    closest = np.nan_to_num(np.abs(others), nan=-1).argmax(axis=1)
    nearness = others[np.arange(len(maps)), closest]
    lost = finite_mean(np.array([finite_mean(scored[name].losses) for name in names]))
    lost[exists[:-1] == 0] = np.nan
    useless = np.concatenate(
        [
            np.where(np.isnan(fit.lasso[:, :-1]), np.nan, scored[name].chance[:, 2])
            for name, fit in zip(names, fits, strict=True)
        ],
        dtype=float,
    )
    table = pd.DataFrame(
        {
            "selected": ratio(chosen, exists[:-1]),
            "selected_if_useless": finite_mean(useless),
            "confounding": _confounding(fits),
            "closest": np.where(np.isnan(nearness), "", np.array(maps)[closest]),
            "closest_correlation": nearness,
            "nss_lost": lost[:, 0],
            "ig_lost": lost[:, 1],
        }
    )
    # The uniform map is in every fit and correlates with nothing, so it has only this much.
    present = ratio(exists, exists[-1])
    labels = {"category": category, "feature": fitted.plan.features, "present": present}
    return (
        pd.DataFrame(labels)
        .join(table)
        .fillna({"closest": ""})
        .assign(**_against_chance(fitted, names, scored))
    )


def overall_table(fitted: Fitted, scored: Mapping[str, FrameScores]) -> pd.DataFrame:
    """Return the Lasso's weights against chance, over the clips of all categories."""
    columns = _against_chance(fitted, list(scored), scored)
    confounding = np.append(_confounding(list(fitted.fits.values())), np.nan)
    return pd.DataFrame({"feature": fitted.plan.features, **columns, "confounding": confounding})


def _confounding(fits: list[FrameFits]) -> np.ndarray:
    """Return (maps,): the mean share of each map's variance that the others explain."""
    frames = np.concatenate([fit.together for fit in fits]).sum(axis=0).diagonal()
    return ratio(np.concatenate([fit.confounding for fit in fits]).sum(axis=0), frames)


def _against_chance(
    fitted: Fitted, names: list[str], scored: Mapping[str, FrameScores]
) -> dict[str, Any]:
    weights = {name: fitted.shares(name, "lasso") for name in names}
    chances = {name: _chance_shares(fitted, name, "lasso", scored[name]) for name in names}
    weight, chance = (
        finite_mean(np.array([finite_mean(own) for own in each.values()]))
        for each in (weights, chances)
    )
    clips = fitted.study.clips
    excess = independent_means(
        {name: weights[name] - chances[name] for name in names},
        {clip.name: clip.duration_ms for clip in clips},
        {clip.name: clip.scene for clip in clips},
    )
    chance, margin = np.where(_has_chance(names, scored), chance, np.nan), over_samples(excess)[1]
    low, high = weight - chance - margin, weight - chance + margin
    return {
        "weight": weight,
        "chance": chance,
        "excess_low": low,
        "excess_high": high,
        "method": "lasso",
    }
