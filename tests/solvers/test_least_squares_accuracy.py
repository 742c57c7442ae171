"""Certified values, and the inputs on which other tools are silently wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import LinearRegression, Ridge, solvers
from fastreg._kernels.linear.least_squares import NullVector
from fastreg.solvers._linear.minimum_norm import shorten
from tests import nist
from tests.hard_cases import a, b, e, i, tiny_beside_timestamps, u
from tests.reference.least_squares import precise_ridge


def parameters(fit):
    return np.r_[fit.intercept, fit.coef]


def assert_precise(fit, X, y, rtol, **options):
    coef, intercept = precise_ridge(X, y, **options)
    assert_allclose(parameters(fit), np.r_[intercept, coef], rtol=rtol, atol=1e-30)


@pytest.mark.parametrize("name", nist.BEST_DIGITS)
def test_nist_in_any_row_order(reference_data, rng, name):
    X, y, has_intercept, certified, _ = nist.load(reference_data, name)
    for trial in range(20):
        order = rng.permutation(len(y)) if trial else np.arange(len(y))
        stored = sparse.csr_array(X[order]) if trial % 4 == 3 else X[order]
        fit = LinearRegression(fit_intercept=has_intercept).fit(stored, y[order])
        found = np.r_[fit.intercept_, fit.coef_][1 - has_intercept :]
        assert nist.digits(found, certified) > nist.BEST_DIGITS[name] - 0.1


@pytest.mark.parametrize("name", ["Longley", "Filip", "Wampler5"])
def test_nist_repeated_to_a_large_size(reference_data, name):
    X, y, _, certified, _ = nist.load(reference_data, name)
    fit = solvers.ols(np.tile(X, (3000, 1)), np.tile(y, 3000))
    assert nist.digits(parameters(fit), certified) > min(nist.BEST_DIGITS[name] - 0.1, 11)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("X", "y", "alpha", "expected"),
    [
        (np.c_[1.7e9 + i], 0.5 * i + e, 0, [-8.4741762e8, 0.49848095]),
        (np.c_[1e7 * a, b], a + 2 * b + e, 0, [-0.076902067, 9.2819143e-8, 2.2011768]),
        (
            np.c_[1e5 * u, np.eye(4)[np.arange(200) % 4, 1:]],
            10 * u + i % 4 + e,
            1,
            [-0.1255432, 1.015166e-4, 0.7706333, 1.942131, 3.048660],
        ),
    ],
    ids=["timestamp", "mixed units", "ridge with dummies"],
)
def test_known_answers(X, y, alpha, expected, store):
    fit = Ridge(alpha).fit(store(X), y) if alpha else LinearRegression().fit(store(X), y)
    assert_allclose(np.r_[fit.intercept_, fit.coef_], expected, rtol=4e-7)


def test_dummy_trap_is_reported():
    fit = LinearRegression().fit(np.c_[np.eye(2)[np.arange(200) % 2], a], a + i % 2 + e)
    assert (fit.rank_, fit.aliased_) == (2, (1,))
    assert_allclose(fit.coef_, [-1.0176094 / 2, 1.0176094 / 2, 0.94163216], rtol=1e-7)


@pytest.mark.parametrize("seed", range(25))
def test_units_offsets_and_dependence(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(12, 60), rng.integers(2, 7)
    Z = rng.integers(-999, 999, (n, p)).astype(float)
    Z = np.c_[Z, Z[:, 0] - 2 * Z[:, 1], np.full(n, 3.0)][:, rng.permutation(p + 2)]
    y = Z @ rng.normal(size=p + 2) + 100 * rng.normal(size=n)
    X = (Z + rng.choice([0, 1e6, 1.7e12], p + 2)) * 2.0 ** rng.integers(-30, 30, p + 2)
    weights = rng.random(n) if seed % 2 else None
    fit = solvers.ols(sparse.csc_array(X) if seed % 3 == 0 else X, y, sample_weight=weights)
    assert fit.rank == p
    assert_precise(fit, X, y, 1e-8, weights=weights)


@pytest.mark.parametrize("n", [50, 50_000])
@pytest.mark.parametrize("unit", [1e-250, 1e-170, 1e-120, 1e160, 1e250])
def test_extreme_magnitudes(rng, unit, n):
    X, y, w = rng.normal(size=(n, 3)), rng.normal(size=n), rng.random(n)
    plain = solvers.ols(X, y, sample_weight=w)
    assert_allclose(
        solvers.ols(X * [1, unit, 1], y, sample_weight=w).coef * [1, unit, 1], plain.coef
    )
    assert_allclose(solvers.ols(X, y * unit, sample_weight=w).coef / unit, plain.coef)
    assert_allclose(solvers.ols(X, y, sample_weight=w * unit).coef, plain.coef)


@pytest.mark.parametrize("noise", [1e-2, 1e-4, 1e-6, 1e-9])
def test_large_and_nearly_collinear(rng, noise):
    X = rng.normal(size=(40, 4))
    X[:, 3] = X[:, 0] + noise * X[:, 3]
    y = 1 + X.sum(axis=1) + noise * rng.normal(size=40)
    assert_precise(solvers.ols(np.tile(X, (2000, 1)), np.tile(y, 2000)), X, y, 1e-11)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [100, 30_000])
def test_dependence_up_to_the_rounding_of_the_data(rng, dtype, n):
    X = rng.normal(50, 1, (n, 3)).astype(dtype)
    y = X @ [1, 2, 3] + rng.normal(size=n)
    basic = solvers.ols(X, y).coef
    fit = solvers.ols(np.c_[X, X[:, 0] + X[:, 1]], y)
    assert fit.aliased == (3,)
    assert_allclose(fit.coef[:3] + fit.coef[3] * np.array([1, 1, 0]), basic, rtol=1e-4)
    assert_allclose(fit.coef[3], fit.coef[:2].sum(), rtol=1e-4)


def test_a_constant_up_to_rounding_is_a_constant():
    fit = solvers.ols(np.c_[a, np.where(u < 0.5, 0.1 + 0.2, 0.3)], a + e)
    assert fit.coef[1] == 0
    assert_allclose(fit.coef[0], solvers.ols(np.c_[a], a + e).coef[0], rtol=1e-15)


def test_a_coarse_float32_column_is_kept():
    X = np.c_[1.7e9 + i, a].astype(np.float32)
    assert_precise(solvers.ols(X, i + a + e), X, i + a + e, 1e-13)


def test_own_constant_column_beside_a_timestamp():
    X, y = np.c_[1.7e9 + i, np.ones(200)], 0.5 * i + e
    assert_precise(solvers.ols(X, y, fit_intercept=False), X, y, 1e-12, fit_intercept=False)


def test_rows_without_weight_may_hold_anything_finite():
    X, y, w = np.c_[a, b], a + e, 1.0 * (i % 3 > 0)
    expected = parameters(solvers.ols(X[w > 0], y[w > 0]))
    X[w == 0], y[w == 0] = 1e300, -1e300
    assert_allclose(parameters(solvers.ols(X, y, sample_weight=w)), expected, rtol=1e-14)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("unit", [1e3, 1e9])
def test_wide_data_in_mixed_units(rng, monkeypatch, unit, alpha, store):
    monkeypatch.setattr("fastreg.solvers._linear.least_squares.FEW_COLUMNS", 0)
    X, y = rng.normal(size=(10, 24)), rng.normal(size=10)
    X[:, 5], X[:, 6] = unit * X[:, 5], 1.7e9 + np.arange(10)
    assert_precise(solvers.ridge(store(X), y, alpha), X, y, 1e-9, alpha=alpha)
    X[3] = X[2]
    assert_precise(solvers.ridge(store(X), y, alpha), X, y, 1e-9, alpha=alpha)


@pytest.mark.parametrize("p", [1, 3, 200])
def test_one_row_or_no_variation(p):
    for n in (1, 2):
        fit = solvers.ols(np.full((n, p), 0.1), np.full(n, 7.0))
        assert (fit.coef == 0).all()
        assert fit.intercept == pytest.approx(7, rel=1e-15)
        assert fit.rank == 0


def test_shortening_keeps_a_small_coefficient_beside_a_large_one(rng):
    # The small one may be a timestamp's, whose error moves every prediction.
    given = np.array([1e-5, 1e7, 1, 1e3, 1, 0, 0, 0, 0])
    sizes = [[0.1, 0, 1e-6, 1e-6, 0], [0, 1e-3, 1, 1, 1], [0, 1, 1, 1, 0], [0, 0, 1, 1, 1]]
    parts = rng.normal(size=(4, 5)) * sizes
    ties = [
        NullVector(np.r_[0:5, 5 + k], np.r_[-part, 1], 0.0, np.ones((2, 9)))
        for k, part in enumerate(parts)
    ]
    coef, A = given[None].copy(), np.r_[np.eye(5), parts]
    shorten(coef, np.zeros(1), ties, None)
    assert_allclose(coef[0], np.linalg.pinv(A.T) @ given[:5], atol=1e-6)
    assert (abs(coef[0] @ A - given[:5]) <= 2e-14 * abs(coef[0]) @ abs(A)).all()


@pytest.mark.parametrize(("n", "copies"), [(200, 1), (12, 4)])
def test_a_tiny_column_tied_to_timestamps_keeps_its_predictions(rng, n, copies):
    X, y, clean = tiny_beside_timestamps(rng, n)
    X = np.tile(X, copies)
    fit, expected = solvers.ols(X, y), solvers.ols(clean, y)
    assert_allclose(
        X @ fit.coef + fit.intercept, clean @ expected.coef + expected.intercept, atol=1e-6
    )


def test_the_rounding_of_an_offset_adds_no_rank_to_wide_data(rng):
    Z, y = rng.normal(size=(20, 4)), rng.normal(size=20)
    X = Z @ rng.normal(size=(4, 80)) + 1e6
    fit, expected = solvers.ols(X, y), solvers.ols(Z, y)
    assert fit.rank == 4
    assert_allclose(X @ fit.coef + fit.intercept, Z @ expected.coef + expected.intercept, atol=1e-7)
