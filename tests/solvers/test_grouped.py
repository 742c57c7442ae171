import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastreg.solvers import ols, ols_grouped
from tests.hard_cases import tiny_beside_timestamps
from tests.many_fits import HARD, assert_fresh, hard_problem, problem
from tests.reference import many_fits as reference


def ragged(sizes):
    return np.random.default_rng(3).permutation(np.repeat(np.arange(len(sizes)), sizes))


def assert_groups_fresh(X, y, groups, weights=None, alpha=0.0, **options):
    fits = ols_grouped(X, y, groups, sample_weight=weights, alpha=alpha, **options)
    for g, key in enumerate(fits.groups):
        rows = groups == key
        assert_fresh(fits, g, X[rows], y[rows], None if weights is None else weights[rows], alpha)


@pytest.mark.parametrize("p", [1, 3, 8, 17, 70])
@pytest.mark.parametrize(("alpha", "fit_intercept"), [(0, True), (0, False), (3, True), (3, False)])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_the_reference(p, alpha, fit_intercept, weighted):
    groups = ragged([*range(2 * p + 12, 2 * p + 21), 256, 257, 900])
    X, y = problem(len(groups), p)
    weights = np.random.default_rng(2).choice([0, 0.5, 1, 7], size=len(y)) if weighted else None
    options = {"sample_weight": weights, "alpha": alpha, "fit_intercept": fit_intercept}
    fits = ols_grouped(X, y, groups, **options, standard_errors=True)
    arguments = X, y, groups, alpha, weights, fit_intercept
    expected = (
        *reference.grouped(*arguments),
        *reference.grouped(*arguments, reference.standard_errors),
    )
    found = fits.coef, fits.intercept, fits.se, fits.intercept_se
    assert_allclose(np.column_stack(found), np.column_stack(expected), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("options", [{}, {"alpha": 0.5}, {"fit_intercept": False}])
def test_hard_groups_agree_with_fresh_fits(name, options):
    groups = np.repeat(np.arange(12), [3, 4, 5, 9, 17, 40, 22, 100, 33, 64, 600, 1])
    assert_groups_fresh(*hard_problem(name, len(groups)), groups, **options)


def test_weights_of_any_size():
    X, y = problem(600, 2)
    weights = np.ones(600)
    X[::20], weights[::20], weights[7::50] = 1e15, 1e-40, 1e12
    for scale in (1, 1e-200, 1e200):
        assert_groups_fresh(X, y, np.arange(600) // 40, weights * scale)


def test_a_huge_group_among_small_ones():
    groups = ragged([5, 200_000, 30, 2])
    assert_groups_fresh(*problem(len(groups), 3), groups)


def test_a_bad_group_does_not_spoil_the_rest():
    groups = np.repeat(np.arange(6), [20, 2, 20, 20, 20, 4])
    X, y = problem(len(groups), 3)
    X[groups == 2, 2] = X[groups == 2, 1]
    X[groups == 3, 0] = 5
    fits = ols_grouped(X, y, groups, sample_weight=groups != 4, standard_errors=True)
    assert fits.status.tolist() == ["ok", "short", "singular", "singular", "none", "ok"]
    assert fits.rank.tolist() == [3, 1, 2, 2, 0, 3]
    assert fits.nobs.tolist() == [20, 2, 20, 20, 0, 4]
    assert_array_equal(np.isnan(fits.coef).any(axis=1), fits.status == "none")
    assert np.isnan(fits.se[[1, 4, 5]]).all()
    se, intercept_se = reference.standard_errors(X[groups == 2, :2], y[groups == 2])
    assert_allclose([*fits.se[2], fits.intercept_se[2]], [se[0], np.nan, np.nan, intercept_se])
    se, intercept_se = reference.standard_errors(X[groups == 3, 1:], y[groups == 3])
    assert_allclose([*fits.se[3], fits.intercept_se[3]], [np.nan, *se, intercept_se])


def test_an_intercept_tied_to_dummies_has_no_standard_error():
    fits = ols_grouped(*hard_problem("all dummies", 30), np.zeros(30), standard_errors=True)
    assert np.isnan([*fits.se[0], fits.intercept_se[0]]).all()


def test_standard_errors_of_a_nearly_exact_fit():
    X, noise = np.round(8 * problem(200, 2)[0]), np.round(8 * problem(200, 1, seed=5)[1])
    groups = np.arange(200) % 5
    small = ols_grouped(X, X @ [3, -2] + 2.0**-30 * noise, groups, standard_errors=True)
    assert_allclose(small.se * 2.0**30, ols_grouped(X, noise, groups, standard_errors=True).se)


WORDS = ["", "a", "a b", "b", "é, and some more than eight bytes"]
KEYS = {
    "negative": np.array([-(2**62), -1, 0, 7, 2**62]),
    "int8": np.array([-128, -3, 0, 2, 127], "i1"),
    "close": np.array([-9, -8, 0, 2, 11]),
    "large and close": np.array([0, 1, 3, 4, 9], "u8") + 2**63,
    "hashes": np.array([5, 2**63 - 2, 2**63 - 1, 2**63, 2**63 + 1], "u8"),
    "big-endian": np.arange(254, 259, dtype=">u2"),
    "floats": np.array([-np.inf, -0.5, 0, 1e-300, 3]),
    "text": np.array(WORDS),
    "bytes": np.array([b"a", b"ab", b"abc", b"b", b"c"]),
    "variable text": np.array(WORDS, np.dtypes.StringDType()),
    "objects": np.array(WORDS, object),
    "dates": np.arange(5).astype("M8[D]"),
    "tuples": np.fromiter([(0, "b"), (1, "a"), (1, "b"), (2, "a"), (3, "a")], object),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("arrange", [np.sort, np.asarray, np.flip])
def test_kinds_of_key(keys, arrange):
    codes = arrange(ragged([9, 8, 7, 6, 10]))
    X, y = problem(len(codes), 2)
    for groups in (keys[codes], keys[codes].tolist(), keys[np.repeat(codes, 2)][::2]):
        fits = ols_grouped(X, y, groups)
        assert fits.groups.tolist() == keys.tolist()
        assert_allclose(fits.coef, reference.grouped(X, y, codes)[0])


@pytest.mark.parametrize(
    "hold",
    [
        pd.Series,
        pd.Index,
        pl.Series,
        pa.array,
        lambda words: pd.Categorical(words, ["unused", *WORDS[::-1]]),
        lambda words: pl.Series(words, dtype=pl.Categorical),
        lambda words: pl.Series(words, dtype=pl.Enum(WORDS[::-1])),
        lambda words: pd.DataFrame({"key": words}),
    ],
)
def test_keys_in_columns(hold):
    codes = ragged([9, 8, 7, 6, 10])
    X, y = problem(len(codes), 2)
    fits = ols_grouped(X, y, hold([WORDS[code] for code in codes]))
    assert fits.groups.tolist() == WORDS
    assert_allclose(fits.coef, reference.grouped(X, y, codes)[0])


def test_several_columns_of_keys():
    codes = ragged([9, 8, 7, 6, 10])
    X, y = problem(len(codes), 2)
    table = {"firm": np.array(["x", "y", "z"])[codes // 2], "year": 2020 + codes % 2}
    for groups in (table, pd.DataFrame(table), pl.DataFrame(table)):
        fits = ols_grouped(X, y, groups)
        assert fits.groups[:3].tolist() == [["x", 2020], ["x", 2021], ["y", 2020]]
        assert_allclose(fits.coef, reference.grouped(X, y, codes)[0])
    assert_array_equal(ols_grouped(X, y, np.c_[codes // 2, codes % 2]).coef, fits.coef)


def test_many_keys_and_both_zeros():
    keys = np.random.default_rng(0).integers(-3000, 3000, 20_000) * 2.0**40
    keys[:2] = 0.0, -0.0
    fits = ols_grouped(*problem(len(keys), 1), keys)
    assert_array_equal((fits.groups, fits.nobs), np.unique(keys, return_counts=True))


def test_kinds_of_X():
    groups = ragged([30, 40, 50])
    X, y = problem(len(groups), 3)
    X = np.round(X) * (X > 1)
    expected = reference.grouped(X, y, groups)[0]
    columns = dict(zip("abc", X.T, strict=True))
    for held in (X.astype("f4"), X.astype(int, order="F"), sparse.csr_array(X), columns):
        assert_allclose(ols_grouped(held, list(y), groups).coef, expected)


@pytest.mark.parametrize(
    "groups",
    [
        [1.0, 1.0, np.nan, 2.0],
        np.array([1, 1, np.nan, 2]),
        ["a", "a", None, "b"],
        pd.Series(["a", "a", None, "b"]),
        pd.Series([1, 1, None, 2], dtype="Int64"),
        pl.Series([1, 1, None, 2]),
        pl.Series(["a", "a", None, "b"]),
        np.array([0, 0, "NaT", 1], "m8[D]"),
        np.ma.masked_equal([1, 1, 0, 2], 0),
    ],
)
def test_missing_keys(groups):
    with pytest.raises(ValueError, match="missing key at row 2"):
        ols_grouped(*problem(4, 1), groups)


def test_bad_input():
    X, y = problem(4, 2)
    with pytest.raises(TypeError, match="cannot be sorted"):
        ols_grouped(X, y, [1, "1", 1, "1"])
    with pytest.raises(ValueError, match="groups has 3 rows"):
        ols_grouped(X, y, [1, 2, 3])
    with pytest.raises(ValueError, match="alpha must be"):
        ols_grouped(X, y, [1, 2, 1, 2], alpha=-1)
    X[2, 1] = np.nan
    for groups in ([1, 2, 1, 2], [1, 2, 3, 4]):
        with pytest.raises(ValueError, match="X contains NaN at row 2, column 1"):
            ols_grouped(X, y, groups)


def test_the_shortest_solution_keeps_its_predictions(rng):
    X, y, clean = tiny_beside_timestamps(rng, 200)
    fits, expected = ols_grouped(X, y, np.zeros(200)), ols(clean, y)
    found = X @ fits.coef[0] + fits.intercept[0]
    assert_allclose(found, clean @ expected.coef + expected.intercept, atol=1e-6)


def test_short_groups_in_mixed_units_are_interpolated(rng):
    X, y = rng.normal(size=(80, 30)) * np.logspace(-9, 9, 30), rng.normal(size=80)
    groups = np.arange(80) % 10
    fits = ols_grouped(X, y, groups)
    assert_allclose((X * fits.coef[groups]).sum(axis=1) + fits.intercept[groups], y, atol=1e-9)
