"""A comparison's one main finding and its cautions, for the front page."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.summaries import interest
from salfuse.maps.catalogue import PAPER, WHOLE_FACE
from salfuse.report import timing
from salfuse.report.cautions import note_cautions
from salfuse.report.differences import (
    Row,
    claim,
    contrast_text,
    evidence_text,
    footing,
    kind_of,
    sides,
    subject,
    term_name,
    value_text,
)
from salfuse.report.headlines import Caution
from salfuse.report.links import difference_link
from salfuse.stats.permutations import ALPHA

_BACKGROUND = set(PAPER) - {"face"}
"""Weights sum to 1, so these take up what faces and areas lose."""
_MOST_OTHERS = 4


class MainFinding(NamedTuple):
    sentence: str
    row: Row
    """Of `clusters`, `overall` or `timing`."""
    watch: str = ""


def title(comparison: Comparison) -> str:
    asked, measure = comparison.question, MEASURES[comparison.measure]
    limits = [
        asked.groups and " and ".join(asked.groups),
        asked.category and f"category {asked.category}",
        asked.strata and f"within {asked.strata}",
        asked.reference and f"against {asked.reference}",
        asked.window_ms and timing.whole_period(comparison),
    ]
    words = f"{(measure.noun or measure.name).capitalize()} by {term_name(asked.by)}"
    return f"{words} ({', '.join(filter(None, limits))})" if any(limits) else words  # type: ignore[arg-type]


def main_finding(comparison: Comparison) -> MainFinding:
    """Choose the clearest significant finding of an interaction, or else of the first term."""
    terms = comparison.terms["term"].unique().tolist()
    for term in sorted(terms, key=lambda term: -term.count(":")):
        # A later term may only be allowed for, so its findings do not speak for the comparison.
        if (":" in term or term == terms[0]) and (found := _significant(comparison, term)):
            return found
    return _nothing(comparison, terms[0])


def other_claims(comparison: Comparison, main: MainFinding) -> list[str]:
    """Return the clearest finding of each other area, or pair of groups, in the main one's term."""
    told = {(main.row["feature"], main.row["first"], main.row["second"])}
    claims = []
    for row in _differences(comparison, main.row["term"]):
        key = row["feature"], row["first"], row["second"]
        if key not in told and row["feature"] not in _BACKGROUND:
            told.add(key)
            sentence = claim(comparison, row)
            claims.append(f"{sentence} {_qualifiers(comparison, sentence)}".strip())
    # What the user added is answered even if nothing is found in it.
    named, overall = {feature for feature, *_ in told}, comparison.overall
    rows = overall[overall["term"] == main.row["term"]].sort_values("p", kind="stable")
    for row in rows.drop_duplicates("feature").to_dict("records"):
        is_asked = (
            row["feature"] not in named and interest(row["feature"], comparison.provenance) < 2
        )
        if is_asked and np.isfinite(row.get("first_value", np.nan)):
            what = subject(comparison, row["feature"])
            claims.append(f"No significant difference in {what}: {_both_values(comparison, row)}.")
    return claims[:_MOST_OTHERS]


def _qualifiers(comparison: Comparison, sentence: str) -> str:
    """Return what the comparison's own page goes on to say of a finding."""
    lines = (line.partition(sentence)[2] for line in comparison.findings if sentence in line)
    return next(lines, "").strip()


def _rows(comparison: Comparison, term: str, table: str, p: str = "p") -> list[Row]:
    if (found := getattr(comparison, table)) is None:
        return []
    return found[(found["term"] == term) & (found[p] <= ALPHA)].to_dict("records")


def _differences(comparison: Comparison, term: str) -> list[Row]:
    """Return the significant ones, the clearest first. What was not asked about comes last."""
    by_products = (WHOLE_FACE, "face") if comparison.divides_face else ()
    return sorted(
        [*_rows(comparison, term, "overall", "p_corrected"), *_rows(comparison, term, "clusters")],
        key=lambda row: (
            row["feature"] in _BACKGROUND,
            row["feature"] in by_products,
            row.get("p_corrected", row["p"]),
        ),
    )


