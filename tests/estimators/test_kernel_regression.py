import json
import pickle
from pathlib import Path

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import KernelRegression
from fastreg.solvers._curves import bandwidth as _bandwidth
from tests.estimator_checks import assert_conforms
from tests.reference import curves as reference

every_kernel = pytest.mark.parametrize("kernel", list(reference.KERNELS))
every_degree = pytest.mark.parametrize("degree", [0, 1, 2])


def wave(rng, n, p=1, noise=0.3):
    X = rng.random((n, p))
    return X, np.sin(6 * X).sum(axis=1) + noise * rng.normal(size=n)


@every_kernel
@every_degree
@pytest.mark.parametrize(
    ("n", "p", "bandwidth"),
    [(40, 1, 0.3), (3000, 1, 0.02), (20_000, 1, 0.1), (900, 1, 50), (700, 2, 0.3), (300, 3, 0.9)],
)
def test_matches_the_definition(rng, n, p, bandwidth, kernel, degree):
    X, y = wave(rng, n, p)
    targets = rng.uniform(-0.005, 1.005, size=(2000 if p == 1 else 12, p))
    some = np.r_[:10, targets[:, 0].argmin(), targets[:, 0].argmax()]
    for weights in (None, rng.integers(0, 5, n) * rng.random(n)):
        fits = KernelRegression(bandwidth, kernel, degree).fit(X, y, weights).predict(targets)
        w = 1.0 if weights is None else weights
        expected = reference.kernel_regression(X, y, targets[some], bandwidth, kernel, degree, w)
        assert_allclose(fits[some], expected, rtol=0, atol=1e-11)


def precise_fit(x, y, target, bandwidth, degree):
    with mpmath.workdps(250):
        d = [(mpmath.mpf(value) - target) / bandwidth for value in x]
        w = [mpmath.exp(-(value**2) / 2) for value in d]
        sums = [mpmath.fdot(w, [value**k for value in d]) for k in range(2 * degree + 1)]
        wy = [a * b for a, b in zip(w, y, strict=True)]
        right = [mpmath.fdot(wy, [value**k for value in d]) for k in range(degree + 1)]
        left = [sums[k : k + degree + 1] for k in range(degree + 1)]
        return float(mpmath.lu_solve(mpmath.matrix(left), mpmath.matrix(right))[0])


@every_degree
def test_ten_digits_in_tails_and_gaps(rng, degree):
    x = np.r_[rng.normal(size=150), 5, 6.5, 6.6, 8.5 + 0.01 * rng.random(70)]
    y = np.sin(x) + rng.normal(size=len(x))
    targets = np.linspace(x.min() - 1, 9.5, 8001)
    fits = KernelRegression(0.2, degree=degree).fit(x[:, None], y).predict(targets[:, None])
    expected = [precise_fit(x, y, target, 0.2, degree) for target in targets[::500]]
    assert_allclose(fits[::500], expected, rtol=1e-10, atol=1e-10)


def test_dense_data_keep_their_digits_far_outside(rng):
    X, y = wave(rng, 30_000)
    X[X > 0.5] += 2
    targets = np.array([-30, -3, -0.4, 0.6, 1.2, 1.5, 2.3, 3.1, 5, 20])[:, None]
    fits = KernelRegression(0.1, degree=0).fit(X, y).predict(targets)
    assert_allclose(fits, reference.kernel_regression(X, y, targets, 0.1, degree=0), atol=1e-10)


@pytest.mark.parametrize("case", range(5))
def test_agrees_with_r_ksmooth(case):
    stored = json.loads(Path(__file__).with_name("r_ksmooth.json").read_text())
    fit = stored["fits"][case]
    kernel, factor = ("box", 0.5) if fit["kernel"] == "box" else ("gaussian", 0.3706506)
    model = KernelRegression(factor * fit["bandwidth"], kernel, degree=0)
    ours = model.fit(np.c_[stored["x"]], stored["y"]).predict(np.c_[fit["targets"]])
    theirs = np.array(fit["fits"], float)
    # R cuts its Gaussian off at four deviations, where it is 3e-4, and gives NA for empty windows.
    uncut = kernel == "box" or 4 * model.bandwidth_ > np.ptp(stored["x"])
    known = ~np.isnan(theirs)
    assert known.sum() > 40
    assert_allclose(ours[known], theirs[known], rtol=1e-12 if uncut else 2e-3)


@every_kernel
@pytest.mark.parametrize(("n", "p"), [(300, 1), (20_000, 1), (300, 2)])
def test_offsets_and_units_cost_no_digits(rng, kernel, n, p):
    X, y = wave(rng, n, p)
    X, y = np.round(X * 2**20), np.round(y * 2**10)
    expected = KernelRegression(2**18, kernel).fit(X, y).predict(X)
    for offset, unit in [(1.7e15, 1), (0, 2.0**-400), (-(2.0**40), 2.0**300)]:
        moved = (X + offset) * unit
        fits = KernelRegression(2**18 * unit, kernel).fit(moved, y).predict(moved)
        assert_allclose(fits, expected, rtol=0, atol=1e-8)
    raised = KernelRegression(2**18, kernel).fit(X, y + 2**40).predict(X)
    assert_allclose(raised, expected + 2**40, rtol=3e-16)


