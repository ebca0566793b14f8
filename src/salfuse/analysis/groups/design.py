"""From a question to what is tested: the viewings, the terms, and what tracking is matched over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.analysis.groups.coding import Coding
from salfuse.analysis.groups.contrasts import Course, TermBuilder
from salfuse.analysis.groups.estimability import check_collinearity
from salfuse.analysis.groups.formula import Formula, Names, Regressor, read_formula, read_predictor
from salfuse.analysis.groups.matching import DRAWS
from salfuse.analysis.observers.study_trials import event_numbers
from salfuse.quality.matching import Balance
from salfuse.stats.linear_model import crossed_effects
from salfuse.stats.terms import Crossing, Term
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import KEYS, trial_table
from salfuse.study.variables import among, known_column

_LEAST_EVENTS = 4
"""With fewer of a kind, no test over events can reach a p of .05."""


class Question(NamedTuple):
    """The arguments of `compare` that decide its results."""

    by: str
    groups: Sequence[str] | None = None
    strata: str | None = None
    category: str | None = None
    measure: str = "weight"
    reference: str | None = None
    permutations: int = 1000
    resamples: int = DRAWS
    window_ms: Sequence[float] | None = None

    @classmethod
    def recorded_in(cls, provenance: Mapping[str, Any]) -> "Question":
        asked = provenance["settings"]["comparison"]
        return cls(**{name: asked[name] for name in cls._fields if name in asked})


@dataclass(frozen=True, eq=False)
class Design:
    viewings: pd.DataFrame
    """Those compared, by their row in the study: `observer, clip, category, group`."""
    terms: list[Term]
    """Those that describe whole viewings, which are their rows."""
    balance: Balance
    notes: list[str]
    columns: dict[str, np.ndarray]
    """The viewings' values, or levels' indices, of each column in `terms`."""
    tested: list[Term]
    """All the terms. They are `terms`, unless a condition changes from one event to the next."""
    courses: dict[str, list[Course]]
    trials: pd.DataFrame | None = None
    """The rows of `tested` in that case: `viewing_row, time_ms, item, clip`."""
    uncentred: frozenset[str] = frozenset()
    """The terms that compare events within observers, and so need each event's own mean."""

    def narrowed(self, study: Dataset) -> Dataset:
        """Return the study with only the clips and the gaze that are compared."""
        compared, names = study.viewings.index.isin(self.viewings.index), set(self.viewings["clip"])
        clips = tuple(clip for clip in study.clips if clip.name in names)
        gaze = {n: g.take(compared[g.viewing]) for n, g in study.gaze.items() if n in names}
        reasons = study.quality["dropped"]
        dropped = reasons.mask(~compared & (reasons == ""), "not compared")
        return replace(study, clips=clips, gaze=gaze, quality=study.quality.assign(dropped=dropped))


def make_design(study: Dataset, question: Question) -> Design:
    """Refuse, with the reason, a question that the study cannot answer."""
    table = study.viewings[study.quality["dropped"] == ""]
    of_events = [] if study.events is None else list(study.events.columns.drop(KEYS))
    columns = [
        name
        for name in dict.fromkeys([*table, "category", *of_events])
        if name not in ("observer", "clip")
    ]
    formula = read_formula(question.by, columns)
    strata = question.strata and known_column(question.strata, columns, "strata")
    asked = [name for name in of_events if name in (*formula.kinds, strata) and name not in table]
    table = _trials(study, table, asked)
    categories = table["clip"].map({clip.name: clip.category for clip in study.clips})
    table = _with_category(table, categories, "category" in (*formula.kinds, strata))
    if question.category is not None:
        known = pd.Series([clip.category for clip in study.clips])
        table = table[categories == among([question.category], known, "category")[0]]
    if table.empty:
        raise InputError(
            f"None of the clips in use has gaze around {study.settings.analysis.origin}. Choose "
            "other clips."
        )
    for square, name in formula.squares.items():
        if not table[name].str.contains(r"\d").any():
            raise InputError(f"{square} needs numbers, but {name} holds {some(table[name], 3)}.")
    table, predictors, notes = _complete(table, formula.kinds, question.groups)
    for square, name in formula.squares.items():
        table, predictors[square] = table.assign(**{square: table[name]}), predictors[name]

    changing = {name for name in [*predictors, *asked] if _varies(table, name, "viewing_row")}
    viewings = table.drop_duplicates("viewing_row")
    steady = {name: each for name, each in predictors.items() if name not in changing}
    of_viewings = formula._replace(
        terms=[term for term in formula.terms if changing.isdisjoint(term)],
        squares={square: name for square, name in formula.squares.items() if name in steady},
    )
    by_viewing = _Terms(
        study, viewings, steady, of_viewings, None if strata in changing else strata
    )
    notes += _check_audiences(viewings, by_viewing.rows.of_clips, categories)
    by_trial, trials = by_viewing, None
    if changing:
        table = table.assign(item=table["clip"] + ", event " + table["event_number"].astype(str))
        by_trial = _Terms(study, table, predictors, formula, strata, "item")
        trials = table[["viewing_row", "time_ms", "item", "clip"]]
    tested = by_trial.build(formula.terms[0])
    if len(by_trial.faults) == len(tested):
        raise InputError(by_trial.faults[0])
    first = next((term[0] for term in of_viewings.terms), None)
    listed = viewings[["observer", "clip"]].assign(
        category=categories, group=viewings[steady[first].name] if first else "all"
    )
    rows, least = by_viewing.rows, study.settings.analysis.min_observers
    return Design(
        viewings=listed.set_axis(viewings["viewing_row"].to_numpy()),
        terms=by_viewing.build(formula.terms[0]) if changing else tested,
        balance=_balance(rows, by_viewing.observers.terms, least),
        notes=[*notes, *dict.fromkeys([*by_trial.faults, *by_trial.notes])],
        columns=rows.values,
        tested=tested,
        courses=by_trial.courses,
        trials=trials,
        uncentred=frozenset(map(":".join, by_trial.few)),
    )


