"""The negative binomial's θ by maximum likelihood, in turns with the coefficients.

The two are orthogonal in the Fisher information, so few turns are needed.
"""

from collections.abc import Callable
from dataclasses import replace
from math import exp, inf, log, nan

import numpy as np
from scipy.special import digamma, zeta

from fastreg._types import Floats
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._result import LinearFit

_MOST_STEPS = 100
_TOLERANCE = 1e-9  # of log θ
_POISSON_LIMIT = 1e7  # θ over the mean


class _Profile:
    """The log-likelihood as a function of θ, with the means fixed."""

    def __init__(self, y: Floats, weights: Floats | None) -> None:
        self.rows = slice(None) if weights is None else weights > 0
        self.y = y[self.rows]
        self.w = np.ones(len(y)) if weights is None else weights[self.rows]
        self.counts, groups = np.unique(self.y, return_inverse=True)
        self.frequency = np.bincount(groups, self.w)

    def derivatives(self, theta: float, mu: Floats) -> tuple[float, float]:
        shifted, excess = self.counts + theta, (mu - self.y) / (mu + theta)
        first = np.sum(self.frequency * (digamma(shifted) - digamma(theta)))
        first += np.sum(self.w * (excess - np.log1p(mu / theta)))
        second = np.sum(self.frequency * (zeta(2, shifted) - zeta(2, theta)))
        second += np.sum(self.w * (mu / theta - excess) / (mu + theta))
        return float(first), float(second)

    def maximise(self, mu: Floats, theta: float) -> tuple[float, float]:
        """θ and its standard error, by Newton's method on log θ within a bracket."""
        mu = np.maximum(mu[self.rows], 1e-300)
        limit = log(_POISSON_LIMIT * max(float(np.average(mu, weights=self.w)), 1))
        if theta == inf:
            overdispersion = np.sum(self.w * ((self.y - mu) ** 2 - self.y))
            if overdispersion <= 0:
                return inf, nan
            theta = float(np.sum(self.w * mu**2) / overdispersion)
        low, high, at, second = -inf, inf, min(log(theta), limit - 1), nan
        for _ in range(_MOST_STEPS):
            theta = exp(at)
            first, second = self.derivatives(theta, mu)
            low, high = (at, high) if first > 0 else (low, at)
            curvature = -(theta * second + first)
            step = np.clip(first / curvature, -2, 2) if curvature > 0 else 2 * np.sign(first)
            at = at + step if low <= at + step <= high else (low + high) / 2
            if at > limit:
                return inf, nan
            if abs(step) < _TOLERANCE**0.5 or high - low < _TOLERANCE:
                break
        return exp(at), (-second) ** -0.5 if second < 0 else nan


def fit_with_theta(
    problem: GlmProblem, start: LinearFit | None, fit_given_theta: Callable[..., GlmFit]
) -> GlmFit:
    profile = _Profile(problem.data.y, problem.data.weights)
    theta, theta_se, n_iter, before, settled = inf, nan, 0, inf, False
    for turn in range(_MOST_STEPS):
        last = settled or turn == _MOST_STEPS - 1
        family = replace(problem.family, theta=theta)
        given = replace(problem, family=family, inference=problem.inference and last)
        start = fit = fit_given_theta(given, start)
        n_iter += fit.n_iter
        if last:
            break
        previous = theta
        theta, theta_se = profile.maximise(family.mean(problem.predictors(fit)), theta)
        change = 0 if theta == previous else abs(log(theta) - log(previous))
        # A change that is small for θ's standard error, and has stopped shrinking, is rounding.
        settled = change < _TOLERANCE or before <= change < 1e-4 * theta_se / theta
        before = change
    fit.n_iter, fit.theta_se, fit.converged = n_iter, theta_se, fit.converged and settled
    return fit
