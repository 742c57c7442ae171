import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from fastreg.solvers import ols, ransac
from fastreg.solvers._robust.trials import inlier_threshold
from tests.reference import robust as reference


def contaminated(rng, n=600, p=3, share=0.3, noise=0.05):
    X = rng.normal(size=(n, p))
    y = 4 + X @ np.arange(1.0, p + 1) + noise * rng.normal(size=n)
    good = rng.random(n) > share
    y[~good] += rng.uniform(20, 60, n)[~good]
    return X, y, good


def test_equals_the_reference(rng):
    X, y, good = contaminated(rng)
    fit, (expected, mask) = ransac(X, y, random_state=0), reference.ransac(X, y, 0)
    assert_array_equal(fit.inlier_mask, good)
    assert_array_equal(mask, good)
    assert_allclose(np.r_[fit.intercept, fit.coef], expected, rtol=1e-12)


@pytest.mark.parametrize("share", [0.1, 0.49, 0.7])
def test_recovers_the_line_among_many_outliers(rng, share):
    X, y, good = contaminated(rng, p=1, share=share, noise=0)
    fit = ransac(X, y, residual_threshold=0.1, random_state=0)
    assert_array_equal(fit.inlier_mask, good)
    assert_allclose([fit.intercept, *fit.coef], [4, 1], rtol=1e-12)


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, sparse.csr_array, sparse.csc_array, np.ndarray.tolist, np.float32],
)
def test_every_form_of_x_gives_the_same_fit(rng, convert):
    X, y, _ = contaminated(rng, p=4, share=0.1)
    X = np.float32(X * (rng.random(X.shape) < [0.3, 1, 0.2, 0.9])).astype(float)
    fit, expected = ransac(convert(X), y, random_state=0), ransac(X, y, random_state=0)
    assert_array_equal(fit.inlier_mask, expected.inlier_mask)
    assert_allclose(fit.coef, expected.coef, rtol=1e-10)


def test_offsets_and_units(rng):
    X, y, good = contaminated(rng)
    fit = ransac(X * [1e3, 1e-9, 1e150] + [1.7e12, 0, 0], y + 1e9, random_state=0)
    assert_array_equal(fit.inlier_mask, good)
    assert_allclose(fit.coef * [1e3, 1e-9, 1e150], [1, 2, 3], atol=0.02)


def test_outliers_of_any_size(rng):
    X, y, good = contaminated(rng, share=0.1)
    X[~good], y[~good] = 9.97e36, -1e300
    assert_array_equal(ransac(X, y, random_state=0).inlier_mask, good)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("first", [0, 1], ids=["all dummies", "one dropped"])
def test_rare_levels_are_not_called_outliers(seed, first):
    r = np.random.default_rng(seed)
    level = np.r_[5, 5, 4, r.integers(0, 4, 3000)]
    X = np.c_[np.eye(6)[level, first:], r.normal(size=len(level))]
    truth = 10.0 * level + X[:, -1]
    y = truth + 0.01 * r.normal(size=len(X))
    y[100:200] += 500
    fit = ransac(X, y, residual_threshold=1, stop_probability=0.9999, random_state=seed)
    assert abs(fit.intercept + X @ fit.coef - truth).max() < 0.05


def test_a_zero_threshold_allows_for_rounding(rng):
    X, y, good = contaminated(rng, noise=0)
    assert_array_equal(ransac(X, y, residual_threshold=0, random_state=0).inlier_mask, good)
    y = np.where(good, 0.1, y)  # its median absolute deviation is zero
    assert_array_equal(ransac(X, y, random_state=0).inlier_mask, good)


def test_rows_of_zero_weight_take_no_part(rng):
    X, y, _ = contaminated(rng)
    weights = rng.uniform(1, 2, 600) * (np.arange(600) < 200)
    y[200:] = 1e3 * X[200:, 0]
    fit = ransac(X, y, sample_weight=weights, random_state=0)
    alone = ransac(X[:200], y[:200], sample_weight=weights[:200], random_state=0)
    assert_allclose(fit.coef, alone.coef, rtol=1e-12)
    assert fit.n_iter == alone.n_iter
    mask = fit.inlier_mask
    assert_allclose(fit.coef, ols(X[mask], y[mask], sample_weight=weights[mask]).coef)


def test_without_intercept(rng):
    X, y, good = contaminated(rng, noise=0)
    fit = ransac(X, y - 4, fit_intercept=False, random_state=0)
    assert_array_equal(fit.inlier_mask, good)
    assert_allclose([fit.intercept, *fit.coef], [0, 1, 2, 3], atol=1e-12)


def test_threads_change_no_bit(rng):
    X, y, _ = contaminated(rng, n=60_000, p=6, noise=2)
    with threadpool_limits(1):
        one = ransac(X, y, random_state=3)
    with threadpool_limits(2):
        two = ransac(X, y, random_state=3)
    assert one.n_iter == two.n_iter
    assert_array_equal(one.coef, two.coef)


def test_seeds_states_and_generators(rng):
    X, y, _ = contaminated(rng, noise=3)
    states = [5, np.random.RandomState(5), np.random.default_rng(5), np.random.default_rng(5)]
    seed, state, first, second = (ransac(X, y, random_state=s).coef for s in states)
    assert_array_equal(seed, state)
    assert_array_equal(first, second)
    assert (seed != first).all()


def test_refuses(rng):
    X, y, _ = contaminated(rng)
    with pytest.raises(ValueError, match="n_samples = 3"):
        ransac(X[:3], y[:3])
    with pytest.raises(ValueError, match="no more than it was fitted to"):
        ransac(X, y, residual_threshold=1e-9, random_state=0)
    with pytest.raises(ValueError, match="all 100 trials"):
        ransac(X, y, residual_threshold=1e-9, min_samples=50, random_state=0)
    with pytest.raises(ValueError, match="min_samples must be"):
        ransac(X, y, min_samples=2.5)
    with pytest.raises(ValueError, match="y contains NaN at row 0"):
        ransac(X, y * np.nan, max_trials=np.inf)
    X[599, 1] = np.inf
    with pytest.raises(ValueError, match="infinity at row 599, column 1"):
        ransac(X, y)


@pytest.mark.parametrize("n", [10, 11, 45_056, 70_001])
@pytest.mark.parametrize("kind", ["random", "tied", "periodic"])
def test_the_default_threshold_is_the_median_absolute_deviation(rng, n, kind):
    y = rng.integers(0, 5, n) * 1.0 if kind == "tied" else rng.normal(size=n)
    if kind == "periodic":
        y[::11] += 100
    assert inlier_threshold(None, y, False) == np.median(abs(y - np.median(y)))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_large_samples_with_many_levels(rng, container):
    level = np.r_[:200, rng.integers(0, 200, 2800)]
    X, y = np.eye(200)[level, 1:], 10.0 * level
    y[-3:] += 5
    fit = ransac(container(X), y, residual_threshold=1, random_state=0)
    assert_allclose(fit.coef, 10.0 * np.arange(1, 200))
