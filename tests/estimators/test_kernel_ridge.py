import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import kernel_ridge
from sklearn.model_selection import cross_val_predict

from fastreg import KernelRidge
from tests.estimator_checks import assert_conforms
from tests.reference import curves as reference

KERNELS = ["linear", "poly", "rbf", "laplacian"]


@pytest.mark.parametrize("store", [np.asfortranarray, sparse.csc_matrix])
@pytest.mark.parametrize(("n", "p", "density"), [(450, 3, 1), (200, 40, 0.05), (30, 50, 1)])
@pytest.mark.parametrize("kernel", KERNELS)
def test_matches_the_definition(rng, kernel, n, p, density, store):
    X, T = rng.normal(size=(2, n, p)) * (rng.random((2, n, p)) < density)
    Y, weights, alphas = rng.normal(size=(n, 3)), rng.integers(0, 4, n), [0.5, 2, 0.5]
    model = KernelRidge(alphas, kernel=kernel, gamma=0.1).fit(store(X), Y, weights)
    K = reference.kernel_matrix(X, X, kernel, 0.1)
    dual = np.array([reference.kernel_ridge(K, Y[:, t], alphas[t], weights) for t in range(3)]).T
    assert_allclose(model.dual_coef_, dual, atol=1e-10)
    for targets in (T, sparse.csr_array(T)):
        expected = reference.kernel_matrix(T, X, kernel, 0.1) @ dual
        assert_allclose(model.predict(targets), expected, atol=1e-10)


@pytest.mark.parametrize(
    "params",
    [{"kernel": name} for name in [*KERNELS, "cosine", "additive_chi2", "sigmoid"]]
    + [{"kernel": "chi2", "gamma": 0.5}]
    + [{"kernel": "polynomial", "degree": d, "coef0": c} for d, c in [(2, 0), (2.5, 1), (3, -1)]]
    + [{"kernel": lambda a, b, c: c * np.minimum(a, b).sum(), "kernel_params": {"c": 2}}],
)
@pytest.mark.filterwarnings("ignore:Singular matrix")
def test_agrees_with_scikit_learn(rng, params):
    X, T, y = rng.random((40, 3)), rng.random((7, 3)), rng.normal(size=40)
    ours, theirs = KernelRidge(**params).fit(X, y), kernel_ridge.KernelRidge(**params).fit(X, y)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-10)
    assert_allclose(ours.predict(T), theirs.predict(T), atol=1e-10)


def test_precomputed(rng):
    X, y, weights = rng.normal(size=(300, 2)), rng.normal(size=300), rng.integers(0, 3, 300)
    K = reference.kernel_matrix(X, X, "rbf")
    K.flags.writeable = False
    for w in (None, weights):
        expected = KernelRidge(kernel="rbf", gamma=1).fit(X, y, w).predict(X[:5])
        model = KernelRidge(kernel="precomputed").fit(K, y, w)
        assert_allclose(model.predict(K[:5]), expected, atol=1e-12)
    expected = cross_val_predict(KernelRidge(kernel="rbf", gamma=1), X, y)
    assert_allclose(cross_val_predict(model, K, y), expected, atol=1e-12)
    with pytest.raises(ValueError, match="square"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="symmetric"):
        model.fit(K[::-1], y)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_predicts_in_batches(rng, kernel):
    X, T = rng.normal(size=(800, 10)), rng.normal(size=(8000, 10))
    model = KernelRidge(kernel=kernel, gamma=0.1).fit(X, X[:, 0])
    expected = reference.kernel_matrix(T[::99], X, kernel, 0.1) @ model.dual_coef_
    assert_allclose(model.predict(T)[::99], expected, atol=1e-9)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("p", [1, 40])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_timestamps_cost_distances_no_digits(rng, kernel, p, store):
    X, y = rng.normal(size=(100, p)) * (rng.random((100, p)) < 0.03), rng.normal(size=100)
    X[:, 0] = 1.7e9 + np.arange(100) + 3e7 * (np.arange(100) > 50)
    K = reference.kernel_matrix(X, X, kernel, 0.1)
    fits = KernelRidge(kernel=kernel, gamma=0.1).fit(store(X), y).predict(store(X))
    assert_allclose(fits, K @ reference.kernel_ridge(K, y, 1), atol=1e-13)


@pytest.mark.parametrize(
    ("kernel", "p", "offset", "alpha"),
    [
        ("linear", 2, 1.7e9, 1),
        ("linear", 40, 1.7e9, 1),
        ("linear", 40, 1.7e9, 1e-13),
        ("linear", 40, 0, 1e-13),
        ("linear", 600, 1.7e9, 1),
        ("poly", 2, 2000, 1),
        ("poly", 4, 2000, 1),
    ],
)
def test_offsets_cost_products_no_digits(rng, kernel, p, offset, alpha):
    X, y = rng.normal(size=(20, p)), rng.normal(size=20)
    X[:, 0] = offset + np.arange(20)
    with mpmath.workdps(80):
        K = mpmath.matrix(X) * mpmath.matrix(X).T
        K = K if kernel == "linear" else K.apply(lambda value: (value + 1) ** 3)
        dual = mpmath.lu_solve(K + alpha * mpmath.eye(20), mpmath.matrix(y))
        expected = np.array(list(K * dual), float)
    model = KernelRidge(alpha, kernel=kernel, gamma=1).fit(X, y)
    assert_allclose(model.predict(X), expected, atol=1e-9)
    assert_allclose(model.dual_coef_, np.array(list(dual), float), atol=1e-9)


def test_without_a_penalty(rng):
    X, y = rng.normal(size=(12, 2)), rng.normal(size=12)
    model = KernelRidge(0).fit(X, y)
    assert_allclose(model.dual_coef_, np.linalg.pinv(X @ X.T, 1e-10) @ y, atol=1e-13)
    with pytest.warns(UserWarning, match="singular"):
        model = KernelRidge(0, kernel="laplacian").fit(np.r_[X, X], np.r_[y, y + 2])
    assert_allclose(model.predict(X), y + 1)


def test_refuses_a_matrix_that_cannot_be_held():
    X = np.linspace(0, 1, 2_000_000)[:, None]
    with pytest.raises(MemoryError, match=r"2,000,000 × 2,000,000 values would take 32,000.0 GB"):
        KernelRidge(kernel="rbf").fit(X, X[:, 0])


def test_refuses_a_kernel_that_is_not_finite():
    with pytest.raises(ValueError, match="NaN or infinite"):
        KernelRidge(kernel="poly", degree=0.5).fit([[-2.0], [2.0]], [0, 1])


def test_a_fit_owns_its_data_and_pickles_plainly(rng):
    X = rng.normal(size=(20, 2))
    model, targets = KernelRidge(kernel="rbf").fit(X, X[:, 0]), X.copy()
    expected = model.predict(targets)
    X[:] = 0
    saved = pickle.dumps(model)
    assert b"fastreg." not in saved
    assert_array_equal(pickle.loads(saved).predict(targets), expected)


@pytest.mark.parametrize(
    "params",
    [{"alpha": -1}, {"alpha": [1, 2]}, {"kernel": "gauss"}, {"gamma": -1}, {"kernel_params": 1}],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        KernelRidge(**params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_conforms(kernel):
    assert_conforms(KernelRidge(kernel=kernel))
