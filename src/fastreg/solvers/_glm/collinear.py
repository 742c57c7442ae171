"""L1-penalised generalised linear models whose selected columns are nearly dependent."""

from dataclasses import replace

import numpy as np

from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._input import Data
from fastreg.solvers._lasso.factored import polish
from fastreg.solvers._linear.factorization import factorize

_MOST_STEPS = 30


def rescore(problem: GlmProblem, fit: GlmFit) -> GlmFit:
    """Go on from a fit by Fisher scoring, with each step solved on a triangular factor."""
    data, family, l2 = problem.data, problem.family, 0.0 if problem.l2 is None else problem.l2
    weights = np.ones(data.design.n) if data.weights is None else data.weights
    counted = weights > 0

    def judged(fit: GlmFit) -> tuple[float, GlmFit]:
        deviance = weights[counted] @ family.deviance(data.y, problem.predictors(fit))[counted]
        penalty = np.sum(problem.l1 * np.abs(fit.coef) + l2 * fit.coef**2 / 2)
        return float(deviance / 2 + penalty), replace(fit, deviance=float(deviance))

    least, fit = judged(fit)
    for _ in range(_MOST_STEPS):
        eta = problem.predictors(fit)
        curvature = np.where(counted, weights * family.fisher_weight(eta), 0)
        residuals = data.y - family.mean(eta)
        working = np.divide(residuals, family.slope(eta), np.zeros(len(eta)), where=curvature > 0)
        working += eta if problem.offset is None else eta - problem.offset
        factors = factorize(Data(data.design, working, curvature), problem.fit_intercept)
        coef, intercept = polish(factors, 0, fit.coef, problem.l1, l2, -np.inf, np.inf)
        for _ in range(_MOST_STEPS):
            value, trial = judged(replace(fit, coef=coef, intercept=intercept))
            if value <= least * (1 + 1e-9):
                break
            coef, intercept = (coef + fit.coef) / 2, (intercept + fit.intercept) / 2
        else:
            break
        gain, least, fit = least - value, value, trial
        if gain < 1e-12 * least:
            break
    return fit
