"""Huber regression, jointly with its scale."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastreg._kernels.robust.huber import solve
from fastreg._kernels.threads import NotFiniteError
from fastreg._parameters import check_flag, check_integer, check_number
from fastreg._types import Floats, Mask
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.solvers._input import Data
from fastreg.solvers._result import LinearFit
from fastreg.solvers._robust.shortest import shortest_equivalent


@dataclass(slots=True, eq=False)
class HuberFit(LinearFit):
    """The result of `huber`, with `scale`, and `outliers`: the rows over epsilon·scale away."""

    scale: float = field(kw_only=True)
    outliers: Mask = field(kw_only=True)


def huber(
    X: Any,
    y: Any,
    *,
    epsilon: float = 1.35,
    alpha: float = 1e-4,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    max_iter: int = 100,
) -> HuberFit:
    """Minimise Σ w·[σ + σ·H((y - intercept - X·coef) / σ)] + alpha·‖coef‖², also over σ.

    H(z) is z² for |z| up to epsilon, and 2·epsilon·|z| - epsilon² beyond.

    Parameters
    ----------
    X : n x p array, sparse matrix or table.
    y : n values.
    epsilon : at least 1. The smaller, the more robust; 1 gives least absolute deviations.
    alpha : the ridge penalty.
    fit_intercept : whether there is an intercept.
    sample_weight : n weights w, none negative.
    max_iter : the most steps.

    Returns
    -------
    A fit with `coef`, `intercept`, `scale`, `outliers`, `converged` and `n_iter`.
    """
    return fit_huber(Data(X, y, sample_weight), epsilon, alpha, fit_intercept, max_iter)


def fit_huber(
    data: Data,
    epsilon: float,
    alpha: float,
    fit_intercept: bool,
    max_iter: int,
    start: Floats | None = None,
) -> HuberFit:
    """`start` is the intercept, the coefficients and the scale."""
    epsilon, alpha = check_number("epsilon", epsilon, 1), check_number("alpha", alpha)
    fit_intercept = check_flag("fit_intercept", fit_intercept)
    max_iter = min(check_integer("max_iter", max_iter, 0), 2**30)
    y = np.ascontiguousarray(data.y)
    try:
        x, outliers, converged, n_iter, full_rank = solve(
            data.design, y, data.weights, epsilon, alpha, fit_intercept, start, max_iter
        )
    except NotFiniteError:
        raise data.not_finite() from None
    if not full_rank and max_iter and data.design.p < data.design.n:
        from fastreg.solvers._robust.huber_basis import refit

        if better := refit(data, epsilon, alpha, fit_intercept, x, max_iter):
            x, outliers, converged, n_iter = better
    if not converged:
        warn(
            f"The Huber fit is not at the optimum after {n_iter} iterations. Raise "
            + ("max_iter." if n_iter >= max_iter else "alpha, or drop redundant columns."),
            ConvergenceWarning,
        )
    coef, intercept = x[1:-1], float(x[0])
    if not full_rank:
        coef, intercept = shortest_equivalent(data, coef, intercept, fit_intercept)
    return HuberFit(coef, intercept, converged, n_iter, scale=float(x[-1]), outliers=outliers)
