"""The figures of a comparison. Each has a panel for every feature that ever has a value."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from salfuse._utils.errors import InputError
from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.summaries import interest
from salfuse.stats.permutations import ALPHA
from salfuse.viz.chart import AxesLike, draw_chart
from salfuse.viz.colours import INK, PALETTE, SOFT
from salfuse.viz.curves import chosen, map_label
from salfuse.viz.drawings import LEAST_CLIPS, Chart, Curve, Panel, rebinned
from salfuse.viz.style import save_figure
from salfuse.viz.timing import Forest, draw_forests

_MAX_POINTS = 64
_MAX_FEATURES = 12
_CLUSTER_COLOUR = "#fdf2c4"
FeatureNames = str | Sequence[str] | None
ContrastKey = tuple[str, str, str]
"""A term, and the first and the second of what it compares."""


def draw_groups(
    comparison: Comparison, axes: AxesLike, term: str | None, features: FeatureNames
) -> Figure:
    curves = comparison.curves
    curves = curves[curves["term"] == chosen(term, curves["term"].unique().tolist(), "term")[0]]
    if not (measure := MEASURES[comparison.measure]).over_time:
        rows = curves[curves["feature"].isin(shown_features(comparison, features))]
        rows = rows.iloc[rows["feature"].factorize()[0].argsort(kind="stable")]
        rows = rows.assign(
            label=_labels(comparison, rows) + ": " + rows["group"], value=rows["mean"]
        )
        return draw_forests([Forest("", measure.title, rows)], axes)
    panels = []
    for feature in shown_features(comparison, features):
        groups = curves[curves["feature"] == feature].groupby("group", sort=False)
        lines = [
            curve
            for index, (name, rows) in enumerate(groups)
            for curve in _curves(rows, "mean", str(name), PALETTE[index % len(PALETTE)])
        ]
        panel = _panel(comparison, feature, measure.title, lines, "%")
        lowest = min(np.nanmin(curve.mean, initial=0) for curve in panel.curves)
        panels.append(replace(panel, limits=(1.1 * lowest, _y_limit([panel]))))
    return draw_chart(_chart(comparison, panels), axes)


def draw_difference(
    comparison: Comparison, axes: AxesLike, difference: ContrastKey, features: FeatureNames
) -> Figure:
    if not (measure := MEASURES[comparison.measure]).over_time:
        rows = comparison.overall[
            comparison.overall["feature"].isin(shown_features(comparison, features))
        ]
        rows = rows[(rows[["term", "first", "second"]] == list(difference)).all(axis=1)]
        rows = rows.assign(label=_labels(comparison, rows), value=rows["difference"])
        return draw_forests(
            [Forest(difference_label(comparison, difference), measure.title, rows, True)], axes
        )
    recorded = comparison.clusters_recorded
    recorded = comparison.clusters[:0] if recorded is None else recorded
    differences, clusters, recorded = (
        table[(table[["term", "first", "second"]] == list(difference)).all(axis=1)]
        for table in (comparison.differences, comparison.clusters, recorded)
    )
    names, panels = shown_features(comparison, features), []
    quantity = f"Difference in {comparison.measure}" + " (points)" * measure.unit.is_share
    for name in names:
        rows = differences[differences["feature"] == name]
        curves = _curves(rows, "difference", difference_label(comparison, difference), INK)
        panels.append(_panel(comparison, name, quantity, curves, ""))
    limits = -_y_limit(panels), _y_limit(panels)
    figure = draw_chart(_chart(comparison, [replace(p, limits=limits) for p in panels]), axes)
    panel_axes = figure.axes if axes is None else np.ravel(np.array(axes, object))
    for name, ax in zip(names, panel_axes, strict=True):
        ax.axhline(0, color=SOFT, linewidth=0.8)
        mark_clusters(ax, clusters, name)
        mark_clusters(ax, recorded, name, 0.97, SOFT)
    return figure


def mark_clusters(
    axes: Axes,
    clusters: pd.DataFrame,
    feature: str,
    bottom: float = 0,
    colour: str = _CLUSTER_COLOUR,
) -> None:
    significant = clusters[(clusters["feature"] == feature) & (clusters["p"] <= ALPHA)]
    for start_s, end_s in significant[["start_ms", "end_ms"]].to_numpy() / 1000:
        axes.axvspan(start_s, end_s, bottom, color=colour, zorder=0)


def save_drawn(draw: Callable[[], Figure], stem: Path, stamp: str = "") -> None:
    save_figure(draw(), stem, stamp)


def difference_label(comparison: Comparison, difference: ContrastKey) -> str:
    term, first, second = difference
    kind = comparison.terms["kind"][comparison.terms["term"] == term].iloc[0]
    if kind == "slope":
        return f"For each unit of {term}"
    return f"{first} \N{MINUS SIGN} {second}" if kind == "groups" else f"{first} against {second}"


def ranked_differences(comparison: Comparison) -> list[ContrastKey]:
    """Return what was compared: by term, and then in the order of the heaviest clusters."""
    found = pd.concat([comparison.clusters, comparison.overall])[["term", "first", "second"]]
    terms = comparison.terms["term"].tolist()
    return sorted(dict.fromkeys(map(tuple, found.to_numpy())), key=lambda row: terms.index(row[0]))


def chosen_difference(
    comparison: Comparison, term: str | None, pair: tuple[str, str] | None
) -> ContrastKey:
    known = ranked_differences(comparison)
    terms = chosen(term, comparison.terms["term"].unique().tolist(), "term")
    known = [key for key in known if key[0] in terms]
    if not (matching := [key for key in known if pair in (None, key[1:])]):
        raise InputError(f"pair cannot be {pair}. Choose from {[key[1:] for key in known]}.")
    return matching[0]


def drawn_bins(comparison: Comparison) -> tuple[int, int]:
    """Return how many bins are drawn, and how many make a point.

    A tail that rests on few of the clips is left off, unless something was found there.
    """
    clips, clusters = _clip_counts(comparison), comparison.clusters
    found_ms = clusters["end_ms"][clusters["p"] <= ALPHA].to_numpy(float).max(initial=-np.inf)
    wanted = (clips >= LEAST_CLIPS * clips.max()) | (clips.index < found_ms)
    bins = int(np.flatnonzero(wanted)[-1]) + 1
    return bins, -(-bins // _MAX_POINTS)


def counts_clips(comparison: Comparison) -> bool:
    """Whether some clips end within the figures, which then count them."""
    return _clip_counts(comparison).iloc[: drawn_bins(comparison)[0]].nunique() > 1


def _clip_counts(comparison: Comparison) -> pd.Series:
    return comparison.curves.groupby("time_ms")["n"].max()


def shown_features(comparison: Comparison, features: FeatureNames) -> list[str]:
    names = comparison.curves["feature"]
    if features is not None:
        return chosen(features, names.unique().tolist(), "features")
    present = names[comparison.curves["mean"].abs() > 1e-6].unique().tolist() or [names.iloc[0]]
    if len(present) > _MAX_FEATURES:
        present = list(dict.fromkeys([*comparison.clusters["feature"], *present]))
    return sorted(present[:_MAX_FEATURES], key=lambda name: interest(name, comparison.provenance))


def _labels(comparison: Comparison, rows: pd.DataFrame) -> pd.Series:
    return rows["feature"].map(lambda name: map_label(name, comparison.divides_face))


def _curves(rows: pd.DataFrame, column: str, label: str, colour: str) -> list[Curve]:
    """The band takes the place of the s.e.m., which charts draw more strongly."""
    mean, low, high = rows[[column, "low", "high"]].to_numpy(float).T
    curves = [Curve(label, colour, "solid", mean, np.maximum(high - mean, mean - low))]
    if "recorded" in rows:
        recorded = rows["recorded"].to_numpy(float)
        curves.append(Curve("as recorded", colour, "dashed", recorded, 0 * recorded))
    return curves


def _panel(
    comparison: Comparison, feature: str, quantity: str, curves: list[Curve], percent: str
) -> Panel:
    """It ends where its area shows for the last time."""
    (bins, step), bin_ms = drawn_bins(comparison), comparison.bin_ms
    known = np.flatnonzero(np.isfinite([curve.mean[:bins] for curve in curves]).any(axis=0))
    edges_ms = comparison.analysis.bin_starts_ms(
        (known[-1] + 1 if len(known) else bins) + 1, bin_ms
    )
    times_ms, clips = edges_ms[:-1] + bin_ms / 2, _clip_counts(comparison).to_numpy(float)
    title = map_label(feature, comparison.divides_face)
    panel = Panel(title, quantity, times_ms, clips, curves, edges_ms[-1], start_ms=edges_ms[0])
    is_share = MEASURES[comparison.measure].unit.is_share
    return rebinned(replace(panel, percent=percent if is_share else None), step)


def _y_limit(panels: list[Panel]) -> float:
    """Return a limit that holds the curves and most of their bands."""
    shown = 0.5 if panels[1:] else 1
    curves = [curve for panel in panels for curve in panel.curves]
    sizes = [np.abs(curve.mean) + shown * np.nan_to_num(curve.sem) for curve in curves]
    return 1.1 * float(np.nanmax(np.concatenate([[1e-3], *sizes])))


def _chart(comparison: Comparison, panels: list[Panel]) -> Chart:
    return Chart(panels, comparison.analysis.origin, 0, counts_clips=counts_clips(comparison))
