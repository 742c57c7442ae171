import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg.datasets import mtcars


def by_normal_equations(X, y, weights, lam):
    """The coefficients, the hat matrix and the covariance at unit variance."""
    centred = X - np.average(X, axis=0, weights=weights)
    solver = np.linalg.solve(X.T * weights @ X + lam * np.diag(weights @ centred**2), X.T * weights)
    return solver @ y, X @ solver, solver / weights @ solver.T


@pytest.mark.parametrize("formula", ["mpg ~ wt + hp + factor(cyl)", "mpg ~ .^2"])
def test_agrees_with_the_normal_equations(rng, formula):
    cars = {name: values for name, values in mtcars().items() if values.dtype.kind in "fi"}
    weights, X = rng.uniform(1, 3, 32), fastreg.lm(formula, cars).model_matrix()
    coef, hat, covariance = by_normal_equations(X, cars["mpg"], weights, 0.3)
    fit = fastreg.ridge(formula, cars, 0.3, weights)
    assert_allclose(fit.coef, coef, 1e-7)
    assert_allclose(fit.leverage, np.diag(hat), 1e-7)
    assert fit.df_resid == pytest.approx(32 - np.trace(2 * hat - hat @ hat))
    assert_allclose(fit.se, fit.sigma * np.sqrt(np.diag(covariance)), 1e-7)


def test_no_penalty_is_least_squares():
    ours, linear = (
        fastreg.ridge("mpg ~ wt * hp", mtcars(), 0),
        fastreg.lm("mpg ~ wt * hp", mtcars()),
    )
    for name in "coef", "pvalues", "aic", "r2", "cooks_distance":
        assert_allclose(getattr(ours, name), getattr(linear, name), 1e-9)
    assert_allclose(ours.vcov("HC3"), linear.vcov("HC3"), 1e-8)


@pytest.mark.parametrize("p", [8, 60])
def test_gcv_chooses_the_least_score(rng, p):
    X = rng.normal(size=(40, p))
    y = X[:, :4].sum(axis=1) + 2 * rng.normal(size=40)
    fit = fastreg.ridge(X, y, "gcv")
    others = [*np.geomspace(1e-3, 1e3, 13), fit.lam * 1.01]
    assert all(fit.gcv <= fastreg.ridge(X, y, lam).gcv for lam in others)


def test_a_penalised_fit_has_no_tests_of_terms():
    with pytest.raises(TypeError, match="penalised"):
        fastreg.anova(fastreg.ridge("mpg ~ wt", mtcars(), 1))
    with pytest.raises(ValueError, match="lam must be"):
        fastreg.ridge("mpg ~ wt", mtcars(), -1)
