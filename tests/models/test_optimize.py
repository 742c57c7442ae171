import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen, rosen_der, rosen_hess

from fastreg import optim
from fastreg.exceptions import ConvergenceWarning

DATA = {"x": np.array([1, 3, 3, 5, 6, 7, 9, 12]), "y": np.array([4, 5, 8, 6, 9, 10, 13, 17])}
every_method = pytest.mark.parametrize("method", ["Nelder-Mead", "BFGS", "CG", "L-BFGS-B", "SANN"])


def rss(par, data):
    return np.sum((data["y"] - par[0] - par[1] * data["x"]) ** 2)


@every_method
def test_least_squares_line(method):
    result = optim([0, 1], rss, method=method, hessian=True, data=DATA)
    assert_allclose([*result.par, result.value], [2.318436, 1.162011, 11.150838], atol=5e-7)
    assert_allclose(result.hessian, [[16, 92], [92, 708]], rtol=1e-6)
    assert result.convergence == 0


@every_method
@pytest.mark.parametrize("gr", [None, rosen_der])
def test_bounds_are_never_crossed(method, gr):
    calls = []

    def fn(par):
        calls.append(par[0])
        return rosen(par)

    result = optim([-1.2, 1], fn, gr, method, lower=-1.2, upper=[0.5, None])
    assert_allclose(result.par, [0.5, 0.25], rtol=1e-6)
    assert -1.2 <= min(calls) <= max(calls) <= 0.5
    assert result.counts["function"] == len(calls)
    assert bool(result.counts["gradient"]) == bool(gr and method in ("BFGS", "CG", "L-BFGS-B"))


@every_method
def test_bad_scales_and_an_undefined_bound(method):
    y = DATA["y"] * 1e-4

    def nll(par):
        return len(y) * np.log(par[1]) + np.sum((y - par[0]) ** 2) / (2 * par[1] ** 2)

    result = optim([0, 1], nll, method=method, lower=[-np.inf, 0])
    assert_allclose(result.par, [y.mean(), y.std()], rtol=1e-5)


def test_maximising_and_the_hessian_of_a_curved_valley():
    result = optim([-1.2, 1], lambda par: 3 - rosen(par), hessian=True, control={"fnscale": -1})
    assert_allclose([*result.par, result.value], [1, 1, 3], rtol=1e-6)
    assert_allclose(result.hessian, -rosen_hess(result.par), rtol=1e-6)


def test_annealing_leaves_a_local_minimum_and_is_repeatable():
    def ripples(par):
        return par[0] ** 2 - 10 * np.cos(2 * np.pi * par[0])

    assert optim(4, ripples).par[0] > 3
    first, second = (optim(4, ripples, method="SANN").par for _ in range(2))
    assert_allclose(first, 0, atol=1e-6)
    assert_array_equal(first, second)


def test_equal_bounds_hold_a_parameter():
    assert_allclose(optim([2, 0], rosen, lower=[2, None], upper=[2, None]).par, [2, 4])


@pytest.mark.parametrize("method", ["Nelder-Mead", "BFGS", "CG", "L-BFGS-B"])
@pytest.mark.parametrize(("fn", "control"), [(rosen, {"maxit": 3}), (np.sum, None)])
def test_an_unfinished_search_says_so(method, fn, control):
    with pytest.warns(ConvergenceWarning, match="still descending"):
        assert optim([-1.2, 1], fn, method=method, control=control).convergence == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"par": []}, "par must be a vector"),
        ({"par": [0, np.nan]}, r"par\[1\] is nan"),
        ({"lower": [0, 0, 0]}, "lower must be one number or"),
        ({"fn": lambda par: None}, "returned None"),
        ({"gr": lambda par: [1], "method": "BFGS"}, "one derivative for each"),
        ({"control": {"parscale": 1}}, "no setting 'parscale'"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        optim(**{"par": [0, 0], "fn": rosen, **change})
