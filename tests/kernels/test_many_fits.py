"""Many fits at once, with each instruction set and number of threads."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from fastreg._kernels import instruction_set
from fastreg.solvers import ols_grouped, ols_rolling
from tests.many_fits import problem
from tests.processes import run_python


def results(n=330, widths=(1, 2, 3, 4, 7, 8, 12)):
    """Fits that are partly quick and partly precise."""
    found = []
    for p in widths:
        X, y = problem(n, p)
        X[100:200, -1] = X[100:200, 0]
        X[250, 0] = 1e305
        options = {"sample_weight": np.arange(n) % 5, "standard_errors": True}
        for fits in (
            ols_rolling(X, y, 40, **options),
            ols_rolling(X, y, halflife=15, alpha=1, fit_intercept=False, min_rows=20, **options),
            ols_grouped(X, y, np.arange(n) // 37, **options),
            ols_grouped(X, y, np.arange(n) % 3, **options),
        ):
            found += [fits.coef.ravel(), fits.intercept, fits.se.ravel(), fits.rank]
    return np.concatenate(found)


@cache
def results_with(name):
    code = f"import json; from {__name__} import results; print(json.dumps(results().tolist()))"
    return json.loads(run_python(code, FASTREG_SIMD=name))


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_variant_agrees_with_the_baseline(name):
    if name not in instruction_set.AVAILABLE:
        pytest.skip(f"the processor has no {name}")
    assert_allclose(results_with(name), results_with("baseline"), rtol=1e-10, atol=1e-12)


def test_the_number_of_threads_changes_no_bit():
    found = []
    for threads in (1, 2):
        with threadpool_limits(threads, user_api="openmp"):
            found.append(results(60_000, [3]))
    assert_array_equal(*found)
