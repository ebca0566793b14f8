"""Figures of single values with their intervals, such as times, and of transitions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from salfuse._utils.errors import InputError
from salfuse.analysis.groups.comparison import Comparison
from salfuse.viz.chart import AxesLike
from salfuse.viz.colours import INK, PALETTE, SOFT
from salfuse.viz.style import WIDTH_IN, box_missing_glyphs, figure_of, literal, new_figure, tidy

_MOST_ROWS, _MOST_PLACES = 16, 14


class Forest(NamedTuple):
    """One panel. Its `rows` have `label, value, low, high`, and perhaps `group`, which colours."""

    title: str
    quantity: str
    rows: pd.DataFrame
    marks_zero: bool = False


def draw_forests(forests: Sequence[Forest], axes: AxesLike = None) -> Figure:
    heights = [min(len(forest.rows), _MOST_ROWS) + 1 for forest in forests]
    if axes is None:
        figure = new_figure(WIDTH_IN, 0.3 * sum(heights) + 0.8 * len(forests))
        axes = figure.subplots(len(forests), squeeze=False, height_ratios=heights)
    panels: list[Axes] = list(np.ravel(np.array(axes, object)))
    if len(panels) != len(forests):
        raise InputError(f"This figure needs {len(forests)} axes, not {len(panels)}.")
    for ax, (title, quantity, rows, marks_zero) in zip(panels, forests, strict=True):
        rows, places = rows.head(_MOST_ROWS), -np.arange(min(len(rows), _MOST_ROWS))
        groups = (
            pd.factorize(rows["group"].replace("", None))[0] if "group" in rows else places * 0 - 1
        )
        colours = [INK if group < 0 else PALETTE[group % len(PALETTE)] for group in groups]
        if marks_zero:
            ax.axvline(0, color=SOFT, linewidth=0.8)
        ax.hlines(places, rows["low"], rows["high"], colours, linewidth=2)
        ax.scatter(rows["value"], places, 36, colours, zorder=3)
        ax.set_yticks(places, [literal(label, 56) for label in rows["label"]])
        ax.set(xlabel=literal(quantity), ylim=(-len(rows) + 0.3, 0.7))
        box_missing_glyphs(
            ax.set_title(literal(title), loc="left", fontsize=10, fontweight="bold", color=INK),
            ax.xaxis.label,
            *ax.get_yticklabels(),
        )
        ax.xaxis.label.set_fontsize(9)
        ax.tick_params(labelsize=9)
        ax.tick_params(axis="y", length=0)
        tidy(ax)
    return figure_of(panels[0])


def draw_timing(comparison: Comparison, axes: AxesLike = None) -> Figure:
    """Draw the onsets, if there are any, and then the differences in time."""
    onsets, timing, forests = comparison.onsets, comparison.timing, []
    if onsets is not None and len(onsets):
        parts = onsets[["feature", "effect", "group"]].to_numpy()
        rows = onsets.assign(
            label=[", ".join(filter(None, each)) for each in parts], value=onsets["onset_ms"]
        )
        forests.append(Forest("Onsets", f"Ms since {comparison.analysis.origin}", rows, True))
    if timing is not None and len(timing):
        what = ("Onset, " + timing["feature"]).where(timing["kind"] == "onset", "Lag")
        if timing["term"].nunique() > 1:
            what += " (" + timing["term"] + ")"
        labels = what + ": " + timing["first"] + " \N{MINUS SIGN} " + timing["second"]
        rows = timing.assign(label=labels, value=timing["difference_ms"])
        forests.append(Forest("Differences in time", "Ms by which the first is later", rows, True))
    return draw_forests(forests, axes)


def draw_transitions(transitions: pd.DataFrame, observers: int) -> Figure:
    """Draw the mean count for an observer, between the commonest areas. Ids are taken together."""
    counts = transitions.pivot_table("count", "from", "to", "sum", fill_value=0) / observers
    busy = counts.sum(axis=1).add(counts.sum(axis=0), fill_value=0).nlargest(_MOST_PLACES).index
    values = counts.reindex(index=busy, columns=busy, fill_value=0).to_numpy()
    figure = new_figure(min(2.6 + 0.6 * len(busy), WIDTH_IN), 1.2 + 0.6 * len(busy))
    ax, labels = figure.subplots(), [literal(name, 24) for name in busy]
    ax.imshow(values, "Blues", vmin=0, vmax=values.max())
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > 0.6 * values.max() else INK
        ax.text(column, row, f"{value:.1f}", color=colour, ha="center", va="center", size=9)
    ax.set_xticks(range(len(busy)), labels, rotation=30, ha="right")
    ax.set_yticks(range(len(busy)), labels)
    ax.set(xlabel="To", ylabel="From")
    box_missing_glyphs(*ax.get_xticklabels(), *ax.get_yticklabels())
    return figure
