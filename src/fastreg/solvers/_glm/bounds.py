"""Links under which some linear predictors give no valid mean, such as the binomial's log."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._result import LinearFit

_BLENDS = np.geomspace(0.1, 1e-11, 11)


def _blended(problem: GlmProblem, share: float) -> GlmProblem:
    mean = np.average(problem.data.y, weights=problem.data.weights)
    return problem.with_response(lambda y, _: y + share * (mean - y))


def _start_near_responses(problem: GlmProblem) -> LinearFit:
    blended, family, floor = _blended(problem, 0.5), problem.family, -np.inf
    if family.power != 0 or family.link != "identity":
        floor = 0.1 * np.abs(blended.data.y).mean()

    def linearise(y: Any, offset: Any) -> Any:
        eta = np.nan_to_num(family.predictor(np.maximum(y, floor)), posinf=0, neginf=0)
        return eta if offset is None else eta - offset

    factor = blended.with_response(linearise).factorize(None)
    return LinearFit(np.ravel(factor.coef), np.ravel(factor.intercept)[0])


def _deviance(problem: GlmProblem, fit: GlmFit) -> float:
    weights = problem.data.weights
    deviances = problem.family.deviance(problem.data.y, problem.predictors(fit))
    return float(deviances.sum() if weights is None else (weights * deviances)[weights > 0].sum())


def _interior_start(problem: GlmProblem) -> LinearFit | None:
    """By linear programming, a point well inside the bounds."""
    from scipy.optimize import linprog

    data, family = problem.data, problem.family
    rows = np.arange(data.design.n) if data.weights is None else np.flatnonzero(data.weights)
    X = np.c_[np.full(len(rows), 1.0 * problem.fit_intercept), data.design.take(rows).toarray()]
    if problem.l2 is not None:
        X[:, 1:] *= problem.l2 < np.inf
    offset = np.zeros(len(rows)) if problem.offset is None else problem.offset[rows]
    scale = np.where(X.any(axis=0), np.abs(X).max(axis=0), np.inf)
    limits = [(1, 0.0)] if family.link == "log" else [(-1, 0.0)]  # sign·η + margin <= limit
    if family.name == "binomial" and family.link != "log":
        limits = [(-1, -1.0)] if family.link.startswith("inverse") else [(-1, 0.0), (1, 1.0)]
    result = linprog(
        np.append(np.zeros(len(scale)), -1),
        np.vstack([np.c_[sign * X / scale, np.ones(len(rows))] for sign, _ in limits]),
        np.concatenate([limit - sign * offset for sign, limit in limits]),
        bounds=[(None, None)] * len(scale) + [(0, 1)],
    )
    if not result.success:
        return None
    x = result.x[:-1] / scale
    return LinearFit(x[1:], x[0])


def start_elsewhere(problem: GlmProblem, least_pivot: float) -> GlmFit | None:
    """A run for when the intercept alone gives no finite deviance."""
    problem.data.require_finite()
    if problem.k == 1:
        fit = problem.run(_start_near_responses(problem), least_pivot)
        if fit is not None and fit.outcome == "bad start" and problem.family.is_bounded:
            fit = problem.run(_interior_start(problem), least_pivot)
        if fit is None or fit.outcome != "bad start":
            return fit
    raise ValueError(
        f"No coefficients give every row a valid mean and a finite deviance under the "
        f"{problem.family.link} link. Fit an intercept, check the offset, or use another link."
    )


def approach_boundary(problem: GlmProblem, fit: GlmFit) -> GlmFit:
    """Go on from a run that the bounds have stopped, as an interior-point method does.

    Moving y towards its mean adds just such a barrier to the deviance as log(μ) or log(1 - μ).
    """
    inner: Any = None
    n_iter = fit.n_iter
    for share in _BLENDS:
        blended = replace(_blended(problem, share), inference=problem.inference and share < 1e-10)
        inner = blended.run(inner, watch=False)
        if inner.outcome == "bad start":
            inner = start_elsewhere(blended, 0.0)
        n_iter += inner.n_iter
    final = problem.run(inner)
    if final.outcome == "stalled":
        final = inner
        final.deviance = problem.add_up(_deviance, final)
        final.on_boundary = True
    final.n_iter = n_iter
    return final
