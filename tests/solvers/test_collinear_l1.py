"""L1 fits on columns whose Gram matrix is singular to float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

from fastreg import Lasso, solvers


def powers(rng, degree):
    x = 1 + rng.random(500)
    return np.vander(x, degree + 1)[:, :-1], 1.0 * (rng.random(500) < 0.5 + 0.3 * np.sin(20 * x))


@pytest.mark.parametrize("degree", [6, 8, 9])
def test_a_negligible_penalty_gives_least_squares(rng, degree):
    X, y = powers(rng, degree)
    expected, streamed = solvers.ols(X, y), Lasso(1e-24).partial_fit(X, y)
    fit = solvers.elastic_net(X, y, 1e-24)
    assert_allclose(np.r_[fit.intercept, fit.coef], np.r_[expected.intercept, expected.coef], 1e-5)
    assert_allclose(streamed.coef_, expected.coef, 1e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("degree", [7, 8, 9])
def test_a_negligible_penalty_gives_the_plain_glm(rng, degree, family):
    X, y = powers(rng, degree)
    options = {"sample_weight": rng.integers(0, 3, 500), "offset": rng.normal(0, 0.1, 500)}
    fit = solvers.glm(X, y, family, alpha=1e-24, l1_ratio=1, **options)
    expected = solvers.glm(X, y, family, **options)
    assert fit.deviance == pytest.approx(expected.deviance, rel=1e-7)
    assert_allclose(fit.coef, expected.coef, 1e-3)


def test_bounds_still_hold(rng):
    X, y = powers(rng, 8)
    limit = np.abs(solvers.ols(X, y).coef).max() / 2
    centred = X - X.mean(axis=0), y - y.mean()
    expected = lsq_linear(*centred, (-limit, limit), "bvls", tol=1e-18).x
    assert_allclose(solvers.elastic_net(X, y, 1e-24, bounds=(-limit, limit)).coef, expected, 1e-5)
