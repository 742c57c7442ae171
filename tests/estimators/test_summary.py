import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg


@pytest.fixture
def X(rng):
    return rng.normal(size=(120, 3))


@pytest.mark.parametrize("estimator", [fastreg.LinearRegression(), fastreg.Ridge(alpha=0)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist, pd.DataFrame])
def test_least_squares_has_the_table_of_lm(rng, X, estimator, form):
    y, weights = X @ [1, 0, 2] + rng.normal(size=120), rng.uniform(size=120)
    summary = estimator.fit(form(X), y, weights).summary(form(X), y, weights)
    assert str(summary) == str(fastreg.lm(X, y, weights).summary())


def test_names_and_a_missing_intercept_carry_over(rng, X):
    table, y = pd.DataFrame(X, columns=["a b", "y", "c"]), rng.normal(size=120)
    estimator = fastreg.LinearRegression(fit_intercept=False).fit(table, y)
    summary = estimator.summary(table, y)
    assert summary.names == ["`a b`", "y", "c"]
    assert_allclose(summary.coef, estimator.coef_)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (fastreg.PoissonRegressor(alpha=0), {"family": "poisson"}),
        (fastreg.GammaRegressor(alpha=0), {"family": "gamma", "link": "log"}),
        (fastreg.TweedieRegressor(alpha=0, power=1), {"family": "quasipoisson"}),
        (fastreg.TweedieRegressor(alpha=0, power=1.5), {"family": "tweedie", "power": 1.5}),
    ],
)
def test_deviance_regressors_have_the_table_of_glm(rng, X, estimator, options):
    y, offset = 1 + rng.poisson(np.exp(X[:, 0])), rng.uniform(size=120)
    summary = estimator.fit(X, y, offset=offset).summary(X, y, offset=offset)
    assert_allclose(summary.se, fastreg.glm(X, y, offset=offset, **options).se)


def test_logistic_regression_keeps_its_order_of_classes(rng, X):
    y = np.where(X[:, 0] + rng.logistic(size=120) > 0, "a", "B")  # R sorts these the other way
    estimator = fastreg.LogisticRegression(C=np.inf).fit(X, y)
    summary = estimator.summary(X, y)
    assert_allclose(summary.coef[1:], estimator.coef_[0])
    assert "probability that y is 'a'" in str(summary)
    y = rng.integers(0, 3, 120)
    assert_allclose(estimator.fit(X, y).summary(X, y).se, fastreg.multinom(X, y).se)


@pytest.mark.parametrize(
    ("estimator", "remedy"),
    [
        (fastreg.Ridge(), "alpha=0"),
        (fastreg.PoissonRegressor(), "alpha=0"),
        (fastreg.LinearRegression(positive=True), "positive=False"),
        (fastreg.LogisticRegression(), "C=numpy.inf"),
        (fastreg.LogisticRegression(C=np.inf, class_weight="balanced"), "class_weight=None"),
    ],
)
def test_a_penalised_fit_has_no_summary(rng, X, estimator, remedy):
    y = rng.integers(0, 2, 120)
    with pytest.raises(ValueError, match=remedy):
        estimator.fit(X, y).summary(X, y)


def test_other_data_is_refused(rng, X):
    y, estimator = rng.normal(size=120), fastreg.LinearRegression()
    with pytest.raises(fastreg.exceptions.NotFittedError):
        estimator.summary(X, y)
    with pytest.raises(ValueError, match="not the fit to this X and y"):
        estimator.fit(X[:100], y[:100]).summary(X, y)
    with pytest.raises(ValueError, match="one target"):
        estimator.fit(X, X).summary(X, X)
