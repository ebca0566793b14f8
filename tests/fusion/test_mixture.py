"""The prior, the components and the scores, against known answers and general solvers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax
from statsmodels.discrete.conditional_models import ConditionalLogit

from salfuse.fusion import choice
from salfuse.fusion.choice import Choices, choice_shares, fit_rule
from salfuse.fusion.components import allocate
from salfuse.fusion.em import fit_choices, fit_em
from salfuse.fusion.grid import Grid, Points
from salfuse.fusion.mixture import Mixtures
from salfuse.fusion.point_scores import MixtureScores
from salfuse.fusion.replicates import em_replicates

GRID = Grid((12, 20), (1.0, 1.0))
LEFT, RIGHT = (GRID.gaussian(x, 0.5, 0.04, 0.07) for x in (0.25, 0.75))
BROAD, FLAT = GRID.gaussian(0.5, 0.5, 0.3, 0.3), GRID.gaussian(0, 0, 1e9, 1e9)
seeds = st.integers(0, 2**31)


def drawn(maps, weights, observers, seed=0):
    """Draw gaze from `maps` by each frame's `weights`."""
    random, mixed = np.random.default_rng(seed), np.asarray(weights, float) @ maps
    cells = np.concatenate([random.choice(GRID.size, observers, p=p / p.sum()) for p in mixed])
    return Points(observers * np.arange(len(mixed) + 1), cells)


def mixtures(maps, points, present=None, block=None):
    frames = len(points.counts)
    present = np.ones((frames, len(maps)), bool) if present is None else present
    likelihoods = GRID.size * np.asarray(maps)[:, points.cells].T * present[points.frame]
    return Mixtures(
        likelihoods, points.frame, present, np.zeros(frames, int) if block is None else block
    )


@given(seeds)
def test_strengths_maximise_the_likelihood_with_choice_sets_and_known_choices(seed):
    random = np.random.default_rng(seed)
    sets, exposure, counts = (
        np.array([[1, 1, 1], [0, 1, 1]]),
        np.array([26, 20]),
        np.array([1, 2, 3]),
    )
    likelihoods = (random.gamma(0.5, size=(40, 3)) + 0.01) * sets.repeat(20, axis=0)

    def cost(logits):
        w = softmax(logits)
        return exposure @ np.log(sets @ w) - np.log(likelihoods @ w).sum() - counts @ np.log(w)

    arguments = np.array([0, 40]), counts[None], sets, exposure[None], np.ones((1, 3))
    found = fit_choices(likelihoods, *arguments, 1e-8)[0]
    assert found == pytest.approx(softmax(minimize(cost, np.zeros(3)).x), abs=1e-3)


def test_a_prior_settles_only_what_the_points_leave_open():
    likelihoods = np.array([[1.0, 0], [1, 0], [1, 0], [0, 1], [1, 1]])
    # The mode is (3 + 1) / (4 + 6) = 0.4, which is the last point's share.
    found = fit_em(likelihoods, np.array([0, 5]), 1e-9, np.array([[1.0, 5.0]]))
    assert found[0] == pytest.approx([3.4 / 5, 1.6 / 5])


def test_a_map_that_draws_no_gaze_gets_next_to_none():
    maps = np.array([LEFT, BROAD, FLAT])
    found = mixtures(maps, drawn(maps, np.tile([0.4, 0, 0.6], (200, 1)), 12))
    assert fit_em(found.likelihoods, found.starts).mean(axis=0)[1] > 0.1
    assert found.weights().mean(axis=0) == pytest.approx([0.4, 0, 0.6], abs=0.04)


def test_a_brief_change_is_not_smoothed_away():
    maps, truth = np.array([LEFT, RIGHT, FLAT]), np.tile([0.7, 0, 0.3], (200, 1))
    truth[:10] = 0, 0.7, 0.3
    weights = mixtures(maps, drawn(maps, truth, 24)).weights()
    assert weights[:10].mean(axis=0) == pytest.approx(truth[0], abs=0.07)


def test_frames_with_other_maps_have_weights_of_their_own():
    maps, present = np.array([LEFT, RIGHT, FLAT]), np.ones((200, 3), bool)
    present[:100, 1] = False  # the targets get 0.6 together, however many there are
    truth = np.where(present[:, [1]], [0.3, 0.3, 0.4], [0.6, 0, 0.4])
    pooled = mixtures(maps, drawn(maps, truth, 10), present).pooled
    assert pooled[99:101] == pytest.approx(truth[99:101], abs=0.04)


def test_no_gaze_informs_another_block():
    maps, block = np.array([LEFT, BROAD, FLAT]), np.arange(40) // 20
    points = drawn(maps, np.tile([0.3, 0.4, 0.3], (40, 1)), 10)
    changed = Points(points.starts, np.append(points.cells[:200], np.zeros(200, int)))
    first, second = (mixtures(maps, each, block=block).weights() for each in (points, changed))
    assert first[:20] == pytest.approx(second[:20])


