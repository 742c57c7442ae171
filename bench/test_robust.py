from functools import lru_cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bench.peers import estimator
from fastreg import solvers
from tests.reference import robust as reference

CONTENDERS = ["fastreg", "reference", "scikit-learn"]


@lru_cache(maxsize=1)
def problem(n, p, share):
    rng = np.random.default_rng(n + p)
    X = rng.normal(size=(n, p))
    y = X @ rng.normal(size=p) + 3 + 0.2 * rng.normal(size=n)
    return X, y + rng.normal(10, 10, n) * (rng.random(n) < share)


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize(("n", "p"), [(100, 5), (1_000_000, 3), (200_000, 20)])
def test_huber(race, contender, n, p):
    X, y = problem(n, p, 0.1)

    def run():
        if contender == "reference":
            return reference.huber(X, y, iterations=15)
        fit = estimator(contender, "HuberRegressor")().fit(X, y)
        return fit.intercept_, fit.coef_, fit.scale_

    work, target = f"Huber, {n:,} × {p}", 10 if n == 100 else 5
    race(work, contender, run, lambda fit: reference.huber_objective(X, y, *fit), target=target)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn"])
@pytest.mark.parametrize(("n", "p"), [(100, 2), (1_000_000, 2), (200_000, 10)])
def test_ransac(race, contender, n, p):
    X, y = problem(n, p, 0.2)
    model = estimator(contender, "RANSACRegressor")(random_state=0)
    work, outliers = f"RANSAC, {n:,} × {p}", lambda fit: n - fit.inlier_mask_.sum()
    race(work, contender, lambda: model.fit(X, y), outliers, target=10)


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize(("n", "p"), [(140, 1), (5_000, 4)])
def test_theil_sen(race, contender, n, p):
    """The loss is the mean distance to the fits of 200,000 further subsets, or of all.

    Each contender draws its own 10,000, whose luck shows from the fourth digit on.
    """
    X, y = problem(n, p, 0.05)
    rng = np.random.default_rng(0)
    subsets = np.column_stack(np.triu_indices(n, 1)) if p == 1 else rng.choice(n, (200_000, p + 1))
    subsets = subsets[(np.diff(np.sort(subsets)) > 0).all(axis=1)]
    fits = np.linalg.solve(np.c_[np.ones(n), X][subsets], y[subsets, None])[..., 0]

    def run():
        if contender == "reference":
            b = reference.theil_sen(X, y, subsets[:10_000], iterations=20)
            return SimpleNamespace(intercept_=b[0], coef_=b[1:])
        return estimator(contender, "TheilSenRegressor")(random_state=0).fit(X, y)

    def loss(fit):
        distance = np.linalg.norm(fits - np.r_[fit.intercept_, fit.coef_], axis=1).mean()
        return distance if p == 1 else float(f"{distance:.3g}")

    race(f"Theil-Sen, {n:,} × {p}", contender, run, loss, target=20)


@pytest.mark.parametrize("contender", ["fastreg", "SciPy"])
@pytest.mark.parametrize("n", [2_000, 6_000])
def test_theil_sen_line(race, contender, n):
    X, y = problem(n, 1, 0.1)
    x = X[:, 0]
    exact = np.median(reference.pairwise_slopes(x, y))

    def run():
        return solvers.theil_sen_line(x, y) if contender == "fastreg" else stats.theilslopes(y, x)

    work = f"Theil-Sen line, {n:,} points"
    race(work, contender, run, lambda fit: abs(fit.slope - exact), target=50)
