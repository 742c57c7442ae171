"""The thread rules."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from fastreg import RidgeCV, solvers
from fastreg._kernels import threads
from tests.processes import run_python

needs_openmp = pytest.mark.skipif(not threads.has_openmp(), reason="a serial build")


def fits():
    rng = np.random.default_rng(0)
    for n, p in [(60_000, 7), (6000, 150), (1500, 500), (150, 2000)]:
        X, y = rng.normal(size=(n, p)), rng.normal(size=n)
        yield solvers.ols(X, y).coef
        yield RidgeCV().fit(X, y).scores_
        X[:, 1] = X[:, 0] + 1e-9 * X[:, 1]
        yield solvers.ols(X, y).coef
    X = sparse.random_array((20_000, 3000), density=2e-3, rng=rng)
    yield solvers.ridge(X, rng.normal(size=20_000)).coef


def test_the_thread_count_changes_no_bit():
    with threadpool_limits(1):
        alone = list(fits())
    with threadpool_limits(3):
        for shared, expected in zip(fits(), alone, strict=True):
            assert_array_equal(shared, expected)


@needs_openmp
def test_limits_are_obeyed():
    with threadpool_limits(3):
        assert threads.max_threads() == 3
    code = "from fastreg._kernels import threads; print(threads.max_threads())"
    assert run_python(code, OMP_NUM_THREADS="1") == "1"


@needs_openmp
def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    printed = run_python("""
        from joblib import Parallel, cpu_count, delayed
        from fastreg._kernels.threads import max_threads
        print(max(Parallel(2)(delayed(max_threads)() for _ in "ab")) <= max(cpu_count() // 2, 1))
    """)
    assert printed == "True"


def test_concurrent_fits_agree_and_restore_blas(rng):
    X, y = rng.normal(size=(2000, 140)), rng.normal(size=2000)
    expected = solvers.ols(X, y).coef
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        for coef in pool.map(lambda _: solvers.ols(X, y).coef, range(12)):
            assert_array_equal(coef, expected)
        assert threadpool_info() == before


def test_a_hold_on_blas_may_end_on_another_thread():
    before, hold = threadpool_info(), threads.serial_blas()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold.__enter__).result()
        hold.__exit__()
        assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_can_fit():
    code = """
        import multiprocessing, numpy as np, fastreg
        X = np.random.default_rng(0).normal(size=(5000, 150))
        def fit():
            return fastreg.solvers.ols(X[:, 1:], X[:, 0]).intercept
        expected = fit()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(fit).get(60) == expected)
    """
    assert run_python(code, OMP_NUM_THREADS="2") == "True"


@pytest.mark.parametrize("count", [1, 2])
def test_ctrl_c_stops_a_fit_of_hours(rng, count):
    n = 2**31 - 1
    X, y = np.broadcast_to(rng.normal(size=400), (n, 400)), np.broadcast_to(1.0, n)
    # The timer's thread can only run if the fit has released the GIL.
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with threadpool_limits(count):
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            solvers.ols(X, y)
    signal.signal(signal.SIGINT, previous)
    assert solvers.ols([[0], [1]], [1, 3]).coef[0] == pytest.approx(2)
