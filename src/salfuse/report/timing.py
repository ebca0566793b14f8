"""Lags, onsets and the fate of trials, in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.wording import counted
from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.groups.timing import RESAMPLES
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.report.faces import filled_in
from salfuse.report.page import p_text, shown
from salfuse.stats.onsets import PLATEAU_MS
from salfuse.stats.permutations import ALPHA

_MOST_ONSETS = 4
_OUTCOMES = {
    "looked": "have a look",
    "no look": "have none, and count as the end of their window",
    "already there": "are left out as gaze was there already",
    "lost": "are left out as gaze was lost at the event, or for long before any look",
    "not shown": "are left out as the area does not show",
}
Row = Mapping[Any, Any]


def onset_findings(comparison: Comparison, term: str) -> list[str]:
    """Compare the onsets of a term's groups, and then say when its differences begin."""
    if comparison.timing is None or comparison.onsets is None:
        return []
    onsets = comparison.onsets[comparison.onsets["term"] == term]
    rows = _rows(comparison, "onset", term).sort_values("p", kind="stable").to_dict("records")
    # An interaction is what its design is for. Beside it, only what is significant is said.
    has_interaction = _rows(comparison, "onset")["term"].str.contains(":").any()
    said = [row for row in rows if row["p"] <= ALPHA or ":" in term or not has_interaction]
    lines = [_onset_difference(comparison, row, onsets) for row in said]
    is_compared = onsets["feature"].isin([row["feature"] for row in rows]) & (onsets["group"] != "")
    for row in onsets[~is_compared].to_dict("records"):
        where = f" in {row['group']}" if row["group"] else ""
        lines.append(
            f"The onset of {_course(comparison, row)}{where} is at {_ms(row['onset_ms'])} ms since "
            f"{comparison.analysis.origin} ({_interval(row, 1)})."
        )
    return lines[:_MOST_ONSETS]


def lag_findings(comparison: Comparison, term: str) -> list[str]:
    rows = _rows(comparison, "lag", term)
    lines = []
    for row in rows[rows["p"] <= ALPHA].to_dict("records"):
        later, earlier, sign = _in_order(row)
        text = (
            f"The whole gaze is {_ms(abs(row['difference_ms']))} ms later in {later} than in "
            f"{earlier} ({_interval(row, sign)}; {p_text(row['p'])}). A late clock would look the "
            "same: if you know of one, correct it with move_gaze_later_ms."
        )
        if max(-row["low"], row["high"]) >= (most := comparison.provenance["lag_range_ms"]) - 25:
            text += f" It may be longer, as lags are sought only up to {_ms(most)} ms."
        lines.append(text)
    if lines or rows.empty:
        return lines
    row = rows.loc[rows["p"].idxmin()].to_dict()
    if min(-row["low"], row["high"]) >= comparison.provenance["lag_range_ms"]:
        return ["No lag of the whole gaze can be told, as people share too little timing."]
    later, earlier, sign = _in_order(row)
    return [
        f"No lag of the whole gaze is significant: {later} is {_ms(abs(row['difference_ms']))} ms "
        f"behind {earlier} (uncorrected {_interval(row, sign)})."
    ]


def lag_remark(row: Row, size: str) -> str:
    """Say whether a finding is only the lag. `size` is its difference without that, in words."""
    if np.isnan(p := row.get("p_without_lag", np.nan)):
        return ""
    if p <= ALPHA and row["without_lag"] * row["difference"] > 0:
        return f" It is more than the lag: with that taken out, it is {size} ({p_text(p)})."
    return f" It may be only the lag: with that taken out, it is {size}, and does not stand out."


def outcome_notes(counts: pd.DataFrame) -> list[str]:
    """Account for every trial. `counts` has `feature, outcome, trials`, and perhaps `group`."""
    notes = []
    for feature, own in counts.groupby("feature", sort=False):
        totals = own.groupby("outcome")["trials"].sum()
        fates = [f"{totals[name]:,} {fate}" for name, fate in _OUTCOMES.items() if totals.get(name)]
        notes.append(
            f"Latency to {feature}: of {counted(totals.sum(), 'trial')}, {'; '.join(fates)}."
        )
        if 2 * totals.get("no look", 0) > totals.get("looked", 0):
            notes[-1] += (
                " With so many trials without a look, latency tells mostly whether people look, "
                "and understates a delay: compare the onsets of dwell too."
            )
    return notes