class _Terms:
    """A term is tested over observers, or over scenes or events if it only describes those."""

    def __init__(
        self,
        study: Dataset,
        table: pd.DataFrame,
        predictors: Mapping[str, Regressor],
        formula: Formula,
        strata: str | None,
        item: str = "clip",
    ) -> None:
        """The rows of `table` are viewings, or trials with a column for their `item`."""
        points = np.zeros(len(study.viewings))
        for gaze in study.gaze.values():
            points += np.bincount(gaze.viewing, minlength=len(points))
        viewing = table["viewing_row"].to_numpy()
        weights = np.maximum(points[viewing], 1) / np.bincount(viewing)[viewing]
        of_items = frozenset(name for name in predictors if not _varies(table, name, item))
        of_events = {name for name in of_items if _varies(table, name, "clip")}
        shared, items = (predictors, formula.squares), table[item].factorize()[0]
        self.rows = Coding(table, *shared, "observer", table["observer"], items, weights, of_items)
        firsts = table.drop_duplicates(item)
        scarce = {
            name
            for name in of_events
            if (firsts[name].value_counts().min() if predictors[name].levels else len(firsts) / 2)
            < _LEAST_EVENTS
        }
        item_terms = [term for term in formula.terms if set(term) <= of_items]
        self.few = [term for term in item_terms if not scarce.isdisjoint(term)]
        item_terms = [term for term in item_terms if term not in self.few]
        others = [term for term in formula.terms if term not in item_terms]
        least, ones = study.settings.analysis.min_observers, np.ones(len(firsts))
        self.observers = TermBuilder(self.rows, others, strata, max(least, 2))
        scene_names = firsts["clip"].map({clip.name: clip.scene for clip in study.clips})
        scenes, events = (
            TermBuilder(
                Coding(firsts, *shared, *unit, 0 * items[: len(ones)], ones), item_terms, strata, 2
            )
            for unit in (("scene", scene_names), ("event", firsts[item]))
        )
        self._builders = {
            term: self.observers if term in others else events if set(term) <= of_events else scenes
            for term in formula.terms
        }
        self.notes, self.faults, self.courses = list[str](), list[str](), dict[str, list[Course]]()

    def build(self, first: Names) -> list[Term]:
        builders, terms = dict.fromkeys(self._builders.values()), []
        for builder in builders:
            builder.notes += check_collinearity(builder.rows, builder.terms)
        for names, builder in self._builders.items():
            if term := builder.build(names, is_first=names == first):
                if builder is not self.observers:
                    term = replace(term, between_items=True, crossing=_crossing(self.rows))
                terms.append(term)
        for builder in builders:
            self.notes += builder.notes
            self.faults += builder.faults
            self.courses |= builder.courses
        self.notes += [
            f"There are too few events to test {':'.join(term)} over them. It is tested over "
            "observers, and so may be a difference between these moments only."
            for term in self.few
        ]
        return terms


