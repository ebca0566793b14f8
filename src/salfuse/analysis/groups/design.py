"""From a formula to what is tested: the viewings, each term's model, and its contrasts.

Scores are compared within frames, so every column of a design is taken relative to its mean among
the viewings of the same clip. A clip that only one group saw then says nothing about groups.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations, product
from math import factorial, prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import counted, joined, some
from salfuse.analysis.groups.formula import (
    Names,
    Regressor,
    among,
    known_column,
    read_formula,
    read_predictor,
)
from salfuse.quality.tracking import Balance, group_means
from salfuse.stats.linear_model import Contrast, Responses, TwoStageDesign, clip_effects, estimate
from salfuse.study.dataset import Dataset
from salfuse.study.variables import MOST_GROUPS

_FEW_ORDERS, _LEAST_ORDERS = 100, 20
"""With fewer than the second, no p can reach .05."""
_OVERLAP = 0.2
"""Of a column's variance, the share below which its estimate is called weak."""


class Question(NamedTuple):
    """What `compare` is asked."""

    by: str
    groups: Sequence[str] | None = None
    strata: str | None = None
    category: str | None = None


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    kind: str
    """`groups`, `slope` or `interaction`."""
    unit: str
    """`observer` or `scene`: what was sampled. The model's rows are viewings, or clips."""
    model: TwoStageDesign
    unit_names: list[str]
    differences: dict[tuple[str, str], Contrast]
    """By the labels of the first and the second of what is compared."""
    levels: dict[str, Contrast]
    """What to draw curves for."""
    sizes: dict[str, int]
    """The units in each group."""
    audiences: "Audiences | None" = None
    """For scenes, unless everyone saw every clip."""


class Audiences(NamedTuple):
    """Who saw the clips, so that a clip is not credited with the habits of its observers."""

    observers: np.ndarray
    """By viewing."""
    shifts: np.ndarray
    """(clips, observers): takes their mean scores within frames to what each clip must lose."""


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
        gaze = {n: own.take(compared[own.viewing]) for n, own in study.gaze.items() if n in names}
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
    table = table.assign(_scene=table["clip"].map({clip.name: clip.scene for clip in study.clips}))
    of_clips = {name for name in predictors if not _varies(table, name, "clip").any()}
    for name in of_clips:
        if not _varies(table, name, "observer").any():
            if name != "category" or not table[name].equals(categories[table.index]):
                raise InputError(
                    f"No clip was seen by two groups of {name}, so groups and clips cannot be told "
                    "apart. To compare the clips, give them categories and compare by category."
                )
            notes.append(
                "Different people saw each category, so a difference may lie in the people."
            )

    points = np.zeros(len(study.viewings))
    for gaze in study.gaze.values():
        points += np.bincount(gaze.viewing, minlength=len(points))
    points = np.maximum(points[table.index], 1)
    viewings = _Rows(table, predictors, formula.squares, of_clips, "observer", points)
    observed = [term for term in formula.terms if not set(term) <= of_clips]
    viewings.refuse_confounds(observed)
    clips = table.drop_duplicates("clip")
    scenes = _Rows(clips, predictors, formula.squares, set(), "_scene", np.ones(len(clips)))
    rows = {True: viewings, False: scenes}
    families = {True: observed, False: [term for term in formula.terms if term not in observed]}
    rows[False].refuse_confounds(families[False])
    least, terms = {True: study.settings.analysis.min_observers, False: 2}, []
    for names in formula.terms:
        kind = names in observed
        is_first = names == formula.terms[0]
        if term := rows[kind].term(names, families[kind], strata, max(least[kind], 2), is_first):
            terms.append(term if kind else replace(term, audiences=viewings.audiences))
    if len(faults := [*viewings.faults, *scenes.faults]) == len(terms):
        raise InputError(faults[0])
    first = predictors[formula.terms[0][0]].name
    listed = table[["observer", "clip"]].assign(category=categories, group=table[first])
    notes += dict.fromkeys([*faults, *viewings.notes, *scenes.notes])
    return Design(listed, terms, viewings.balance(observed, least[True]), notes)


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
        found = read_predictor(table[name], kind, asked[name])
        kinds[name] = "factor" if found.levels else "number"
        blank = found.values.isna() & ((table[name] == "") | (asked[name] is None))
        if blank.any():
            notes.append(f"Viewings without a value for {name} are left out: {blank.sum()}.")
        table = table[found.values.notna()]
    # Again, as a level may have gone with the viewings that lack another column.
    return table, {n: read_predictor(table[n], kinds[n], asked[n]) for n in kinds}, notes


