"""Least squares and ridge: the public solvers, and the choice of method."""

from typing import Any

import numpy as np

from fastreg._kernels.columns import moments
from fastreg._kernels.threads import NotFiniteError
from fastreg._parameters import check_flag, check_number, check_penalties
from fastreg._types import Floats
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.solvers._input import Data
from fastreg.solvers._tall import LeastSquaresFit, fit_tall, stack

FEW_COLUMNS = 128  # the p x p system is the quickest, even with fewer rows
SPARSE_DIRECT_SIZE = 2048  # sparse problems with more rows and columns iterate first
LARGEST_DIRECT_SIZE = 16_384
MOST_ITERATIONS = 20_000


def ols(
    X: Any, y: Any, *, fit_intercept: bool = True, sample_weight: Any = None, positive: bool = False
) -> LeastSquaresFit:
    """Minimise Σ w·(y - intercept - X·coef)². Of several solutions, return the shortest coef.

    Parameters
    ----------
    X : n x p array, sparse matrix or table.
    y : n values, or a column of them for each target.
    fit_intercept : whether there is an intercept.
    sample_weight : n weights w, none negative.
    positive : whether every coefficient must be zero or more.

    Returns
    -------
    A fit with `coef`, `intercept`, `rank` and `aliased`.
    """
    return fit_ridge(Data(X, y, sample_weight, True), 0.0, fit_intercept, None, positive)


def ridge(
    X: Any,
    y: Any,
    alpha: Any = 1.0,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    positive: bool = False,
    standardize: bool = False,
    penalty_factor: Any = None,
) -> LeastSquaresFit:
    """Minimise Σ w·(y - intercept - X·coef)² + alpha·Σ penalty_factor·coef².

    Parameters
    ----------
    X, y, fit_intercept, sample_weight, positive : as for `ols`.
    alpha : the penalty, or one for each target.
    standardize : penalise the coefficients of columns scaled to unit variance (divisor Σw).
        They are reported on the original scale.
    penalty_factor : a multiple of the penalty for each column; zero leaves it unpenalised.
    """
    data = Data(X, y, sample_weight, True)
    factors = penalty_factors(data, standardize, penalty_factor)
    return fit_each_alpha(data, alpha, fit_intercept, factors, positive)


def penalty_factors(data: Data, standardize: bool, penalty_factor: Any) -> Floats | None:
    """What multiplies alpha for each column; None for all ones."""
    factors = None
    if penalty_factor is not None:
        factors = check_penalties("penalty_factor", penalty_factor, data.design.p)
    if not check_flag("standardize", standardize):
        return factors
    try:
        variances = moments(data.design, data.weights)[1]
    except NotFiniteError:
        raise data.not_finite() from None
    return np.where(variances > 0, variances, 1) * (1 if factors is None else factors)


def fit_each_alpha(
    data: Data, alpha: Any, fit_intercept: bool, factors: Floats | None, positive: bool
) -> LeastSquaresFit:
    """`fit_ridge` for an unchecked alpha: one number, or one for each target."""
    if type(alpha) is float or np.ndim(alpha) == 0:
        alpha = check_number("alpha", alpha[()] if isinstance(alpha, np.ndarray) else alpha)
        return fit_ridge(data, alpha, fit_intercept, factors, positive)
    targets = data.y.reshape(data.design.n, -1).T
    alphas = check_penalties("alpha", alpha, None if len(alpha) == 1 else len(targets), "target")
    if (alphas == alphas[0]).all():
        return fit_ridge(data, alphas[0], fit_intercept, factors, positive)
    pairs = zip(targets, alphas, strict=True)
    return stack([fit_ridge(data.with_y(y), a, fit_intercept, factors, positive) for y, a in pairs])


def fit_ridge(
    data: Data,
    alpha: float,
    fit_intercept: bool,
    factors: Floats | None = None,
    positive: bool = False,
    keep_root: bool = False,
) -> LeastSquaresFit:
    """Least squares (alpha = 0) or ridge, by the method that suits the shape of X."""
    design = data.design
    n, p = design.n, design.p
    if fit_intercept is not True:
        fit_intercept = check_flag("fit_intercept", fit_intercept)
    penalty = (np.full(p, alpha) if factors is None else alpha * factors) if alpha else None
    if positive is not False and check_flag("positive", positive):
        from fastreg.solvers._positive import fit_positive

        return fit_positive(data, penalty, fit_intercept)
    if p <= FEW_COLUMNS and (p <= n or alpha):
        return fit_tall(data, penalty, fit_intercept, keep_root)

    # The dual form needs every column penalised, or none.
    tall = p <= n or (penalty is not None and not penalty.all())
    size = p if tall else n
    # Only a direct solve finds the rank, so without a penalty it is worth more time.
    if size > (SPARSE_DIRECT_SIZE // 4 if alpha else SPARSE_DIRECT_SIZE) and (
        design.is_sparse or size > max(n, SPARSE_DIRECT_SIZE)
    ):
        fit = _iterate(data, np.zeros(p) if penalty is None else penalty, fit_intercept, size)
        if fit is not None:
            return fit
    if tall:
        return fit_tall(data, penalty, fit_intercept, keep_root)
    from fastreg.solvers._wide import fit_wide

    scale = np.sqrt(factors) if alpha and factors is not None else None
    return fit_wide(data, alpha, fit_intercept, scale, keep_root)


def _iterate(data: Data, penalty: Floats, fit_intercept: bool, size: int) -> LeastSquaresFit | None:
    """Iterate for about as long as a direct solve would take, and give up if that is possible."""
    from fastreg.solvers._iterative import fit_iteratively

    design = data.design
    entries = design.source.nnz if design.is_sparse else design.n * design.p / 4
    direct_nanoseconds = size**3 / 200 + 10 * size**2 + entries**2 / max(design.n, design.p)
    steps = int(direct_nanoseconds / (2 * entries + 5 * (design.n + design.p) + 5e4))
    last_resort = size > LARGEST_DIRECT_SIZE
    if steps < 20 and not last_resort:
        return None
    fit = fit_iteratively(data, penalty, fit_intercept, MOST_ITERATIONS if last_resort else steps)
    if last_resort and not fit.converged:
        warn(
            f"The fit is not at the optimum after {fit.n_iter} iterations: the columns are nearly "
            "collinear. Use a larger alpha, or drop redundant columns.",
            ConvergenceWarning,
        )
    return fit if fit.converged or last_resort else None