def whole_period(comparison: Comparison) -> str:
    """Name, within a sentence, the period that is tested as a whole."""
    analysis, measure = comparison.analysis, MEASURES[comparison.measure]
    if window := comparison.question.window_ms:
        return f"from {_ms(window[0])} to {_ms(window[1])} ms since {analysis.origin}"
    if analysis.clock != "event":
        return "over the whole period"
    if measure.after_event or measure.by_trial:
        return f"in the {_ms(analysis.after_ms)} ms after {analysis.origin}"
    return "over the whole window, baseline included"


def method_sentences(comparison: Comparison) -> list[str]:
    sentences = []
    if comparison.question.window_ms:
        sentences.append(f"The whole period ran {whole_period(comparison)}.")
    if MEASURES[comparison.measure].by_trial:
        sentences.append(
            "Where jitter or data loss went with the design, the better gaze was given noise in "
            "every frame and gaps like the real ones, until it was as poor."
        )
    if MEASURES[comparison.measure].by_trial or comparison.analysis.clock == "event":
        sentences.append(
            "As trials can be few, the interval of a difference over the whole period was the "
            "wider of those with unequal and with pooled variances."
        )
    if len(_rows(comparison, "lag")):
        sentences.append(
            "Lag was the peak, within "
            f"{_ms(comparison.provenance['lag_range_ms'])} ms either way, of a group's mean "
            "cross-correlation with the gaze of a reference group. Where it was significant, the "
            "tests were repeated without it."
        )
    if comparison.onsets is not None and len(comparison.onsets):
        sentences.append(
            "An onset was the time at which a curve was halfway from its baseline to its own "
            f"plateau, its highest mean over {PLATEAU_MS} ms (after Miller et al., 1998)."
        )
    if comparison.timing is not None and len(comparison.timing):
        sentences.append(
            f"Times got percentile intervals from {RESAMPLES:,} wild bootstrap resamples of whole "
            "observers (or items), and Bonferroni-corrected p values within a term."
        )
    return sentences


def _onset_difference(comparison: Comparison, row: Row, onsets: pd.DataFrame) -> str:
    later, earlier, sign = _in_order(row)
    own = onsets[(onsets["feature"] == row["feature"]) & (onsets["group"] != "")]
    is_alone = own["effect"].nunique() == 1
    own = own.set_index(own["group"] if is_alone else own["effect"] + " in " + own["group"])
    late, early = (own.loc[name].to_dict() for name in (later, earlier))
    text = (
        f"The onset of {_course(comparison, late)} is {_ms(abs(row['difference_ms']))} ms later in "
        f"{late['group']} than in {early['group']} ({_interval(row, sign)}; {p_text(row['p'])}): "
        f"at {_ms(late['onset_ms'])} against {_ms(early['onset_ms'])} ms since "
        f"{comparison.analysis.origin}."
    )
    if row["p"] > ALPHA:
        return f"{text.removesuffix('.')}, which is not a significant difference."
    lags = _rows(comparison, "lag").query("p <= @ALPHA")
    lags = lags[(lags["first"] == row["first"]) & (lags["second"] == row["second"])]
    for lag_ms in lags["difference_ms"].head(1):
        is_inside = row["low"] <= lag_ms <= row["high"]
        text += " It may be only the lag." if is_inside else " The lag does not account for it."
    return text


def _course(comparison: Comparison, row: Row) -> str:
    what = filled_in(MEASURES[comparison.measure].phrase, row["feature"], comparison.divides_face)
    if row["effect"]:
        return f"the difference {row['effect']} in {what}"
    return f"the {'rise' if row['size'] > 0 else 'fall'} in {what}"


def _rows(comparison: Comparison, kind: str, term: str | None = None) -> pd.DataFrame:
    table = comparison.timing
    if table is None:
        return pd.DataFrame(columns=["term", "p"])
    return table[(table["kind"] == kind) & ((table["term"] == term) | (term is None))]


def _in_order(row: Row) -> tuple[str, str, int]:
    """Return the later, the earlier, and the sign that makes their difference positive."""
    sign = 1 if row["difference_ms"] >= 0 else -1
    later, earlier = (row["first"], row["second"])[::sign]
    return later, earlier, sign


def _interval(row: Row, sign: int) -> str:
    low, high = sorted(sign * row[end] for end in ("low", "high"))
    return f"95% interval {_ms(low)} to {_ms(high)}"


def _ms(value: float) -> str:
    return shown(value, ",.0f")