def _significant(comparison: Comparison, term: str) -> MainFinding | None:
    in_time = _rows(comparison, term, "timing")
    in_time.sort(key=lambda row: (row["kind"] == "lag", row["p"]))
    in_size = _differences(comparison, term)
    is_onset = bool(in_time) and in_time[0]["kind"] == "onset"
    if is_onset and (":" in term or not in_size):
        return MainFinding(timing.onset_findings(comparison, term)[0], in_time[0])
    if in_size:
        row = in_size[0]
        return MainFinding(claim(comparison, row), row, difference_link(row, comparison))
    if in_time:
        sentence = timing.lag_findings(comparison, term)[0].partition("). ")[0] + ")."
        return MainFinding(sentence, in_time[0])
    return None


def _nothing(comparison: Comparison, term: str) -> MainFinding:
    """Say that nothing is significant, and how large the most wanted difference could still be."""
    measure, overall = MEASURES[comparison.measure], comparison.overall
    rows = overall[overall["term"] == term].to_dict("records")
    row = min(
        rows,
        key=lambda r: (
            np.isnan(r["difference"]),
            r["feature"] in _BACKGROUND,
            interest(r["feature"], comparison.provenance),
            -np.nan_to_num(r.get("first_value", 0) + r.get("second_value", 0)),
        ),
    )
    if np.isnan(row["difference"]):
        return MainFinding(f"The effect of {term_name(term)} cannot be estimated.", row)
    text = f"No {measure.noun or measure.name} differs significantly by {term_name(term)}"
    if np.isfinite(row.get("first_value", np.nan)):
        text += f": {subject(comparison, row['feature'])} is {_both_values(comparison, row)}"
    return MainFinding(f"{text}.", row, difference_link(row, comparison))


def _both_values(comparison: Comparison, row: Row) -> str:
    """Give the two sides of a difference that is not significant, and its interval."""
    width, kind = row["high"] - row["low"], kind_of(comparison, row)
    higher, lower = (
        f"{value_text(comparison, row[f'{side}_value'], width, kind)} in {row[side]}"
        for side in sides(row)
    )
    evidence = evidence_text(comparison, row, f" of {contrast_text(comparison, row)}:")
    if row["low"] * row["high"] > 0:  # it would seem to contradict the p
        evidence = f"uncorrected {evidence} once corrected for all tests"
    when = timing.whole_period(comparison)
    return f"{higher} and {lower} {when}{footing(comparison, row)} ({evidence})"


def cautions(
    comparison: Comparison,
    main: MainFinding,
    tracking: list[str],
    figures: Mapping[str, Mapping[str, str]],
) -> list[Caution]:
    """`tracking` has the notes on how that goes with the design.

    `figures` has the `figure` and `caption` of those that were drawn of margins and tracking.
    """

    def caution(clause: str, lines: list[str], gravity: int, drawn: str = "") -> list[Caution]:
        about = {"clause": clause, "details": lines, "gravity": gravity, **figures.get(drawn, {})}
        return [Caution.model_validate(about)] if lines else []

    row, lines = main.row, comparison.findings
    rest = _qualifiers(comparison, main.sentence)
    is_found = row.get("p_corrected", row["p"]) <= ALPHA

    def said(holds: bool, words: str) -> list[str]:
        sentences = filter(lambda each: words in each, re.split(r"(?<=\.) (?=[A-Z])", rest))
        return [" ".join([main.sentence, *sentences])] if holds else []

    is_fragile, is_lag = row.get("robust") == "no", is_found and row.get("p_without_lag", 0) > ALPHA
    margins = said("on the margin" in rest, "margin")
    recorded = [line for line in lines if "As recorded, " in line]
    few = "the difference rests on a few observers or on one clip"
    raw = "some differences in the gaze as recorded may be due to tracking"
    return [
        *note_cautions(comparison.notes),
        *caution(few, said(is_fragile, "without"), 1),
        *caution("the verdict depends on the areas' margin", margins, 1, "margins"),
        *caution("the difference may be only a lag", said(is_lag, "lag"), 1),
        *caution(raw, recorded, 2 if is_found else 1, "tracking"),
        *caution("tracking is not equally good", tracking, 2, "tracking"),
    ]
