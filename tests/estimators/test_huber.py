import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

from fastreg import HuberRegressor
from tests.estimator_checks import assert_conforms
from tests.reference.robust import huber_objective


@pytest.fixture
def problem(rng):
    X = rng.normal(size=(3000, 3))
    return X, X.sum(axis=1) + rng.standard_t(2, 3000)


def test_conforms():
    assert_conforms(HuberRegressor())


@pytest.mark.parametrize("options", [{}, {"epsilon": 2.0, "alpha": 50.0, "fit_intercept": False}])
def test_has_scikit_learns_objective(problem, options):
    weights = np.arange(3000) % 3
    ours = HuberRegressor(**options).fit(*problem, weights)
    theirs = linear_model.HuberRegressor(**options).fit(*problem, weights)
    assert_allclose(np.r_[ours.coef_, ours.scale_], np.r_[theirs.coef_, theirs.scale_], rtol=1e-4)
    assert (ours.outliers_ != theirs.outliers_).sum() <= 1
    low, high = (
        huber_objective(*problem, m.intercept_, m.coef_, m.scale_, m.epsilon, m.alpha, weights)
        for m in (ours, theirs)
    )
    assert low <= high * (1 + 1e-14)


def test_warm_start(problem):
    X, y = problem
    model = HuberRegressor(warm_start=True).fit(X, y)
    assert model.fit(X, y).n_iter_ == 0
    for other in [(X, X[:, 0]), (X, 1e6 * y), (X + 1e5, 1e-6 * y), (X[:, :2], y)]:
        assert_allclose(model.fit(*other).coef_, HuberRegressor().fit(*other).coef_, 1e-8, 1e-12)


def test_a_pickle_holds_only_the_mask(problem):
    assert len(pickle.dumps(HuberRegressor().fit(*problem))) < 3000 + 1000
