"""Who gets an event: everybody who saw its clip, unless a column says otherwise."""

import re
from decimal import Decimal

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.study.dataset import EVERYBODY
from salfuse.study.variables import level_key

PERSON = re.compile(
    r"(observer|participant|subject|subj|sub|ppt|pp|viewer|child|infant|patient)s?"
    r"_?(id|nr|no|number|name|code)?|pid|recording_session_label"
)


def audience_column(name: str, events: pd.DataFrame, viewings: pd.DataFrame) -> str | None:
    """Return the column of the viewings by which this one says who gets an event."""
    cells = events[name]
    values, observers = _keys(cells), _keys(viewings["observer"])
    if PERSON.fullmatch(name):
        if values & observers:
            return "observer"
        if len(values) > 1:
            raise InputError(
                f"{events['from_file'].iloc[0]}: the column {name!r} has {some(cells)}, but the "
                f"observers are {some(viewings['observer'])}. Spell them as in the gaze or, if the "
                f"column does not say who gets an event, rename it note_{name}."
            )
        return None
    if name in viewings and values & _keys(viewings[name]):
        return name
    if any(isinstance(key, str) for key in values):
        return "observer" if 2 * len(values & observers) > len(values) else None
    # Numbers count items as well as people, so a clip must have nearly everybody's, and few others.
    by_clip = (_keys(own) for _, own in cells.groupby(events["clip"]))
    overlap = max(len(keys & observers) / len(keys | observers) for keys in by_clip)
    return "observer" if overlap >= 0.8 else None


def dealt_to_viewings(
    events: pd.DataFrame, audiences: dict[str, str], viewings: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Put `viewing_row` in place of the columns in `audiences`, which map to the viewings'.

    A row that names its audience is repeated for each of those viewings. Returns notes too.
    """
    events = events.assign(viewing_row=EVERYBODY)
    if not audiences:
        return events, []
    keys = pd.DataFrame({name: events[name].map(level_key) for name in audiences})
    pieces, unmet = [], list[str]()
    for named, rows in events.groupby([keys[name] != "" for name in audiences], sort=False):
        columns = [name for name, is_named in zip(audiences, named, strict=True) if is_named]
        if not columns:
            pieces.append(rows)
            continue
        wanted = keys.loc[rows.index, columns].assign(clip=rows["clip"]).reset_index(names="\0")
        seen = pd.DataFrame({name: viewings[audiences[name]].map(level_key) for name in columns})
        seen = seen.assign(clip=viewings["clip"], viewing_row=viewings.index)
        pairs = wanted.astype(object).merge(seen.astype(object), on=["clip", *columns])
        pieces.append(rows.loc[pairs["\0"]].assign(viewing_row=pairs["viewing_row"].to_numpy(int)))
        unmet += map(" ".join, rows.drop(pairs["\0"])[columns].to_numpy())
    note = f"Events for viewings that are not in use are left out: {len(unmet)}, of {some(unmet)}."
    dealt = pd.concat(pieces, ignore_index=True).drop(columns=list(audiences))
    return dealt, [note] if unmet else []


def _keys(cells: pd.Series) -> set[str | Decimal]:
    return set(map(level_key, cells.unique())) - {""}
