"""Every short cut through moments gives what a fit from the beginning gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfuse.fusion.frame_metrics import METRICS, score_maps
from salfuse.fusion.grid import Grid, Points
from salfuse.fusion.heldout import mix
from salfuse.fusion.lasso import fit_lasso, moments, point_products
from salfuse.fusion.replicates import least_squares_replicates
from salfuse.fusion.trust import likeness, mixture_scores

KEPT = np.ones((12, 20), bool)
KEPT[:4, :5] = False
GRID = Grid(KEPT.shape, (1.0, 1.0), KEPT)
BLOBS = [(0.3, 0.6, 0.08, 0.1), (0.7, 0.3, 0.1, 0.15), (0.6, 0.6, 0.2, 0.2)]
MAPS = np.array([[*(GRID.gaussian(*blob) for blob in BLOBS), GRID.gaussian(0, 0, 1e9, 1e9)]])
DESIGN = GRID.blur(np.ascontiguousarray(MAPS[:, :-1]))
WEIGHTS = np.array([0.4, 0.25, 0.2, 0.15])
seeds = st.integers(0, 2**31)


def gaze(seed, count):
    mixture = WEIGHTS @ MAPS[0]
    return np.random.default_rng(seed).choice(GRID.size, count, p=mixture / mixture.sum())


def frame(cells):
    return Points(np.array([0, len(cells)]), cells), np.zeros(1, np.int64)


def reduced(cells):
    points, rows = frame(cells)
    return moments(DESIGN, rows, GRID.densities(points)), point_products(DESIGN, rows, GRID, points)


def fitted(cells, convention="shares", size=GRID.size):
    return fit_lasso(reduced(cells)[0], np.array([size]), convention).shares[0]


@given(seeds)
def test_a_replicate_is_the_fit_without_its_panel(seed):
    cells, panels = gaze(seed, 30), np.arange(30) % 3
    (data, products), points = reduced(cells), frame(cells)[0]
    found = least_squares_replicates(
        data, products, points, panels, 3, np.array([1]), "least_squares"
    )
    for panel in range(3):
        expected = fitted(cells[panels != panel], "least_squares")
        np.testing.assert_allclose(found[0, panel], expected, atol=1e-3)


@given(seeds)
def test_mixture_scores_are_those_of_the_mixed_maps(seed):
    weights, maps = np.random.default_rng(seed).dirichlet(np.ones(4), (1, 3)), MAPS.copy()
    maps[0, 1], weights[0, 2] = 0, (0, 1, 0, 0)
    points, rows = frame(gaze(seed, 9))
    full = score_maps(mix(maps, weights), GRID.densities(points), points, MAPS[0, -1], points.cells)
    expected = full[..., [METRICS.index("nss"), METRICS.index("ig")]]
    np.testing.assert_allclose(mixture_scores(maps, rows, weights, points), expected, atol=1e-4)


def test_confounding_is_the_explained_variance_of_a_map():
    maps = np.concatenate([DESIGN, np.zeros_like(DESIGN[:, :1])], axis=1)
    gram = moments(maps, np.zeros(1, np.int64), DESIGN[0, :1]).gram
    found, centred = likeness(gram, np.array([5])), DESIGN[0] - 1 / GRID.size
    unexplained = np.linalg.lstsq(centred[:2].T, centred[2])[1][0] / (centred[2] ** 2).sum()
    assert found.confounding[2:] / 5 == pytest.approx([1 - unexplained, 0], abs=1e-5)
    np.testing.assert_allclose(found.correlation[:3, :3] / 5, np.corrcoef(DESIGN[0]), atol=1e-5)
    assert found.together[0].tolist() == [5, 5, 5, 0]


def test_a_stand_in_gets_the_weight_of_a_fit_in_which_it_replaces_its_map():
    densities = GRID.densities(Points(np.arange(0, 401, 20), gaze(0, 400)))
    stand_ins, sizes, rows = np.roll(DESIGN, 3, axis=2), np.full(20, GRID.size), np.zeros(20, int)
    both = moments(np.concatenate([DESIGN, stand_ins], axis=1), rows, densities)
    swapped = np.stack([stand_ins[:, 0], DESIGN[:, 1], DESIGN[:, 2]], axis=1)
    expected = fit_lasso(moments(swapped, rows, densities), sizes).coefficients
    assert fit_lasso(both.of_maps(np.array([3, 1, 2])), sizes).coefficients == pytest.approx(
        expected
    )
    assert expected[:, 0].max() > 0.05
