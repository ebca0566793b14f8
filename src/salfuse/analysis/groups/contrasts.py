"""Each term's two-stage model, and its contrasts between estimated marginal means."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.wording import counted
from salfuse.analysis.groups.coding import Coding
from salfuse.analysis.groups.estimability import check_influence, check_permutations, checked_strata
from salfuse.analysis.groups.formula import Names
from salfuse.stats.linear_model import Contrast, TwoStageDesign
from salfuse.stats.means import group_means
from salfuse.stats.terms import Pair, Term
from salfuse.study.variables import MOST_GROUPS

Steps = Mapping[str, tuple[float, float]]
"""For each column of a term, the first and the second value that are compared."""


class Course(NamedTuple):
    """Curves whose onsets can be compared: one effect, or none, in each of some groups."""

    effect: str
    """A difference, in words. Without one, the curves are the groups' own."""
    contrasts: dict[str, Contrast]
    is_alone: bool = True
    """Whether its term has no other effect, so that a group's name says enough."""

    def label(self, group: str) -> str:
        return group if self.is_alone else f"{self.effect} in {group}"


@dataclass(eq=False)
class TermBuilder:
    """Builds the terms that share their rows, and collects what the user should know of them."""

    rows: Coding
    terms: Sequence[Names]
    strata: str | None
    least: int
    """The fewest units in a group."""
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """One for each term that cannot be estimated."""
    courses: dict[str, list[Course]] = field(default_factory=dict)
    """By term."""

    def build(self, names: Names, is_first: bool) -> Term | None:
        """Return how to test one of the terms, or None if it is only allowed for."""
        rows, within = self.rows, self._within_units(names)
        # Frames are compared already, so the clips' columns matter only to their own interactions.
        unwanted = rows.of_clips - set(names)
        inner = [t for t in _restricted(self.terms, within) if unwanted.isdisjoint(t)]
        outer = _restricted(self.terms, set(rows.values) - within)
        outer = [t for t in outer if not set(t) <= rows.of_clips]
        model = self._model(names, within, inner, outer)

        def marginal_mean(values: Mapping[str, float]) -> Contrast:
            between = rows.marginal_row(outer, values)
            blocks = model.between.shape[1] - len(between)
            return Contrast(rows.marginal_row(inner, values), np.pad(between, (0, blocks)))

        def contrast(steps: Steps, fixed: Mapping[str, float]) -> Contrast:
            inside, outside = (
                [(sign, marginal_mean({**fixed, **at})) for sign, at in _corners(steps, columns)]
                for columns in (within, set(names) - within)
            )
            return Contrast(
                np.sum([sign * mean.within for sign, mean in inside], axis=0),
                np.sum([sign * mean.between for sign, mean in outside], axis=0),
                prod(1 / float(rows.values[name].std()) for name in steps if not sizes[name]),
            )

        def sides(steps: Steps) -> tuple[Pair, tuple[Contrast, Contrast]] | None:
            if not sizes[last := _outermost(rows, steps)]:
                return None
            rest = {name: steps[name] for name in steps if name != last}
            first, second = (contrast(rest, {last: level}) for level in steps[last])
            return _labels(rows, steps), (first, second)

        sizes = {name: self._group_sizes(name, name in within) for name in names}
        pairs = {name: self._pairs(name, sizes[name], is_first) for name in names}
        differences = {_labels(rows, steps): contrast(steps, {}) for steps in _combined(pairs)}
        if not differences:
            self.notes.append(
                f"{':'.join(names)} is only allowed for: its groups are too many or too small."
            )
            return None
        kind = "interaction" if len(names) > 1 else "groups" if sizes[names[0]] else "slope"
        levels = _levels(rows, names[0]) if len(names) == 1 else {}
        term = Term(
            name=":".join(names),
            kind=kind,
            unit=rows.unit,
            unit_names=rows.unit_names,
            model=model,
            differences=differences,
            levels={label: marginal_mean(values) for label, values in levels.items()},
            sizes=sizes[names[0]] if kind == "groups" else {},
            sides=dict(filter(None, map(sides, _combined(pairs)))),
            members={
                label: np.isin(
                    np.arange(len(rows.unit_names)), rows.units[rows.values[names[0]] == n]
                )
                for n, label in enumerate(levels if kind == "groups" else ())
            },
        )
        # Onsets are compared between people if they can be, and else along the last column.
        across = max(reversed(names), key=lambda name: name not in within)
        effects = list(_combined({name: pairs[name] for name in names if name != across}))
        self.courses[term.name] = [
            Course(
                _effect(rows, steps),
                {label: contrast(steps, at) for label, at in _levels(rows, across).items()},
                len(effects) == 1,
            )
            for steps in effects
        ]
        if kind == "groups":
            self.courses[term.name] += [
                Course(" \N{MINUS SIGN} ".join(pair), {"": each})
                for pair, each in differences.items()
            ]
        used = np.all([np.ones(len(model.between)), *map(rows.varies, within & set(names))], axis=0)
        faults, notes = check_influence(term, used)
        self.faults += faults
        self.notes += notes
        if kind == "groups" and not self.strata:
            self.notes += check_permutations(term, used, names[0] in within)
        return term

    def _within_units(self, names: Names) -> set[str]:
        """Return the columns that are taken within units when the term `names` is tested."""
        rows, within = self.rows, set()
        for name in dict.fromkeys(name for term in self.terms for name in term):
            varies = rows.varies(name)
            if name not in names:
                # Within units, it would cost this term all those that have only one value.
                within |= {name} if varies.mean() >= 0.5 else set()
                continue
            # Those with one value can be compared only as far as their values differ.
            single = rows.table[name].groupby(rows.units).first()[~varies]
            comparable = len(single) - max(single.value_counts(), default=0)
            is_within = varies.any() and varies.sum() >= comparable
            within |= {name} if is_within else set()
            if varies.any() and not varies.all():
                count = f"{varies.sum()} of {len(varies)} {rows.unit}s"
                self.notes.append(
                    f"{name} is tested within the {count} that have several values of it."
                    if is_within
                    else f"Only {count} have several values of {name}, so it is tested between "
                    f"{rows.unit}s, and each counts once."
                )
        return within

    def _model(
        self, names: Names, within: set[str], inner: list[Names], outer: list[Names]
    ) -> TwoStageDesign:
        """`inner` terms are fitted within units; `outer` ones and then blocks between them."""
        rows, strata = self.rows, np.zeros(len(self.rows.unit_names), int)
        if self.strata and not set(names) <= within:
            strata, notes = checked_strata(rows, self.strata, names)
            self.notes += notes
        # Those who came back may differ from the rest, so they are compared among themselves.
        returned = [rows.varies(name) for name in names if name not in within]
        blocks = np.column_stack([np.eye(strata.max() + 1)[strata, 1:], *filter(np.any, returned)])
        means = group_means(rows.within_clips(outer), rows.weights, rows.units)[rows.first_rows]
        between = np.column_stack([np.ones(len(strata)), means, blocks - blocks.mean(axis=0)])
        if len(between) < between.shape[1] + 2:
            raise InputError(
                f"{counted(len(between), rows.unit)} are too few for this formula. Shorten it."
            )
        inside = [np.ones(len(rows.units)), rows.within_clips(inner, within_units=True)]
        return TwoStageDesign(rows.units, np.column_stack(inside), between, strata)

    def _group_sizes(self, name: str, is_within: bool) -> dict[str, int]:
        """Count the units on which each level's comparison rests. A covariate has no levels."""
        rows = self.rows
        counts = rows.varies(name)[rows.units] == is_within
        return {
            label: len(np.unique(rows.units[counts & (rows.values[name] == index)]))
            for index, label in enumerate(rows.levels[name])
        }

    def _pairs(
        self, name: str, sizes: Mapping[str, int], is_first: bool
    ) -> list[tuple[float, float]]:
        """Return the values of a column that are compared. The first must have all its groups."""
        if not sizes:
            middle, half = self.rows.values[name].mean(), self.rows.values[name].std() / 2
            return [(middle + half, middle - half)]
        smallest = min(sizes, key=sizes.__getitem__)
        if is_first and len(sizes) > MOST_GROUPS:
            raise InputError(
                f"{name} has {len(sizes)} values, and at most {MOST_GROUPS} groups can be "
                "compared. Name some as groups, or add a column that joins them."
            )
        if is_first and sizes[smallest] < self.least:
            lower = ", or lower min_observers under [analysis]" if sizes[smallest] > 1 else ""
            raise InputError(
                f"{name} {smallest!r} has {counted(sizes[smallest], self.rows.unit)}, and a group "
                f"needs {self.least}. Name the others as groups{lower}."
            )
        large = [index for index, size in enumerate(sizes.values()) if size >= self.least]
        return list(combinations(large, 2)) if len(large) <= MOST_GROUPS else []


