"""The minimum detectable effect of a term, by simulation from the residuals of real data.

Each simulated study permutes the units' residuals and adds a difference. It then meets both tests
of `term_tests`, at the real data's critical values. Its arrays are (units, studies, bins, sets,
features), with the sets of `TermFit.values`, or one set for the evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from salfuse.stats.clusters import THRESHOLD_Z
from salfuse.stats.linear_model import Contrast, Estimates, Responses, estimate, least_squares
from salfuse.stats.permutations import ALPHA, ScoreTest
from salfuse.stats.term_tests import TermTests
from salfuse.stats.unit_sums import UnitSums

_STUDIES, _BISECTIONS = 200, 9
_ALLOWANCE = 1.12
"""A real difference is not the same in every unit, and a pilot's spread is only an estimate. So
errors are taken to be this much larger, which kept the promise on real gaze."""
_LARGEST_SE = 40
"""No difference is tried beyond so many standard errors."""


@dataclass(frozen=True, eq=False)
class DetectableEffect:
    """Results are (features,), before the contrast's `scale`; NaN if no difference is enough."""

    tests: TermTests
    contrast: Contrast
    gains: np.ndarray
    """(features,): how far the evidence moves when the value moves by 1."""
    power: float

    def lasting(self) -> np.ndarray:
        """Return the smallest constant difference that the test of the whole period finds."""
        tests, bins = self.tests, np.zeros((_STUDIES, 1), int)
        values, evidence = tests.values.during(), tests.evidence.during().take(draws=slice(1))
        critical = np.quantile(tests.null_max_z, 1 - ALPHA)
        return self._bisect(
            self._null_studies(values, bins),
            self._null_studies(evidence, bins),
            _exposed_share(values, evidence)[bins],
            lambda z: z[:, 0] > critical,
        )

    def brief(self, length: int) -> np.ndarray:
        """Return the smallest difference in `length` bins that the test of clusters finds."""
        tests = self.tests
        well_covered = np.flatnonzero(2 * tests.n_items >= tests.n_items.max())
        last = max(int(well_covered[-1]) + 1 - length, 0)
        starts = np.linspace(0, last, _STUDIES).round().astype(int)
        bins = starts[:, None] + np.arange(length)
        windows = tests.values.during(*(slice(start, start + length) for start in starts))
        evidence = tests.evidence.take(draws=slice(1)).smoothed()
        boxcar = np.convolve(np.pad(np.ones(length), 1), np.ones(3) / 3, "valid")[:, None]
        critical = np.quantile(tests.null_masses, 1 - ALPHA)
        return self._bisect(
            self._null_studies(windows, np.arange(_STUDIES)[:, None]),
            self._null_studies(evidence, bins),
            boxcar * _exposed_share(tests.values.smoothed(), evidence)[bins],
            lambda z: np.maximum(z - THRESHOLD_Z, 0).sum(axis=1) > critical,
        )

    def _null_studies(self, sums: UnitSums, bins: np.ndarray) -> Responses:
        """Permute the residuals, scaled up to the size of the errors, in (studies, bins)."""
        design, (orders, signs) = self.tests.term.model.between, self.tests.permutations
        values, weights = (array.swapaxes(1, 2) for array in sums.responses(self.contrast.within))
        residuals = np.moveaxis(least_squares(Responses(values, weights), design).residuals, -2, 0)
        errors = _ALLOWANCE * residuals * np.sqrt(len(design) / (len(design) - design.shape[1]))
        units = orders[:_STUDIES].T[:, :, None]
        flips = signs[:_STUDIES].T[:, :, None, None, None] if self.contrast.between[0] else 1
        return Responses(flips * errors[units, bins], weights[units, bins])

    def _bisect(
        self,
        values: Responses,
        evidence: Responses,
        time_course: np.ndarray,
        exceeds_critical: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """`time_course` is (studies, bins, 1 or features): the share that reaches the evidence."""
        model, between = self.tests.term.model, self.contrast.between
        regressor = model.between @ np.linalg.pinv(model.between.T @ model.between) @ between
        unit_effect = (regressor / (regressor @ regressor))[:, None, None, None, None]
        by_set = np.broadcast_arrays(*estimate(values, model, between))
        null = Estimates(*(array.reshape(_STUDIES, -1) for array in by_set))
        varies = null.se > 1e-9  # a feature that is absent can show no difference
        studies = np.maximum(varies.sum(axis=0), 1)

        def has_power(size: np.ndarray) -> np.ndarray:
            added = unit_effect * time_course[:, :, None] * size * self.gains
            z = ScoreTest(evidence._replace(values=evidence.values + added), model, between).z()
            differs = null._replace(value=null.value + size).p(1) <= ALPHA
            significant = exceeds_critical(z[:, :, 0]) & differs & varies
            return significant.sum(axis=0) >= self.power * studies

        low = np.where(varies, null.se, 0).sum(axis=0) / studies
        high = _LARGEST_SE * low
        is_detectable = has_power(high)
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            enough = has_power(middle)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.where(is_detectable, high, np.nan)


def _exposed_share(values: UnitSums, evidence: UnitSums) -> np.ndarray:
    """Return (bins, 1 or features): the share of the scores that have the feature."""
    exposed, total = (sums.gram[..., 0, 0].sum(axis=0).T for sums in (values, evidence))
    return exposed / np.maximum(total, 1)
