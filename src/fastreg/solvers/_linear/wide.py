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
_MOST_CANCELLATION, _WORTH_THE_LENGTH = 1e10, 100
_REMEDY = "Use fewer rows or columns."


class Dual:
    """The problem as ‖b - A·z‖² + alpha·‖z‖², and its kernel A·Aᵀ.

    A = √W·(X - means)/scale, b = √W·(y - mean) with a column per target, and z = scale·coef.
    A is never formed, and a sparse X stays sparse.
    """

    def __init__(self, data: Data, fit_intercept: bool, scale: Floats | None = None) -> None:
        design = data.design
        n, p = design.n, design.p
        require_memory(32.0 * n * n, f"A direct solve for {n:,} rows", _REMEDY)
        self.data, self.fit_intercept = data, fit_intercept
        self.scale = np.ones(p) if scale is None else scale
        self.roots = np.ones(n) if data.weights is None else np.sqrt(data.weights)
        self.ones = self.roots / np.linalg.norm(self.roots) * fit_intercept
        y = data.y.reshape(n, -1)
        self.b = self.centre(self.roots[:, None] * (y - fit_intercept * y[self.roots.argmax()]))

        is_whole = design.rows is None and not isinstance(design.source, list)
        X = design.source if is_whole else self._gather(design)
        self.design, self.shift = as_design(X), None
        if design.is_sparse:
            self.means = products.rmatvec(self.design, self.ones**2)
            X = X if scale is None else X / scale
            kernel = (X @ X.T).toarray()
        else:
            # Taking one row from all removes offsets without rounding, and constants exactly.
            row = np.array(X[self.roots.argmax()], float) * fit_intercept
            self.shift = self.means = row + products.rmatvec(self.design, self.ones**2, row)
            factor = None if scale is None else 1 / scale
            kernel = products.row_products(as_design(X.T), self.shift, factor)
        if not np.isfinite(kernel.trace() + self.b.sum()):
            data.require_finite()
        if data.weights is not None:
            kernel *= np.outer(self.roots, self.roots)
        self.size = np.abs(kernel).sum(axis=0).max()  # bounds the eigenvalues
        # Centring leaves the kernel singular along the ones; lift that direction above the rest.
        side = kernel @ self.ones
        side -= (side @ self.ones / 2 + self.size) * self.ones
        self.kernel = kernel - np.c_[side, self.ones] @ np.array([self.ones, side])

    @staticmethod
    def _gather(design: Design) -> Any:
        if isinstance(design.source, list):
            require_memory(16.0 * design.n * design.p, "A dense copy of X", _REMEDY)
            return design.toarray()
        return design.source[design.rows]

    def centre(self, values: Floats) -> Floats:
        return values - np.outer(self.ones, self.ones @ values)

    def forward(self, coef: Floats) -> Floats:
        """A·z as columns, for rows of coefficients."""
        fitted, _ = products.predict(self.design, coef, 0.0, self.shift)
        return self.centre(self.roots[:, None] * fitted)

    def backward(self, c: Floats) -> Floats:
        """The coefficients, as rows, for which z = Aᵀc."""
        return (
            products.rmatvec(self.design, self.roots * self.centre(c).T, self.shift) / self.scale**2
        )

    def factor(self, alpha: float, most_condition: float) -> Floats | None:
        """The upper Cholesky factor of the kernel plus alpha, if sound. Overwrites the kernel."""
        if not 1e-200 < self.size < 1e200:
            return None
        self.kernel[np.diag_indices(len(self.kernel))] += alpha
        R, failed = lapack.dpotrf(self.kernel.T, overwrite_a=True)
        return None if failed or lapack.dpocon(R, self.size + alpha)[0] * most_condition < 1 else R

    def centred_rows(self) -> Floats:
        """(X - means)/scale, dense."""
        require_memory(32.0 * self.design.n * self.design.p, "A dense copy of X", _REMEDY)
        rows = self.design.toarray()
        rows[self.roots == 0] = 0  # whatever they hold must not overflow
        if self.fit_intercept:
            rows -= rows[self.roots.argmax()].copy()
            rows -= self.ones**2 @ rows
        rows /= self.scale
        return rows

    def reduce(self) -> tuple[Data, Floats]:
        """The same problem on an orthonormal basis Q of A's rows, with z = Q·(its coef), and Q.

        Unlike the kernel, this keeps every digit of columns in very different units.
        """
        rows = self.centred_rows()
        largest = np.abs(rows[self.roots > 0]).max(axis=0)
        # An offset costs its column digits. Those that are lost must not count towards the rank.
        coarsest = largest + self.fit_intercept * np.abs(self.means) / (32 * self.scale)
        alike = rows[self.roots > 0] / np.where(largest > 0, coarsest, np.inf)
        _, R, order = qr(alike.T, mode="raw", pivoting=True, check_finite=False)
        pivots = np.abs(np.diagonal(R))
        noise = 64 * _EPSILON * np.sqrt(len(rows) * np.count_nonzero(largest))
        rank = np.count_nonzero(pivots > noise)
        independent = np.flatnonzero(self.roots)[
            order[: min(rank, len(alike) - self.fit_intercept)]
        ]
        Q = graded_qr(rows[independent].T)[0] if len(independent) else np.zeros((len(largest), 0))
        design = Design(rows @ Q, len(rows), Q.shape[1])
        return Data(design, self.data.y, self.data.weights, several_targets=True), Q

    def intercepts(self, coef: Floats) -> Floats:
        """The intercepts that go with coefficients of shape (..., targets, p)."""
        return self.ones**2 @ self.data.y.reshape(self.design.n, -1) - coef @ self.means


