"""Generalised linear models: the public solver, and the wording of its warnings."""

from typing import Any

import numpy as np

from fastreg._parameters import (
    ParameterError,
    check_flag,
    check_integer,
    check_number,
    check_penalties,
)
from fastreg._types import Floats
from fastreg.exceptions import ConvergenceWarning, SeparationWarning, warn
from fastreg.solvers._conversion import describe_column
from fastreg.solvers._glm.classes import encode_classes
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._glm.fit import fit_glm
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._input import Data, as_row_values, total_weight
from fastreg.solvers._result import LinearFit
from fastreg.solvers._standardizing import standardized_factors

_MOST_NAMED = 8


def glm(
    X: Any,
    y: Any,
    family: str = "gaussian",
    *,
    link: str | None = None,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    standardize: bool = False,
    power: float | None = None,
    theta: float | None = None,
    start: LinearFit | None = None,
    max_iter: int = 100,
) -> GlmFit:
    """Fit a generalised linear model, g(E y) = intercept + X·coef + offset, by minimising

        deviance / (2·Σw) + alpha·Σ f_j·(l1_ratio·|s_j·b_j| + (1 - l1_ratio)·(s_j·b_j)² / 2)

    Parameters
    ----------
    X : array, sparse matrix or table, n x p.
    y : n responses. For the binomial, 0 and 1 or proportions; for the multinomial, any labels.
    family : "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "tweedie",
        "negative_binomial" or "multinomial".
    link : "identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "inverse_square"
        or "sqrt". By default the identity for the Gaussian, the logit for classes, and otherwise
        the log.
    alpha : the strength of the penalty.
    l1_ratio : the share of it that is L1.
    fit_intercept : whether there is an intercept. It is never penalised.
    sample_weight : the weights w; for proportions, the numbers of trials.
    offset : a known part of each linear predictor, such as the log of an exposure.
    penalty_factor : the factors f, one per column. Zero leaves a column unpenalised.
    standardize : whether s is each column's standard deviation, rather than one. The coefficients
        are always those of X as given.
    power : that of the Tweedie variance, μ^power.
    theta : the negative binomial's, whose variance is μ + μ² / theta. If None, it is estimated.
    start : an earlier fit to start from.
    max_iter : the most Newton steps that take a new Hessian.

    Returns
    -------
    A fit with `coef`, `intercept`, `converged`, `n_iter`, `deviance`, `family`, and the columns
    that are `aliased` or `separated`. Aliased columns share the solution of least norm.
    """
    chosen, classes = as_family(family, link, power, theta), None
    if family == "multinomial":
        classes, y = encode_classes(y)
        if offset is not None:
            raise ParameterError("A multinomial model takes no offset. Leave it as None.")
    data = Data(X, y, sample_weight)
    problem = GlmProblem(
        data,
        chosen,
        check_flag("fit_intercept", fit_intercept),
        None if offset is None else as_row_values(offset, data.design.n, "offset"),
        1 if classes is None else len(classes),
        max_iter=check_integer("max_iter", max_iter),
    )
    strength = check_number("alpha", alpha) * total_weight(data)
    factors = penalty_factors(data, penalty_factor, standardize)
    set_penalty(problem, strength, check_number("l1_ratio", l1_ratio, 0, 1), factors)
    fit = fit_and_warn(problem, start)
    fit.classes = classes
    return fit


def penalty_factors(data: Data, penalty_factor: Any, standardize: Any) -> tuple[Floats, Floats]:
    """What multiplies each column's L1 and L2 penalty."""
    if penalty_factor is None:
        factor = np.empty(data.design.p)
        factor.fill(1)
    else:
        factor = check_penalties("penalty_factor", penalty_factor, data.design.p)
    if not check_flag("standardize", standardize):
        return factor, factor
    return standardized_factors(factor, data.variances())


def set_penalty(
    problem: GlmProblem, strength: float, l1_ratio: float, factors: tuple[Floats, Floats]
) -> None:
    """`strength` is relative to half the deviance."""
    l1, l2 = strength * l1_ratio, strength * (1 - l1_ratio)
    problem.l1 = l1 * factors[0] if l1 and factors[0].any() else None
    problem.l2 = l2 * factors[1] if l2 else None


def fit_and_warn(problem: GlmProblem, start: LinearFit | None = None) -> GlmFit:
    if start is not None:
        wanted = (problem.k, problem.data.design.p)[problem.k == 1 :]
        if not isinstance(start, LinearFit) or start.coef.shape != wanted:
            raise ParameterError(f"start must be a fit whose coef has shape {wanted}.")
    fit = fit_glm(problem, start, minimum_norm=True)
    if fit.separated:
        names = [describe_column(problem.data.labels, j) for j in fit.separated[:_MOST_NAMED]]
        more = len(fit.separated) - len(names)
        warn(
            f"Separation: some responses are predicted perfectly by {', '.join(names)}"
            + (f" and {more:,} more" if more else "")
            + ". The best coefficients there are infinite, and those returned are merely large. "
            "Add a penalty, or drop or merge such columns.",
            SeparationWarning,
        )
    elif not fit.converged:
        remedy = "Check the data for extreme values, add a penalty, or use another link."
        if fit.outcome == "out of iterations":
            remedy = f"Increase max_iter, which is {problem.max_iter}."
        warn(f"The fit did not converge in {fit.n_iter} iterations. {remedy}", ConvergenceWarning)
    elif fit.on_boundary:
        warn(
            f"The best fit has some means at the edge of their range, which the "
            f"{fit.family.link} link can cross: new rows may get impossible ones. Consider "
            "another link."
        )
    return fit
