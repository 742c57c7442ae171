"""Saved fits: what a pickle may hold, and that those of every format so far still open."""

import io
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import fastreg as fr
from fastreg._saving import FORMAT
from tests.processes import run_python
from tests.saved.cases import CASES, HOME, answers

FIXTURES = sorted(HOME.glob("format-*/*.pickle"))
PACKAGES = {package.__name__: package for package in (fr, fr.models, fr.solvers)}
# NumPy keeps these for its own pickles. With a fifth argument, _frombuffer needs NumPy 2.3.
NUMPY = {"dtype", "ndarray", "scalar", "_reconstruct", "_frombuffer"}


class Strict(pickle.Unpickler):
    """Opens only fastreg's public classes and NumPy's arrays."""

    def find_class(self, module, name):
        found = super().find_class(module, name)
        if module in PACKAGES:
            assert name in PACKAGES[module].__all__
        else:
            assert (module.partition(".")[0], name in NUMPY) == ("numpy", True), (module, name)
        if name == "_frombuffer":
            return lambda buffer, dtype, shape, order: found(buffer, dtype, shape, order)
        return found


def load(saved):
    return Strict(io.BytesIO(saved)).load()


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_fixture_opens_whole(file):
    found = answers(load(file.read_bytes()))
    for name, expected in json.loads(file.with_suffix(".json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found[name], expected, rtol=1e-6, atol=1e-10, err_msg=name)
        else:
            assert_equal(found[name], expected, err_msg=name)


def test_every_public_kind_of_fit_has_a_fixture():
    files = [HOME / f"format-{FORMAT}" / f"{case}.pickle" for case in CASES]
    saved = {type(load(file.read_bytes())) for file in files}
    public = [getattr(package, name) for package in PACKAGES.values() for name in package.__all__]
    kinds = {kind for kind in public if isinstance(kind, type)}
    # Reports, bases and parts of fits
    others = "Diagnostics LikelihoodRatioTest Summary Table Fit LinearFit Family"
    assert {kind.__name__ for kind in kinds - saved} == set(others.split())


def test_a_new_process_gives_identical_answers(tmp_path):
    fits = {case: make() for case, make in CASES.items()}
    saved = pickle.dumps(fits, protocol=5)
    assert load(saved).keys() == fits.keys()
    (tmp_path / "fits").write_bytes(saved)
    printed = run_python(f"""
        import json, pathlib, pickle
        from tests.saved.cases import answers
        fits = pickle.loads(pathlib.Path({str(tmp_path / "fits")!r}).read_bytes())
        print(json.dumps([answers(fit) for fit in fits.values()]))
    """)
    for (case, fit), found in zip(fits.items(), json.loads(printed), strict=True):
        assert_equal(found, answers(fit), err_msg=case)


@pytest.mark.parametrize("name", [name for name in fr.__all__ if name[0].isupper()])
def test_an_estimator_keeps_no_rows(name):
    def size(n):
        rng = np.random.default_rng(0)
        fit = getattr(fr, name)().fit(rng.normal(size=(n, 2)), rng.integers(1, 3, n))
        return len(pickle.dumps(fit))

    bytes_per_row = (size(600) - size(100)) / 500
    if name.startswith("Kernel"):
        assert bytes_per_row < 64
    else:
        assert round(bytes_per_row) == (name in ("HuberRegressor", "RANSACRegressor"))  # a mask


@pytest.mark.parametrize("case", ["Ridge", "lm", "optim", "solvers.ols"])
def test_a_later_format_is_refused(case):
    fit = CASES[case]()
    with pytest.raises(ValueError, match="newer fastreg"):
        fit.__setstate__(fit.__getstate__() | {"format": FORMAT + 1})
