"""Data as people hold it, and bad input."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastreg import LinearRegression, Ridge, RidgeCV, solvers

COUNTS = np.random.default_rng(0).integers(0, 9, (40, 3))
Y = np.random.default_rng(1).normal(size=40)


def read_only(X):
    X = X.astype(float)
    X.flags.writeable = False
    return X


def unaligned(X):
    memory = np.zeros(8 * X.size + 1, np.uint8)[1:].view(float).reshape(X.shape)
    memory[:] = X
    return memory


def with_duplicate_entries(X):
    half = sparse.csr_array(X / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return sparse.csr_array(parts, shape=X.shape)


def columns(X):
    return {"a b": X[:, 0], "class": X[:, 1].astype("float32"), "": X[:, 2].astype("uint8")}


TYPES = ["i1", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", ">f8", "g", "O"]
FORMS = {
    **{t: lambda X, t=t: X.astype(t) for t in TYPES},
    "list": np.ndarray.tolist,
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.masked_array,
    "coo": sparse.coo_array,
    "lil": sparse.lil_matrix,
    "dok": sparse.dok_array,
    "duplicates": with_duplicate_entries,
    "dict": columns,
    "pandas": lambda X: pd.DataFrame(columns(X)),
    "nullable": lambda X: pd.DataFrame(X).convert_dtypes(),
    "pandas sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "polars": lambda X: pl.DataFrame(columns(X)),
    "arrow": lambda X: pa.table(columns(X)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_fit(form):
    clean = LinearRegression().fit(COUNTS.astype(float), Y)
    X = FORMS[form](COUNTS)
    fit = LinearRegression().fit(X, list(Y))
    assert_allclose(fit.coef_, clean.coef_, rtol=1e-14)
    assert_allclose(fit.predict(X), clean.predict(COUNTS), atol=1e-14)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tall_tables_of_mixed_types(rng, table):
    parts = {"x": rng.normal(size=30_000), "flag": rng.random(30_000) < 0.3, "k": np.arange(30_000)}
    X, y = np.column_stack(list(parts.values())), rng.normal(size=30_000)
    assert_allclose(solvers.ols(table(parts), y).coef, solvers.ols(X, y).coef, rtol=1e-13)


@pytest.mark.parametrize("form", [np.array, with_duplicate_entries])
def test_input_is_left_unchanged(form):
    X, y, w = form(1.0 * COUNTS), Y.copy(), np.abs(Y)
    arrays = [X if form is np.array else X.data, y, w]
    before = [array.copy() for array in arrays]
    for model in (LinearRegression(), Ridge(copy_X=False, positive=True), RidgeCV()):
        model.fit(X, y, w)
    for array, original in zip(arrays, before, strict=True):
        assert_array_equal(array, original)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(standardize=True), RidgeCV(cv=3)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(30, 4), (40_000, 4), (20, 200)])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_says_where_values_are_not_finite(rng, value, word, shape, store, model):
    X, y = rng.normal(size=shape) * (rng.random(shape) < 0.4), rng.normal(size=shape[0])
    bad_X, bad_y, w = X.copy(), y.copy(), np.ones(len(y))
    bad_X[17, 2] = bad_y[11] = value
    w[[11, 17]] = 0
    for weights in (None, w):
        with pytest.raises(ValueError, match=f"X contains {word} at row 17, column 2"):
            model.fit(store(bad_X), y, weights)
        with pytest.raises(ValueError, match=f"y contains {word} at row 11"):
            model.fit(store(X), bad_y, weights)
    with pytest.raises(ValueError, match=f"X contains {word} at row 17, column 2"):
        model.fit(X, y).predict(store(bad_X))


THREE = [[1.0], [2.0], [4.0]]
DAYS = np.arange(3).astype("datetime64[D]").astype("datetime64[ms]")


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (THREE, [1, 2], None, "X has 3 rows, and y has 2"),
        (THREE, None, None, "requires y"),
        (THREE, np.ones((3, 1, 1)), None, "y should be a 1d array"),
        (THREE, ["a", "b", "c"], None, "y holds text: 'a' at row 0"),
        (THREE, [1, 2, 3], [1, 2], "sample_weight has 2"),
        (THREE, [1, 2, 3], [1, -2, 1], "sample_weight: it is -2 at row 1"),
        (THREE, [1, 2, 3], [0, 0, 0], "Every weight in sample_weight is zero"),
        (THREE, [1, 2, 3], [1, 1, np.nan], "sample_weight contains NaN at row 2"),
        (np.empty((0, 2)), [], None, "X has no rows"),
        (np.empty((3, 0)), [1, 2, 3], None, "X has no columns"),
        ([1, 2, 3], [1, 2, 3], None, "Reshape your data"),
        ([[1], [2, 3], [4]], [1, 2, 3], None, "X is not rectangular"),
        ([[1, 2], [2, "3,5"], [4, 1]], [1, 2, 3], None, "text: '3,5' at row 1, column 1"),
        (np.array(THREE) * 1j, [1, 2, 3], None, "X holds complex numbers"),
        (np.ma.masked_equal(THREE, 2), [1, 2, 3], None, "NaN at row 1, column 0"),
        (pd.DataFrame({"a": [1, 2, 3], "t": list("xyz")}), [1, 2, 3], None, "'t' holds text"),
        (pd.DataFrame({"a": [1, 2, 3], "t": DAYS}), [1, 2, 3], None, "'t' holds dates"),
        (pl.DataFrame({"a": [1, 2, 3], "t": DAYS}), [1, 2, 3], None, "'t' holds dates"),
        (pd.DataFrame({"k": [1, None, 3]}, dtype="Int64"), [1, 2, 3], None, "row 1, column 'k'"),
        (pl.DataFrame({"k": [True, None, False]}), [1, 2, 3], None, "row 1, column 'k'"),
        ({"a": [1, 2, 3], "b": [1, 2]}, [1, 2, 3], None, "column 'b' has shape"),
        (np.broadcast_to(1.0, (2**31, 1)), [1], None, "32-bit range"),
        (np.broadcast_to(np.int16(1), (1, 2**31)), [1], None, "32-bit range"),
    ],
)
def test_bad_data(X, y, weights, message):
    with pytest.raises(ValueError, match=message):
        solvers.ols(X, y, sample_weight=weights)


def test_a_problem_beyond_memory_is_refused_at_once():
    with pytest.raises(MemoryError, match="1,000,000 columns would take"):
        solvers.ols(np.broadcast_to(1.0, (10**6, 10**6)), np.zeros(10**6))
    with pytest.raises(MemoryError, match="1,000,000 rows would take"):
        solvers.ols(np.broadcast_to(1.0, (10**6, 10**7)), np.zeros(10**6))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(-1), "alpha must be a finite number of at least 0, but it is -1"),
        (Ridge(np.nan), "alpha must be"),
        (Ridge("1"), "alpha must be"),
        (Ridge([1, 2]), "alpha has 2 values. It needs 1"),
        (Ridge(solver="newton"), "solver must be one of"),
        (Ridge(penalty_factor=[1, 1, -1]), r"penalty_factor\[2\] must be"),
        (LinearRegression(fit_intercept="no"), "fit_intercept must be True or False"),
        (RidgeCV([]), "alphas must be"),
        (RidgeCV([0, 1]), "alphas of zero"),
        (RidgeCV(cv=1), "cv must be an integer of at least 2"),
        (RidgeCV(cv=41), "only n_samples=40 rows"),
        (RidgeCV(cv="loo"), "cv must be a number of folds"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(COUNTS, Y)
