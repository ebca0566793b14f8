import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfuse.fusion.heldout import Unit, baselines, make_units
from salfuse.fusion.trajectory import Learner, Schedule, Tally, find_choice_sets, fit_strengths
from salfuse.stats.binning import bin_overlaps, to_bins
from salfuse.stats.means import pool


def learn(tallies, smooth):
    return Learner(tallies, smooth).without()


def binned(values, rate=25):
    times_ms = np.arange(len(values)) * 1000 / rate
    overlaps = bin_overlaps(times_ms, np.full(len(values), 1000 / rate), 40)
    return to_bins(overlaps, np.reshape(values, (len(values), -1)))


def tallies(courses):
    """Clips at 25 frames a second. A course of one weight gets a second map for the rest."""
    courses = [np.column_stack([c, 1 - c]) if c.ndim == 1 else c for c in courses]
    choice_sets, found = find_choice_sets(np.concatenate(courses)), []
    for fold, course in enumerate(courses):
        times_ms = 40.0 * np.arange(len(course))
        overlaps = bin_overlaps(times_ms, np.full(len(course), 40.0), 40)
        schedule = Schedule(overlaps, overlaps.sum(axis=0), times_ms >= 600)
        found.append(Tally(course[:, None], choice_sets, schedule, fold, 40))
    return found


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
    first = np.array([0.9] * 15 + [0.2, 0.4] * 5)
    trajectory = learn(tallies([np.column_stack([first, first * np.nan, 1 - first])]), smooth=False)
    assert trajectory.at(np.array([20.0, 620, 5000])) == pytest.approx(
        np.array([[0.9, 0, 0.1], [0.2, 0, 0.8], [0.3, 0, 0.7]])
    )
    assert trajectory.constant == pytest.approx([0.66, 0, 0.34])


@given(st.integers(0, 10**6))
def test_strengths_come_back_from_the_shares_that_they_give(seed):
    rng = np.random.default_rng(seed)
    truth, choice_sets = rng.dirichlet(np.full(5, 4)), rng.random((7, 5)) < 0.6
    choice_sets[0], choice_sets[:, -1] = True, True
    exposure = rng.uniform(0.2, 1, 7)
    shares = exposure @ (choice_sets * truth / (choice_sets @ truth)[:, None])
    assert fit_strengths(shares, exposure, choice_sets, np.ones(5)) == pytest.approx(
        truth, abs=1e-4
    )


def test_a_map_that_takes_all_gaze_while_it_is_there_leaves_the_others_their_strengths():
    choice_sets, exposure = np.array([[1, 1, 1], [0, 1, 1]]), np.array([0.01, 30])
    found = fit_strengths(np.array([0.01, 10, 20]), exposure, choice_sets, np.ones(3))
    assert found == pytest.approx([0.99, 0.01 / 3, 0.02 / 3], rel=0.01)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_map_that_comes_and_goes_keeps_its_share(smooth):
    with_face, without = [0.7, 0.2, 0.1], [np.nan, 2 / 3, 1 / 3]
    courses = [np.roll([with_face] * 20 + [without] * 40, 20 * clip, axis=0) for clip in range(2)]
    trajectory = learn(tallies(courses), smooth)
    for strengths in (trajectory.plateau, trajectory.constant, *trajectory.weights):
        assert strengths == pytest.approx(with_face, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_removes_noise_and_keeps_real_change(seed):
    rng, times_ms = np.random.default_rng(seed), np.arange(250) * 40 + 20.0
    truth = 0.2 + 0.7 * np.exp(-times_ms / 300)
    noisy = tallies(truth + rng.normal(0, 0.15, (8, 250)))
    raw, smooth = (learn(noisy, flag).at(times_ms)[:, 0] - truth for flag in (False, True))
    assert smooth.std() < 0.5 * raw.std()
    assert abs(smooth[:5].mean()) < 0.08
    step = tallies(np.where(times_ms < 1000, 0.9, 0.1) + rng.normal(0, 0.01, (8, 250)))
    assert learn(step, True).smoothing < learn(noisy, True).smoothing


@given(st.integers(2, 35), st.booleans(), st.integers(0, 99))
def test_leaving_a_fold_out_is_learning_from_the_others(clips, smooth, seed):
    rng = np.random.default_rng(seed)
    courses = [rng.dirichlet([1, 2, 3], rng.integers(5, 60)) for _ in range(clips)]
    left_out = seed % clips
    for course in courses[:left_out] + courses[left_out + 1 :]:
        course[:, 0] = np.nan  # a map that only the fold which is left out has
    every = tallies(courses)
    found = Learner(every, smooth).without(left_out)
    expected = learn([each for each in every if each.fold != left_out], smooth)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-9)
    assert not found.weights[:, 0].any()


def test_scenes_are_left_out_together():
    units = make_units(["a", "a", "a", "b"], ["s", "s", "t", "u"], [10] * 4)
    assert [unit.fold for unit in units] == [0, 0, 1, 2]


def test_a_single_scene_is_held_out_in_blocks_of_time():
    units = make_units(["a"], ["s"], [50])
    assert [(unit.start, unit.stop, unit.fold) for unit in units[:2]] == [(0, 10, 0), (10, 20, 1)]


def test_the_floor_is_fitted_to_the_other_folds():
    units = [Unit(clip, 0, 1, "a", clip) for clip in range(2)]
    points = [np.array([[0.1, 0.2], [0.3, 0.6]]), np.array([[0.9, 0.9]])]
    floor = baselines(units, points)[1]
    # One other fold, (0.2, 0.4) with sigmas (0.1, 0.2), against two of a wide Gaussian.
    assert floor.gaussian == pytest.approx((0.4, 0.4667, 0.2358, 0.2187), abs=1e-4)
    assert set(floor.negatives[:, 0]) == {0.1, 0.3}
