"""What a run found, and what to beware of, in plain words. Each sentence follows from numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from salfuse._utils.wording import counted, joined, some
from salfuse.analysis.summaries import RECOVERY_BIN_MS, Summaries
from salfuse.analysis.weights.calibration import MOVED_DEG
from salfuse.analysis.weights.results import Caveats, Results
from salfuse.analysis.weights.scheme_anova import ANOVA_SCENES
from salfuse.analysis.weights.schemes import LEARNED
from salfuse.fusion.heldout import TIME_BLOCKS
from salfuse.maps.catalogue import CATALOGUE, FACE_PARTS, PAPER, factors, meaning
from salfuse.maps.plan import Plan
from salfuse.report.methods import run_methods
from salfuse.report.page import shown
from salfuse.study.dataset import Dataset
from salfuse.viz.curves import METHOD_NAMES, scheme_name

_MAX_CATEGORIES, _MAX_MAPS = 5, 5
_SAME_NSS = 0.02
"""Smaller differences are called none."""
_ALIKE = 0.8
"""The correlation from which two maps are called alike."""
_CONFOUNDED = 0.8
"""A variance inflation of 5."""
_RARE = 0.2
_SAME_WEIGHT = 0.01
"""A smaller lead is none, however steady."""
_BROAD, _LEAKED_WEIGHT = {name for name, entry in CATALOGUE.items() if entry.is_low_level}, 0.04
"""Contrast and motion lie on any target too, and so take a little of its gaze."""
_WORTHLESS_BITS, _WORTHLESS_NSS = 0.005, 0.01


def findings(summaries: Summaries) -> list[tuple[str, str]]:
    """Return pairs of a lead-in and what is found."""
    parts = (_leaders, _eyes_and_mouth, _dwell, _prediction, _timing, _fit, _shots)
    return [found for part in parts for found in part(summaries)]


def _leaders(summaries: Summaries) -> list[tuple[str, str]]:
    results, clips = summaries.results, summaries.fitted_clips
    opening = f"In {results.analysis.early_period}"
    groups = [("What draws gaze", None, clips.sum())]
    if 1 < len(clips) <= _MAX_CATEGORIES:
        groups += [(f"Category “{name}”", name, count) for name, count in clips.items()]
    found = []
    for lead_in, category, count in groups:
        before, early, late = (
            _leader(summaries, period, category) for period in ("before", "early", "late")
        )
        rows = results.overall if category is None else results.trust.query("category == @category")
        sentences = [
            *_beyond_chance(rows, results.divides_face),
            before and f"Before the event, {before}.",
            early and f"{opening}, {early}.",
            late and f"{'After that' if early else 'Later'}, {late}.",
        ]
        found.append((f"{lead_in} ({counted(count, 'clip')})", " ".join(filter(None, sentences))))
    return found


def _leader(summaries: Summaries, period: str, category: str | None) -> str:
    heaviest = summaries.heaviest(period, category)
    divided = summaries.results.divides_face
    phrases = [_with_share(_name(str(name), divided), *row) for name, row in heaviest.iterrows()]
    if len(phrases) < 2:
        return f"all the weight goes to {phrases[0]}" if phrases else ""
    lead = summaries.weight_lead(heaviest.index[0], heaviest.index[1], period, category)
    if lead.is_clear and lead.size >= _SAME_WEIGHT:
        return f"the largest weight goes to {phrases[0]}, ahead of {phrases[1]}"
    return f"{joined(phrases)} weigh most, but the data do not show which leads"


def _name(feature: str, divided: bool) -> str:
    plain = feature in (*PAPER, *FACE_PARTS) and feature != "uniform"
    return meaning(feature, divided) if plain else f"the {feature} map"


def _with_share(name: str, share: float, present: float) -> str:
    size = f"{share:.0%}"
    if present < 0.9:
        size += f" of all gaze; {share / present:.0%} in the {present:.0%} of frames with it"
    return f"{name} ({size})"


def beats_chance(row: Mapping) -> bool:
    is_broad = any(name in _BROAD for name in factors(row["feature"]))
    least = _LEAKED_WEIGHT if is_broad else _SAME_WEIGHT
    return row["excess_low"] > 0 and row["weight"] - row["chance"] >= least


def _beyond_chance(table: pd.DataFrame, divided: bool) -> list[str]:
    def listed(rows: list) -> str:
        phrases = [
            f"{_name(row['feature'], divided)} ({row['weight']:.0%}"
            + (")" if pd.isna(row["chance"]) else f", chance {row['chance']:.0%})")
            for row in rows
        ]
        rest = [counted(len(rows) - _MAX_MAPS, "more map")] if len(rows) > _MAX_MAPS else []
        return joined([*phrases[:_MAX_MAPS], *rest])

    maps = table[table["feature"] != "uniform"].sort_values("weight", ascending=False)
    judged = maps.dropna(subset="chance").to_dict("records")
    if not judged:
        return ["No map has a chance level, so none can be said to draw gaze."]
    kinds = {
        "Gaze is drawn to": [row for row in judged if beats_chance(row)],
        "Not clearly above chance:": [row for row in judged if not beats_chance(row)],
        "Not judged, for want of a chance level:": maps[
            maps["chance"].isna() & (maps["weight"] >= _SAME_WEIGHT)
        ].to_dict("records"),
    }
    return [f"{opening} {listed(rows)}." for opening, rows in kinds.items() if rows]


def _eyes_and_mouth(summaries: Summaries) -> list[tuple[str, str]]:
    table = summaries.results.calibration
    if table is None or "eyes" not in (found := table.set_index("quantity")).index:
        return []
    eyes, mouth = (
        [found["value"][part + way] for way in ("", "_moved_up", "_moved_down")]
        for part in FACE_PARTS
    )
    text = (
        f"EM gives the eyes {eyes[0]:.0%} and the mouth {mouth[0]:.0%}. That rests on the vertical "
        "calibration, whose error all observers can share. With all gaze "
        f"{MOVED_DEG:g}° higher they get {eyes[1]:.0%} and {mouth[1]:.0%}, and with it "
        f"{MOVED_DEG:g}° lower, {eyes[2]:.0%} and {mouth[2]:.0%}. "
    )
    offset, low, high = found.loc["offset_down_deg"]
    if pd.isna(low):
        text += "The gaze that is not on faces cannot tell whether there is such an offset."
    else:
        hint = "hints at such an offset" if low > 0 or high < 0 else "shows no clear offset"
        text += (
            f"The gaze that is not on faces {hint}: it lies {abs(offset):.2f}° "
            f"{'below' if offset > 0 else 'above'} the other maps, give or take "
            f"{high - offset:.2f}°."
        )
    return [("Eyes and mouth", text)]


def _dwell(summaries: Summaries) -> list[tuple[str, str]]:
    if (table := summaries.dwell(["feature"])).empty:
        return []
    sentences = [
        "Dwell is the share of gaze that falls inside an area while it shows; weight is the share "
        "of all gaze that its map explains, beside the other maps."
    ]
    for row in table.nlargest(_MAX_MAPS, "dwell").to_dict("records"):
        dwell, weight, showing, of_all = (
            f"{row[name]:.{int(row[name] < 0.095)}%}"
            for name in ("dwell", "weight", "showing", "share_of_all_gaze")
        )
        text = f"For {area_name(row['feature'], summaries.results.divides_face)}, dwell is {dwell}"
        if showing != "100%":
            text += f"; it shows {showing} of the time, so its share of all gaze is {of_all}"
        sentences.append(text + ("." if pd.isna(row["weight"]) else f" and its weight {weight}."))
    if len(table) > _MAX_MAPS:
        sentences.append(f"The table has {counted(len(table) - _MAX_MAPS, 'more area')}.")
    return [("Dwell and weight", " ".join(sentences))]


def area_name(feature: str, divided: bool) -> str:
    return meaning(feature, divided) if feature in CATALOGUE else f"your area “{feature}”"


def _prediction(summaries: Summaries) -> list[tuple[str, str]]:
    nss, frames = summaries.scores["nss"], summaries.results.frames.dropna(subset="explained")
    learned = str(nss[["lasso", "em"]].idxmax())
    sentences = [
        f"On held-out gaze, Lasso weights score an NSS of {shown(nss['lasso'])} and EM weights "
        f"{shown(nss['em'])}, against {shown(nss['center_prior'])} for the centre prior."
    ]
    over_floor = summaries.nss_lead(learned, "center_prior")
    if over_floor.size <= _SAME_NSS:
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
    for period, when in (("early", early), ("late", "later")):
        if (gains := summaries.nss_gaps("lasso", "lasso_constant", period)).empty:
            continue
        lead = summaries.nss_lead("lasso", "lasso_constant", period)
        if abs(lead.size) < _SAME_NSS:
            sentences.append(f"changes NSS by less than {_SAME_NSS} {when}")
        elif not lead.is_clear:
            sentences.append(f"has no clear effect on NSS {when} ({lead.size:+.2f})")
        else:
            verb, agree = ("raises", gains > 0) if lead.size > 0 else ("lowers", gains < 0)
            clips = f"{agree.sum()} of {counted(len(gains), 'clip')}"
            sentences.append(f"{verb} NSS by {abs(lead.size):.2f} {when} ({clips})")
    text = f"Letting the Lasso's weights vary in time {', and '.join(sentences)}."
    return [("Time", text)] if sentences else []


def _shots(summaries: Summaries) -> list[tuple[str, str]]:
    results = summaries.results
    sentences = shot_counts(results.clips["cuts"])
    if results.clips["cuts"].sum() and results.analysis.clock == "clip":
        sentences.append('Curves run through the cuts; clock = "shot" restarts them at each.')
    return [("Shots", " ".join(sentences))]


def shot_counts(by_clip: pd.Series) -> list[str]:
    """Count cuts and shots, given each clip's cuts, or NaN where they are unknown."""
    known = by_clip.dropna()
    cuts, unknown, sentences = int(known.sum()), len(by_clip) - len(known), []
    if len(known):
        sentences.append(
            f"With {counted(cuts, 'cut') if cuts else 'no cut'} in {counted(len(known), 'clip')}, "
            f"there {'is' if cuts + len(known) == 1 else 'are'} "
            f"{counted(cuts + len(known), 'shot')}."
        )
    if unknown:
        sentences.append(f"Cuts are unknown in {counted(unknown, 'clip')} without video.")
    return sentences


