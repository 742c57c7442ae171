import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

from fastreg import solvers
from fastreg.exceptions import SeparationWarning
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._glm.fit import fit_glm
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data
from tests.hard_cases import a, e, i


def separated(*arguments, **options):
    with pytest.warns(SeparationWarning):
        fit = solvers.glm(*arguments, **options)
    assert not fit.converged
    assert np.isfinite(fit.coef).all()
    return fit.separated


def test_quasi_separation_names_its_column_and_gets_the_others_right():
    X, y = pd.DataFrame({"dose": a, "rare": i < 8}), 1.0 * ((e > 0) | (i < 8))
    with pytest.warns(SeparationWarning, match="perfectly by column 'rare'\\. "):
        fit = solvers.glm(X, y, "binomial")
    assert_allclose([fit.intercept, fit.coef[0]], [-0.1241895, -0.0269219], atol=1e-7)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("n", [40, 20_000])
def test_complete_separation(rng, link, n):
    X = rng.normal(size=(n, 3)) * [1e6, 1e-6, 1]
    assert separated(X, X[:, 1] > 0, "binomial", link=link)[0] == 1


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "multinomial"])
@pytest.mark.parametrize("n", [300, 60_000])
@pytest.mark.parametrize(("level", "named"), [(2, {2}), (0, {1, 2, 3})])
def test_a_level_with_one_response(rng, family, n, level, named):
    group = rng.integers(0, 4, n)
    group[(group == level) & (np.arange(n) > 60)] = 3
    X = np.c_[rng.normal(size=n), np.eye(4)[group, 1:]]
    y = rng.geometric(0.3, n) % {"binomial": 2, "multinomial": 3}.get(family, 99) * (group != level)
    assert set(separated(X, y, family)) == named


def test_ties_on_a_slanted_plane(rng):
    X = np.c_[rng.integers(-3, 4, (500, 2)), rng.normal(size=500)]
    side = X[:, 0] + X[:, 1]
    y = np.where(side == 0, rng.random(500) < 0.5, side > 0)
    assert set(separated(X, y, "binomial")) == {0, 1}


def test_only_unpenalised_columns_separate():
    X, y = np.c_[a, i < 8], 1.0 * ((e > 0) | (i < 8))
    assert separated(X, y, "binomial", alpha=0.1, penalty_factor=[1, 0]) == (1,)
    assert solvers.glm(X, y, "binomial", alpha=0.1, penalty_factor=[0, 1]).converged
    assert solvers.glm(np.c_[a], a > 0, "binomial", alpha=1e-14).converged


def test_more_columns_than_rows(rng):
    X = sparse.random_array((200, 20_000), density=0.002, rng=rng)
    assert separated(X, np.arange(200) % 2, "binomial")
    assert separated(rng.normal(size=(20, 50)), np.arange(20) % 2, "binomial")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_verdicts_agree_with_linear_programming(rng, link):
    verdicts = []
    for trial in range(120):
        X = rng.normal(size=(16, 3)) if trial % 2 else rng.integers(0, 3, (16, 3))
        y = np.r_[0, 1, rng.logistic(size=14) < 2 * (X - X.mean())[2:, 0]]
        A = np.c_[np.ones(16), X] * (2 * y - 1)[:, None]
        verdicts.append(-linprog(-A.sum(axis=0), -A, np.zeros(16), bounds=(-1, 1)).fun > 1e-7)
        fit = fit_glm(GlmProblem(Data(X, y), as_family("binomial", link)))
        assert bool(fit.separated) == verdicts[-1] == (not fit.converged)
    assert 10 < sum(verdicts) < 110
