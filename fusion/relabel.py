"""Permuting and resampling the units that a study sampled: people or scenes, never frames."""

from typing import NamedTuple

import numpy as np


class Draws(NamedTuple):
    """Versions of a study, by slot: all that one unit gave to one group.

    Row 0 is the study as it is. Rows 1 to `permutations` are relabelled, and the rest resampled.
    """

    labels: np.ndarray
    """(draws, slots): the group."""
    copies: np.ndarray
    """(draws, slots): how often the slot counts."""
    permutations: int

    @property
    def groups(self) -> int:
        return int(self.labels[0].max()) + 1

    def members(self, slots: np.ndarray) -> np.ndarray:
        """Return (slots, draws, groups): how often each of these slots counts in each group."""
        belongs = self.labels.T[slots, :, None] == np.arange(self.groups, dtype=np.int8)
        return belongs * self.copies.T[slots, :, None]

    def without_resamples(self) -> "Draws":
        rows = slice(self.permutations + 1)
        return Draws(self.labels[rows], self.copies[rows], self.permutations)


def make_draws(
    units: np.ndarray,
    labels: np.ndarray,
    strata: np.ndarray,
    permutations: int,
    resamples: int,
    seed: int,
) -> Draws:
    """Draw versions of a study whose slots have these units, labels and strata, all from 0.

    A unit that is in several groups has its own labels shuffled. The others trade labels within
    their stratum. A resample draws whole units, with replacement, from those in the same groups.
    """
    shuffling, resampling = np.random.default_rng(seed).spawn(2)
    drawn = np.tile(labels.astype(np.int8), (1 + permutations + resamples, 1))
    blocks = np.where(np.bincount(units)[units] > 1, units, -1 - strata)
    for block in np.unique(blocks):
        own = (slice(1, 1 + permutations), blocks == block)
        drawn[own] = shuffling.permuted(drawn[own], axis=1)

    kinds = np.bincount(units, 2**labels)
    copies = np.ones((len(drawn), len(kinds)), np.int16)
    for kind in np.unique(kinds):
        size = int((kinds == kind).sum())
        chosen = resampling.multinomial(size, np.full(size, 1 / size), resamples)
        copies[1 + permutations :, kinds == kind] = chosen
    return Draws(drawn, copies[:, units], permutations)
