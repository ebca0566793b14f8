import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests

from salfuse.quality.spatial_error import squared_dispersions, squared_jitters
from salfuse.stats.anova import holm, one_way, paired_t, two_way
from salfuse.stats.intervals import crossed_half_width

seeds = st.integers(0, 2**31)


def test_the_anova_is_the_textbook_model():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9, 4, 2)) * [[1], [2], [1], [4]] + rng.normal(size=(4, 2))
    index = pd.MultiIndex.from_product(map(range, values.shape), names=["subject", "a", "b"])
    long = pd.DataFrame({"y": values.ravel()}, index).reset_index()
    table = AnovaRM(long, "y", "subject", ["a", "b"]).fit().anova_table
    for found, (f, df1, df2, p) in zip(two_way(values), table.to_numpy(), strict=True):
        assert (found.f, found.df1, found.df2, found.p) == pytest.approx((f, df1, df2, p))
        assert found.partial_eta_squared == pytest.approx(f * df1 / (f * df1 + df2))


def test_the_sphericity_correction_keeps_false_positives_down():
    values = np.random.default_rng(0).normal(size=(600, 10, 6)) * [1, 1, 1, 1, 1, 8]
    found = [one_way(each) for each in values]
    centring = np.eye(6) - 1 / 6
    roots = np.linalg.eigvalsh(centring @ np.cov(values[0].T) @ centring)
    assert found[0].epsilon == pytest.approx(roots.sum() ** 2 / (5 * (roots**2).sum()))
    plain, corrected = np.mean([(each.p < 0.05, each.p_corrected < 0.05) for each in found], axis=0)
    assert corrected < 0.08 < plain


def test_two_levels_give_the_paired_t_and_equal_ones_no_test():
    pair = np.random.default_rng(0).normal(size=(7, 2))
    assert one_way(pair).p_corrected == pytest.approx(stats.ttest_rel(*pair.T).pvalue)
    assert np.isnan(one_way(pair[:, [0, 0]]).p)


def test_the_paired_t_skips_incomplete_pairs():
    first, second = np.random.default_rng(0).normal(size=(2, 7))
    expected = (7, np.mean(first - second), *stats.ttest_rel(first, second))
    assert paired_t(np.r_[first, 1], np.r_[second, np.nan]) == pytest.approx(expected)
    assert np.isnan(paired_t(first + 1, first).p)


def test_holm_steps_down_and_skips_what_is_no_test():
    corrected = holm(np.array([0.04, np.nan, 0.01, 0.03]))
    np.testing.assert_allclose(corrected, [0.06, np.nan, 0.03, 0.06])
    p = np.random.default_rng(0).random(20) ** 4
    np.testing.assert_allclose(holm(p), multipletests(p, method="holm")[1])


@pytest.mark.parametrize(("clip_sd", "observer_sd"), [(1, 0), (0, 2), (1, 2)])
def test_bands_cover_when_scenes_and_observers_are_sampled(clip_sd, observer_sd):
    rng, bins = np.random.default_rng(0), 2000
    values = rng.normal(size=(8, bins, 10, 1)) + rng.normal(0, observer_sd, (bins, 10, 1))
    values += rng.normal(0, clip_sd, (4, bins, 1, 1)).repeat(2, axis=0)
    curves, replicates = values.mean(axis=2), (values.sum(axis=2, keepdims=True) - values) / 9
    reach = crossed_half_width(list(curves), list(replicates), list("aabbccdd"))
    assert 0.92 < np.mean(np.abs(curves.mean(axis=0)) <= reach) < 0.975


def test_a_band_ends_where_one_of_several_scenes_is_left():
    rng = np.random.default_rng(0)
    replicates = [rng.random((bins, 10, 1)) for bins in (2, 3)]
    reach = crossed_half_width([each.mean(axis=1) for each in replicates], replicates, "ab")
    assert np.isfinite(reach[:, 0]).tolist() == [True, True, False]


def test_jitter_and_dispersion_are_measured():
    rng, viewing = np.random.default_rng(0), np.arange(20)
    targets = rng.choice([-8, 8, 8j], (60, 20)).repeat(10, axis=0)
    noise = (rng.normal(size=(600, 20)) + 1j * rng.normal(size=(600, 20))) / np.sqrt(2)
    noise[rng.random(noise.shape) < 0.2] = np.nan
    jitters = np.sqrt(squared_jitters(targets + np.where(viewing == 1, 1, 0.2) * noise))
    assert jitters[:3] == pytest.approx([0.2, 1, 0.2], rel=0.15)
    assert np.isnan(squared_jitters(9 * noise)).all()
    spread = squared_dispersions(noise, (viewing < 3).astype(int))
    assert (spread[:3].mean(), spread[3:].mean()) == pytest.approx((1, 1), abs=0.1)
