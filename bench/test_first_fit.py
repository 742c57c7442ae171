"""A new process that imports a library and fits once."""

import pytest

from tests.processes import run_python

MODULES = {"fastreg": "fastreg", "scikit-learn": "sklearn.linear_model"}


@pytest.mark.parametrize("contender", MODULES)
@pytest.mark.parametrize("name", ["LinearRegression", "LogisticRegression"])
def test_import_and_first_fit(race, contender, name, tmp_path_factory):
    code = f"""
        import numpy as np
        from {MODULES[contender]} import {name}
        X = np.random.default_rng(0).normal(size=(100, 6))
        X, y = X[:, 1:], 1 * (X[:, 0] > X[:, 1])
        print(np.mean(({name}().fit(X, y).predict(X) - y) ** 2))
    """
    work = f"A new process: import, and a first `{name}.fit`"
    # The warm-up leaves compiled bytecode, as an installation by pip would.
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": tmp_path_factory.getbasetemp()}
    race(work, contender, lambda: run_python(code, **cache), float, target=3)
