"""Turning results into drawings that stay legible at any size of study."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.long_form import by_label
from salfuse._utils.wording import counted, some
from salfuse.analysis.summaries import (
    RECOVERY_BIN_MS,
    Summaries,
    interest,
    is_own,
    pooled_curves,
    with_t_band,
)
from salfuse.analysis.weights.calibration import MOVED_DEG
from salfuse.analysis.weights.examples import ExampleFrame
from salfuse.analysis.weights.results import Results
from salfuse.maps.catalogue import FACE_PARTS, ROLE_AREAS, WHOLE_FACE, meaning
from salfuse.viz.colours import PALETTE, SOFT, Look, feature_looks
from salfuse.viz.drawings import (
    Bars,
    Chart,
    Curve,
    ExampleDrawing,
    Panel,
    condensed,
    grid_columns,
    rebinned,
)

METHOD_NAMES = {"lasso": "Lasso", "em": "EM"}
_SCHEME_NAMES = METHOD_NAMES | {
    "lasso_constant": "Lasso, constant weights",
    "mean": "Mean of the maps",
    "marat2009": "Marat 2009",
    "marat2013": "Marat 2013",
    "center_prior": "Centre prior (floor)",
    "human": "Other observers",
}
_MAP_LABELS = {
    "static": "static (contrast)",
    "dynamic": "dynamic (motion)",
    "uniform": "uniform (other)",
}
_MAX_FEATURES, _MAX_PANELS, _MAX_SINGLE_MAP_SCHEMES = 6, 24, 4
_MAX_COLUMNS, _MAX_MULTIPLES, _MAX_OBSERVERS = 4, 40, 10
_MAX_BANDS = 3
"""Where more curves share a panel, their bands and chance levels would hide them."""
_ALL_CLIPS = "All clips"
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


def short_name(feature: str, divided: bool) -> str:
    """Name a map as the tables do, and say so where that is only what eyes and mouth leave.

    >>> short_name("face", True), short_name("whole_face", True), short_name("ball_a", True)
    ('rest of face', 'whole face', 'ball_a')
    """
    if "*" not in feature and meaning(feature, divided) != meaning(feature):
        return f"rest of {feature}"
    return feature.replace("_", " ") if feature in (WHOLE_FACE, *ROLE_AREAS) else feature


def map_label(feature: str, divided: bool) -> str:
    return _MAP_LABELS.get(feature) or short_name(feature, divided)


def _looks(results: Results) -> dict[str, Look]:
    tables = (table for table in (results.dwell, results.dwell_curves) if table is not None)
    return feature_looks([*results.features, *(n for t in tables for n in t["feature"].unique())])


def example_drawing(results: Results, frame: ExampleFrame) -> ExampleDrawing:
    looks = _looks(results)
    labels = {name: short_name(name, results.divides_face) for name in frame.weights}
    return ExampleDrawing(frame, {name: looks[name][0] for name in labels}, labels)


def weight_bars(results: Results, overall: pd.DataFrame) -> Bars:
    """The interval is that of the lead over chance, so it clears chance where the lead is clear."""
    is_yours = np.array([is_own(name, results.provenance) for name in overall["feature"]])
    table = overall.assign(is_own=is_yours)[is_yours | (overall["weight"].abs() > 0)]
    table = table.sort_values(["is_own", "weight"], ascending=False)
    return Bars(
        "Weight: the share of gaze that a map explains",
        *_labels_and_colours(results, table["feature"]),
        table["weight"].to_numpy(),
        table["chance"].to_numpy(),
        "chance",
        table[["excess_low", "excess_high"]].add(table["chance"], axis=0).to_numpy(),
    )


def dwell_bars(results: Results) -> Bars:
    table = Summaries(results).dwell(["feature"])
    return Bars(
        "Dwell: the share of gaze inside an area, while it shows",
        *_labels_and_colours(results, table["feature"]),
        table["dwell"].to_numpy(),
        (table["cover"] / table["showing"]).to_numpy(),
        "its share of the picture",
        np.full((len(table), 2), np.nan),
    )


def calibration_bars(summaries: Summaries) -> Bars:
    assert summaries.results.calibration is not None
    values = summaries.results.calibration.set_index("quantity")["value"]
    ways = {
        "_moved_up": f"gaze {MOVED_DEG:g}° higher",
        "": "as recorded",
        "_moved_down": f"gaze {MOVED_DEG:g}° lower",
    }
    rows = [(part, way) for part in FACE_PARTS for way in ways]
    return _plain_bars(
        "Weight by EM, if all gaze is moved",
        [f"{part}, {ways[way]}" for part, way in rows],
        [feature_looks([part])[part][0] for part, _ in rows],
        values[[part + way for part, way in rows]],
    )


def loss_bars(summaries: Summaries) -> Bars:
    worst = summaries.observers.head(_MAX_OBSERVERS)
    title = "Data loss of the observers who have most"
    return _plain_bars(title, worst["observer"].tolist(), [SOFT] * len(worst), worst["data_loss"])


def _plain_bars(title: str, labels: list[str], colours: list[str], shares: pd.Series) -> Bars:
    none = np.full((len(shares), 2), np.nan)
    return Bars(title, labels, colours, shares.to_numpy(float), none[:, 0], "", none)


def _labels_and_colours(results: Results, names: pd.Series) -> tuple[list[str], list[str]]:
    looks = _looks(results)
    return [map_label(n, results.divides_face) for n in names], [looks[n][0] for n in names]


@dataclass(frozen=True)
class Selection:
    """What a user asks a figure of curves for. See `plot_weights`."""

    categories: str | Sequence[str] | None = None
    features: str | Sequence[str] | None = None
    until_ms: float | None = None
    every_bin: bool = False
    by_map: bool = False
    pooled: bool = False
    """Whether all categories make one."""


def weight_chart(
    results: Results, curves: pd.DataFrame, method: str = "lasso", asked: Selection = Selection()
) -> Chart:
    methods = by_label(curves, "method")
    table = methods[chosen(method, methods, "method")[0]]
    exists = set(table["feature"][table["present"] > 0])
    ranked = [name for name in results.ranked_features if name in exists]
    is_share = method == "em" or results.analysis.lasso == "shares"
    quantity = "Share of gaze" if is_share else "Weight"
    return _share_chart(results, table, ranked or results.ranked_features, quantity, asked)


def dwell_chart(results: Results, curves: pd.DataFrame, asked: Selection = Selection()) -> Chart:
    """Only categories in which an area shows are drawn."""
    showing = curves["category"].isin(curves["category"][curves["n"] > 0])
    ranked = curves.groupby("feature")["mean"].mean().dropna().sort_values(ascending=False).index
    return _share_chart(results, with_t_band(curves[showing]), ranked.tolist(), "Dwell", asked)


def _share_chart(
    results: Results, table: pd.DataFrame, ranked: list[str], quantity: str, asked: Selection
) -> Chart:
    """Give each category a panel or, `by_map`, a column with a panel for each map."""
    table, thinned = _until(table, asked.until_ms), {}
    shown = chosen(asked.features, ranked, "features")
    if asked.features is None:
        own = [name for name in ranked if is_own(name, results.provenance)]
        others = [name for name in ranked if name not in own]
        room = len(ranked) if asked.by_map else max(_MAX_FEATURES - len(own), _MAX_BANDS)
        shown = sorted([*own, *others[:room]], key=lambda name: interest(name, results.provenance))
        if len(shown) < len(ranked):
            thinned["maps"] = len(shown), len(ranked)
    groups = by_label(table, "category")
    names = chosen(asked.categories, groups, "category")
    is_crowded = len(names) > _MAX_COLUMNS or len(names) * len(shown) > _MAX_MULTIPLES
    is_crowded &= asked.by_map and asked.categories is None
    if pooled := len(names) > 1 and (asked.pooled or is_crowded):
        groups, names = {_ALL_CLIPS: pooled_curves(table, _ALL_CLIPS)}, [_ALL_CLIPS]
    elif asked.categories is None and len(names) > _MAX_PANELS:
        names = sorted(names, key=lambda name: -groups[name]["n"].max())[:_MAX_PANELS]
        thinned["categories"] = len(names), len(groups)
    panels = [_category_panel(results, name, groups[name], shown, quantity) for name in names]
    if asked.by_map:
        columns = len(panels) if panels[1:] else grid_columns(len(shown))
        panels = [
            replace(panel, title=curve.label, remark=panel.title * (len(names) > 1), curves=[curve])
            for row in zip(*(panel.curves for panel in panels), strict=True)
            for panel, curve in zip(panels, row, strict=True)
        ]
        if len(names) == 1:  # then each area's panel can end where few clips still show it
            rows = by_label(groups[names[0]], "feature")
            clips = (rows[name]["n"].to_numpy(float) for name in shown)
            panels = [replace(panel, clips=n) for panel, n in zip(panels, clips, strict=True)]
        chart = _chart(results, panels, thinned, asked.every_bin, "title")
        is_table = len(names) > 1
        return replace(chart, columns=columns, is_table=is_table, counts_clips=False, pooled=pooled)
    for index, panel in enumerate(panels):
        curves = [curve for curve in panel.curves if np.isfinite(curve.mean).any()]
        curves = list(map(_bare, curves)) if len(shown) > _MAX_BANDS else curves
        remark = counted(round(panel.clips.max()), "clip")
        title = _ALL_CLIPS if list(groups) == ["all"] else panel.title
        panels[index] = replace(panel, title=title, curves=curves, remark=remark)
    return replace(_chart(results, panels, thinned, asked.every_bin), pooled=pooled)


def _category_panel(
    results: Results, name: str, table: pd.DataFrame, shown: list[str], quantity: str
) -> Panel:
    rows, looks, curves = by_label(table, "feature"), _looks(results), []
    for feature in shown:
        curve = _curve(rows[feature], map_label(feature, results.divides_face), *looks[feature])
        is_absent = "present" in table and not rows[feature]["present"].any()
        curves.append(replace(_bare(curve), mean=curve.mean * np.nan) if is_absent else curve)
    clips = rows[shown[0]].assign(n=np.max([each["n"] for each in rows.values()], axis=0))
    percent = None if quantity == "Weight" else "%"
    return replace(_panel(results, name, quantity, clips, curves), percent=percent)


def _bare(curve: Curve) -> Curve:
    return replace(curve, sem=curve.sem * np.nan, band=None, chance=None)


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
        lines = [_bare(_curve(rows[s], scheme_name(s), *looks[s])) for s in rows if s in looks]
        panels.append(_panel(results, title, quantity, rows["lasso"], lines))
    return _chart(results, panels, thinned, every_bin)


def recovery_chart(results: Results, curves: pd.DataFrame) -> Chart:
    """Lay the column `truth` of `curves` on each method's curves."""
    charts = {
        name: weight_chart(results, curves, method, Selection(every_bin=True))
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
    results: Results,
    panels: list[Panel],
    thinned: dict[str, tuple[int, int]],
    every_bin: bool,
    shared: str = "quantity",
) -> Chart:
    """Panels that are alike in the attribute `shared` get the same vertical axis."""
    analysis = results.analysis
    chart = Chart(panels, analysis.origin, analysis.early_ms, thinned)
    chart = chart if every_bin else condensed(chart, analysis.bin_ms)
    alike: dict[str, list[Curve]] = {}
    for panel in chart.panels:
        alike.setdefault(getattr(panel, shared), []).extend(panel.curves)
    limits = {key: _limits(curves) for key, curves in alike.items()}
    panels = [replace(panel, limits=limits[getattr(panel, shared)]) for panel in chart.panels]
    clips_end = any(np.ptp(panel.clips) > 0 and panel.clips.max() > 1 for panel in panels)
    return replace(chart, panels=panels, counts_clips=clips_end)


def _limits(curves: list[Curve]) -> tuple[float, float]:
    """Hold every line, and as much of the bands as leaves the lines two thirds of the height."""
    lines = [each for c in curves for each in (c.mean, c.chance, c.truth) if each is not None]
    values = np.concatenate([[0, 0.02], *lines])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    bands = np.concatenate([[high], *(curve.band[1] for curve in curves if curve.band)])
    top = 1.06 * min(float(np.nanmax(bands)), 1.4 * high)
    return 1.1 * low, min(top, 1.02) if high <= 1.001 else top
