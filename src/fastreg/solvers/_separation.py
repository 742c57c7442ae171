"""Separation: a direction along which the likelihood rises for ever.

The kernel reports that the deviance has stopped falling while some rows keep moving. A few more
Newton steps then give the direction. It shows separation if the rows that move are already fitted
perfectly, and if its columns cancel on all other rows. A wild value in X moves its row in the same
way for a while, but fails the second test.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fastreg._kernels import columns, products
from fastreg._kernels.family import class_probabilities
from fastreg._types import Floats
from fastreg.solvers._glm_problem import GlmFit, GlmProblem
from fastreg.solvers._input import Data

_MOST_ROUNDS = 100
_STEPS = 3
_MOVED = 1e-4  # a change of the linear predictor; also a column's share of the direction
_PERFECT = 1e-4  # unit deviance, or another class's probability


def follow_divergence(problem: GlmProblem, fit: GlmFit) -> GlmFit:
    """The fit with its separated columns, or the finite optimum if there is one after all."""
    probe, n_iter = replace(problem, max_iter=_STEPS, inference=False), fit.n_iter
    for _ in range(_MOST_ROUNDS):
        further = probe.run(fit, watch=False)
        fit.separated = _separated_columns(problem, fit, further)
        if fit.separated:
            break
        fit = problem.run(further)
        n_iter += further.n_iter + fit.n_iter
        if fit.outcome != "diverging":
            break
    fit.n_iter = n_iter
    return fit


def _moving_rows(problem: GlmProblem, eta: Floats, change: Floats) -> tuple[Any, Any]:
    """The rows that move, and those that do so although they are not fitted perfectly."""
    y, family = problem.data.y, problem.family
    if problem.k > 1:
        own = np.take_along_axis(change, y.astype(np.intp)[:, None], axis=1)
        moves = np.abs(change - own) > _MOVED
        return moves.any(axis=1), (moves & (class_probabilities(eta) > _PERFECT)).any(axis=1)
    moves = np.abs(change) > _MOVED * (np.abs(eta) if family.has_units else 1)
    extreme = (y <= 0) | ((y == 1) & (family.name == "binomial"))
    return moves, moves & ~(extreme & (family.deviance(np.maximum(y, 0), eta) < _PERFECT))


def _spreads(data: Data, weights: Any, fit_intercept: bool) -> Floats:
    mean, variance = columns.moments(data.design, weights)
    return np.sqrt(variance if fit_intercept else variance + mean**2)


def _separated_columns(problem: GlmProblem, fit: GlmFit, further: GlmFit) -> tuple[int, ...]:
    data = problem.data
    direction = further.coef - fit.coef
    change = products.predict(data.design, direction, further.intercept - fit.intercept)[0]
    moves, imperfect = _moving_rows(problem, problem.predictors(further), change)
    counted = np.ones(data.design.n) if data.weights is None else 1.0 * (data.weights > 0)
    if not (counted * moves).any() or (counted * imperfect).any():
        return ()

    direction = np.atleast_2d(direction)
    speed = np.abs(direction).max(axis=0) * _spreads(data, counted, problem.fit_intercept)
    named = (speed > _MOVED * speed.max()) & problem.free_columns()
    still = counted * ~moves
    if still.any():
        direction = direction * named
        parts = np.abs(direction).max(axis=0) * _spreads(data, still, problem.fit_intercept)
        whole = products.predict(data.design, direction, 0.0)[0][still > 0]
        left = np.std(whole, axis=0).max() if problem.fit_intercept else np.abs(whole).mean()
        if left > 0.01 * parts.sum() > 0:
            return ()
    return tuple(j for j in np.argsort(-speed, kind="stable").tolist() if named[j])
