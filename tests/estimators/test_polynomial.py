import pickle
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fastreg import LinearRegression, PolynomialFeatures
from tests.estimator_checks import assert_conforms
from tests.reference.curves import polynomial_features

DEGREES = [(0, 1), (0, 2), (1, 3), (2, 2), (2, 4), (3, 5), (5, 5), (6, 7)]


@pytest.mark.parametrize("layout", ["C", "F", sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("degree", DEGREES)
def test_matches_the_definition(rng, degree, interaction_only, layout):
    for n, p, bias in [(1, 3, True), (513, 5, False), (9, 1, True)]:
        X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.7)
        model = PolynomialFeatures(degree, interaction_only=interaction_only, include_bias=bias)
        if callable(layout):
            out = model.fit_transform(layout(X))
            assert type(out) is layout
            assert out.has_canonical_format
            out = out.toarray()
        else:
            out = model.set_params(order=layout).fit_transform(X)
            assert out.flags[layout]
        assert_allclose(out, polynomial_features(X, *degree, interaction_only, bias), rtol=1e-14)


@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("degree", [0, 3, (2, 3)])
def test_names_and_powers_are_scikit_learns(rng, degree, interaction_only):
    X = pd.DataFrame(rng.normal(size=(4, 3)), columns=["a b", "c^2", "é"])
    ours = PolynomialFeatures(degree, interaction_only=interaction_only).fit(X)
    theirs = preprocessing.PolynomialFeatures(degree, interaction_only=interaction_only).fit(X)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.powers_, theirs.powers_)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).transform(X), theirs.transform(X))


def test_recovers_a_cubic_in_a_pipeline():
    x = np.arange(5)
    model = make_pipeline(PolynomialFeatures(3), LinearRegression(fit_intercept=False))
    model.fit(x[:, None], 3 - 2 * x + x**2 - x**3)
    assert_allclose(model[-1].coef_, [3, -2, 1, -1], atol=1e-13)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.float32])
def test_small_types_neither_wrap_nor_round(dtype, store):
    out = PolynomialFeatures((10, 10)).fit_transform(store(np.array([[127]], dtype)))
    assert out[0, 1] == pytest.approx(127.0**10, rel=1e-15)


def test_sparse_columns_past_32_bits():
    p = 100_000
    X = sparse.csr_array(([2.0, 3.0], ([0, 0], [0, p - 1])), shape=(1, p))
    out = PolynomialFeatures((3, 3), include_bias=False).fit_transform(X)
    assert out.indices.tolist() == [0, p - 1, comb(p + 1, 2) - 1, comb(p + 2, 3) - 1]
    assert out.data.tolist() == [8, 12, 18, 27]


def test_high_interactions_skip_the_lower_ones(rng):
    X = rng.uniform(1, 2, size=(3, 70))
    model = PolynomialFeatures((69, 70), interaction_only=True)
    expected = polynomial_features(X, 69, 70, interaction_only=True)
    assert_allclose(model.fit_transform(X), expected, rtol=1e-13)
    assert_allclose(model.fit_transform(sparse.csr_array(X)).toarray(), expected, rtol=1e-13)


def test_set_output():
    X = pd.DataFrame({"a": [1, 2], "b": [3.0, 4.0]}, index=["p", "q"])
    frame = make_pipeline(PolynomialFeatures()).set_output(transform="pandas").fit_transform(X)
    assert frame.loc["q"].to_dict() == {"1": 1, "a": 2, "b": 4, "a^2": 4, "a b": 8, "b^2": 16}
    with sklearn.config_context(transform_output="polars"):
        frame = PolynomialFeatures().fit_transform(X)
    assert isinstance(frame, pl.DataFrame)
    assert frame["a b"].to_list() == [3, 8]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_refuses_what_cannot_be_held(store):
    with pytest.raises(MemoryError, match=r"polynomial expansion to [\d,]+ .* GB"):
        PolynomialFeatures(6).fit_transform(store(np.ones((1000, 200))))
    with pytest.raises(ValueError, match="too large"):
        PolynomialFeatures(40).fit(store(np.ones((1, 200))))
    with pytest.raises(ValueError, match="overflow"):
        PolynomialFeatures(4).fit_transform(store([[1e80]]))
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        PolynomialFeatures().fit([[1.0]]).transform(store([[1.0], [np.nan]]))


@pytest.mark.parametrize("degree", [-1, 2.5, (3, 2), (1, 2, 3), "2", None, 10**9])
def test_bad_degrees(degree):
    with pytest.raises(ValueError, match="degree"):
        PolynomialFeatures(degree).fit([[1.0]])


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_conforms():
    assert_conforms(PolynomialFeatures())
    for check in [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ]:
        check("PolynomialFeatures", PolynomialFeatures())
