"""Each build of the robust fits' inner loops against the baseline."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import solvers
from fastreg._kernels import instruction_set
from tests.processes import run_python


def results():
    rng, found = np.random.default_rng(0), []
    for n in [*range(40, 49), 40_003]:
        X = rng.normal(size=(n, 2))
        Y = X + rng.standard_t(2, (n, 2)) / 4
        found += list(solvers.huber(X, Y[:, 0], sample_weight=rng.random(n)).coef)
        for y, loss in [(Y[:, 0], "absolute_error"), (Y, "squared_error")]:
            fit = solvers.ransac(X, y, loss=loss, random_state=0)
            found += [*fit.coef.ravel(), fit.n_iter]
    return found


@cache
def results_with(name):
    code = f"import json; from {__name__} import results; print(json.dumps(results()))"
    return json.loads(run_python(code, FASTREG_SIMD=name))


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_variant_agrees_with_the_baseline(name):
    if name not in instruction_set.AVAILABLE:
        pytest.skip(f"the processor has no {name}")
    assert_allclose(results_with(name), results_with("baseline"), rtol=1e-9, atol=1e-11)
