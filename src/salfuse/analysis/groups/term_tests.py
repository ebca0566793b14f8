"""Estimating and testing one term of a design, over time and over the whole period.

A difference must pass two tests. Its evidence must stand out among relabellings of the study, with
all the term's features, contrasts and times as one family. And the estimate itself must differ from
0 in the same direction. The larger of the two p-values is given, so both errors are controlled.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from salfuse.analysis.groups.design import Audiences, Term
from salfuse.analysis.observers.study_gaze import ClipSums
from salfuse.stats.clusters import THRESHOLD_Z, find_clusters, largest_mass, p_values
from salfuse.stats.linear_model import (
    Contrast,
    Estimates,
    Permutations,
    Responses,
    ScoreTest,
    Sums,
    UnitSums,
    estimate,
)
from salfuse.stats.means import add_ragged, ratio

ALPHA = 0.05
_SUSPECTS = 6
"""So many of the units that add most to a finding are left out, alone and in pairs."""
Pair = tuple[str, str]


class Effect(NamedTuple):
    """A difference in one feature, during a stretch of bins or, without one, the whole period."""

    pair: Pair
    feature: int
    bins: slice | None
    sign: int
    statistic: float
    """The cluster's mass, or the size of z."""
    estimate: Estimates
    p: float
    """Family-wise."""
    p_alone: float = np.nan


class Support(NamedTuple):
    """What a finding cannot do without: it is no longer significant once they are left out."""

    units: tuple[str, ...]
    """The fewest, up to two; empty if it survives the loss of any two."""
    clip: str | None
    """Empty if it survives the loss of any one; None if there is only one."""


