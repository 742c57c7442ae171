"""The API for compiled code, through an extension that is built against the public .pxd alone."""

import importlib.util
import re
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import solvers
from fastreg._kernels.threads import has_openmp
from tests.hard_cases import tiny_beside_timestamps
from tests.leaks import assert_no_leak

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="caller.pyx needs POSIX")

PARALLEL = has_openmp() and sys.platform == "linux"  # where the flag for OpenMP is known
MANUAL = Path(__file__).parents[2] / "docs" / "embedding.md"
SETUP = """
from Cython.Build import cythonize
from setuptools import Extension, setup

flags = {"extra_compile_args": ["-O0", "-g0", *OPENMP], "extra_link_args": OPENMP}
extensions = [Extension("*", ["*.pyx"], **flags)]
setup(packages=[], ext_modules=cythonize(extensions, include_path=["api"]))
"""
SQUARES = [
    ("ols", {}),
    ("ridge", {"alpha": 2.0}),
    ("elastic_net", {"alpha": 0.05, "l1_ratio": 0.6}),
    ("elastic_net", {"alpha": 0.05, "l1_ratio": 0.0}),
    ("huber", {"alpha": 0.5, "epsilon": 1.5}),
]
BINOMIAL = {"family": "binomial", "link": "logit"}
GLMS = [
    ("glm", BINOMIAL),
    ("glm", {"family": "binomial", "link": "cloglog", "alpha": 0.02, "l1_ratio": 0.5}),
    ("glm", {"family": "binomial", "link": "probit", "alpha": 0.02}),
    ("glm", {"family": "gaussian", "link": "identity"}),
    ("glm", {"family": "poisson", "link": "log"}),
    ("glm", {"family": "gamma", "link": "log"}),
    ("glm", {"family": "tweedie", "link": "log", "parameter": 1.5}),
    ("glm", {"family": "tweedie", "link": "log", "parameter": 3.0}),
    ("glm", {"family": "negative_binomial", "link": "log", "parameter": 2.0}),
]
EACH_SOLVER = [*SQUARES[:3], SQUARES[4], GLMS[0]]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    (folder / "api" / "fastreg").mkdir(parents=True)
    (folder / "api" / "fastreg" / "__init__.py").touch()
    shutil.copy(Path(fastreg.__file__).with_name("cython_api.pxd"), folder / "api" / "fastreg")
    shutil.copy(Path(__file__).with_name("caller.pyx"), folder)
    (example,) = re.findall(r"^```cython\n(.*?)^```", MANUAL.read_text("utf-8"), re.S | re.M)
    (folder / "manual.pyx").write_text(example, "utf-8")
    (folder / "setup.py").write_text(SETUP.replace("OPENMP", repr(["-fopenmp"] * PARALLEL)))
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    def load(name):
        spec = importlib.util.spec_from_file_location(name, next(folder.glob(f"{name}.*.so")))
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    return load


@pytest.fixture(scope="module")
def caller(load):
    return load("caller")


def problem(rng, options, n=200, p=4):
    X = rng.normal(size=(n, p))
    eta = X[:, :3] @ [0.6, -0.4, 0.2]
    if options.get("family") == "binomial":
        return X, 1.0 * (eta > rng.logistic(size=n))
    return X, rng.gamma(2, np.exp(eta))


def in_python(solver, X, y, parameter=None, **options):
    if parameter:
        options["power" if options["family"] == "tweedie" else "theta"] = parameter
    fit = getattr(solvers, solver)(X, y, **options)
    return np.r_[getattr(fit, "scale", 0), fit.intercept, fit.coef]


def assert_agrees(caller, solver, X, y, rtol=1e-7, **options):
    status, found = caller.Problem(solver, X, y, **options).fit()
    assert status == "ok"
    assert_allclose(found, in_python(solver, X, y, **options), rtol=rtol, atol=1e-13)


