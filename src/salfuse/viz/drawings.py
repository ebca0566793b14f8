"""What a figure shows, as plain arrays that are cheap to send to a worker, and condensing it.

A long curve is made legible by showing its onset in full, averaging the rest, and leaving off a
tail that rests on few clips. This module needs neither pandas nor matplotlib.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from salfuse.analysis.weights.examples import ExampleFrame
from salfuse.stats.means import ratio

_MAX_MAPS = 6
_MAX_POINTS, _MAX_ONSET_POINTS = 120, 50
_MAX_LATER_POINTS = 36
"""After a stretched onset, in a panel that shares the figure's width."""
LEAST_CLIPS = 0.2
"""Of the most that a curve ever has."""


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    colour: str
    dashes: str
    mean: np.ndarray
    sem: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    clips: np.ndarray | None = None
    """How many clips have this map, where that is not all of them."""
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


@dataclass(frozen=True, eq=False)
class Chart:
    panels: list[Panel]
    clock: str
    """What time is counted from."""
    early_ms: float
    thinned: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For `categories`, `maps` or `schemes` that are too many: how many are drawn, and of what."""
    averaged_ms: float = 0
    """The longest time that one point stands for, if that is more than a bin."""
    shortened: bool = False


@dataclass(frozen=True, eq=False)
class ExampleDrawing:
    frame: ExampleFrame
    colours: dict[str, str]

    @property
    def heaviest(self) -> list[str]:
        """The maps that there is room to show, in their usual order."""
        weights = self.frame.weights
        ranked = sorted(weights, key=lambda name: -abs(weights[name]))
        return [name for name in weights if name in ranked[:_MAX_MAPS]]


def condensed(chart: Chart, bin_ms: float) -> Chart:
    panels, onset_ms = chart.panels, 1000 * np.ceil(chart.early_ms / 1000)
    pooled, widest_ms = [], 0.0
    for panel in panels:
        bins = int(np.flatnonzero(panel.clips >= LEAST_CLIPS * panel.clips.max())[-1]) + 1
        stretch = bins * bin_ms > 4 * onset_ms and bin_ms < onset_ms and not panel.start_ms
        onset = int(np.ceil(onset_ms / bin_ms)) if stretch else 0
        step = -(-(bins - onset) // (_MAX_LATER_POINTS if stretch and panels[1:] else _MAX_POINTS))
        first = np.arange(0, onset, max(-(-onset // _MAX_ONSET_POINTS), 1))
        starts = np.r_[first, onset + _pool_starts(panel, bins - onset, step)]
        averaged, end_ms = _averaged(panel, starts, bins), panel.start_ms + bins * bin_ms
        pooled.append(replace(averaged, end_ms=end_ms, stretched_ms=onset_ms if stretch else 0))
        widest_ms = max(widest_ms, step * bin_ms)
    pairs = zip(pooled, panels, strict=True)
    return replace(
        chart,
        panels=pooled,
        averaged_ms=widest_ms if widest_ms > bin_ms else 0,
        shortened=any(new.end_ms < old.end_ms - bin_ms / 2 for new, old in pairs),
    )


def rebinned(panel: Panel, step: int) -> Panel:
    """Average every `step` bins."""
    return _averaged(panel, _pool_starts(panel, len(panel.times_ms), step), len(panel.times_ms))


def _pool_starts(panel: Panel, bins: int, step: int) -> np.ndarray:
    """One point must not stand for times on both sides of an event."""
    return np.union1d(0, np.arange(np.count_nonzero(panel.times_ms < 0) % step, bins, step))


def _averaged(panel: Panel, starts: np.ndarray, stop: int) -> Panel:
    def average(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values[:stop])
        totals = np.add.reduceat(np.where(known, values[:stop], 0), starts)
        return ratio(totals, np.add.reduceat(known.astype(int), starts))

    curves = [
        replace(
            curve,
            mean=average(curve.mean),
            sem=average(curve.sem),
            band=curve.band and (average(curve.band[0]), average(curve.band[1])),
            clips=None if curve.clips is None else average(curve.clips),
            truth=None if curve.truth is None else average(curve.truth),
            chance=None if curve.chance is None else average(curve.chance),
        )
        for curve in panel.curves
    ]
    times_ms, clips = average(panel.times_ms), average(panel.clips)
    return replace(panel, times_ms=times_ms, clips=clips, curves=curves)
