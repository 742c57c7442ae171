from functools import lru_cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from bench.peers import estimator
from fastreg import solvers
from tests.reference import least_squares as reference


@lru_cache(maxsize=1)
def problem(n, p, order="C"):
    rng = np.random.default_rng(n + p)
    X = np.asarray(rng.normal(size=(n, p)), order=order)
    return X, X @ rng.normal(size=p) + 3 + rng.normal(size=n)


def squares(X, y):
    return lambda fit: np.sum((y - X @ fit.coef_ - fit.intercept_) ** 2)


def fitted(coef, intercept):
    return SimpleNamespace(coef_=coef, intercept_=intercept)


def least_squares(contender, X, y):
    if contender == "reference":
        return lambda: fitted(*reference.ridge(X, y))
    model = estimator(contender, "LinearRegression")
    return lambda: model().fit(X, y)


@pytest.mark.parametrize("contender", ["fastreg", "reference", "scikit-learn", "sklearnex"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n", "p"), [(4_000_000, 6), (1_000_000, 30), (100_000, 200)])
def test_tall(race, contender, n, p, order):
    X, y = problem(n, p, order)
    work = f"Least squares, {n:,} × {p}, {order} order"
    race(work, contender, least_squares(contender, X, y), squares(X, y), target=2)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn"])
@pytest.mark.parametrize(("n", "p"), [(40_000, 300), (8_000, 30_000)])
def test_sparse_ridge(race, contender, n, p):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=30 / p, format="csr", rng=rng)
    y, model = X @ rng.normal(size=p) + rng.normal(size=n), estimator(contender, "Ridge")()

    def loss(fit):
        return squares(X, y)(fit) + fit.coef_ @ fit.coef_

    race(f"Ridge, sparse, {n:,} × {p:,}", contender, lambda: model.fit(X, y), loss, target=1)


@pytest.mark.parametrize("contender", ["fastreg", "reference", "scikit-learn"])
def test_small_fit(race, contender):
    X, y = problem(100, 5)
    work = "`LinearRegression.fit`, 100 × 5"
    race(work, contender, least_squares(contender, X, y), squares(X, y), target=10)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn"])
def test_one_row(race, contender):
    X, y = problem(100, 5)
    model, row = least_squares(contender, X, y)(), X[:1]
    work = "`LinearRegression.predict`, one row"
    race(work, contender, lambda: model.predict(row), lambda p: abs(p[0] - y[0]), target=10)


@pytest.mark.parametrize("contender", ["fastreg", "numpy.linalg.lstsq"])
def test_small_solver(race, contender):
    X, y = problem(100, 5)
    with_ones = np.c_[X, np.ones(100)]
    work, loss = "`solvers.ols`, 100 × 5", squares(X, y)
    if contender == "fastreg":
        run, unpack = lambda: solvers.ols(X, y), lambda fit: fitted(fit.coef, fit.intercept)
    else:
        run, unpack = lambda: np.linalg.lstsq(with_ones, y), lambda b: fitted(b[0][:-1], b[0][-1])
    race(work, contender, run, lambda result: loss(unpack(result)), target=4)


@pytest.mark.parametrize("contender", ["fastreg", "reference", "scikit-learn"])
def test_ridge_leave_one_out(race, contender):
    X, y = problem(200_000, 50)
    alphas = np.geomspace(1e-2, 1e4, 40)
    if contender == "reference":
        run, loss = lambda: reference.leave_one_out_errors(X, y, alphas), np.min
    else:
        model = estimator(contender, "RidgeCV")(alphas)
        run, loss = lambda: model.fit(X, y), lambda fit: -fit.best_score_
    race("Ridge leave-one-out, 200,000 × 50, 40 alphas", contender, run, loss, target=10)
