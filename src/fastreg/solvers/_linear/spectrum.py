"""Ridge for any number of penalties from one singular value decomposition."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, lapack, svd

from fastreg._kernels.design import Design
from fastreg._kernels.linear.leave_one_out import leave_one_out
from fastreg._kernels.linear.residuals import exact_residuals
from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats
from fastreg.solvers._input import Data, total_weight
from fastreg.solvers._linear.factorization import factorize
from fastreg.solvers._linear.wide import Dual

_KERNEL_CONDITION = 1e6  # up to here, the kernel's eigenvalues give ten digits
_GRAM_CONDITION = 1e5  # those of RᵀR then serve, in a third of the SVD's time
_FEW_FOR_SVD = 16
_SIMILAR_NORMS = 1e3
_LARGEST_SQUARED = 1e154


@dataclass(eq=False)
class Spectrum:
    """√W·(X - means)/scale = U·diag(√squares)·Vᵀ, without the zero singular values.

    U is not stored. It is √W·((design - shift)·basisᵀ - centre).
    """

    data: Data
    fit_intercept: bool
    squares: Floats
    projection: Floats  # Uᵀ√W·y, a row per target
    design: Design
    shift: Floats | None
    basis: Floats
    centre: Floats
    # Maps rows c to (coef, intercept), where coef = V·diag(√squares)·c / scale.
    lift: Callable[[Floats], tuple[Floats, Floats]]

    def solve(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients (alphas x targets x p) and the intercepts (alphas x targets)."""
        with serial_blas(len(self.squares) > 16):
            return self.lift(self.projection / (self.squares + alphas[:, None, None]))

    def shares(self, alphas: Floats) -> Floats:
        """How much of each direction each penalty leaves unfitted."""
        return alphas[:, None] / (self.squares + alphas[:, None])

    def spare_rows(self) -> int:
        """The residual degrees of freedom of least squares."""
        weights = self.data.weights
        n = self.design.n if weights is None else np.count_nonzero(weights)
        return int(n) - self.fit_intercept - len(self.squares)

    def centred_targets(self) -> Floats:
        Y = self.data.y.reshape(self.design.n, -1).T
        weights = self.data.weights
        if self.fit_intercept:
            Y = Y - Y[:, 0 if weights is None else int(weights.argmax()), None]
            Y -= np.average(Y, axis=1, weights=weights, keepdims=True)
        return np.ascontiguousarray(Y)

    def leave_one_out(self, alphas: Floats, keep: bool = False) -> tuple[Floats, Floats | None]:
        """Σw·(leave-one-out residual)², targets x alphas; with `keep`, also each √w·residual."""
        return leave_one_out(
            self.design,
            self.shift,
            np.ascontiguousarray(self.basis),
            self.centre,
            self.centred_targets(),
            self.data.weights,
            self.fit_intercept / total_weight(self.data),
            self.spare_rows() == 0,
            np.ascontiguousarray(self.projection),
            self.shares(alphas),
            keep,
        )

    def squared_residuals(self, alphas: Floats) -> Floats:
        """Σw·residual², targets x alphas."""
        sums = np.einsum("tr,ar->ta", self.projection**2, self.shares(alphas) ** 2)
        weights = 1.0 if self.data.weights is None else self.data.weights
        for target, y in enumerate(self.centred_targets() if self.spare_rows() else ()):
            coef = np.einsum("r,rp->p", self.projection[target], self.basis)
            offset = self.centre @ self.projection[target]
            offset += 0 if self.shift is None else self.shift @ coef
            sums[target] += np.sum(weights * exact_residuals(self.design, y, coef, -offset) ** 2)
        return sums

    def gcv(self, alphas: Floats) -> Floats:
        """n·Σw·residual² / (n - df)², targets x alphas. df counts the intercept."""
        n = self.spare_rows() + self.fit_intercept + len(self.squares)
        spare = self.spare_rows() + self.shares(alphas).sum(axis=1)
        return n * self.squared_residuals(alphas) / spare**2


