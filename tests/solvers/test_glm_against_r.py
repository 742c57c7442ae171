"""Agreement with the values that r_glm.R stores."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import solvers
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._glm.fit import fit_glm
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data

R = json.loads(Path(__file__).with_name("r_glm.json").read_text())
X, w, offset = (np.array(R[name], float) for name in ("X", "w", "offset"))
Y = {name: np.array(values, float) for name, values in R["y"].items()}


def name(case):
    keys = ("family", "link", "power", "l1_ratio", "standardize")
    return "-".join(str(case[key]) for key in keys if key in case)


@pytest.mark.parametrize("case", R["glm"], ids=name)
def test_every_family_and_link(case):
    family = as_family(case["family"], case["link"], case.get("power"), case.get("theta"))
    y = Y[case["response"]]
    fit = fit_glm(GlmProblem(Data(X, y, w), family, offset=offset, inference=True))
    assert fit.converged
    assert_allclose(np.r_[fit.intercept, fit.coef], case["coef"], rtol=1e-8)
    assert_allclose(np.linalg.norm(fit.covariance_root, axis=1), case["se"], rtol=1e-8)
    assert_allclose(fit.deviance, case["deviance"], rtol=1e-11)
    assert_allclose(w @ family.deviance(y, fit.eta), case["deviance"], rtol=1e-11)

    mu = family.mean(fit.eta)
    assert_allclose(family.predictor(mu), fit.eta, rtol=1e-12)
    fisher = family.slope(fit.eta) ** 2 / family.variance(mu)
    assert_allclose(family.fisher_weight(fit.eta), fisher, rtol=1e-12)
    if family.name == "binomial":
        loglik = family.log_likelihood(y, fit.eta, trials=w).sum()
    elif family.name == "gaussian":
        loglik = family.log_likelihood(y, fit.eta, fit.deviance / len(y) / w).sum()
    else:
        free = family.name in ("gamma", "inverse_gaussian")
        loglik = w @ family.log_likelihood(y, fit.eta, fit.deviance / w.sum() if free else 1)
    assert_allclose(loglik, np.nan if case["loglik"] is None else case["loglik"], rtol=1e-10)


def test_estimated_theta():
    fit = solvers.glm(X, Y["count"], "negative_binomial", sample_weight=w, offset=offset)
    assert_allclose(np.r_[fit.intercept, fit.coef], R["nb"]["coef"], rtol=1e-7)
    assert_allclose(fit.family.theta, R["nb"]["theta"], rtol=1e-8)
    assert_allclose(fit.theta_se, R["nb"]["theta_se"], rtol=1e-4)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("case", R["glmnet"], ids=name)
def test_glmnet(case, layout):
    fit = solvers.glm(
        layout(X),
        Y[case["response"]],
        case["family"],
        link=case["link"],
        alpha=0.02,
        l1_ratio=case["l1_ratio"],
        sample_weight=w,
        standardize=case["standardize"],
        penalty_factor=None if case["standardize"] else R["penalty_factor"],
    )
    expected = np.array(case["coef"])
    if case["family"] == "multinomial" and not case["standardize"]:
        expected[:, 1] -= expected[:, 1].mean()  # unpenalised, so fixed only up to a constant
    assert_allclose(fit.coef, expected[..., 1:], rtol=1e-6, atol=1e-8)
    assert_allclose(fit.intercept, expected[..., 0], rtol=1e-6)