@pytest.mark.parametrize(("solver", "options"), SQUARES + GLMS, ids=str)
def test_answers_are_those_of_the_python_solvers(caller, rng, solver, options):
    X, y = problem(rng, options)
    weights, group = rng.random(200) * (np.arange(200) % 7 > 0), np.arange(200) % 2
    for layout in (X, np.asfortranarray(X), np.repeat(X[::-1], 2, axis=1)[::-1, ::2]):
        assert_agrees(caller, solver, layout, y, **options)
    offset = {"offset": rng.random(200)} if solver == "glm" else {}
    more = {"sample_weight": weights, "fit_intercept": False, **offset}
    assert_agrees(caller, solver, X + 1, y, **options, **more)
    assert_agrees(caller, solver, X * [1, 1e7, 1e-7, 1] + [1.7e9, 0, 0, 0], y, 1e-5, **options)
    aliased = np.c_[group, 1 - group, X, X[:, 0] - 100 * X[:, 1], np.full(200, 0.1)]
    if not options.get("l1_ratio"):
        assert_agrees(caller, solver, aliased, y, **options)


@pytest.mark.parametrize(("solver", "options"), SQUARES + GLMS[1:3], ids=str)
def test_more_columns_than_rows(caller, rng, solver, options):
    assert_agrees(caller, solver, *problem(rng, options, 30, 150), 1e-5, **options)


def test_the_shortest_solution_keeps_its_predictions(caller, rng):
    X, y, clean = tiny_beside_timestamps(rng, 200)
    status, found = caller.Problem("ols", X, y).fit()
    expected = in_python("ols", clean, y)
    assert status == "ok"
    assert_allclose(X @ found[2:] + found[1], clean @ expected[2:] + expected[1], atol=1e-6)


def test_separation_is_found_where_python_finds_it(caller, rng):
    verdicts = []
    for trial in range(120):
        X, y = problem(rng, BINOMIAL, n := int(rng.integers(8, 60)))
        y[:2], rare = (0, 1), 1.0 * (np.arange(n) >= n - 2)
        X[:, 3] = [X[:, 3], rare, X[:, 2] + rare, X[:, 3] * (1 + 1e11 * rare[::-1].cumprod())][
            trial % 4
        ]
        with warnings.catch_warnings(action="ignore"):
            fit = solvers.glm(X, y, "binomial")
        status, found = caller.Problem("glm", X, y, **BINOMIAL).fit()
        assert status == ("separated" if fit.separated else "ok")
        assert fit.separated or np.allclose(found[2:], fit.coef, rtol=1e-5, atol=0)
        verdicts.append(status)
    assert 20 < verdicts.count("ok") < 100


@pytest.mark.parametrize("degree", range(3, 12))
@pytest.mark.parametrize(
    ("solver", "options"),
    [GLMS[0], ("elastic_net", {"alpha": 1e-13, "l1_ratio": 1}), ("huber", {"alpha": 0})],
    ids=str,
)
def test_poor_conditioning_is_solved_or_reported(caller, rng, solver, options, degree):
    _, y = problem(rng, options, 500)
    X = np.vander(1 + rng.random(500), degree + 1)[:, :-1]
    status, found = caller.Problem(solver, X, y, **options).fit()
    if status != "ill conditioned" or degree < 5:
        assert status == "ok"
        assert_allclose(found, in_python(solver, X, y, **options), rtol=1e-4)


