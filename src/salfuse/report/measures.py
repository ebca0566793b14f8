"""The measures of each observer, and a study's power, in words and as a page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.wording import counted, joined
from salfuse.analysis.groups.power import HALVES, Goal, Power
from salfuse.analysis.observers import results as analysis
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.observers.results import Measures
from salfuse.analysis.observers.study_gaze import BLOCK_MS, LEAST_SCENES
from salfuse.analysis.observers.trial_measures import visit_method
from salfuse.analysis.summaries import interest
from salfuse.maps.catalogue import divides_face, own_maps
from salfuse.maps.plan import Plan
from salfuse.report.cautions import note_cautions
from salfuse.report.faces import filled_in
from salfuse.report.headlines import Digest
from salfuse.report.links import viewer_link
from salfuse.report.methods import Methods, data_sentences, mixture_sentences, window_sentences
from salfuse.report.page import shown, write_page
from salfuse.report.timing import outcome_notes
from salfuse.study.dataset import Dataset
from salfuse.viz.curves import short_name

PAGE = "measures.html"
FILES = (*analysis.FILES, PAGE)
QUALITY_NAMES = {
    "data_loss": ("Data loss", "%", 100, ".1f"),
    "off_frame": ("Gaze off the picture", "%", 100, ".1f"),
    "offset_deg": ("Calibration offset", "°", 1, ".2f"),
    "offset_right_deg": ("Offset to the right", "°", 1, ".2f"),
    "offset_down_deg": ("Offset downwards", "°", 1, ".2f"),
    "jitter_deg": ("Jitter", "°", 1, ".2f"),
    "dispersion_deg": ("Dispersion", "°", 1, ".2f"),
    "error_deg": ("Relative error", "°", 1, ".2f"),
    "lag_ms": ("Lag", "ms", 1, ".0f"),
    "added_error_deg": ("Error added", "°", 1, ".2f"),
    "added_jitter_deg": ("Jitter added", "°", 1, ".2f"),
    "added_loss": ("Gaze taken away", "%", 100, ".1f"),
    "advanced_ms": ("Gaze advanced by", "ms", 1, ".0f"),
}
"""Each measure's name, unit, the factor to that unit, and format."""
_RELIABLE, _UNRELIABLE = 0.7, 0.5


def quantity(measure: str, feature: str, divided: bool = False) -> str:
    """Name a measure within a sentence, where faces are `divided` into parts or not.

    >>> quantity("weight", "face"), quantity("dwell", "face")
    ('the face weight', 'dwell on face')
    >>> quantity("weight", "face", divided=True), quantity("dwell", "face", divided=True)
    ('the rest-of-face weight', 'dwell on the rest of the face')
    """
    return filled_in(MEASURES[measure].phrase, feature, divided) if measure in MEASURES else measure


def measure_sentences(
    study: Dataset, plan: Plan, measures: Sequence[str], provenance: Mapping[str, Any]
) -> list[str]:
    settings = study.settings.analysis
    definitions = [MEASURES[name].method(settings) for name in measures]
    if any(MEASURES[name].by_trial for name in measures):
        definitions.insert(0, visit_method(settings))
    if "scatter_deg" in provenance:
        definitions[:0] = mixture_sentences(plan, settings, provenance["scatter_deg"])
    return [*data_sentences(study, plan), *window_sentences(settings), *definitions]


def in_words(measures: Measures, study: Dataset, plan: Plan, notes: Sequence[str]) -> Measures:
    names = measures.reliability["measure"].unique().tolist()
    sentences = measure_sentences(study, plan, names, measures.provenance)
    sentences += [
        f"{name.capitalize()}s were corrected for each observer's lag, offset and scatter, all "
        "estimated from their agreement with the other observers."
        for name in names
        if MEASURES[name].corrects_observers
    ]
    by_scene = len({clip.scene for clip in study.clips}) >= LEAST_SCENES
    halves = "scenes" if by_scene else f"stretches of up to {BLOCK_MS / 1000:g} s"
    sentences.append(
        f"Reliability is the correlation over observers between alternate {halves}, stepped up by "
        "the Spearman-Brown formula."
    )
    methods = Methods.of(sentences)
    return replace(
        measures,
        findings=[line for line, _ in _reliabilities(measures)],
        notes=(*trial_notes(measures), *notes, *study.notes, *plan.notes),
        methods=methods.text,
        references=methods.references,
    )


def trial_notes(measures: Measures) -> list[str]:
    if (trials := measures.trials) is None:
        return []
    trials = trials[trials["outcome"] != ""]
    # Faces are sought in every study, and many have none.
    has_faces = (trials["outcome"][trials["feature"] == "face"] != "not shown").any()
    counts = trials[(trials["feature"] != "face") | has_faces].value_counts(
        ["feature", "outcome"], sort=False
    )
    return outcome_notes(counts.reset_index(name="trials"))


def _is_divided(measures: Measures) -> bool:
    return divides_face(measures.provenance["settings"]["features"], own_maps(measures.provenance))


