"""The constants that the manual states, from tables and from values worked out by hand."""

import numpy as np
import pytest

from salfuse.fusion.frame_metrics import FLOOR_OBSERVERS
from salfuse.fusion.heldout import baselines, make_units
from salfuse.fusion.lasso import Moments, fit_lasso
from salfuse.fusion.replicates import deal_panels
from salfuse.fusion.trajectory import _best_smoothing, _kernel, _knots
from salfuse.stats.intervals import crossed_half_width, half_width, steadied


def test_a_band_is_students_t_at_95_percent():
    found = half_width(np.array(4.0), np.array([0, 1, 9]))
    assert found == pytest.approx([np.nan, 2 * 12.706, 2 * 2.262], rel=1e-3, nan_ok=True)


def test_one_scene_has_the_jackknifes_band():
    values = np.array([1.0, 2, 6])  # whose mean has the variance 7 / 3
    replicates = ((values.sum() - values) / 2).reshape(1, 3, 1)
    found = crossed_half_width([np.array([[3.0]])], [replicates], ["a"])
    assert found.item() == pytest.approx(4.303 * np.sqrt(7 / 3), rel=1e-3)


def test_scenes_without_noise_have_the_band_of_their_mean():
    curves = [np.array([[value]]) for value in (1.0, 2, 6)]
    found = crossed_half_width(curves, [np.zeros((1, 10, 1))] * 3, list("abc"))
    assert found.item() == pytest.approx(4.303 * np.sqrt(7 / 3), rel=1e-3)


def test_a_variance_is_raised_to_the_mean_of_25_bins_on_each_side():
    variance = np.zeros(121)
    variance[60] = 51
    expected = np.where(abs(np.arange(121) - 60) <= 25, np.maximum(variance, 1), 0)
    assert steadied(variance) == pytest.approx(expected)


def test_observers_are_dealt_into_ten_panels():
    assert np.bincount(deal_panels(23, seed=0)).tolist() == [3] * 3 + [2] * 7


def test_the_floor_is_never_a_point_and_counts_as_three_observers():
    units = make_units(["c"], ["a"], [50])
    found = baselines(units, [np.full((4, 2), 0.5)] * len(units))
    assert found[0].gaussian == pytest.approx((0.5, 0.5, 0.03, 0.03))
    assert FLOOR_OBSERVERS == 3


@pytest.mark.parametrize("factor", [0.98, 1.02])
def test_the_bic_keeps_a_map_whose_squared_t_is_above_ln_n(factor):
    explained = factor * np.log(20) / (20 - 2)  # beside a residual of 1
    cross, total = np.sqrt([[explained]]), np.array([1 + explained])
    fit = fit_lasso(Moments(np.ones((1, 1, 1)), np.zeros(1, int), cross, total), np.array([20]))
    assert (fit.coefficients.item() != 0) == (factor > 1)


def test_time_is_smoothed_on_the_axis_ln_of_one_plus_t_over_200_ms():
    assert _knots(1, 2 * 200 * (np.e - 1)).toarray().argmax() == 1 / 0.05
    one_sigma_later = _kernel(30, 0.2)[10, 14] / _kernel(30, 0.2)[10, 10]
    assert one_sigma_later == pytest.approx(np.exp(-0.5) / np.exp(0.2))  # it has e^0.2 more bins


def test_a_sharp_start_is_kept_though_the_many_later_bins_are_noisy():
    bins = np.exp(0.05 * np.arange(120))[:, None]  # in each knot
    course = np.where(np.arange(120) < 4, 0.9, 0.3)[:, None]
    noise = np.random.default_rng(0).normal(0, 0.05, (4, 120, 1))
    groups = [np.hstack([bins * (course + own), bins]) for own in noise]
    assert _best_smoothing(groups, np.ones((1, 1)), np.array([0.3])) == 0.05
