"""The lasso and the elastic net at one penalty, or within a budget."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastreg._parameters import ParameterError, check_flag, check_integer, check_number
from fastreg.solvers._input import Data, total_weight
from fastreg.solvers._lasso.moments import Moments
from fastreg.solvers._lasso.penalty import ColumnPenalties
from fastreg.solvers._lasso.problem import PathFit, Problem
from fastreg.solvers._linear.least_squares import fit_ridge, fit_totals, penalty_factors
from fastreg.solvers._linear.tall import MOST_KEPT_COLUMNS
from fastreg.solvers._linear.totals import Totals
from fastreg.solvers._result import LinearFit

_BUDGET_STEP = 4.0  # between the alphas that bracket a budget
_NEGLIGIBLE_ALPHA = 1e-30  # as a share of the largest useful one


@dataclass(slots=True, eq=False)
class ElasticNetFit(LinearFit):
    """The result of `elastic_net`. With several targets, each attribute has a value for each.

    Attributes
    ----------
    dual_gap : a bound on how far the objective is above its minimum.
    alpha : the penalty; with a budget, the one that gives the same fit.
    """

    n_iter: Any = 0
    dual_gap: Any = 0.0
    alpha: Any = 0.0
    rows: dict[str, Any] | None = field(default=None, repr=False)  # for partial_fit, if cheap


def elastic_net(
    X: Any,
    y: Any,
    alpha: float = 1.0,
    l1_ratio: float = 1.0,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    standardize: bool = False,
    positive: bool = False,
    bounds: Any = None,
    budget: float | None = None,
    coef_init: Any = None,
    max_iter: int = 1000,
) -> ElasticNetFit:
    """Minimise Σw(y - intercept - X·b)² / 2Σw + alpha·Σf[l1_ratio·|b| + (1 - l1_ratio)·b²/2].

    Parameters
    ----------
    X : array, sparse matrix or table of n rows and p columns.
    y : n values, or a column per target; each target is fitted on its own.
    alpha : the strength of the penalty, zero or more.
    l1_ratio : from 0 (ridge) to 1 (the lasso, and the default).
    fit_intercept : whether to fit an intercept, which is never penalised.
    sample_weight : the weights w, none negative.
    penalty_factor : the factors f, one per column; zero leaves a column unpenalised.
    standardize : penalise the coefficients of columns scaled to unit deviation. The coefficients
        returned, and `bounds`, stay on the original scale.
    positive : allow no negative coefficient.
    bounds : (lower, upper), each None, a number, or one per column.
    budget : in place of alpha, minimise the squared error subject to Σf|b| ≤ budget.
    coef_init : coefficients to start from. They change only the time taken.
    max_iter : the most iterations. Running out gives a ConvergenceWarning.
    """
    data = Data(X, y, sample_weight, several_targets=True)
    penalties = ColumnPenalties(data.design.p, penalty_factor, standardize, positive, bounds)
    return fit_elastic_net(
        data, alpha, l1_ratio, fit_intercept, penalties, max_iter, coef_init, budget
    )


def fit_elastic_net(
    source: Data | Totals,
    alpha: Any,
    l1_ratio: Any,
    fit_intercept: Any,
    penalties: ColumnPenalties,
    max_iter: Any = 1000,
    coef_init: Any = None,
    budget: Any = None,
) -> ElasticNetFit:
    """`elastic_net` on checked data, or on their Totals alone.

    The result has a row per target, unless it is of data whose y has one dimension.
    """
    alpha, l1_ratio = check_number("alpha", alpha), check_number("l1_ratio", l1_ratio, 0, 1)
    fit_intercept = check_flag("fit_intercept", fit_intercept)
    settings = fit_intercept, penalties, check_integer("max_iter", max_iter)
    shape = source if isinstance(source, Totals) else source.design
    smooth, rows = l1_ratio == 0 if alpha else shape.p <= shape.n, None
    if smooth and budget is None and penalties.lower is None:
        direct = _fit_smooth(source, alpha, fit_intercept, penalties)
        if direct is not None:
            return direct
    if isinstance(source, Totals):
        problem, several = Problem(Moments(source.p, *source.about_means()), *settings), True
    else:
        problem = Problem.of(source, 1 if budget is None else 20, *settings)
        several = source.y.ndim == 2
        if problem.moments and shape.p <= MOST_KEPT_COLUMNS:
            rows = {"n": shape.n, **vars(problem.moments)}

    targets = range(problem.n_targets)
    if budget is None:
        starts = as_starts(coef_init, problem.n_targets, problem.p)
        alphas = [alpha] * problem.n_targets
        paths = [problem.path(np.array([alpha]), l1_ratio, starts[t], t) for t in targets]
        problem.trace(paths)
        fits = [problem.result(paths[t], t) for t in targets]
    elif l1_ratio == 1:
        budget = check_number("budget", budget, allow_infinity=True)
        found = [_fit_within(problem, budget, t) for t in targets]
        alphas, fits = [alpha for alpha, _ in found], [fit for _, fit in found]
    else:
        raise ParameterError(f"A budget needs l1_ratio=1, but l1_ratio is {l1_ratio:g}.")
    for t in targets if budget is None else ():
        problem.refine(source, fits[t], alpha, l1_ratio, t)
    fit = gather_targets(fits, alphas, several)
    fit.rows = rows
    return fit


def _fit_smooth(
    source: Data | Totals, alpha: float, fit_intercept: bool, penalties: ColumnPenalties
) -> ElasticNetFit | None:
    """Without an L1 part or bounds this is least squares or ridge, whose solver is direct.

    None if columns are aliased, where the limit of the lasso is sparse and not of least norm.
    """
    factors = penalty_factors(source, penalties.standardize, penalties.factor)
    if isinstance(source, Totals):
        fit = fit_totals(source, alpha * source.weight(), fit_intercept, factors, False)
    else:
        weight = total_weight(source)
        keep_rows = source.design.p <= MOST_KEPT_COLUMNS
        fit = fit_ridge(source, alpha * weight, fit_intercept, factors, keep_root=keep_rows)
    if alpha == 0 and fit.aliased:
        return None
    zeros = np.zeros(fit.coef.shape[:-1])
    n_iter = (zeros + fit.n_iter).astype(int).tolist()
    return ElasticNetFit(
        fit.coef, fit.intercept, fit.converged, n_iter, zeros[()], zeros + alpha, fit.rows
    )


def gather_targets(fits: list[PathFit], alphas: list[float], several: bool) -> ElasticNetFit:
    """One result from each target's fit at one alpha."""
    converged = all(fit.converged for fit in fits)
    if not several:
        (fit,) = fits
        return ElasticNetFit(
            fit.coefs[0], fit.intercepts[0], converged, int(fit.n_iter[0]), fit.gaps[0], alphas[0]
        )
    return ElasticNetFit(
        np.array([fit.coefs[0] for fit in fits]),
        np.array([fit.intercepts[0] for fit in fits]),
        converged,
        [int(fit.n_iter[0]) for fit in fits],
        np.array([fit.gaps[0] for fit in fits]),
        np.array(alphas),
    )


