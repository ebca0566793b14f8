"""What `measure` returns: tidy tables of each observer's own values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from salfuse._utils.arguments import checked
from salfuse._utils.files import result_folder
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.observations import Observations
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.tracking_quality import (
    ObserverTracking,
    by_observer,
    observer_quality,
)
from salfuse.analysis.observers.transitions import transition_counts
from salfuse.analysis.observers.trial_outcomes import trial_outcomes
from salfuse.analysis.older import upgrade
from salfuse.analysis.provenance import write_methods, write_provenance
from salfuse.analysis.weights.by_id import hidden_ids
from salfuse.io.saved import data_file, read_data, save_data
from salfuse.io.tables import write_table
from salfuse.study.dataset import ROLES
from salfuse.study.pseudonyms import LABELS, AnonymousDataset
from salfuse.study.variables import free_names

FORMAT_VERSION = 1
_TABLES = ("observations", "observer_curves", "reliability", "tracking", "transitions", "trials")
_COLUMNS = ("period", "time_ms", "measure", "feature", "value", "points", "method", "category")
_METHODS, _PROVENANCE = "measure_methods.txt", "measure_provenance.json"
FILES = (*(f"{name}.csv" for name in _TABLES), _METHODS, _PROVENANCE, data_file("measure"))


@dataclass(frozen=True, eq=False, repr=False)
class Measures:
    """The result of `measure`, as plain data.

    Attributes
    ----------
    observations : DataFrame
        `observer, clip, viewing, period, measure, feature, value, points`, and then the columns of
        the observers and conditions, and the clip's `category`. A column of yours that has one of
        these names gets `observer_` before it.
    observer_curves : DataFrame
        The same with `time_ms`, the start of a bin, in place of `period`. Text is categorical.
    reliability : DataFrame
        Each measure's split-half reliability over observers, with its 95% interval.
    tracking : DataFrame
        Each observer's data loss, offset, jitter, error and lag.
    transitions : DataFrame or None
        `observer, clip, viewing, from, from_id, to, to_id, count`, if there are faces or areas.
    trials : DataFrame or None
        Each value from each event on, with the event's columns. For `latency`, `start` says where
        gaze was at the event, and `outcome` why a trial has the value that it has.
    findings, notes : list and tuple of str
        Which measures are reliable, and what a reader should know.
    methods : str
        A paragraph for a paper, with its `references`.
    """

    observations: pd.DataFrame
    observer_curves: pd.DataFrame
    reliability: pd.DataFrame
    tracking: pd.DataFrame
    provenance: dict[str, Any]
    transitions: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    findings: list[str] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    methods: str = ""
    references: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Measures of {len(self.tracking)} observers: {', '.join(_TABLES[:4])}>"

    @checked
    def save(self: Any, folder: str | Path) -> None:
        """Write the tables and all that `read_measures` needs, without the report.

        Parameters
        ----------
        folder : str or Path
            Only files that an earlier `save` wrote there are replaced.
        """
        with result_folder(Path(folder), "Measures.save", FILES) as staging:
            write_measures(self, staging)


def measure_gaze(
    gaze: StudyGaze, measures: Sequence[Measure], provenance: dict[str, Any]
) -> Measures:
    tracking = ObserverTracking(gaze, gaze.observers)
    measured = [Observations(measure, tracking) for measure in measures]
    about = gaze.viewings.reset_index(drop=True)
    categories = about["clip"].map({clip.name: clip.category for clip in gaze.study.clips})
    if "category" in about and (about["category"] == categories).all():
        about = about.drop(columns="category")
    renamed = free_names(about.columns, _COLUMNS)
    about = about.rename(columns=renamed).assign(category=categories)
    rank = by_observer(about.reset_index(names="\0"))["\0"].argsort().to_numpy()

    def labelled(tables: Iterable[pd.DataFrame], about: pd.DataFrame) -> pd.DataFrame:
        table = pd.concat(tables, ignore_index=True)
        order = rank[table["viewing"]].argsort(kind="stable")
        for name in table:  # one at a time, as the whole may fill much of the memory
            table[name] = table[name].array.take(order)
        who = about.take(table.pop("viewing")).reset_index(drop=True)
        who = who.rename(columns=free_names(who.columns, table.columns))
        return pd.concat([who[LABELS], table, who.drop(columns=LABELS)], axis=1)

    # Curves have millions of rows in a large study, most of whose memory would be repeated text.
    kinds = {
        "measure": pd.CategoricalDtype(list(dict.fromkeys(m.name for m in measures))),
        "method": pd.CategoricalDtype(list(dict.fromkeys(m.estimator for m in measures))),
        "feature": pd.CategoricalDtype(
            list(dict.fromkeys(f for m in measured for f in m.features))
        ),
    }
    curves = (m.over_time().astype(kinds) for m in measured)
    texts = [name for name in about if about[name].dtype == "str"]
    return Measures(
        observations=labelled([m.by_period() for m in measured], about),
        observer_curves=labelled(curves, about.astype(dict.fromkeys(texts, "category"))),
        reliability=pd.concat([m.reliability() for m in measured], ignore_index=True),
        tracking=observer_quality(tracking.by_viewing(), gaze.viewings[["observer"]]),
        transitions=labelled([_without_names(transition_counts(gaze), gaze)], about)
        if gaze.plan.areas
        else None,
        trials=labelled(trials, about)
        if (trials := _trial_tables(gaze, measured, about))
        else None,
        provenance=provenance | gaze.fitted(measures),
        notes=tuple(
            f"Your column {old!r} is {new!r} in the tables, which have their own {old!r}."
            for old, new in renamed.items()
        ),
    )


def _trial_tables(
    gaze: StudyGaze, measured: Sequence[Observations], about: pd.DataFrame
) -> list[pd.DataFrame]:
    tables = []
    for each in measured:
        if (table := each.by_trial()) is None:
            continue
        locked = gaze.suiting(each.measure)
        if each.measure.has_outcomes:
            table = table.merge(trial_outcomes(locked, each.measure), on=["trial", "feature"])
        table = table.reindex(
            columns=list(dict.fromkeys([*table, "start", "outcome"])), fill_value=""
        )
        events = locked.trials.table.drop(columns=["clip", "viewing_row", "occasion"])
        events = events.rename(
            columns={n: f"event_{n}" for n in (*_COLUMNS, "start", "outcome") if n != "viewing"}
        )
        events = events.rename(columns={"event_time_ms": "event_ms"}).take(table.pop("trial"))
        tables.append(_without_names(events, gaze).reset_index(drop=True).join(table))
    return tables


def _without_names(table: pd.DataFrame, gaze: StudyGaze) -> pd.DataFrame:
    """In an anonymous study, keep only the ids and areas that its other results have too."""
    if not isinstance(study := gaze.study, AnonymousDataset):
        return table
    known = {name.casefold(): name for name in ("", *gaze.plan.areas)}
    known |= {each: each for each in (() if study.areas is None else study.areas["id"])}
    known |= {old.casefold(): new for old, new in hidden_ids(study, gaze.plan).items()}

    def hidden(text: str) -> str:
        parts = text.casefold().split(":")
        return ":".join(known.get(part, part if part.isdigit() else "…") for part in parts)

    columns = table.columns.intersection([*ROLES, "from_id", "to_id"])
    return table.assign(**{name: table[name].map(hidden) for name in columns})


def write_measures(measures: Measures, folder: Path) -> None:
    for name in _TABLES:
        if (table := getattr(measures, name)) is not None:
            write_table(table, folder / f"{name}.csv")
    write_methods(measures.methods, measures.references, folder / _METHODS)
    write_provenance(measures.provenance, folder / _PROVENANCE)
    values = {each.name: getattr(measures, each.name) for each in fields(measures)}
    save_data(folder, "measure", FORMAT_VERSION, values)


def read_saved(folder: Path) -> Measures | None:
    """Open what `write_measures` wrote, or return None if the folder has no data file."""
    return read_data(folder, "measure", FORMAT_VERSION, _from_values)


def _from_values(values: dict[str, Any], version: int) -> Measures:
    upgrade("measure", version, values)
    values["notes"] = tuple(values["notes"])
    return Measures(**values)
