"""The two-stage model, against statsmodels and against its own promise of 5%."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from salfuse.stats.clusters import THRESHOLD_Z, find_clusters, largest_mass
from salfuse.stats.linear_model import Responses, TwoStageDesign, estimate
from salfuse.stats.permutations import Permutations, ScoreTest, p_values
from salfuse.stats.unit_sums import RowSums, Sums, UnitSums

seeds = st.integers(0, 10**6)


def model_of(*columns, strata=None):
    units = len(columns[0])
    strata = np.zeros(units, int) if strata is None else strata
    return TwoStageDesign(
        np.arange(units), np.ones((units, 1)), np.column_stack([np.ones(units), *columns]), strata
    )


@given(seeds)
def test_estimates_are_weighted_least_squares_with_hc2_errors(seed):
    rng = np.random.default_rng(seed)
    model, weights = model_of(np.arange(20) % 2, rng.normal(size=20)), rng.uniform(0.2, 1, 20)
    values = rng.normal(size=(20, 1))
    found = estimate(Responses(values, weights), model, np.array([0.0, 1, 0]))
    fit = sm.WLS(values[:, 0], model.between, weights).fit(cov_type="HC2")
    assert (found.value[0], found.se[0]) == pytest.approx((fit.params[1], fit.bse[1]))


def test_a_difference_without_one_of_its_groups_is_unknown():
    weights = np.column_stack([np.ones(10), np.arange(10) % 2])
    values = np.random.default_rng(0).normal(size=(10, 2, 1))
    found = estimate(Responses(values, weights), model_of(np.arange(10) % 2), np.array([0.0, 1]))
    assert np.isnan(found.value[:, 0]).tolist() == [False, True]


def test_each_unit_gets_its_own_contrast_however_its_points_are_spread():
    condition, counts = np.array([-0.5, 0.5, -0.5, 0.5, 0.5]), np.array([1, 9, 4, 4, 7.0])
    means = np.array([1, 4, 2, 1, 5.0])
    within = np.column_stack([np.ones(5), condition])
    model = TwoStageDesign(np.array([0, 0, 1, 1, 2]), within, np.ones((3, 1)), np.zeros(3, int))
    sums = Sums(counts.reshape(5, 1, 1), (counts * means).reshape(5, 1, 1, 1))
    units = UnitSums.of(model, [RowSums(np.arange(5), sums)], 1)
    difference, mean = (units.responses(np.array(each)) for each in ([0.0, 1], [1.0, 0]))
    assert difference.values.ravel() == pytest.approx([3, -1, 0], abs=1e-3)
    assert mean.values.ravel() == pytest.approx([2.5, 1.5, 0], abs=1e-3)
    assert difference.weights[2] == mean.weights[2] == 0


@pytest.mark.parametrize("spread", [1, 3])
def test_a_covariate_and_unequal_variances_give_no_false_findings(spread):
    rng, group = np.random.default_rng(0), np.arange(40) < 12
    age = rng.normal(size=40) + group
    model = model_of(group, age)
    values = 2 * age[:, None] + rng.normal(size=(40, 1500)) * np.where(group, spread, 1)[:, None]
    test = ScoreTest(Responses(values[:, None], np.ones((40, 1))), model, np.array([0.0, 1, 0]))
    null = np.abs(np.concatenate(list(test.null(Permutations.drawn(model, 399, rng)))))
    assert 0.025 < ((null >= np.abs(test.z())).mean(axis=0) < 0.05).mean() < 0.075


@given(seeds)
def test_labels_are_traded_only_within_strata(seed):
    rng = np.random.default_rng(seed)
    strata = rng.integers(0, 3, 15)
    orders = Permutations.drawn(model_of(np.zeros(15), strata=strata), 30, rng).orders
    assert (strata[orders] == strata).all()
    assert (np.sort(orders) == np.arange(15)).all()
    assert len(np.unique(orders, axis=0)) > 25


@given(seeds)
def test_the_largest_mass_is_that_of_the_heaviest_cluster(seed):
    z = np.random.default_rng(seed).normal(0, 2, (30, 3))
    clusters = find_clusters(z)
    assert largest_mass(z) == pytest.approx(max(each.mass for each in clusters))
    assert sum(each.stop - each.start for each in clusters) == (np.abs(z) > THRESHOLD_Z).sum()


def test_the_real_study_counts_among_its_permutations():
    assert p_values(np.array([5.0, 2, 0]), np.array([1.0, 2, 3])).tolist() == [0.25, 0.75, 1]
