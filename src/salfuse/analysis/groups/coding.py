"""The columns of design matrices: dummy codes and standardised covariates, and their products.

Scores are compared within frames, so a regressor is taken relative to its mean among the viewings
of the same clip. A clip that only one group saw then says nothing about groups.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from salfuse.analysis.groups.formula import Names, Regressor
from salfuse.stats.linear_model import crossed_effects
from salfuse.stats.means import group_means


class Coding:
    """A model's rows: the viewings, whose units are observers; or clips, whose units are scenes."""

    def __init__(
        self,
        table: pd.DataFrame,
        predictors: Mapping[str, Regressor],
        squares: Mapping[str, str],
        unit: str,
        units: pd.Series,
        clips: np.ndarray,
        weights: np.ndarray,
        of_clips: frozenset[str] = frozenset(),
    ) -> None:
        """`units`, `clips` and `weights` are by row. `of_clips` are constant within each clip."""
        self.table, self.squares, self.of_clips = table, squares, of_clips
        self.unit, self.clips, self.weights = unit, clips, weights
        self.units, names = units.factorize()
        self.unit_names = names.tolist()
        self.first_rows = np.unique(self.units, return_index=True)[1]
        self.levels = {name: column.levels for name, column in predictors.items()}
        self.values = {name: p.values[table.index].to_numpy() for name, p in predictors.items()}
        for square, name in squares.items():
            self.values[square] = self._square(name, self.values[name])

    def varies(self, name: str) -> np.ndarray:
        """Return (units,): whether each has several values of a column."""
        return (self.table[name].groupby(self.units).nunique() > 1).to_numpy()

    def centred(
        self, terms: Sequence[Names], fixed: Mapping[str, float] | None = None
    ) -> np.ndarray:
        """Return (rows, regressors), as the rows are or with some columns' values `fixed`."""

        def main_effect(name: str, fixed: Mapping[str, float]) -> np.ndarray:
            real, levels = self.values[name], len(self.levels[name])
            assumed = np.full(len(real), fixed[name]) if name in fixed else real
            both = np.array([real, assumed])[..., None]
            coded = both == np.arange(1, levels) if levels else (both - real.mean()) / real.std()
            return coded[1] - np.average(coded[0], 0, self.weights)

        def interaction(term: Names, fixed: Mapping[str, float]) -> np.ndarray:
            factors = (main_effect(name, fixed) for name in term)
            return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)

        blocks = [
            interaction(term, fixed or {}) - np.average(interaction(term, {}), 0, self.weights)
            for term in terms
        ]
        return np.column_stack([np.zeros((len(self.weights), 0)), *blocks])

    def within_clips(self, terms: Sequence[Names], within_units: bool = False) -> np.ndarray:
        """Return `centred` less what the clips explain, but for terms that describe the clips."""
        blocks = [np.zeros((len(self.weights), 0))]
        for term in terms:
            columns = self.centred([term])
            if set(term) <= self.of_clips:
                blocks.append(columns)
            elif within_units:
                blocks.append(columns - self._clip_effects(columns))
            else:
                blocks.append(columns - group_means(columns, self.weights, self.clips))
        return np.column_stack(blocks)

    def marginal_row(self, terms: Sequence[Names], fixed: Mapping[str, float]) -> np.ndarray:
        """Return the design's mean row, with its intercept, had everyone these values."""
        squared = {
            square: float(self._square(name, fixed[name]))
            for square, name in self.squares.items()
            if name in fixed
        }
        columns = self.centred(terms, {**squared, **fixed})
        return np.append(1, self.weights @ columns / self.weights.sum())

    def by_unit_and_clip(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(self.unit_names), self.clips.max() + 1))
        np.add.at(totals, (self.units, self.clips), values)
        return totals

    def _clip_effects(self, columns: np.ndarray) -> np.ndarray:
        """Return the clips' part in centred columns. Unlike their means, it is free of who came."""
        residuals = columns - group_means(columns, self.weights, self.units)
        sums = np.column_stack([np.bincount(self.clips, self.weights * r) for r in residuals.T])
        effects = (self._clip_solver @ sums)[self.clips]
        return effects - np.average(effects, 0, self.weights)

    @cached_property
    def _clip_solver(self) -> np.ndarray:
        return crossed_effects(self.by_unit_and_clip(self.weights))

    def _square(self, name: str, values: np.ndarray | float) -> np.ndarray:
        """About the mean, so that the column's linear term stays its slope there."""
        return np.square(values - self.values[name].mean())
