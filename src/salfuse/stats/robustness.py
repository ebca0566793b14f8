"""Whether a significant effect survives leaving out any two units, or any one item."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from salfuse.stats.clusters import THRESHOLD_Z
from salfuse.stats.linear_model import Responses, estimate, least_squares
from salfuse.stats.permutations import ALPHA, ScoreTest, p_values
from salfuse.stats.term_tests import Effect, TermTests, p_of_both
from salfuse.stats.unit_sums import RowSums, Sums, UnitSums

_MOST_RESPONSES, _BATCH = 10**7, 10**6
"""The refits of one effect go through so many responses. A large study tries fewer pairs."""
_LEAST_CANDIDATES = 6


class Support(NamedTuple):
    """What an effect is no longer significant without. Both are empty if it is robust."""

    units: tuple[str, ...]
    """The fewest, up to two."""
    item: str
    among: float
    """How many units were tried, those that add most to the effect; NaN if all were."""


def support(tests: TermTests, effect: Effect) -> Support:
    """Make the effect's two tests again on less data, with the full data's permutation null."""
    refit = _Refit(tests, effect)
    evidence = refit.evidence(tests.evidence_by_item)
    responses, size = evidence.responses(refit.contrast.within), len(tests.term.unit_names)
    test = ScoreTest(responses, tests.term.model, refit.contrast.between)
    influence = effect.sign * test.regressor * test.residuals.sum(axis=(1, 2, 3))
    count = size
    while count > _LEAST_CANDIDATES and comb(count, 2) * responses.weights.size > _MOST_RESPONSES:
        count -= 1
    candidates, names = np.argsort(-influence)[:count].tolist(), tests.term.unit_names
    omitted = refit.first_fatal(responses, candidates, 1) or refit.first_fatal(
        responses, candidates, 2
    )
    units, among = tuple(names[unit] for unit in omitted), count if count < size else np.nan
    if len(tests.items) < 2:
        return Support(units, "", among)
    values, without_item, everyone = refit.values(), [], np.ones((size, 1), bool)
    for index, item in enumerate(tests.items):
        own = refit.evidence(tests.evidence_by_item[index : index + 1]), *refit.values(index)
        rest, value, rival = (
            UnitSums(*map(np.subtract, whole, part)).responses(refit.contrast.within)
            for whole, part in zip((evidence, *values), own, strict=True)
        )
        without_item.append((refit.lost(rest, value, rival, everyone)[0], item.name))
    weakest, name = min(without_item)
    return Support(units, name if weakest < np.inf else "", among)


def clearest_item(tests: TermTests, effect: Effect) -> str:
    """Name the item without which the effect's estimate would shrink the most."""
    refit, left = _Refit(tests, effect), []
    whole, (within, between, _) = refit.values()[0], refit.contrast
    for index in range(len(tests.items)):
        rest = UnitSums(*map(np.subtract, whole, refit.values(index)[0])).responses(within)
        left.append(effect.sign * estimate(rest, tests.term.model, between).value.item())
    # Without the only item that has the feature, nothing can be estimated.
    return tests.items[int(np.nan_to_num(left, nan=-np.inf).argmin())].name


class _Refit:
    """The tests of one effect, for its feature and bins alone."""

    def __init__(self, tests: TermTests, effect: Effect) -> None:
        self._tests, self._effect, self._model = tests, effect, tests.term.model
        self._bins = effect.bins or slice(0, tests.n_bins)
        self.contrast = tests.term.differences[effect.pair]

    def first_fatal(self, evidence: Responses, candidates: list[int], count: int) -> list[int]:
        """Return `count` of the candidates without which it is not significant, or none."""
        subsets = np.array(list(combinations(candidates, count)), int).reshape(-1, count)
        value, rival = (sums.responses(self.contrast.within) for sums in self.values())
        step = max(_BATCH // evidence.weights.size, 1)
        for batch in np.split(subsets, range(step, len(subsets), step)):
            kept = (np.arange(len(evidence.weights))[:, None, None] != batch).all(axis=2)
            if len(batch) and (lost := self.lost(evidence, value, rival, kept)).min() < np.inf:
                return batch[lost.argmin()].tolist()
        return []

    def lost(
        self, evidence: Responses, value: Responses, rival: Responses, kept: np.ndarray
    ) -> np.ndarray:
        """Return the statistic with the units of each column of `kept`; infinity if significant."""
        tests, effect, between = self._tests, self._effect, self.contrast.between
        evidence, value, rival = (
            Responses(values[:, None], weights[:, None] * kept[..., None, None])
            for values, weights in (evidence, value, rival)
        )
        # The statistic of `ScoreTest`, whose regressor differs between the subsets.
        design = self._model.between
        weights, residuals, _ = least_squares(evidence, design @ null_space(between[None]))
        grams = (design.T * weights.mean(axis=(1, 2))[:, None]) @ design
        regressors = np.linalg.pinv(grams) @ between @ design.T
        regressors /= np.maximum(np.abs(regressors).max(axis=1, keepdims=True), 1e-30)
        terms = regressors[:, None, None] * weights * residuals[..., 0]
        z = terms.sum(axis=-1) / np.sqrt(np.vecdot(terms, terms) + 1e-10)
        z = effect.sign * z.mean(axis=1)
        if effect.bins is None:
            statistics, null = z[:, 0], tests.null_max_z
        else:
            statistics, null = np.maximum(z - THRESHOLD_Z, 0).sum(axis=1), tests.null_masses
        first, second = (estimate(each, self._model, between) for each in (value, rival))
        floor = p_of_both(first, second, effect.sign)
        p = np.maximum(p_values(statistics, null), np.nan_to_num(floor, nan=1).ravel())
        return np.where(p > ALPHA, statistics, np.inf)

    def evidence(self, items: Sequence[RowSums]) -> UnitSums:
        """Return these items' evidence, as it was tested."""
        bins, feature = self._bins, self._effect.feature
        start, stop = max(bins.start - 1, 0), bins.stop + 1
        cut = (
            RowSums(rows, Sums(counts[:, :, start:stop], totals[:, :, start:stop, [feature]]))
            for rows, (counts, totals) in items
        )
        sums = UnitSums.of(self._model, cut, stop - start)
        if self._effect.bins is None:
            return sums.during()
        smoothed = sums.smoothed(max(self._tests.baseline - start, 0))
        return smoothed.take(bins=slice(bins.start - start, bins.stop - start))

    def values(self, item: int | None = None) -> list[UnitSums]:
        """Return the values of all items or of one, in a single bin, and then the rival's."""
        found, feature = [], self._effect.feature
        for fit in (self._tests, self._tests.rival):
            cut = []
            for rows, (counts, totals) in fit.values_by_item[item:][: None if item is None else 1]:
                own_set, own = divmod(feature, totals.shape[-1])
                counts, totals = counts[:, own_set, self._bins], totals[:, own_set, self._bins, own]
                sums = counts.sum(axis=1)[:, None, None], totals.sum(axis=1)[:, None, None, None]
                cut.append(RowSums(rows, Sums(*sums)))
            found.append(UnitSums.of(self._model, cut, 1))
        return found
