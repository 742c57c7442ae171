from functools import lru_cache

import numpy as np
import pytest

from fastreg import solvers
from tests.reference import many_fits as reference
from tests.reference.least_squares import ridge

ROWS = 1_000_000


@lru_cache(maxsize=1)
def problem(p):
    rng = np.random.default_rng(p)
    X = rng.normal(size=(ROWS, p))
    return X, X @ rng.normal(size=p) + 3 + rng.normal(size=ROWS)


def joined(fits):
    return fits.coef, fits.intercept


def split(solutions):
    return solutions[:, :-1], solutions[:, -1]


def normal_equations(with_ones, y):
    transposed = with_ones.transpose(0, 2, 1)
    return split(np.linalg.solve(transposed @ with_ones, transposed @ y[..., None])[..., 0])


def polars_table(X, y, **more):
    """(polars-ds, a table, the names of X's columns)"""
    polars_ds, polars = pytest.importorskip("polars_ds"), pytest.importorskip("polars")
    columns = {f"x{j}": column.copy() for j, column in enumerate(X.T)}
    return polars_ds, polars.DataFrame(columns | {"y": y} | more), list(columns)


@pytest.mark.parametrize("contender", ["fastreg", "NumPy", "polars-ds"])
@pytest.mark.parametrize("keys", ["stacked", "sorted keys", "shuffled keys"])
@pytest.mark.parametrize(("n", "p"), [(100, 5), (20, 3)])
def test_grouped(race, contender, keys, n, p):
    """NumPy gets its column of ones free, and only has to sort the rows if they are shuffled."""
    X, y = problem(p)
    groups = np.arange(ROWS) // n
    if keys == "shuffled keys":
        groups = np.random.default_rng(0).permutation(groups)
    with_ones, unpack = np.c_[X, np.ones(ROWS)], tuple

    def stacked_numpy():
        rows = np.argsort(groups) if keys == "shuffled keys" else slice(None)
        return normal_equations(with_ones[rows].reshape(-1, n, p + 1), y[rows].reshape(-1, n))

    def loss(result):
        coef, intercept = unpack(result)
        return np.sum((y - np.sum(X * coef[groups], axis=1) - intercept[groups]) ** 2)

    if contender == "NumPy":
        run = stacked_numpy
    elif contender == "fastreg" and keys == "stacked":
        run, unpack = lambda: solvers.ols(X.reshape(-1, n, p), y.reshape(-1, n)), joined
    elif contender == "fastreg":
        run, unpack = lambda: solvers.ols_grouped(X, y, groups), joined
    elif keys == "stacked":
        pytest.skip("polars-ds takes no stacks")
    else:
        polars_ds, table, names = polars_table(X, y, key=groups)
        fit = polars_ds.lin_reg(*names, target="y", add_bias=True).alias("fit")
        run, unpack = (
            lambda: table.group_by("key").agg(fit),
            lambda fits: split(np.array(fits.sort("key")["fit"].to_list())),
        )
    race(f"Grouped fits, {ROWS // n:,} × {n} × {p}, {keys}", contender, run, loss, target=2)


@pytest.mark.parametrize("contender", ["fastreg", "polars-ds"])
@pytest.mark.parametrize(("window", "p"), [(60, 2), (250, 5), (1000, 10)])
def test_rolling(race, contender, window, p):
    X, y = problem(p)
    checked = np.linspace(window, ROWS - 1, 50, dtype=int)

    def loss(result):
        """The squared residuals of some windows, relative to those of fresh fits."""
        total = 0
        for i, coef, intercept in zip(checked, *unpack(result), strict=True):
            rows, _ = reference.window_of(i, X, y, window)
            best, constant = ridge(X[rows], y[rows])
            residuals = y[rows] - X[rows] @ coef - intercept, y[rows] - X[rows] @ best - constant
            total += np.divide(*np.sum(np.square(residuals), axis=1))
        return total

    if contender == "fastreg":
        run, unpack = (
            lambda: solvers.ols_rolling(X, y, window),
            lambda fits: (fits.coef[checked], fits.intercept[checked]),
        )
    else:
        polars_ds, table, names = polars_table(X, y)
        fit = polars_ds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
        run, unpack = (
            lambda: table.select(fit).to_series(),
            lambda fits: split(np.array(fits.struct.field("coeffs").gather(checked).to_list())),
        )
    race(f"Rolling fits, {ROWS:,} windows of {window} × {p}", contender, run, loss, target=10)
