"""Generalised linear models whose columns are dependent, or nearly so."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular, svd

from fastreg._kernels import products
from fastreg._kernels.threads import serial_blas
from fastreg._limits import physical_memory
from fastreg.solvers._factorization import Factorization, factorize
from fastreg.solvers._glm_problem import GlmFit, GlmProblem
from fastreg.solvers._input import Data
from fastreg.solvers._result import LinearFit

_EXTREME_NORM = 1e100  # beyond this or its inverse, a Hessian may overflow or vanish


def regularise(problem: GlmProblem, least_pivot: float) -> tuple[GlmProblem, Factorization]:
    """The problem with its aliased columns held at zero, in a better basis if it needs one.

    The rank is that of least squares with the prior weights, so it does not depend on y.
    """
    design, lead = problem.data.design, int(problem.fit_intercept)
    factor = factorize(problem.data, problem.fit_intercept, problem.l2)
    l2 = np.zeros(design.p) if problem.l2 is None else problem.l2.copy()
    l2[factor.aliased] = np.inf
    problem = replace(problem, l2=l2 if factor.aliased else problem.l2)

    kept = np.flatnonzero(l2 < np.inf)
    norms = np.abs(factor.R[:, lead + kept]).max(axis=0, initial=0)
    pivots = np.abs(factor.R[lead + kept, lead + kept])
    poor = pivots < 10 * np.sqrt(least_pivot) * norms
    poor |= (norms > _EXTREME_NORM) | (norms < 1 / _EXTREME_NORM)
    if poor.any() and 8 * design.n * len(kept) < physical_memory() / 4:
        problem.basis = Basis(problem, factor, kept)
    return problem, factor


class Basis:
    """Orthonormal columns Z = (X - centre)·T, on which the L2 penalty is still diagonal.

    A Hessian squares the condition number. On Z it has only that of the working weights, and the
    coefficients are as accurate as a QR factorisation would make them. Z is a dense copy.
    """

    def __init__(self, problem: GlmProblem, factor: Factorization, kept: Any) -> None:
        data, lead = problem.data, int(problem.fit_intercept)
        R = factor.R[np.ix_(lead + kept, lead + kept)]
        self.T = np.zeros((data.design.p, len(kept)))
        with serial_blas(data.design.n * len(kept) > 10_000):
            T, self.l2 = solve_triangular(R, np.eye(len(kept))), None
            if problem.l2 is not None and problem.l2[kept].any():
                _, values, rotation = svd(np.sqrt(problem.l2[kept, None]) * T)
                values[np.count_nonzero(problem.l2[kept]) :] = 0
                T, R, self.l2 = T @ rotation.T, rotation @ R, values**2
        self.kept, self.T[kept], self.inverse = kept, T, R
        # Only dense columns are shifted. The rest of the mean is taken off afterwards.
        excess = factor.R[0, 1:] / factor.R[0, 0] if lead else np.zeros(data.design.p)
        self.centre = factor.shift + excess
        Z = products.predict(data.design, self.T.T, -excess @ self.T, factor.shift)[0]
        self.data = Data(Z, data.y, data.weights)

    def run(self, problem: GlmProblem, start: LinearFit | None, watch: bool) -> GlmFit:
        if start is not None:
            intercept = start.intercept + start.coef @ self.centre
            start = LinearFit(start.coef[..., self.kept] @ self.inverse.T, intercept)
        self.data.y = problem.data.y
        fit = replace(problem, data=self.data, l2=self.l2, basis=None).run(start, watch=watch)
        fit.coef = fit.coef @ self.T.T
        fit.intercept = fit.intercept - fit.coef @ self.centre
        if problem.k > 1:
            fit.intercept -= fit.intercept.mean()
        if fit.covariance_root is not None:
            k, root = problem.k, fit.covariance_root
            slopes = self.T @ root[k:].reshape(k, len(self.kept), -1)
            fit.covariance_root = np.vstack([root[:k] - self.centre @ slopes, *slopes])
        return fit
