"""Drawing shares of gaze as bars, each against its chance level."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from salfuse._utils.wording import percent
from salfuse.viz.colours import INK, RULE, SOFT
from salfuse.viz.drawings import Bars
from salfuse.viz.style import ABOVE_RIGHT, WIDTH_IN, box_missing_glyphs, literal, new_figure

_BAR_IN, _MARGINS_IN = 0.3, 0.75


def draw_bars(bars: Bars) -> Figure:
    figure = new_figure(WIDTH_IN, len(bars.labels) * _BAR_IN + _MARGINS_IN)
    _draw(figure.add_subplot(), bars)
    return figure


def _draw(axes: Axes, bars: Bars) -> None:
    rows, (low, high) = np.arange(len(bars.labels)), bars.intervals.T
    axes.barh(rows, bars.shares, 0.66, color=bars.colours, alpha=0.8)
    if np.isfinite(low).any():
        axes.hlines(rows, low.clip(0), high.clip(max=1), INK, linewidth=1, label="95% interval")
    if np.isfinite(bars.chance).any():
        style: Any = {"ms": 5, "color": "white", "mec": INK, "clip_on": False}
        axes.plot(bars.chance, rows, "D", label=bars.chance_label, **style)
    ends = np.nanmax([bars.shares, bars.chance, high.clip(max=1), 0 * rows], axis=0)
    labels = [literal(label, 36) for label in bars.labels]
    axes.set_yticks(rows, labels, fontsize=10)
    for row, share in zip(rows, bars.shares, strict=True):
        place = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center"}
        axes.text(-0.008, row, percent(share), fontsize=10, fontweight="bold", **place)  # type: ignore[arg-type]
    box_missing_glyphs(*axes.get_yticklabels())
    axes.set(
        xlim=(min(bars.shares.min(), 0), 1.03 * max(ends.max(), 0.02)), ylim=(len(rows) - 0.5, -0.5)
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=int(ends.max() < 0.06)))
    axes.tick_params("x", labelsize=8.5, color=SOFT, length=3)
    axes.tick_params("y", length=0, pad=42)
    axes.grid(axis="x", color=RULE, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(SOFT)
    axes.set_title(bars.title, loc="left", fontsize=10, fontweight="bold", color=INK)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(ncols=2, fontsize=9, **ABOVE_RIGHT)
