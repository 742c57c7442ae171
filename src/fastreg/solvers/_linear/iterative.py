"""Least squares and ridge for large sparse X, by conjugate gradients on the normal equations."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fastreg._kernels import products
from fastreg._kernels.columns import moments
from fastreg._kernels.threads import serial_blas
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.solvers._input import Data, total_weight
from fastreg.solvers._linear.tall import LeastSquaresFit

_TOLERANCE = 1e-12  # of the gradient, for columns of unit length
_MOST_UNSCALED_STEPS = 1000


class _NormalEquations:
    def __init__(self, data: Data, penalty: Floats, fit_intercept: bool, most_steps: int) -> None:
        self.design, self.weights, self.penalty = data.design, data.weights, penalty
        self.fit_intercept, self.most_steps, self.steps = fit_intercept, most_steps, 0
        means, variances = moments(data.design, data.weights)
        self.means = means * fit_intercept
        total = total_weight(data)
        squares = total * (variances + (means - self.means) ** 2)
        self.shares = None if data.weights is None else data.weights / total
        self.used = squares > 0
        self.unit = self.used / np.sqrt(np.where(self.used, squares + penalty, 1))

    def correlate(self, values: Floats) -> Floats:
        """(X - means)ᵀ·W·values"""
        if self.fit_intercept:
            values = values - (values.mean() if self.shares is None else self.shares @ values)
        weighted = values if self.weights is None else self.weights * values
        return products.rmatvec(self.design, weighted, self.means)

    def apply(self, coef: Floats) -> Floats:
        fitted, _ = products.predict(self.design, coef, 0.0, self.means)
        return self.correlate(fitted) + self.penalty * coef

    def solve(
        self, right: Floats, unit: Floats, start: Floats | None, most_steps: int
    ) -> tuple[Floats, bool]:
        """Iterate on coef / unit. From zero, that ends at the solution shortest in those terms."""

        def step(v: Floats) -> Floats:
            self.steps += 1
            return unit * self.apply(unit * v)

        operator = LinearOperator((len(unit),) * 2, step, dtype=float)
        scaled = None if start is None else start / np.where(self.used, unit, 1)
        scaled, failed = cg(operator, unit * right, scaled, rtol=_TOLERANCE, maxiter=most_steps)
        return unit * scaled, not failed

    def is_singular(self) -> bool:
        """Whether a solve fails to recover arbitrary coefficients."""
        if self.penalty[self.used].all():
            return False
        if self.used.sum() >= self.design.n:
            return True
        probe = self.unit * np.random.default_rng(0).normal(size=len(self.unit))
        found, _ = self.solve(self.apply(probe), self.unit, None, self.most_steps)
        return bool((np.abs(found - probe) > 1e-5 * self.unit).any())


def fit_iteratively(
    data: Data, penalty: Floats, fit_intercept: bool, most_steps: int
) -> LeastSquaresFit:
    """The shortest minimiser of Σw·residual² + Σ penalty·coef², if `converged`."""
    p = data.design.p
    require_memory(160.0 * p, f"A fit of {p:,} columns", "Drop the empty columns.")
    data.require_finite()
    Y = data.y.reshape(data.design.n, -1)
    coef, converged = np.empty((Y.shape[1], p)), True
    with serial_blas():
        equations = _NormalEquations(data, penalty, fit_intercept, most_steps)
        singular = equations.is_singular()
        for target, y in enumerate(Y.T):
            right = equations.correlate(y)
            start = None
            # Scaling usually speeds the iteration. But it changes which of several solutions is
            # found, and it spreads the many equal eigenvalues of a wide problem.
            if singular:
                start, _ = equations.solve(right, 1.0 * equations.used, None, most_steps)
            elif p > data.design.n and penalty.all():
                unit = equations.used / np.sqrt(penalty)
                start, _ = equations.solve(right, unit, None, min(most_steps, _MOST_UNSCALED_STEPS))
            coef[target], reached = equations.solve(right, equations.unit, start, most_steps)
            converged &= reached
        y_means = fit_intercept * np.average(Y, axis=0, weights=data.weights)
        fit = LeastSquaresFit(coef, y_means - coef @ equations.means, converged, equations.steps)
    return fit.for_targets(data.y)