@every_kernel
@every_degree
@pytest.mark.parametrize("p", [1, 2])
def test_far_from_the_data_gives_the_nearest_response(rng, kernel, degree, p):
    X, y = wave(rng, 400, p)
    targets = np.full((4, p), 0.5)
    targets[:, 0] = [-1e300, -1e9, 1e9, 1e300]
    fits = KernelRegression(0.1, kernel, degree).fit(X, y).predict(targets)
    assert_allclose(fits, y[[X[:, 0].argmin(), X[:, 0].argmax()]].repeat(2), rtol=1e-13)


@every_kernel
@pytest.mark.parametrize("p", [1, 2])
def test_too_few_points_lower_the_degree(kernel, p):
    model = KernelRegression(10, kernel, degree=2)
    two_points = np.array([[0.0], [0], [2]]).repeat(p, axis=1)
    assert_allclose(model.fit(two_points, [0, 2, 5]).predict([[0.5] * p]), 2)
    assert_allclose(model.fit(two_points[:2], [0, 2]).predict([[0.5] * p]), 1)
    assert_allclose(KernelRegression(kernel=kernel).fit([[1] * p], [7]).predict([[3] * p]), 7)


def test_constant_and_repeated_columns_change_nothing(rng):
    X, y = wave(rng, 200)
    wide = np.c_[np.ones(200), X, 3 * X]
    fits = KernelRegression([1, 0.1 * 2**0.5, 0.3 * 2**0.5], degree=2).fit(wide, y).predict(wide)
    assert_allclose(fits, KernelRegression(0.1, degree=2).fit(X, y).predict(X), atol=1e-10)


@pytest.mark.parametrize("p", [1, 2])
def test_extreme_bandwidths(rng, p):
    X, y = wave(rng, 300, p)
    assert_allclose(KernelRegression(5e-324, degree=2).fit(X, y).predict(X), y)
    basis = reference.polynomial_features(X, 0, 2)
    fits = KernelRegression(1e308, degree=2).fit(X, y).predict(X)
    assert_allclose(fits, basis @ np.linalg.lstsq(basis, y)[0], atol=1e-11)


@pytest.mark.parametrize(
    ("p", "kernel", "degree", "ties", "weighted"),
    [
        (1, "gaussian", 1, False, False),
        (1, "gaussian", 0, True, True),
        (1, "tricube", 2, True, False),
        (2, "gaussian", 1, False, True),
        (2, "gaussian", 0, True, False),
    ],
)
def test_cv_minimises_the_leave_one_out_error(rng, p, kernel, degree, ties, weighted):
    X, y = wave(rng, 90, p)
    X = (np.round(X, 1) if ties else X) * [1, 1000][:p]
    w = rng.uniform(0.2, 3, 90) if weighted else np.ones(90)
    h = KernelRegression("cv", kernel, degree).fit(X, y, w if weighted else None).bandwidth_
    errors = [
        reference.leave_one_out_error(X, y, factor * h, kernel, degree, w)
        for factor in (1, 0.8, 0.98, 1.02, 1.3, 3)
    ]
    assert errors[0] <= min(errors) * (1 + 1e-9)


def test_copies_of_rows_do_not_shrink_the_bandwidth(rng):
    X, y = wave(rng, 100)
    doubled = KernelRegression().fit(np.r_[X, X], np.r_[y, y])
    assert doubled.bandwidth_ == pytest.approx(KernelRegression().fit(X, y).bandwidth_)


@pytest.mark.parametrize(("p", "noise"), [(1, 0.3), (1, 1e-3), (2, 0.3)])
def test_the_search_on_large_data_is_close_to_the_exact_one(rng, monkeypatch, p, noise):
    X, y = wave(rng, 1500, p, noise)
    exact = KernelRegression().fit(X, y).bandwidth_
    monkeypatch.setattr(_bandwidth, "MOST_POINTS_ON_A_LINE", 400)
    monkeypatch.setattr(_bandwidth, "MOST_POINTS_IN_SPACE", 500)
    assert_allclose(KernelRegression().fit(X, y).bandwidth_, exact, rtol=0.05 if p == 1 else 0.25)


@pytest.mark.parametrize("p", [1, 2])
def test_a_fit_owns_its_data_and_pickles_plainly(rng, p):
    X, y = wave(rng, 50, p)
    model, targets = KernelRegression().fit(X, y), X.copy()
    expected = model.predict(targets)
    assert_array_equal(targets, X)
    X[:], y[:] = 0, 0
    saved = pickle.dumps(model)
    assert b"fastreg." not in saved
    assert_array_equal(pickle.loads(saved).predict(targets), expected)


@pytest.mark.parametrize(
    "params",
    [{"bandwidth": value} for value in (0, -1, np.nan, "scott", None, [1, 2], [0])]
    + [{"degree": 3}, {"degree": 1.5}, {"kernel": "normal"}],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        KernelRegression(**params).fit([[0], [1]], [0, 1])


def test_conforms():
    assert_conforms(KernelRegression())


def test_rows_that_differ_only_in_their_last_bits_are_sorted(rng):
    x = np.r_[-1e6, 1 + 1e-8 * rng.random(3000)][:, None]
    y = rng.normal(size=len(x))
    fits = KernelRegression(1e-10).fit(x, y).predict(x)
    assert_allclose(fits[1:9], reference.kernel_regression(x, y, x[1:9], 1e-10), atol=1e-11)
