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


@having("weights")
def test_rows_without_weight_may_hold_wild_values(model, problem):
    X, y = problem
    wild, weights = np.r_[X, 1e9 * X[:5]], np.arange(N + 5) < N
    found = predictions(model, wild, np.r_[y, y[:5]], X, sample_weight=weights)
    assert_same(found, predictions(model, X, y))


@having("offsets")
def test_constant_columns_change_nothing(model, problem):
    X, y = problem
    by_width = {"gamma": 0.2, "min_samples": 10, "bandwidth": 2.0}  # defaults count the columns
    model = clone(model).set_params(**{k: v for k, v in by_width.items() if hasattr(model, k)})
    assert_same(
        predictions(model, np.c_[X, np.zeros(N), np.full(N, 0.1)], y), predictions(model, X, y)
    )


@having()
@pytest.mark.parametrize("fault", ["NaN", "infinity", "masked"])
def test_missing_values_are_refused(model, fault):
    X, y = np.random.default_rng(0).normal(size=(N, P)), 1.0 + np.arange(N) % 2

    def spoil(values):
        spoilt = np.ma.array(values, copy=True) if fault == "masked" else values.copy()
        spoilt[7] = {"NaN": np.nan, "infinity": np.inf, "masked": np.ma.masked}[fault]
        return spoilt

    word = "infinity" if fault == "infinity" else "NaN"
    with pytest.raises(ValueError, match=f"y contains {word}"):
        clone(model).fit(X, spoil(y))
    for call in (clone(model).fit, clone(model).fit(X, y).score):
        with pytest.raises(ValueError, match=f"X contains {word} at row 7, column 0"):
            call(spoil(X), y)


@pytest.mark.parametrize("model", [fr.RidgeCV(), fr.LogisticRegression(), fr.Lasso()], ids=repr)
def test_the_ends_of_the_floating_point_range(model):
    X = np.random.default_rng(0).normal(size=(N, P))
    y = np.digitize(X[:, 0], [-1, 1])
    assert_same(predictions(model, 1e-170 * X, y), predictions(model, 0 * X, y))
    with pytest.raises(ValueError, match="squares overflow"):
        clone(model).fit(1e200 * X, y)