def _trials(study: Dataset, viewings: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """Return the viewings that have events, with a row for each event if it has `conditions`."""
    viewings = viewings.assign(viewing_row=viewings.index)
    if study.settings.analysis.clock != "event":
        if conditions:
            raise InputError(
                f'{conditions[0]} describes events. To compare them, set clock = "event" under '
                "[analysis]."
            )
        return viewings
    trials = trial_table(study)
    if not conditions:
        return viewings[viewings.index.isin(trials["viewing_row"])]
    trials = trials[["viewing_row", "time_ms", *conditions]].assign(
        event_number=event_numbers(trials) + 1
    )
    return trials.merge(
        viewings.drop(columns=["time_ms", "event_number"], errors="ignore"), on="viewing_row"
    )


def _with_category(table: pd.DataFrame, categories: pd.Series, is_asked: bool) -> pd.DataFrame:
    """Add the clips' category, unless the observers or the gaze have a column of that name."""
    if "category" not in table:
        return table.assign(category=categories)
    if is_asked and categories.nunique() > 1 and (table["category"] != categories).any():
        raise InputError(
            f"category could be that of the clips ({some(categories, 3)}), or that of the "
            f"observers or the gaze ({some(table['category'], 3)}). Rename the second column."
        )
    return table


def _complete(
    table: pd.DataFrame, kinds: Mapping[str, str], groups: Sequence[str] | None
) -> tuple[pd.DataFrame, dict[str, Regressor], list[str]]:
    """Keep the viewings that have every column. `groups` choose among the first one's values."""
    notes, first = [], next(iter(kinds))
    asked = {name: groups if name == first else None for name in kinds}
    kinds = dict(kinds)
    for name, kind in kinds.items():
        column = read_predictor(table[name], kind, asked[name])
        kinds[name] = "factor" if column.levels else "number"
        blank = column.values.isna() & ((table[name] == "") | (asked[name] is None))
        if blank.any():
            notes.append(f"Viewings without a value for {name} are left out: {blank.sum()}.")
        table = table[column.values.notna()]
    # Again, as a level may have gone with the viewings that lack another column.
    return table, {n: read_predictor(table[n], kinds[n], asked[n]) for n in kinds}, notes


def _varies(table: pd.DataFrame, name: str, within: str) -> bool:
    return bool((table.groupby(within, sort=False)[name].nunique() > 1).any())


def _check_audiences(
    table: pd.DataFrame, of_clips: frozenset[str], categories: pd.Series
) -> list[str]:
    """Refuse groups that each saw their own clips, unless the clips are what is compared."""
    nested = [name for name in of_clips if not _varies(table, name, "observer")]
    for name in nested:
        if name != "category" or not table[name].equals(categories[table.index]):
            raise InputError(
                f"No clip was seen by two groups of {name}, so groups and clips cannot be told "
                "apart. To compare the clips, give them categories and compare by category."
            )
    return ["Different people saw each category, so a difference may lie in the people."] * len(
        nested
    )


def _crossing(viewings: Coding) -> Crossing | None:
    seen = viewings.by_unit_and_clip(np.ones(len(viewings.units)))
    return Crossing(viewings.units, crossed_effects(seen) @ seen.T) if np.ptp(seen) else None


def _balance(viewings: Coding, terms: Sequence[Names], least: int) -> Balance:
    columns = sorted({name for term in terms for name in term} - viewings.of_clips)
    conditions = [name for name in columns if viewings.levels[name]]
    owners = viewings.table.groupby(["observer", *conditions], sort=False).ngroup().to_numpy()
    totals = np.bincount(owners, viewings.weights)
    weights = viewings.weights / np.maximum(totals, totals.mean())[owners]
    # Or the poor tracking of those who gave up would be made good in the others' conditions.
    blocks = [
        returned[viewings.units]
        for returned in map(viewings.varies, columns)
        if min(returned.sum(), (~returned).sum()) >= least
    ]
    factors = [0 * owners, *(viewings.values[name] for name in conditions), *blocks]
    cells = [np.unique(np.column_stack(factors), axis=0, return_inverse=True)[1]]
    for values in (viewings.values[name] for name in columns if name not in conditions):
        cells.append(np.digitize(values, np.quantile(values, [1 / 3, 2 / 3])))
    design = np.column_stack([viewings.centred(terms), *blocks])
    return Balance(design, viewings.clips, owners, weights, tuple(cells))
