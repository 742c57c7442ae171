"""Links, deviances and the vectorised exp and log behind them, in every build."""

import json
from functools import cache

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from threadpoolctl import threadpool_limits

from fastreg import solvers
from fastreg._kernels import instruction_set
from fastreg.solvers._glm.families import LINKS, as_family
from tests.processes import run_python

ETA = np.r_[-np.geomspace(1e-9, 700, 60), 0, np.geomspace(1e-9, 700, 60)]


def test_exp_and_log():
    log = as_family("poisson")
    x = np.r_[np.random.default_rng(0).uniform(-707, 709.7, 5000), ETA]
    assert_allclose(log.mean(x), np.exp(x), rtol=5e-16)
    positive = np.r_[np.exp(x), 5e-324, 1e-310]
    assert_allclose(log.predictor(positive), np.log(positive), rtol=5e-16)
    assert_array_equal(log.mean([-np.inf, -800, 710, np.nan]), [0, 0, np.inf, np.nan])
    assert_array_equal(log.predictor([0, -1, np.inf, np.nan]), [-np.inf, np.nan, np.inf, np.nan])


def test_binomial_deviances_keep_their_tails():
    with mpmath.workdps(400):
        cloglog = [float(mpmath.log(-mpmath.expm1(-mpmath.exp(min(e, 7))))) for e in ETA]
    logs = {
        "logit": (special.log_expit(-ETA), special.log_expit(ETA)),
        "probit": (special.log_ndtr(-ETA), special.log_ndtr(ETA)),
        "cloglog": (-np.exp(ETA), cloglog),
        "cauchit": (np.log(np.arctan2(1, ETA) / np.pi), np.log(np.arctan2(1, -ETA) / np.pi)),
    }
    for link, by_response in logs.items():
        for y, expected in enumerate(by_response):
            found = as_family("binomial", link).deviance(np.full(len(ETA), y), ETA) / -2
            assert_allclose(found, expected, rtol=1e-12, atol=1e-300)


def test_the_probit_link_is_the_normal_quantile():
    mu = np.r_[0, np.geomspace(1e-300, 0.49, 50), 1 - np.geomspace(1e-15, 0.49, 20), 1]
    assert_allclose(as_family("binomial", "probit").predictor(mu), special.ndtri(mu), rtol=1e-13)


def test_the_deviance_of_a_huge_count_does_not_cancel():
    found = as_family("poisson", "identity").deviance([1e14 + 1e7], [1e14])
    assert_allclose(found, 1 - 1e-7 / 3, rtol=1e-8)


def results():
    rng, found = np.random.default_rng(0), []
    X = rng.uniform(size=(20_003, 3))
    y, labels = rng.binomial(8, 0.3 + 0.1 * X[:, 0]) / 10 + 0.05, rng.integers(0, 5, len(X))
    for family in ("gaussian", "binomial", "poisson", "gamma", "inverse_gaussian"):
        for link in LINKS:
            if family != "binomial" or not link.startswith("inverse"):
                found += list(solvers.glm(X[:203], y[:203], family, link=link).coef)
    found += list(solvers.glm(X, y, "negative_binomial", theta=2).coef)
    found += list(solvers.glm(X, y > 0.4, "binomial").coef)
    found += list(solvers.glm(X, labels, "multinomial").coef.ravel())
    wide = sparse.random_array((3000, 8000), density=0.003, rng=rng)
    for l1_ratio in (0, 0.5):
        fit = solvers.glm(wide, y[:3000] > 0.4, "binomial", alpha=1e-3, l1_ratio=l1_ratio)
        found += list(fit.coef)
    return found


@cache
def results_with(name):
    code = f"import json, {__name__} as tests; print(json.dumps(tests.results()))"
    return json.loads(run_python(code, FASTREG_SIMD=name))


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_variant_agrees_with_the_baseline(name):
    if name not in instruction_set.AVAILABLE:
        pytest.skip(f"the processor has no {name}")
    assert_allclose(results_with(name), results_with("baseline"), rtol=1e-7, atol=1e-9)


def test_the_thread_count_changes_no_bit():
    with threadpool_limits(1):
        serial = results()
    with threadpool_limits(2):
        assert_array_equal(results(), serial)
