"""Coordinate descent at sizes that reach its threads, sweeps and SIMD loops."""

import json
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from fastreg import LassoCV, enet_path, lasso_path, solvers
from fastreg._kernels import instruction_set
from tests.lasso_data import draw
from tests.processes import run_python
from tests.reference import lasso as reference


def results():
    rng, found = np.random.default_rng(0), []
    for n, p in [(33, 70), (101, 203), (1100, 300)]:
        X, y = draw("correlated", n, p, rng)
        for weights in (None, rng.random(n)):
            found += list(solvers.elastic_net(X, y, 1e-3, sample_weight=weights).coef)
    return found


@pytest.mark.parametrize("name", instruction_set.AVAILABLE[:-1])
def test_variant_agrees_with_the_best(name):
    code = f"import json; from {__name__} import results; print(json.dumps(results()))"
    assert_allclose(json.loads(run_python(code, FASTREG_SIMD=name)), results(), atol=1e-9)


def large_fits():
    rng = np.random.default_rng(0)
    X, y = draw("plain", 600, 1200, rng)
    yield lasso_path(X, y, alphas=8, eps=1e-3)[1]
    yield LassoCV(alphas=5, eps=0.05, cv=3).fit(X, y).mse_path_
    X = sparse.random_array((2000, 20_000), density=2e-3, format="csr", rng=rng)
    yield solvers.elastic_net(X, rng.normal(size=2000), 1e-3).coef


def test_the_thread_count_changes_no_bit():
    with threadpool_limits(1):
        alone = list(large_fits())
    with threadpool_limits(2):
        for shared, expected in zip(large_fits(), alone, strict=True):
            assert_array_equal(shared, expected)


@pytest.mark.parametrize(
    ("kind", "n", "p", "l1_ratio"),
    [("plain", 1500, 400, 0.5), ("correlated", 300, 900, 1.0), ("correlated", 60, 1500, 0.02)],
)
def test_large_active_sets_are_optimal(rng, kind, n, p, l1_ratio):
    X, y = draw(kind, n, p, rng)
    alphas, coefs, _ = enet_path(X, y, l1_ratio=l1_ratio, alphas=10, eps=1e-4)
    alone = solvers.elastic_net(X, y, alphas[-1], l1_ratio, fit_intercept=False).coef
    assert np.count_nonzero(alone) > 200
    for coef in (coefs[:, -1], alone):
        assert reference.violation(X, y, coef, alphas[-1], l1_ratio, fit_intercept=False) < 1e-10


def test_a_column_that_its_sketch_misrepresents_still_enters(rng):
    X, y = draw("plain", 40, 100, rng)
    X[0], weights = 1e9, np.arange(40) > 0  # the other rows all round to zero
    fit = solvers.elastic_net(X, y, 0.05, sample_weight=weights)
    assert_allclose(fit.coef, solvers.elastic_net(X[1:], y[1:], 0.05).coef, atol=1e-11)


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("fit", [lasso_path, lambda X, y, **options: LassoCV(**options).fit(X, y)])
def test_ctrl_c_stops_a_long_path(rng, fit, verbose):
    X = sparse.random_array((20_000, 20_000), density=5e-4, format="csc", rng=rng)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        fit(X, rng.normal(size=20_000), alphas=300, eps=1e-8, verbose=verbose)
    signal.signal(signal.SIGINT, previous)
    assert solvers.elastic_net([[0], [2]], [0, 2], 0.5).coef == pytest.approx([0.5])
