"""Imports follow the layers of docs/architecture.md, and a first fit loads little."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import fastreg
from tests.processes import run_python

PACKAGE = Path(fastreg.__file__).parent
# Shared modules at the top of the package, such as _parameters, lie below all of these.
LAYERS = {"_kernels": 1, "solvers": 2, "metrics": 3, "models": 4, "estimators": 5, "plot": 6}


def test_imports_point_down():
    upward = [
        f"{file.relative_to(PACKAGE)} imports {target}"
        for folder, layer in LAYERS.items()
        for file in (PACKAGE / folder).rglob("*.p[yx]*")
        if file.suffix != ".pyc"
        for target in re.findall(
            r"(?:from|import) fastreg(?:\.| import )(\w+)", file.read_text("utf-8")
        )
        if LAYERS.get(target, 0) > layer
    ]
    assert not upward


@pytest.mark.parametrize("suffix", ["", ".solvers", ".models", ".metrics", ".plot"])
def test_every_public_name_loads(suffix):
    package = import_module(f"fastreg{suffix}")
    assert package.__all__
    assert all(getattr(package, name).__doc__ for name in package.__all__)


def test_fitting_loads_no_heavy_library():
    printed = run_python("""
        import sys, numpy as np, fastreg
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(60, 2)), rng.integers(1, 3, 60)
        for name in fastreg.__all__:
            if name[0].isupper():
                model = getattr(fastreg, name)().fit(X, y)
                model.score(X, y) if hasattr(model, "score") else model.transform(X)
        print(sorted({"sklearn", "pandas", "matplotlib", "scipy.stats", "dask"} & set(sys.modules)))
    """)
    assert printed == "[]"
