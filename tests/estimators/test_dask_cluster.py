"""Fits on a real cluster of two worker processes."""

import os
import pickle
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from fastreg import Lasso, LinearRegression, LogisticRegression, PoissonRegressor
from tests.cluster import two_workers

CHUNKS = (5000, 0, 1, 12_000, 2999)
MODELS = [LinearRegression(), Lasso(0.01), LogisticRegression(C=np.inf), PoissonRegressor(alpha=0)]


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.fixture
def rows(rng):
    Z = rng.normal(size=(sum(CHUNKS), 3))
    X = np.c_[1.7e9 + np.arange(len(Z)), 1e6 * Z[:, 0], Z[:, 1], Z[:, 1] + 1e-5 * Z[:, 2]]
    return X, 1.0 * (rng.logistic(size=len(Z)) < Z @ [1, -1, 0.2])


def assert_same_fit(found, expected, rtol=1e-6):
    assert_allclose(found.coef_, expected.coef_, rtol=rtol)
    assert_allclose(found.intercept_, expected.intercept_, rtol=rtol)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_ill_conditioned_uneven_partitions_stay_on_the_workers(client, rows, model, monkeypatch):
    X, y = rows
    lazy = client.persist([da.from_array(X, (CHUNKS, 4)), da.from_array(y, (CHUNKS,))])
    received, gather = [], client.gather

    def weighed(*arguments, **options):
        answer = gather(*arguments, **options)
        received.append(len(pickle.dumps(answer)))
        return answer

    monkeypatch.setattr(client, "gather", weighed)
    fit = clone(model).fit(*lazy)
    score = fit.score(*lazy)
    assert 0 < max(received) < y.nbytes / 20
    assert_same_fit(fit, clone(model).fit(X, y))
    assert score == pytest.approx(fit.score(X, y))
    assert_allclose(fit.predict(lazy[0]).compute(), fit.predict(X))


def test_a_table_in_files(client, rows, tmp_path):
    table = pd.DataFrame(rows[0][:, :3], columns=list("abc"))
    table["y"] = np.where(rows[1], "yes", "no")
    for part, start in enumerate(range(0, len(table), 4000)):
        table[start : start + 4000].to_parquet(tmp_path / f"{part}.parquet")
    frame = dd.read_parquet(tmp_path)
    fit = LogisticRegression().fit(frame[list("abc")], frame.y)
    assert_same_fit(fit, LogisticRegression().fit(table[list("abc")], table.y))
    assert fit.feature_names_in_.tolist() == list("abc")


@pytest.mark.parametrize(("model", "fatal_read"), [(MODELS[0], 2), (MODELS[2], 10)], ids=repr)
def test_a_worker_lost_during_a_fit(client, rows, tmp_path, model, fatal_read):
    class Fragile:
        """A partition whose worker dies at a given reading. Defined here, to be sent by value."""

        def __init__(self, block):
            self.block, self.shape = block, block.shape

        def __array__(self, dtype=None, copy=None):
            with open(tmp_path / "reads", "a") as log:
                log.write(".")
            if (tmp_path / "reads").stat().st_size >= fatal_read and not (tmp_path / "x").exists():
                Path.touch(tmp_path / "x")
                os._exit(1)
            return self.block

    X, y = rows
    client.wait_for_workers(2, timeout=120)
    lazy = da.from_array(X, (CHUNKS, 4)).map_blocks(Fragile, meta=X[:0])
    fit = clone(model).fit(lazy, da.from_array(y, (CHUNKS,)))
    assert (tmp_path / "x").exists()
    assert_same_fit(fit, clone(model).fit(X, y))
