"""Every shape and storage against the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import solvers
from fastreg.exceptions import ConvergenceWarning
from fastreg.solvers._linear import least_squares as _least_squares
from tests.reference import least_squares as reference

STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
}


def problem(rng, n, p, targets=()):
    X = rng.normal(1, 1, (n, p)) * (rng.random((n, p)) < rng.choice([0.3, 1], p))
    X = X.astype(np.float32).astype(float)
    return X, X @ rng.normal(size=(p, *targets)) + rng.normal(size=(n, *targets)) + 2


def assert_fit(fit, expected, tolerance=1e-9):
    assert_allclose(fit.coef, expected[0], atol=tolerance, rtol=0)
    assert_allclose(fit.intercept, expected[1], atol=10 * tolerance, rtol=0)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("alpha", [0.0, 0.7])
@pytest.mark.parametrize(("n", "p"), [(2, 1), (37, 5), (4099, 19), (700, 150), (9, 14), (40, 300)])
def test_matches_the_reference(rng, n, p, alpha, storage):
    X, y = problem(rng, n, p)
    weights = rng.random(n) * (np.arange(n) % 7 < 6)
    for w, fit_intercept in [(None, True), (None, False), (weights, True), (weights, False)]:
        fit = solvers.ridge(
            STORAGES[storage](X), y, alpha, fit_intercept=fit_intercept, sample_weight=w
        )
        assert_fit(fit, reference.ridge(X, y, alpha, w, fit_intercept))


def test_enough_columns_for_blas(rng):
    X, y = problem(rng, 1200, 460)
    X[:, 300] = X[:, 7] - X[:, 200]
    fit = solvers.ols(X, y)
    assert fit.aliased == (300,)
    assert_fit(fit, reference.ridge(X, y))


@pytest.mark.parametrize(("n", "p", "k"), [(50, 4, 1), (50, 4, 3), (50, 4, 150), (20, 200, 3)])
def test_several_targets(rng, n, p, k):
    X, Y = problem(rng, n, p, (k,))
    fit = solvers.ols(X, Y)
    assert fit.coef.shape == (k, p)
    assert fit.intercept.shape == (k,)
    assert_fit(fit, reference.ridge(X, Y))


def test_an_alpha_for_each_target(rng):
    X, Y = problem(rng, 50, 4, (2,))
    fit = solvers.ridge(X, Y, [0.1, 30])
    assert_allclose(fit.coef[1], reference.ridge(X, Y[:, 1], 30)[0])
    assert_allclose(fit.intercept[0], reference.ridge(X, Y[:, 0], 0.1)[1])


@pytest.mark.parametrize(("n", "p"), [(60, 5), (30, 200)])
@pytest.mark.parametrize("free", [0, 2])
def test_standardize_and_penalty_factors(rng, n, p, free):
    X, y = problem(rng, n, p)
    w, factors = rng.random(n), (rng.random(p) + 0.1) * (np.arange(p) >= free)
    variances = np.diag(np.cov(X.T, aweights=w, ddof=0))
    fit = solvers.ridge(X, y, 3, sample_weight=w, standardize=True, penalty_factor=factors)
    assert_fit(fit, reference.ridge(X, y, 3 * factors * variances, w))


@pytest.mark.parametrize(("n", "p"), [(30, 4), (12, 150)])
def test_integer_weights_equal_repeated_rows(rng, n, p):
    X, y = problem(rng, n, p)
    counts = rng.integers(0, 4, n)
    rows = np.repeat(np.arange(n), counts)
    for alpha in (0, 2):
        repeated = solvers.ridge(X[rows], y[rows], alpha)
        weighted = solvers.ridge(X, y, alpha, sample_weight=counts)
        assert_fit(weighted, (repeated.coef, repeated.intercept))


@pytest.mark.parametrize(("n", "p"), [(200, 12), (15, 40), (30, 2500), (700, 600)])
@pytest.mark.parametrize("alpha", [0.0, 2.0])
def test_positive_meets_the_optimality_conditions(rng, n, p, alpha):
    X, y = problem(rng, n, p)
    X[:, 1], X[:, 2], X[:, 3] = 1.7e9 + np.arange(n), 1e-6 * X[:, 2], 0.1
    w = rng.random(n)
    fit = solvers.ridge(X, y, alpha, sample_weight=w, positive=True)
    A, b, x_mean, y_mean = reference.centre(X - X[0], y, w)
    slope = (A.T @ (b - A @ fit.coef) - alpha * fit.coef) / np.linalg.norm(b)
    slope /= np.sqrt((A**2).sum(axis=0) + alpha + 1e-300)
    assert fit.coef.min() == 0
    assert fit.coef[3] == 0
    assert slope.max() < 1e-9
    assert np.abs(slope[fit.coef > 0]).max() < 1e-9
    assert_allclose(fit.intercept, y_mean - (x_mean + X[0]) @ fit.coef, rtol=1e-9)


@pytest.fixture
def always_iterate(monkeypatch):
    for limit in ("FEW_COLUMNS", "SPARSE_DIRECT_SIZE", "LARGEST_DIRECT_SIZE"):
        monkeypatch.setattr(_least_squares, limit, 0)


@pytest.mark.usefixtures("always_iterate")
@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("kind", ["plain", "dummy trap", "wide", "units"])
def test_sparse_iteration(rng, kind, alpha):
    X, y = problem(rng, 25 if kind == "wide" else 300, 30)
    if kind == "dummy trap":
        X[:, :5], X[:, 5] = np.eye(5)[rng.integers(0, 5, 300)], 0
    if kind == "units":
        X[:, 0], X[:, 1] = 1.7e9 + np.arange(300), 1e7 * X[:, 1]
    w = rng.random(len(X))
    fit = solvers.ridge(sparse.csr_array(X), y, alpha, sample_weight=w)
    coef, intercept = reference.precise_ridge(X, y, alpha, w)
    assert fit.n_iter > 1
    assert_allclose(fit.coef, coef, rtol=1e-7, atol=1e-15)
    assert_allclose(fit.intercept, intercept, rtol=1e-7)


@pytest.mark.usefixtures("always_iterate")
def test_an_unfinished_iteration_says_so(rng, monkeypatch):
    monkeypatch.setattr(_least_squares, "MOST_ITERATIONS", 2)
    X, y = problem(rng, 100, 30)
    with pytest.warns(ConvergenceWarning, match="not at the optimum"):
        assert not solvers.ridge(sparse.csr_array(X), y).converged


def test_large_sparse_ridge_is_at_the_optimum(rng):
    X = sparse.random_array((20_000, 30_000), density=3e-4, rng=rng, format="csr")
    y = rng.normal(size=20_000)
    fit = solvers.ridge(X, y, 0.5)
    residual = y - X @ fit.coef - fit.intercept
    assert_allclose(X.T @ residual, 0.5 * fit.coef, atol=1e-9)
    assert abs(residual.mean()) < 1e-12
