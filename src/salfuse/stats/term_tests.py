"""Testing one term of a model: in clusters of time bins, and over the whole period.

An effect must pass two tests, and its p is the larger of theirs (an intersection-union test). Its
evidence must stand out against each permutation's maximum over the term's features, contrasts and
times (Westfall and Young, 1993). And by a t test its value must differ from 0 in that direction.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from salfuse.stats.clusters import find_clusters, largest_mass
from salfuse.stats.linear_model import Estimates
from salfuse.stats.permutations import Permutations, ScoreTest, p_values
from salfuse.stats.terms import ItemSums, Pair, Term, TermFit
from salfuse.stats.unit_sums import UnitSums


class Effect(NamedTuple):
    """A difference in one feature, in a cluster of `bins` or, without any, the whole period."""

    pair: Pair
    feature: int
    bins: slice | None
    sign: int
    statistic: float
    """The cluster's mass, or |z|."""
    estimate: Estimates
    p_corrected: float
    """For the family-wise error of the term."""
    p_uncorrected: float = np.nan
    rival: Estimates | None = None
    """The estimate under a rival reading of the data."""

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        return interval(self.estimate, self.rival)


def interval(estimate: Estimates, rival: Estimates | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of the 95% interval that holds whichever of two readings is right."""
    readings = estimate, _no_surer(rival or estimate, estimate)
    lows, highs = ([each.value + side * each.half_width for each in readings] for side in (-1, 1))
    return np.fmin(*lows), np.fmax(*highs)


def p_of_both(estimate: Estimates, rival: Estimates, sign: float) -> np.ndarray:
    """Return the t test's p for the reading that is weaker in this direction."""
    return np.fmax(estimate.p(sign), _no_surer(rival, estimate).p(sign))


def _no_surer(rival: Estimates, estimate: Estimates) -> Estimates:
    return Estimates(rival.value, np.maximum(rival.se, estimate.se), estimate.df)


class TermTests(TermFit):
    """The observed z is the mean over draws. It varies less than any one's, so the test is safe."""

    def __init__(
        self,
        term: Term,
        items: Sequence[ItemSums],
        n_features: int,
        permutations: int,
        seed: int,
        baseline: int = 0,
        rival: Sequence[ItemSums] | None = None,
        has_few_trials: bool = False,
    ) -> None:
        """The first `baseline` bins lie before an event, and its response must not reach them.

        The `rival` is other scores that the data support as well. An effect must hold in both.
        If a unit's whole period `has_few_trials`, its interval is `at_least_pooled`.
        """
        super().__init__(term, items, n_features)
        self.rival = TermFit(term, rival, n_features) if rival else self
        self.has_few_trials = has_few_trials
        self.baseline, random = baseline, np.random.default_rng([seed, 1])
        self.permutations = Permutations.drawn(term.model, permutations, random)

    def rival_curve(self, pair: Pair, windows: Sequence[slice] | None = None) -> Estimates:
        """Return the rival's difference, (bins or `windows`, features)."""
        sums = self.rival.values if windows is None else self.rival.values.during(*windows)
        return self.curve(self.term.differences[pair], sums)

    @cached_property
    def clusters(self) -> list[Effect]:
        """The heaviest first."""
        effects = []
        for pair, z in self.z.items():
            if not (clusters := find_clusters(z)):
                continue
            windows = [slice(cluster.start, cluster.stop) for cluster in clusters]
            estimates = self.curve(self.term.differences[pair], self.values.during(*windows))
            rivals = self.rival_curve(pair, windows)
            for index, (feature, _, _, sign, mass) in enumerate(clusters):
                estimate, rival = estimates.at(index, feature), rivals.at(index, feature)
                floor = np.nan_to_num(p_of_both(estimate, rival, sign), nan=1)
                p = float(np.fmax(p_values(mass, self.null_masses), max(floor, self.least_p[pair])))
                window = windows[index]
                effects.append(Effect(pair, feature, window, sign, mass, estimate, p, rival=rival))
        return sorted(effects, key=lambda effect: -effect.statistic)

    @cached_property
    def overall(self) -> list[Effect]:
        """The whole period, for every pair and feature."""
        effects = []
        for pair, test in self._whole_tests.items():
            contrast = self.term.differences[pair]
            estimates = self.curve(contrast, self.values.during(), self.has_few_trials)
            rivals = self.rival_curve(pair, ())
            for feature, z in enumerate(test.z().mean(axis=0)[0]):
                estimate, rival = estimates.at(0, feature), rivals.at(0, feature)
                sign = int(np.sign(z))
                # Without a standard error, nothing varies.
                p_value = p_of_both(estimate, rival, sign) if estimate.se > 0 else np.nan
                floor = np.maximum(p_value, self.least_p[pair])
                nulls = self.null_max_z, self._whole_nulls[pair][:, feature]
                corrected, p = (float(np.maximum(p_values(abs(z), n), floor)) for n in nulls)
                effects.append(
                    Effect(pair, feature, None, sign, abs(z), estimate, corrected, p, rival)
                )
        return effects

    @property
    def z(self) -> dict[Pair, np.ndarray]:
        """(bins, features), each bin with its two neighbours."""
        return self._over_time[0]

    @property
    def null_masses(self) -> np.ndarray:
        """(permutations,): the mass of the heaviest cluster."""
        return self._over_time[1]

    @cached_property
    def null_max_z(self) -> np.ndarray:
        """(permutations,): the largest |z| of the whole period."""
        return np.max([null.max(axis=1) for null in self._whole_nulls.values()], axis=0)

    @cached_property
    def least_p(self) -> dict[Pair, float]:
        """Few units have few relabellings, and then no difference gets a smaller p than this."""
        return {pair: test.least_p(self.permutations) for pair, test in self._whole_tests.items()}

    @cached_property
    def _over_time(self) -> tuple[dict[Pair, np.ndarray], np.ndarray]:
        observed, masses = {}, []
        for pair, test in self._score_tests(self.evidence.smoothed(self.baseline)):
            observed[pair] = test.z().mean(axis=0)
            masses.append(np.concatenate([largest_mass(z) for z in test.null(self.permutations)]))
        return observed, np.max(masses, axis=0)

    @cached_property
    def _whole_tests(self) -> dict[Pair, ScoreTest]:
        return dict(self._score_tests(self.evidence.during()))

    @cached_property
    def _whole_nulls(self) -> dict[Pair, np.ndarray]:
        """|z|, (permutations, features)."""
        return {
            pair: np.abs(np.concatenate(list(test.null(self.permutations)))[:, 0])
            for pair, test in self._whole_tests.items()
        }

    def _score_tests(self, evidence: UnitSums) -> Iterator[tuple[Pair, ScoreTest]]:
        for pair, (within, between, _) in self.term.differences.items():
            yield pair, ScoreTest(evidence.responses(within), self.term.model, between)
