"""Whether a significant effect survives leaving out its most influential units, or any one item."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from salfuse.stats.clusters import THRESHOLD_Z
from salfuse.stats.linear_model import Responses
from salfuse.stats.permutations import ALPHA, ScoreTest, p_values
from salfuse.stats.term_tests import Effect, TermTests
from salfuse.stats.unit_sums import RowSums, Sums, UnitSums

_MOST_INFLUENTIAL = 6
"""So many of the units that add most to an effect are left out, alone and in pairs."""


class Support(NamedTuple):
    """What an effect is no longer significant without. Both are empty if it is robust."""

    units: tuple[str, ...]
    """The fewest, up to two."""
    item: str


def support(tests: TermTests, effect: Effect) -> Support:
    """Compute the effect's statistic again on less data, and judge it by the full data's null."""
    contrast, model = tests.term.differences[effect.pair], tests.term.model
    null = tests.null_max_z if effect.bins is None else tests.null_masses

    def statistic(responses: Responses) -> float:
        z = effect.sign * ScoreTest(responses, model, contrast.between).z().mean(axis=0)
        return float(z.sum() if effect.bins is None else np.maximum(z - THRESHOLD_Z, 0).sum())

    evidence = _evidence(tests, effect, tests.evidence_by_item)
    responses = evidence.responses(contrast.within)
    test = ScoreTest(responses, model, contrast.between)
    influence = effect.sign * test.regressor * test.residuals.sum(axis=(1, 2, 3))
    candidates, units = np.argsort(-influence)[:_MOST_INFLUENTIAL].tolist(), tuple[str, ...]()
    for count in (2, 1):
        weakest, omitted = min(
            (statistic(responses.without(subset)), subset)
            for subset in combinations(candidates, count)
        )
        if p_values(weakest, null) > ALPHA:
            units = tuple(tests.term.unit_names[unit] for unit in omitted)
    if len(tests.items) < 2:
        return Support(units, "")
    without_item = []
    for item, sums in zip(tests.items, tests.evidence_by_item, strict=True):
        rest = UnitSums(*map(np.subtract, evidence, _evidence(tests, effect, [sums])))
        without_item.append((statistic(rest.responses(contrast.within)), item.name))
    weakest, name = min(without_item)
    return Support(units, name if p_values(weakest, null) > ALPHA else "")


def _evidence(tests: TermTests, effect: Effect, items: Sequence[RowSums]) -> UnitSums:
    """Return these items' evidence for the effect's feature and bins alone, as it was tested."""
    bins = effect.bins or slice(0, tests.n_bins)
    start, stop = max(bins.start - 1, 0), bins.stop + 1
    cut = (
        RowSums(rows, Sums(counts[:, :, start:stop], totals[:, :, start:stop, [effect.feature]]))
        for rows, (counts, totals) in items
    )
    sums = UnitSums.of(tests.term.model, cut, stop - start)
    if effect.bins is None:
        return sums.during()
    smoothed = sums.smoothed(max(tests.baseline - start, 0))
    return smoothed.take(bins=slice(bins.start - start, bins.stop - start))
