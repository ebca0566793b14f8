"""Turning results into drawings that stay legible at any size of study."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.long_form import by_label
from salfuse._utils.wording import some
from salfuse.analysis.summaries import RECOVERY_BIN_MS
from salfuse.analysis.weights.examples import ExampleFrame
from salfuse.analysis.weights.results import Results
from salfuse.viz.colours import PALETTE, feature_looks
from salfuse.viz.drawings import Chart, Curve, ExampleDrawing, Panel, condensed, rebinned

METHOD_NAMES = {"lasso": "Lasso", "em": "EM"}
_SCHEME_NAMES = METHOD_NAMES | {
    "lasso_constant": "Lasso, constant weights",
    "mean": "Mean of the maps",
    "marat2009": "Marat 2009",
    "marat2013": "Marat 2013",
    "center_prior": "Centre prior (floor)",
    "human": "Other observers",
}
_MAX_FEATURES, _MAX_PANELS, _MAX_SINGLE_MAP_SCHEMES = 8, 24, 4
_SCHEME_LOOKS = {
    "lasso": (PALETTE[0], "solid"),
    "em": (PALETTE[3], "solid"),
    "lasso_constant": (PALETTE[5], "solid"),
    "mean": (PALETTE[2], "solid"),
    "marat2009": (PALETTE[4], "solid"),
    "marat2013": (PALETTE[1], "solid"),
    "center_prior": (PALETTE[7], "dashed"),
    "human": (PALETTE[6], "dashed"),
}
_METRICS = {
    "nss": ("NSS: higher is better", "NSS"),
    "kld": ("Kullback-Leibler divergence: lower is better", "KLD"),
}


def chosen(asked: str | Sequence[str] | None, known: Collection[str], what: str) -> list[str]:
    """Return the names asked for, or all that are known."""
    names = list(known if asked is None else [asked] if isinstance(asked, str) else asked)
    if not names or any(name not in known for name in names):
        raise InputError(f"{what} cannot be {asked!r}. Choose from {some(known, 12)}.")
    return names


def scheme_name(scheme: str) -> str:
    """Return a scheme's name in words.

    >>> scheme_name("marat2009"), scheme_name("map:text")
    ('Marat 2009', 'text alone')
    """
    return _SCHEME_NAMES.get(scheme) or f"{scheme.removeprefix('map:')} alone"


def example_drawing(results: Results, frame: ExampleFrame) -> ExampleDrawing:
    looks = feature_looks(results.ranked_features)
    return ExampleDrawing(frame, {name: looks[name][0] for name in frame.weights})


def weight_chart(
    results: Results,
    curves: pd.DataFrame,
    method: str = "lasso",
    categories: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    until_ms: float | None = None,
    every_bin: bool = False,
) -> Chart:
    """Give each category of `curves` a panel."""
    groups = {}
    for name, category_rows in by_label(curves, "category").items():
        methods = by_label(category_rows, "method")
        table = _until(methods[chosen(method, methods, "method")[0]], until_ms)
        groups[name] = by_label(table, "feature")
    names, thinned = chosen(categories, groups, "category"), {}
    if categories is None and len(names) > _MAX_PANELS:
        names = sorted(names, key=lambda name: -groups[name]["uniform"]["n"].max())[:_MAX_PANELS]
        thinned["categories"] = len(names), len(groups)
    ranked = results.ranked_features
    exists = {name for rows in groups.values() for name in rows if rows[name]["present"].any()}
    shown = chosen(features, [name for name in ranked if name in exists] or ranked, "features")
    if features is None and len(shown) > _MAX_FEATURES:
        thinned["maps"] = _MAX_FEATURES, len(shown)
        shown = shown[:_MAX_FEATURES]
    shares = method == "em" or results.analysis.lasso == "shares"
    looks, panels, quantity = feature_looks(ranked), [], "Share of gaze" if shares else "Weight"
    for name in names:
        rows = groups[name]
        clip_counts = rows["uniform"]["n"].to_numpy(float)
        lines = []
        for feature in (key for key in rows if key in shown and rows[key]["present"].any()):
            present = rows[feature]["present"].fillna(1).to_numpy()
            clips = clip_counts * present if present.mean() < 0.98 else None
            lines.append(replace(_curve(rows[feature], feature, *looks[feature]), clips=clips))
        panels.append(_panel(results, name, quantity, rows["uniform"], lines))
    return _chart(results, panels, thinned, every_bin)


def dwell_chart(
    results: Results,
    curves: pd.DataFrame,
    categories: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    until_ms: float | None = None,
    every_bin: bool = False,
) -> Chart:
    """Give a panel to each category of `curves` in which an area shows."""
    groups = {
        name: by_label(rows, "feature")
        for name, rows in by_label(_until(curves, until_ms), "category").items()
        if rows["n"].any()
    }
    names, thinned = chosen(categories, groups, "category"), {}
    if categories is None and len(names) > _MAX_PANELS:
        names, thinned["categories"] = names[:_MAX_PANELS], (_MAX_PANELS, len(groups))
    ranked = curves.groupby("feature")["mean"].mean().dropna().sort_values(ascending=False).index
    shown = chosen(features, ranked.tolist(), "features")
    looks, panels = feature_looks([*dict.fromkeys([*results.ranked_features, *ranked])]), []
    for name in names:
        rows = groups[name]
        lines = [_curve(rows[f], f, *looks[f]) for f in shown if rows[f]["n"].any()]
        clips = rows[shown[0]].assign(n=np.max([area["n"] for area in rows.values()], axis=0))
        panels.append(_panel(results, name, "Dwell", clips, lines))
    return _chart(results, panels, thinned, every_bin)


def score_chart(
    results: Results,
    category: str | None = None,
    until_ms: float | None = None,
    every_bin: bool = False,
) -> Chart:
    tables = by_label(results.score_curves, "category")
    name = "" if category is None else chosen(category, [*filter(None, tables)], "category")[0]
    schemes = {s: by_label(rows, "metric") for s, rows in by_label(tables[name], "scheme").items()}
    nss = {s: _until(metrics["nss"], until_ms)["mean"].mean() for s, metrics in schemes.items()}
    ranked = (
        pd.Series(nss).drop(list(_SCHEME_LOOKS), errors="ignore").sort_values(ascending=False).index
    )
    thinned = {}
    if len(ranked) > _MAX_SINGLE_MAP_SCHEMES:
        thinned["schemes"] = _MAX_SINGLE_MAP_SCHEMES, len(ranked)
    dotted = [(colour, "dotted") for colour in PALETTE[:_MAX_SINGLE_MAP_SCHEMES]]
    looks, panels = _SCHEME_LOOKS | dict(zip(ranked, dotted, strict=False)), []
    for metric, (title, quantity) in _METRICS.items():
        rows = {scheme: _until(metrics[metric], until_ms) for scheme, metrics in schemes.items()}
        lines = [_curve(rows[s], scheme_name(s), *looks[s]) for s in rows if s in looks]
        panels.append(_panel(results, title, quantity, rows["lasso"], lines))
    return _chart(results, panels, thinned, every_bin)


def recovery_chart(results: Results, curves: pd.DataFrame) -> Chart:
    """Lay the column `truth` of `curves` on each method's curves."""
    charts = {
        name: weight_chart(results, curves, method, every_bin=True)
        for method, name in METHOD_NAMES.items()
    }
    step = max(round(RECOVERY_BIN_MS / results.analysis.bin_ms), 1)
    top = max(chart.panels[0].limits[1] for chart in charts.values())
    panels = [
        replace(
            rebinned(panel, step), title=f"{panel.title}: {name}", limits=(panel.limits[0], top)
        )
        for name, chart in charts.items()
        for panel in chart.panels
    ]
    return replace(charts["Lasso"], panels=panels)


