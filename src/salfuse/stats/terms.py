"""One term of a model, and its estimates over time.

Units, such as people, respond to items over a series of occasions. Every response has a score for
each feature, which is centred on its occasion's mean so that only units who met the same thing are
compared. A score has two forms: its *value*, which is estimated, and its *evidence*, which is
tested. The values are the first outcomes and the evidence the last; they may be the same ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from salfuse.stats.linear_model import (
    Contrast,
    Estimates,
    TwoStageDesign,
    at_least_pooled,
    estimate,
)
from salfuse.stats.means import add_ragged, ratio
from salfuse.stats.unit_sums import RowSums, Sums, UnitSums

Pair = tuple[str, str]
"""The labels of the first and the second of what is compared."""


class Crossing(NamedTuple):
    """Who met which items, so that an item is not credited with the habits of its respondents."""

    respondents: np.ndarray
    """(rows,)."""
    adjustment: np.ndarray
    """(items, respondents): takes their mean centred scores to the bias of each item's mean."""


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    kind: str
    """`groups`, `slope` or `interaction`."""
    unit: str
    """The word for what was sampled."""
    unit_names: list[str]
    model: TwoStageDesign
    differences: dict[Pair, Contrast]
    levels: dict[str, Contrast]
    """What to draw curves for."""
    sizes: dict[str, int]
    """The units in each group."""
    between_items: bool = False
    """Whether the model's rows are the items themselves, each with its mean over respondents."""
    crossing: Crossing | None = None
    """For a term between items, unless everyone met every item."""
    sides: dict[Pair, tuple[Contrast, Contrast]] = field(default_factory=dict)
    """The two groups' means, or the two simple effects, that each difference lies between."""
    members: dict[str, np.ndarray] = field(default_factory=dict)
    """For each of its groups, (units,): whether the unit is ever in it."""


class Exposure(NamedTuple):
    """The counts of an item's scores and occasions, for features that are not always there."""

    scores: np.ndarray
    """(rows, 1, bins, features)."""
    occasions: np.ndarray
    """(1, 1, bins, features)."""


class ItemSums(NamedTuple):
    """The scores of one item, added up by time bin."""

    name: str
    rows: np.ndarray
    """Which of the study's rows the `sums` have."""
    sums: Sums
    means: Sums
    """Of the occasions' mean scores, as a single row and draw."""
    exposure: Exposure | None = None

    def during(self, bins: slice) -> "ItemSums":
        sums, means = (
            Sums(*(each[:, :, bins] for each in pair)) for pair in (self.sums, self.means)
        )
        exposure = self.exposure and Exposure(*(each[:, :, bins] for each in self.exposure))
        return ItemSums(self.name, self.rows, sums, means, exposure)

    @property
    def n_scores(self) -> np.ndarray:
        """(rows, bins, 1 or features): what to divide the totals of `sums` by."""
        if self.exposure is None:
            return self.sums.counts.mean(axis=1)[..., None]
        return self.exposure.scores[:, 0]

    @property
    def n_occasions(self) -> np.ndarray:
        """(bins, 1 or features): the same for `means`."""
        if self.exposure is None:
            return self.means.counts[0, 0, :, None]
        return self.exposure.occasions[0, 0]


