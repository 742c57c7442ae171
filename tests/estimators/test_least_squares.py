import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hilbert

from fastreg import LinearRegression, Ridge, RidgeCV, ridge_path
from tests.estimator_checks import assert_conforms
from tests.reference.least_squares import precise_ridge


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), LinearRegression(positive=True), Ridge(), RidgeCV(), RidgeCV(cv=3)],
    ids=repr,
)
def test_conforms_to_scikit_learn(model):
    assert_conforms(model)


def test_textbook_examples():
    assert_allclose(
        LinearRegression().fit([[0, 0], [1, 2], [2, 2]], [0, 1, 2]).coef_, [1, 0], atol=1e-15
    )
    X, y = [[0, 0], [0, 0], [1, 1]], [0, 0.1, 1]
    ridge = Ridge(alpha=0.5).fit(X, y)
    assert_allclose([*ridge.coef_, ridge.intercept_], [0.34545455, 0.34545455, 0.13636364])
    assert RidgeCV(alphas=[0.1, 1, 10]).fit(X, y).alpha_ == 0.1


def test_hilbert_path():
    X, y, alphas = hilbert(10), np.ones(10), np.logspace(-10, -2, 200)
    model, path = Ridge(fit_intercept=False), ridge_path(X, y, alphas, fit_intercept=False)
    for alpha, on_path in zip(alphas, path.coefs.T, strict=True):
        expected, _ = precise_ridge(X, y, alpha, fit_intercept=False)
        assert_allclose(model.set_params(alpha=alpha).fit(X, y).coef_, expected, rtol=1e-13)
        assert_allclose(on_path, expected, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("shape", [(30, 4), (6, 9), (20, 300)])
def test_singular_values_are_those_of_centred_x(rng, shape):
    X = rng.normal(5, 1, shape)
    fit = LinearRegression().fit(X, rng.normal(size=len(X)))
    assert fit.rank_ == min(shape[0] - 1, shape[1])
    assert_allclose(fit.singular_, np.linalg.svdvals(X - X.mean(axis=0)), atol=1e-10)


def test_shapes_follow_scikit_learn(rng):
    from sklearn import linear_model

    X = rng.normal(size=(20, 3))
    for name in ("LinearRegression", "Ridge", "RidgeCV"):
        for y in (X[:, 0] ** 2, X[:, :1] ** 2, X[:, :2] ** 2):
            ours, theirs = globals()[name]().fit(X, y), getattr(linear_model, name)().fit(X, y)
            assert_allclose(ours.coef_, theirs.coef_, strict=True)
            assert_allclose(ours.intercept_, theirs.intercept_, strict=True)
            assert_allclose(ours.predict(X), theirs.predict(X), strict=True)
            assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
