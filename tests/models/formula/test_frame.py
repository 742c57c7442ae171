"""Rows, responses, blocks and errors at the fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastreg._factor import Factor
from fastreg.models.formula import model_frame


@pytest.fixture
def data():
    return {
        "y": np.array([1.0, 3, 2, 5, 4, 7]),
        "x": np.array([0.0, 1, 2, 3, 4, 5]),
        "g": ["b", "a", "c", "a", "b", "a"],
        "gap": [1, 2, None, 4, 5, 6],
    }


def test_integers_do_not_overflow():
    r = np.random.RandomState(0)
    e = r.randn(3, 200)[2]
    table = {"x": 500 * np.arange(200, dtype="int32"), "y": np.arange(200.0) ** 2 + e}
    for text in "y ~ I(x**2)", "y ~ I(x^2)", "y ~ I(x * x)":
        square = model_frame(text, table).matrix().blocks[0]
        assert_allclose(np.polyfit(square, table["y"], 1), [3.9999681e-6, -0.0021571087], 1e-7)


def test_factors_stay_codes_and_a_column_is_copied_once(rng):
    table = {"y": rng.normal(size=9000), "x": rng.normal(size=9000), "id": np.arange(9000) // 3}
    table["h"] = rng.choice(["u", "v"], 9000)
    matrix = model_frame("y ~ x + factor(id) * h + x:h", table).matrix()
    x, ids, _, crossed, slopes = matrix.blocks
    assert not np.shares_memory(x, table["x"])
    assert all(isinstance(block, Factor) for block in matrix.blocks[1:])
    assert all(block.codes.dtype == np.int32 for block in matrix.blocks[1:])
    assert_array_equal(ids.codes, table["id"] - 1)
    assert (ids.n_columns, crossed.n_columns) == (2999, 2999)
    assert_array_equal(np.where(slopes.codes == 0, slopes.values, 0), x * (table["h"] == "v"))


def test_incomplete_rows_and_their_levels_are_dropped(data):
    weights, offset = [1, 2, 3, 4, np.nan, 6], [1, 2, 3, None, 5, 6]
    frame = model_frame("y ~ g + gap + offset(x)", data, weights, offset)
    assert (frame.kept.tolist(), frame.n_rows, frame.n_dropped) == ([0, 1, 5], 3, 3)
    assert frame.matrix().names == ["gb", "gap"]
    assert_array_equal(frame.weights, [1, 2, 6])
    assert_array_equal(frame.offset, [1, 3, 11])
    assert_array_equal(frame.column("x"), [0, 1, 5])
    for given in "g", data["g"], ["b", "a", "a"]:
        codes, names = frame.groups(given)
        assert (codes.tolist(), names) == ([1, 0, 0], ("a", "b"))
    with pytest.raises(ValueError, match="'gap': it is missing in 1 fitted row"):
        model_frame("y ~ x", data).groups("gap")


def test_kinds_of_response(data):
    text = model_frame("g ~ x", data).response
    assert (text.kind, text.levels) == ("factor", ("a", "b", "c"))
    with pytest.raises(ValueError, match="response g has the levels 'a', 'b', 'c'"):
        text.numeric()
    truth = model_frame("y > 3 ~ x", data).response
    assert (truth.kind, truth.numeric().tolist()) == ("logical", [0, 0, 0, 1, 1, 1])
    pair = model_frame("cbind(y, 9 - y) ~ x", data).response
    assert (pair.kind, pair.name, pair.values.shape) == ("matrix", "cbind(y, 9 - y)", (6, 2))
    codes, classes = model_frame("x %% 2 * 10 ~ y", data).response.classes()
    assert (codes.tolist(), classes) == ([0, 1] * 3, ("0", "10"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ log(Gap)", r"log\(Gap\): the data has no column 'Gap'. Did you mean gap\?"),
        ("y ~ . - gapp", "Did you mean gap"),
        ("y ~ sqr(x)", "no function 'sqr'. Did you mean sqrt"),
        ("y ~ log(x)", r"log\(x\): it is infinite in 1 row\(s\), first in row 0"),
        ("y ~ I((1/x) %/% 2)", "it is infinite"),
        ("log(x) ~ y", r"the response log\(x\): it is infinite"),
        ("y ~ I(x * 1e200):I(y * 1e200)", "the product is infinite"),
        ("y ~ log(-y)", r"no rows to fit: each has a missing value \(log\(-y\): 6\)"),
        ("y ~ factor(x > 9)", "single level 'FALSE'"),
        ("y ~ log(g)", "needs numbers but got text"),
        ("y ~ poly(x, 6)", "less than the number of distinct values"),
        ("y ~ poly(x, 2, orthogonal = TRUE)", "no argument 'orthogonal'"),
        ("y ~ sqrt(x, 2)", "takes the arguments 'x'"),
        ("y ~ relevel(g, 'z')", "'z' is not among the levels"),
        ("y ~ scale(0 * x + 0.1)", "does not vary"),
        ("y ~ ns(x, knots = 9)", "knots must lie between 0 and 5"),
        ("y ~ mean(x)", "1 values for 6 rows"),
        ("y ~ I(1:1e12)", "a sequence must have"),
    ],
)
def test_unusable_variables_are_named(data, text, message):
    with pytest.raises(ValueError, match=message):
        model_frame(text, data).matrix()


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 2], "weights: it has 2 rows"), ([1] * 5 + [-1], "negative"), ("g", "got text")],
)
def test_bad_weights_are_refused(data, weights, message):
    with pytest.raises(ValueError, match=message):
        model_frame("y ~ x", data, weights)


@pytest.mark.parametrize(
    "column",
    [
        ["1,5", "2,5", "1,5", "2,5", "1,5", "2,5"],
        ["39,343.00", "46,205.00", "37,731.00", "39,343.00", "39,343.00", "39,343.00"],
        ["1", "2", "n/a", "1", "2", "1"],
        [1.5, 2.0, "n/a", 3.0, 1.0, 4.0],
        ["11", "12", "13", "14", "15", "oops"],
        ["$5", "$7", "$9", "$12", "$1", "$3"],
    ],
)
def test_numbers_that_arrived_as_text_are_named(data, column):
    data["pay"] = column
    for text in "y ~ pay", "pay ~ x", "y ~ log(pay)", "y ~ .":
        with pytest.raises(ValueError, match=r"pay\)?: it holds numbers stored as text"):
            model_frame(text, data)
    assert len(model_frame("y ~ factor(pay)", data).matrix().names) == len(set(column)) - 1


@pytest.mark.parametrize("twin", ["café ", "cafe\u0301"])
def test_levels_that_look_alike_stay_apart_with_a_warning(twin):
    with pytest.warns(UserWarning, match="look alike"):
        frame = model_frame("y ~ g", {"y": [1, 2, 3], "g": ["café", twin, "bar"]})
    assert len(frame.matrix().names) == 2


def test_numbers_with_a_unit_are_named():
    table = {"y": np.arange(20.0), "mass": [f"{1.5 * j} kg" for j in range(20)]}
    with pytest.raises(ValueError, match=r"numbers stored as text \('0.0 kg'"):
        model_frame("y ~ mass", table)
    doses = ["0.5 mg", "1 mg"] * 10
    assert model_frame("y ~ dose", table | {"dose": doses}).matrix().names == ["dose1 mg"]


@pytest.mark.parametrize(
    "column", [["4", "6", "8"] * 2, ["0", "1", "3+"] * 2, ["01", "02", "03", "04", "05", "06"]]
)
def test_digits_that_name_categories_are_a_factor(data, column):
    names = model_frame("y ~ c", data | {"c": column}).matrix().names
    assert names == ["c" + level for level in sorted(set(column))[1:]]


def test_names_and_levels_are_only_text(data):
    odd = ["log(x)", "a`b\\", "1 + 1", "{x}", "lambda", "T", "pi", "TRUE", ".", "größe"]
    table = pd.DataFrame({name: data["x"] + j for j, name in enumerate(odd)})
    table = table.assign(y=data["y"], g=["1/0", "x:y`"] * 3)
    frame = model_frame("y ~ .", table)
    again = model_frame(str(frame.formula), table).matrix()
    assert again.names == frame.matrix().names
    assert (again.names[0], again.names[-1]) == ("`log(x)`", "gx:y`")
    assert_array_equal(again.to_dense()[:, 1:-1], table[odd])