def _restricted(terms: Sequence[Names], kept: Collection[str]) -> list[Names]:
    """Return what is left of the terms when only the `kept` columns count."""
    parts = dict.fromkeys(tuple(name for name in term if name in kept) for term in terms)
    return [part for part in parts if part]


def _combined(pairs: Mapping[str, Sequence[tuple[float, float]]]) -> Iterator[Steps]:
    return (dict(zip(pairs, each, strict=True)) for each in product(*pairs.values()))


def _corners(steps: Steps, kept: Collection[str]) -> Iterator[tuple[int, dict[str, float]]]:
    """Yield the signs and values whose sum is the difference in every one of the `kept` columns."""
    names = [name for name in steps if name in kept]
    for sides in product((0, 1), repeat=len(names)):
        yield (-1) ** sum(sides), {n: steps[n][side] for n, side in zip(names, sides, strict=True)}


def _levels(rows: Coding, name: str) -> dict[str, dict[str, float]]:
    """Return, by label, the values at which curves are drawn: levels, or percentiles."""
    if levels := rows.levels[name]:
        return {label: {name: index} for index, label in enumerate(levels)}
    column = rows.squares.get(name, name)
    values = np.percentile(rows.values[column], [10, 90] if column == name else [10, 50, 90])
    # Enough digits to tell them apart, however far from 0 they lie.
    digits = max(4, int(np.log10(np.abs(values).max() / rows.values[column].std() + 1)) + 3)
    return {f"{column} {value:.{digits}g}": {column: value} for value in values}


def _labels(rows: Coding, steps: Steps) -> Pair:
    """Name both sides of a difference, or of a difference between differences."""
    outer = _outermost(rows, steps)
    inner = sorted(steps, key=lambda name: bool(rows.levels[name]))[:-1]
    words = _effect(rows, {name: steps[name] for name in inner})
    first, second = (f"{words} in {s}" if words else s for s in _sides(rows, outer, steps))
    return first, second


def _outermost(rows: Coding, steps: Steps) -> str:
    """Slopes differ between groups more naturally than differences change along a covariate."""
    return max(reversed(list(steps)), key=lambda name: bool(rows.levels[name]))


def _effect(rows: Coding, steps: Steps) -> str:
    return ", ".join(
        " \N{MINUS SIGN} ".join(_sides(rows, name, steps))
        if rows.levels[name]
        else f"slope of {name}"
        for name in steps
    )


def _sides(rows: Coding, name: str, steps: Steps) -> list[str]:
    levels = rows.levels[name]
    return [levels[int(step)] for step in steps[name]] if levels else [f"{name} + 1", name]
