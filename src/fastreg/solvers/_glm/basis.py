"""A generalised linear model on other columns: fewer, or better conditioned."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular, svd

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._input import Data
from fastreg.solvers._linear.factorization import Factorization
from fastreg.solvers._linear.spectrum import singular_triplets
from fastreg.solvers._linear.wide import Dual
from fastreg.solvers._result import LinearFit

_KERNEL_CONDITION = 1e7  # leaves the coefficients nine digits


@dataclass(eq=False)
class Basis:
    """Columns Z = (X - centre)·T, on which the L2 penalty is still diagonal. Z is a dense copy.

    A Hessian squares the condition number. On orthogonal Z it has only that of the working weights,
    and the coefficients are as accurate as a QR factorisation would make them.
    """

    Z: Design
    centre: Floats
    lift: Callable[[Floats], Floats]  # rows of coefficients of Z to those of X
    project: Callable[[Floats], Floats]  # and back
    l2: Floats | None

    def run(self, problem: GlmProblem, start: LinearFit | None, watch: bool) -> GlmFit:
        with serial_blas(len(self.centre) > 100):
            if start is not None:
                intercept = start.intercept + start.coef @ self.centre
                start = LinearFit(self.project(np.atleast_2d(start.coef)), intercept)
            data = copy(problem.data)
            data.design = self.Z
            fit = replace(problem, data=data, l2=self.l2, basis=None).run(start, watch=watch)
            fit.coef = self.lift(np.atleast_2d(fit.coef)).reshape(*fit.coef.shape[:-1], -1)
            fit.intercept = fit.intercept - fit.coef @ self.centre
            if problem.k > 1:
                fit.intercept -= fit.intercept.mean()
            if fit.covariance_root is not None:
                k, root = problem.k, fit.covariance_root
                slopes = [self.lift(part.T).T for part in np.split(root[k:], k)]
                fit.covariance_root = np.vstack([root[:k] - self.centre @ slopes, *slopes])
        return fit


def column_basis(problem: GlmProblem, factor: Factorization, kept: Any) -> Basis:
    """Orthogonal combinations of the kept columns."""
    design, lead = problem.data.design, int(problem.fit_intercept)
    R, l2 = factor.R[np.ix_(lead + kept, lead + kept)], None
    T, inverse = np.zeros((2, design.p, len(kept)))
    with serial_blas(design.n * len(kept) > 10_000):
        T[kept] = solve_triangular(R, np.eye(len(kept)))
        if problem.l2 is not None and problem.l2[kept].any():
            rotation, values, _ = singular_triplets(T[kept].T * np.sqrt(problem.l2[kept]), len(R))
            values[np.count_nonzero(problem.l2[kept]) :] = 0
            T, R, l2 = T @ rotation, rotation.T @ R, values**2
    inverse[kept] = R.T
    # Only dense columns are shifted. The rest of the mean is taken off afterwards.
    excess = factor.R[0, 1:] / factor.R[0, 0] if lead else np.zeros(design.p)
    terms = T.T, -excess @ T, factor.shift
    Z = problem.transformed(partial(_combine, *terms), len(kept))
    return Basis(Z, factor.shift + excess, lambda z: z @ T.T, lambda coef: coef @ inverse, l2)


def _combine(coef: Floats, intercept: Floats, shift: Floats, X: Design) -> Floats:
    return products.predict(X, coef, intercept, shift)[0]


def kernel_basis(problem: GlmProblem, l2: Floats) -> Basis | None:
    """If every column is penalised, the optimum is a combination of the rows, and any Z with the
    same products of rows gives it. None if those products are ill-conditioned.
    """
    data = Data(problem.data.design, problem.data.y)
    data.labels = problem.data.labels
    with serial_blas(), np.errstate(all="ignore"):
        dual = Dual(data, problem.fit_intercept, np.sqrt(l2))
        R = dual.factor(0.0, _KERNEL_CONDITION)
        if R is None:
            return None
        Z = Design(dual.centre(R.T), *R.shape)

    def lift(z: Floats) -> Floats:
        return dual.backward(solve_triangular(R, z.T, check_finite=False))

    def project(coef: Floats) -> Floats:
        return solve_triangular(R, dual.forward(coef), "T", check_finite=False).T

    return Basis(Z, dual.means, lift, project, np.ones(len(R)))


def row_basis(problem: GlmProblem, l2: Floats) -> Basis:
    """The same from a singular value decomposition, which is slow but always sound."""
    data, root = problem.data, np.sqrt(l2)
    X = data.design.toarray()
    centre = np.average(X, axis=0, weights=data.weights) * problem.fit_intercept
    X -= centre
    X *= 1 if data.weights is None else data.weights[:, None] > 0
    X /= root
    with serial_blas():
        V, values, Z = svd(X.T, full_matrices=False, overwrite_a=True)
    rank = int(np.count_nonzero(values > 1e-15 * values[0]))
    values, V, finite_root = values[:rank], V[:, :rank], np.where(root < np.inf, root, 0)
    return Basis(
        Design(Z[:rank].T, len(X), rank),
        centre,
        lambda z: z / values @ V.T / root,
        lambda coef: coef * finite_root @ V * values,
        values**-2,
    )
