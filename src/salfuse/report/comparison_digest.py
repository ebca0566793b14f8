"""A comparison's one main finding and its cautions, for the front page."""

from typing import NamedTuple

import numpy as np

from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.summaries import interest
from salfuse.maps.catalogue import PAPER
from salfuse.report import timing
from salfuse.report.cautions import note_cautions
from salfuse.report.differences import Row, claim, footing, interval_text, subject, value_text
from salfuse.report.headlines import Caution
from salfuse.report.links import difference_link
from salfuse.stats.permutations import ALPHA

_BACKGROUND = set(PAPER) - {"face"}
"""Weights sum to 1, so these take up what faces and areas lose."""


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
    words = f"{(measure.noun or measure.name).capitalize()} by {asked.by}"
    return f"{words} ({', '.join(filter(None, limits))})" if any(limits) else words  # type: ignore[arg-type]


def main_finding(comparison: Comparison) -> MainFinding:
    """Choose the clearest significant finding of an interaction, or else of the first term."""
    terms = comparison.terms["term"].unique().tolist()
    for term in sorted(terms, key=lambda term: -term.count(":")):
        # A later term may only be allowed for, so its findings do not speak for the comparison.
        if (":" in term or term == terms[0]) and (found := _significant(comparison, term)):
            return found
    return _nothing(comparison, terms[0])


def _significant(comparison: Comparison, term: str) -> MainFinding | None:
    def rows(table: str, p: str = "p") -> list[Row]:
        if (found := getattr(comparison, table)) is None:
            return []
        return found[(found["term"] == term) & (found[p] <= ALPHA)].to_dict("records")

    in_time = sorted(rows("timing"), key=lambda row: (row["kind"] == "lag", row["p"]))
    in_size = [*rows("overall", "p_corrected"), *rows("clusters")]
    is_onset = bool(in_time) and in_time[0]["kind"] == "onset"
    if is_onset and (":" in term or not in_size):
        return MainFinding(timing.onset_findings(comparison, term)[0], in_time[0])
    if in_size:
        row = min(
            in_size, key=lambda r: (r["feature"] in _BACKGROUND, r.get("p_corrected", r["p"]))
        )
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
        return MainFinding(f"The effect of {term} cannot be estimated.", row)
    text = f"No {measure.noun or measure.name} differs significantly by {term}"
    if np.isfinite(row.get("first_value", np.nan)):
        first, second = (
            f"{value_text(comparison, row[f'{side}_value'], row['high'] - row['low'], 'groups')} "
            f"in {row[side]}"
            for side in ("first", "second")
        )
        interval = interval_text(comparison, row, 1).replace(
            "interval", "interval of the difference"
        )
        text += (
            f": {subject(comparison, row['feature'])} is {first} and {second} "
            f"{timing.whole_period(comparison)}{footing(comparison, row)} "
            f"({interval.removesuffix('; ')})"
        )
    return MainFinding(f"{text}.", row, difference_link(row, comparison))


def cautions(comparison: Comparison, main: MainFinding, tracking: list[str]) -> list[Caution]:
    """`tracking` has the notes on how that goes with the design."""
    row, found, name = main.row, note_cautions(comparison.notes), title(comparison)
    # The page's own line has all that qualifies the finding.
    details = [f"{name}: {line}" for line in comparison.findings if main.sentence in line]
    doubts = {
        "the difference rests on a few observers or on one clip": row.get("robust") == "no",
        "the verdict depends on the areas' margin": "on the margin" in " ".join(details),
        "the difference may be only a lag": row.get("p_without_lag", 0) > ALPHA
        and row.get("p_corrected", row["p"]) <= ALPHA,
    }
    found += [Caution(clause=c, details=details, gravity=1) for c, holds in doubts.items() if holds]
    if recorded := [f"{name}: {line}" for line in comparison.findings if "As recorded, " in line]:
        clause = "some differences in the raw gaze may be due to tracking"
        found.append(Caution(clause=clause, details=recorded, gravity=2))
    if tracking:
        found.append(Caution(clause="tracking is not equally good", details=tracking, gravity=2))
    return found
