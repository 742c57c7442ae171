"""What a fit adds to the memory of the process, in compiled code too."""

import sys

import pytest

from tests.processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")


def added_by(model, make_X):
    """The rise of the process's peak memory in a fit, in bytes."""
    return int(
        run_python(
            f"""
            import pathlib, numpy as np, fastreg
            from scipy import sparse

            def peak():
                status = pathlib.Path("/proc/self/status").read_text()
                return int(status.partition("VmHWM:")[2].split()[0])

            rng = np.random.default_rng(0)
            X = {make_X}
            y = 1.0 + (X @ rng.normal(size=X.shape[1]) > rng.logistic(size=X.shape[0]))
            fastreg.{model}.fit(rng.normal(size=(500, 3)), y[:500])  # loads the modules
            before = peak()
            fastreg.{model}.fit(X, y)
            print(1024 * (peak() - before))
        """,
            OMP_NUM_THREADS="2",
        )
    )


@pytest.mark.parametrize(
    "model",
    ["LinearRegression()", "Ridge()", "Lasso(0.01)", "LogisticRegression()", "PoissonRegressor()"],
)
@pytest.mark.parametrize(
    "make_X", ["rng.standard_normal((300_000, 40))", "rng.standard_normal((40, 300_000)).T"]
)
def test_a_tall_fit_adds_less_than_a_quarter_of_x(model, make_X):
    assert added_by(model, make_X) < 8 * 300_000 * 40 / 4


@pytest.mark.parametrize("model", ["LogisticRegression()", "LogisticRegression(l1_ratio=1)"])
def test_many_sparse_columns_need_no_square_matrix(model):
    entries = "np.ones(60_000), (np.arange(60_000) // 20, rng.integers(0, 100_000, 60_000))"
    assert added_by(model, f"sparse.csr_array(({entries}), (3000, 100_000))") < 100e6
