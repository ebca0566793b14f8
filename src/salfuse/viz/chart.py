"""Drawing curves over time, in panels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from salfuse._utils.errors import InputError
from salfuse._utils.wording import counted
from salfuse.viz.colours import INK, RULE, SOFT, WASH
from salfuse.viz.drawings import Chart, Curve, Panel, grid_columns
from salfuse.viz.style import (
    WIDTH_IN,
    box_missing_glyphs,
    figure_of,
    fit_text,
    literal,
    new_figure,
    tick_label,
)

AxesLike = Axes | Sequence[Axes] | np.ndarray | None

_STRIP, _STRIP_GAP = 0.11, 0.05
"""The strip that counts clips, and the space above it, in heights of the axes."""
_STRETCH = 0.3
"""The part of the time axis that a stretched start takes."""
_LEGEND: Any = {"loc": "outside upper center", "frameon": False, "fontsize": 9}
_TRUTH: dict[str, Any] = {"linestyle": (0, (3, 2)), "linewidth": 0.9}
_CHANCE: dict[str, Any] = {"linestyle": (0, (1, 1.4)), "linewidth": 1.2}
_BAND_ALPHA = 0.18


def draw_chart(chart: Chart, axes: AxesLike = None) -> Figure:
    handles = _handles(chart)
    if axes is None:
        figure = _panel_grid(chart)
        _add_legend(figure, handles)
        panel_axes = figure.axes
    else:
        panel_axes = given_axes(axes, len(chart.panels))
        figure = figure_of(panel_axes[0])
        if handles:
            legend = panel_axes[0].legend(handles=handles, fontsize=8, loc="best", edgecolor="none")
            box_missing_glyphs(*legend.texts)
    columns = chart.columns if axes is None else 0
    for index, (ax, panel) in enumerate(zip(panel_axes, chart.panels, strict=True)):
        is_left = not columns or index % columns == 0
        is_bottom = not columns or index + columns >= len(chart.panels)
        across, up = f"Time since {chart.clock}" * is_bottom, panel.quantity * is_left
        if columns and chart.is_table:  # rows share a scale, and columns a time axis
            ax.tick_params(labelleft=is_left, labelbottom=is_bottom)
            if index < columns:
                _name_column(ax, panel.remark)
            panel = replace(panel, title=panel.title * is_left, remark="")
        _draw_panel(chart, ax, panel)
        _name_axes(ax, across, up)
    return figure


def given_axes(axes: AxesLike, needed: int) -> list[Axes]:
    given = list(np.ravel(np.array(axes, object)))
    if not all(isinstance(each, Axes) for each in given):
        raise InputError("axes must hold matplotlib's axes, as plt.subplots returns them.")
    if len(given) != needed:
        raise InputError(f"This figure needs {needed} axes, not {len(given)}.")
    return given


def _panel_grid(chart: Chart) -> Figure:
    panels = len(chart.panels)
    columns = chart.columns or grid_columns(panels)
    rows = -(-panels // columns)
    row_in = (1.45 if columns > 3 else 1.75) if chart.columns else 2.75 if columns < 4 else 2.3
    figure = new_figure(WIDTH_IN, 3.1 if rows == 1 else rows * row_in + 0.2 * bool(chart.columns))
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.08)
    figure.subplotpars.update(left=0.07, right=0.99, wspace=0.4)  # titles are cut to this guess
    for index in range(panels):
        figure.add_subplot(rows, columns, index + 1)
    return figure


def _add_legend(figure: Figure, handles: list[Artist]) -> None:
    """Put it on top, in as few rows as fit, and make the figure taller by them."""
    for rows in range(1, len(handles) + 1):
        figure.legends.clear()
        columns = -(-len(handles) // rows)
        legend = figure.legend(handles=handles, ncols=columns, **_LEGEND)
        box_missing_glyphs(*legend.texts)
        width_in, height_in = np.divide(legend.get_window_extent().size, figure.dpi)
        if width_in <= WIDTH_IN:
            return figure.set_figheight(figure.get_figheight() + height_in + 0.1)


def _handles(chart: Chart) -> list[Artist]:
    curves = [curve for panel in chart.panels for curve in panel.curves]
    named = {} if chart.columns else {curve.label: curve for curve in curves}
    for curve in curves:  # an entry that stands for curves of several colours has none of them
        if curve.label in named and named[curve.label].colour != curve.colour:
            named[curve.label] = replace(curve, colour=SOFT)
    letters = 60 if len(named) <= 2 else 36
    handles: list[Artist] = [
        Line2D([], [], color=c.colour, ls=c.dashes, linewidth=2, label=literal(label, letters))
        for label, c in sorted(named.items(), key=lambda entry: entry[1].colour == SOFT)
    ]
    if any(curve.band and np.isfinite(curve.band).any() for curve in curves):
        handles.append(Patch(color=SOFT, alpha=_BAND_ALPHA, linewidth=0, label="95% band"))
    if any(curve.truth is not None for curve in curves):
        handles.append(Line2D([], [], color=INK, label="true weight", **_TRUTH))
    if any(curve.chance is not None for curve in curves):
        handles.append(Line2D([], [], color=SOFT, label="chance", **_CHANCE))
    if chart.smoothed_ms:  # in the figure itself, which travels without its caption
        label = f"(smoothed over up to {chart.smoothed_ms / 1000:g} s)"
        handles.append(Line2D([], [], linestyle="none", label=label))
    return handles


def _draw_panel(chart: Chart, axes: Axes, panel: Panel) -> None:
    times, width_in = panel.times_ms / 1000, axes.bbox.width / axes.figure.dpi
    floor = _STRIP + _STRIP_GAP if chart.counts_clips else 0.02
    _time_axis(axes, panel, floor, is_wide=width_in > 3)
    for curve in reversed(panel.curves):  # the first lies on top
        _draw_curve(axes, times, curve, panel.limits[0], is_alone=len(panel.curves) == 1)
    if chart.columns and not any(np.isfinite(curve.mean).any() for curve in panel.curves):
        axes.text(0.5, 0.5, "never present", transform=axes.transAxes, ha="center", color=SOFT)
    if chart.counts_clips:
        _draw_strip(axes, times, panel)
    if chart.early_ms and not chart.columns:
        axes.axvline(chart.early_ms / 1000, floor, color=SOFT, lw=0.7, ls=":")
    if panel.start_ms:
        axes.axvline(0, floor, color=INK, lw=0.8)

    low, high = panel.limits
    ticks = _ticks(low, high, 3 if chart.columns and chart.panels[chart.columns :] else 6)
    axes.set_yticks(ticks, [tick_label(tick, panel.percent) for tick in ticks])
    axes.set_ylim(low - (high - low) * floor / (1 - floor), high)
    axes.spines["left"].set_bounds(low, high)
    axes.spines[["left", "bottom"]].set_color(SOFT)
    axes.tick_params(labelsize=8.5, color=SOFT, length=3)
    axes.grid(axis="y", color=RULE, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[:].set_in_layout(False)  # slow to measure, and within the ticks anyway
    axes.spines[["top", "right"]].set_visible(False)
    title = axes.set_title("", loc="left", y=1, fontsize=10, fontweight="bold", color=INK)
    fit_text(title, panel.title, width_in)
    room_in = width_in - title.get_window_extent().width / axes.figure.dpi - 0.05
    if panel.remark and not chart.counts_clips and room_in > 0.3:
        remark = axes.set_title("", loc="right", y=1, fontsize=8.5, color=SOFT)
        fit_text(remark, panel.remark, room_in)


def _name_column(axes: Axes, name: str) -> None:
    style: dict[str, Any] = {"ha": "center", "va": "bottom", "size": 11, "weight": "bold"}
    above = offset_copy(axes.transAxes, figure_of(axes), y=0.28)
    heading = axes.text(0.5, 1, "", transform=above, color=INK, **style)
    fit_text(heading, name, axes.bbox.width / axes.figure.dpi)


def _name_axes(axes: Axes, across: str, up: str) -> None:
    box_missing_glyphs(axes.set_xlabel(literal(across), fontsize=9))
    box_missing_glyphs(axes.set_ylabel(up, fontsize=9))
    # Fixed offsets spare matplotlib from measuring every tick label on every draw.
    offset_in = partial(offset_copy, axes.transAxes, figure_of(axes))
    axes.xaxis.set_label_coords(0.5, 0, offset_in(y=-0.27))
    axes.yaxis.set_label_coords(0, 0.54, offset_in(x=-0.5))


def _ticks(low: float, high: float, max_intervals: int) -> np.ndarray:
    ticks = np.round(MaxNLocator(max_intervals, steps=[1, 2, 5, 10]).tick_values(low, high), 9)
    return ticks[(ticks >= low - 1e-9) & (ticks <= high + 1e-9)]


def _time_axis(axes: Axes, panel: Panel, floor: float, is_wide: bool) -> None:
    start_s, end_s, stretched_s = np.r_[panel.start_ms, panel.end_ms, panel.stretched_ms] / 1000
    unit, unit_s = ("min", 60) if end_s > 180 else ("s", 1)
    ticks = _ticks(start_s / unit_s, end_s / unit_s, 6 if is_wide else 3)
    labels = {tick * unit_s: f"{tick_label(tick)} {unit}" for tick in ticks} | {0: "0"}
    if stretched_s:
        times, positions = (-end_s, 0, stretched_s, end_s, 2 * end_s), (-1, 0, _STRETCH, 1, 2)
        forward, inverse = (
            partial(np.interp, xp=times, fp=positions),
            partial(np.interp, xp=positions, fp=times),
        )
        axes.set_xscale("function", functions=(forward, inverse))
        axes.axvspan(0, stretched_s, floor, color=WASH, linewidth=0, zorder=0)
        clear = _STRETCH + (0.09 if is_wide else 0.17)
        labels = {time: text for time, text in labels.items() if forward(time) > clear}
        opening = np.linspace(0, stretched_s, 3 if is_wide else 2)
        labels = {time: f"{time:g} s" for time in opening} | labels | {0: "0"}
    axes.set_xticks(list(labels), list(labels.values()))
    axes.set_xlim(start_s, end_s)


def _draw_curve(axes: Axes, times: np.ndarray, curve: Curve, floor: float, is_alone: bool) -> None:
    band = curve.band or (curve.mean - curve.sem, curve.mean + curve.sem)
    if np.isfinite(band).any():
        low, high = np.maximum(band, floor)
        axes.fill_between(times, low, high, color=curve.colour, alpha=_BAND_ALPHA, linewidth=0)
    axes.plot(times, curve.mean, color=curve.colour, linestyle=curve.dashes, linewidth=1.7)
    known = np.pad(np.isfinite(curve.mean), 1)
    if (isolated := known[1:-1] & ~known[:-2] & ~known[2:]).any():
        axes.plot(times[isolated], curve.mean[isolated], ".", color=curve.colour, markersize=3)
    if curve.chance is not None:
        axes.plot(times, curve.chance, color=SOFT if is_alone else curve.colour, **_CHANCE)
    if curve.truth is not None:
        axes.plot(times, curve.truth, color=INK, zorder=3, **_TRUTH)


def _draw_strip(axes: Axes, times: np.ndarray, panel: Panel) -> None:
    """Show under the curves how many clips they rest on."""
    most, transform = max(panel.clips.max(), 1), axes.get_xaxis_transform()
    heights = _STRIP * panel.clips / most
    axes.fill_between(times, heights, transform=transform, color="#d5dae1", linewidth=0)
    label = counted(round(most), "clip").replace(" ", "\n" if most >= 100 else " ")
    style: dict[str, Any] = {"ha": "right", "va": "center", "size": 7.5, "color": SOFT}
    axes.text(-0.015, _STRIP / 2, label, transform=axes.transAxes, **style)
