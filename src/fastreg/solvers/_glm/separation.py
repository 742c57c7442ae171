"""Separation: a direction along which the likelihood rises for ever.

The kernel reports that the deviance has stopped falling while some rows keep moving. A few more
Newton steps then give the direction. It shows separation if the rows that move are already fitted
perfectly, and if its columns cancel on all other rows. A wild value in X moves its row in the same
way for a while, but fails the second test.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.glm.family import class_probabilities
from fastreg._types import Floats
from fastreg.solvers._batches import ColumnMoments
from fastreg.solvers._conversion import as_design
from fastreg.solvers._glm.problem import GlmFit, GlmProblem

_MOST_ROUNDS = 100
_STEPS = 3
_MOVED = 1e-4  # a change of the linear predictor; also a column's share of the direction
_PERFECT = 1e-4  # unit deviance, or another class's probability


def follow_divergence(problem: GlmProblem, fit: GlmFit) -> GlmFit:
    """The fit with its separated columns, or the finite optimum if there is one after all."""
    probe, n_iter = replace(problem, max_iter=_STEPS, inference=False), fit.n_iter
    for _ in range(_MOST_ROUNDS):
        further = probe.run(fit, watch=False)
        fit.separated, fit.infinite_intercept = _separated_columns(problem, fit, further)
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


def _movement(problem: GlmProblem, fit: GlmFit, further: GlmFit) -> tuple[Any, Any, Any]:
    """Of the rows with weight, those that count, keep still, and move though imperfect."""
    data, direction = problem.data, further.coef - fit.coef
    change = products.predict(data.design, direction, further.intercept - fit.intercept)[0]
    moves, imperfect = _moving_rows(problem, problem.predictors(further), change)
    counted = np.ones(data.design.n) if data.weights is None else 1.0 * (data.weights > 0)
    return counted, counted * ~moves, counted * imperfect


def _survey_movement(problem: GlmProblem, fit: GlmFit, further: GlmFit) -> tuple[Any, Any, float]:
    counted, still, imperfect = _movement(problem, fit, further)
    design = problem.data.design
    return ColumnMoments.of(design, counted), ColumnMoments.of(design, still), imperfect.sum()


def _leftover(problem: GlmProblem, fit: GlmFit, further: GlmFit, direction: Floats) -> Any:
    """The moments of what the direction does to the rows that keep still."""
    whole = products.predict(problem.data.design, direction, 0.0)[0]
    whole = whole if problem.fit_intercept else np.abs(whole)
    return ColumnMoments.of(as_design(whole), _movement(problem, fit, further)[1])


def _separated_columns(problem: GlmProblem, fit: GlmFit, further: GlmFit) -> tuple[Any, bool]:
    """The columns that grow without limit, and whether the intercept does too."""
    counted, still, imperfect = problem.add_up(_survey_movement, fit, further)
    if imperfect or (still and still.weight == counted.weight):
        return (), False

    direction, centred = np.atleast_2d(further.coef - fit.coef), problem.fit_intercept
    speed = np.abs(direction).max(axis=0) * counted.spread(centred)
    named = (speed > _MOVED * speed.max()) & problem.free_columns()
    if still:
        direction = direction * named
        parts = np.abs(direction).max(axis=0) * still.spread(centred)
        whole = problem.add_up(_leftover, fit, further, direction)
        left = whole.spread(True).max() if centred else whole.mean.mean()
        if left > 0.01 * parts.sum() > 0:
            return (), False
    columns = tuple(j for j in np.argsort(-speed, kind="stable").tolist() if named[j])
    return columns, bool(np.abs(further.intercept - fit.intercept).max() > _MOVED * speed.max())