def decompose(
    data: Data, fit_intercept: bool, least_alpha: float, scale: Floats | None = None
) -> Spectrum:
    """The spectrum for penalties alpha·‖scale·coef‖² with alpha of at least `least_alpha`."""
    n, p = data.design.n, data.design.p
    scale = np.ones(p) if scale is None else scale
    with serial_blas(n * p > 5000), np.errstate(all="ignore"):
        if p <= n:
            return _decompose_tall(data, fit_intercept, scale)
        dual = Dual(data, fit_intercept, scale)
        return _decompose_kernel(dual, least_alpha) or _decompose_reduced(dual)


def singular_triplets(R: Floats, rank: int) -> tuple[Floats, Floats, Floats]:
    norms = np.abs(R).max(axis=0, initial=0)
    if rank == 0 or norms.max() < _SIMILAR_NORMS * norms[norms > 0].min():
        if rank == len(R) > _FEW_FOR_SVD and 1e-100 < norms.max() < 1e100:
            squares, V = eigh(R.T @ R, overwrite_a=True, check_finite=False, driver="evd")
            if squares[-1] < _GRAM_CONDITION * squares[0]:
                s, V = np.sqrt(squares[::-1]), V[:, ::-1].copy()
                return R @ V / s, s, V.T
        U, s, Vt = svd(R, check_finite=False)
        return U[:, :rank], s[:rank], Vt[:rank]
    # Jacobi's method keeps the small singular values of columns in very different units.
    s, U, V, work, _, _ = lapack.dgejsv(R, joba=0, jobu=0, jobv=0, jobr=0, jobt=1, jobp=1)
    return U[:, :rank], s[:rank] * (work[1] / work[0]), V.T[:rank]


def _decompose_tall(data: Data, fit_intercept: bool, scale: Floats) -> Spectrum:
    factors = factorize(data, fit_intercept)
    R, projection, x_excess, y_excess = factors.centred()
    R[:, factors.constant_columns()] = 0
    U, s, Vt = singular_triplets(R / scale, len(R) - len(factors.aliased))
    if not s.max(initial=0) < _LARGEST_SQUARED:
        raise data.not_finite()
    Vt[:, factors.constant_columns()] = 0
    basis = Vt / scale / s[:, None]

    def lift(c: Floats) -> tuple[Floats, Floats]:
        coef = (c * s**2) @ basis
        return coef, factors.y_shift + y_excess - coef @ (factors.shift + x_excess)

    parts = data.design, factors.shift, basis, basis @ x_excess
    return Spectrum(data, fit_intercept, s**2, projection.T @ U, *parts, lift)


def _decompose_kernel(dual: Dual, least_alpha: float) -> Spectrum | None:
    if not 1e-200 < dual.size < 1e200 or not dual.roots.all():
        return None
    squares, U = eigh(dual.kernel, overwrite_a=True, check_finite=False, driver="evd")
    if dual.fit_intercept:
        squares, U = squares[:-1], U[:, :-1]
    if not (len(squares) and dual.size < _KERNEL_CONDITION * (squares[0] + least_alpha)):
        return None

    def lift(c: Floats) -> tuple[Floats, Floats]:
        coef = dual.backward(U @ c.reshape(-1, len(squares)).T).reshape(*c.shape[:-1], -1)
        return coef, dual.intercepts(coef)

    design = Design(U / dual.roots[:, None], *U.shape)
    parts = design, None, np.eye(len(squares)), np.zeros(len(squares))
    return Spectrum(dual.data, dual.fit_intercept, squares.clip(0), dual.b.T @ U, *parts, lift)


def _decompose_reduced(dual: Dual) -> Spectrum:
    reduced, Q = dual.reduce()
    spectrum = _decompose_tall(reduced, dual.fit_intercept, np.ones(Q.shape[1]))
    lift_to_basis = spectrum.lift

    def lift(c: Floats) -> tuple[Floats, Floats]:
        coef = lift_to_basis(c)[0] @ Q.T / dual.scale
        return coef, dual.intercepts(coef)

    spectrum.lift = lift
    return spectrum
