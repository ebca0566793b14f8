"""Planted offsets and scatter are found again, and behaviour is not taken for either."""

import numpy as np
import pytest

from salfuse.quality.clip_gaze import ClipGaze, Positions
from salfuse.quality.gaze_core import GazeCores
from salfuse.quality.matching import Balance, Scores, corrected_scores, match_errors, rank_matched

PEOPLE, FIXATIONS = 30, 150
EVERYONE = np.arange(PEOPLE)
IN_A = EVERYONE < 10
BALANCE = Balance(IN_A[:, None] - IN_A.mean(), 0 * EVERYONE, EVERYONE, np.ones(PEOPLE), (IN_A,))


def fitted(error_deg=(0, 0), offsets_deg=0, moved=0.0, step_deg=(0, 3)):
    """A minute in which people follow a jumping target. In group a, some fixations are `moved`."""
    rng, shape = np.random.default_rng(0), (FIXATIONS, PEOPLE, 2)
    points = rng.uniform((5, 5), (25, 15), (FIXATIONS // 2, 1, 2)).repeat(2, axis=0)
    points = np.where(rng.random(shape)[..., :1] < 0.15, rng.uniform(0, (30, 20), shape), points)
    points += (rng.random(shape)[..., :1] < moved * IN_A[:, None]) * np.array(step_deg)
    points += offsets_deg + np.hypot(0.5, IN_A[:, None] * error_deg) * rng.normal(size=shape)
    x, y = (points / (30, 20)).repeat(4, axis=0).astype(np.float32).transpose(2, 0, 1)
    clip = ClipGaze(100.0 * np.arange(len(x) + 1), Positions(x, y, (30, 20)), EVERYONE, EVERYONE)
    return GazeCores([clip], EVERYONE, np.zeros(PEOPLE), 0)


def corrections(cores):
    return match_errors(cores, BALANCE, np.ones(len(cores.ticks_ms[0]), bool))


def between_groups(values):
    return values[~IN_A].mean(axis=0) - values[IN_A].mean(axis=0)


def test_each_observer_s_offset_is_found():
    planted = np.random.default_rng(1).normal(0, 0.9, (PEOPLE, 2))
    offsets, errors = fitted(offsets_deg=planted).estimates()
    assert offsets == pytest.approx(planted - np.median(planted, axis=0), abs=0.25)
    assert errors.mean() < 0.05


@pytest.mark.parametrize("error_deg", [(0, 0), (0.7, 0.7), (1.5, 1.5), (0.3, 1.2)])
@pytest.mark.parametrize("moved", [0, 0.3])
def test_the_error_to_add_is_the_planted_one_though_some_look_elsewhere(error_deg, moved):
    added = corrections(fitted(np.array(error_deg), moved=moved, step_deg=(9, 0)))[0].added_deg2
    assert np.sqrt(between_groups(added).clip(0)) == pytest.approx(error_deg, abs=0.25, rel=0.2)
    assert added[IN_A].mean() < 0.05


def test_looking_at_a_neighbour_is_neither_offset_nor_scatter():
    correction = corrections(fitted(moved=0.15))[0]
    assert np.abs(between_groups(correction.moves_deg)).max() < 0.1
    assert between_groups(correction.added_deg2).max() < 0.1


@pytest.mark.parametrize(("moved", "evidence"), [(0, 0), (0.25, 1)])
def test_only_looking_at_a_neighbour_is_evidence_of_skew(moved, evidence):
    correction = corrections(fitted((1, 1), moved=moved))[0]
    assert correction.skew_evidence == pytest.approx(evidence, abs=0.2)


def test_a_few_poor_observers_are_matched_by_a_few():
    added = corrections(fitted(2.0 * (EVERYONE[:, None] < 2)))[0].added_deg2.mean(axis=1)
    assert (added[~IN_A] > 2).sum() == 4
    assert np.median(added) < 0.1


def test_a_small_shared_shift_has_two_readings_and_a_large_one_is_behaviour():
    fault, habit = corrections(fitted(offsets_deg=IN_A[:, None] * (0, 0.8)))
    assert between_groups(fault.moves_deg) == pytest.approx([0, 0.8], abs=0.1)
    assert between_groups(habit.moves_deg) == pytest.approx([0, 0], abs=0.1)
    for each in corrections(fitted(offsets_deg=IN_A[:, None] * (0, 2.2))):
        assert between_groups(each.moves_deg) == pytest.approx([0, 0], abs=0.15)


def test_with_eyes_and_mouths_the_rival_leaves_all_that_is_vertical():
    offsets_deg = np.random.default_rng(3).normal(0, 0.5, (PEOPLE, 2))
    cores = fitted(np.array([0, 1.0]), offsets_deg)
    fault, habit = match_errors(cores, BALANCE, np.ones(len(cores.ticks_ms[0]), bool), True)
    assert between_groups(fault.added_deg2)[1] > 0.6 > 0.1 > habit.added_deg2.mean()
    assert not habit.moves_deg[:, 1].any()
    assert np.corrcoef(habit.moves_deg[:, 0], offsets_deg[:, 0])[0, 1] < -0.9


def test_doubt_about_a_skew_spreads_the_observers(monkeypatch):
    cores, spreads = fitted(np.array([0, 1.0])), []
    for z in (0, 2, 9):
        monkeypatch.setattr("salfuse.quality.matching._skew_z", lambda *_, z=z: np.array([0, z]))
        spreads.append(corrections(cores)[0].excess[~IN_A].std())
    assert spreads[1] > 1.5 * max(spreads[0], spreads[2])


def test_a_shift_that_is_left_in_keeps_the_spread_of_the_offsets():
    """The score is how low the gaze lies. Its groups' means must not seem surer than they are."""
    planted = np.random.default_rng(1).normal(0, 0.5, (PEOPLE, 2))
    cores = fitted(np.array([0.6, 0.6]), planted, moved=0.25)
    correction, own = corrections(cores)[0], cores.offsets[IN_A, 1]
    correction = correction._replace(added_deg2=0 * planted, excess=0 * correction.excess)
    middle = Positions(*np.full((2, 1, PEOPLE), 0.5, np.float32), (30, 20))
    random = np.random.default_rng(0)
    scores = corrected_scores(
        lambda at: 20 * at.y[..., None], middle, np.zeros(1), correction, 1, random
    )
    lowness = scores.values.ravel()
    assert between_groups(lowness) == pytest.approx(0, abs=1e-4)
    assert lowness[IN_A] - 10 == pytest.approx(own - own.mean(), abs=1e-3)


def test_a_simulated_fit_can_be_given_less_gaze():
    cores = fitted()
    whole, tenth = (cores.simulated(1.0, most_points=n).variances for n in (np.inf, 60))
    assert np.log(tenth).std() > 2 * np.log(whole).std()


def test_shares_are_rescaled_to_the_best_tracked_and_never_shrunk():
    """Two viewings. Error took half off the first area, and filled the second."""
    matched = Scores.of(np.tile([[0.4, 0.3], [0.2, 0.1]], (1, 200, 1, 1)))
    matched.disattenuate(Scores.of(np.tile([[0.8, 0.2], [np.nan, np.nan]], (1, 200, 1, 1))))
    assert matched.values[0, 0] == pytest.approx(np.array([[0.8, 0.2], [0.4, 0]]), abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_matching_only_raises_and_leaves_equal_quantiles(seed):
    variances = np.random.default_rng(seed).lognormal(size=(24, 1)).repeat(2, axis=1)
    cells = np.arange(24) % 3
    raised = rank_matched(variances, [cells], np.ones(24, bool))
    assert (raised >= variances).all()
    worst = np.max([np.sort(variances[cells == cell, 0]) for cell in range(3)], axis=0)
    for cell in range(3):
        assert np.sort(raised[cells == cell, 0]) == pytest.approx(worst)
