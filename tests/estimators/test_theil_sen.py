import pickle

import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

from fastreg import TheilSenRegressor
from tests.estimator_checks import assert_conforms


def test_conforms():
    assert_conforms(TheilSenRegressor(max_subpopulation=200, random_state=0))


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"n_subsamples": 4}])
def test_equals_scikit_learn_run_to_convergence(rng, options):
    X = rng.normal(size=(15, 2))
    y = 1 + X.sum(axis=1) + rng.standard_t(2, 15)
    ours = TheilSenRegressor(**options).fit(X, y)
    theirs = linear_model.TheilSenRegressor(tol=1e-12, max_iter=5000, **options).fit(X, y)
    for name in ("coef_", "intercept_", "breakdown_", "n_subpopulation_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)


def test_verbose_and_pickle(rng, capsys):
    model = TheilSenRegressor(verbose=True).fit(rng.normal(size=(100, 1)), rng.normal(size=100))
    assert "4950 subsets of 100 rows" in capsys.readouterr().out
    assert len(pickle.dumps(model)) < 800
