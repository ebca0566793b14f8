"""The figures and the page that `salfuse run` writes."""

from functools import partial
from pathlib import Path

import pandas as pd

from salfuse._utils.wording import counted
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.summaries import Summaries, recovery_errors, with_true_curves
from salfuse.analysis.weights.results import FILES as DATA_FILES
from salfuse.analysis.weights.results import Results, write_results
from salfuse.maps.catalogue import meaning
from salfuse.report.findings import area_name, findings, recovery_finding
from salfuse.report.page import write_page
from salfuse.viz.curves import (
    dwell_chart,
    example_drawing,
    recovery_chart,
    scheme_name,
    score_chart,
    weight_chart,
)
from salfuse.viz.drawings import LEAST_CLIPS, Chart, ExampleDrawing
from salfuse.viz.render import save_drawing

_FIGURES = (
    "example",
    "example_without_faces",
    "weights",
    "weights_without_faces",
    "weights_em",
    "dwell",
    "scores",
)
FILES = (
    *DATA_FILES,
    "report.html",
    *(f"figures/{name}.{kind}" for name in _FIGURES for kind in ("png", "svg")),
)
_THINNED = {
    "categories": "These are the {} largest of {} categories.",
    "maps": "These are the {} heaviest of {} maps.",
    "schemes": "Of your {1} maps alone, the {0} best are drawn.",
}
_EFFECTS = {
    "scheme": "Scheme",
    "period": "Period",
    "scheme:period": "Scheme \N{MULTIPLICATION SIGN} period",
}


def write_run(
    results: Results, folder: Path, workers: Workers, true_weights: pd.DataFrame | None = None
) -> None:
    """Write all of `FILES`. `true_weights` marks the study as synthetic, and adds its recovery."""
    drawings, summaries = _drawings(results), Summaries(results)
    found, stamp = findings(summaries), ""
    if true_weights is not None:
        drawings["recovery"] = recovery_chart(results, with_true_curves(results, true_weights))
        found.insert(0, recovery_finding(recovery_errors(results, true_weights)))
        stamp = "synthetic data"
    figures = folder.absolute() / "figures"
    tasks = [
        Task(
            f"Figure {name!r}",
            partial(save_drawing, drawing, figures / name, stamp),
            len(drawing.panels) if isinstance(drawing, Chart) else 1,
        )
        for name, drawing in drawings.items()
    ]
    workers.run("Figures", tasks, meanwhile=partial(write_results, results, folder))
    areas = set() if results.dwell is None else set(results.dwell["feature"])
    meanings = [
        (area_name if name in areas else meaning)(name, results.divides_face)
        for name in results.features
    ]
    context = {
        "results": results,
        "analysis": results.analysis,
        "size": _size(results),
        "findings": found,
        "summaries": summaries,
        "features": pd.DataFrame({"feature": results.features, "meaning": meanings}),
        "scores": summaries.scores.assign(name=summaries.scores.index.map(scheme_name)),
        "dwell": summaries.dwell(["category", "feature"]),
        "by_id": summaries.by_id,
        "drawings": drawings,
        "remarks": {n: _remarks(each) for n, each in drawings.items() if isinstance(each, Chart)},
        "anova": _anova_tables(results.anova),
        "figures": figures,
        "scenes": results.clips.groupby("category")["scene"].nunique(),
        "synthetic": true_weights is not None,
    }
    write_page("run.html", folder / "report.html", context)


def _drawings(results: Results) -> dict[str, Chart | ExampleDrawing]:
    drawings: dict[str, Chart | ExampleDrawing] = {
        "example": example_drawing(results, results.examples["with_faces"]),
        "weights": weight_chart(results, results.curves),
        "weights_em": weight_chart(results, results.curves, "em"),
        "scores": score_chart(results),
    }
    if results.has_faces:
        faceless = results.examples["without_faces"]
        drawings["example_without_faces"] = example_drawing(results, faceless)
        drawings["weights_without_faces"] = weight_chart(results, results.curves_without_faces)
    if results.dwell_curves is not None and results.dwell_curves["n"].any():
        drawings["dwell"] = dwell_chart(results, results.dwell_curves)
    return drawings


def _remarks(chart: Chart) -> list[str]:
    """Say what was averaged or left out to keep a chart legible."""
    remarks = []
    if stretched_ms := max(panel.stretched_ms for panel in chart.panels):
        remarks.append(f"The shaded first {stretched_ms / 1000:g} s is stretched.")
    if chart.averaged_ms:
        which, seconds = "Later values" if stretched_ms else "Values", chart.averaged_ms / 1000
        remarks.append(f"{which} and their bands are averaged over up to {seconds:g} s.")
    if chart.shortened:
        remarks.append(f"Curves stop where under {LEAST_CLIPS:.0%} of their clips remain.")
    return remarks + [_THINNED[what].format(*counts) for what, counts in chart.thinned.items()]


def _size(results: Results) -> list[str]:
    clips, quality = counted(len(results.clips), "clip"), results.quality
    if (categories := results.clips["category"].nunique()) > 1:
        clips += f" in {categories} categories"
    return [
        clips,
        counted(quality["observer"][quality["dropped"] == ""].nunique(), "observer"),
        counted(len(results.frames), "frame"),
        counted(len(results.features), "map"),
    ]


def _anova_tables(anova: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the F tests as `effects` and the Lasso's NSS against other schemes as `pairs`."""
    if anova.empty:
        return {}
    effects = anova[anova["test"] == "F"]
    effects = effects.assign(
        metric=effects["metric"].str.upper(),
        name=effects["effect"].map(_EFFECTS).fillna("Scheme, " + effects["period"]),
        df=[f"{one:g}, {other:g}" for one, other in effects[["df1", "df2"]].to_numpy()],
    )
    pairs = anova.query("metric == 'nss' and first == 'lasso' and second != ''")
    return {"effects": effects, "pairs": pairs.assign(name=pairs["second"].map(scheme_name))}
