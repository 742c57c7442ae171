"""Huber fits to nearly dependent columns, whose Hessian would lose every digit."""

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.linear.residuals import exact_residuals
from fastreg._kernels.robust.huber import solve
from fastreg._types import Floats
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._glm.rank import regularise
from fastreg.solvers._input import Data

_LEAST_PIVOT = 1e-10
_VANISHED = 1e-10
_LEAST_PENALTY = 1e-32  # on a column of norm one; less changes no digit


def refit(
    data: Data, epsilon: float, alpha: float, fit_intercept: bool, first: Floats, max_iter: int
) -> tuple | None:
    """(x, outliers, converged, iterations) from an orthogonal basis, or None if none helps."""
    # The loss divides the squares by the scale. Where that has vanished, it is the pull of the
    # outliers that the penalty competes with.
    scale = first[-1]
    sizes = np.abs(data.y - products.predict(data.design, first[1:-1], first[0])[0])
    sizes = sizes[(sizes > epsilon * scale) & (data.weights is None or data.weights > 0)]
    if len(sizes) and scale < _VANISHED * (typical := np.median(sizes)):
        scale = typical
    penalty = alpha * scale
    l2 = np.full(data.design.p, penalty) if penalty else None
    problem = GlmProblem(data, as_family("gaussian"), fit_intercept, l2=l2)
    basis = None if alpha and not penalty else regularise(problem, _LEAST_PIVOT)[0].basis
    if basis is None:
        return None
    Z, units = basis.Z, np.ones(basis.Z.p)
    if penalty:  # the kernel has one penalty for all columns
        units = np.sqrt(penalty / np.maximum(basis.l2, _LEAST_PENALTY))
        np.multiply(Z.source, units, Z.source)
    y = np.ascontiguousarray(data.y)
    x, *rest, _ = solve(Z, y, data.weights, epsilon, alpha, fit_intercept, None, max_iter)
    coef = basis.lift((units * x[1:-1])[None])[0]
    second = np.r_[x[0] - coef @ basis.centre, coef, x[-1]]
    before, after = (_objective(data, epsilon, alpha, x) for x in (first, second))
    return None if before < (1 - _VANISHED) * after else (second, *rest)


def _objective(data: Data, epsilon: float, alpha: float, x: Floats) -> float:
    coef, scale = x[1:-1], max(x[-1], 1e-300)
    sizes = np.abs(exact_residuals(data.design, data.y, coef, x[0]))
    inner = np.minimum(sizes / epsilon, scale) * epsilon
    losses = scale + inner * (inner / scale) + 2 * epsilon * (sizes - inner)
    if data.weights is not None:
        losses = np.where(data.weights > 0, losses, 0) * data.weights
    return float(losses.sum() + alpha * np.sum(coef**2))
