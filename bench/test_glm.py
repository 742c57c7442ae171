from functools import lru_cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from bench.peers import estimator
from tests.reference import glm as reference

SOLVERS = ["scikit-learn", "scikit-learn newton-cholesky", "scikit-learn newton-cg"]
NAMES = {"poisson": "PoissonRegressor", "gamma": "GammaRegressor"}


@lru_cache(maxsize=1)
def problem(family, n, p, classes=1, signals=None):
    """Columns that share a common factor, and a response that they explain in part."""
    rng = np.random.default_rng(n + p)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    signals = signals or p
    eta = X[:, :signals] @ rng.normal(size=(signals, classes)) / np.sqrt(signals)
    if family == "multinomial":
        return X, np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
    if family == "binomial":
        return X, 1 * (rng.logistic(size=n) < 2 * eta[:, 0])
    mu = np.exp(0.5 * eta[:, 0])
    return X, 1.0 * rng.poisson(mu) if family == "poisson" else rng.gamma(2, mu / 2)


def objective(family, X, y, l1=0.0, l2=0.0):
    def loss(fit):
        coef = np.atleast_2d(fit.coef_)
        eta = X @ coef.T + fit.intercept_
        penalty = l1 * np.abs(coef).sum() + l2 * np.sum(coef**2) / 2
        if family == "multinomial":
            return penalty - np.log(reference.softmax(eta)[np.arange(len(y)), y]).sum()
        eta = eta[:, 0]
        if family == "gamma":
            return penalty + np.sum(y * np.exp(-eta) + eta)
        cumulant = np.exp(eta) if family == "poisson" else np.logaddexp(0, eta)
        return penalty + np.sum(cumulant - y * eta)

    return loss


def fitted(coef, intercept):
    return SimpleNamespace(coef_=coef, intercept_=intercept)


def unpenalised(contender, family, X, y):
    if contender == "reference":
        return lambda: fitted(*reference.newton(X, y, family))
    if contender == "glum":
        model = estimator(contender, "GeneralizedLinearRegressor")
        return lambda: model(family=family).fit(X, y)
    if contender == "rustystats":
        return rustystats(family, X, y)
    library, _, solver = contender.partition(" ")
    if family in NAMES and (library == "sklearnex" or solver == "newton-cg"):
        pytest.skip(f"{contender} has no such model")
    model = estimator(library, NAMES.get(family, "LogisticRegression"))
    options = {"alpha": 0} if family in NAMES else {"C": 1e12 if library == "sklearnex" else np.inf}
    return lambda: model(solver=solver or "lbfgs", **options).fit(X, y)


def rustystats(family, X, y):
    peer, polars = pytest.importorskip("rustystats"), pytest.importorskip("polars")
    columns = {f"x{j}": X[:, j] for j in range(X.shape[1])}
    table = polars.DataFrame({**columns, "y": 1.0 * y})
    terms = {name: {"type": "linear"} for name in columns}

    def run():
        b = peer.glm_dict(response="y", terms=terms, data=table, family=family).fit().params
        return fitted(b[1:], b[0])

    return run


@pytest.mark.parametrize(
    "contender", ["fastreg", "reference", *SOLVERS, "sklearnex", "glum", "rustystats"]
)
@pytest.mark.parametrize(("n", "p"), [(1_000_000, 20), (100_000, 150)])
@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_tall(race, contender, family, n, p):
    X, y = problem(family, n, p)
    work = f"{'Logistic' if family == 'binomial' else family.title()} regression, {n:,} × {p}"
    race(work, contender, unpenalised(contender, family, X, y), objective(family, X, y), target=4)


@pytest.mark.parametrize("contender", ["fastreg", *SOLVERS[::2]])
@pytest.mark.parametrize(("n", "p"), [(700, 600), (400, 12_000)])
def test_many_columns(race, contender, n, p):
    X, y = problem("binomial", n, p, signals=20)
    library, _, solver = contender.partition(" ")
    model = estimator(library, "LogisticRegression")(solver=solver or "lbfgs")
    work, loss = f"Logistic regression, C = 1, {n:,} × {p:,}", objective("binomial", X, y, l2=1)
    race(work, contender, lambda: model.fit(X, y), loss, target=1)


@pytest.mark.parametrize("contender", ["fastreg", *SOLVERS, "sklearnex"])
def test_multinomial(race, contender):
    X, y = problem("multinomial", 100_000, 40, 8)
    library, _, solver = contender.partition(" ")
    model = estimator(library, "LogisticRegression")(solver=solver or "lbfgs")
    work, loss = "Multinomial, 100,000 × 40, 8 classes", objective("multinomial", X, y, l2=1)
    race(work, contender, lambda: model.fit(X, y), loss, target=3)


@pytest.mark.parametrize("contender", ["fastreg", "glmnet", "scikit-learn liblinear"])
def test_l1(race, request, contender):
    X, y = problem("binomial", 3000, 4000, signals=60)
    strength = 0.1 * np.abs(X.T @ (y - y.mean())).max()
    if contender == "glmnet":
        r = request.getfixturevalue("r")
        r.put("X", X)
        r.put("y", y)
        r.run("suppressMessages(library(glmnet))")
        r.put("strength", [strength / len(y)])
        call = 'fit <- glmnet(X, y, "binomial", lambda = strength, standardize = FALSE)'
        run, unpack = lambda: r.run(call), lambda _: fitted(r.get("fit$beta"), r.get("fit$a0"))
    else:
        model = estimator(contender.split()[0], "LogisticRegression")
        run, unpack = lambda: model(C=1 / strength, l1_ratio=1, solver="liblinear").fit(X, y), None
    loss = objective("binomial", X, y, l1=strength)
    work = "L1 logistic, 3,000 × 4,000"
    race(work, contender, run, lambda fit: loss(unpack(fit) if unpack else fit), target=2)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn", "scikit-learn liblinear"])
def test_sparse_text(race, contender):
    rng = np.random.default_rng(0)
    n, p, words = 20_000, 100_000, 60
    columns = (p ** rng.random(n * words)).astype(np.int32)  # Zipf's law
    rows = np.repeat(np.arange(n, dtype=np.int32), words)
    X = sparse.csr_array((np.full(n * words, words**-0.5), (rows, columns)), (n, p))
    eta = X @ rng.normal(size=p)
    y = 1 * (rng.logistic(size=n) < 3 * (eta - eta.mean()))
    library, _, solver = contender.partition(" ")
    model = estimator(library, "LogisticRegression")(solver=solver or "lbfgs")
    work, loss = "Logistic regression, sparse, 20,000 × 100,000", objective("binomial", X, y, l2=1)
    race(work, contender, lambda: model.fit(X, y), loss, target=1)


@pytest.mark.parametrize("contender", ["fastreg", "reference", *SOLVERS[:2]])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_small_fit(race, contender, family):
    X, y = problem(family, 100, 5)
    work = f"`{NAMES.get(family, 'LogisticRegression')}.fit`, 100 × 5"
    race(work, contender, unpenalised(contender, family, X, y), objective(family, X, y), target=10)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn"])
def test_one_row(race, contender):
    X, y = problem("binomial", 100, 5)
    model, row = estimator(contender, "LogisticRegression")().fit(X, y), X[:1]
    work = "`LogisticRegression.predict_proba`, one row"
    race(work, contender, lambda: model.predict_proba(row), lambda p: round(p[0, 0], 3), target=10)
