"""Small fits of each kind, and refused ones, give back all their memory."""

import warnings

import numpy as np
import pytest
from scipy import sparse

import fastreg
from fastreg import solvers
from tests.leaks import assert_no_leak

N = 24
rng = np.random.default_rng(0)
ROWS = rng.normal(size=(N, 2))
RESPONSE = 1.0 + rng.permutation(N) % 2
WIDE = rng.normal(size=(N, 70))
OPTIONS = {
    "ElasticNetCV": {"alphas": 2, "cv": 2},
    "LassoCV": {"alphas": 2, "cv": 2},
    "LogisticRegressionCV": {"Cs": 1, "cv": 2},
    "KernelRegression": {"bandwidth": 1.0},
    "TheilSenRegressor": {"max_subpopulation": 20, "random_state": 0},
    "RANSACRegressor": {"max_trials": 8, "random_state": 0},
}


def estimator(name):
    def fit_and_use(X, y):
        model = getattr(fastreg, name)(**OPTIONS.get(name, {})).fit(X, y)
        return model.predict(X) if hasattr(model, "predict") else model.transform(X)

    return fit_and_use


def table(X, y):
    return {"a": X[:, 0], "b": X[:, 1], "y": y - 1}


FITS = {name: estimator(name) for name in fastreg.__all__ if name[0].isupper()} | {
    "ols": solvers.ols,
    "aliased": lambda X, y: solvers.ols(X[:, [0, 1, 0]], y),
    "wide ridge": lambda X, y: solvers.ridge(np.hstack([X, WIDE]), y, 1.0),
    "wide lasso": lambda X, y: solvers.elastic_net(np.hstack([X, WIDE]), y, 0.1),
    "sparse": lambda X, y: solvers.ols(sparse.csr_array(X * (X > 0)), y),
    "partial_fit": lambda X, y: fastreg.Ridge().partial_fit(X, y).partial_fit(X, y),
    "multinomial": lambda X, y: solvers.glm(X, np.arange(N) % 3, "multinomial"),
    "L1 logistic": lambda X, y: solvers.glm(
        np.hstack([X, WIDE]), y - 1, "binomial", alpha=0.1, l1_ratio=1
    ),
    "separated": lambda X, y: solvers.glm(X, X[:, 0] > 0, "binomial"),
    "line": lambda X, y: solvers.theil_sen_line(X[:, 1], y),
    "smoother": lambda X, y: fastreg.KernelRegression(1.0).fit(X[:, 1:], y).predict(X[:, 1:]),
    "grouped": lambda X, y: solvers.ols_grouped(X, y, np.arange(N) % 11 / 2),
    "rolling": lambda X, y: solvers.ols_rolling(X, y, 6),
    "lm": lambda X, y: fastreg.lm(X, y).se,
    "formula": lambda X, y: fastreg.glm("y ~ a + b", table(X, y), family="binomial").se,
}


@pytest.fixture(autouse=True)
def no_warnings():
    with warnings.catch_warnings(action="ignore"):
        yield


@pytest.mark.parametrize("kind", FITS)
def test_a_fit_leaks_nothing(kind):
    assert_no_leak(lambda: FITS[kind](ROWS.copy(), RESPONSE.copy()))


@pytest.mark.parametrize("kind", FITS)
def test_a_refusal_leaks_nothing(kind):
    def refused():
        X = ROWS.copy()
        X[-1, 1] = np.inf
        with pytest.raises(ValueError, match=r"[Ii]nfinit"):
            FITS[kind](X, RESPONSE.copy())

    assert_no_leak(refused)
