import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfuse.fusion import metrics
from salfuse.fusion.frame_metrics import FLOOR_OBSERVERS, METRICS, score_humans, score_maps
from salfuse.fusion.grid import Grid, Points, normalise
from salfuse.fusion.heldout import marat, mix

GRID = Grid((18, 32), (1.2, 1.6))
FLOOR = GRID.gaussian(0.5, 0.5, 0.3, 0.3)


def density_of(cells, grid=GRID):
    return grid.densities(Points.of(np.zeros(len(cells)), np.asarray(cells), 1))


def reference(guess, cells, negatives):
    guess, truth, floor = (GRID.unflatten(m) for m in (guess, density_of(cells)[0], FLOOR))
    (y, x), (other_y, other_x) = np.divmod(cells, 32), np.divmod(negatives, 32)
    return {
        "nss": metrics.nss(guess, x, y),
        "kld": metrics.kld(guess, truth),
        "cc": metrics.cc(guess, truth),
        "sim": metrics.sim(guess, truth),
        "auc": metrics.auc(guess, x, y),
        "auc_judd": metrics.auc_judd(guess, x, y),
        "sauc": metrics.sauc(guess, x, y, other_x, other_y),
        "ig": metrics.information_gain(guess, floor, x, y),
    }


def test_a_point_spreads_by_the_stated_sigma():
    density = GRID.unflatten(density_of(GRID.cells(np.array([0.51]), np.array([0.51])))[0])
    assert density.sum() == pytest.approx(1)
    assert np.sqrt(density.sum(axis=1) @ (np.arange(18) - 9) ** 2) == pytest.approx(1.2, rel=2e-3)
    assert np.sqrt(density.sum(axis=0) @ (np.arange(32) - 16) ** 2) == pytest.approx(1.6, rel=2e-3)


@pytest.mark.parametrize("masked", [False, True])
def test_maps_and_points_get_the_same_blur(masked):
    kept = np.ones((18, 32), bool)
    kept[14:, 5:20] = not masked
    grid = Grid((18, 32), (1.2, 1.6), kept)
    cells = np.array([0, 13 * 32 + 8, grid.size - 1, 0])
    counted = np.bincount(cells, minlength=grid.size).astype(np.float32) / 4
    assert grid.blur(counted) == pytest.approx(density_of(cells, grid)[0], abs=1e-7)
    assert grid.blur(counted).sum() == pytest.approx(1, abs=1e-5)
    assert grid.blur(np.ones(grid.size, np.float32)) == pytest.approx(1, abs=1e-5)
    assert (grid.cells(np.array([0.3]), np.array([0.9]))[0] == -1) == masked


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0, 1, 3, 1000]))
def test_batched_scores_equal_the_definitions(seed, count, levels):
    rng = np.random.default_rng(seed)
    guess = normalise(rng.integers(levels == 0, max(levels, 1) + 1, GRID.size).astype(np.float32))
    cells, negatives = rng.integers(100, 160, count), rng.integers(0, GRID.size, 50)
    points = Points.of(np.zeros(count), cells, 2)
    predicted = np.tile(guess, (2, 1, 1))
    scores = score_maps(predicted, GRID.densities(points), points, FLOOR, negatives)
    found = dict(zip(METRICS, scores[0, 0], strict=True))
    assert found == pytest.approx(reference(guess, cells, negatives), abs=1e-4)
    assert np.isnan(scores[1]).all()


def test_each_observer_is_predicted_from_the_others():
    rng = np.random.default_rng(0)
    cells, negatives = rng.integers(200, 330, 9), rng.integers(0, GRID.size, 50)
    observers = np.array([0, 1, 2, 3, 4, 5, 6, 7, 7])  # one person saw the clip twice
    points, truth = Points.of(np.zeros(9), cells, 1), density_of(cells)[0]
    scores = score_humans(GRID, truth[None], points, observers, FLOOR, negatives)[0]

    terms = []
    for cell, observer in zip(cells, observers, strict=True):
        others = cells[observers != observer]
        guess = normalise(len(others) * density_of(others)[0] + FLOOR_OBSERVERS * FLOOR)
        own, ratio = density_of([cell])[0], np.maximum(truth, 1e-30) / guess
        term = reference(guess, np.array([cell]), negatives)
        term["kld"], term["sim"] = own @ np.log(ratio), own @ np.minimum(1 / ratio, 1)
        term["cc"] *= own.std() / truth.std()
        terms.append(term)
    for index, name in enumerate(METRICS):
        if name != "auc_judd":
            assert scores[index] == pytest.approx(np.mean([t[name] for t in terms]), abs=2e-3), name


def test_one_person_has_nobody_to_be_predicted_from():
    cells = np.array([200, 201])
    points = Points.of(np.zeros(2), cells, 1)
    scores = score_humans(GRID, density_of(cells), points, np.array([3, 3]), FLOOR, cells)
    assert np.isnan(scores).all()


def test_a_mixture_is_renormalised_over_the_maps_present():
    maps = np.array([[[1, 0], [0, 1], [0, 0]]], np.float32)
    weights = np.array([[[0.3, 0.1, 0.6], [0, 0, 1]]])
    assert mix(maps, weights)[0] == pytest.approx(np.array([[0.75, 0.25], [0.5, 0.5]]))


def test_marat_fusions_worked_out_on_paper():
    static, dynamic, center, face = np.array([[[2, 1]], [[1, 1]], [[4, 2]], [[0, 3]]], np.float32)
    arguments = (static, dynamic, center, np.array([2]), np.array([3]))
    # Weighted and biased: static (2, 0.5), dynamic (3, 1.5), face (0, 0.5).
    assert marat(*arguments)[0] == pytest.approx(np.array([11, 2.75]) / 13.75)
    assert marat(*arguments, face, np.array([0.5]))[0] == pytest.approx(
        np.array([11, 4.25]) / 15.25
    )
