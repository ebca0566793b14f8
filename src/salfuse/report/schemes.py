"""How well each way of combining the maps predicts gaze: the sentences and tables of that page."""

from typing import Any

import pandas as pd

from salfuse._utils.wording import counted, some
from salfuse.analysis.summaries import Summaries
from salfuse.analysis.weights.schemes import LEARNED
from salfuse.report.page import shown
from salfuse.viz.curves import scheme_name

_SAME_NSS = 0.02
"""Smaller differences are called none."""
_EFFECTS = {
    "scheme": "Scheme",
    "period": "Period",
    "scheme:period": "Scheme \N{MULTIPLICATION SIGN} period",
}


def scheme_context(summaries: Summaries) -> dict[str, Any]:
    return {
        "findings": scheme_findings(summaries),
        "scores": summaries.scores.assign(name=summaries.scores.index.map(scheme_name)),
        "anova": _anova_tables(summaries.results.anova),
    }


def scheme_findings(summaries: Summaries) -> list[tuple[str, str]]:
    """Return pairs of a lead-in and what is found."""
    return [found for part in (_prediction, _timing, _fit) for found in part(summaries)]


def beats_floor(summaries: Summaries) -> bool:
    learned = str(summaries.scores["nss"][["lasso", "em"]].idxmax())
    return not summaries.nss_lead(learned, "center_prior").size <= _SAME_NSS


def _prediction(summaries: Summaries) -> list[tuple[str, str]]:
    nss, frames = summaries.scores["nss"], summaries.results.frames.dropna(subset="explained")
    learned = str(nss[["lasso", "em"]].idxmax())
    sentences = [
        f"On held-out gaze, Lasso weights score an NSS of {shown(nss['lasso'])} and EM weights "
        f"{shown(nss['em'])}, against {shown(nss['center_prior'])} for the centre prior."
    ]
    over_floor = summaries.nss_lead(learned, "center_prior")
    if not beats_floor(summaries):
        sentences.append("These maps predict no better than the centre prior.")
    elif not over_floor.is_clear:
        sentences.append("That lead may be noise.")
    rival = str(nss.drop([*LEARNED, "center_prior", "human"]).idxmax())
    lead, verdict = summaries.nss_lead("lasso", rival), "not clearly different from"
    if lead.is_clear and abs(lead.size) >= _SAME_NSS:
        verdict = "less than" if lead.size > 0 else "more than"
    sentences.append(
        f"The best fixed scheme, “{scheme_name(rival)}”, scores {shown(nss[rival])}, which is "
        f"{verdict} the Lasso's NSS."
    )
    if pd.notna(nss["human"]):
        sentences.append(
            f"Observers predict each other with an NSS of {shown(nss['human'])}. That is no "
            f"ceiling: it rises with their number, here {frames['observers'].median():.0f} in the "
            "median frame."
        )
    table = summaries.nss_by_category
    weak = table.index[table[["lasso", "em"]].max(axis=1) <= table["center_prior"] + _SAME_NSS]
    if 0 < len(weak) < len(table):
        sentences.append(
            f"In {some(weak)}, neither method beats the centre prior by more than {_SAME_NSS}."
        )
    return [("Prediction", " ".join(sentences))]


def _timing(summaries: Summaries) -> list[tuple[str, str]]:
    analysis, sentences = summaries.results.analysis, []
    early = f"in {analysis.early_period}"
    for period, when in (("early", early), ("late", "after that")):
        if (gains := summaries.nss_gaps("lasso", "lasso_constant", period)).empty:
            continue
        lead = summaries.nss_lead("lasso", "lasso_constant", period)
        if abs(lead.size) < _SAME_NSS:
            sentences.append(f"changes NSS by less than {_SAME_NSS} {when}")
        elif not lead.is_clear:
            sentences.append(f"has no clear effect on NSS {when} ({shown(lead.size, '+.2f')})")
        else:
            verb, agree = ("raises", gains > 0) if lead.size > 0 else ("lowers", gains < 0)
            clips = f"{agree.sum()} of {counted(len(gains), 'clip')}"
            sentences.append(f"{verb} NSS by {abs(lead.size):.2f} {when} ({clips})")
    text = f"Letting the Lasso's weights vary in time {', and '.join(sentences)}."
    return [("Time", text)] if sentences else []


def _fit(summaries: Summaries) -> list[tuple[str, str]]:
    explained = summaries.results.frames["explained"].median()
    text = (
        f"In the median frame, the weighted maps explain {shown(explained, '.0%')} of the variance "
        "of the gaze density. Over whole clips, a map's mean weights by Lasso and EM differ by "
        f"at most {100 * summaries.method_gap:.1f} percentage points."
    )
    if scatter_deg := summaries.results.provenance.get("scatter_deg"):
        is_fitted = summaries.results.analysis.scatter_deg == "auto"
        verb = "falls" if is_fitted else "is taken to fall"
        text += f" Gaze {verb} {scatter_deg:.2f}° from its targets (the scatter, on each axis)."
    return [("Fit", text)]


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
