"""Fits on a cluster of two worker processes, which already hold the rows."""

import numpy as np
import pytest

import fastreg
from bench.test_glm import objective, problem
from bench.test_least_squares import squares
from tests.cluster import two_workers

da = pytest.importorskip("dask.array")

PARTITIONS = 8


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.mark.parametrize("contender", ["fastreg", "dask-glm"])
@pytest.mark.parametrize(
    ("name", "n", "p"),
    [
        ("LinearRegression", 100_000, 100),
        ("LinearRegression", 1_000_000, 20),
        ("LogisticRegression", 1_000_000, 20),
    ],
)
def test_fit(race, client, contender, name, n, p):
    """Newton's method is the fastest of dask-glm's solvers, which dask-ml's estimators call too."""
    X, y = problem("binomial", n, p)
    lazy = client.persist([da.from_array(v, (n // PARTITIONS, *v.shape[1:])) for v in (X, 1.0 * y)])
    is_logistic = name == "LogisticRegression"
    if contender == "fastreg":
        model = getattr(fastreg, name)(**{"C": np.inf} if is_logistic else {})
    else:
        model = getattr(pytest.importorskip("dask_glm.estimators"), name)(solver="newton")
    loss = objective("binomial", X, y) if is_logistic else squares(X, y)
    work = f"Dask, {'logistic regression' if is_logistic else 'least squares'}, {n:,} × {p}"
    race(work, contender, lambda: model.fit(*lazy), loss, target=2)
