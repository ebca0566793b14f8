"""TempSAL's figures: predictions, the analysis of slices, and losses."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from salfuse._utils.errors import InputError
from salfuse.analysis.tempsal.patterns import Analysis
from salfuse.analysis.tempsal.prediction import Prediction
from salfuse.viz.colours import PALETTE
from salfuse.viz.style import new_figure, tidy

_STAGES = {"decoders": "Stage 1: decoders", "mixer": "Stage 2: mixing module"}


def draw_prediction(prediction: Prediction) -> Figure:
    """Draw the whole-image map and each slice over the image, each scaled to its own peak."""
    maps = [prediction.saliency, *prediction.slices]
    titles = ["Whole viewing", *(_span(*interval) for interval in prediction.intervals_ms)]
    figure, panels = _panels(len(maps), 3, prediction.saliency.shape, 4)
    for axes, density, title in zip(panels, maps, titles, strict=True):
        strength = density / density.max()
        axes.imshow(prediction.image)
        axes.imshow(strength, cmap="inferno", vmin=0, alpha=0.35 + 0.5 * np.sqrt(strength))
        axes.set_title(title)
    return figure


def draw_average_slices(analysis: Analysis) -> Figure:
    """Draw each average slice (the paper's figure 2), then their differences (figure 3)."""
    averages = analysis.averages * analysis.averages[0].size
    count, differences = len(averages), np.diff(averages, axis=0)
    figure, panels = _panels(count * min(count, 2), min(count, 8), averages.shape[1:], 2.4)
    for axes, average, row in zip(panels, averages, analysis.slices.itertuples(), strict=False):
        shown = axes.imshow(average, cmap="inferno", vmin=0, vmax=averages.max())
        axes.set_title(f"T{row.slice}: {_span(row.start_ms, row.end_ms)}", fontsize=10)
    figure.colorbar(shown, ax=panels[:count], label="Gaze (1 = uniform)", shrink=0.8)
    if count > 1:
        limit = np.abs(differences).max()
        for k, (axes, change) in enumerate(zip(panels[count + 1 :], differences, strict=True), 1):
            shown = axes.imshow(change, cmap="RdBu_r", vmin=-limit, vmax=limit)
            axes.set_title(f"T{k + 1} \N{MINUS SIGN} T{k}", fontsize=10)
        figure.colorbar(shown, ax=panels[count:], label="Change", shrink=0.8)
    return figure


def draw_saliency_over_time(analysis: Analysis) -> Figure:
    """Draw how salient the fixated places are, against time (the paper's figure 4)."""
    table, figure = analysis.saliency_over_time, new_figure(6.5, 4)
    axes = figure.subplots()
    extent = (0, table["end_ms"].max(), 0, 1)
    shown = axes.imshow(analysis.histogram.T, origin="lower", extent=extent, aspect="auto")
    middle_ms = (table["start_ms"] + table["end_ms"]) / 2
    axes.plot(middle_ms, table["mean_saliency"], "o-", color="white", markersize=3, label="Mean")
    axes.set(xlabel="Fixation onset (ms)", ylabel="Saliency under the fixation (1 = peak)")
    axes.legend(facecolor="0.6")
    figure.colorbar(shown, label="Fixations")
    return figure


def draw_losses(history: pd.DataFrame) -> Figure:
    """Draw the training and validation loss of each stage."""
    if history.empty or not {"stage", "epoch", "train_loss", "val_loss"} <= set(history):
        raise InputError("history must be the table that train returns, or its history.csv.")
    stages, figure = history.groupby("stage", sort=False), new_figure(9, 3.4)
    panels = figure.subplots(1, len(stages), squeeze=False)[0]
    for axes, (stage, rows) in zip(panels, stages, strict=True):
        axes.plot(rows["epoch"], rows["train_loss"], "o-", color=PALETTE[0], label="Training")
        axes.plot(rows["epoch"], rows["val_loss"], "o-", color=PALETTE[1], label="Validation")
        axes.set(title=_STAGES[stage], xlabel="Epochs done", ylabel="KL \N{MINUS SIGN} CC")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        tidy(axes)
    panels[0].legend(frameon=False)
    return figure


def _span(start_ms: float, end_ms: float) -> str:
    return f"{start_ms:.0f}\N{EN DASH}{end_ms:.0f} ms"


def _panels(
    count: int, columns: int, shape: tuple[int, ...], width_in: float
) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows, height_in = math.ceil(count / columns), width_in * np.clip(shape[0] / shape[1], 0.3, 1.5)
    figure = new_figure(columns * width_in + 0.5, rows * (height_in + 0.35))
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.set_axis_off()
    return figure, panels
