from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastreg.solvers import ols, ols_rolling
from tests.many_fits import HARD, assert_fresh, hard_problem, problem
from tests.reference import many_fits as reference
from tests.reference.least_squares import ridge

UNEVEN = np.cumsum(np.random.default_rng(1).choice([0, 1, 1, 2, 9], size=400))
WINDOWS = {
    "count": {"window": 30},
    "expanding": {},
    "exponential": {"halflife": 12.5},
    "count and exponential": {"window": 50, "halflife": 20},
    "time": {"window": 90, "times": UNEVEN},
    "exponential in time": {"halflife": 40.0, "times": UNEVEN / 2},
}


def assert_windows_fresh(X, y, rows, weights=None, alpha=0.0, fit_intercept=True, **windows):
    fits = ols_rolling(
        X, y, sample_weight=weights, alpha=alpha, fit_intercept=fit_intercept, **windows
    )
    for i in rows:
        used, decay = reference.window_of(i, X, y, weights=weights, **windows)
        total = decay if weights is None else decay * weights[used]
        assert_fresh(fits, i, X[used], y[used], total, alpha)


@pytest.mark.parametrize("windows", WINDOWS.values(), ids=WINDOWS)
@pytest.mark.parametrize(("alpha", "fit_intercept"), [(0, True), (0, False), (3, True), (3, False)])
@pytest.mark.parametrize("unit", [1, 2.0**400], ids=["quick", "precise"])
def test_against_the_reference(windows, alpha, fit_intercept, unit):
    X, y = problem(400, 3)
    weights = np.random.default_rng(2).choice([0, 0.5, 1, 7], size=400)
    X[[0, 77, 78, 200], 1] = y[[5, 130]] = np.nan
    options = {"sample_weight": weights, "alpha": alpha, "fit_intercept": fit_intercept}
    fits = ols_rolling(X, y * unit, **windows, **options, standard_errors=True)
    for i in range(60, 399, 7):
        rows, decay = reference.window_of(i, X, y, weights=weights, **windows)
        arguments = X[rows], y[rows], alpha, decay * weights[rows], fit_intercept
        coef, intercept = ridge(*arguments)
        se, intercept_se = reference.standard_errors(*arguments, rows=decay.sum())
        found = [fits.coef[i], fits.intercept[i], fits.se[i], fits.intercept_se[i]]
        found += [fits.residuals[i], fits.predictions[i + 1]]
        expected = [coef, intercept, se, intercept_se]
        expected += [y[i] - X[i] @ coef - intercept, X[i + 1] @ coef + intercept]
        assert_allclose(np.hstack(found) / unit, np.hstack(expected), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("windows", WINDOWS.values(), ids=WINDOWS)
def test_hard_windows_agree_with_fresh_fits(name, windows):
    assert_windows_fresh(*hard_problem(name, 400), range(60, 400, 13), **windows)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("options", [{"alpha": 0.5}, {"fit_intercept": False}])
def test_hard_windows_with_options(name, options):
    assert_windows_fresh(*hard_problem(name, 400), range(30, 400, 13), window=25, **options)


@pytest.mark.parametrize("p", [1, 2, 4, 7, 8, 9, 17, 40])
def test_widths(p):
    X, y = problem(300, p)
    X[100:220, -1] = X[100:220, 0]
    assert_windows_fresh(X, y, range(99, 300, 11), window=100)


@pytest.mark.parametrize("window", [1, 2, 3, 4, 5])
def test_windows_as_short_as_the_model(window):
    assert_windows_fresh(*problem(100, 3), range(window - 1, 100), window=window)


@pytest.mark.parametrize("windows", [{"window": 50}, {"window": 700_000}, {"halflife": 30}, {}])
def test_after_millions_of_steps(windows):
    X, y = problem(2_000_000, 2)
    X[:, 0] = 1.7e9 + np.arange(len(X))
    X[1000, 1] = 1e14
    assert_windows_fresh(X, y, [1_234_567, len(X) - 1], **windows)


@pytest.mark.parametrize("name", ["duplicate", "huge units", "cubic"])
@pytest.mark.parametrize("window", [30_000, None])
def test_long_windows_of_hard_data(name, window):
    """Fitting each of these afresh would take minutes."""
    assert_windows_fresh(*hard_problem(name, 70_000), range(29_999, 70_000, 9001), window=window)


def test_weights_of_any_size():
    X, y = problem(200, 2)
    weights = np.ones(200)
    X[::20], weights[::20], weights[7::50] = 1e15, 1e-40, 1e12
    for scale in (1, 1e-200, 1e200):
        assert_windows_fresh(X, y, range(30, 200, 3), weights * scale, window=30)


def test_gaps_that_wipe_the_memory():
    X, y = problem(300, 2)
    times = np.arange(300.0) + 500 * (np.arange(300) >= 100) + 1e6 * (np.arange(300) >= 200)
    assert_windows_fresh(X, y, [*range(100, 110), *range(202, 210)], times=times, halflife=10)


def test_a_column_that_fell_silent_long_ago():
    X, y = problem(3000, 2)
    X[50:, 1] = 0
    assert_windows_fresh(X, y, [100, 500, 1500, 2100, 2999], halflife=2)


def test_no_fit_before_the_first_full_window():
    X, y = problem(30, 2)
    for options, first in [
        ({"window": 10}, 9),
        ({"window": 10, "min_rows": 4}, 3),
        ({"window": 10, "times": 2 * np.arange(30)}, 5),
        ({}, 2),
        ({"window": 10**30}, 30),
    ]:
        fits = ols_rolling(X, y, standard_errors=True, **options)
        assert fits.status.tolist() == ["none"] * first + ["ok"] * (30 - first)
        for values in (fits.coef[:, 0], fits.residuals, fits.predictions[1:]):
            assert_array_equal(np.isnan(values), np.arange(len(values)) < first)
        assert np.isnan(fits.predictions[0])
        assert np.isnan(fits.se[:first]).all()


def test_missing_rows():
    X, y = problem(40, 2)
    y[10:20] = np.nan
    fits = ols_rolling(X, y, 6)
    assert_array_equal(np.flatnonzero(fits.status[5:] == "none") + 5, np.arange(13, 22))
    assert np.isnan(fits.residuals[10])
    assert np.isfinite(fits.predictions[10])


def test_standard_errors_of_a_nearly_exact_fit():
    X, noise = np.round(8 * problem(200, 2)[0]), np.round(8 * problem(200, 1, seed=5)[1])
    small = ols_rolling(X, X @ [3, -2] + 2.0**-30 * noise, 40, standard_errors=True)
    assert_allclose(small.se * 2.0**30, ols_rolling(X, noise, 40, standard_errors=True).se, 1e-9)


def test_kinds_of_time():
    X, y = problem(400, 2)
    expected = ols_rolling(X, y, 90, times=UNEVEN, halflife=30).coef
    hours = np.datetime64("2024-03-01T00") + UNEVEN.astype("m8[h]")
    index = pd.DatetimeIndex(hours.astype("M8[ns]"))
    zoned = index.tz_localize("UTC").tz_convert("Europe/Paris")
    for times, hour in [
        (hours, np.timedelta64(60, "m")),
        (hours - hours[0], timedelta(hours=1)),
        (index, pd.Timedelta(hours=1)),
        (pd.Series(zoned), timedelta(hours=1)),
        (list(zoned.to_pydatetime()), timedelta(hours=1)),
        (pl.Series(index.to_numpy()), timedelta(hours=1)),
        ([datetime(2024, 3, 1) + timedelta(hours=int(t)) for t in UNEVEN], timedelta(hours=1)),
        (1_700_000_000_000_000_001 + UNEVEN, 1),
        (list(UNEVEN / 4), 0.25),
    ]:
        found = ols_rolling(X, y, 90 * hour, times=times, halflife=30 * hour).coef
        assert_allclose(found, expected, rtol=1e-11)


def test_kinds_of_X():
    X, y = problem(200, 3)
    X = np.round(X)
    expected = ols_rolling(X, y, 20).coef
    columns = dict(zip("abc", X.T, strict=True))
    for held in (X.astype("f4"), X.astype(int, order="F"), sparse.csr_array(X), columns):
        assert_array_equal(ols_rolling(held, list(y), 20).coef, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "window must be an integer"),
        ({"window": 2.5}, "window must be an integer"),
        ({"window": timedelta(1)}, "pass times="),
        ({"halflife": 0}, "halflife must be"),
        ({"min_rows": 0}, "min_rows must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"times": [0, 1, 3, 2, 4]}, "backwards at row 3"),
        ({"times": [0, 1, np.nan, 3, 4]}, "times contains NaN at row 2"),
        ({"times": np.array([0, 1, "NaT", 3, 4], "m8[D]")}, "missing at row 2"),
        ({"times": [0, 1]}, "times has 2 rows"),
        ({"times": np.arange(5).astype("M8[D]"), "window": 3}, "positive duration"),
        ({"times": np.arange(5).astype("M8[D]"), "window": timedelta(0)}, "positive duration"),
        ({"times": np.arange(5), "window": timedelta(1)}, "must be a number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ols_rolling(*problem(5, 1), **options)


def test_infinity_is_not_a_missing_value():
    X, y = problem(300, 2)
    X[3, 0], X[250, 1] = np.nan, -np.inf
    with pytest.raises(ValueError, match="X contains infinity at row 250, column 'b'"):
        ols_rolling(pd.DataFrame(X, columns=["a", "b"]), y, 10)


def test_small_coefficients_beside_a_dominant_column():
    X, y = hard_problem("dominant column", 300)
    assert_allclose(ols_rolling(X, y, 50).coef[-1], ols(X[-50:], y[-50:]).coef, rtol=1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_any_conditioning(seed):
    """Random walks with jumps, correlated to either side of what float64 sums can solve."""
    rng = np.random.default_rng(seed)
    p, window = rng.integers(2, 7), rng.choice([12, 80, 900, 10_000])
    X = rng.standard_t(rng.choice([1, 30]), size=(12_000, p)).cumsum(axis=0)
    X = (X[:, :1] + 10 ** rng.uniform(-4, 0) * X + 1e3) * 10 ** rng.uniform(-6, 6, p)
    y = X @ (1 / X.std(axis=0)) + 10 ** rng.uniform(-6, 0) * rng.normal(size=12_000)
    fits = ols_rolling(X, y, window)
    for i in rng.integers(window, 12_000, 10):
        rows = slice(i + 1 - window, i + 1)
        spreads, fresh = X[rows].std(axis=0), ols(X[rows], y[rows]).coef
        size = np.linalg.norm([*fresh * spreads, y[rows].std()])
        assert np.linalg.norm((fits.coef[i] - fresh) * spreads) < 1e-10 * size