def _until(table: pd.DataFrame, until_ms: float | None) -> pd.DataFrame:
    if until_ms is not None and not until_ms > 0:
        raise InputError(f"until_ms cannot be {until_ms}. Give a time above 0, or leave it out.")
    return table if until_ms is None else table[table["time_ms"] < until_ms]


def _panel(
    results: Results, title: str, quantity: str, rows: pd.DataFrame, curves: list[Curve]
) -> Panel:
    """`rows` are those of a curve that exists whenever there is gaze."""
    starts_ms, bin_ms = rows["time_ms"].to_numpy(float), results.analysis.bin_ms
    clips = rows["n"].to_numpy(float)
    middles_ms, end_ms = starts_ms + bin_ms / 2, starts_ms[-1] + bin_ms
    return Panel(title, quantity, middles_ms, clips, curves, end_ms, start_ms=starts_ms[0])


def _curve(rows: pd.DataFrame, label: str, colour: str, dashes: str) -> Curve:
    band = (rows["low"].to_numpy(), rows["high"].to_numpy()) if "low" in rows else None
    truth = rows["truth"].to_numpy() if "truth" in rows else None
    mean, sem = rows["mean"].to_numpy(), rows["sem"].to_numpy()
    chance = rows["chance"].to_numpy() if "chance" in rows and rows["chance"].any() else None
    return Curve(label, colour, dashes, mean, sem, band, truth=truth, chance=chance)


def _chart(
    results: Results, panels: list[Panel], thinned: dict[str, tuple[int, int]], every_bin: bool
) -> Chart:
    analysis = results.analysis
    chart = Chart(panels, analysis.origin, analysis.early_ms, thinned)
    chart = chart if every_bin else condensed(chart, analysis.bin_ms)
    panels = [
        replace(panel, limits=_limits([p for p in chart.panels if p.quantity == panel.quantity]))
        for panel in chart.panels
    ]
    return replace(chart, panels=panels)


def _limits(panels: list[Panel]) -> tuple[float, float]:
    values = np.concatenate([[0, 0.1], *(c.mean for panel in panels for c in panel.curves)])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return 1.1 * low, min(1.1 * high, 1.02) if high <= 1.001 else 1.1 * high