def as_starts(coef_init: Any, n_targets: int, p: int) -> Any:
    """A warm start, or None, for each target."""
    if coef_init is None:
        return [None] * n_targets
    starts = np.array(coef_init, np.float64, ndmin=2)
    if starts.shape != (n_targets, p) or not np.isfinite(starts).all():
        raise ParameterError(
            f"The warm start (coef_init, or coef_ with warm_start=True) must hold {p} finite "
            f"values for each of {n_targets} target(s), but its shape is {np.shape(coef_init)}."
        )
    return starts


def _fit_within(problem: Problem, budget: float, target: int) -> tuple[float, PathFit]:
    """The alpha whose lasso uses up the budget, or zero if none does, and that lasso."""
    from scipy.optimize import brentq

    factor = 1.0 if problem.terms[0] is None else problem.terms[0]
    largest = high = low = problem.largest_lasso_alpha(target)
    fit = problem.solve(np.array([largest]), 1.0, None, target)

    def overspend(alpha: float) -> float:
        nonlocal fit
        fit = problem.solve(np.array([alpha]), 1.0, fit.coefs[0], target)
        return float(np.sum(factor * np.abs(fit.coefs[0]))) - budget

    excess = overspend(largest)
    if excess > 1e-12 * budget:
        raise ParameterError(
            f"The bounds need a budget of at least {budget + excess:g}, but it is {budget:g}."
        )
    while excess < 0 and low > 0:
        high, low = low, low / _BUDGET_STEP if low > _NEGLIGIBLE_ALPHA * largest else 0.0
        excess = overspend(low)
    if excess > 0 and low < high:
        # The norm is piecewise linear in alpha, so that the last secant step is exact.
        known = {low: excess, high: min(overspend(high), 0.0)}
        low = brentq(lambda a: known[a] if a in known else overspend(a), low, high, xtol=1e-300)
        nudge = 1e-15 * high
        while overspend(low) > 0 and low < high:  # by rounding
            low, nudge = low + nudge, 8 * nudge
    return low, fit
