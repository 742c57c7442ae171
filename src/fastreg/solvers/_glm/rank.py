"""Generalised linear models whose columns are dependent, or nearly so."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from fastreg._kernels.design import Design
from fastreg._kernels.threads import serial_blas
from fastreg.solvers._batches import ColumnMoments
from fastreg.solvers._glm.basis import column_basis, kernel_basis, row_basis
from fastreg.solvers._glm.problem import GlmProblem

_MOST_FACTORED = 2000  # columns, if there are fewer rows
_EXTREME_NORM = 1e100  # beyond this or its inverse, a Hessian may overflow or vanish


def regularise(problem: GlmProblem, least_pivot: float) -> tuple[GlmProblem, list]:
    """The problem in a better basis if it needs one, and the null vectors of its aliased columns.

    Those columns are held at zero. The rank is that of least squares with the prior weights, so it
    does not depend on y.
    """
    design, lead, l2 = problem.data.design, int(problem.fit_intercept), problem.l2
    if design.n < design.p and l2 is not None and l2.all() and not problem.inference:
        if isinstance(design, Design) and problem.can_transform():
            problem = replace(problem, basis=kernel_basis(problem, l2) or row_basis(problem, l2))
        return problem, []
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
        problem.basis = column_basis(problem, factor, kept)
    return problem, factor.null_vectors


def _dominant_penalty(problem: GlmProblem) -> Any:
    """For each column, a penalty under which it explains nothing of the others."""
    moments = problem.add_up(_column_moments)
    return 1e32 * (moments.variance + moments.mean**2 + 1e-100) * problem.data.design.n


def _column_moments(problem: GlmProblem) -> ColumnMoments | None:
    return ColumnMoments.of(problem.data.design, problem.data.weights)
