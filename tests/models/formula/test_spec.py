"""Applying a fitted formula to new data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastreg.models.formula import model_frame

DATA = {"y": [1, 3, 2, 5], "a": [1, 2, 4, 8], "b": [0, 1, 0, 3], "g": ["p", "q", "p", "q"]}


def rows(frame, new):
    return frame.spec().apply(new).matrix.to_dense()


def test_columns_are_matched_by_name():
    X = pd.DataFrame(DATA)[["a", "b"]]
    unnamed = pd.DataFrame(X.to_numpy())
    expected = np.c_[np.ones(4), X]
    assert_array_equal(rows(model_frame("y ~ a + b", DATA), X[["b", "a"]]), expected)
    assert_array_equal(rows(model_frame(X, DATA["y"]), X[["b", "a"]]), expected)
    assert_array_equal(rows(model_frame(unnamed, DATA["y"]), unnamed[[1, 0]]), expected)
    assert_array_equal(
        rows(model_frame(unnamed[[1, 0]], DATA["y"]), unnamed), expected[:, [0, 2, 1]]
    )
    with pytest.raises(ValueError, match="no column 'b'"):
        rows(model_frame(X, DATA["y"]), X.rename(columns={"b": "c"}))


def test_unnamed_columns_are_matched_by_position():
    X = pd.DataFrame(DATA)[["a", "b"]]
    assert_array_equal(rows(model_frame(X, DATA["y"]), X.to_numpy())[:, 1:], X)
    assert_array_equal(rows(model_frame(X.to_numpy(), DATA["y"]), X)[:, 1:], X)
    with pytest.raises(ValueError, match=r"X has 3 column.*fitted to 2"):
        rows(model_frame(X, DATA["y"]), np.eye(3))


@pytest.mark.parametrize(
    "term",
    ["g", "a:g", "factor(g)", "relevel(g, 'q')", "as.numeric(factor(g))", "factor(g, c('q', 'p'))"],
)
def test_an_unseen_level_is_named(term):
    with pytest.raises(ValueError, match=r"never saw: 'z'\. The fitted levels are"):
        rows(model_frame(f"y ~ {term}", DATA), {"a": [1, 2], "g": ["p", "z"]})


def test_an_unused_category_is_not_an_unseen_level():
    new = {"g": pd.Categorical(["q"], ["z", "q"])}
    assert_array_equal(rows(model_frame("y ~ g", DATA), new), [[1, 1]])


def test_incomplete_rows_come_back_as_nan():
    spec = model_frame("y ~ log(a) + g + offset(b)", DATA).spec()
    new = spec.apply({"a": [1, -1, 1, 1], "g": ["q", "p", None, "p"], "b": [5, 6, 7, None]})
    predictions = new.restore(new.matrix.to_dense() @ [1, 1, 1] + new.offset)
    assert_array_equal(predictions, [7, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("n", [0, 2])
def test_no_complete_rows(n):
    spec = model_frame("y ~ ns(a, 2) * g + poly(a, 2) + bs(a) + factor(b)", DATA).spec()
    new = spec.apply(dict.fromkeys("abg", [None] * n))
    assert new.matrix.to_dense().shape == (0, len(new.matrix.names) + 1)
    assert_array_equal(new.restore(np.empty((0, 3))), np.full((n, 3), np.nan))


def test_the_offset_argument_is_reapplied_or_asked_for():
    assert_array_equal(model_frame("y ~ a", DATA, offset="b").spec().apply(DATA).offset, DATA["b"])
    spec = model_frame("y ~ a", DATA, offset=DATA["b"]).spec()
    assert_array_equal(spec.apply({"a": [1]}, offset=[9]).offset, [9])
    with pytest.raises(ValueError, match="pass offset="):
        spec.apply(DATA)


def test_single_values_are_repeated():
    frame = model_frame("y ~ g + a", DATA)
    assert_array_equal(rows(frame, {"g": "q", "a": [1, 2]}), [[1, 1, 1], [1, 1, 2]])
    assert_array_equal(rows(frame, {"g": "p", "a": 3}), [[1, 0, 3]])


def test_a_column_may_change_type_only_where_its_meaning_is_clear():
    data = DATA | {"k": [1, 100000, 1, 1], "flag": [True, False] * 2}
    frame = model_frame("y ~ factor(k) + flag + a", data)
    assert_array_equal(rows(frame, {"k": [1e5], "flag": [1], "a": [True]}), [[1, 1, 1, 1]])
    with pytest.raises(ValueError, match="a: it needs numbers but got text"):
        rows(frame, {"k": [1], "flag": [True], "a": ["many"]})


def test_dates_keep_the_unit_of_the_fit():
    days = np.arange(4).astype("datetime64[D]")
    noon = {"t": np.array(["1970-01-02T12"], "datetime64[s]")}
    assert_allclose(rows(model_frame("y ~ t", DATA | {"t": days}), noon), [[1, 1.5]])
    seconds = model_frame("y ~ t", DATA | {"t": days.astype("datetime64[ns]")})
    assert_allclose(rows(seconds, {"t": days[1:2]}), [[1, 86400]])
