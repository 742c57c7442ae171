import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastreg.solvers import ols, ridge
from tests.many_fits import HARD, assert_fresh, hard_problem, problem
from tests.reference import many_fits as reference


def stack(count, n, p):
    X, y = problem(count * n, p)
    return X.reshape(count, n, p), y.reshape(count, n)


@pytest.mark.parametrize("shape", [(1, 20, 3), (21, 9, 2), (9, 3, 5), (3, 300, 140), (3, 20, 140)])
def test_each_problem_agrees_with_its_own_fit(shape):
    X, y = stack(*shape)
    weights = np.random.default_rng(0).random(y.shape)
    plain, penalised = ols(X, y), ridge(X, y, 2.0, sample_weight=weights, fit_intercept=False)
    for k in range(len(X)):
        assert_fresh(plain, k, X[k], y[k])
        assert_fresh(penalised, k, X[k], y[k], weights[k], 2.0)


def test_hard_problems_side_by_side():
    X, y = map(np.array, zip(*(hard_problem(name, 60) for name in HARD), strict=True))
    fits = ols(X, y)
    for k in range(len(X)):
        assert_fresh(fits, k, X[k], y[k])


def test_standard_errors():
    X, y = stack(4, 30, 3)
    fits = ridge(X, y, 0.5, standard_errors=True)
    se, intercept_se = reference.standard_errors(X[2], y[2], 0.5)
    assert_allclose([*fits.se[2], fits.intercept_se[2]], [*se, intercept_se])
    assert ols(X, y).se is None


def test_ways_to_hold_a_stack():
    X, y = stack(5, 12, 2)
    X = np.round(8 * X)
    expected = ols(X, y).coef
    for held in (X.tolist(), list(X), X.astype("f4"), X.astype(int, order="F")):
        assert_array_equal(ols(held, y[..., None]).coef, expected)
    shared = ols(X, y[0], sample_weight=np.arange(12))
    assert_fresh(shared, 3, X[3], y[0], np.arange(12.0))


def test_bad_input():
    X, y = stack(5, 12, 2)
    for call, message in [
        (lambda: ols(X, y.T), r"shape \(12, 5\). Give it shape \(5, 12\)"),
        (lambda: ols(X[:0], y[:0]), "A stack needs"),
        (lambda: ols(X, y, positive=True), "positive is not available"),
        (lambda: ridge(X, y, penalty_factor=[0, 1]), "penalty_factor is not available"),
        (lambda: ols(X, y, sample_weight=-np.eye(5, 12, 3)), "negative value at problem 0, row 3"),
        (lambda: ols(X[0], y[0], standard_errors=True), "is for a stack"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    X[3, 7, 1] = np.inf
    with pytest.raises(ValueError, match="X contains infinity at problem 3, row 7, column 1"):
        ols(X, y)
