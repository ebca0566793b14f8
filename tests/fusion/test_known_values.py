"""Bands and tests against textbook formulas, written out for small balanced designs."""

import numpy as np
import pytest
from scipy import stats

from salfuse.stats.anova import holm, one_way, paired_t
from salfuse.stats.intervals import crossed_half_width, over_samples


def test_the_band_over_samples_is_students_and_skips_what_is_missing():
    values = np.random.default_rng(0).normal(size=(6, 2))
    values[0, 1] = np.nan
    mean, half_width = over_samples(values)
    low, high = stats.ttest_1samp(values, 0, nan_policy="omit").confidence_interval()
    assert (mean - half_width, mean + half_width) == (pytest.approx(low), pytest.approx(high))


@pytest.mark.parametrize("clips_per_scene", [1, 3])
@pytest.mark.parametrize("observer_sd", [0, 2])
def test_the_crossed_band_is_that_of_a_two_way_anova_s_mean_squares(observer_sd, clips_per_scene):
    rng, scenes, observers = np.random.default_rng(0), 4, 6
    noise = rng.normal(size=(scenes, observers))
    values = noise - noise.mean(axis=0) + rng.normal(size=(scenes, 1))
    values += rng.normal(0, observer_sd, observers)
    of_scenes, of_observers = values.mean(axis=1), values.mean(axis=0)
    residuals = values - of_scenes[:, None] - of_observers + values.mean()
    interaction = (residuals**2).sum() / ((scenes - 1) * (observers - 1) * values.size)
    between, shared = stats.sem(of_scenes) ** 2, max(stats.sem(of_observers) ** 2 - interaction, 0)
    freedom = (between + shared) ** 2 / (between**2 / (scenes - 1) + shared**2 / (observers - 1))

    clips = values.repeat(clips_per_scene, axis=0)[:, None, :, None]
    left_out = (clips.sum(axis=2, keepdims=True) - clips) / (observers - 1)
    names = np.repeat(list("abcd"), clips_per_scene)
    found = crossed_half_width(list(clips.mean(axis=2)), list(left_out), names)
    assert found.item() == pytest.approx(stats.t.ppf(0.975, freedom) * np.sqrt(between + shared))


def test_greenhouse_and_geisser_shrink_both_degrees_of_freedom():
    values = np.random.default_rng(0).normal([0, 0, 1, 2], [1, 1, 1, 5], (9, 4))
    found = one_way(values)
    assert found.epsilon < 0.6
    expected = stats.f.sf(found.f, 3 * found.epsilon, 24 * found.epsilon)
    assert found.p_corrected == pytest.approx(expected)


def test_two_pairs_are_the_fewest_for_a_t_test():
    first, second = np.array([1.0, 5]), np.array([2.0, 9])
    assert paired_t(first, second) == pytest.approx((2, -2.5, *stats.ttest_rel(first, second)))
    assert paired_t(first[:1], second[:1]) == pytest.approx((1, -1, np.nan, np.nan), nan_ok=True)


def test_holm_s_p_stops_at_one():
    assert holm(np.array([0.6, 0.7])).tolist() == [1, 1]