def fit_wide(
    data: Data, alpha: float, fit_intercept: bool, scale: Floats | None, keep_root: bool
) -> LeastSquaresFit:
    """The shortest minimiser of Σw·residual² + alpha·‖scale·coef‖²."""
    with serial_blas(data.design.n * data.design.p > 5000), np.errstate(all="ignore"):
        dual = Dual(data, fit_intercept, scale)
        fit = _solve_by_kernel(dual, alpha, keep_root)
        if fit is None:
            fit = _solve_reduced(dual, alpha, keep_root)
            if not alpha:
                _avoid_cancellation(dual, fit.coef)
        fit.intercept = dual.intercepts(fit.coef)
    return fit.for_targets(data.y)


def _solve_reduced(dual: Dual, alpha: float, keep_root: bool) -> LeastSquaresFit:
    reduced, Q = dual.reduce()
    penalty = np.full(Q.shape[1], alpha) if alpha else None
    fit = fit_tall(reduced, penalty, dual.fit_intercept, keep_root)
    fit.coef, fit.aliased = np.atleast_2d(fit.coef) @ Q.T / dual.scale, ()
    return fit


def _avoid_cancellation(dual: Dual, coef: Floats) -> None:
    """Where the rounding of the shortest solution's terms would show in its predictions, take the
    solution with the smallest terms instead.
    """
    sizes = np.abs(dual.design.toarray()[dual.roots > 0]).max(axis=0)
    terms = np.abs(coef) @ sizes
    spread = np.linalg.norm(dual.b, axis=0) / np.linalg.norm(dual.roots)
    if (swamped := terms > _MOST_CANCELLATION * spread).any():
        dual.scale = np.where(sizes > 0, sizes, 1)
        other = _solve_reduced(dual, 0.0, False).coef
        swamped &= terms > _WORTH_THE_LENGTH * (np.abs(other) @ sizes)
        coef[swamped] = other[swamped]


def _solve_by_kernel(dual: Dual, alpha: float, keep_root: bool) -> LeastSquaresFit | None:
    R = dual.factor(alpha, _REFINABLE_CONDITION)
    if R is None:
        return None
    # coef is corrected, not recomputed from c, whose rounding would undo each step's gain.
    c, coef, residual = 0 * dual.b, np.zeros((dual.b.shape[1], dual.design.p)), dual.b
    for _ in range(4):
        step = dual.centre(lapack.dpotrs(R, residual)[0])
        c, coef = c + step, coef + dual.backward(step)
        if (np.abs(step).max(axis=0) <= np.sqrt(_TOLERANCE) * np.abs(c).max(axis=0)).all():
            break
        residual = dual.b - dual.forward(coef) - alpha * c
    root = dual.centre(R.T) if keep_root else None
    return LeastSquaresFit(
        coef, 0.0, rank=None if alpha else len(R) - dual.fit_intercept, root=root
    )
