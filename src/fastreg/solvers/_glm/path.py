"""Generalised linear models along a sequence of penalties."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastreg._kernels import columns, products
from fastreg._kernels.glm.family import class_probabilities
from fastreg._kernels.threads import NotFiniteError
from fastreg._types import Floats
from fastreg.solvers._glm.fit import fit_glm
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._glm.solver import fit_and_warn, set_penalty

_ROUNDING = 4e-13  # keeps the first coefficient on the zero side of its threshold


def fit_path(
    problem: GlmProblem,
    strengths: Floats,
    l1_ratio: float,
    factors: tuple[Floats, Floats],
    advance: Callable[[int], object] | None = None,
) -> list[GlmFit]:
    """A fit for each strength. They are found from the strongest down, each from the last."""
    fits, start = {}, None
    for at in np.argsort(-strengths, kind="stable"):
        set_penalty(problem, strengths[at], l1_ratio, factors)
        fits[at] = start = fit_and_warn(problem, start)
        if advance:
            advance(1)
    return [fits[at] for at in range(len(strengths))]


def emptying_strength(problem: GlmProblem, factors: tuple[Floats, Floats]) -> float:
    """The least L1 strength at which a logistic model keeps no penalised column."""
    data, penalised = problem.data, factors[0] > 0
    weights = np.ones(data.design.n) if data.weights is None else data.weights
    truth = data.y[:, None] == np.arange(max(problem.k, 2))
    if problem.offset is not None or not penalised.all():
        null = fit_glm(replace(problem, l1=None, l2=np.where(penalised, np.inf, 0)))
        fitted = class_probabilities(problem.predictors(null))
    elif problem.fit_intercept:
        fitted = np.average(truth, axis=0, weights=weights)
    else:
        fitted = np.full(truth.shape[1], 1 / truth.shape[1])
    try:
        means = columns.moments(data.design, data.weights)[0]
    except NotFiniteError:
        raise data.not_finite() from None
    shift = means if problem.fit_intercept else None
    residuals = (weights * (truth - fitted).T)[-problem.k :]
    pull = np.max([np.abs(products.rmatvec(data.design, r, shift)) for r in residuals], axis=0)
    return float(np.max(pull[penalised] / factors[0][penalised], initial=0)) * (1 + _ROUNDING)
