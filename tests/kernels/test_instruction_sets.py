"""Each build of the core's inner loops against the baseline."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg._kernels import instruction_set
from tests.processes import run_python


def results():
    """Fits that reach every inner loop, with every remainder of rows and columns."""
    rng, found = np.random.default_rng(0), []
    for p in [*range(1, 18), 37]:
        n = 30 + p if p % 2 else 3000 + p
        X, y, w = rng.normal(3, 1, (n, p)), rng.normal(size=n), rng.random(n)
        for stored in (X, np.asfortranarray(X), X.astype("f4"), X.astype("f4", order="F")):
            fit = fastreg.LinearRegression().fit(stored, y, w)
            found += [*fit.coef_, *fit.predict(stored[:9])]
        found += list(fastreg.RidgeCV(cv=2).fit(X, y).scores_)
        found += list(fastreg.RidgeCV().fit(X, y).scores_)
        collinear = np.c_[X, X[:, 0] + 1e-8 * rng.normal(size=n)]
        found += list(fastreg.solvers.ols(collinear, y).coef)
    return found


@cache
def results_with(name):
    code = f"""
        import json
        from {__name__} import instruction_set, results
        print(json.dumps([instruction_set.CHOSEN, results()]))
    """
    chosen, found = json.loads(run_python(code, FASTREG_SIMD=name))
    assert chosen == name
    return found


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_variant_agrees_with_the_baseline(name):
    if name not in instruction_set.AVAILABLE:
        pytest.skip(f"the processor has no {name}")
    assert_allclose(results_with(name), results_with("baseline"), rtol=1e-11, atol=1e-13)


def test_an_unknown_variant_is_refused():
    with pytest.raises(AssertionError, match="FASTREG_SIMD is 'mmx'"):
        run_python("import fastreg; fastreg.Ridge", FASTREG_SIMD="mmx")
