"""Least squares and ridge with no negative coefficient."""

import numpy as np
from scipy.optimize import nnls

from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats
from fastreg.solvers._factorization import factorize
from fastreg.solvers._input import Data
from fastreg.solvers._tall import LeastSquaresFit


def fit_positive(data: Data, penalty: Floats | None, fit_intercept: bool) -> LeastSquaresFit:
    """Lawson and Hanson's active-set method, on the triangular factor instead of on X."""
    factors = factorize(data, fit_intercept, penalty)
    R, projection, x_excess, y_excess = factors.centred()
    varies = np.diagonal(R) != 0
    norms = np.hypot.reduce(R, axis=0)
    norms[factors.constant_columns()] = np.inf
    coef = np.zeros((projection.shape[1], data.design.p))
    with serial_blas(len(R) > 64):
        for target, right in enumerate(projection[varies].T if varies.any() else ()):
            size = np.abs(right).max() or 1.0
            coef[target] = nnls(R[varies] / norms, right / size, maxiter=30 * len(R))[0]
            coef[target] *= size / norms
        intercept = factors.y_shift + y_excess - coef @ (factors.shift + x_excess)
    return LeastSquaresFit(coef, intercept).for_targets(data.y)
