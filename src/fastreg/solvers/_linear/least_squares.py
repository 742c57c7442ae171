"""Least squares and ridge: the public solvers, and the choice of method."""

from typing import Any

import numpy as np

from fastreg._parameters import check_flag, check_number, check_penalties
from fastreg._types import Floats
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.solvers._input import Data, total_weight
from fastreg.solvers._linear.tall import LeastSquaresFit, fit_tall, stack
from fastreg.solvers._linear.totals import Totals
from fastreg.solvers._standardizing import standardized_factors

FEW_COLUMNS = 128  # the p x p system is the quickest, even with fewer rows
SPARSE_DIRECT_SIZE = 2048  # sparse problems with more rows and columns iterate first
LARGEST_DIRECT_SIZE = 16_384
MOST_ITERATIONS = 20_000


def ols(
    X: Any,
    y: Any,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    positive: bool = False,
    standard_errors: bool = False,
) -> Any:
    """Minimise Σ w·(y - intercept - X·coef)². Of several solutions, return the shortest coef.

    Parameters
    ----------
    X : n x p array, sparse matrix or table; or a stack of b problems, b x n x p.
    y : n values, or a column of them for each target; for a stack, b x n.
    fit_intercept : whether there is an intercept.
    sample_weight : n weights w, none negative.
    positive : whether every coefficient must be zero or more.
    standard_errors : for a stack, whether to compute `se` and `intercept_se`.

    Returns
    -------
    A fit with `coef`, `intercept`, `rank` and `aliased`. For a stack, fits as from `ols_grouped`.
    """
    if standard_errors or _is_stack(X):
        return _fit_stack(
            X, y, 0.0, fit_intercept, sample_weight, standard_errors, positive=positive
        )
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
    standard_errors: bool = False,
) -> Any:
    """Minimise Σ w·(y - intercept - X·coef)² + alpha·Σ penalty_factor·coef².

    Parameters
    ----------
    X, y, fit_intercept, sample_weight, positive, standard_errors : as for `ols`.
    alpha : the penalty, or one for each target.
    standardize : penalise the coefficients of columns scaled to unit variance (divisor Σw).
        They are reported on the original scale.
    penalty_factor : a multiple of the penalty for each column; zero leaves it unpenalised.
    """
    if standard_errors or _is_stack(X):
        rest = {"positive": positive, "standardize": standardize, "penalty_factor": penalty_factor}
        return _fit_stack(X, y, alpha, fit_intercept, sample_weight, standard_errors, **rest)
    data = Data(X, y, sample_weight, True)
    factors = penalty_factors(data, standardize, penalty_factor)
    return fit_each_alpha(data, alpha, fit_intercept, factors, positive)


def _is_stack(X: Any) -> bool:
    if type(X) is list and X:
        return np.asarray(X[0], object).ndim == 2
    return getattr(X, "ndim", 0) == 3


def _fit_stack(*arguments: Any, **options: Any) -> Any:
    from fastreg.solvers._many.stacked import fit_stack

    return fit_stack(*arguments, **options)


def penalty_factors(rows: Data | Totals, standardize: bool, penalty_factor: Any) -> Floats | None:
    """What multiplies alpha for each column; None for all ones."""
    factors = None
    if penalty_factor is not None:
        p = rows.p if isinstance(rows, Totals) else rows.design.p
        factors = check_penalties("penalty_factor", penalty_factor, p)
    if not check_flag("standardize", standardize):
        return factors
    return standardized_factors(factors, rows.variances())[1]


def _alphas(alpha: Any, k: int) -> float | Floats:
    """One alpha, or else different ones for the k targets."""
    if type(alpha) is float or np.ndim(alpha) == 0:
        return check_number("alpha", alpha[()] if isinstance(alpha, np.ndarray) else alpha)
    alphas = check_penalties("alpha", alpha, None if len(alpha) == 1 else k, "target")
    return float(alphas[0]) if (alphas == alphas[0]).all() else alphas


def fit_each_alpha(
    data: Data,
    alpha: Any,
    fit_intercept: bool,
    factors: Floats | None,
    positive: bool,
    keep_root: bool = False,
) -> LeastSquaresFit:
    """`fit_ridge` for an unchecked alpha: one number, or one for each target."""
    alphas = _alphas(alpha, data.y.size // data.design.n)
    if isinstance(alphas, float):
        return fit_ridge(data, alphas, fit_intercept, factors, positive, keep_root)
    pairs = zip(data.y.T, alphas, strict=True)
    return stack([fit_ridge(data.with_y(y), a, fit_intercept, factors, positive) for y, a in pairs])


def fit_totals(
    totals: Totals, alpha: Any, fit_intercept: bool, factors: Floats | None, positive: bool
) -> LeastSquaresFit:
    """`fit_each_alpha` from the totals of the rows. The fit has a row for each target."""
    options = check_flag("fit_intercept", fit_intercept), factors, check_flag("positive", positive)
    alphas = np.atleast_1d(_alphas(alpha, totals.k))
    fit = totals.fit_ridge(alphas[0], *options)
    for target in range(1, len(alphas)):
        other = totals.fit_ridge(alphas[target], *options)
        fit.coef[target], fit.intercept[target] = other.coef[target], other.intercept[target]
    return fit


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
        if p > FEW_COLUMNS and (p > n or p > SPARSE_DIRECT_SIZE // 4):
            return _descend_positive(data, alpha, fit_intercept, factors)
        return fit_tall(data, penalty, fit_intercept, keep_root, positive=True)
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
    from fastreg.solvers._linear.wide import fit_wide

    scale = np.sqrt(factors) if alpha and factors is not None else None
    return fit_wide(data, alpha, fit_intercept, scale, keep_root)


def _descend_positive(
    data: Data, alpha: float, fit_intercept: bool, factors: Floats | None
) -> LeastSquaresFit:
    from fastreg.solvers._lasso.elastic_net import fit_elastic_net
    from fastreg.solvers._lasso.penalty import ColumnPenalties

    weight = total_weight(data)
    columns = ColumnPenalties(data.design.p, factors, False, True, None)
    fit = fit_elastic_net(data, alpha / weight, 0.0, fit_intercept, columns)
    return LeastSquaresFit(fit.coef, fit.intercept, fit.converged, int(np.max(fit.n_iter)))


def _iterate(data: Data, penalty: Floats, fit_intercept: bool, size: int) -> LeastSquaresFit | None:
    """Iterate for about as long as a direct solve would take, and give up if that is possible."""
    from fastreg.solvers._linear.iterative import fit_iteratively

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
