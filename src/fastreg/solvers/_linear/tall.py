"""Least squares and ridge through the p x p normal equations."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastreg._kernels.linear.least_squares import least_squares
from fastreg._kernels.threads import NotFiniteError
from fastreg._types import Floats
from fastreg.solvers._input import Data
from fastreg.solvers._linear.factorization import Factorization, require_gram_memory
from fastreg.solvers._result import LinearFit

_TARGETS_AT_ONCE = 64  # the pass also multiplies the targets with each other
MOST_KEPT_COLUMNS = 128  # p² numbers stay with the estimator
_KEPT_ERROR = 1e-9


@dataclass(slots=True, eq=False)
class LeastSquaresFit(LinearFit):
    """The result of `ols` or `ridge`.

    Attributes
    ----------
    rank : the rank of the centred X; None where the method does not find it.
    aliased : the columns that depend on those before them, if there are more rows than columns.
    """

    rank: int | None = None
    aliased: tuple[int, ...] = ()
    # For the estimators, on request: a small matrix with the singular values of the centred X,
    # and where it is cheap and accurate, the arguments of Totals.from_factor.
    root: Floats | None = field(default=None, repr=False)
    rows: dict[str, Any] | None = field(default=None, repr=False)


def fit_tall(
    data: Data,
    penalty: Floats | None,
    fit_intercept: bool,
    keep_root: bool = False,
    positive: bool = False,
) -> LeastSquaresFit:
    """The shortest minimiser of Σw·residual² + Σ penalty·coef², or one with no negative coef."""
    design, y = data.design, data.y
    p = design.p
    if p > 1000:
        require_gram_memory(p)
    if y.ndim == 2 and y.shape[1] > (batch := max(_TARGETS_AT_ONCE, p)):
        parts = np.split(y, range(batch, y.shape[1], batch), axis=1)
        options = penalty, fit_intercept, keep_root, positive
        return stack([fit_tall(data.with_y(part), *options) for part in parts])
    try:
        solution = least_squares(
            design, y, data.weights, penalty, fit_intercept, keep_root or positive, positive
        )
    except NotFiniteError:
        raise data.not_finite() from None
    fit = finish_fit(solution, penalty, positive)
    if keep_root and p <= MOST_KEPT_COLUMNS and p < design.n:
        factor, shift, error = solution[3]
        if error < _KEPT_ERROR:
            fit.rows = {"n": design.n, "p": p, "factor": factor, "shift": shift, "penalty": penalty}
    return fit


def finish_fit(solution: Any, penalty: Floats | None, positive: bool) -> LeastSquaresFit:
    """The fit, from what the kernel returns."""
    if positive:
        from fastreg.solvers._linear.positive import solve_positive

        return LeastSquaresFit(*solve_positive(Factorization.of(solution)))
    coef, intercept, null_vectors, factor = solution
    p, root = coef.shape[-1], None
    if factor is not None:
        size = len(factor[0])
        root = factor[0][size - p :, size - p : size]
    if not null_vectors:
        return LeastSquaresFit(coef, intercept, True, 1, p, (), root)

    from fastreg.solvers._linear.minimum_norm import shorten

    intercepts = np.array(intercept)
    shorten(np.atleast_2d(coef), np.atleast_1d(intercepts), null_vectors, penalty)
    aliased = tuple(int(vector.columns[-1]) for vector in null_vectors)
    return LeastSquaresFit(coef, intercepts[()], True, 1, p - len(aliased), aliased, root)


def stack(fits: list[LeastSquaresFit]) -> LeastSquaresFit:
    """One fit with the targets of all these."""
    first = fits[0]
    first.rows = None
    first.coef = np.vstack([fit.coef for fit in fits])
    first.intercept = np.hstack([fit.intercept for fit in fits])
    first.converged = all(fit.converged for fit in fits)
    first.n_iter = max(fit.n_iter for fit in fits)
    return first
