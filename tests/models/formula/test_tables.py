"""Data as people hold it, with a formula and as (X, y)."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastreg.models.formula import model_frame

TEXT = {
    "list": list,
    "objects": lambda v: np.array(v, object),
    "unshared objects": lambda v: np.array([s and "".join(list(s)) for s in v], object),
    "NaN for None": lambda v: [np.nan if s is None else s for s in v],
    "masked": lambda v: np.ma.masked_equal(np.array([s or "" for s in v]), ""),
    "numpy strings": lambda v: np.array(v, np.dtypes.StringDType(na_object=None)),
    "pandas": pd.Series,
    "pandas python strings": lambda v: pd.Series(v, dtype="string[python]"),
    "polars": pl.Series,
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:3], v[3:]], pa.large_string()),
}
NUMBERS = {
    "list": list,
    "decimals": lambda v: [x if x is None else Decimal(x) for x in v],
    "float32": lambda v: np.array(v, np.float32),
    "view": lambda v: np.array(v, ">f8").repeat(2)[::2],
    "pandas": lambda v: pd.Series(v, dtype="Int16"),
    "pandas floats": lambda v: pd.Series(v, dtype="Float32"),
    "pandas sparse": lambda v: pd.Series(v, dtype=float).astype("Sparse[float]"),
    "polars": pl.Series,
    "arrow": pa.array,
}


def coded(text, column):
    frame = model_frame(text, {"y": np.zeros(len(column)), "v": column})
    return frame.matrix().names, frame.matrix().to_dense()[:, 1:].tolist(), frame.n_dropped


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("build", TEXT.values(), ids=TEXT)
def test_text_columns(build, copies):
    column = build([None, "Bb", "aa", "çç", "aa"] * copies)
    rows = [[1, 0], [0, 0], [0, 1], [0, 0]] * copies
    assert coded("y ~ v", column) == (["vBb", "vçç"], rows, copies)


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("build", NUMBERS.values(), ids=NUMBERS)
def test_numeric_columns(build, copies):
    column = build([10, None, 2, -1] * copies)
    assert coded("y ~ v", column) == (["v"], [[10], [2], [-1]] * copies, copies)
    rows = [[0, 1], [1, 0], [0, 0]] * copies
    assert coded("y ~ factor(v)", column) == (["factor(v)2", "factor(v)10"], rows, copies)


@pytest.mark.parametrize("dtype", [str, np.int8, np.uint64, np.float32])
def test_long_arrays_make_the_same_factor_as_lists(rng, dtype):
    column = rng.choice([0, 3, 7, 120], 4000).astype(dtype)[::2]
    names, rows, _ = coded("y ~ factor(v)", column)
    levels = np.unique(column)[1:]
    assert len(names) == 3
    assert_array_equal(rows, column[:, None] == levels)


@pytest.mark.parametrize("build", [list, pl.Series, pa.array, lambda v: pd.array(v, "boolean")])
def test_booleans_with_gaps(build):
    assert coded("y ~ v", build([True, None, False])) == (["vTRUE"], [[1], [0]], 1)


@pytest.mark.parametrize("build", [list, pl.Series, pa.array, lambda v: pd.array(v, "Int64")])
def test_long_identifiers_stay_distinct(build):
    names = coded("y ~ factor(v)", build([2**60, 2**60 + 1, None]))[0]
    assert names == [f"factor(v){2**60 + 1}"]


def test_declared_levels_keep_their_order():
    for column in (
        pl.Series(["a", "z", None], dtype=pl.Enum(["z", "m", "a"])),
        pd.Categorical(["a", "z", None], ["z", "m", "a"]),
    ):
        assert coded("y ~ v", column) == (["va"], [[1], [0]], 1)


def test_times_count_seconds_in_utc():
    times = pd.Series(pd.to_datetime(["1970-01-01 01:00:05", None])).dt.tz_localize("Europe/Paris")
    for column in times, pl.from_pandas(times), pa.array(times), list(times):
        assert coded("y ~ v", column) == (["v"], [[5]], 1)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.zeros((3, 2)), TypeError, "dict of columns, not ndarray"),
        (pl.LazyFrame({"y": [1]}), TypeError, "collect"),
        ({"y": [1, 2], "x": [1, 2, 3]}, ValueError, "x: it has 3 rows"),
        ({"y": [], "x": []}, ValueError, "it is empty"),
        ({"y": [1, 2], "x": np.eye(2)}, ValueError, "must be one column"),
        ({"y": [1, 2], "x": [1j, 2]}, ValueError, "complex128"),
        (pd.DataFrame({"y": [1, 2], "x": [[1], [2]]}), ValueError, "each entry must be one"),
        (pd.DataFrame(np.eye(3), columns=["y", "x", "x"]), ValueError, "several columns"),
    ],
)
def test_bad_tables_are_explained(data, error, message):
    with pytest.raises(error, match=message):
        model_frame("y ~ x", data)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_array_is_one_block_with_a_term_for_each_column(rng, dtype):
    X, y = rng.normal(size=(6, 3)).astype(dtype), rng.normal(size=6)
    frame = model_frame(X, y)
    assert str(frame.formula) == "y ~ x1 + x2 + x3"
    assert [(block.shape, block.dtype) for block in frame.matrix().blocks] == [(X.shape, X.dtype)]
    assert frame.matrix().assign == [0, 1, 2]
    smaller = frame.formula.with_terms(frame.formula.terms[::2])
    assert_array_equal(frame.matrix(smaller).to_dense()[:, 1:], X[:, ::2])
    assert_array_equal(frame.spec(smaller).apply(X[0]).matrix.to_dense(), [[1, *X[0, ::2]]])

    X[1, 2] = np.nan
    assert_array_equal(model_frame(X, y).matrix().to_dense()[:, 1:], np.delete(X, 1, axis=0))
    X[4, 1] = np.inf
    with pytest.raises(ValueError, match=r"x2: it is infinite in 1 row\(s\), first in row 4"):
        model_frame(X, y)


def test_x_and_y_in_other_forms():
    X = pd.DataFrame({"a": [1, 2, 4], "g": ["u", "v", "u"]})
    y = pd.Series(pd.Categorical(["p", "q", "q"], ["q", "p"]), name="won")
    for given in X, pl.from_pandas(X), pa.table(X), X.to_numpy(), X.to_numpy().tolist():
        assert_array_equal(
            model_frame(given, y).matrix().to_dense()[:, 1:], [[1, 0], [2, 1], [4, 0]]
        )
    assert str(model_frame(X, y).formula) == "won ~ a + g"
    assert model_frame(X, y.to_frame()).response.levels == ("q", "p")
    assert model_frame([1, 2, 4], [[1, 2], [3, 4], [5, 6]]).response.kind == "matrix"
    with pytest.raises(ValueError, match="y: it has 2 rows"):
        model_frame(X, [1, 2])


def test_x_and_y_need_no_extra():
    script = """
import sys
sys.modules.update(formulaic=None, narwhals=None, pandas=None)
from fastreg.models.formula import model_frame
X = {"a": [1, 2, 4] * 99, "g": ["u", "v", "u"] * 99}
print(model_frame(X, X["a"]).spec().apply(X).matrix.names)
model_frame("a ~ g", X)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "['a', 'gv']"
    assert "'formula' extra" in result.stderr
