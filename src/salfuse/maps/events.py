"""The built-in events, which are found in the videos and need no table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.workers import Workers
from salfuse.maps.by_chunk import by_chunk, find_cuts
from salfuse.maps.plan import Plan
from salfuse.maps.speakers import find_speakers
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import BUILT_IN, awaited_event, locked_to

Finder = Callable[[Dataset, Plan, Workers], pd.DataFrame]
"""Returns `clip` and `time_ms`, and perhaps `target`, `distractor` and conditions, as text."""


def cuts(study: Dataset, plan: Plan, workers: Workers) -> pd.DataFrame:
    found = by_chunk("Maps", plan.chunks, workers, lambda chunk: partial(find_cuts, chunk))
    rows = [
        (clip.name, clip.times_ms[frame])
        for clip in study.clips
        for frame in found.get(clip.name, ())
        if frame > 0
    ]
    return pd.DataFrame(rows, columns=["clip", "time_ms"])


def turns(study: Dataset, plan: Plan, workers: Workers) -> pd.DataFrame:
    """The target is the new speaker, and the distractor whoever spoke last."""
    speech = find_speakers(plan, workers).speech
    rows = [(clip, *turn) for clip, own in speech.items() for turn in own.turns()]
    return pd.DataFrame(rows, columns=["clip", "time_ms", "target", "distractor"])


FINDERS: dict[str, Finder] = {"cut": cuts, "turn": turns}
"""One for each name in `BUILT_IN`."""


def with_found_events(study: Dataset, plan: Plan, workers: Workers) -> Dataset:
    """Return the study with the built-in event that it asks for, if any."""
    if (name := awaited_event(study)) is None:
        return study
    if (events := FINDERS[name](study, plan, workers)).empty:
        raise InputError(
            f"Time cannot count from the event {name!r}: in none of these clips {BUILT_IN[name]}."
        )
    return locked_to(replace(study, built_in_event=name), events.assign(event=name))