def test_a_replicate_is_the_fit_without_its_panel():
    maps = np.array([LEFT, BROAD, FLAT])
    points, panel = drawn(maps, np.tile([0.3, 0.4, 0.3], (20, 1)), 9), np.arange(180) % 3
    rest = Points(6 * np.arange(21), points.cells[panel != 1])
    found = em_replicates(mixtures(maps, points), panel, 3)[:, 1]
    assert found == pytest.approx(mixtures(maps, rest).weights(), abs=0.01)


@pytest.mark.parametrize(("split", "expected"), [([1, 0], 0.98), ([0.5, 0.5], 0.5)])
def test_shares_follow_the_gaze_only_as_far_as_it_is_uneven(split, expected):
    faces = np.array([LEFT, RIGHT])
    points = drawn(faces, np.tile(split, (50, 1)), 8)
    found = allocate(GRID.size * faces[:, points.cells].T, np.full((50, 2), 0.5), points)
    assert abs(found.shares[:, 0] - expected).mean() < 0.06  # a plain count is off by 0.14


def test_no_point_helps_to_fit_the_component_that_explains_it():
    likelihoods = np.array([[50.0, 0]] * 7 + [[0, 50.0]])
    found = allocate(likelihoods, np.full((1, 2), 0.5), Points(np.array([0, 8]), np.zeros(8, int)))
    assert found.likelihoods[7, 1] / 50 < found.shares[0, 1] - 0.04


def test_the_mean_score_is_the_weight_of_any_mixture_of_the_components():
    components, owner = np.array([[LEFT, RIGHT, (LEFT + BROAD) / 2, FLAT]]), np.array([0, 0, 1, 2])
    shares, weights = np.array([[0.5, 0.5, 1, 1]]), np.array([[0.4, 0.3, 0.3]])
    table = MixtureScores.around(components, owner, shares, weights).table[0, :-1, :3]
    assert table.sum(axis=1) == pytest.approx(1, abs=1e-4)
    for mixture in ([0.7, 0, 0, 0.3], [0, 0.7, 0, 0.3], [0.1, 0.1, 0.6, 0.2]):
        expected = np.bincount(owner, mixture)
        assert mixture @ components[0] @ table == pytest.approx(expected, abs=0.02)


def test_the_rule_is_a_conditional_logit(monkeypatch):
    monkeypatch.setattr(choice, "_RIDGE", 1e-9)
    random, prior = np.random.default_rng(0), np.full((300, 3), 1 / 3)
    attributes = random.normal(size=(300, 3, 2))
    chosen = random.multinomial(1, choice_shares(attributes, prior, np.array([1.0, -0.5])))
    peer = ConditionalLogit(chosen.ravel(), attributes.reshape(-1, 2), groups=np.arange(900) // 3)
    expected = peer.fit(method="newton", disp=False).params
    assert fit_rule(Choices(attributes, prior, chosen)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("sigma", [0.2, 0.6, 2.0])
def test_scatter_adds_its_variance_even_within_a_cell(sigma):
    grid, point = Grid((41, 41), (1, 1)), np.zeros((1, 41 * 41), np.float32)
    point[0, 20 * 41 + 20] = 1
    across = grid.unflatten(grid.scattered(point, (sigma, sigma)))[0].sum(axis=0)
    assert across @ (np.arange(41) - 20) ** 2 == pytest.approx(sigma**2, rel=0.05)


def test_a_map_that_lies_on_all_rivals_takes_none_of_the_gaze_that_goes_to_each_in_turn():
    maps = np.array([LEFT, RIGHT, (LEFT + RIGHT) / 2, FLAT])
    truth = np.tile([[0.6, 0, 0, 0.4], [0, 0.6, 0, 0.4]], (50, 1))
    apart = mixtures(maps, drawn(maps, truth, 15))
    assert apart.pooled[0, 2] > 0.1
    weights = replace(apart, rivals=(0, 1)).weights()
    assert weights[::2].mean(axis=0) == pytest.approx(truth[0], abs=0.04)
    assert weights.sum(axis=1) == pytest.approx(1)


def test_gaze_that_error_pushes_off_the_picture_still_counts():
    """Half is on a target in the middle, and half anywhere, of which a fifth is lost."""
    random, sigma = np.random.default_rng(0), (1.5, 2.5)
    target = GRID.gaussian(0.5, 0.5, 0.04, 0.07)
    cells = drawn(np.array([target, FLAT]), [[0.5, 0.5]], 40_000).cells
    places = np.column_stack(np.unravel_index(cells, GRID.shape)) + 0.5
    y, x = (random.normal(places, sigma) / GRID.shape).T
    inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
    cells, halves = GRID.cells(x[inside], y[inside])[None], np.full((1, 2), 0.5)
    maps = GRID.scattered(np.array([[target, FLAT]]), sigma)
    scores = MixtureScores.around(maps, np.arange(2), np.ones((1, 2)), halves)
    assert scores.at(cells)[..., 0].mean() > 0.54
    scores.weight_inversely(GRID.retained(sigma), halves)
    assert scores.at(cells)[..., 0].mean() == pytest.approx(0.5, abs=0.015)
