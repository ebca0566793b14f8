import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, nnls
from sklearn.linear_model import Lasso

from salfuse.fusion.em import fit_em
from salfuse.fusion.lasso import fit_lasso, lasso_path, least_squares, moments

seeds = st.integers(0, 10**6)


def problem(seed, count):
    """Correlated columns, so that variables leave the path as well as enter it."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(80, count)) + rng.normal(size=(80, 2)) @ rng.normal(size=(2, count))
    return design, design @ rng.normal(size=count) + rng.normal(size=80)


def mixture(seed, count, cells=300):
    rng = np.random.default_rng(seed)
    maps = rng.gamma(0.4, size=(count, cells)) + rng.gamma(0.4, size=cells)
    maps /= maps.sum(axis=1, keepdims=True)
    density = rng.dirichlet(np.full(count, 0.4)) @ maps * rng.gamma(2, size=cells)
    return maps.astype(np.float32), (density / density.sum()).astype(np.float32)


def fit_one(maps, density, convention="shares"):
    data = moments(maps[None], np.zeros(1, int), density[None])
    return fit_lasso(data, np.array([density.size]), convention)


def on_simplex(objective, count):
    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    options = {"ftol": 1e-14, "maxiter": 500}
    start, bounds = np.full(count, 1 / count), [(0, 1)] * count
    return minimize(
        objective, start, method="SLSQP", bounds=bounds, constraints=total, options=options
    )


def test_orthogonal_columns_are_soft_thresholded():
    knots = lasso_path(np.eye(3), np.array([3.0, -2.0, 1.0]), False)
    assert knots.tolist() == [[0, 0, 0, 3], [1, 0, 0, 2], [2, -1, 0, 1], [3, -2, 1, 0]]
    knots = lasso_path(np.eye(3), np.array([3.0, -2.0, 1.0]), True)
    assert knots.tolist() == [[0, 0, 0, 3], [2, 0, 0, 1], [3, 0, 1, 0]]


@given(seeds, st.integers(1, 30), st.booleans(), st.booleans())
def test_the_whole_path_is_optimal(seed, count, positive, redundant):
    design, target = problem(seed, count)
    if redundant:
        design = np.column_stack([design, design[:, 0], np.zeros(80), design[:, :2].mean(axis=1)])
    knots = lasso_path(design.T @ design, design.T @ target, positive)
    assert knots[-1, -1] == 0
    for *coefficients, level in np.vstack([knots, (knots[1:] + knots[:-1]) / 2]):
        coefficients = np.array(coefficients)
        pull = design.T @ (target - design @ coefficients)
        active = np.abs(coefficients) > 1e-12
        assert pull[active] == pytest.approx(level * np.sign(coefficients[active]), abs=1e-6)
        assert (pull if positive else np.abs(pull)).max() <= level + 1e-6
        assert not positive or coefficients.min() >= -1e-12


@pytest.mark.parametrize("seed", range(5))
def test_the_path_agrees_with_other_solvers(seed):
    design, target = problem(seed, 12)
    gram, cross = design.T @ design, design.T @ target
    knots = lasso_path(gram, cross, True)
    for *coefficients, level in knots[:-1]:
        descent = Lasso(level / 80, positive=True, fit_intercept=False, tol=1e-13, max_iter=10**5)
        assert coefficients == pytest.approx(descent.fit(design, target).coef_, abs=1e-7)
    assert knots[-1, :-1] == pytest.approx(nnls(design, target)[0], abs=1e-9)
    assert least_squares(gram, cross) == pytest.approx(np.linalg.lstsq(design, target)[0])


@given(seeds, st.integers(1, 8))
def test_explained_variance_is_that_of_the_weighted_maps(seed, count):
    maps, density = mixture(seed, count)
    data, weights = moments(maps[None], np.zeros(1, int), density[None]), fit_one(maps, density)[1]
    residuals = density - weights[0] @ maps
    assert data.explained(weights)[0] == pytest.approx(
        1 - residuals.var() / density.var(), abs=1e-4
    )


def test_an_exact_mixture_comes_back():
    maps, _ = mixture(0, 4)
    maps[3] = 0
    density = 0.5 * maps[0] + 0.2 * maps[2] + np.float32(0.3 / 300)
    assert fit_one(maps, density).coefficients[0] == pytest.approx([0.5, 0, 0.2, 0], abs=1e-5)
    shares = fit_one(maps, density, "least_squares").shares[0]
    assert shares == pytest.approx([0.5, 0, 0.2, 0, 0.3], abs=1e-5)


@pytest.mark.parametrize("convention", ["shares", "paper", "least_squares"])
def test_with_nothing_to_fit_all_is_uniform(convention):
    maps, density = mixture(0, 2)
    assert fit_one(0 * maps, density, convention).shares.tolist() == [[0, 0, 1]]
    assert fit_one(maps, 0 * density, convention).shares.tolist() == [[0, 0, 1]]


def test_em_counts_points_where_maps_do_not_overlap():
    likelihoods = np.eye(3)[[0, 0, 0, 1]]
    weights = fit_em(likelihoods, np.array([0, 4, 4]))
    assert weights[0] == pytest.approx([0.75, 0.25, 0])
    assert np.isnan(weights[1]).all()


@given(seeds, st.integers(2, 8), st.integers(15, 60))
def test_em_agrees_with_a_general_optimiser(seed, count, points):
    likelihoods = np.random.default_rng(seed).gamma(0.5, size=(points, count)) + 1e-3

    def cost(weights):
        return -np.log(likelihoods @ weights + 1e-12).mean()

    best = on_simplex(cost, count)
    weights = fit_em(likelihoods, np.array([0, points]))[0]
    assert weights.sum() == pytest.approx(1)
    assert cost(weights) <= best.fun + 1e-5
    assert weights == pytest.approx(best.x, abs=5e-3)