@pytest.mark.parametrize(("solver", "options"), EACH_SOLVER, ids=str)
def test_bad_input_gives_a_status_and_no_result(caller, rng, solver, options):
    X, y = problem(rng, options)
    hole = np.where(np.arange(200) == 77, np.nan, 1)
    packed = np.zeros(200, [("flag", "u1"), ("x", "f8", 4)])["x"]
    cases = [
        ("bad size", X[:0], y, {}),
        ("bad size", X[:, :0], y, {}),
        ("bad size", X, None, {}),
        ("bad size", packed, y, {}),
        ("not finite", X * hole[:, None], y, {}),
        ("not finite", np.nan_to_num(X * hole[:, None], nan=np.inf), y, {}),
        ("not finite", X, y * hole, {}),
        ("not finite", X, y, {"sample_weight": hole}),
        ("bad weights", X, y, {"sample_weight": -y}),
        ("bad weights", X, y, {"sample_weight": 0 * y}),
    ]
    changes = [{"alpha": -1}, {"alpha": np.nan}, {"alpha": np.inf}] * (solver != "ols")
    changes += [{"l1_ratio": 1.1}, {"max_iter": 0}] * (solver in ("elastic_net", "glm"))
    changes += [{"epsilon": 0.5}] * (solver == "huber")
    if solver == "glm":
        changes += [{"link": "log"}, {"family": "tweedie", "link": "log", "parameter": 0.5}]
        cases += [("bad response", X, z, {}) for z in (2 * y, -y, 0 * y, 0 * y + 1)]
        cases += [("bad response", X, y, {"family": "gamma", "link": "log"})]
        cases += [("not finite", X, y, {"offset": hole})]
    for expected, *data, change in cases + [("bad parameter", X, y, c) for c in changes]:
        status, found = caller.Problem(solver, *data, **options | change).fit()
        assert (status, found.any()) == (expected, False)


def test_limits_are_reported(caller, rng):
    for solver, options in EACH_SOLVER[2:]:
        X, y = problem(rng, options, 100, 300 if solver == "elastic_net" else 4)
        assert caller.Problem(solver, X, y, **options, max_iter=1).fit()[0] == "not converged"
    assert caller.Problem("ols", np.ones((2, 20_000)), np.ones(2)).fit()[0] == "bad size"
    assert len({caller.message(status) for status in range(-6, 5)}) == 11


@pytest.mark.parametrize(("solver", "options"), EACH_SOLVER, ids=str)
def test_inside_prange_and_on_several_threads(caller, rng, solver, options):
    X, y = problem(rng, options, 30_000, 8)
    whole = caller.Problem(solver, X, y, **options)
    for count, rows in [(200, 150), (8, 29_000)]:
        found, statuses, threads = whole.fit_windows(count, rows)
        assert not statuses.any()
        assert len(set(threads)) == (4 if PARALLEL else 1)
        for first in range(count):
            window = caller.Problem(solver, X[first:][:rows], y[first:], **options)
            assert_array_equal(found[first], window.fit()[1])
    with ThreadPoolExecutor(3) as pool:
        for _, found in pool.map(whole.fit, [2, 2, 1, 2]):
            assert_array_equal(found, whole.fit()[1])


@pytest.mark.parametrize(("solver", "options"), EACH_SOLVER, ids=str)
def test_the_main_thread_never_takes_the_gil(caller, rng, solver, options):
    fit, flags = caller.Problem(solver, *problem(rng, options, 5000), **options), np.zeros(3)
    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(caller.hold_the_gil, flags)
        assert fit.fit_once_the_gil_is_taken(flags) == "ok"
    assert finished.result()


@pytest.mark.parametrize(("solver", "options"), EACH_SOLVER, ids=str)
def test_a_call_leaks_nothing(caller, rng, solver, options):
    X, y = problem(rng, options, 24, 3)
    cases = [(X, y), (X[:, [0, 1, 0]], y), (X, 1.0 * (X[:, 0] > 0)), (X * np.inf, y)]
    problems = [caller.Problem(solver, *case, **options) for case in cases]
    assert_no_leak(lambda: [each.fit() for each in problems])


def test_the_example_in_the_manual(load, rng):
    X, y = rng.normal(size=(50, 40, 3)), rng.normal(size=(50, 40))
    coefs, statuses = load("manual").fit_each(X, y, 0.5)
    assert not statuses.any()
    assert_allclose(coefs, [solvers.ridge(*pair, 0.5).coef for pair in zip(X, y, strict=True)])