def _varies(table: pd.DataFrame, name: str, within: str) -> pd.Series:
    return table.groupby(within, sort=False)[name].nunique() > 1


class _Rows:
    """The viewings, whose units are observers; or the clips, whose units are scenes."""

    def __init__(
        self,
        table: pd.DataFrame,
        predictors: Mapping[str, Regressor],
        squares: Mapping[str, str],
        of_clips: set[str],
        unit: str,
        points: np.ndarray,
    ) -> None:
        self._table, self._predictors, self._of_clips = table, predictors, of_clips
        self._column, self._unit, self._points = unit, unit.removeprefix("_"), points
        self._values = {
            name: each.values[table.index].to_numpy() for name, each in predictors.items()
        }
        self._squares = squares
        for square, name in squares.items():
            self._values[square] = self._square(name, self._values[name])
        self._units, names = table[unit].factorize()
        self._unit_names = names.tolist()
        self._clips = (
            table["clip"].factorize()[0] if unit == "observer" else np.zeros(len(table), int)
        )
        self.notes: list[str] = []
        self.faults: list[str] = []
        """One for each term that cannot be estimated."""

    def term(
        self, names: Names, family: Sequence[Names], strata: str | None, least: int, is_first: bool
    ) -> Term | None:
        """Return how to test one of the terms in `family`, or None if it is only allowed for."""
        within, units = self._within(names, family), self._units
        # Frames are compared already, so the clips' columns matter only to their own interactions.
        inner = _parts(family, within, self._of_clips - set(names))
        outer = [
            p for p in _parts(family, set(self._values) - within) if not set(p) <= self._of_clips
        ]
        first_rows = np.unique(units, return_index=True)[1]
        between = group_means(self._relative(outer), self._points, units)[first_rows]
        layers = np.zeros(len(first_rows), int)
        if strata and not set(names) <= within:
            layers = self._strata(strata, names, units, first_rows)
        # Those who came back may differ from the rest, so they are compared among themselves.
        returned = [self._varies(name) for name in names if name not in within]
        blocks = np.column_stack([np.eye(layers.max() + 1)[layers, 1:], *filter(np.any, returned)])
        between = np.column_stack([np.ones(len(layers)), between, blocks - blocks.mean(axis=0)])
        if len(between) < between.shape[1] + 2:
            raise InputError(
                f"{counted(len(between), self._unit)} are too few for this formula. Shorten it."
            )
        inside = np.column_stack([np.ones(len(units)), self._relative(inner, within_units=True)])
        model = TwoStageDesign(units, inside, between, layers)

        def at(values: Mapping[str, float]) -> Contrast:
            padding = np.zeros(blocks.shape[1])
            return Contrast(self._row(inner, values), np.append(self._row(outer, values), padding))

        sizes = {name: self._sizes(name, name in within) for name in names}
        scale = prod(1 / float(self._values[name].std()) for name in names if not sizes[name])
        choices = [self._pairs(name, sizes[name], least, is_first) for name in names]
        differences = {}
        for pairs in product(*choices):
            steps = dict(zip(names, pairs, strict=True))
            sides = [
                {n: step for n, step in steps.items() if (n in within) == side}
                for side in (True, False)
            ]
            differences[self._labels(steps)] = Contrast(
                np.sum([sign * at(own).within for sign, own in _corners(sides[0])], axis=0),
                np.sum([sign * at(own).between for sign, own in _corners(sides[1])], axis=0),
                scale,
            )
        if not differences:
            self.notes.append(
                f"{':'.join(names)} is only allowed for: its groups are too many or too small."
            )
            return None
        used = np.all([np.ones(len(between)), *map(self._varies, within & set(names))], axis=0)
        self._note_dominant_unit(":".join(names), model, list(differences.values()), used)
        levels = self._levels(names[0]) if len(names) == 1 else {}
        kind = "interaction" if len(names) > 1 else "groups" if sizes[names[0]] else "slope"
        if kind == "groups" and not strata:
            self._note_few_orders(names[0] in within, sizes[names[0]], int(used.sum()))
        drawn = self._squares.get(names[0], names[0])
        curves = {label: at({drawn: value}) for label, value in levels.items()}
        own_sizes = sizes[names[0]] if kind == "groups" else {}
        return Term(
            ":".join(names),
            kind,
            self._unit,
            model,
            self._unit_names,
            differences,
            curves,
            own_sizes,
        )

    @cached_property
    def audiences(self) -> Audiences | None:
        seen = self._by_unit_and_clip(np.ones(len(self._units)))
        return Audiences(self._units, clip_effects(seen) @ seen.T) if np.ptp(seen) else None

    def balance(self, family: Sequence[Names], least: int) -> Balance:
        used = {name for term in family for name in term} - self._of_clips
        conditions = [name for name in sorted(used) if self._predictors[name].levels]
        owners = self._table.groupby(["observer", *conditions], sort=False).ngroup().to_numpy()
        totals = np.bincount(owners, self._points)
        weights = self._points / np.maximum(totals, totals.mean())[owners]
        # Or the poor tracking of those who gave up would be made good in the others' conditions.
        returned = (self._varies(name) for name in sorted(used))
        kinds = [each[self._units] for each in returned if min(each.sum(), (~each).sum()) >= least]
        design = np.column_stack([self._encoded(family), *kinds])
        return Balance(design, self._clips, owners, weights)

    def refuse_confounds(self, family: Sequence[Names]) -> None:
        root = np.sqrt(self._points)[:, None]

        def own_share(term: Names, others: Sequence[Names], within_clips: bool) -> float:
            """How much of the term's least distinct column the others leave to it."""
            code = self._relative if within_clips else self._encoded
            own, rest = root * code([term]), root * code(others)
            left = own - rest @ np.linalg.lstsq(rest, own, rcond=1e-9)[0] if others else own
            whole = np.linalg.norm(root * self._encoded([term]), 2)
            return float(np.linalg.svd(left, compute_uv=False).min() / max(whole, 1e-12)) ** 2

        for index, term in enumerate(family):
            name, earlier = ":".join(term), family[:index]
            if own_share(term, earlier, False) < 1e-9:
                twins = [t for t in earlier if own_share(term, [t], False) < 1e-9] or earlier
                others = joined([":".join(twin) for twin in twins] or ["a constant"])
                reason = (
                    "some of its combinations have no data"
                    if len(term) > 1
                    else "one follows from the other"
                )
                raise InputError(
                    f"{name} cannot be told apart from {others}: {reason}. No analysis can "
                    "separate them; leave one out of the formula."
                )
            if own_share(term, earlier, True) < 1e-9:
                raise InputError(
                    f"{name} cannot be told apart from the clips that were seen: too few were "
                    "seen under more than one of its values. Name groups that share clips."
                )
            rest = [t for t in family if t != term and len(t) == 1]
            alone = own_share(term, [], False)
            if len(term) == 1 and own_share(term, rest, True) < _OVERLAP * alone:
                self.notes.append(
                    f"{name} largely goes together with the other terms or the clips that were "
                    "seen, so little is left to estimate it from."
                )

    def _varies(self, name: str) -> np.ndarray:
        """Return which units have several values of a column."""
        return _varies(self._table, name, self._column).to_numpy()

    def _within(self, names: Names, family: Sequence[Names]) -> set[str]:
        """Return the columns that are taken within units when the term `names` is tested."""
        within = set()
        for name in dict.fromkeys(name for term in family for name in term):
            varies = self._varies(name)
            if name not in names:
                # Within units, it would cost this term all those that have only one value.
                within |= {name} if varies.mean() >= 0.5 else set()
                continue
            # Those with one value can be compared only as far as their values differ.
            single = self._table[name].groupby(self._units).first()[~varies]
            comparable = len(single) - max(single.value_counts(), default=0)
            is_within = varies.any() and varies.sum() >= comparable
            within |= {name} if is_within else set()
            if varies.any() and not varies.all():
                count = f"{varies.sum()} of {len(varies)} {self._unit}s"
                self.notes.append(
                    f"{name} is tested within the {count} that have several values of it."
                    if is_within
                    else f"Only {count} have several values of {name}, so it is tested between "
                    f"{self._unit}s, and each counts once."
                )
        return within

    def _encoded(
        self, terms: Sequence[Names], fixed: Mapping[str, float] | None = None
    ) -> np.ndarray:
        """Return the terms' centred columns, as the rows are or with some values `fixed`."""

        def columns(name: str, fixed: Mapping[str, float]) -> np.ndarray:
            real, levels = self._values[name], len(self._predictors[name].levels)
            both = np.array([real, np.full(len(real), fixed[name]) if name in fixed else real])[
                ..., None
            ]
            coded = both == np.arange(1, levels) if levels else (both - real.mean()) / real.std()
            return coded[1] - np.average(coded[0], 0, self._points)

        def crossed(term: Names, fixed: Mapping[str, float]) -> np.ndarray:
            each = (columns(name, fixed) for name in term)
            return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), each)

        blocks = [
            crossed(t, fixed or {}) - np.average(crossed(t, {}), 0, self._points) for t in terms
        ]
        return np.column_stack([np.zeros((len(self._points), 0)), *blocks])

    def _relative(self, terms: Sequence[Names], within_units: bool = False) -> np.ndarray:
        blocks = [np.zeros((len(self._points), 0))]
        for term in terms:
            own = self._encoded([term])
            if set(term) <= self._of_clips:
                blocks.append(own)
            elif within_units:
                blocks.append(own - self._of_clip_alone(own))
            else:
                blocks.append(own - group_means(own, self._points, self._clips))
        return np.column_stack(blocks)

    def _of_clip_alone(self, columns: np.ndarray) -> np.ndarray:
        """Return the clips' part in centred columns. Unlike their means, it is free of who came."""
        left = self._points[:, None] * (columns - group_means(columns, self._points, self._units))
        sums = np.column_stack([np.bincount(self._clips, each) for each in left.T])
        effects = (self._clip_effects @ sums)[self._clips]
        return effects - np.average(effects, 0, self._points)

    @cached_property
    def _clip_effects(self) -> np.ndarray:
        return clip_effects(self._by_unit_and_clip(self._points))

    def _by_unit_and_clip(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(self._unit_names), self._clips.max() + 1))
        np.add.at(totals, (self._units, self._clips), values)
        return totals

    def _square(self, name: str, values: np.ndarray | float) -> np.ndarray:
        """About the mean, so that the column's own term stays its slope there."""
        return np.square(values - self._values[name].mean())

    def _row(self, terms: Sequence[Names], fixed: Mapping[str, float]) -> np.ndarray:
        """Return the design's mean row, had everyone these values."""
        squared = {
            square: float(self._square(name, fixed[name]))
            for square, name in self._squares.items()
            if name in fixed
        }
        columns = self._encoded(terms, {**squared, **fixed})
        return np.append(1, self._points @ columns / self._points.sum())

    def _sizes(self, name: str, is_within: bool) -> dict[str, int]:
        """Count the units on which each level's comparison rests."""
        counts = self._varies(name)[self._units] == is_within
        return {
            label: len(np.unique(self._units[counts & (self._values[name] == index)]))
            for index, label in enumerate(self._predictors[name].levels)
        }

    def _pairs(
        self, name: str, sizes: Mapping[str, int], least: int, is_first: bool
    ) -> list[tuple[float, float]]:
        """Return the values of a column that are compared. The first must have all its groups."""
        if not sizes:
            middle, half = self._values[name].mean(), self._values[name].std() / 2
            return [(middle + half, middle - half)]
        smallest = min(sizes, key=sizes.__getitem__)
        if is_first and len(sizes) > MOST_GROUPS:
            raise InputError(
                f"{name} has {len(sizes)} values, and at most {MOST_GROUPS} groups can be "
                "compared. Name some as groups, or add a column that joins them."
            )
        if is_first and sizes[smallest] < least:
            lower = ", or lower min_observers under [analysis]" if sizes[smallest] > 1 else ""
            raise InputError(
                f"{name} {smallest!r} has {counted(sizes[smallest], self._unit)}, and a group "
                f"needs {least}. Name the others as groups{lower}."
            )
        large = [index for index, size in enumerate(sizes.values()) if size >= least]
        return list(combinations(large, 2)) if len(large) <= MOST_GROUPS else []

    def _levels(self, name: str) -> dict[str, float]:
        if levels := self._predictors[name].levels:
            return {label: index for index, label in enumerate(levels)}
        column = self._squares.get(name, name)
        values = np.percentile(self._values[column], [10, 90] if column == name else [10, 50, 90])
        # Enough digits to tell them apart, however far from 0 they lie.
        digits = max(4, int(np.log10(np.abs(values).max() / self._values[column].std() + 1)) + 3)
        return {f"{column} {value:.{digits}g}": value for value in values}

    def _labels(self, steps: Mapping[str, tuple[float, float]]) -> tuple[str, str]:
        """Name both sides of a difference, or of a difference between differences."""

        def sides(name: str) -> list[str]:
            levels = self._predictors[name].levels
            return [levels[int(step)] for step in steps[name]] if levels else [f"{name} + 1", name]

        # Slopes differ between groups more naturally than differences change along a measure.
        *inner, outer = sorted(steps, key=lambda name: bool(self._predictors[name].levels))
        words = [
            " \N{MINUS SIGN} ".join(sides(name))
            if self._predictors[name].levels
            else f"slope of {name}"
            for name in inner
        ]
        first, second = (
            f"{', '.join(words)} in {side}" if words else side for side in sides(outer)
        )
        return first, second

    def _strata(
        self, strata: str, names: Names, units: np.ndarray, first_rows: np.ndarray
    ) -> np.ndarray:
        """Return each unit's stratum. Refuse strata that leave too little to permute."""
        if self._table[strata].groupby(units).nunique().max() > 1:
            raise InputError(
                f"{self._unit.capitalize()}s are permuted, so strata need one value for each, but "
                f"{strata} has several. Choose another column."
            )
        layers = self._table[strata].iloc[first_rows].factorize()[0]
        labels = pd.MultiIndex.from_arrays(
            [self._values[n][first_rows] for n in names]
        ).factorize()[0]
        counts, by = pd.crosstab(layers, labels).to_numpy(), ":".join(names)
        orders, fixed = (
            prod(map(_orders, counts.tolist())),
            counts[(counts > 0).sum(axis=1) == 1].sum(),
        )
        fault = f"{fixed} of {len(layers)} {self._unit}s share their {strata}"
        fault += f" with no other group of {by}"
        if orders == 1:
            fault = f"No {strata} holds two groups of {by}"
        elif 2 * fixed <= len(layers) or len(counts) <= MOST_GROUPS:
            if orders >= _LEAST_ORDERS:
                self.notes += [f"{fault}, so they add nothing to the tests."] if fixed else []
                return layers
            fault = f"Within {strata}, the {self._unit}s can be relabelled in only {orders} ways"
        raise InputError(
            f"{fault}. That leaves too little to permute. To allow for a measure such as age, add "
            f'it to the formula, as in "{names[0]} + age"; or choose other strata, or none.'
        )

    def _note_dominant_unit(
        self, name: str, model: TwoStageDesign, contrasts: Sequence[Contrast], used: np.ndarray
    ) -> None:
        """Say if the `used` units cannot give a term, or one of them outweighs the others."""
        blank = Responses(np.zeros((len(used), 1)), used.astype(float))
        is_given = any(np.isfinite(estimate(blank, model, c.between).value[0]) for c in contrasts)
        pulls = np.square(contrasts[0].between @ np.linalg.pinv(model.between * used[:, None]))
        cause = f"too few {self._unit}s bear on it."
        if is_dominated := pulls.max() > 0.51 * pulls.sum():
            cause = (
                f"the {self._unit} {self._unit_names[pulls.argmax()]} outweighs all the others in "
                "it. Leave that one out, or make groups of the values."
            )
        if not is_given:
            self.faults.append(f"{name} cannot be estimated: {cause}")
        elif is_dominated and len(contrasts) == 1:
            self.notes.append(f"{name} can hardly be tested: {cause}")

    def _note_few_orders(self, is_within: bool, sizes: Mapping[str, int], units: int) -> None:
        if (orders := 2**units if is_within else _orders(list(sizes.values()))) < _FEW_ORDERS:
            self.notes.append(
                f"The {self._unit}s can be relabelled in only {orders} ways, so p cannot be small."
            )


def _orders(sizes: Sequence[int]) -> int:
    return factorial(sum(sizes)) // prod(map(factorial, sizes))


def _parts(
    family: Sequence[Names], kept: set[str], unwanted: set[str] | None = None
) -> list[Names]:
    """Return what is left of the terms when only the `kept` columns count."""
    parts = dict.fromkeys(tuple(name for name in term if name in kept) for term in family)
    return [part for part in parts if part and not set(part) & (unwanted or set())]


def _corners(steps: Mapping[str, tuple[float, float]]) -> list[tuple[int, dict[str, float]]]:
    """Return the signs and values whose sum is the difference in every one of these columns."""
    return [
        (
            (-1) ** sum(sides),
            {name: steps[name][side] for name, side in zip(steps, sides, strict=True)},
        )
        for sides in product((0, 1), repeat=len(steps))
    ]
