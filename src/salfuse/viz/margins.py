"""A comparison's differences against the margin around the areas."""

import numpy as np
from matplotlib.figure import Figure

from salfuse.analysis.groups.comparison import Comparison
from salfuse.stats.permutations import ALPHA
from salfuse.viz.colours import INK, SOFT
from salfuse.viz.comparison import difference_label
from salfuse.viz.curves import map_label
from salfuse.viz.drawings import grid_columns
from salfuse.viz.style import WIDTH_IN, fit_text, new_figure, tidy

_MOST_PANELS = 6


def draw_margins(comparison: Comparison) -> Figure:
    """Give a panel to each of the differences that come nearest to being significant."""
    assert comparison.margins is not None
    known = comparison.margins.dropna(subset="difference")
    groups = known.groupby(["term", "first", "second", "feature"], sort=False)
    panels = sorted((rows for _, rows in groups), key=lambda rows: rows["p_corrected"].min())
    panels = panels[:_MOST_PANELS]
    columns = max(grid_columns(len(panels)), 2)
    lines = max(-(-len(panels) // columns), 1)
    figure = new_figure(WIDTH_IN, 2.8 * lines)
    for number, rows in enumerate(panels, 1):
        axes, first = figure.add_subplot(lines, columns, number), rows.iloc[0]
        margins_deg = rows["margin_deg"]
        difference, low, high = 100 * rows[["difference", "low", "high"]].to_numpy().T
        axes.axhline(0, color=SOFT, linewidth=0.8)
        axes.vlines(margins_deg, low, high, INK, linewidth=1.2)
        fills = np.where(rows["p_corrected"] <= ALPHA, INK, "white")
        axes.scatter(margins_deg, difference, c=fills, edgecolors=INK, zorder=3)
        axes.set_xticks(margins_deg, [f"{each:g}°" for each in margins_deg])
        axes.set_xlabel("Margin", fontsize=9)
        axes.set_ylabel("Difference, percentage points", fontsize=9)
        axes.tick_params(labelsize=8.5)
        label = difference_label(comparison, (first["term"], first["first"], first["second"]))
        title = axes.set_title("", loc="left", fontsize=10, fontweight="bold", color=INK)
        name = map_label(first["feature"], comparison.divides_face)
        fit_text(title, f"{name}: {label}", 0.85 * WIDTH_IN / columns)
        tidy(axes)
    return figure
