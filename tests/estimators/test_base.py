"""The protocol that every estimator inherits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastreg import (
    HuberRegressor,
    LassoCV,
    LinearRegression,
    PoissonRegressor,
    RANSACRegressor,
    Ridge,
    RidgeCV,
)
from fastreg.exceptions import NotFittedError
from tests.hard_cases import a, b, e, u
from tests.processes import run_python

X, y = np.c_[a, b], a - b + e


def test_grid_search_over_a_pipeline():
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1e4, 1]})
    assert search.fit(X, y).best_params_ == {"ridge__alpha": 1}
    assert "Ridge" in search._repr_html_()


def test_weights_are_routed_on_request():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        Ridge().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight="w").set_score_request(sample_weight=False)
        model = pickle.loads(pickle.dumps(clone(model)))
        folds = [(np.arange(100), np.arange(100, 200))]
        result = cross_validate(model, X, y, cv=folds, params={"w": u}, return_estimator=True)
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            cross_validate(Ridge(), X, y, params={"sample_weight": u})
    assert_allclose(result["estimator"][0].coef_, Ridge().fit(X[:100], y[:100], u[:100]).coef_)


@pytest.mark.parametrize(
    ("table", "first", "second"),
    [(pd.DataFrame, "a", "b"), (pl.DataFrame, "a", "b"), (pd.DataFrame, 0, 1)],
)
def test_reordered_columns_are_refused(table, first, second):
    fit = LinearRegression().fit(table({first: a, second: b}), y)
    with pytest.raises(ValueError, match="same order"):
        fit.predict(table({second: b, first: a}))


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    model = LinearRegression()
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, y * np.nan)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_repr_shows_what_differs_from_the_defaults():
    assert repr(Ridge(2.0, positive=True)) == "Ridge(alpha=2.0, positive=True)"


def test_runs_without_scikit_learn():
    printed = run_python("""
        import sys
        sys.modules["sklearn"] = None
        import fastreg
        X, y = [[0], [1], [2], [4]], [1, 3, 5, 9]
        print(round(fastreg.LinearRegression().fit(X, y).score(X, y), 9))
        print(fastreg.RidgeCV(cv=2).fit(X, y).alpha_)
    """)
    assert printed.split() == ["1.0", "0.1"]


def test_metadata_follow_the_requests_of_splitters_and_inner_estimators():
    groups = np.arange(len(y)) % 6
    with sklearn.config_context(enable_metadata_routing=True):
        for inner in (None, GroupKFold(2)):
            options = {"cv": GroupKFold(3), "params": {"groups": groups}}
            assert cross_validate(LassoCV(cv=inner), X, y, **options)["test_score"].min() > 0.3
        weighted = LinearRegression().set_fit_request(sample_weight=True)
        robust = make_pipeline(RANSACRegressor(weighted, random_state=0)).fit(X, y, sample_weight=u)
    assert_allclose(robust.predict(X), RANSACRegressor(random_state=0).fit(X, y, u).predict(X))


def test_fitted_numbers_have_numpys_methods():
    for model in (RidgeCV(), LassoCV(), HuberRegressor(), PoissonRegressor()):
        fitted = vars(model.fit(X, np.abs(y)))
        for name in fitted.keys() & {"intercept_", "alpha_", "best_score_", "scale_"}:
            assert type(fitted[name]) is np.float64, name
