"""Lasso and elastic-net paths, with scikit-learn's arguments and results."""

from numbers import Integral
from typing import Any

import numpy as np

from fastreg._parameters import (
    ParameterError,
    check_choice,
    check_flag,
    check_integer,
    check_number,
)
from fastreg.solvers._input import Data
from fastreg.solvers._lasso.cross_validation import alpha_grids, as_alphas, count_alphas
from fastreg.solvers._lasso.elastic_net import as_starts
from fastreg.solvers._lasso.penalty import ColumnPenalties
from fastreg.solvers._lasso.problem import Problem
from fastreg.solvers._progress import progress


def check_steering(precompute: Any, copy_X: Any, tol: Any, selection: Any, seed: Any) -> None:
    """Check the arguments that only steer scikit-learn's solver."""
    if precompute is not False and not hasattr(precompute, "shape"):
        if isinstance(precompute, str):
            check_choice("precompute", precompute, ("auto",))
        else:
            check_flag("precompute", precompute)
    check_flag("copy_X", copy_X)
    check_number("tol", tol)
    check_choice("selection", selection, ("cyclic", "random"))
    if not (seed is None or isinstance(seed, Integral | np.random.RandomState)):
        raise ParameterError(
            f"random_state must be None, an integer or a RandomState, but it is {seed!r}."
        )


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    max_iter: int = 1000,
    fit_intercept: bool = False,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    standardize: bool = False,
    bounds: Any = None,
    n_alphas: int | None = None,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    check_input: bool = True,
    tol: float = 1e-4,
    selection: str = "cyclic",
    random_state: Any = None,
) -> tuple[Any, ...]:
    """The exact ElasticNet fits of one target along decreasing alphas.

    Parameters
    ----------
    X, y : the data, with one target.
    alphas : the values, or how many to space geometrically from the largest useful one down.
    eps : the ratio of the last such alpha to the first.
    coef_init : coefficients to start from.
    verbose : show a progress bar.
    return_n_iter : return the iterations as well.
    fit_intercept : False by default, as in scikit-learn. If True, return the intercepts as well.
    sample_weight : a weight for each row, none negative.
    l1_ratio, positive, max_iter, penalty_factor, standardize, bounds : as for ElasticNet.
    n_alphas : scikit-learn's older way to give the number of alphas.
    precompute, Xy, copy_X, check_input, tol, selection, random_state : accepted, without effect.

    Returns
    -------
    alphas, coefs (p x alphas), dual_gaps, then n_iters and intercepts where asked for.
    """
    check_steering(precompute, copy_X, tol, selection, random_state)
    data = Data(X, y, sample_weight, several_targets=True)
    if data.y.size > data.design.n:
        raise ValueError(
            f"y has {data.y.shape[1]} targets, but a path takes one. Trace a path for each. "
            "(scikit-learn would switch to its multi-task penalty, which fastreg lacks.)"
        )
    p = data.design.p
    if alphas is None or (n_alphas is not None and isinstance(alphas, Integral)):
        alphas = 100 if n_alphas is None else check_integer("n_alphas", n_alphas)
    alphas, l1_ratio = as_alphas(alphas, p), check_number("l1_ratio", l1_ratio, 0, 1)
    problem = Problem.of(
        data,
        count_alphas(alphas),
        check_flag("fit_intercept", fit_intercept),
        ColumnPenalties(p, penalty_factor, standardize, positive, bounds),
        check_integer("max_iter", max_iter),
    )
    (grid,) = alpha_grids(problem, alphas, eps, np.array([l1_ratio]))
    with progress(len(grid), verbose, "Path") as advance:
        fit = problem.solve(grid, l1_ratio, as_starts(coef_init, 1, p)[0], 0, advance)
    results: list[Any] = [grid, fit.coefs.T if data.y.ndim == 1 else fit.coefs.T[None], fit.gaps]
    if check_flag("return_n_iter", return_n_iter):
        results.append(fit.n_iter.astype(int).tolist())
    if fit_intercept:
        results.append(np.array(fit.intercepts))
    return tuple(results)


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """The exact Lasso fits of one target along decreasing alphas: `enet_path` with l1_ratio=1."""
    return enet_path(X, y, l1_ratio=1.0, **options)
