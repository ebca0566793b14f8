"""Each observer as a dot, by group, and the one figure that sums a comparison up."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from salfuse._utils.errors import InputError
from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.viz.chart import AxesLike, given_axes
from salfuse.viz.colours import INK, PALETTE, RULE, SOFT
from salfuse.viz.comparison import (
    FeatureNames,
    draw_difference,
    draw_groups,
    mark_clusters,
    shown_features,
)
from salfuse.viz.curves import chosen, map_label
from salfuse.viz.drawings import grid_columns
from salfuse.viz.style import (
    ABOVE_RIGHT,
    WIDTH_IN,
    box_missing_glyphs,
    figure_of,
    fit_text,
    literal,
    new_figure,
    tick_label,
)
from salfuse.viz.timing import draw_timing

_ROWS_OF_DOTS, _SWARM_WIDTH = 30, 0.56


def dotted_terms(comparison: Comparison) -> list[str]:
    """Return the terms that divide observers, or their viewings, into groups."""
    values = comparison.observer_values
    return [] if values is None else values["term"].unique().tolist()


def draw_observers(
    comparison: Comparison, axes: AxesLike, term: str | None, features: FeatureNames
) -> Figure:
    values, means = comparison.observer_values, comparison.means
    if values is None or means is None:
        raise InputError("This comparison is from before 0.3, and has no values of observers.")
    if not (terms := dotted_terms(comparison)):
        raise InputError(f"{comparison.by} has no groups of observers to draw.")
    term, names = chosen(term, terms, "term")[0], shown_features(comparison, features)
    if axes is None:
        axes = _new_axes(len(names))
    panels, measure = given_axes(axes, len(names)), MEASURES[comparison.measure]
    for ax, name in zip(panels, names, strict=True):
        own, mean = (t[(t["term"] == term) & (t["feature"] == name)] for t in (values, means))
        _draw_dots(ax, own, mean, "%" if measure.unit.is_share else None)
        title = ax.set_title("", loc="left", fontsize=10, fontweight="bold", color=INK)
        fit_text(title, map_label(name, comparison.divides_face), ax.bbox.width / ax.figure.dpi)
        ax.set_ylabel(measure.title, fontsize=9)
    return figure_of(panels[0])


def draw_tracking(comparison: Comparison, panels: Sequence[tuple[str, str, str]]) -> Figure:
    """Each panel is a term, a column of `observer_quality` and its title."""
    assert comparison.observer_quality is not None
    table, axes = comparison.observer_quality, _new_axes(len(panels))
    for ax, (term, column, title) in zip(axes, panels, strict=True):
        values = pd.DataFrame({"group": table[term].astype("str"), "value": table[column]})
        groups = comparison.terms["group"][comparison.terms["term"] == term]
        medians = values.groupby("group")["value"].median().reindex(groups)
        is_angle = column.endswith("_deg")
        _draw_dots(ax, values, medians.reset_index(name="mean"), None if is_angle else "%")
        ax.set_title(
            title + " (°)" * is_angle, loc="left", fontsize=10, fontweight="bold", color=INK
        )
    return figure_of(axes[0])


def _new_axes(panels: int) -> list[Axes]:
    columns = grid_columns(panels)
    rows = -(-panels // columns)
    figure = new_figure(min(WIDTH_IN, 4.8 * columns), 2.9 * rows)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


def draw_finding(comparison: Comparison, row: Mapping[Any, Any]) -> Figure:
    """Draw a row of `clusters`, `overall` or `timing`: its curves, and the observers."""
    term, feature = row["term"], row["feature"]
    if "kind" in row:
        return draw_timing(comparison)
    if term not in set(comparison.curves["term"]):
        return draw_difference(comparison, None, (term, row["first"], row["second"]), feature)
    has_dots = term in dotted_terms(comparison)
    if has_dots and not MEASURES[comparison.measure].over_time:
        return draw_observers(comparison, None, term, feature)
    figure = new_figure(WIDTH_IN, 3.3)
    left, *right = np.ravel(figure.subplots(1, 1 + has_dots, width_ratios=[2, 1][: 1 + has_dots]))
    draw_groups(comparison, left, term, feature)
    if legend := left.get_legend():  # above the curves
        legend = left.legend(handles=legend.legend_handles, ncols=4, fontsize=8, **ABOVE_RIGHT)
        box_missing_glyphs(*legend.texts)
    if MEASURES[comparison.measure].over_time:
        mark_clusters(left, comparison.clusters[comparison.clusters["term"] == term], feature)
    if right:
        draw_observers(comparison, right, term, feature)
        right[0].set_title("each observer", loc="left", fontsize=10, fontweight="bold", color=INK)
    return figure


def _draw_dots(axes: Axes, values: pd.DataFrame, means: pd.DataFrame, percent: str | None) -> None:
    values, labels = values.dropna(subset="value"), []
    step = (values["value"].max() - values["value"].min()) / _ROWS_OF_DOTS
    size = np.clip(1600 / max(len(values), 1), 5, 22)
    for index, mean in enumerate(means.to_dict("records")):
        own = values["value"][values["group"] == mean["group"]].to_numpy(float)
        colour = PALETTE[index % len(PALETTE)]
        axes.scatter(index - 0.07 + _swarm(own, step), own, size, colour, alpha=0.7, linewidths=0)
        if "low" in mean:
            axes.vlines(index + 0.32, mean["low"], mean["high"], INK, linewidth=1.3)
            axes.plot(index + 0.32, mean["mean"], "o", color=INK, markersize=4)
        else:
            axes.hlines(mean["mean"], index - 0.4, index + 0.26, INK, linewidth=1.3)
        labels.append(f"{literal(mean['group'], max(45 // len(means), 6))}\nn = {len(own)}")
    axes.set_xticks(range(len(means)), labels)
    box_missing_glyphs(*axes.get_xticklabels())
    axes.set_xlim(-0.55, len(means) - 0.45)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda value, _: tick_label(value, percent))
    axes.tick_params(labelsize=8.5, color=SOFT, length=3)
    axes.grid(axis="y", color=RULE, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(SOFT)


def _swarm(values: np.ndarray, step: float) -> np.ndarray:
    """Return offsets that set values side by side where they lie within a `step`."""
    if not len(values):
        return values
    rows = pd.Series(values).groupby(np.round(values / (step or 1)))
    counts = rows.transform("size").to_numpy()
    return (rows.cumcount().to_numpy() - (counts - 1) / 2) * min(0.08, _SWARM_WIDTH / counts.max())
