"""Agreement with glmnet, through the conversions that docs/lasso.md gives."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import PredefinedSplit

from fastreg import LassoCV, solvers

STORED = json.loads(Path(__file__).with_name("glmnet_lasso.json").read_text())


@pytest.mark.parametrize("stored", STORED["fits"])
def test_coefficients(stored):
    X, y = map(np.array, STORED["data"][stored["data"]].values())
    options, mix = dict(stored["options"]), stored["alpha"]
    weights = options.get("weights")
    factors = np.array(options.get("penalty.factor", np.ones(X.shape[1])))
    deviation = np.sqrt(np.cov(y, aweights=weights, ddof=0))
    for lam, expected in zip(stored["lambda"], stored["coef"], strict=True):
        alpha = lam * (mix + (1 - mix) / deviation)
        fit = solvers.elastic_net(
            X,
            y,
            alpha,
            lam * mix / alpha,
            fit_intercept=options.get("intercept", True),
            sample_weight=weights,
            penalty_factor=factors / factors.mean(),
            standardize=stored["standardize"],
            bounds=(options.get("lower.limits"), options.get("upper.limits")),
        )
        assert_allclose([fit.intercept, *fit.coef], expected, rtol=0, atol=2e-8)
        assert_array_equal(fit.coef != 0, np.array(expected[1:]) != 0)


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_cross_validation(rule):
    stored = STORED["cv"]
    model = LassoCV(
        alphas=stored["lambda"], cv=PredefinedSplit(stored["folds"]), standardize=True, rule=rule
    ).fit(*STORED["data"]["tall"].values())
    assert_allclose(model.mse_path_.mean(axis=1), stored["cvm"], rtol=1e-9)
    assert model.alpha_ == stored[f"lambda.{rule}"]
