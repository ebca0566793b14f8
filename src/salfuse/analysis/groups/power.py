"""The smallest difference that `compare` would find, by planting differences in a study's scores.

The study's own effects are removed, its observers are dealt out anew, and a difference is added.
Each such study then meets both of `compare`'s tests, at the real study's critical values.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.wording import natural_order
from salfuse.analysis.groups.design import Design, Term
from salfuse.analysis.groups.term_tests import ALPHA, TermTests
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.stats.clusters import THRESHOLD_Z
from salfuse.stats.linear_model import (
    Contrast,
    Estimates,
    Responses,
    ScoreTest,
    UnitSums,
    estimate,
    residuals,
)
from salfuse.study.dataset import Dataset

HALVES = "random_half"
_PERMUTATIONS, _STUDIES, _HALVINGS, _DRAWS = 1000, 200, 9, 3
_LARGEST_ERRORS = 40
"""No difference is tried beyond so many standard errors."""
_LEAST_IN_GROUP, _LEAST_WITHIN = 4, 6
"""With fewer in each of two groups, or with fewer signs to flip, no p reaches .05."""


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    """The result of `power`.

    Attributes
    ----------
    table : DataFrame
        `term, first, second, feature, duration_ms, unit, units, smallest` and, if a difference was
        given, `needed`. `duration_ms` is empty for a difference that lasts, and `smallest` if none
        would be found so often.
    findings : list of str
        The same in sentences.
    """

    table: pd.DataFrame
    findings: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join(self.findings)


class Goal(NamedTuple):
    measure: str
    power: float
    duration_ms: float
    difference: float | None


def in_halves(study: Dataset) -> Dataset:
    """Add a column that deals the observers at random to two groups of one size."""
    names = sorted(
        study.viewings["observer"][study.quality["dropped"] == ""].unique(), key=natural_order
    )
    dealt = np.random.default_rng(study.settings.analysis.seed).permutation(len(names)) % 2
    halves = study.viewings["observer"].map(
        dict(zip(names, np.array(["A", "B"])[dealt], strict=True))
    )
    return replace(study, viewings=study.viewings.assign(**{HALVES: halves.fillna("")}))


def power_table(gaze: StudyGaze, design: Design, goal: Goal) -> pd.DataFrame:
    features, analysis = gaze.features(goal.measure), gaze.study.settings.analysis
    matched, tables = gaze.matched(goal.measure, design.balance, _DRAWS), []
    for term in design.terms:
        tests = TermTests(term, matched.clips, len(features), _PERMUTATIONS, analysis.seed)
        bins = min(max(round(goal.duration_ms / gaze.bin_ms), 1), tests.bins)
        for (first, second), contrast in term.differences.items():
            smallest = np.full((2, len(features)), np.nan)
            if tests.least_p[first, second] <= ALPHA:
                planted = _Planted(tests, contrast, matched.gains)
                smallest[:] = planted.lasting(goal.power), planted.brief(bins, goal.power)
            least = _least_units(term, contrast, analysis.min_observers)
            for duration_ms, found in zip((np.nan, bins * gaze.bin_ms), smallest, strict=True):
                labels = {"term": term.name, "first": first, "second": second, "feature": features}
                sizes = {
                    "duration_ms": duration_ms,
                    "unit": term.unit,
                    "units": len(term.unit_names),
                }
                table = pd.DataFrame(labels | sizes | {"smallest": found * contrast.scale})
                if goal.difference is not None:
                    needed = np.ceil(table["units"] * (table["smallest"] / goal.difference) ** 2)
                    table["needed"] = needed.clip(least, 2**53).astype("Int64")
                tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _least_units(term: Term, contrast: Contrast, min_observers: int) -> int:
    """Return the smallest study, in these proportions, in which anything can be significant."""
    least = _LEAST_WITHIN if contrast.between[0] else _LEAST_IN_GROUP
    least, units = max(least, min_observers if term.unit == "observer" else 0), len(term.unit_names)
    return max(ceil(least * units / min(term.sizes.values(), default=units / 2)), least)


def _one_draw(evidence: UnitSums) -> UnitSums:
    return UnitSums(*(each[:, :1] for each in evidence))


def _share_counted(values: UnitSums, evidence: UnitSums) -> np.ndarray:
    """Return (bins, 1 or features): the share of the gaze during which an area shows, else 1."""
    counted, total = (each.gram[..., 0, 0].sum(axis=0).T for each in (values, evidence))
    return counted / np.maximum(total, 1)


class _Planted:
    """Studies without any effect, as `Responses` of (units, studies, bins, sets, features)."""

    def __init__(self, tests: TermTests, contrast: Contrast, gains: np.ndarray) -> None:
        self._tests, self._contrast, self._gains = tests, contrast, gains
        self._model = tests.term.model
        pattern = (
            self._model.between
            @ np.linalg.pinv(self._model.between.T @ self._model.between)
            @ contrast.between
        )
        self._pattern = (pattern / (pattern @ pattern))[:, None, None, None, None]
        """What a difference of 1 adds to each unit."""

    def lasting(self, power: float) -> np.ndarray:
        bins = np.zeros((_STUDIES, 1), int)
        values, evidence = self._tests.values.during(), _one_draw(self._tests.evidence.during())
        critical = np.quantile(self._tests.null_z, 1 - ALPHA)
        return self._smallest(
            self._dealt(values, bins),
            self._dealt(evidence, bins),
            _share_counted(values, evidence)[bins],
            lambda z: z[:, 0] > critical,
            power,
        )

    def brief(self, length: int, power: float) -> np.ndarray:
        tests = self._tests
        # Where at least half of the clips are still running.
        last = max(int(np.flatnonzero(2 * tests.clips >= tests.clips.max())[-1]) + 1 - length, 0)
        starts = np.linspace(0, last, _STUDIES).round().astype(int)
        windows = tests.values.during(*(slice(start, start + length) for start in starts))
        values = self._dealt(windows, np.arange(_STUDIES)[:, None])
        bins = starts[:, None] + np.arange(length)
        smoothed = _one_draw(tests.evidence).smoothed()
        evidence = self._dealt(smoothed, bins)
        course = np.convolve(np.pad(np.ones(length), 1), np.ones(3) / 3, "valid")[:, None]
        course = course * _share_counted(tests.values.smoothed(), smoothed)[bins]
        critical = np.quantile(tests.null_masses, 1 - ALPHA)

        def is_heavy(z: np.ndarray) -> np.ndarray:
            return np.maximum(z - THRESHOLD_Z, 0).sum(axis=1) > critical

        return self._smallest(values, evidence, course, is_heavy, power)

    def _dealt(self, sums: UnitSums, bins: np.ndarray) -> Responses:
        responses, versions = sums.responses(self._contrast.within), self._tests.versions
        noise = residuals(Responses(*(each.swapaxes(1, 2) for each in responses)), self._model)
        rows = versions.orders[:_STUDIES].T[:, :, None]
        is_mean = self._contrast.between[0]
        signs = versions.signs[:_STUDIES].T[:, :, None, None, None] if is_mean else 1
        return Responses(signs * noise.values[rows, bins], noise.weights[rows, bins])

    def _smallest(
        self,
        values: Responses,
        evidence: Responses,
        course: np.ndarray,
        stands_out: Callable[[np.ndarray], np.ndarray],
        power: float,
    ) -> np.ndarray:
        """Find by halving, for each feature, the difference that is found this often.

        `course` is (studies, bins, 1 or features): how much of it reaches the evidence.
        """
        between = self._contrast.between
        by_set = np.broadcast_arrays(*estimate(values, self._model, between))
        unplanted = Estimates(*(each.reshape(_STUDIES, -1) for each in by_set))
        possible = unplanted.error > 1e-9  # a map that is absent can show no difference
        usual = np.where(possible, unplanted.error, 0).sum(axis=0) / np.maximum(
            possible.sum(axis=0), 1
        )

        def is_found(size: np.ndarray) -> np.ndarray:
            added = self._pattern * course[:, :, None] * size * self._gains
            z = ScoreTest(
                evidence._replace(values=evidence.values + added), self._model, between
            ).z()[:, :, 0]
            differs = unplanted._replace(value=unplanted.value + size).p(1) <= ALPHA
            found = (stands_out(z) & differs & possible).sum(axis=0)
            return found >= power * np.maximum(possible.sum(axis=0), 1)

        low, high = usual, _LARGEST_ERRORS * usual
        reachable = is_found(high)
        for _ in range(_HALVINGS):
            middle = np.sqrt(low * high)
            enough = is_found(middle)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.where(reachable, high, np.nan)
