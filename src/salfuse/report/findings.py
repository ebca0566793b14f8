"""What a run found, and what to beware of, in plain words. Each sentence follows from numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from salfuse._utils.wording import counted, joined, percent, some
from salfuse.analysis.summaries import RECOVERY_BIN_MS, Summaries, interest, is_own
from salfuse.analysis.weights.calibration import MOVED_DEG
from salfuse.analysis.weights.results import Caveats, Results
from salfuse.analysis.weights.scheme_anova import ANOVA_SCENES
from salfuse.fusion.heldout import TIME_BLOCKS
from salfuse.maps.catalogue import CATALOGUE, FACE_PARTS, factors, meaning, own_maps, roles
from salfuse.maps.plan import Plan
from salfuse.report.cautions import MADE_UP, MUCH_LOST, loss_cautions, note_cautions
from salfuse.report.faces import filled_in
from salfuse.report.headlines import Caution
from salfuse.report.methods import run_methods
from salfuse.report.schemes import beats_floor
from salfuse.study.dataset import Dataset
from salfuse.viz.curves import METHOD_NAMES

_MAX_CATEGORIES, _MAX_MAPS = 5, 5
_SHIFTY_WEIGHT = 0.05
"""A weight that a shared offset of gaze moves by more rests on the calibration."""
_ALIKE = 0.8
"""The correlation from which two maps are called alike."""
_CONFOUNDED = 0.8
"""A variance inflation of 5."""
_RARE = 0.2
_INSEPARABLE = "cannot be told apart"
_SAME_WEIGHT = 0.01
"""A smaller lead is none, however steady."""
_BROAD, _LEAKED_WEIGHT = {name for name, entry in CATALOGUE.items() if entry.is_low_level}, 0.04
"""Contrast and motion lie on any target too, and so take a little of its gaze."""
_LEAK_PER_INFLATION = 0.035
"""They take more as they are more like the other maps: this, times their variance inflation."""
_WORTHLESS_BITS, _WORTHLESS_NSS = 0.005, 0.01
_USELESS = "the maps explain little"
_SHIFTY = "the split between eyes and mouth rests on the calibration"
DOUBT_FIGURES = {
    MADE_UP: ("recovery", "The recovered weights in colour, and the true ones dashed."),
    MUCH_LOST: ("data_loss", "Means over each observer's viewings."),
    _USELESS: ("scores", "How well held-out gaze is predicted. The centre prior is the floor."),
    _SHIFTY: ("calibration", "What an error of calibration that all observers share would do."),
}
"""By a caution's clause, the figure that shows it and its caption."""
_OF_SCHEMES = ("ANOVA", "left out in turn", "held-out weights")


def findings(summaries: Summaries) -> list[tuple[str, str]]:
    """Return pairs of a lead-in and what is found. What the user asked about comes first."""
    parts = [_leaders, _dwell] if not asks_for_areas(summaries) else [_dwell, _leaders]
    parts += [_eyes_and_mouth, _categories, _shots]
    return [found for part in parts for found in part(summaries)]


def asks_for_areas(summaries: Summaries) -> bool:
    """Whether the user added any area to the defaults."""
    names = summaries.areas.get("feature", ())
    return any(interest(name, summaries.results.provenance) < 2 for name in names)


def _leaders(summaries: Summaries) -> list[tuple[str, str]]:
    results, clips = summaries.results, counted(summaries.fitted_clips.sum(), "clip")
    return [
        (f"What draws gaze ({clips})", " ".join(against_chance(results.overall, results))),
        ("When", leaders_in_time(summaries)),
    ]


def _categories(summaries: Summaries) -> list[tuple[str, str]]:
    results, clips, found = summaries.results, summaries.fitted_clips, []
    for name, count in clips.items() if 1 < len(clips) <= _MAX_CATEGORIES else ():
        drawn = against_chance(results.trust[results.trust["category"] == name], results)[0]
        text = f"{drawn} {leaders_in_time(summaries, str(name))}"
        found.append((f"Category “{name}” ({counted(count, 'clip')})", text))
    return found


def leaders_in_time(summaries: Summaries, category: str | None = None) -> str:
    """Say in one sentence which maps weigh most in each period."""
    analysis = summaries.results.analysis
    periods = {
        "before": f"in the {analysis.before_ms:,g} ms before {analysis.origin}",
        "early": f"in {analysis.early_period}",
        "late": f"after {analysis.early_period}",
    }
    leaders = {each: own for each in periods if (own := _leaders_in(summaries, each, category))}
    if "early" in leaders:
        periods["late"] = "after that"
    names = {name for own in leaders.values() for name in own}
    if len(names) == 1 and len(leaders) > 1:
        (name,) = names
        shares = [f"{own[name]} {periods[each]}" for each, own in leaders.items()]
        return f"The largest weight goes to {name} throughout: {joined(shares)}."
    clauses = []
    for period, own in leaders.items():
        named = joined([f"{name} ({share})" for name, share in own.items()])
        verdict = (
            "{} weigh most, with no clear leader"
            if len(own) > 1
            else "the largest weight goes to {}"
        )
        clauses.append(f"{periods[period]}, {verdict.format(named)}")
    text = "; ".join(clauses)
    return f"{text[:1].upper()}{text[1:]}."


