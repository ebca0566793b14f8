"""Giving each clip its events, and choosing those that curves are locked to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import counted, some
from salfuse.io.tables.cells import label
from salfuse.study.clock import locking_events
from salfuse.study.dataset import Clip, Dataset
from salfuse.study.events.read import EventFiles, read_events
from salfuse.study.settings import AnalysisSettings
from salfuse.study.variables import find_level, level_key


def with_events(study: Dataset, source: EventFiles | pd.DataFrame | None) -> Dataset:
    """Give each clip the events that the study's clock counts from. Any table is checked."""
    analysis = study.settings.analysis
    if source is None:
        if analysis.clock == "event":
            raise InputError(
                'clock = "event" needs a table with the columns clip, event and time_ms. Name it '
                'at the top of the study file, as in events = "events.csv".'
            )
        return study
    events, unused = read_events(source, study)
    events = _on_tier(events, analysis.tier)
    clips = tuple(replace(clip, events=_in_order(events, clip)) for clip in study.clips)
    if analysis.clock != "event":
        unused.append('Curves do not count from events without clock = "event" under [analysis].')
        return replace(study, clips=clips, notes=(*study.notes, *unused))
    event, chosen = _chosen(analysis.event, events)
    _require_one_timing(event, chosen)
    clips = tuple(replace(clip, events_ms=tuple(dict(_in_order(chosen, clip)))) for clip in clips)
    analysis = analysis.model_copy(update={"event": event})
    settings = study.settings.model_copy(update={"analysis": analysis})
    notes = (*study.notes, *_notes(clips, analysis), *unused)
    if len(others := events["event"].drop(chosen.index)):  # one may be a slip of the pen
        notes += (f"Events of other kinds are not used: {some(others, 12)}.",)
    study = replace(study, clips=clips, settings=settings, notes=notes)
    require_windows(study)
    return study


def require_windows(study: Dataset) -> None:
    """Stop if no gaze lies around an event, so that every curve would be empty."""
    analysis = study.settings.analysis
    for clip in study.clips:
        times_ms, events_ms = clip.times_ms[study.gaze[clip.name].frame], np.array(clip.events_ms)
        if np.isfinite(locking_events(times_ms, events_ms, *analysis.window_ms)).any():
            return
    raise InputError(
        f"None of the clips in use has gaze around {analysis.origin}. Check the events table, or "
        "choose other clips."
    )


def _in_order(events: pd.DataFrame, clip: Clip) -> tuple[tuple[float, str], ...]:
    own = events[(events["clip"] == clip.name) & events["time_ms"].notna()]
    return tuple(sorted(set(zip(own["time_ms"].tolist(), own["event"], strict=True))))


def _on_tier(events: pd.DataFrame, asked: str | None) -> pd.DataFrame:
    if asked is None:
        return events
    if (tier := find_level(asked, events["on_tier"])) is None:
        raise InputError(
            f"[analysis] tier cannot be {asked!r}. The tiers with events are "
            f"{some(filter(None, events['on_tier']), 12)}."
        )
    return events[events["on_tier"].map(level_key) == level_key(tier)]


def _chosen(asked: str | None, events: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Return the name that time counts from, of a kind of event or a whole tier, and its rows."""
    kinds, tiers = list(events["event"].unique()), list(filter(None, events["on_tier"].unique()))
    if not kinds:
        raise InputError("The events table has no event within a clip of the study.")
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


def _require_one_timing(event: str, rows: pd.DataFrame) -> None:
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
    for clip, own in rows.groupby("clip"):
        times = own.groupby("from_file", sort=False)["time_ms"].agg(frozenset).drop_duplicates()
        if len(times) > 1:
            raise InputError(
                f"{times.index[0]} and {times.index[1]} have {event!r} at different times in "
                f"{clip!r}. Keep one of them or, if all those times hold for everybody, join them."
            )


def _notes(clips: tuple[Clip, ...], analysis: AnalysisSettings) -> list[str]:
    """Say how many events there are, which clips have none, and how many windows overlap."""
    total = sum(len(clip.events_ms) for clip in clips)
    having = sum(bool(clip.events_ms) for clip in clips)
    notes = [
        f"Time counts from {analysis.origin}: {counted(total, 'event')} in "
        f"{counted(having, 'clip')}, from {analysis.before_ms:g} ms before each to "
        f"{analysis.after_ms:g} ms after."
    ]
    if without := [clip.name for clip in clips if not clip.events_ms]:
        notes.append(f"Clips without that event add nothing to curves: {some(without)}.")
    gaps_ms = np.concatenate([np.diff(clip.events_ms) for clip in clips])
    if crowded := np.count_nonzero(gaps_ms < analysis.before_ms + analysis.after_ms):
        notes.append(
            f"Events that follow another too closely for a whole baseline: {crowded}. Windows "
            f"that the next event cuts short: {np.count_nonzero(gaps_ms < analysis.after_ms)}."
        )
    return notes
