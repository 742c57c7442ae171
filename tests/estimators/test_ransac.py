import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import make_regression
from sklearn.tree import ExtraTreeRegressor

from fastreg import LinearRegression, RANSACRegressor
from fastreg.exceptions import ConvergenceWarning, NotFittedError
from tests.estimator_checks import assert_conforms


def noisy(n, p=2, targets=None):
    r = np.random.default_rng(n)
    X = r.normal(size=(n, p))
    y = X @ r.normal(size=(p, targets or 1)) + r.standard_t(2, (n, targets or 1)) / 2
    return X, y if targets else y[:, 0]


def test_conforms():
    # Repeating a row adds votes, and weighting it does not.
    assert_conforms(RANSACRegressor(random_state=0), excused=["check_sample_weight_equivalence"])


@pytest.mark.parametrize("base", [LinearRegression, linear_model.LinearRegression])
def test_textbook_example(base):
    X, y = make_regression(1000, 1, n_informative=1, noise=0, random_state=0)
    r = np.random.RandomState(0)
    X[:50], y[:50] = r.normal(3, 0.5, (50, 1)), r.normal(-3, 10, 50)
    model = RANSACRegressor(base(), random_state=0).fit(X, y)
    assert type(model.estimator_) is base
    assert model.estimator_.coef_ == pytest.approx(82.19039084, abs=1e-8)
    assert_array_equal(model.inlier_mask_, np.arange(1000) >= 50)
    assert LinearRegression().fit(X, y).coef_ == pytest.approx(54.5, abs=1)
    assert_allclose(model.predict(X), model.estimator_.predict(X))


@pytest.mark.parametrize(("n", "targets"), [(40, None), (1500, None), (400, 3), (400, 1)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "squared_error", "min_samples": 6},
        {"stop_probability": 1, "residual_threshold": 1.5},
        {"stop_score": 0.5},
        {"min_samples": 2, "max_trials": 10},
        {"stop_n_inliers": 20},
        {"estimator": linear_model.LinearRegression(fit_intercept=False)},
        {"estimator": linear_model.LinearRegression(positive=True), "max_trials": 10},
        {"estimator": linear_model.Ridge(0.01), "min_samples": 8, "max_trials": 10},
        {"is_data_valid": lambda X, y: X[0, 0] > 0, "is_model_valid": lambda m, X, y: X[1, 1] > 0},
        {"loss": lambda y, p: abs(y - p).reshape(len(y), -1).max(axis=1), "max_trials": 10},
    ],
)
def test_a_seed_gives_scikit_learns_fit(n, targets, options):
    X, y = noisy(n, targets=targets)
    weights = 1 + np.arange(n) % 3
    if targets == 1 and "Ridge" in str(options):
        y = y[:, 0]  # scikit-learn would broadcast a column against a vector
    ours = RANSACRegressor(random_state=n, **options).fit(X, y, weights)
    theirs = linear_model.RANSACRegressor(random_state=n, **options).fit(X, y, weights)
    assert_array_equal(ours.inlier_mask_, theirs.inlier_mask_)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-10)
    for name in ("trials", "skips_no_inliers", "skips_invalid_data", "skips_invalid_model"):
        assert getattr(ours, f"n_{name}_") == getattr(theirs, f"n_{name}_")


def test_a_random_estimator_is_repeatable_and_left_alone():
    X, y = noisy(100)
    tree = ExtraTreeRegressor()
    model = RANSACRegressor(tree, min_samples=0.5, max_trials=3, random_state=0)
    assert_array_equal(model.fit(X, y).predict(X), model.fit(X, y).predict(X))
    assert tree.random_state is None
    assert not hasattr(tree, "tree_")


def test_skips():
    X, y = noisy(100)
    model = RANSACRegressor(is_data_valid=lambda X, y: False, max_skips=3)
    with pytest.raises(ValueError, match="more iterations than `max_skips`"):
        model.fit(X, y)
    assert model.n_skips_invalid_data_ == 4
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.warns(ConvergenceWarning, match="exited early"):
        RANSACRegressor(max_skips=1, stop_probability=1, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": linear_model.Ridge()}, "needs to be explicitly set"),
        ({"estimator": LinearRegression}, "estimator must be an object"),
        ({"estimator": linear_model.Lars(), "min_samples": 5}, "does not support sample_weight"),
        ({"is_model_valid": True}, "is_model_valid must be a function"),
        ({"loss": "huber"}, "loss must be one of"),
        ({"loss": lambda y, p: 0.0}, "one value for each of the 100 rows"),
        ({"max_trials": 0}, "could not find a valid consensus set"),
    ],
)
def test_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        RANSACRegressor(**options).fit(*noisy(100), np.ones(100))


def test_a_pickle_holds_only_the_mask():
    X, y = noisy(20_000)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = RANSACRegressor(random_state=0).fit(frame, y)
    saved = pickle.dumps(model)
    assert len(saved) < 20_000 + 2000
    assert_array_equal(pickle.loads(saved).predict(frame), model.predict(frame))
