"""Giving each clip its events, and choosing those that curves are locked to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import counted, some
from salfuse.io.tables.cells import label
from salfuse.study.clock import locking_events
from salfuse.study.dataset import EVERYBODY, ROLES, Dataset
from salfuse.study.events.read import EventFiles, read_events
from salfuse.study.variables import find_level, level_key, tidy_variables

BUILT_IN = {"cut": "does a new shot begin", "turn": "does another face begin to speak"}
"""The events that `maps/events.py` finds, each with what ends "in none of these clips …"."""
KEYS = ["clip", "time_ms", "viewing_row"]
"""The columns of `Dataset.events` that say where an event is. The others can be conditions."""
_EVENT_CLOCK = "Time counts from "
_OTHER_CLOCK = 'To make curves count from the events, set clock = "event" under [analysis].'


def with_events(study: Dataset, source: EventFiles | pd.DataFrame | None) -> Dataset:
    """Give the study the events that its time counts from. Any table is checked."""
    analysis = study.settings.analysis
    if source is None:
        if analysis.clock == "event" and not awaited_event(study):
            raise InputError(
                'clock = "event" needs a table with the columns clip, event and time_ms. Name it '
                'at the top of the study file, as in events = "events.csv". Or, under [analysis], '
                f"name a built-in event: {some(BUILT_IN)}."
            )
        return study
    events, notes = read_events(source, study)
    events = _on_tier(events, analysis.tier)
    timed = events[events["time_ms"].notna()]
    shared = _shared(study, timed, ["time_ms", "event"])
    clips = tuple(replace(clip, events=shared[clip.name] or ()) for clip in study.clips)
    study = replace(study, clips=clips)
    labels = [*events["event"].unique(), *events["on_tier"].unique()]
    if (built_in := awaited_event(study)) and not find_level(built_in, labels):
        return replace(study, notes=(*study.notes, *notes))
    try:
        event, chosen = _chosen(analysis.event, events)
        _require_one_timing(event, chosen)
        named = analysis.model_copy(update={"event": event})
        study = replace(study, settings=study.settings.model_copy(update={"analysis": named}))
        study = locked_to(study, chosen.drop(columns=["on_tier", "from_file"]))
    except InputError as error:
        if analysis.clock == "event":
            raise
        return replace(study, notes=(*study.notes, *notes, f"The events are not used. {error}"))
    if analysis.clock != "event":
        notes.append(_OTHER_CLOCK)
    if len(others := events["event"].drop(chosen.index)):  # one may be a slip of the pen
        notes.append(f"Events of other kinds are not used: {some(others, 12)}.")
    return replace(study, notes=(*study.notes, *notes))


def awaited_event(study: Dataset) -> str | None:
    """Return the built-in event that the study counts from, if it is still to be found."""
    name = (study.settings.analysis.event or "").casefold()
    return name if study.events is None and name in BUILT_IN else None


def locked_to(study: Dataset, events: pd.DataFrame) -> Dataset:
    """Return the study with these events. They need only `clip`, `time_ms` and `event`."""
    events = events.assign(
        viewing_row=events.get("viewing_row", EVERYBODY),
        **{role: events.get(role, "") for role in ROLES},
    )
    events = events[list(dict.fromkeys([*KEYS, "event", *ROLES, *events]))]
    study = replace(study, events=_one_at_a_time(events, KEYS))
    return on_event_clock(study) if study.settings.analysis.clock == "event" else study


def on_event_clock(study: Dataset) -> Dataset:
    """Return the study with its time counted from its events, whatever its own clock."""
    trials = trial_table(study)
    shared = _shared(study, trials, ["time_ms"], or_none=True)
    study = replace(
        _with_clock(study, "event"),
        clips=tuple(
            replace(clip, events_ms=tuple(ms for (ms,) in shared[clip.name] or ()))
            for clip in study.clips
        ),
    )
    require_windows(study)
    notes = (note for note in study.notes if note != _OTHER_CLOCK)
    return replace(study, notes=(*notes, *_notes(study, trials)))


def trial_table(study: Dataset) -> pd.DataFrame:
    """Return the events with a row for each viewing in use that gets one, in order of both."""
    if (events := study.events) is None:
        raise InputError(
            'This needs events. Name their table in the study file, as in events = "events.csv", '
            f"or name a built-in event under [analysis]: {some(BUILT_IN)}."
        )
    used = study.viewings.loc[study.quality["dropped"] == "", ["clip"]]
    is_shared = events["viewing_row"] == EVERYBODY
    shared = events[is_shared].drop(columns="viewing_row")
    trials = pd.concat(
        [
            shared.merge(used.reset_index(names="viewing_row"), on="clip")[events.columns],
            events[events["viewing_row"].isin(used.index)],
        ]
    )
    return _one_at_a_time(trials, ["viewing_row", "time_ms"])


def require_windows(study: Dataset) -> None:
    """Stop if no gaze lies around an event, so that every curve would be empty."""
    analysis, by_clip = study.settings.analysis, trial_table(study).groupby("clip")["time_ms"]
    for clip in (clip for clip in study.clips if clip.name in by_clip.groups):
        times_ms = clip.times_ms[study.gaze[clip.name].frame]
        events_ms = np.unique(by_clip.get_group(clip.name))
        if np.isfinite(locking_events(times_ms, events_ms, *analysis.window_ms)).any():
            return
    raise InputError(
        f"None of the clips in use has gaze around {analysis.origin}. Check the events table, or "
        "choose other clips."
    )


def on_common_clock(study: Dataset) -> Dataset:
    """Return the study on the clips' clock, and say so, if its events' differs between viewings."""
    if study.settings.analysis.clock != "event" or study.events is None:
        return study
    having = set(trial_table(study)["clip"])
    if not (own := [c.name for c in study.clips if c.name in having and not c.events_ms]):
        return study
    note = (
        f"Observers have events at different times in {some(own)}, but weights are fitted to "
        "everybody's gaze in a frame together. So here time counts from clip onset. For curves "
        "around each observer's own events, use measure or compare."
    )
    notes = (each for each in study.notes if not each.startswith(_EVENT_CLOCK))
    return replace(_with_clock(study, "clip"), notes=(*notes, note))


def _with_clock(study: Dataset, clock: str) -> Dataset:
    analysis = study.settings.analysis.model_copy(update={"clock": clock})
    return replace(study, settings=study.settings.model_copy(update={"analysis": analysis}))


def _shared(
    study: Dataset, events: pd.DataFrame, columns: list[str], or_none: bool = False
) -> dict[str, tuple | None]:
    """Return, by clip, the sorted rows that all its viewings have; `or_none` if any has others."""
    viewings = study.viewings["clip"][study.quality["dropped"] == ""].value_counts()
    events = events.drop_duplicates(["clip", "viewing_row", *columns])
    reach = events["clip"].map(viewings).where(events["viewing_row"] == EVERYBODY, 1)
    counts = reach.groupby([events[name] for name in ["clip", *columns]]).sum()
    found: dict[str, tuple | None] = {clip.name: () for clip in study.clips}
    for clip, own in counts.groupby("clip"):
        everybody = own >= viewings.get(clip, np.inf)
        rows = tuple(key[1:] for key in own.index[everybody].tolist())
        found[str(clip)] = None if or_none and not everybody.all() else rows
    return found


def _one_at_a_time(events: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Sort the events, and join those at one moment. A condition that they differ in is emptied."""
    events = events.drop_duplicates().sort_values(keys, kind="stable", ignore_index=True)
    if not (repeated := events.duplicated(keys, keep=False)).any():
        return events
    for name in events.columns.drop(KEYS):
        cells = events.loc[repeated, name].replace("", np.nan)
        at_once = cells.groupby([events[key] for key in keys])
        differs = at_once.transform("nunique") > 1
        if name in ROLES and differs.any():
            clip, time_ms = events.loc[differs.idxmax(), ["clip", "time_ms"]]
            raise InputError(
                f"Two events at {time_ms:g} ms in {clip!r} differ in their {name}. Keep one, say "
                "whose each is in a column observer, or name one kind under [analysis] as event."
            )
        events.loc[repeated, name] = at_once.transform("first").mask(differs).fillna("")
    return events.drop_duplicates(keys, ignore_index=True)


