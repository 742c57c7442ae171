"""The curve kernels on each instruction set, and on one thread or two."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

from fastreg import KernelRegression, KernelRidge, PolynomialFeatures
from fastreg._kernels import instruction_set
from fastreg.solvers._curves.smoother import KERNELS
from tests.processes import run_python


def results():
    rng, found = np.random.default_rng(0), []
    for n, p in [(40_003, 1), (701, 1), (555, 2), (333, 4)]:
        X, y, w = rng.random((n, p)), rng.normal(size=n), rng.random(n)
        for kernel in KERNELS:
            for degree in range(3):
                model = KernelRegression(0.06 * p * p, kernel, degree).fit(X, y, w)
                found += list(model.predict(X[:1001])[::50])
    found += list(KernelRegression().fit(X, X[:, 0] ** 2).bandwidth_)
    found += list(PolynomialFeatures(4).fit_transform(rng.random((3000, 4))).sum(axis=0))
    for p in (3, 30):
        X, y = rng.normal(size=(601, p)), rng.normal(size=601)
        for kernel in ("rbf", "laplacian", "poly"):
            found += list(KernelRidge(kernel=kernel).fit(X, y).predict(X)[::50])
    return found


@cache
def results_with(name):
    code = f"import json; from {__name__} import results; print(json.dumps(results()))"
    return json.loads(run_python(code, FASTREG_SIMD=name))


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_variant_agrees_with_the_baseline(name):
    if name not in instruction_set.AVAILABLE:
        pytest.skip(f"the processor has no {name}")
    assert_allclose(results_with(name), results_with("baseline"), rtol=1e-11, atol=1e-11)


def test_the_thread_count_changes_no_bit():
    with threadpool_limits(1):
        alone = results()
    with threadpool_limits(2):
        assert results() == alone
