"""Least squares and ridge through the p x p normal equations."""

from dataclasses import dataclass

import numpy as np

from fastreg._kernels.least_squares import least_squares
from fastreg._kernels.threads import NotFiniteError
from fastreg._types import Floats
from fastreg.solvers._factorization import require_gram_memory
from fastreg.solvers._input import Data
from fastreg.solvers._result import LinearFit

_TARGETS_AT_ONCE = 64  # the pass also multiplies the targets with each other


@dataclass(slots=True, eq=False)
class LeastSquaresFit(LinearFit):
    """A least-squares or ridge fit.

    Attributes
    ----------
    rank : the rank of the centred X; None where the method does not find it.
    aliased : the columns that depend on those before them, if there are more rows than columns.
    root : on request, a small matrix with the singular values of the centred, weighted X.
    """

    rank: int | None = None
    aliased: tuple[int, ...] = ()
    root: Floats | None = None


def fit_tall(
    data: Data, penalty: Floats | None, fit_intercept: bool, keep_root: bool = False
) -> LeastSquaresFit:
    """The shortest minimiser of Σw·residual² + Σ penalty·coef²."""
    design, y = data.design, data.y
    p = design.p
    if p > 1000:
        require_gram_memory(p)
    if y.ndim == 2 and y.shape[1] > (batch := max(_TARGETS_AT_ONCE, p)):
        parts = np.split(y, range(batch, y.shape[1], batch), axis=1)
        return stack([fit_tall(data.with_y(v), penalty, fit_intercept, keep_root) for v in parts])
    try:
        coef, intercept, null_vectors, factor = least_squares(
            design, y, data.weights, penalty, fit_intercept, keep_root
        )
    except NotFiniteError:
        raise data.not_finite() from None
    root = factor[0][+fit_intercept:, +fit_intercept : fit_intercept + p] if keep_root else None
    if not null_vectors:
        return LeastSquaresFit(coef, intercept, True, 1, p, (), root)

    from fastreg.solvers._minimum_norm import shorten

    intercepts = np.array(intercept)
    shorten(np.atleast_2d(coef), np.atleast_1d(intercepts), null_vectors, penalty)
    aliased = tuple(int(columns[-1]) for columns, _, _ in null_vectors)
    return LeastSquaresFit(coef, intercepts[()], True, 1, p - len(aliased), aliased, root)


def stack(fits: list[LeastSquaresFit]) -> LeastSquaresFit:
    """One fit with the targets of all these."""
    first = fits[0]
    first.coef = np.vstack([fit.coef for fit in fits])
    first.intercept = np.hstack([fit.intercept for fit in fits])
    first.converged = all(fit.converged for fit in fits)
    first.n_iter = max(fit.n_iter for fit in fits)
    return first
