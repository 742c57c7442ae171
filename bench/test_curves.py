from functools import lru_cache

import numpy as np
import pytest
from scipy import sparse

import fastreg
from tests.reference import curves as reference


def estimator(contender, module, name):
    return getattr(fastreg if contender == "fastreg" else pytest.importorskip(module), name)


@lru_cache(maxsize=1)
def problem(n, p):
    rng = np.random.default_rng(n + p)
    X = rng.normal(size=(n, p))
    return X, np.sin(3 * X[:, 0]) + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize("contender", ["fastreg", "R locpoly"])
@pytest.mark.parametrize(
    ("n", "points"), [(20_000, 401), (20_000, 20_000), (100_000, 401), (1_000_000, 401)]
)
def test_gaussian_smoother(race, request, contender, n, points):
    X, y = problem(n, 1)
    grid, some = np.linspace(X.min(), X.max(), points)[:, None], slice(50, -50, points // 4)
    exact = reference.kernel_regression(X, y, grid[some], 0.1)
    work = f"Local linear Gaussian smoother, {n:,} rows, at {points:,} points"
    if contender == "fastreg":
        model = fastreg.KernelRegression(0.1)
        run, fits = lambda: model.fit(X, y).predict(grid), lambda values: values
    else:
        r = request.getfixturevalue("r")
        r.put("x", X[:, 0])
        r.put("y", y)
        call = f"fit <- KernSmooth::locpoly(x, y, degree = 1, bandwidth = 0.1, gridsize = {points})"
        run, fits = lambda: r.run(call), lambda _: r.get("fit$y")
    race(work, contender, run, lambda result: np.abs(fits(result)[some] - exact).max(), target=2)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn"])
@pytest.mark.parametrize(
    ("kernel", "n", "p"),
    [("rbf", 4000, 10), ("rbf", 2000, 300), ("laplacian", 2000, 30), ("poly", 2000, 30)],
)
def test_kernel_ridge(race, contender, kernel, n, p):
    X, y = problem(n, p)
    model = estimator(contender, "sklearn.kernel_ridge", "KernelRidge")(kernel=kernel)

    def objective(fit):
        fitted = fit.predict(X)
        return np.sum((y - fitted) ** 2) + np.sum(fit.dual_coef_ * fitted)

    race(f"Kernel ridge, {kernel}, {n:,} × {p}", contender, lambda: model.fit(X, y), objective, 2)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn"])
@pytest.mark.parametrize(
    ("n", "p", "degree", "layout"),
    [(500_000, 1, 10, "C"), (50_000, 10, 3, "C"), (50_000, 10, 3, "F"), (20_000, 1000, 2, "CSR")],
)
def test_polynomial_features(race, contender, n, p, degree, layout):
    X = sparse.random_array((n, p), density=0.02, rng=0).tocsr() if layout == "CSR" else None
    X = problem(n, p)[0] if X is None else X
    model = estimator(contender, "sklearn.preprocessing", "PolynomialFeatures")
    model = model(degree, order="F" if layout == "F" else "C")
    exact = ((X[:, [-1]].toarray() if layout == "CSR" else X[:, [-1]]) ** degree).ravel()

    def wrong_values(out):
        last = out[:, [-1]].toarray() if layout == "CSR" else out[:, -1]
        return np.sum(~np.isclose(last.ravel(), exact, rtol=1e-14, atol=0))

    work = f"Polynomial features of degree {degree}, {n:,} × {p}, {layout}"
    race(work, contender, lambda: model.fit_transform(X), wrong_values, target=1)
