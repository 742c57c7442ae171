"""partial_fit gives the one-shot answer, and memory-mapped X is not loaded."""

import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fastreg import ElasticNet, Lasso, LinearRegression, Ridge
from tests import nist

MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    LinearRegression(positive=True),
    Ridge(3.0),
    Ridge(3.0, standardize=True, fit_intercept=False, penalty_factor=[0, 1, 2, 1, 1, 1]),
    Lasso(0.02, standardize=True, penalty_factor=[1, 1, 1, 1, 2, 1]),
    Lasso(budget=0.2, penalty_factor=[1, 1, 1, 1, 2, 1]),
    ElasticNet(0.01, l1_ratio=0.0),
    ElasticNet(0.01, bounds=(-1e3, 0.3), warm_start=True),
]


def problem(rng, n=300):
    Z = rng.normal(size=(n, 2))
    late = np.arange(n) > 0.8 * n
    X = np.c_[1.7e9 + np.arange(n), 1e7 * Z[:, 0], 1e-5 * Z[:, 1], late, ~late, np.full(n, 0.1)]
    return X, 0.01 * np.arange(n) + Z @ [1, -2] + late + rng.normal(size=n)


def stream(model, X, y, cuts, weights=None, store=np.asarray):
    for rows in map(slice, *zip(*pairwise([0, *cuts, len(y)]), strict=True)):
        model.partial_fit(store(X[rows]), y[rows], None if weights is None else weights[rows])
    return model


def assert_same_fit(found, expected, rtol=1e-9):
    assert_allclose(found.coef_, expected.coef_, rtol=rtol, strict=True)
    assert_allclose(found.intercept_, expected.intercept_, rtol=rtol, strict=True)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("cuts", [[], [1], [2, 3, 40, 299], range(1, 300)], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_any_batching_gives_the_one_shot_answer(rng, model, cuts, weighted):
    X, y = problem(rng)
    X[:, 5] *= model.fit_intercept
    weights = rng.random(300) * (np.arange(300) % 9 != 2) if weighted else None
    expected = clone(model).fit(X, y, weights)
    assert_same_fit(stream(clone(model), X, y, cuts, weights), expected)
    if len(cuts) < 9:
        assert_same_fit(stream(clone(model), X, y, cuts, weights, sparse.csr_array), expected)


@pytest.mark.parametrize("name", nist.BEST_DIGITS)
def test_nist_one_row_at_a_time(reference_data, name):
    X, y, has_intercept, certified, _ = nist.load(reference_data, name)
    fit = stream(LinearRegression(fit_intercept=has_intercept), X, y, range(1, len(y)))
    found = np.r_[fit.intercept_, fit.coef_][1 - has_intercept :]
    assert nist.digits(found, certified) > nist.BEST_DIGITS[name] - 0.5


@pytest.mark.parametrize("model", [LinearRegression(), Ridge([1.0, 50.0]), Ridge()], ids=repr)
def test_several_targets_and_extreme_units(rng, model):
    X, Y = rng.normal(size=(40, 3)) * [1e-150, 1, 1e150], rng.normal(size=(40, 2))
    assert_same_fit(stream(clone(model), X, Y, [1, 2, 20]), clone(model).fit(X, Y))


@pytest.mark.parametrize("alpha", [0.0, 1e-14])
def test_lasso_on_nearly_dependent_columns(rng, alpha):
    X = np.vander(1 + rng.random(300), 7)[:, :-1]
    y = X @ [1, -2, 3, -4, 5, -6] + 0.01 * rng.normal(size=300)
    assert_same_fit(stream(Lasso(alpha), X, y, [1, 100]), Lasso(alpha).fit(X, y), 1e-7)


@pytest.mark.parametrize("targets", [(), (1,), (3,)], ids=str)
@pytest.mark.parametrize("model", [Lasso(0.05), ElasticNet(0.05, fit_intercept=False)], ids=repr)
def test_lasso_keeps_its_shapes_with_more_columns_than_rows(rng, model, targets):
    X, y = rng.normal(size=(60, 90)) + 1, rng.normal(size=(60, *targets))
    found, expected = stream(clone(model), X, y, [1, 30]), clone(model).fit(X, y)
    assert_same_fit(found, expected)
    assert np.shape(found.dual_gap_) == np.shape(found.n_iter_) == np.shape(expected.n_iter_)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), Ridge(3.0, standardize=True), ElasticNet(0.01), ElasticNet(l1_ratio=0)],
    ids=repr,
)
def test_continues_from_fit_and_from_a_pickle(rng, model):
    X, y = problem(rng)
    resumed = pickle.loads(pickle.dumps(clone(model).fit(X[:100], y[:100])))
    resumed = pickle.loads(pickle.dumps(resumed.partial_fit(X[100:260], y[100:260])))
    assert_same_fit(resumed.partial_fit(X[260:], y[260:]), clone(model).fit(X, y))
    assert_same_fit(resumed.fit(X[200:], y[200:]), clone(model).fit(X[200:], y[200:]), 0)


@pytest.mark.parametrize("model", [LinearRegression(), Lasso()], ids=repr)
def test_never_forgets_the_rows_of_a_fit(rng, model):
    X, y = rng.normal(size=(5, 99)), rng.normal(size=5)
    with pytest.raises(ValueError, match="give every batch to partial_fit"):
        clone(model).fit(X, y).partial_fit(X, y)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso()], ids=repr)
def test_a_refused_batch_changes_nothing(rng, model):
    X, y = problem(rng)
    X = pd.DataFrame(X, columns=list("abcdef"))
    model = clone(model).partial_fit(X, y)
    before = pickle.dumps(model)
    for batch in [(X, y * np.nan), (X * np.inf, y), (X[list("bacdef")], y), (X, np.c_[y, y])]:
        with pytest.raises(ValueError, match=r"NaN|infinity|order|targets"):
            model.partial_fit(*batch)
    with pytest.raises(ValueError, match="Negative"):
        model.partial_fit(X, y, -1)
    assert pickle.dumps(model) == before


def test_memory_mapped_x_is_not_copied(rng, tmp_path):
    X, y = rng.normal(size=(100_000, 20)).astype(np.float32), rng.normal(size=100_000)
    np.save(tmp_path / "X.npy", X)
    expected = Ridge().fit(X, y).coef_
    tracemalloc.start()
    found = Ridge().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y).coef_
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_array_equal(found, expected)
    assert peak < X.nbytes / 20
