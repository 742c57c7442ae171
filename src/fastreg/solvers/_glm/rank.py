"""Generalised linear models whose columns are dependent, or nearly so."""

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
from fastreg.solvers._batches import ColumnMoments
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._linear.factorization import Factorization
from fastreg.solvers._result import LinearFit

_MOST_FACTORED = 2000  # columns, if there are fewer rows
_EXTREME_NORM = 1e100  # beyond this or its inverse, a Hessian may overflow or vanish


def regularise(problem: GlmProblem, least_pivot: float) -> tuple[GlmProblem, list]:
    """The problem in a better basis if it needs one, and the null vectors of its aliased columns.

    Those columns are held at zero. The rank is that of least squares with the prior weights, so it
    does not depend on y.
    """
    design, lead, l2 = problem.data.design, int(problem.fit_intercept), problem.l2
    if design.n < design.p and l2 is not None and l2.all() and not problem.inference:
        can_copy = isinstance(design, Design) and problem.can_transform()
        return replace(problem, basis=_row_basis(problem, l2) if can_copy else None), []
    if design.p > max(design.n, _MOST_FACTORED) and not problem.inference:
        return problem, []
    held = np.zeros(design.p, bool) if l2 is None else l2 == np.inf
    penalty: Any = np.where(held, _dominant_penalty(problem), l2) if held.any() else l2
    factor = problem.factorize(penalty)
    held[factor.aliased] = True
    if factor.aliased:
        l2 = np.where(held, np.inf, 0 if l2 is None else l2)
    problem = replace(problem, l2=l2)

    kept = np.flatnonzero(~held)
    norms = np.abs(factor.R[:, lead + kept]).max(axis=0, initial=0)
    with serial_blas(len(kept) > 100):
        R = factor.R[np.ix_(lead + kept, lead + kept)] / norms
        inflation = np.abs(solve_triangular(R, np.eye(len(kept)))).max(axis=0, initial=0)
    poor = inflation > 0.1 / np.sqrt(least_pivot)
    poor |= (norms > _EXTREME_NORM) | (norms < 1 / _EXTREME_NORM)
    if poor.any() and problem.can_transform():
        problem.basis = _column_basis(problem, factor, kept)
    return problem, factor.null_vectors


def _dominant_penalty(problem: GlmProblem) -> Any:
    """For each column, a penalty under which it explains nothing of the others."""
    moments = problem.add_up(_column_moments)
    return 1e32 * (moments.variance + moments.mean**2 + 1e-100) * problem.data.design.n


def _column_moments(problem: GlmProblem) -> ColumnMoments | None:
    return ColumnMoments.of(problem.data.design, problem.data.weights)


def _column_basis(problem: GlmProblem, factor: Factorization, kept: Any) -> "Basis":
    design, lead = problem.data.design, int(problem.fit_intercept)
    R, l2 = factor.R[np.ix_(lead + kept, lead + kept)], None
    T, inverse = np.zeros((2, design.p, len(kept)))
    with serial_blas(design.n * len(kept) > 10_000):
        T[kept] = solve_triangular(R, np.eye(len(kept)))
        if problem.l2 is not None and problem.l2[kept].any():
            _, values, rotation = svd(np.sqrt(problem.l2[kept, None]) * T[kept])
            values[np.count_nonzero(problem.l2[kept]) :] = 0
            T, R, l2 = T @ rotation.T, rotation @ R, values**2
    inverse[kept] = R.T
    # Only dense columns are shifted. The rest of the mean is taken off afterwards.
    excess = factor.R[0, 1:] / factor.R[0, 0] if lead else np.zeros(design.p)
    terms = T.T, -excess @ T, factor.shift
    Z = problem.transformed(partial(_combine, *terms), len(kept))
    return Basis(Z, factor.shift + excess, T, inverse, l2)


def _combine(coef: Floats, intercept: Floats, shift: Floats, X: Design) -> Floats:
    return products.predict(X, coef, intercept, shift)[0]


def _row_basis(problem: GlmProblem, l2: Floats) -> "Basis":
    """If every column is penalised, the optimum is a combination of the rows."""
    data, root = problem.data, np.sqrt(l2)
    X = data.design.toarray()
    centre = np.average(X, axis=0, weights=data.weights) * problem.fit_intercept
    X -= centre
    X *= 1 if data.weights is None else data.weights[:, None] > 0
    X /= root
    with serial_blas():
        Z, values, rotation = svd(X, full_matrices=False, overwrite_a=True)
    rank = int(np.count_nonzero(values > 1e-15 * values[0]))
    values, V = values[:rank], rotation[:rank].T
    inverse = V * values * np.where(root < np.inf, root, 0)[:, None]
    design = Design(Z[:, :rank], len(Z), rank)
    return Basis(design, centre, V / values / root[:, None], inverse, values**-2)


@dataclass(eq=False)
class Basis:
    """Orthogonal columns Z = (X - centre)·T, on which the L2 penalty is still diagonal.

    A Hessian squares the condition number. On Z it has only that of the working weights, and the
    coefficients are as accurate as a QR factorisation would make them. Z is a dense copy.
    """

    Z: Design
    centre: Floats
    T: Floats
    inverse: Floats  # coef·inverse gives the coefficients of Z
    l2: Floats | None

    def run(self, problem: GlmProblem, start: LinearFit | None, watch: bool) -> GlmFit:
        if start is not None:
            intercept = start.intercept + start.coef @ self.centre
            start = LinearFit(start.coef @ self.inverse, intercept)
        data = copy(problem.data)
        data.design = self.Z
        fit = replace(problem, data=data, l2=self.l2, basis=None).run(start, watch=watch)
        fit.coef = fit.coef @ self.T.T
        fit.intercept = fit.intercept - fit.coef @ self.centre
        if problem.k > 1:
            fit.intercept -= fit.intercept.mean()
        if fit.covariance_root is not None:
            k, root = problem.k, fit.covariance_root
            slopes = self.T @ root[k:].reshape(k, self.T.shape[1], -1)
            fit.covariance_root = np.vstack([root[:k] - self.centre @ slopes, *slopes])
        return fit
