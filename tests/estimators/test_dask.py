"""Fits on Dask partitions give the in-memory answers. These use Dask's own single thread."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastreg
from fastreg import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)
from fastreg.exceptions import ConvergenceWarning, NotFittedError, SeparationWarning

N = 400
CHUNKS = (1, 0, 150, 2, 247, 0)
SQUARES = [LinearRegression(), Ridge(2.0, standardize=True), Lasso(0.05), ElasticNet(0.05)]
DEVIANCES = [
    PoissonRegressor(alpha=0),
    PoissonRegressor(alpha=0.05, l1_ratio=0.7, standardize=True),
    GammaRegressor(alpha=0.01, fit_intercept=False),
    TweedieRegressor(power=1.5, alpha=0.01, penalty_factor=[0, 1, 2, 1]),
    TweedieRegressor(power=0, alpha=0),
]
CLASSIFIERS = [
    LogisticRegression(C=np.inf),
    LogisticRegression(class_weight="balanced", standardize=True),
    LogisticRegression(C=0.1, l1_ratio=1),
]


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="sync"):
        yield


def cut(values, chunks=CHUNKS):
    return None if values is None else da.from_array(values, (chunks, *values.shape[1:]))


def problem(rng, model, n_classes=2):
    X = rng.normal(size=(N, 4))
    eta = X @ [0.5, -0.3, 0.1, 0]
    if isinstance(model, LogisticRegression):
        codes = np.digitize(eta + rng.logistic(size=N), np.linspace(-2, 2, n_classes + 1)[1:-1])
        order = np.argsort(codes)  # so that no partition has every class
        return X[order], np.array(["no", "yes", "maybe"])[codes[order]]
    return X, rng.gamma(3, np.exp(eta) / 3)


def assert_same_fit(found, expected, rtol=1e-7):
    assert_allclose(found.coef_, expected.coef_, rtol=rtol, strict=True)
    assert_allclose(found.intercept_, expected.intercept_, rtol=rtol, strict=True)
    assert vars(found).keys() >= {name for name in vars(expected) if name.endswith("_")}


def assert_agrees(model, X, y, rtol=1e-7, **values):
    found = clone(model).fit(cut(X), cut(y), **{name: cut(v) for name, v in values.items()})
    assert_same_fit(found, clone(model).fit(X, y, **values), rtol)
    return found


@pytest.mark.parametrize("model", SQUARES + DEVIANCES + CLASSIFIERS, ids=repr)
def test_uneven_and_empty_partitions(rng, model):
    X, y = problem(rng, model)
    assert_agrees(model, X, y)
    values = {"sample_weight": rng.random(N) * (np.arange(N) % 151 > 1)}  # none in two partitions
    offset = {} if model in SQUARES else {"offset": rng.random(N)}
    fit = assert_agrees(model, X, y, **values, **offset)
    lazy = {name: cut(v) for name, v in (values | offset).items()}
    assert fit.score(cut(X), cut(y), **lazy) == pytest.approx(fit.score(X, y, **values, **offset))


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_multinomial(rng, model):
    X, y = problem(rng, model, 3)
    assert assert_agrees(model, X, y).classes_.tolist() == ["maybe", "no", "yes"]


@pytest.mark.parametrize(
    ("model", "n_classes"), [(DEVIANCES[0], 0), (DEVIANCES[1], 0), (CLASSIFIERS[1], 3)], ids=repr
)
@pytest.mark.parametrize("largest", ["typical", "contrary", "narrow", "one response"])
def test_the_largest_partition_gives_a_start_and_no_more(rng, model, n_classes, largest):
    X = rng.normal(size=(6000, 2))
    eta = X @ [1.0, -0.5]
    y = np.digitize(eta + rng.logistic(size=6000), [-1, 1]) if n_classes else rng.poisson(3**eta)
    X[:2000] *= {"contrary": -0.01, "narrow": [1e-9, 0]}.get(largest, 1)
    y[:2000] *= largest != "one response"
    passes = []

    def counted(*arguments, **options):
        passes.append(1)
        return dask.get(*arguments, **options)

    with dask.config.set(scheduler=counted):
        fit = clone(model).fit(*(cut(v, (2000, 1000, 0, 1500, 1500)) for v in (X, y)))
    assert_same_fit(fit, clone(model).fit(X, y))
    assert largest != "typical" or len(passes) <= 7


def test_a_class_without_weight(rng):
    X, y = problem(rng, LogisticRegression(), 3)
    assert_agrees(LogisticRegression(), X, y, sample_weight=1.0 * (y != "yes"))


@pytest.mark.parametrize("model", [*SQUARES[:2], DEVIANCES[0], CLASSIFIERS[0]], ids=repr)
@pytest.mark.parametrize("kind", ["units", "aliased", "powers"])
def test_ill_conditioned_columns(rng, model, kind):
    Z, y = problem(rng, model)
    t, group = rng.random(N), rng.integers(2, size=N)
    X = {
        "units": np.c_[1.7e9 + 1e3 * t, 1e7 * Z[:, 0], 1e-7 * Z[:, 1]],
        "aliased": np.c_[group, 1 - group, Z, Z[:, 0] - 2 * Z[:, 1]],
        "powers": np.vander(1 + t, 9)[:, :-1],
    }[kind]
    assert_agrees(model, X, y, 1e-5 if kind == "powers" else 1e-7)


def test_separation_names_the_column_and_a_wild_value_is_none(rng):
    model = LogisticRegression(C=np.inf)
    X, y = problem(rng, model)
    table = pd.DataFrame(X, columns=list("abcd")).assign(rare=np.arange(N) >= N - 5)
    with pytest.warns(SeparationWarning, match="by column 'rare'\\."):
        fit = clone(model).fit(dd.from_pandas(table, 3), y)
    assert_allclose(fit.coef_[0, :4], clone(model).fit(X[:-5], y[:-5]).coef_[0], rtol=1e-4)
    X[-1, 0] = 1e12
    assert_agrees(model, X, y)


def test_links_with_bounds_and_running_out_of_iterations(rng):
    X = rng.random((N, 2))
    y = rng.poisson(np.maximum(6 * X[:, 0] - 2, 0)).astype(float)
    model = TweedieRegressor(power=1, link="identity", alpha=0)
    with pytest.warns(UserWarning, match="edge of their range") as caught:
        assert_agrees(model, X, y, 1e-5)
    assert len(caught) == 2
    assert_agrees(model.set_params(fit_intercept=False), X + 1, rng.poisson(X @ [2, 3] + 5))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        PoissonRegressor(alpha=0, max_iter=1).fit(cut(X), cut(y))


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=repr)
def test_ways_of_holding_the_rows(rng, model):
    X, y = problem(rng, model)
    weights, kept = rng.random(N), (np.arange(N) > 120) & (X[:, 0] < 1)
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y, w=weights, kept=kept)
    frame = dd.from_pandas(table, 4)
    frame = frame[frame.kept]  # of unknown lengths, and the first is empty
    X, y, weights, columns = X[kept], y[kept], weights[kept], frame[list("abcd")]
    expected = clone(model).fit(X, y, weights)
    for given in [
        (columns, frame.y, frame.w),
        (columns.values, y.tolist(), da.from_array(weights, 70)),
        (columns, frame.y.repartition(npartitions=2), table.w[kept]),
        (da.from_array(X, (10, 3)), frame.y, weights),
        (da.from_array(X, 100).map_blocks(sparse.csr_array), da.from_array(y, 33), weights),
    ]:
        fit = clone(model).fit(*given)
        assert_same_fit(fit, expected)
        assert list(getattr(fit, "feature_names_in_", "")) == list("abcd" * (given[0] is columns))
    assert_same_fit(clone(model).fit(columns, frame.y, 2.0), clone(model).fit(X, y, 2.0))


def test_several_targets_partial_fit_and_warm_starts(rng):
    X, Y = rng.normal(size=(N, 3)).astype(np.float32), rng.normal(size=(N, 2))
    fit = assert_agrees(Lasso(0.01), X, Y).partial_fit(cut(X), cut(2 * Y)).partial_fit(X, Y)
    assert_same_fit(fit, Lasso(0.01).fit(np.r_[X, X, X], np.r_[Y, 2 * Y, Y]))
    assert fit.score(cut(X), cut(Y)) == pytest.approx(fit.score(X, Y))
    assert_allclose(fit.predict(cut(X)).compute(), fit.predict(X), strict=True)
    fit = assert_agrees(LogisticRegression(warm_start=True), X, Y[:, 0] > X[:, 0])
    assert fit.fit(cut(X), cut(Y[:, 0] > X[:, 0])).n_iter_ == 1


def refuse_to_compute(*arguments, **options):
    raise AssertionError("computed")


@pytest.mark.parametrize(
    ("model", "method"),
    [(Ridge(), "predict"), (PoissonRegressor(), "predict")]
    + [
        (LogisticRegression(), method)
        for method in ("predict", "predict_proba", "predict_log_proba", "decision_function")
    ],
    ids=repr,
)
def test_predictions_are_lazy(rng, model, method):
    X, y = problem(rng, model)
    table = pd.DataFrame(X, columns=list("abcd"))
    frame, fit = dd.from_pandas(table, 3), clone(model).fit(table, y)
    expected = getattr(fit, method)(table[100:])
    with dask.config.set(scheduler=refuse_to_compute):
        of_frame = getattr(fit, method)(frame.loc[100:])
        with pytest.raises(ValueError, match="same order"):
            getattr(fit, method)(frame[list("bacd")])
        of_array = getattr(fit.fit(X, y), method)(cut(X))
    fit.fit(-X, y)
    assert of_array.shape == (N, *expected.shape[1:])
    assert of_array.dtype == expected.dtype
    for found in (of_frame.compute(), of_array.compute()[100:]):
        (assert_allclose if found.dtype == float else assert_array_equal)(found, expected)


def test_predictions_take_the_offset(rng):
    X, y = problem(rng, None)
    fit = PoissonRegressor().fit(cut(X), cut(y), offset=cut(X[:, 0]))
    assert_allclose(fit.predict(cut(X), offset=X[:, 0]).compute(), fit.predict(X, X[:, 0]))
    with pytest.raises(ValueError, match="fitted with an offset"):
        fit.predict(cut(X))


@pytest.mark.parametrize("model", [Ridge(), PoissonRegressor(), LogisticRegression()], ids=repr)
def test_bad_input_is_named_and_leaves_the_model_unfitted(rng, model):
    X, y = rng.normal(size=(N, 2)), 1.0 * (rng.random(N) < 0.5)
    hole = np.where(np.arange(N) == 160, np.nan, 1)
    table = pd.DataFrame({"a": X[:, 0] * hole, "b": X[:, 1], "y": y})
    frame, backwards = dd.from_pandas(table, 2), table.set_axis(np.arange(N)[::-1])
    for given, message in [
        ((frame[["a", "b"]], frame.y), "partition 0: X contains NaN at row 160, column 'a'"),
        ((cut(X), cut(y * hole)), "partition 4: y contains NaN"),
        ((cut(X), cut(y), cut(y - 1)), "Negative values in sample_weight"),
        ((cut(X), cut(y), cut(0 * y)), "non-zero weight"),
        ((cut(X), y[1:]), "X has 400 rows, and y has 399"),
        ((cut(X), None), "requires y"),
        ((cut(y), cut(y)), "2D array"),
        ((frame.b, frame.y), "2D array"),
        ((cut(X)[:0], y[:0]), "no rows"),
        ((frame[["b"]], frame.y[frame.b > 0]), "Partition 0 has 200 rows of X"),
        ((dd.from_pandas(backwards, 2)[["b"]], backwards.y), "different indexes"),
        ((frame[["b"]].assign(c="text"), frame.y), "column 'c' holds text"),
    ]:
        with pytest.raises(ValueError, match=message.replace("artition 0", r"artition \d")):
            model.fit(*given)
    with pytest.raises(NotFittedError):
        model.predict(cut(X))


def test_responses_are_checked_across_partitions(rng):
    X = cut(rng.normal(size=(N, 2)))
    for model, y, message in [
        (LogisticRegression(), np.ones(N), "only one class"),
        (PoissonRegressor(), np.zeros(N), "no value above 0"),
        (GammaRegressor(), 1.0 * (np.arange(N) != 152), "partition 3.*must be above 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, cut(y))


@pytest.mark.parametrize("frame", [False, True])
def test_other_estimators_refuse_without_computing(rng, frame):
    X, y = rng.normal(size=(N, 2)), np.arange(N) % 2
    lazy = dd.from_dask_array(cut(X)) if frame else cut(X)
    classes = [getattr(fastreg, name) for name in fastreg.__all__ if name[0].isupper()]
    others = set(classes) - {type(model) for model in SQUARES + DEVIANCES + CLASSIFIERS}
    calls = [estimator().fit for estimator in others] + [fastreg.solvers.ols, fastreg.lasso_path]
    assert len(calls) > 10
    with dask.config.set(scheduler=refuse_to_compute):
        for call in calls:
            with pytest.raises(TypeError, match="is a Dask collection"):
                call(lazy, cut(y))
        for model in (Ridge(), LogisticRegression()):
            with pytest.raises(TypeError, match="y is a Dask collection"):
                model.fit(X, cut(y))
