"""Properties that hold across the estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastreg as fr

N, P = 120, 4
FOLDS = [(np.arange(N) % 3 != k, np.arange(N) % 3 == k) for k in range(3)]
# Each with the changes to X that leave its predictions as they are.
ESTIMATORS = [
    (fr.LinearRegression(), "units offsets order weights sparse"),
    (fr.LinearRegression(positive=True), "units offsets order weights sparse"),
    (fr.Ridge(5.0), "offsets order weights sparse"),
    (fr.Ridge(5.0, standardize=True), "units offsets order weights sparse"),
    (fr.RidgeCV(standardize=True), "units offsets order sparse"),
    (fr.Lasso(0.05), "offsets order weights sparse"),
    (fr.ElasticNet(0.05, standardize=True), "units offsets order weights sparse"),
    (fr.LassoCV(cv=FOLDS, standardize=True), "units offsets sparse"),
    (fr.ElasticNetCV(cv=FOLDS), "offsets sparse"),
    (fr.LogisticRegression(), "offsets order weights sparse"),
    (fr.LogisticRegression(C=np.inf), "units offsets order weights sparse"),
    (fr.LogisticRegression(l1_ratio=1, standardize=True), "units offsets order weights sparse"),
    (fr.LogisticRegressionCV(cv=FOLDS, standardize=True), "units offsets sparse"),
    (fr.PoissonRegressor(alpha=0), "units offsets order weights sparse"),
    (fr.GammaRegressor(alpha=0.1), "offsets order weights sparse"),
    (fr.TweedieRegressor(power=1.5, standardize=True), "units offsets order weights sparse"),
    (fr.HuberRegressor(alpha=0), "units offsets order weights sparse"),
    (fr.RANSACRegressor(random_state=0), "units offsets sparse"),
    (fr.TheilSenRegressor(random_state=0), ""),
    (fr.KernelRegression(1.0), "offsets order weights"),
    (fr.KernelRegression(), "units offsets"),
    (fr.KernelRidge(kernel="rbf"), "offsets order weights sparse"),
    (fr.KernelRidge(kernel="poly"), "order weights sparse"),
]


def having(*properties):
    chosen = [model for model, has in ESTIMATORS if set(properties) <= set(has.split())]
    return pytest.mark.parametrize("model", chosen, ids=lambda model: type(model).__name__)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def problem(rng, model):
    # Multiples of 2⁻¹⁰, so that offsets and float32 round nothing.
    X = np.round(1024 * rng.normal(size=(N, P))) / 1024 * (rng.random((N, P)) < [1, 1, 0.4, 0.4])
    signal = X @ [0.6, -0.4, 0.3, 0] + 0.5 * rng.normal(size=N)
    classes = np.digitize(signal, [-0.3, 0.5][: rng.integers(1, 3)])
    return X, classes if hasattr(model, "predict_proba") else np.exp(signal)


def predictions(model, X, y, at=None, **options):
    fit = clone(model).fit(X, y, **options)
    return getattr(fit, "predict_proba", fit.predict)(X if at is None else at)


def assert_same(found, expected):
    assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@having("units")
def test_units(model, problem):
    X, y = problem
    assert_same(predictions(model, X * [1e7, 1e-6, 1e3, 1], y), predictions(model, X, y))


@having("offsets")
def test_offsets(model, problem):
    X, y = problem
    assert_same(predictions(model, X + np.array([1.7e9, 0, -1e6, 0]), y), predictions(model, X, y))


@having("order")
def test_row_order(model, problem, rng):
    X, y = problem
    order = rng.permutation(N)
    assert_same(predictions(model, X[order], y[order], X), predictions(model, X, y))


@having("weights")
def test_integer_weights_equal_repeated_rows(model, problem, rng):
    X, y = problem
    counts = rng.integers(0, 4, N)
    rows = np.repeat(np.arange(N), counts)
    assert_same(
        predictions(model, X, y, sample_weight=counts), predictions(model, X[rows], y[rows], X)
    )


@having("sparse")
@pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_equals_dense(model, problem, store):
    X, y = problem
    assert_same(predictions(model, store(X), y), predictions(model, X, y))


@having()
def test_the_form_of_the_data_does_not_matter(model, problem):
    X, y = problem
    expected = predictions(model, X, y)
    for form in (X.tolist(), X.astype("f4"), X.copy("F"), X[::-1].copy()[::-1], pd.DataFrame(X)):
        assert_same(predictions(model, form, y.tolist()), expected)


@having()
def test_input_is_left_unchanged(model, problem):
    X, y = problem
    before = X.copy(), y.copy()
    predictions(model, X, y)
    assert_array_equal(X, before[0])
    assert_array_equal(y, before[1])
