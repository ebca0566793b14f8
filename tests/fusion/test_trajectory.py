import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusion.heldout import Unit, baselines, make_units, training_units
from fusion.timeline import bin_overlaps, pool, to_bins
from fusion.trajectory import Example, learn


def binned(values, rate=25):
    times_ms = np.arange(len(values)) * 1000 / rate
    overlaps = bin_overlaps(times_ms, np.full(len(values), 1000 / rate), 40)
    return to_bins(overlaps, np.reshape(values, (len(values), -1)))


def examples(courses):
    return [Example(binned(course), fold, 40, 600) for fold, course in enumerate(courses)]


@given(st.sampled_from([10, 20, 23.976, 25, 30, 60, 240]))
def test_clips_are_pooled_by_time_whatever_their_rate(rate):
    middles_s = (np.arange(round(2 * rate)) + 0.5) / rate
    means = binned(middles_s, rate).means[:50, 0]
    assert means == pytest.approx((np.arange(50) + 0.5) * 0.04, abs=0.5 / rate + 1e-3)


def test_pooling_skips_what_is_missing():
    mean, sem, n = pool([np.array([1.0, np.nan, 5]), np.array([3.0, 4])])
    assert (mean.tolist(), n.tolist()) == ([2, 4, 5], [2, 1, 1])
    assert sem == pytest.approx([1, np.nan, np.nan], nan_ok=True)


def test_past_the_training_clips_their_plateau_holds():
    course = np.column_stack([[0.9] * 15 + [0.2, 0.4] * 5, np.full(25, np.nan)])
    trajectory = learn(examples([course]), smooth=False)
    assert trajectory.at(np.array([20.0, 620, 5000])) == pytest.approx(
        np.array([[0.9, 0], [0.2, 0], [0.3, 0]])
    )
    assert trajectory.constant == pytest.approx([0.66, 0])


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_removes_noise_and_keeps_real_change(seed):
    rng, times_ms = np.random.default_rng(seed), np.arange(250) * 40 + 20.0
    truth = 0.2 + 0.7 * np.exp(-times_ms / 300)
    noisy = examples(truth + rng.normal(0, 0.15, (8, 250)))
    raw, smooth = (learn(noisy, flag).at(times_ms)[:, 0] - truth for flag in (False, True))
    assert smooth.std() < 0.5 * raw.std()
    assert abs(smooth[:5].mean()) < 0.08
    step = examples(np.where(times_ms < 1000, 0.9, 0.1) + rng.normal(0, 0.01, (8, 250)))
    assert learn(step, True).smoothing < learn(noisy, True).smoothing


def test_scenes_are_left_out_together_within_their_category():
    units = make_units(["a", "a", "a", "b"], ["s", "s", "t", "u"], [10] * 4)
    training = [training_units(unit, units, [True] * 4) for unit in units]
    assert training == [[2], [2], [0, 1], [0, 1, 2]]


def test_a_single_scene_is_held_out_in_blocks_of_time():
    units = make_units(["a"], ["s"], [50])
    assert [(unit.start, unit.stop, unit.fold) for unit in units[:2]] == [(0, 10, 0), (10, 20, 1)]
    assert training_units(units[1], units, [True] * 5) == [0, 2, 3, 4]


def test_the_floor_is_fitted_to_the_other_folds():
    units = [Unit(clip, 0, 1, "a", clip) for clip in range(2)]
    points = [np.array([[0.1, 0.2], [0.3, 0.6]]), np.array([[0.9, 0.9]])]
    floor = baselines(units, points)[1]
    assert floor.gaussian == pytest.approx((0.2, 0.4, 0.1, 0.2))
    assert set(floor.negatives[:, 0]) == {0.1, 0.3}