def _leaders_in(summaries: Summaries, period: str, category: str | None) -> dict[str, str]:
    """Return the name and weight of the heaviest map, and of the next unless it is clearly less."""
    weights = summaries.heaviest(period, category)["weight"]
    if len(weights) > 1:
        lead = summaries.weight_lead(weights.index[0], weights.index[1], period, category)
        weights = weights[:1] if lead.is_clear and lead.size >= _SAME_WEIGHT else weights
    return {map_name(str(n), summaries.results): percent(weight) for n, weight in weights.items()}


def map_name(feature: str, results: Results) -> str:
    """Name a map or an area within a sentence."""
    if "*" in feature:
        return f"the {feature} map"
    if is_own(feature, results.provenance):
        is_area = results.dwell is not None and feature in set(results.dwell["feature"])
        return f"your area “{feature}”" if is_area else f"the {feature} map"
    return "unexplained gaze" if feature == "uniform" else meaning(feature, results.divides_face)


def beats_chance(row: Mapping) -> bool:
    return row["excess_low"] > 0 and _leads_chance(row) and not _may_be_borrowed(row)


def _is_broad(row: Mapping) -> bool:
    return any(name in _BROAD for name in factors(row["feature"]))


def _leads_chance(row: Mapping) -> bool:
    """Whether a weight exceeds chance by enough to matter, or by a little but surely."""
    is_slight = _is_broad(row) and not row["excess_low"] > 0
    return row["weight"] - row["chance"] >= (_LEAKED_WEIGHT if is_slight else _SAME_WEIGHT)


def _may_be_borrowed(row: Mapping) -> bool:
    """Whether a map could have its lead over chance from those that it resembles."""
    lead, tolerance = row["weight"] - row["chance"], 1 - row.get("confounding", 0)
    return _is_broad(row) and (lead < _LEAKED_WEIGHT or lead * tolerance < _LEAK_PER_INFLATION)


def against_chance(table: pd.DataFrame, results: Results) -> list[str]:
    """Say what draws gaze, and then what does not or may not. The user's own maps are all named."""

    def listed(rows: list[dict]) -> str:
        own = sum(is_own(row["feature"], results.provenance) for row in rows)
        named, rest = rows[: max(own, _MAX_MAPS)], rows[max(own, _MAX_MAPS) :]
        phrases = [f"{map_name(r['feature'], results)} ({_levels(r)})" for r in named]
        return joined(phrases + [counted(len(rest), "more map")] * bool(rest))

    maps = table[table["feature"] != "uniform"].sort_values("weight", ascending=False)
    rows = sorted(
        maps.to_dict("records"), key=lambda r: not is_own(r["feature"], results.provenance)
    )
    judged = [row for row in rows if pd.notna(row["chance"]) and row.get("present") != 0]
    if not judged:
        return ["No map has a chance level, so none can be said to draw gaze."]
    drawing = [row for row in judged if beats_chance(row)]
    doubtful = [row for row in judged if _leads_chance(row) and not beats_chance(row)]
    alike = [row for row in doubtful if _may_be_borrowed(row)]
    unsure = [row for row in doubtful if not _may_be_borrowed(row)]
    # Listeners fall short of chance by what speakers gain, which says nothing against their faces.
    by_role = roles(results.features, own_maps(results.provenance))
    listeners = [row for row in judged if by_role and row["feature"] == "listener"]
    idle = [row for row in judged if not _leads_chance(row) and row not in listeners]
    unjudged = [row for row in rows if pd.isna(row["chance"]) and row["weight"] >= _SAME_WEIGHT]
    sentences = [f"Gaze is drawn to {listed(drawing)}."] if drawing else []
    if unsure:
        opening = "It may also be" if drawing else "Gaze may be"
        sentences.append(
            f"{opening} drawn to {listed(unsure)}, but there is too little video to be sure."
        )
    if alike:
        sentences.append(f"Above chance, but too like other maps to judge: {listed(alike)}.")
    sentences = sentences or ["No map gets much more of the gaze than it would by chance."]
    sentences += [
        f"Listeners get {percent(row['weight'])}, and would get {percent(row['chance'])} if it did "
        "not matter who speaks: that is what chance means for them and for speakers."
        for row in listeners
    ]
    kinds = {"At or near chance:": idle, "Not judged, for want of a chance level:": unjudged}
    return sentences + [f"{opening} {listed(each)}." for opening, each in kinds.items() if each]


def _levels(row: Mapping) -> str:
    chance = "" if pd.isna(row["chance"]) else f", chance {percent(row['chance'])}"
    return f"weight {percent(row['weight'])}{chance}"