def _on_tier(events: pd.DataFrame, asked: str | None) -> pd.DataFrame:
    if asked is None:
        return events
    if (tier := find_level(asked, events["on_tier"])) is None:
        raise InputError(
            f"[analysis] tier cannot be {asked!r}. The tiers with events are "
            f"{some(filter(None, events['on_tier']), 12)}."
        )
    return events[events["on_tier"].map(level_key) == level_key(tier)]


def _chosen(asked: str | None, events: pd.DataFrame) -> tuple[str | None, pd.DataFrame]:
    """Return the name that time counts from, of a kind of event or a whole tier, and its rows."""
    kinds, tiers = list(events["event"].unique()), list(filter(None, events["on_tier"].unique()))
    if not kinds:
        raise InputError("The events table has no event within a clip of the study.")
    if asked is None and len(kinds) > 1 and not tiers:
        return None, events.assign(event=tidy_variables(events[["event"]])[0]["event"])
    asked = kinds[0] if asked is None and len(kinds) == 1 else label(asked or "")
    for column, names in (("event", kinds), ("on_tier", tiers)):
        alike = [name for name in names if asked and level_key(name) == level_key(asked)]
        if len(alike) > 1:  # half of the events would otherwise be lost without a word
            raise InputError(
                f"The events have both {alike[0]!r} and {alike[1]!r}. Spell them alike."
            )
        if alike:
            return alike[0], events[events[column] == alike[0]]
    whole = f" For every label on a tier, name the tier: {some(tiers, 12)}." if tiers else ""
    raise InputError(
        f"The events table has {some(kinds, 12)}. Under [analysis], name the one that time "
        f'counts from, as in event = "{kinds[0]}".{whole}'
    )