def _fit(summaries: Summaries) -> list[tuple[str, str]]:
    explained = summaries.results.frames["explained"].median()
    text = (
        f"In the median frame, the weighted maps explain {shown(explained, '.0%')} of the variance "
        "of the gaze density. Over whole clips, a map's mean weights by Lasso and EM differ by "
        f"at most {summaries.method_gap:.2f}."
    )
    if scatter_deg := summaries.results.provenance.get("scatter_deg"):
        is_fitted = summaries.results.analysis.scatter_deg == "auto"
        verb = "falls" if is_fitted else "is taken to fall"
        text += f" Gaze {verb} {scatter_deg:.2f}° from its targets (the scatter, on each axis)."
    return [("Fit", text)]


def recovery_finding(errors: pd.DataFrame) -> tuple[str, str]:
    each = [
        f"{METHOD_NAMES[str(method)]} is off by {mean:.3f} on average and {most:.3f} at most"
        for method, (mean, most) in errors.iterrows()
    ]
    means = f"means over all clips and {RECOVERY_BIN_MS} ms bins"
    return "Recovery", f"Against the true weights, in {means}, {'; '.join(each)}."


def in_words(
    results: Results, caveats: Caveats, study: Dataset, plan: Plan, flags: Sequence[str]
) -> Results:
    """Return the results with their notes, among them the `flags` of a check, and their methods."""
    notes = [*study.notes, *plan.notes, *flags]
    if len({clip.scene for clip in study.clips}) == 1:
        notes.append(f"There is one scene, so {TIME_BLOCKS} blocks of time are left out in turn.")
    if caveats.borrowing:
        notes.append(
            f"No other scene shares the category of {some(caveats.borrowing)}, so the held-out "
            "weights there come from all other scenes."
        )
    if missing := results.frames["explained"].isna().sum():
        notes.append(
            f"{missing:,} of {len(results.frames):,} frames have fewer than "
            f"{results.analysis.min_observers} observers, and so no weights or scores."
        )
    if results.anova.empty:
        notes.append(
            f"The ANOVA is skipped: it needs {ANOVA_SCENES} scenes with scores in both the early "
            f"and the late period, and this study has {caveats.anova_scenes}."
        )
    elif left_out := caveats.anova_clips_left_out:
        notes.append(f"Clips left out of the ANOVA for lack of scores in a period: {left_out}.")
    methods = run_methods(
        study, plan, results.provenance["scatter_deg"], with_anova=not results.anova.empty
    )
    return replace(
        results,
        model=results.model.model_copy(update={"notes": notes}),
        notes=tuple(notes),
        trust_notes=trust_notes(results.trust),
        methods=methods.text,
        references=methods.references,
    )


