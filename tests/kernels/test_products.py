"""Products with a design, in every form that is read in place or copied."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg._kernels import products
from fastreg._kernels.storage import is_canonical
from fastreg.solvers._conversion import as_design

FORMS = {
    "rows": np.array,
    "columns": np.asfortranarray,
    "float32 rows": np.float32,
    "float32 columns": lambda X: X.astype("f4", order="F"),
    "reversed rows": lambda X: X[::-1].copy()[::-1],
    "reversed columns": lambda X: np.asfortranarray(X[:, ::-1])[:, ::-1],
    "separate columns": lambda X: {j: column.copy() for j, column in enumerate(X.T)},
    "mixed columns": lambda X: {j: x.astype("f4" if j % 2 else "f8") for j, x in enumerate(X.T)},
    "frame": pd.DataFrame,
}
SHAPES = [(1, 1), (1, 9), (7, 2), (13, 5), (70, 19), (1100, 3), (21_000, 6), (9, 2500)]


def values(rng, shape):
    return np.round(64 * rng.normal(3, 1, shape)) / 64


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_dense_products(rng, form, shape):
    X, (n, p) = values(rng, shape), shape
    design, rows = as_design(FORMS[form](X)), rng.integers(0, n, 11)
    assert (design.toarray() == X).all()
    for k in (1, 3, 5):
        for shift in (None, values(rng, p)):
            A, V, R = X - (0 if shift is None else shift), values(rng, (k, p)), values(rng, (k, n))
            assert_allclose(products.predict(design, V, 2.0, shift)[0], A @ V.T + 2)
            assert_allclose(products.rmatvec(design, R, shift), R @ A)
            assert_allclose(products.predict(design.take(rows), V, 0.0, shift)[0], A[rows] @ V.T)


@pytest.mark.parametrize("form", [*FORMS.values(), sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_shows_behind_a_zero_coefficient(rng, form, bad):
    for place in [(0, 0), (12, 4), (8, 3)]:
        X = values(rng, (13, 5))
        X[place] = bad
        fitted, finite = products.predict(as_design(form(X)), np.zeros(5), 0.0)
        assert not finite
        assert np.flatnonzero(fitted).tolist() == [place[0]]


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_sparse_predictions(rng, layout, index):
    X = values(rng, (3000, 40)) * (rng.random((3000, 40)) < np.linspace(0, 1, 40))
    stored, V = sparse.coo_array(X).asformat(layout), values(rng, (5, 40))
    stored.indptr, stored.indices = stored.indptr.astype(index), stored.indices.astype(index)
    assert is_canonical(stored)
    assert_allclose(products.predict(as_design(stored), V, np.arange(5))[0], X @ V.T + range(5))
    assert_allclose(products.predict(as_design(stored), V[0], 1.0)[0], X @ V[0] + 1)


@pytest.mark.parametrize(
    ("indptr", "indices", "canonical"),
    [
        ([0, 2, 2, 3], [1, 2, 0], True),
        ([0, 2, 2, 3], [2, 1, 2], False),
        ([0, 2, 2, 3], [1, 1, 0], False),
        ([0, 2, 2, 3], [1, 3, 0], False),
        ([0, 2, 2, 3], [-1, 2, 0], False),
        ([0, 9, 2, 3], [0, 1, 2], False),
        ([0, 2, 2, 4], [0, 1, 2], False),
    ],
)
def test_only_well_formed_ascending_indices_are_canonical(indptr, indices, canonical):
    X = sparse.csr_array(np.eye(3))
    X.indptr[:], X.indices[:] = indptr, indices
    assert is_canonical(X) == canonical


def test_row_products(rng):
    X, shift, factor = values(rng, (50, 3000)), values(rng, 3000), values(rng, 3000)
    A = (X - shift) * factor
    assert_allclose(products.row_products(as_design(X.T), shift, factor), A @ A.T, atol=1e-8)