class TermTests:
    """Scores have the `features`' values as their first columns, and their evidence as the last."""

    def __init__(
        self,
        term: Term,
        clips: Sequence[ClipSums],
        features: int,
        permutations: int,
        seed: int,
        baseline: int = 0,
    ) -> None:
        """The first `baseline` bins lie before an event, and its response must not reach them."""
        self._baseline = baseline
        self.term, self._names, self._features = term, [clip.name for clip in clips], features
        self.bins = max(clip.sums.counts.shape[2] for clip in clips)
        random = np.random.default_rng([seed, 1])
        self.versions = Permutations.drawn(term.model, permutations, random)
        self._means = [Sums(np.minimum(c.means.counts, 1), _means(c.means)) for c in clips]
        self._shown = [c.frames / np.maximum(c.means.counts[0, 0, :, None], 1) for c in clips]
        """For each clip, (bins, 1 or features): the share of its frames that count."""
        self._rows = [(clip.viewings, clip.sums) for clip in clips]
        self._points = [clip.points for clip in clips]
        if term.unit == "scene":
            if term.audiences:
                self._means = self._without_audiences(clips, term.audiences)
            self._rows = [(np.array([row]), means) for row, means in enumerate(self._means)]
            self._points = [shown[None] for shown in self._shown]
        self._value_rows = self._rows
        if term.unit == "scene" and clips[0].showing:
            # An area's absence from a clip must be no evidence of how much it is looked at.
            usual = np.nan_to_num(self._frame_means())
            self._rows = [
                (row, means._replace(totals=means.totals - shown * usual[: len(shown)]))
                for (row, means), shown in zip(self._rows, self._shown, strict=True)
            ]

    @cached_property
    def values(self) -> UnitSums:
        """Where the draws were, it has sets of features: one set, or one for each area."""

        def by_set(points: np.ndarray, sums: Sums) -> Sums:
            totals = sums.totals[..., : self._features].mean(axis=1).reshape(*points.shape, -1)
            return Sums(points.swapaxes(1, 2), totals.swapaxes(1, 2))

        both = zip(self._value_rows, self._points, strict=True)
        rows = ((rows, by_set(points, sums)) for (rows, sums), points in both)
        return UnitSums.of(self.term.model, rows, self.bins)

    @cached_property
    def evidence(self) -> UnitSums:
        own = slice(-self._features, None)
        rows = ((rows, sums.columns(own)) for rows, sums in self._rows)
        return UnitSums.of(self.term.model, rows, self.bins)

    @cached_property
    def clips(self) -> np.ndarray:
        """How many clips have gaze in each bin."""
        return add_ragged([means.counts[0, 0] for means in self._means]).astype(int)

    def curve(self, contrast: Contrast, sums: UnitSums | None = None) -> Estimates:
        """Estimate a contrast in each bin, (bins, features)."""
        responses = (self.values if sums is None else sums).responses(contrast.within)
        found = np.broadcast_arrays(*estimate(responses, self.term.model, contrast.between))
        value, error, freedom = (each.swapaxes(0, 1).reshape(-1, self._features) for each in found)
        return Estimates(value * contrast.scale, error * contrast.scale, freedom)

    def level(self, contrast: Contrast, whole: bool = False) -> Estimates:
        """Estimate a group's own value: what it adds to the frames' means, and those means."""
        found = self.curve(contrast, self.values.during() if whole else None)
        if self.term.unit == "scene":
            return found
        return found._replace(value=found.value + self._frame_means(whole))

    @cached_property
    def least_p(self) -> dict[Pair, float]:
        """Few units have few relabellings, and then no difference gets a smaller p than this."""
        return {pair: test.least_p(self.versions) for pair, test in self._whole_tests.items()}

    @cached_property
    def z(self) -> dict[Pair, np.ndarray]:
        """The evidence, (bins, features), each bin with its two neighbours."""
        return self._over_time[0]

    @cached_property
    def clusters(self) -> list[Effect]:
        """The heaviest first."""
        effects = []
        for pair, z in self.z.items():
            if not (found := find_clusters(z)):
                continue
            spans = [slice(each.start, each.stop) for each in found]
            estimates = self.curve(self.term.differences[pair], self.values.during(*spans))
            for index, each in enumerate(found):
                own = _at(estimates, index, each.column)
                least = max(np.nan_to_num(own.p(each.sign), nan=1), self.least_p[pair])
                p = np.fmax(p_values(each.mass, self.null_masses), least)
                effects.append(
                    Effect(pair, each.column, spans[index], each.sign, each.mass, own, float(p))
                )
        return sorted(effects, key=lambda effect: -effect.statistic)

    @cached_property
    def overall(self) -> list[Effect]:
        effects, (observed, nulls) = [], self._whole
        for pair, z in observed.items():
            estimates = self.curve(self.term.differences[pair], self.values.during())
            for feature, (sign, size) in enumerate(zip(np.sign(z[0]), np.abs(z[0]), strict=True)):
                own = _at(estimates, 0, feature)
                least = own.p(sign) if own.error > 0 else np.nan  # no test of what never varies
                least = np.maximum(least, self.least_p[pair])
                p = (
                    np.maximum(p_values(size, null), least)
                    for null in (self.null_z, nulls[pair][:, feature])
                )
                effects.append(Effect(pair, feature, None, int(sign), size, own, *map(float, p)))
        return effects

    @property
    def null_masses(self) -> np.ndarray:
        """The heaviest cluster of each relabelling."""
        return self._over_time[1]

    @cached_property
    def null_z(self) -> np.ndarray:
        """The largest whole-period z of each relabelling."""
        return np.max([null.max(axis=1) for null in self._whole[1].values()], axis=0)

    def support(self, effect: Effect) -> Support:
        """Leave out, in turn, the units that add most to a finding, and every clip."""
        contrast, model = self.term.differences[effect.pair], self.term.model
        column, bins = effect.feature - self._features, effect.bins or slice(0, self.bins)
        around = slice(max(bins.start - 1, 0), bins.stop + 1)

        def sums_of(rows: Sequence[tuple[np.ndarray, Sums]]) -> UnitSums:
            cut = (
                (r, Sums(s.counts[:, :, around], s.totals[:, :, around, column, None]))
                for r, s in rows
            )
            found = UnitSums.of(model, cut, around.stop - around.start)
            if effect.bins is None:
                return found.during()
            inside = slice(bins.start - around.start, bins.stop - around.start)
            found = found.smoothed(max(self._baseline - around.start, 0))
            return UnitSums(*(each[:, :, inside] for each in found))

        def strength(responses: Responses) -> float:
            z = effect.sign * ScoreTest(responses, model, contrast.between).z().mean(axis=0)
            return float(z.sum() if effect.bins is None else np.maximum(z - THRESHOLD_Z, 0).sum())

        def fails(strength: float) -> bool:
            return (
                p_values(strength, self.null_z if effect.bins is None else self.null_masses) > ALPHA
            )

        everything = sums_of(self._rows)
        responses = everything.responses(contrast.within)
        test = ScoreTest(responses, model, contrast.between)
        adds = effect.sign * test.column * test.terms.sum(axis=(1, 2, 3))
        suspects, units = np.argsort(-adds)[:_SUSPECTS].tolist(), tuple[int, ...]()
        for count in (2, 1):
            weakest, gone = min(
                (strength(responses.without(c)), c) for c in combinations(suspects, count)
            )
            units = gone if fails(weakest) else units
        names = tuple(self.term.unit_names[unit] for unit in units)
        if len(self._rows) < 2:
            return Support(names, None)

        def without_each() -> Iterator[tuple[float, str]]:
            for name, own in zip(self._names, self._rows, strict=True):
                rest = UnitSums(*map(np.subtract, everything, sums_of([own])))
                yield strength(rest.responses(contrast.within)), name

        weakest, clip = min(without_each())
        return Support(names, clip if fails(weakest) else "")

    def _frame_means(self, whole: bool = False) -> np.ndarray:
        totals = add_ragged([means.totals[0, 0, :, : self._features] for means in self._means])
        shown = add_ragged(self._shown)
        return ratio(totals.sum(axis=0), shown.sum(axis=0)) if whole else ratio(totals, shown)

    def _without_audiences(self, clips: Sequence[ClipSums], audiences: Audiences) -> list[Sums]:
        """Return the clips' means as they would be, had the same people seen them all."""
        shape = audiences.shifts.shape[1], self.bins
        totals = np.zeros((*shape, clips[0].sums.totals.shape[-1]))
        points = np.zeros((*shape, clips[0].points.shape[-1]))
        for clip in clips:
            observers, bins = audiences.observers[clip.viewings], len(clip.frames)
            np.add.at(totals[:, :bins], observers, clip.sums.totals.mean(axis=1))
            np.add.at(points[:, :bins], observers, clip.points)
        shifts = np.tensordot(audiences.shifts, np.nan_to_num(ratio(totals, points)), 1)
        return [
            means._replace(totals=means.totals - shown * shift[: len(shown)])
            for means, shown, shift in zip(self._means, self._shown, shifts, strict=True)
        ]

    @cached_property
    def _whole_tests(self) -> dict[Pair, ScoreTest]:
        return dict(self._tests(self.evidence.during()))

    def _tests(self, sums: UnitSums) -> Iterator[tuple[Pair, ScoreTest]]:
        for pair, contrast in self.term.differences.items():
            yield (
                pair,
                ScoreTest(sums.responses(contrast.within), self.term.model, contrast.between),
            )

    @cached_property
    def _over_time(self) -> tuple[dict[Pair, np.ndarray], np.ndarray]:
        """The mean z of all draws varies less than any one's, so it can be set against theirs."""
        observed, nulls = {}, []
        for pair, test in self._tests(self.evidence.smoothed(self._baseline)):
            observed[pair] = test.z().mean(axis=0)
            nulls.append(np.concatenate([largest_mass(z) for z in test.null(self.versions)]))
        return observed, np.max(nulls, axis=0)

    @cached_property
    def _whole(self) -> tuple[dict[Pair, np.ndarray], dict[Pair, np.ndarray]]:
        observed, nulls = {}, {}
        for pair, test in self._whole_tests.items():
            observed[pair] = test.z().mean(axis=0)
            nulls[pair] = np.abs(np.concatenate(list(test.null(self.versions)))[:, 0])
        return observed, nulls


def _means(sums: Sums) -> np.ndarray:
    return sums.totals / np.maximum(sums.counts, 1)[..., None]


def _at(estimates: Estimates, row: int, feature: int) -> Estimates:
    return Estimates(*(each[row, feature] for each in estimates))
