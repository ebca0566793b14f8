"""From a question to what is tested: the viewings, the terms, and what tracking is matched over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.analysis.groups.coding import Coding
from salfuse.analysis.groups.contrasts import TermBuilder
from salfuse.analysis.groups.estimability import check_collinearity
from salfuse.analysis.groups.formula import Names, Regressor, read_formula, read_predictor
from salfuse.analysis.groups.matching import DRAWS
from salfuse.quality.matching import Balance
from salfuse.stats.linear_model import crossed_effects
from salfuse.stats.terms import Crossing, Term
from salfuse.study.dataset import Dataset
from salfuse.study.variables import among, known_column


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

    @classmethod
    def recorded_in(cls, provenance: Mapping[str, Any]) -> "Question":
        asked = provenance["settings"]["comparison"]
        return cls(**{name: asked[name] for name in cls._fields if name in asked})


@dataclass(frozen=True, eq=False)
class Design:
    viewings: pd.DataFrame
    """Those compared, by their row in the study: `observer, clip, category, group`."""
    terms: list[Term]
    balance: Balance
    notes: list[str]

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
    categories = table["clip"].map({clip.name: clip.category for clip in study.clips})
    columns = [
        name for name in dict.fromkeys([*table, "category"]) if name not in ("observer", "clip")
    ]
    formula = read_formula(question.by, columns)
    strata = question.strata and known_column(question.strata, columns, "strata")
    table = _with_category(table, categories, "category" in (*formula.kinds, strata))
    if question.category is not None:
        table = table[categories == among([question.category], categories, "category")[0]]
    for square, name in formula.squares.items():
        if not table[name].str.contains(r"\d").any():
            raise InputError(f"{square} needs numbers, but {name} holds {some(table[name], 3)}.")
    table, predictors, notes = _complete(table, formula.kinds, question.groups)
    for square, name in formula.squares.items():
        table, predictors[square] = table.assign(**{square: table[name]}), predictors[name]
    of_clips = frozenset(name for name in predictors if not _varies(table, name, "clip"))
    notes += _check_audiences(table, of_clips, categories)

    # A term is tested over observers, or over scenes if it only describes the clips.
    points = np.zeros(len(study.viewings))
    for gaze in study.gaze.values():
        points += np.bincount(gaze.viewing, minlength=len(points))
    weights, clips = np.maximum(points[table.index], 1), table["clip"].factorize()[0]
    shared = predictors, formula.squares
    by_viewing = Coding(table, *shared, "observer", table["observer"], clips, weights, of_clips)
    firsts = table.drop_duplicates("clip")
    scene_names = firsts["clip"].map({clip.name: clip.scene for clip in study.clips})
    ones = np.ones(len(firsts))
    by_clip = Coding(firsts, *shared, "scene", scene_names, np.zeros_like(ones, int), ones)
    clip_terms = [term for term in formula.terms if set(term) <= of_clips]
    viewing_terms = [term for term in formula.terms if term not in clip_terms]
    least = study.settings.analysis.min_observers
    observers = TermBuilder(by_viewing, viewing_terms, strata, max(least, 2))
    scenes = TermBuilder(by_clip, clip_terms, strata, 2)
    for builder in (observers, scenes):
        builder.notes += check_collinearity(builder.rows, builder.terms)
    terms = []
    for names in formula.terms:
        builder = scenes if names in clip_terms else observers
        if term := builder.build(names, is_first=names == formula.terms[0]):
            if builder is scenes:
                term = replace(term, between_items=True, crossing=_crossing(by_viewing))
            terms.append(term)
    if len(faults := [*observers.faults, *scenes.faults]) == len(terms):
        raise InputError(faults[0])
    first = predictors[formula.terms[0][0]].name
    listed = table[["observer", "clip"]].assign(category=categories, group=table[first])
    notes += dict.fromkeys([*faults, *observers.notes, *scenes.notes])
    return Design(listed, terms, _balance(by_viewing, viewing_terms, least), notes)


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