class TermFit:
    """A term's model, fitted in every bin."""

    def __init__(self, term: Term, items: Sequence[ItemSums], n_features: int) -> None:
        self.term, self.items, self.n_features = term, items, n_features
        self.n_bins = max(item.sums.counts.shape[2] for item in items)
        self._exposed = [
            item.n_occasions / np.maximum(item.means.counts[0, 0, :, None], 1) for item in items
        ]
        """For each item, (bins, 1 or features): the share of occasions that have the feature."""

    def curve(
        self, contrast: Contrast, sums: UnitSums | None = None, or_pooled: bool = False
    ) -> Estimates:
        """Estimate a contrast, (bins, features), in the bins of `sums` or else of `values`.

        With `or_pooled`, it is no surer than if all units had one variance.
        """
        responses = (self.values if sums is None else sums).responses(contrast.within)
        found = estimate(responses, self.term.model, contrast.between)
        if or_pooled:
            found = at_least_pooled(found, responses, self.term.model, contrast.between)
        by_set = np.broadcast_arrays(*found)
        value, se, df = (array.swapaxes(0, 1).reshape(-1, self.n_features) for array in by_set)
        return Estimates(value * contrast.scale, se * contrast.scale, df)

    def level(self, contrast: Contrast, whole: bool = False) -> Estimates:
        """Estimate a group's uncentred mean, in each bin or over the `whole` period."""
        centred = self.curve(contrast, self.values.during() if whole else None)
        if self.term.between_items:
            return centred
        return centred._replace(value=centred.value + self._grand_means(whole))

    def centre(self, bins: slice = slice(None)) -> np.ndarray:
        """(features,): what centring took from a mean over these bins."""
        if self.term.between_items:
            return np.zeros(self.n_features)
        return self._grand_means(True, bins)

    @cached_property
    def values(self) -> UnitSums:
        return UnitSums.of(self.term.model, self.values_by_item, self.n_bins)

    @cached_property
    def values_by_item(self) -> list[RowSums]:
        """Averaged over draws, in whose place are sets of features that share their counts."""
        if self.term.between_items:
            by_item = self._item_rows(self._item_means)
            counts = [exposed[None] for exposed in self._exposed]
        else:
            by_item = [RowSums(item.rows, item.sums) for item in self.items]
            counts = [item.n_scores for item in self.items]
        by_set = []
        for (rows, sums), n in zip(by_item, counts, strict=True):
            totals = sums.totals[..., : self.n_features].mean(axis=1).reshape(*n.shape, -1)
            by_set.append(RowSums(rows, Sums(n.swapaxes(1, 2), totals.swapaxes(1, 2))))
        return by_set

    @cached_property
    def evidence(self) -> UnitSums:
        return UnitSums.of(self.term.model, self.evidence_by_item, self.n_bins)

    @cached_property
    def evidence_by_item(self) -> list[RowSums]:
        if not self.term.between_items:
            by_item = [RowSums(item.rows, item.sums) for item in self.items]
        elif self.items[0].exposure:
            # A feature's absence from an item must be no evidence about its value.
            usual = [np.nan_to_num(self._grand_means())] * len(self.items)
            by_item = self._item_rows(self._subtracted(self._item_means, usual))
        else:
            by_item = self._item_rows(self._item_means)
        return [
            RowSums(rows, Sums(counts, totals[..., -self.n_features :]))
            for rows, (counts, totals) in by_item
        ]

    @cached_property
    def n_items(self) -> np.ndarray:
        """(bins,): how many items have a score."""
        return add_ragged([means.counts[0, 0] for means in self._item_means]).astype(int)

    @cached_property
    def _item_means(self) -> list[Sums]:
        """Each item's mean, with a count of 1, as if the same respondents had met them all."""
        means = [
            Sums(np.minimum(counts, 1), totals / np.maximum(counts, 1)[..., None])
            for counts, totals in (item.means for item in self.items)
        ]
        if self.term.crossing is None:
            return means
        respondents, adjustment = self.term.crossing
        shape = adjustment.shape[1], self.n_bins
        totals = np.zeros((*shape, self.items[0].sums.totals.shape[-1]))
        counts = np.zeros((*shape, self.items[0].n_scores.shape[-1]))
        for item in self.items:
            bins = len(item.n_occasions)
            np.add.at(totals[:, :bins], respondents[item.rows], item.sums.totals.mean(axis=1))
            np.add.at(counts[:, :bins], respondents[item.rows], item.n_scores)
        biases = np.tensordot(adjustment, np.nan_to_num(ratio(totals, counts)), 1)
        return self._subtracted(means, list(biases))

    def _subtracted(self, item_means: list[Sums], amounts: list[np.ndarray]) -> list[Sums]:
        return [
            Sums(counts, totals - exposed * amount[: len(exposed)])
            for (counts, totals), exposed, amount in zip(
                item_means, self._exposed, amounts, strict=True
            )
        ]

    def _grand_means(self, whole: bool = False, bins: slice = slice(None)) -> np.ndarray:
        totals = add_ragged([m.totals[0, 0, :, : self.n_features] for m in self._item_means])
        totals, counts = totals[bins], add_ragged(self._exposed)[bins]
        return ratio(totals.sum(axis=0), counts.sum(axis=0)) if whole else ratio(totals, counts)

    @staticmethod
    def _item_rows(item_means: list[Sums]) -> list[RowSums]:
        return [RowSums(np.array([row]), means) for row, means in enumerate(item_means)]