def _reliabilities(measures: Measures) -> list[tuple[str, str]]:
    """Each has the address of the first curve that it names, or ""."""
    table, divided = measures.reliability, _is_divided(measures)
    verdicts = {
        "Reliable enough to relate to other measures of a person": (_RELIABLE, np.inf),
        "Fairly reliable, so correlations with them will be weakened": (_UNRELIABLE, _RELIABLE),
        "Mostly noise in any one person, so do not relate them to symptoms": (-np.inf, _UNRELIABLE),
    }
    lines = []
    for verdict, (low, high) in verdicts.items():
        rows = table[table["reliability"].between(low, high, "left")]
        rows = rows[["measure", "feature", "reliability"]].to_numpy()
        named = [f"{quantity(m, f, divided)} (r = {shown(r)})" for m, f, r in rows]
        links = (
            viewer_link(result="measure", measure=m, feature=f)
            for m, f, _ in sorted(rows, key=lambda row: interest(row[1], measures.provenance))
            if MEASURES[m].over_time
        )
        if named:
            lines.append((f"{verdict}: {joined(named)}.", next(links, "")))
    return lines or [("There are too few observers to measure reliability.", "")]


def _in_units(summary: pd.DataFrame, divided: bool) -> pd.DataFrame:
    """Give the table of means the names and the units that other pages use."""
    summary = summary.dropna(subset="mean")
    measures = [MEASURES[name] for name in summary["measure"]]
    specs = ["%" if measure.unit.is_share else measure.unit.spec for measure in measures]
    return summary.assign(
        measure=[measure.title for measure in measures],
        feature=[short_name(name, divided) for name in summary["feature"]],
        **{name: list(map(shown, summary[name], specs)) for name in ("mean", "std")},
    )


def write_report(measures: Measures, folder: Path) -> None:
    analysis.write_measures(measures, folder)
    whole = measures.observations[measures.observations["period"] == "all"]
    totals = whole.assign(total=whole["value"] * whole["points"]).groupby(
        ["measure", "feature", "observer"]
    )
    by_observer = totals["total"].sum() / totals["points"].sum()
    summary = measures.reliability.join(
        by_observer.groupby(["measure", "feature"]).agg(["mean", "std"]), on=["measure", "feature"]
    )
    columns = {
        name: (f"{title} ({unit})", spec) if scale == 1 else (title, ".1%")
        for name, (title, unit, scale, spec) in QUALITY_NAMES.items()
        if name in measures.tracking
    }
    figure, divided = None, _is_divided(measures)
    if measures.transitions is not None and len(measures.transitions):
        from salfuse.viz.style import save_figure  # matplotlib is slow to import
        from salfuse.viz.timing import draw_transitions

        figure = folder.absolute() / "figures" / "measure_transitions.svg"
        named = {
            end: [short_name(name, divided) for name in measures.transitions[end]]
            for end in ("from", "to")
        }
        drawn = draw_transitions(measures.transitions.assign(**named), len(measures.tracking))
        save_figure(drawn, figure.with_suffix(""))
    context = {
        "transitions_figure": figure,
        "measures": measures,
        "size": [
            counted(whole["clip"].nunique(), "clip"),
            counted(len(measures.tracking), "observer"),
        ],
        "meanings": [MEASURES[name].meaning for name in summary["measure"].unique()],
        "findings": _reliabilities(measures),
        "summary": _in_units(summary, divided),
        "tracking_columns": {"observer": "Observer"} | columns,
    }
    write_page(PAGE, folder / PAGE, context)
    cautions = note_cautions(measures.notes)
    reliable = (known := summary["reliability"].dropna()) >= _RELIABLE
    gist = (
        f"Measures that are reliable enough to tell people apart: {reliable.sum()} of {len(known)}."
    )
    digest = Digest(page=PAGE, title="Each observer", gist=gist * any(known), cautions=cautions)
    digest.save(folder, "measure")


def power_in_words(table: pd.DataFrame, goal: Goal) -> Power:
    lines, suffix = [], goal.measure.unit.suffix if goal.measure.unit.scale == 1 else ""
    for (term, first, second), contrast in table.groupby(["term", "first", "second"], sort=False):
        about = "two equal groups" if term == HALVES else f"{first} and {second}"
        size = counted(contrast["units"].iloc[0], contrast["unit"].iloc[0])
        often = f"between {about} would be found {goal.power:.0%} of the time"
        if contrast["smallest"].isna().all():
            lines.append(
                f"With {size}, no difference {often}, however large. Give a larger pilot: it takes "
                "4 in each group, or 6 with both conditions, for any p to reach .05."
            )
            continue
        lines.append(f"With {size}, these differences {often}:")
        for feature, rows in contrast.dropna(subset="smallest").groupby("feature", sort=False):
            whens = [
                "if it lasts" if np.isnan(ms) else f"for {ms:,.0f} ms" for ms in rows["duration_ms"]
            ]
            sizes = [
                f"{shown(size, ',.0f' if size >= 10 else '.2g')}{suffix} {when}"
                for size, when in zip(rows["smallest"], whens, strict=True)
            ]
            line = f"  {quantity(goal.measure.name, str(feature))}: {', or '.join(sizes)}."
            if goal.difference is not None:
                needs = [
                    f"{counted(needed, unit)} {when}"
                    for needed, unit, when in zip(rows["needed"], rows["unit"], whens, strict=True)
                ]
                line += f" To find {goal.difference:g} takes {', or '.join(needs)}."
            lines.append(line)
    return Power(table, lines)
