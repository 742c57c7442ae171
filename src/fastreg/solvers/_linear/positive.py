"""Least squares and ridge with no negative coefficient."""

from typing import Any

import numpy as np
from scipy.optimize import nnls

from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats
from fastreg.solvers._linear.factorization import Factorization

_ROUNDING = 1e-14  # of a coefficient, for columns and a response of unit size


def solve_positive(factors: Factorization) -> tuple[Floats, Any]:
    """(coef, intercept), by Lawson and Hanson's method on the triangular factor."""
    R, projection, x_excess, y_excess = factors.centred()
    varies = np.diagonal(R) != 0
    norms = np.hypot.reduce(R, axis=0)
    norms[factors.constant_columns()] = np.inf
    coef = np.zeros((projection.shape[1], len(R)))
    with serial_blas(len(R) > 64):
        for target, right in enumerate(projection[varies].T if varies.any() else ()):
            size = np.abs(right).max() or 1.0
            parts = nnls(R[varies] / norms, right / size, maxiter=30 * len(R))[0]
            coef[target] = np.where(parts > _ROUNDING, parts, 0) * size / norms
        intercept = factors.y_shift + y_excess - coef @ (factors.shift + x_excess)
    return (coef, intercept) if factors.coef.ndim == 2 else (coef[0], float(intercept[0]))
