"""What a figure shows, as plain arrays that are cheap to send to a worker, and condensing it.

A long curve is made legible by showing its onset in full, smoothing the rest, and leaving off a
tail that rests on few clips. This module needs neither pandas nor matplotlib.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from salfuse.analysis.weights.examples import ExampleFrame
from salfuse.stats.means import ratio

_MAX_MAPS = 6
_POINTS, _ONSET_POINTS = 96, 32
_WINDOWS = 10
"""At least so many windows of smoothing fit into a curve."""
_GROWTH = 1 / 3
"""A window is at most this part of the time since onset, which keeps the onset sharp."""
_FWHM = 2.355
"""A Gaussian's full width at half maximum, in standard deviations."""
LEAST_CLIPS = 0.5
"""Of the most that a curve ever has."""


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    colour: str
    dashes: str
    mean: np.ndarray
    sem: np.ndarray
    """Half the width of the band, if there is no `band`. NaN for none."""
    band: tuple[np.ndarray, np.ndarray] | None = None
    truth: np.ndarray | None = None
    chance: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    quantity: str
    times_ms: np.ndarray
    clips: np.ndarray
    """How many clips have gaze at each time."""
    curves: list[Curve]
    end_ms: float
    stretched_ms: float = 0
    """How much of the start gets a wider part of the time axis."""
    limits: tuple[float, float] = (0, 1)
    start_ms: float = 0
    """Negative where the curves begin before an event."""
    remark: str = ""
    """What stands opposite the title."""
    percent: str | None = None
    """If the ticks are hundredths, what follows each."""


@dataclass(frozen=True, eq=False)
class Chart:
    panels: list[Panel]
    clock: str
    """What time is counted from."""
    early_ms: float
    """The end of the early period, which is marked unless it is 0."""
    thinned: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For `categories`, `maps` or `schemes` that are too many: how many are drawn, and of what."""
    smoothed_ms: float = 0
    """The widest window that curves are smoothed with, at half its height."""
    shortened: bool = False
    pooled: bool = False
    """Whether several categories were made one."""
    columns: int = 0
    """Given this many, panels are small multiples: each has one curve, which its title names."""
    is_table: bool = False
    """Whether each row of those is one map, and each column the category in its panels' remarks."""
    counts_clips: bool = True
    """Whether a strip under each panel shows how many clips still run."""


@dataclass(frozen=True, eq=False)
class Bars:
    """Shares of gaze, each with what it would be by chance."""

    title: str
    labels: list[str]
    colours: list[str]
    shares: np.ndarray
    chance: np.ndarray
    chance_label: str
    intervals: np.ndarray
    """(bars, 2), with NaN where there is none."""


@dataclass(frozen=True, eq=False)
class ExampleDrawing:
    frame: ExampleFrame
    colours: dict[str, str]
    labels: dict[str, str]

    @property
    def heaviest(self) -> list[str]:
        """The maps that there is room to show, in their usual order."""
        weights = self.frame.weights
        ranked = sorted(weights, key=lambda name: -abs(weights[name]))
        return [name for name in weights if name in ranked[:_MAX_MAPS]]


def grid_columns(panels: int) -> int:
    return panels if panels < 4 else 2 if panels == 4 else 3 if panels < 10 else 4


def condensed(chart: Chart, bin_ms: float) -> Chart:
    """Stop each panel where few clips remain, stretch a long one's onset, and smooth its curves."""
    onset_ms = 1000 * np.ceil(chart.early_ms / 1000)
    kept = [np.flatnonzero(p.clips >= LEAST_CLIPS * p.clips.max())[-1] + 1 for p in chart.panels]
    panels, windows_ms = [], [0.0]
    for panel, bins in zip(chart.panels, kept, strict=True):
        stretch = bins * bin_ms > 4 * onset_ms and bin_ms < onset_ms and not panel.start_ms
        window_ms = _round_down(bins * bin_ms / _WINDOWS)
        windows_ms.append(window_ms if window_ms >= 3 * bin_ms else 0)
        onset = int(np.ceil(onset_ms / bin_ms)) if stretch else 0
        drawn = np.r_[_spread(0, onset, _ONSET_POINTS), _spread(onset, bins, _POINTS)]
        smoothed = _smoothed(panel, drawn, bins, windows_ms[-1])
        end_ms = panel.start_ms + bins * bin_ms
        panels.append(replace(smoothed, end_ms=end_ms, stretched_ms=onset_ms if stretch else 0))
    shortened = any(bins < len(p.clips) for p, bins in zip(chart.panels, kept, strict=True))
    return replace(chart, panels=panels, smoothed_ms=max(windows_ms), shortened=shortened)


def _round_down(value: float) -> float:
    """Return the largest 1, 2 or 5 times a power of ten that is no larger."""
    power = 10 ** np.floor(np.log10(value))
    return float(power * max(step for step in (1, 2, 5) if step * power <= value * (1 + 1e-9)))


def _spread(start: int, stop: int, most: int) -> np.ndarray:
    return np.linspace(start, stop - 1, min(stop - start, most)).round().astype(int)


def _smoothed(panel: Panel, drawn: np.ndarray, bins: int, window_ms: float) -> Panel:
    """Return Gaussian means of the first `bins` around those `drawn`; none crosses an event."""
    times_ms = panel.times_ms[:bins]
    at_ms = times_ms[drawn, None]
    sigma_ms = np.maximum(np.minimum(_GROWTH * np.abs(at_ms), window_ms) / _FWHM, 1e-6)
    z = (times_ms - at_ms) / sigma_ms
    # Beyond its window, a curve that has a gap stays a gap.
    kernel = np.exp(-0.5 * z**2) * (np.abs(z) < _FWHM) * ((times_ms < 0) == (at_ms < 0))

    def smooth(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values[:bins])
        cover = kernel @ known
        means = ratio(kernel @ np.where(known, values[:bins], 0), cover)
        return np.where(known[drawn] | (cover > kernel.sum(axis=1) / 4), means, np.nan)

    curves = [_transformed(curve, smooth) for curve in panel.curves]
    return replace(panel, times_ms=times_ms[drawn], clips=panel.clips[drawn], curves=curves)


def rebinned(panel: Panel, step: int) -> Panel:
    """Average every `step` bins. One point never stands for times on both sides of an event."""
    bins = len(panel.times_ms)
    starts = np.union1d(0, np.arange(np.count_nonzero(panel.times_ms < 0) % step, bins, step))

    def average(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values[:bins])
        totals = np.add.reduceat(np.where(known, values[:bins], 0), starts)
        return ratio(totals, np.add.reduceat(known.astype(int), starts))

    curves = [_transformed(curve, average) for curve in panel.curves]
    times_ms, clips = average(panel.times_ms), average(panel.clips)
    return replace(panel, times_ms=times_ms, clips=clips, curves=curves)


def _transformed(curve: Curve, change: Callable[[np.ndarray], np.ndarray]) -> Curve:
    return replace(
        curve,
        mean=change(curve.mean),
        sem=change(curve.sem),
        band=curve.band and (change(curve.band[0]), change(curve.band[1])),
        truth=None if curve.truth is None else change(curve.truth),
        chance=None if curve.chance is None else change(curve.chance),
    )
