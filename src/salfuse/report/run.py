"""The figures and the pages that `salfuse run` writes."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from salfuse._utils.wording import counted
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.summaries import Summaries, is_own, recovery_errors, with_true_curves
from salfuse.analysis.weights.results import FILES as DATA_FILES
from salfuse.analysis.weights.results import Results, write_results
from salfuse.maps.catalogue import meaning
from salfuse.report import findings as words
from salfuse.report.headlines import Caution, Digest, Headline
from salfuse.report.links import viewer_link
from salfuse.report.page import write_page
from salfuse.report.schemes import scheme_context
from salfuse.viz import curves as viz
from salfuse.viz.drawings import Chart
from salfuse.viz.render import Drawing, save_drawing

PAGE, SCHEMES_PAGE = "report.html", "schemes.html"
_FIGURES = (
    *("example", "example_without_faces", "dwell", "dwell_overall", "scores"),
    *("calibration", "data_loss"),
    *(f"weights{end}" for end in ("", "_by_map", "_overall", "_pooled", "_without_faces", "_em")),
)
FILES = (
    *DATA_FILES,
    PAGE,
    SCHEMES_PAGE,
    *(f"figures/{name}.{kind}" for name in _FIGURES for kind in ("png", "svg")),
)
_THINNED = {
    "categories": "These are the {} largest of {} categories.",
    "maps": "Of {1} maps, {0} are drawn: any of your own, and the heaviest others.",
    "schemes": "Of your {1} maps alone, the {0} best are drawn.",
}


def write_run(
    results: Results, folder: Path, workers: Workers, true_weights: pd.DataFrame | None = None
) -> None:
    """Write all of `FILES`. `true_weights` marks the study as synthetic, and adds its recovery."""
    drawings, summaries = _drawings(results), Summaries(results)
    found, stamp = words.findings(summaries), ""
    if true_weights is not None:
        drawings["recovery"] = viz.recovery_chart(results, with_true_curves(results, true_weights))
        found.append(words.recovery_finding(recovery_errors(results, true_weights)))
        stamp = "synthetic data"
    cautions = _with_figures(words.cautions(summaries), summaries, drawings)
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
    remarks = {name: _remarks(each) for name, each in drawings.items() if isinstance(each, Chart)}
    both = {
        "results": results,
        "analysis": results.analysis,
        "size": _size(results),
        "summaries": summaries,
        "drawings": drawings,
        "remarks": remarks,
        "figures": figures,
    }
    context = {
        "findings": found,
        "notes": [note for note in results.notes if not words.is_about_schemes(note)],
        "features": _features(results),
        "labelled": partial(_labelled, divided=results.divides_face),
        "dwell": summaries.dwell(["category", "feature"]),
        "areas_first": words.asks_for_areas(summaries),
        "by_id": summaries.by_id,
        "captions": _captions(summaries),
        "scenes": results.clips.groupby("category")["scene"].nunique(),
        "synthetic": true_weights is not None,
    }
    write_page("run.html", folder / PAGE, both | context)
    write_page(
        SCHEMES_PAGE,
        folder / SCHEMES_PAGE,
        both
        | scheme_context(summaries)
        | {"notes": list(filter(words.is_about_schemes, results.notes))},
    )
    _digest(summaries, remarks, cautions).save(folder, "run")


def _drawings(results: Results) -> dict[str, Drawing]:
    by_map = viz.Selection(by_map=True)
    drawings: dict[str, Drawing] = {
        "example": viz.example_drawing(results, results.examples["with_faces"]),
        "weights": viz.weight_chart(results, results.curves),
        "weights_by_map": viz.weight_chart(results, results.curves, asked=by_map),
        "weights_overall": viz.weight_bars(results, results.overall),
        "weights_em": viz.weight_chart(results, results.curves, "em"),
        "scores": viz.score_chart(results),
    }
    if results.clips["category"].nunique() > 1:
        pooled = viz.Selection(pooled=True)
        drawings["weights_pooled"] = viz.weight_chart(results, results.curves, asked=pooled)
    if results.has_faces:
        faceless = results.examples["without_faces"]
        drawings["example_without_faces"] = viz.example_drawing(results, faceless)
        drawings["weights_without_faces"] = viz.weight_chart(results, results.curves_without_faces)
    if results.dwell is not None and results.dwell["showing"].any():
        drawings["dwell_overall"] = viz.dwell_bars(results)
    if results.dwell_curves is not None and results.dwell_curves["n"].any():
        drawings["dwell"] = viz.dwell_chart(results, results.dwell_curves, by_map)
    return drawings


def _with_figures(
    cautions: list[Caution], summaries: Summaries, drawings: dict[str, Drawing]
) -> list[Caution]:
    """Give cautions their figures. Those that serve only a caution are added to `drawings`."""
    own = {"calibration": viz.calibration_bars, "data_loss": viz.loss_bars}
    drawn = []
    for caution in cautions:
        name, caption = words.DOUBT_FIGURES.get(caution.clause, ("", ""))
        if name in own:
            drawings[name] = own[name](summaries)
        about = {"figure": f"figures/{name}.svg", "caption": caption} if name in drawings else {}
        drawn.append(caution.model_copy(update=about))
    return drawn


def _captions(summaries: Summaries) -> dict[str, str]:
    """Return those that the report shares with the front page."""
    results = summaries.results
    margins = re.findall(r"Gaze within \S+ of .*? counted as dwell on it", results.methods)
    shown = summaries.areas.get("feature", [])
    if all(is_own(name, results.provenance) for name in shown):  # then no face ever shows
        margins = [each for each in margins if "detector" not in each]
    return {
        "weights_overall": (
            "Means over whole clips, by the Lasso. Chance is what a map gets when it is taken from "
            "other video, and the line is the 95% interval of the lead over that."
        ),
        "dwell_overall": ". ".join(
            [
                "Means over whole clips",
                *margins,
                *["Gaze in overlapping areas counts for each"] * (len(shown) > 1),
            ]
        )
        + ".",
    }


def _remarks(chart: Chart) -> list[str]:
    """Say what was smoothed or left out to keep a chart legible."""
    remarks = ["All categories are pooled."] * chart.pooled
    if stretched_ms := max(panel.stretched_ms for panel in chart.panels):
        remarks.append(f"The shaded first {stretched_ms / 1000:g} s is stretched.")
    if chart.smoothed_ms:
        remarks.append(
            f"Curves are smoothed by a Gaussian whose width at half height is a third of the time "
            f"from {chart.clock}, and at most {chart.smoothed_ms / 1000:g} s."
        )
    if chart.counts_clips:
        remarks.append("The grey strip counts the clips.")
    if chart.shortened:
        remarks.append("A curve stops where under half of its clips remain.")
    return remarks + [_THINNED[what].format(*counts) for what, counts in chart.thinned.items()]


def _features(results: Results) -> pd.DataFrame:
    areas = set() if results.dwell is None else set(results.dwell["feature"])
    meanings = [
        words.map_name(name, results)
        if is_own(name, results.provenance) and name in areas
        else meaning(name, results.divides_face)
        for name in results.features
    ]
    return pd.DataFrame({"feature": results.features, "meaning": meanings})


def _labelled(table: pd.DataFrame, divided: bool) -> pd.DataFrame:
    labels = {"feature": viz.map_label, "closest": viz.short_name}
    return table.assign(
        **{
            key: table[key].map(partial(label, divided=divided), na_action="ignore")
            for key, label in labels.items()
            if key in table
        }
    )


def _digest(summaries: Summaries, remarks: dict[str, list[str]], cautions: list[Caution]) -> Digest:
    results, watch = summaries.results, viewer_link(result="run", measure="weight")
    captions = _captions(summaries)
    curves = "weights_pooled" if "weights_pooled" in remarks else "weights"
    early = (
        "The share of gaze that each map explains. The upright dotted line ends "
        f"{results.analysis.early_period}."
    )
    headlines = [
        Headline(
            topic="what",
            sentence=words.against_chance(results.overall, results)[0],
            section="weights",
            figure="figures/weights_overall.svg",
            caption=captions["weights_overall"],
            watch=watch,
        ),
        Headline(
            topic="when",
            sentence=words.leaders_in_time(summaries),
            section="weights",
            figure=f"figures/{curves}.svg",
            caption=" ".join([early, *remarks[curves]]),
            watch=watch,
        ),
    ]
    if sentence := words.dwell_sentence(summaries):
        headlines.append(
            Headline(
                topic="areas",
                sentence=sentence,
                section="dwell",
                figure="figures/dwell_overall.svg",
                caption=captions["dwell_overall"],
                watch=viewer_link(result="run", measure="dwell"),
                is_asked=words.asks_for_areas(summaries),
            )
        )
    return Digest(
        page=PAGE,
        title="Weights",
        gist=" · ".join(_size(results)),
        headlines=headlines,
        cautions=cautions,
    )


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
