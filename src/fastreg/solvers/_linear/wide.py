"""Least squares and ridge with more columns than rows, through the n x n dual problem."""

from typing import Any

import numpy as np
from scipy.linalg import lapack, qr

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._kernels.threads import serial_blas
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.solvers._conversion import as_design
from fastreg.solvers._input import Data
from fastreg.solvers._linear.minimum_norm import graded_qr
from fastreg.solvers._linear.tall import LeastSquaresFit, fit_tall

_EPSILON = np.finfo(float).eps
_REFINABLE_CONDITION = 1e10
_TOLERANCE = 1e-13
_REMEDY = "Use fewer rows or columns."


class Dual:
    """The problem as ‖b - A·z‖² + alpha·‖z‖², and its kernel A·Aᵀ.

    A = √W·(X - means)/scale, b = √W·(y - mean) with a column per target, and z = scale·coef.
    A sparse X stays sparse: `centre` then projects its means out of each product.
    """

    def __init__(self, data: Data, fit_intercept: bool, scale: Floats | None = None) -> None:
        design = data.design
        n, p = design.n, design.p
        require_memory(32.0 * n * n, f"A direct solve for {n:,} rows", _REMEDY)
        data.require_finite()
        self.data, self.fit_intercept = data, fit_intercept
        self.scale = np.ones(p) if scale is None else scale
        self.roots = np.ones(n) if data.weights is None else np.sqrt(data.weights)
        self.ones = self.roots / np.linalg.norm(self.roots) * fit_intercept
        y = data.y.reshape(n, -1)
        self.b = self.centre(self.roots[:, None] * (y - fit_intercept * y[self.roots.argmax()]))

        self.A: Any
        if design.is_sparse:
            rows = design.source if design.rows is None else design.source[design.rows]
            self.A = (rows * self.roots[:, None] / self.scale).tocsr()
            products_of_rows = (self.A @ self.A.T).toarray()
            self.size = np.abs(products_of_rows).sum(axis=0).max()
            self.kernel = self.centre(self.centre(products_of_rows).T)
        else:
            self.A = self.centred_rows()
            if data.weights is not None:
                self.A *= self.roots[:, None]
            upper = products.cross_products(as_design(self.A.T))
            self.kernel = upper + np.triu(upper, 1).T
            self.size = np.abs(self.kernel).sum(axis=0).max()  # bounds the eigenvalues
        # Centring leaves the kernel singular along the ones; lift that direction above the rest.
        self.kernel += np.outer(2 * self.size * self.ones, self.ones)

    def centre(self, values: Floats) -> Floats:
        return values - np.outer(self.ones, self.ones @ values)

    def centred_rows(self) -> Floats:
        """(X - means)/scale, dense."""
        design = self.data.design
        require_memory(32.0 * design.n * design.p, "A dense copy of X", _REMEDY)
        is_array = isinstance(design.source, np.ndarray) and design.rows is None
        X = design.source if is_array else design.toarray()
        # Taking one row from all removes offsets without rounding, and constants exactly.
        rows = np.subtract(X, X[self.roots.argmax()] if self.fit_intercept else 0.0, dtype=float)
        if self.fit_intercept:
            rows -= self.ones**2 @ rows
        if (self.scale != 1).any():
            rows /= self.scale
        return rows

    def reduce(self) -> tuple[Data, Floats]:
        """The same problem on an orthonormal basis Q of A's rows, with z = Q·(its coef), and Q.

        Unlike the kernel, this keeps every digit of columns in very different units.
        """
        rows = self.centred_rows()
        largest = np.abs(rows[self.roots > 0]).max(axis=0)
        alike = rows[self.roots > 0] / np.where(largest > 0, largest, np.inf)
        _, R, order = qr(alike.T, mode="raw", pivoting=True, check_finite=False)
        pivots = np.abs(np.diagonal(R))
        rank = np.count_nonzero(pivots > 64 * _EPSILON * np.sqrt(len(rows)) * pivots[0])
        independent = np.flatnonzero(self.roots)[
            order[: min(rank, len(alike) - self.fit_intercept)]
        ]
        Q = graded_qr(rows[independent].T)[0] if len(independent) else np.zeros((len(largest), 0))
        design = Design(rows @ Q, len(rows), Q.shape[1])
        return Data(design, self.data.y, self.data.weights, several_targets=True), Q

    def intercepts(self, coef: Floats) -> Floats:
        """The intercepts that go with coefficients of shape (..., targets, p)."""
        design, share = self.data.design, self.ones**2
        x_means = products.rmatvec(design, share)
        return share @ self.data.y.reshape(design.n, -1) - coef @ x_means


def fit_wide(
    data: Data, alpha: float, fit_intercept: bool, scale: Floats | None, keep_root: bool
) -> LeastSquaresFit:
    """The shortest minimiser of Σw·residual² + alpha·‖scale·coef‖²."""
    with serial_blas(data.design.n * data.design.p > 5000), np.errstate(all="ignore"):
        dual = Dual(data, fit_intercept, scale)
        fit = _solve_by_kernel(dual, alpha, keep_root)
        if fit is None:
            reduced, Q = dual.reduce()
            penalty = np.full(Q.shape[1], alpha) if alpha else None
            fit = fit_tall(reduced, penalty, fit_intercept, keep_root)
            fit.coef, fit.aliased = np.atleast_2d(fit.coef) @ Q.T, ()
        fit.coef /= dual.scale
        fit.intercept = dual.intercepts(fit.coef)
    return fit.for_targets(data.y)


def _solve_by_kernel(dual: Dual, alpha: float, keep_root: bool) -> LeastSquaresFit | None:
    n = len(dual.kernel)
    if not 1e-200 < dual.size < 1e200:
        return None
    dual.kernel[np.diag_indices(n)] += alpha
    R, failed = lapack.dpotrf(dual.kernel, overwrite_a=True)
    if failed or lapack.dpocon(R, dual.size + alpha)[0] * _REFINABLE_CONDITION < 1:
        return None
    # z is corrected, not recomputed as Aᵀc, whose rounding would undo each step's gain.
    c, z, residual = 0 * dual.b, np.zeros((len(dual.scale), dual.b.shape[1])), dual.b
    for _ in range(4):
        step = dual.centre(lapack.dpotrs(R, residual)[0])
        c, z = c + step, z + dual.A.T @ step
        if (np.abs(step).max(axis=0) <= np.sqrt(_TOLERANCE) * np.abs(c).max(axis=0)).all():
            break
        residual = dual.b - dual.centre(dual.A @ z) - alpha * c
    root = dual.centre(R.T) if keep_root else None
    return LeastSquaresFit(z.T, 0.0, rank=None if alpha else n - dual.fit_intercept, root=root)
