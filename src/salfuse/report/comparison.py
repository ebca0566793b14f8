"""A comparison in words and as a page: what it found, what that rests on, and its methods."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.wording import counted, joined
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.groups import comparison as analysis
from salfuse.analysis.groups import shelf
from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.maps.plan import Plan
from salfuse.quality.matching import FIXATION_MS
from salfuse.report import timing
from salfuse.report.cautions import SYNTHETIC
from salfuse.report.comparison_digest import (
    MainFinding,
    cautions,
    main_finding,
    other_claims,
    title,
)
from salfuse.report.differences import (
    Row,
    claim,
    contrast_text,
    direction,
    evidence_text,
    kind_of,
    period,
    sides,
    size_text,
    subject,
    term_name,
)
from salfuse.report.headlines import Digest, Headline
from salfuse.report.links import difference_link
from salfuse.report.measures import QUALITY_NAMES, measure_sentences
from salfuse.report.methods import Methods
from salfuse.report.page import p_text, shown, write_page
from salfuse.stats.clusters import THRESHOLD_Z
from salfuse.stats.permutations import ALPHA
from salfuse.study.dataset import Dataset
from salfuse.viz.curves import short_name

PAGE = "comparison.html"
FILES = (*analysis.FILES, PAGE)
_MAIN_FIGURE = "comparison_main"
TRUSTED_ERROR_DEG = 2.0
"""Up to this difference in error, the matching is known to keep false findings to chance."""
_NOTABLE = {"offset_deg": 0.3, "jitter_deg": 0.3, "error_deg": 0.3, "data_loss": 0.05}
_MOST_FINDINGS, _MOST_RECORDED, _MOST_FIGURES = 6, 2, 4
_CAPTIONS = {
    "margins": (
        "The differences with other margins around all areas, with 95% intervals. A filled dot is "
        "significant."
    ),
    "tracking": "Each observer's tracking as recorded, where it differs. Lines are medians.",
}
_IN_UNITS = (
    *("first_value", "second_value", "difference", "low", "high"),
    *("if_behaviour", "recorded_difference"),
)


def in_words(
    comparison: Comparison, study: Dataset, plan: Plan, notes: Sequence[str]
) -> Comparison:
    methods = Methods.of(
        [
            *measure_sentences(study, plan, [comparison.measure], comparison.provenance),
            *_tests(comparison),
            *timing.method_sentences(comparison),
        ]
    )
    return replace(
        comparison,
        findings=findings(comparison),
        notes=(
            *tracking_notes(comparison),
            *trial_notes(comparison),
            *notes,
            *study.notes,
            *plan.notes,
        ),
        methods=methods.text,
        references=methods.references,
    )


def findings(comparison: Comparison) -> list[str]:
    """Describe, term by term, the differences whose family-wise p is significant."""
    by_term = _linked_findings(comparison)
    lead_in = "{}: " * (len(by_term) > 1)
    return [lead_in.format(term) + line for term, own in by_term.items() for line, _ in own]


def _linked_findings(comparison: Comparison) -> dict[str, list[tuple[str, str]]]:
    """By term. Each has its address in the viewer, or "". The main finding comes first."""
    terms, found = comparison.terms.drop_duplicates("term"), {}
    main = main_finding(comparison)
    for term in sorted(terms.to_dict("records"), key=lambda row: row["term"] != main.row["term"]):
        lags, onsets = (
            of(comparison, term["term"]) for of in (timing.lag_findings, timing.onset_findings)
        )
        own = [*_term_findings(comparison, term), *((line, "") for line in (*onsets, *lags))]
        found[term_name(term["term"])] = sorted(own, key=lambda line: main.sentence not in line[0])
    return found


def _of_what_shows(comparison: Comparison, table: pd.DataFrame) -> pd.DataFrame:
    """Leave out areas that never show, as faces do not in many studies."""
    curves = comparison.curves
    never = set(curves["feature"]) - set(curves["feature"][curves["mean"].notna()])
    return table if never == set(curves["feature"]) else table[~table["feature"].isin(never)]


def _term_findings(comparison: Comparison, term: Row) -> list[tuple[str, str]]:
    clusters, overall = (
        _of_what_shows(comparison, t[t["term"] == term["term"]])
        for t in (comparison.clusters, comparison.overall)
    )
    unknown = overall["difference"].isna()
    if unknown.all():
        lack = f"Too few {term['unit']}s bear on it, so it is not known whether anything differs."
        return [(f"This term cannot be estimated. {lack}", "")]
    timed, whole = [], []
    for row in clusters[clusters["p"] <= ALPHA].to_dict("records"):
        timed.append((_finding(comparison, term, row), difference_link(row, comparison)))
    for row in overall[overall["p_corrected"] <= ALPHA].sort_values("p").to_dict("records"):
        text = _finding(comparison, term, row)
        if term["unit"] == "observer" and "recorded_p" in row:
            recorded = _recorded(comparison, term, row)
            text += f" As recorded it is {recorded}."
        if others := _other_verdicts(comparison, row):
            text += f" The verdict depends on the margin: it does not hold with {others}."
        whole.append((text, difference_link(row, comparison)))
    lines = [*timed[:_MOST_FINDINGS], *whole[:_MOST_FINDINGS]]
    if absence := _absence(comparison, bool(timed), bool(whole)):
        lines.append((absence, ""))
    if more := len(timed[_MOST_FINDINGS:] + whole[_MOST_FINDINGS:]):
        lines.append((f"Further significant differences, in the tables: {more}.", ""))
    for (first, second), subset in overall[unknown].groupby(["first", "second"], sort=False):
        what = joined([subject(comparison, name) for name in subset["feature"]])
        lines.append((f"Between {first} and {second}, {what} cannot be estimated.", ""))
    for row in overall[~unknown & ~(overall["p_corrected"] <= ALPHA)].to_dict("records"):
        if others := _other_verdicts(comparison, row):
            text = (
                f"For {subject(comparison, row['feature'])}, the verdict depends on the "
                f"margin: {row['first']} and {row['second']} would differ with {others}."
            )
            lines.append((text, difference_link(row, comparison)))
    if "recorded_p" in overall and term["unit"] == "observer":
        for row in (
            overall.query("recorded_p <= @ALPHA < p_corrected")
            .head(_MOST_FINDINGS)
            .to_dict("records")
        ):
            text = (
                f"As recorded, {subject(comparison, row['feature'])} differs: "
                f"{_recorded(comparison, term, row)} ({p_text(row['recorded_p'])}). But the data "
                "cannot separate that from tracking quality: with tracking made equal, "
                f"{contrast_text(comparison, row)} is "
                f"{size_text(comparison, abs(row['difference']))} "
                f"({evidence_text(comparison, row)})."
            )
            lines.append((text + _if_behaviour(comparison, row), difference_link(row, comparison)))
        lines += _only_as_recorded(comparison, term["term"], clusters)[:_MOST_RECORDED]
        for row in overall.query("recorded_p > @ALPHA < p_corrected").to_dict("records"):
            if text := _if_behaviour(comparison, row):
                what = subject(comparison, row["feature"])
                text = f"{what[0].upper()}{what[1:]} does not differ significantly.{text}"
                lines.append((text, difference_link(row, comparison)))
    return lines


def _absence(comparison: Comparison, has_cluster: bool, has_whole: bool) -> str:
    """Say which test found nothing, in words that fit what the other found."""
    measure, throughout = MEASURES[comparison.measure], timing.whole_period(comparison)
    if has_whole:
        return "No shorter stretch stands out by itself." * (measure.over_time and not has_cluster)
    text = f"{measure.noun or measure.name} differs significantly"
    if has_cluster:
        return f"Averaged {throughout}, no {text}."
    return f"No {text} {throughout}{', or in any stretch of time' * measure.over_time}."


def _other_verdicts(comparison: Comparison, row: Row) -> str:
    """Name the margins with which a whole-period test would end otherwise."""
    if (table := comparison.margins) is None:
        return ""
    keys = ["term", "first", "second", "feature"]
    own = table[(table[keys] == [row[key] for key in keys]).all(axis=1)]
    verdicts = np.sign(own["difference"].fillna(0)) * (own["p_corrected"] <= ALPHA)
    verdict = np.sign(row["difference"]) * (row["p_corrected"] <= ALPHA)
    margins = [f"{margin_deg:g}°" for margin_deg in own["margin_deg"][verdicts != verdict]]
    return f"a margin of {' or '.join(margins)}" if margins else ""


def _only_as_recorded(
    comparison: Comparison, term: str, clusters: pd.DataFrame
) -> list[tuple[str, str]]:
    """Name the stretches of time that differ as recorded, but nowhere once tracking is equal."""
    if (recorded := comparison.clusters_recorded) is None:
        return []
    lines, kept, keys = [], clusters[clusters["p"] <= ALPHA], ["first", "second", "feature"]
    for row in recorded[(recorded["term"] == term) & (recorded["p"] <= ALPHA)].to_dict("records"):
        alike = kept[(kept[keys] == [row[key] for key in keys]).all(axis=1)]
        if not ((alike["start_ms"] < row["end_ms"]) & (alike["end_ms"] > row["start_ms"])).any():
            text = (
                f"As recorded, {subject(comparison, row['feature'])} differs "
                f"{period(comparison, row)} ({p_text(row['p'])}), but not "
                "with tracking made equal."
            )
            lines.append((text, difference_link(row, comparison)))
    return lines


def _if_behaviour(comparison: Comparison, row: Row) -> str:
    """Speak of the other reading, if it lies outside the interval that the first alone has."""
    other = row.get("if_behaviour", np.nan)
    apart = abs(other - row["difference"])
    if not apart > (row.get("high", np.nan) - row.get("low", np.nan) - apart) / 2:
        return ""
    return (
        " One group's gaze is also shifted a little, which can be calibration or a way of looking. "
        f"If it is the latter, {contrast_text(comparison, row)} is "
        f"{size_text(comparison, other * direction(row))}, and not "
        f"{size_text(comparison, abs(row['difference']), False)}; the interval holds both."
    )


def _finding(comparison: Comparison, term: Row, row: Row) -> str:
    text = claim(comparison, row)
    if _largest(comparison, "added_error_deg") > TRUSTED_ERROR_DEG and term["unit"] == "observer":
        text += " Tracking differs too much to be sure that this is not its doing."
    text += _if_behaviour(comparison, row)
    text += timing.lag_remark(
        row, size_text(comparison, row.get("without_lag", np.nan) * np.sign(row["difference"]))
    )
    return text + _robustness(row, term["unit"], len(comparison.provenance.get("geometry", ())))


def _robustness(row: Row, unit: str, clips: int) -> str:
    if not row.get("robust"):
        return ""
    if row["robust"] == "yes":
        units, tried = f"{unit}s", row.get("robust_among", np.nan)
        if tried > 0:
            units = f"of the {tried:.0f} {units} that add most to it"
        clip = ", or any one clip" if clips > 1 else ""
        return f" It survives leaving out any two {units}{clip}."
    lost = [row["rests_on"]] if row["rests_on"] else []
    lost += [f"the clip {row['rests_on_clip']}"] if row["rests_on_clip"] else []
    return f" It is no longer significant without {', or without '.join(lost)}."


def _recorded(comparison: Comparison, term: Row, row: Row) -> str:
    if term["kind"] != "groups":
        return size_text(comparison, row["recorded_difference"] * direction(row))
    spec, scale, suffix, _ = MEASURES[comparison.measure].unit
    return " against ".join(
        f"{shown(row[f'recorded_{s}'], spec)}{suffix * (scale == 1)} in {row[s]}"
        for s in sides(row)
    )


def _unequal(comparison: Comparison) -> pd.DataFrame:
    """Return the measures of tracking that differ by more than chance, and enough to matter."""
    table = comparison.quality.groupby(["term", "measure"], sort=False).agg(
        low=("value", "min"), high=("value", "max"), p=("p", "first")
    )
    table = table.reset_index()
    gaps = table["high"] - table["low"]
    # Errors add in quadrature.
    gaps = gaps.mask(
        table["measure"].str.endswith("_deg"), (gaps * (table["high"] + table["low"])).abs() ** 0.5
    )
    return table[(table["p"] <= ALPHA) & (gaps > table["measure"].map(_NOTABLE))]


def _largest(comparison: Comparison, measure: str) -> float:
    return comparison.quality["value"][comparison.quality["measure"] == measure].max()


def trial_notes(comparison: Comparison) -> list[str]:
    return [] if comparison.trials is None else timing.outcome_notes(comparison.trials)


def tracking_notes(comparison: Comparison) -> list[str]:
    notes, units = [], comparison.terms.groupby("term")["unit"].first()
    for term, measures in _unequal(comparison).groupby("term", sort=False)["measure"]:
        names = [QUALITY_NAMES[name][0].lower() for name in measures if name != "data_loss"]
        if names and units[term] == "observer":
            notes.append(
                f"Tracking differs by {term}, in {joined(names)}. That can pass for a way of "
                "looking, so every curve and test is of gaze made equal in offset and scatter."
            )
        if "data_loss" in set(measures):
            notes.append(
                f"Data loss differs by {term}. The tests allow for the amount of gaze, but cannot "
                "know where people looked while it was lost."
            )
    return notes


def _tests(comparison: Comparison) -> list[str]:
    asked, terms = comparison.question, comparison.terms
    tested = []
    for (term, unit), subset in terms.groupby(["term", "unit"], sort=False):
        sizes = [
            f"{group}: {size}".removeprefix(": ")
            for group, size in subset[["group", "size"]].to_numpy()
        ]
        tested.append(f"{term} ({', '.join(sizes)} {unit}s)")
    strata = f" within levels of {asked.strata}" if asked.strata else ""
    sentences = [f"A linear model ({comparison.by}) was fitted to test {joined(tested)}."]
    if asked.reference:
        sentences.insert(0, f"The other observers were those with {asked.reference}.")
    if (terms["unit"] == "observer").any():
        sentences.append(
            "Scores were taken relative to the mean of their frame, so only clips seen under "
            "several conditions count. Tracking was made equal over the design. Each observer's "
            "offset and scatter were estimated from the core of their gaze, by a mixture of the "
            "other observers' gaze under three blurs. Offsets were subtracted. Sharper gaze was "
            f"given Gaussian error ({_largest(comparison, 'added_error_deg'):.1f}° on each axis in "
            f"the group that got most, anew every {FIXATION_MS} ms) until the quantiles of scatter "
            "were equal, and each observer was corrected for the scatter left. A shift of a whole "
            "group was analysed both as calibration error and as behaviour; intervals hold both."
        )
        if error_method := MEASURES[asked.measure].error_method:
            sentences.append(error_method)
    clusters = (
        f"Bins of {comparison.bin_ms:.4g} ms, each joined with its neighbours, formed clusters "
        f"where |z| exceeded {THRESHOLD_Z:g}. Their excess was compared with each permutation's "
        "largest over features, contrasts and time (Maris & Oostenveld, 2007)."
    )
    return [
        *sentences,
        f"Each term was tested by {asked.permutations:,} permutations of residuals{strata} "
        "(Freedman & Lane, 1983), or by flipping their signs for effects within a unit, with a "
        "score statistic that allows unequal variances.",
        *([clusters] if MEASURES[asked.measure].over_time else []),
        "The whole period was compared with each permutation's largest z. A difference was "
        "significant only if its estimate's 95% interval (MacKinnon & White, 1985) also excluded "
        "0.",
    ]


def write_report(comparison: Comparison, folder: Path, kept: Path, workers: Workers) -> None:
    """Write `FILES` and the figures to `folder`, and again to their own folder in `kept`."""
    from salfuse.viz import comparison as viz  # matplotlib is slow to import
    from salfuse.viz.margins import draw_margins
    from salfuse.viz.observers import dotted_terms, draw_finding, draw_observers, draw_tracking
    from salfuse.viz.timing import draw_timing

    figures, drawn = (
        folder.absolute() / "figures",
        comparison.curves["term"].unique()[:_MOST_FIGURES],
    )
    groups = {
        "comparison_groups" + (f"_{n}" if n > 1 else ""): term for n, term in enumerate(drawn, 1)
    }
    ranked, earlier = viz.ranked_differences(comparison), Counter[str]()
    turns = {}
    for key in ranked:  # every term gets a figure before any gets a second
        turns[key] = earlier[key[0]]
        earlier[key[0]] += 1
    ranked.sort(key=turns.__getitem__)
    differences = {
        f"comparison_difference_{n}": key for n, key in enumerate(ranked[:_MOST_FIGURES], 1)
    }
    drawings = {
        stem: partial(viz.draw_groups, comparison, None, term, None)
        for stem, term in groups.items()
    }
    drawings |= {
        stem: partial(viz.draw_difference, comparison, None, key, None)
        for stem, key in differences.items()
    }
    if is_timed := any(t is not None and len(t) for t in (comparison.timing, comparison.onsets)):
        drawings["comparison_timing"] = partial(draw_timing, comparison)
    if comparison.margins is not None:
        drawings["comparison_margins"] = partial(draw_margins, comparison)
    dots = {
        "comparison_observers" + (f"_{n}" if n > 1 else ""): term
        for n, term in enumerate(dotted_terms(comparison)[:_MOST_FIGURES], 1)
    }
    drawings |= {s: partial(draw_observers, comparison, None, t, None) for s, t in dots.items()}
    main = main_finding(comparison)
    drawings[_MAIN_FIGURE] = partial(draw_finding, comparison, main.row)
    if panels := _tracking_panels(comparison):
        drawings["comparison_tracking"] = partial(draw_tracking, comparison, panels)
    stamp = "synthetic data" * (SYNTHETIC in comparison.notes)
    tasks = [
        Task(f"Figure {stem!r}", partial(viz.save_drawn, draw, figures / stem, stamp))
        for stem, draw in drawings.items()
    ]
    workers.run("Figures", tasks, meanwhile=lambda: analysis.write_comparison(comparison, folder))
    bins, step = viz.drawn_bins(comparison)
    own, measure = f"{shelf.FOLDER}/{comparison.name}", MEASURES[comparison.measure]
    context = {
        "comparison": comparison,
        "findings": _linked_findings(comparison),
        "measure": measure,
        "term_name": term_name,
        "readable": partial(_readable, comparison),
        "captions": _CAPTIONS,
        "drawn": drawings,
        "counts_clips": viz.counts_clips(comparison),
        "sizes": [
            f"{group or term}: {counted(size, unit)}"
            for term, unit, group, size in comparison.terms[
                ["term", "unit", "group", "size"]
            ].to_numpy()
            if group or len(comparison.terms) == 1
        ],
        "figures": figures,
        "title": title(comparison),
        "main_caption": _caption(comparison, main, step),
        # The main figure of one value for each observer is their dots already.
        "dots": dots if measure.over_time or len(comparison.overall) > 1 else {},
        "is_timed": is_timed,
        "over_time": measure.over_time,
        "whole_period": timing.whole_period(comparison),
        "groups": groups,
        "differences": {
            stem: viz.difference_label(comparison, key) for stem, key in differences.items()
        },
        "is_all_drawn": len(differences) == len(ranked),
        "averaged_ms": step * comparison.bin_ms,
        "shortened": bins < comparison.curves["time_ms"].nunique(),
        "quality": dict(map(_quality, comparison.quality.groupby("term", sort=False))),
    }
    shutil.copytree(folder, kept / own)
    write_page(PAGE, folder / PAGE, context)
    write_page(PAGE, kept / own / PAGE, context | {"top": "../../"})
    headline = Headline(
        topic="who",
        sentence=main.sentence,
        section="summary",
        figure=f"{own}/figures/{_MAIN_FIGURE}.svg",
        caption=_caption(comparison, main, step),
        watch=main.watch,
        scope=f", in the category “{name}”" if (name := comparison.question.category) else "",
        others=other_claims(comparison, main),
    )
    doubts = {
        name: {"figure": f"{own}/figures/comparison_{name}.svg", "caption": caption}
        for name, caption in _CAPTIONS.items()
        if f"comparison_{name}" in drawings
    }
    digest = Digest(
        page=f"{own}/{PAGE}",
        title=title(comparison),
        gist=main.sentence,
        headlines=[headline],
        cautions=cautions(comparison, main, tracking_notes(comparison), doubts),
    )
    digest.save(folder, "compare")
    digest.save(kept, f"compare {comparison.name}")


def _caption(comparison: Comparison, main: MainFinding, step: int) -> str:
    """Describe what `draw_finding` shows, with `step` bins to a point."""
    row, over_time = main.row, MEASURES[comparison.measure].over_time
    if "kind" in row:
        return "Onsets and lags, with their 95% intervals."
    what, term = subject(comparison, row["feature"]), term_name(row["term"])
    text = f"{what[0].upper()}{what[1:]}, by {term}, with 95% intervals."
    if kind_of(comparison, row) == "interaction":
        text = f"The interaction {term} in {what}, with its 95% interval."
    if over_time:
        clusters = comparison.clusters
        clusters = clusters[
            (clusters["term"] == row["term"]) & (clusters["feature"] == row["feature"])
        ]
        text += " A significant stretch of time is yellow." * bool((clusters["p"] <= ALPHA).any())
        text += " Dashed lines are as recorded."
        if step > 1:
            text += f" Curves are means over {step * comparison.bin_ms:,.0f} ms."
    if comparison.observer_values is not None and row["term"] in set(
        comparison.observer_values["term"]
    ):
        text += f" Each dot is one observer, {timing.whole_period(comparison)}."
    return text


def _readable(comparison: Comparison, table: pd.DataFrame) -> pd.DataFrame:
    """Give a table of differences the names and the units of the sentences."""
    table, scale = _of_what_shows(comparison, table), MEASURES[comparison.measure].unit.scale
    return table.assign(
        feature=[short_name(name, comparison.divides_face) for name in table["feature"]],
        term=table["term"].map(term_name),
        **{name: scale * table[name] for name in _IN_UNITS if name in table},
    )


def _tracking_panels(comparison: Comparison) -> list[tuple[str, str, str]]:
    """Return the term, the column and the title of each way in which groups' tracking differs."""
    if (table := comparison.observer_quality) is None:
        return []
    grouped = set(comparison.terms.query("kind == 'groups' and unit == 'observer'")["term"])
    return [
        (term, name, QUALITY_NAMES[name][0])
        for term, name in _unequal(comparison)[["term", "measure"]].to_numpy()
        if term in grouped and term in table and name in table
    ][:_MOST_FIGURES]


def _quality(of_term: tuple[Any, pd.DataFrame]) -> tuple[str, tuple[pd.DataFrame, dict[str, Any]]]:
    """Return a term's table, with a row for each measure, and the headings of its columns."""
    term, table = of_term
    rows, groups = [], {str(number): name for number, name in enumerate(table["group"].unique())}
    for measure, subset in table.groupby("measure", sort=False):
        name, unit, scale, spec = QUALITY_NAMES[str(measure)]
        values = {
            str(number): shown(scale * value, spec) for number, value in enumerate(subset["value"])
        }
        rows.append({"measure": f"{name} ({unit})", **values, "p": subset["p"].iloc[0]})
    return term, (
        pd.DataFrame(rows),
        {"measure": "Measure", **{n: (g, "number") for n, g in groups.items()}, "p": ("p", "p")},
    )
