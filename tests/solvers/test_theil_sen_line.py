import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from threadpoolctl import threadpool_limits

from fastreg.solvers import theil_sen_line


def step(r, n):
    return r.integers(0, 2, n), r.integers(0, 2, n)


KINDS = {
    "noisy": lambda r, n: (x := r.normal(size=n), 2 * x + r.standard_cauchy(n)),
    "exact": lambda r, n: (x := r.normal(size=n), 0.1 * x + 0.3),
    "exact thirds": lambda r, n: (x := 3 * r.permutation(n), x // 3),
    "half exact": lambda r, n: (x := r.normal(size=n), x / 7 + r.normal(size=n) * (x > 0.5)),
    "grid": lambda r, n: (x := r.integers(0, 7, n), x + r.integers(0, 5, n)),
    "two values": step,
    "tied x": lambda r, n: (np.arange(n) < 3, r.normal(size=n)),
    "constant y": lambda r, n: (r.normal(size=n), np.full(n, 1e9)),
    "mostly zero": lambda r, n: (r.normal(size=n), r.poisson(0.4, n)),
    "timestamps": lambda r, n: (1.7e9 + np.arange(n), 1e12 + np.arange(n) / 3 + r.normal(size=n)),
    "tiny": lambda r, n: (1e-120 * r.normal(size=n), 1e-130 * r.poisson(1, n)),
    "huge outlier": lambda r, n: (r.normal(size=n), np.r_[1e300, r.normal(size=n - 1)]),
    "parabola": lambda r, n: (x := np.arange(n), x**2),
    "wide range": lambda r, n: (r.lognormal(0, 30, n), r.lognormal(0, 30, n)),
}


@pytest.mark.parametrize("n", [12, 150, 700, 2100])
@pytest.mark.parametrize("kind", KINDS)
def test_equals_the_listing_of_all_slopes(kind, n):
    x, y = KINDS[kind](np.random.default_rng(n), n)
    fit = theil_sen_line(x, y, level=0.9)
    with np.errstate(invalid="ignore"):
        truth = stats.theilslopes(y, x, 0.9, method="joint")
    assert_allclose(fit.slope, truth.slope, rtol=3e-15)
    assert_allclose(fit.intercept, np.median(y - fit.slope * x), rtol=1e-15)
    if not np.isnan(truth.low_slope):
        assert_allclose([fit.low_slope, fit.high_slope], truth[2:], rtol=3e-15)
    assert fit.low_slope <= fit.slope == fit.coef[0] <= fit.high_slope


def test_many_points_balance_kendalls_tau_in_linear_memory(rng):
    n = 100_000
    x = rng.normal(size=n)
    y = x + rng.normal(size=n)
    tracemalloc.start()
    fit = theil_sen_line(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * n
    assert abs(stats.kendalltau(x, y - fit.slope * x).statistic) * n * (n - 1) / 2 < 1.5
    with threadpool_limits(1):
        assert theil_sen_line(x, y).low_slope == fit.low_slope


def test_exact_up_to_the_breakdown_point(rng):
    x = rng.normal(size=1000)
    y = 3 * x - 1
    x[:290], y[:290] = rng.normal(50, 1, 290), rng.normal(-1e6, 1, 290)
    fit = theil_sen_line(x, y)
    assert_allclose([fit.slope, fit.intercept], [3, -1], rtol=1e-12)


def test_takes_lists_and_columns_and_leaves_them_alone():
    x, y = np.array([[3.0], [1.0], [2.0]]), [7, 3, 5]
    fit = theil_sen_line(x, y)
    assert (fit.slope, fit.intercept) == (2, 1)
    assert x.ravel().tolist() == [3, 1, 2]
    assert theil_sen_line([0, 2], [1, 2]).high_slope == 0.5


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1], [1], "at least 2 points"),
        ([2, 2, 2], [1, 2, 3], "Every x is 2"),
        ([1, np.nan, 3], [1, 2, 3], "x contains NaN at row 1"),
        ([1, 2, 3], [1, 2, np.inf], "y contains infinity at row 2"),
        ([1, 2, 3], [1, 2], "inconsistent numbers"),
        ([[1, 2], [3, 4]], [1, 2], "x should be a 1d array"),
        (np.arange(300) * 1e-300, np.arange(300) * 1e300, "overflow"),
        ([0, 1e-300], [0, 1e300], "overflow"),
    ],
)
def test_refuses(x, y, message):
    with pytest.raises(ValueError, match=message):
        theil_sen_line(x, y)