def trust_notes(trust: pd.DataFrame) -> tuple[str, ...]:
    """Say what speaks against reading a weight at face value, once for all its categories."""
    found: dict[str, dict[str, None]] = {}
    for row in trust.to_dict("records"):
        for doubt in _doubts(row):
            found.setdefault(doubt, {})[row["category"]] = None
    everywhere = trust["category"].nunique()
    notes = [
        doubt[0].upper() + doubt[1:] if len(own) == everywhere else f"In {', '.join(own)}, {doubt}"
        for doubt, own in found.items()
    ]
    alike = (trust["closest_correlation"].abs() >= _ALIKE) | (trust["confounding"] >= _CONFOUNDED)
    if not alike.any() and trust["closest_correlation"].notna().any():
        notes.insert(
            0, "The maps differ enough from each other for their weights to be told apart."
        )
    return tuple(notes)


def _doubts(row: Mapping) -> list[str]:
    name, doubts = f"the {row['feature']} map", []
    if row["present"] == 0:
        return [f"{name} is never present, so it has no weight."]
    if row["present"] < _RARE:
        doubts.append(
            f"{name} is present in under {_RARE:.0%} of frames; its curve rests on those."
        )
    if abs(row["closest_correlation"]) >= _ALIKE:
        pair = " and ".join(sorted([row["feature"], row["closest"]]))
        doubts.append(
            f"the {pair} maps are so alike that they cannot be told apart: trust the sum of their "
            "weights, not how it is split."
        )
    elif row["confounding"] >= _CONFOUNDED:
        doubts.append(f"{name} cannot be told apart from a mixture of the other maps.")
    if pd.notna(row.get("chance")):
        if not beats_chance(row):
            doubts.append(f"{name} gets no clearly larger weight than by chance.")
        elif row["chance"] > row["weight"] / 2:
            doubts.append(f"{name} would get over half of its weight by chance.")
    if row["ig_lost"] < _WORTHLESS_BITS and row["nss_lost"] < _WORTHLESS_NSS:
        doubts.append(f"held-out gaze is predicted about as well, or better, without {name}.")
    return doubts