def _require_one_timing(event: str | None, rows: pd.DataFrame) -> None:
    """Two speakers' tiers, or the files of two coders or observers, must not add up unasked."""
    if len(untimed := rows[rows["time_ms"].isna()]):
        raise InputError(
            f"{untimed['from_file'].iloc[0]}: {untimed['event'].iloc[0]!r} has no sure time of its "
            "own. In ELAN, align it on a tier with times, and name the .eaf file."
        )
    if len(tiers := list(filter(None, rows["on_tier"].unique()))) > 1:
        raise InputError(
            f"{event!r} is on the tiers {some(tiers, 12)}. Choose one under [analysis], as in "
            f'tier = "{tiers[0]}".'
        )
    if rows["from_file"].nunique() < 2:
        return
    kinds = rows["event"] if event is None else pd.Series(event, rows.index)
    for (clip, _, kind), own in rows.groupby(["clip", "viewing_row", kinds]):
        times = own.groupby("from_file", sort=False)["time_ms"].agg(frozenset).drop_duplicates()
        if len(times) > 1:
            raise InputError(
                f"{times.index[0]} and {times.index[1]} have {kind!r} at different times in "
                f"{clip!r}. Keep one of them, say whose each is in a column observer or, if all "
                "those times hold for everybody, join them."
            )


def _notes(study: Dataset, trials: pd.DataFrame) -> list[str]:
    """Say how many events there are, who has none, and how many windows overlap."""
    analysis, having = study.settings.analysis, set(trials["clip"])
    distinct = ["clip", "time_ms"]
    kinds = "" if analysis.event else f" ({some(trials['event'], 12)})"
    notes = [
        f"{_EVENT_CLOCK}{analysis.origin}{kinds}: "
        f"{counted(len(trials.drop_duplicates(distinct)), 'event')} in "
        f"{counted(len(having), 'clip')}, from {analysis.before_ms:g} ms before each to "
        f"{analysis.after_ms:g} ms after."
    ]
    if without := [clip.name for clip in study.clips if clip.name not in having]:
        notes.append(f"Clips without that event add nothing to curves: {some(without)}.")
    used = study.viewings[(study.quality["dropped"] == "") & study.viewings["clip"].isin(having)]
    if len(lacking := used["observer"].drop(trials["viewing_row"].unique())):
        notes.append(f"Viewings without events of their own: {len(lacking)}, of {some(lacking)}.")
    gaps = trials.assign(gap_ms=trials.groupby("viewing_row")["time_ms"].diff())
    gaps_ms = gaps.drop_duplicates(distinct)["gap_ms"]
    if crowded := np.count_nonzero(gaps_ms < analysis.before_ms + analysis.after_ms):
        notes.append(
            f"Events that follow another too closely for a whole baseline: {crowded}. Windows "
            f"that the next event cuts short: {np.count_nonzero(gaps_ms < analysis.after_ms)}."
        )
    return notes