def _eyes_and_mouth(summaries: Summaries) -> list[tuple[str, str]]:
    table = summaries.results.calibration
    if table is None or "eyes" not in (found := table.set_index("quantity")).index:
        return []
    eyes, mouth = (
        [percent(found["value"][part + way]) for way in ("", "_moved_up", "_moved_down")]
        for part in FACE_PARTS
    )
    text = (
        "The split between eyes and mouth rests on the vertical calibration, whose error all "
        f"observers can share. As recorded, EM gives them {eyes[0]} and {mouth[0]}. "
        "With all gaze "
        f"{MOVED_DEG:g}° higher they get {eyes[1]} and {mouth[1]}, and with it "
        f"{MOVED_DEG:g}° lower, {eyes[2]} and {mouth[2]}. "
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
    if not (sentence := dwell_sentence(summaries)):
        return []
    meant = (
        "That is dwell, which counts gaze for whatever reason it falls there; a weight is the "
        "share of all gaze that a map explains, beside the other maps."
    )
    return [("Where gaze falls", f"{sentence} {meant}")]


def dwell_sentence(summaries: Summaries) -> str:
    """Give each area's dwell in one sentence, or return "" if none ever shows."""
    if (table := summaries.areas).empty:
        return ""
    results, rows = summaries.results, table.to_dict("records")
    count = max(sum(is_own(row["feature"], results.provenance) for row in rows), _MAX_MAPS)
    phrases = [
        f"{percent(row['dwell'])} {'on' if index else 'of gaze falls on'} "
        + map_name(row["feature"], results)
        for index, row in enumerate(rows[:count])
    ]
    if len(rows) > count:
        phrases[-1] += f" (the figure has {counted(len(rows) - count, 'more area')})"
    text = joined(phrases)
    if (table["showing"][:count] > 0.995).all():
        return f"Over whole clips, {text}."
    return f"While {'each is' if rows[1:] else 'any is'} on the screen, {text}."


def cautions(summaries: Summaries) -> list[Caution]:
    """Return what speaks against taking a run's headlines at face value, with `DOUBT_FIGURES`."""
    results = summaries.results
    found = [*note_cautions(results.notes), *loss_cautions(results.quality)]
    if not beats_floor(summaries):
        detail = "On held-out gaze, these maps predict no better than the centre prior."
        found.append(Caution(clause=_USELESS, details=[detail], gravity=1))
    for _, detail in _eyes_and_mouth(summaries):
        values = results.calibration.set_index("quantity")["value"]  # type: ignore[union-attr]
        if abs(values["eyes_moved_up"] - values["eyes_moved_down"]) / 2 > _SHIFTY_WEIGHT:
            found.append(Caution(clause=_SHIFTY, details=[detail], gravity=1))
    if alike := [note for note in results.trust_notes if _INSEPARABLE in note]:
        found.append(
            Caution(clause="some maps are too alike to tell apart", details=alike, gravity=2)
        )
    if (scenes := results.clips["scene"].nunique()) < ANOVA_SCENES:
        clause = f"all this rests on {counted(scenes, 'scene')}"
        detail = "Intervals describe these videos. They do not say what others would show."
        found.append(Caution(clause=clause, details=[detail], gravity=3))
    return found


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
    if cuts:
        clips, shots = counted(len(known), "clip"), cuts + len(known)
        sentences.append(f"With {counted(cuts, 'cut')} in {clips}, there are {shots:,} shots.")
    elif len(known):
        sentences.append(f"There is no cut in {counted(len(known), 'clip')}.")
    if unknown:
        sentences.append(f"Cuts are unknown in {counted(unknown, 'clip')} without video.")
    return sentences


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
        trust_notes=trust_notes(results.trust, results.divides_face),
        methods=methods.text,
        references=methods.references,
    )


def is_about_schemes(note: str) -> bool:
    """Whether a note of `in_words` belongs on the page of held-out scores."""
    return any(words in note for words in _OF_SCHEMES)


def trust_notes(trust: pd.DataFrame, divided: bool = False) -> tuple[str, ...]:
    """Say what speaks against reading a weight at face value, once for all its categories."""
    found: dict[str, dict[str, None]] = {}
    for row in trust.to_dict("records"):
        row |= {
            key: filled_in("the {feature}", str(row[key]), divided).removeprefix("the ")
            for key in ("feature", "closest")
        }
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
            f"the {pair} maps are so alike that they {_INSEPARABLE}: trust the sum of their "
            "weights, not how it is split."
        )
    elif row["confounding"] >= _CONFOUNDED:
        doubts.append(f"{name} {_INSEPARABLE} from a mixture of the other maps.")
    if pd.notna(row.get("chance")):
        if not _leads_chance(row):
            doubts.append(f"{name} gets about the weight that it would by chance, or less.")
        elif _may_be_borrowed(row):
            doubts.append(f"{name} may have its weight from maps that it resembles.")
        elif not beats_chance(row):
            doubts.append(f"{name} is above chance here, but too uneven for that to be sure.")
        elif row["chance"] > row["weight"] / 2:
            doubts.append(f"{name} would get over half of its weight by chance.")
    if row["ig_lost"] < _WORTHLESS_BITS and row["nss_lost"] < _WORTHLESS_NSS:
        doubts.append(f"held-out gaze is predicted about as well, or better, without {name}.")
    return doubts
