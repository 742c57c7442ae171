"""Logistic regression along a range of penalties."""

from numbers import Integral
from typing import Any

import numpy as np

from fastreg._kernels import products
from fastreg._parameters import (
    ParameterError,
    check_choice,
    check_flag,
    check_integer,
    check_number,
)
from fastreg._types import Floats
from fastreg.estimators._classifier import family_of, labelled_data
from fastreg.solvers._glm.path import emptying_strength, fit_path
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._glm.solver import penalty_factors
from fastreg.solvers._input import as_row_values
from fastreg.solvers._progress import progress
from fastreg.solvers._result import LogisticPath

_LEAST_RATIO = 1e-3  # stands in for an l1_ratio of zero in choosing the first C


def check_Cs(Cs: Any) -> Floats:
    if np.ndim(Cs) != 1 or not len(Cs):
        raise ParameterError(f"Cs must be a count or a list of numbers, but it is {Cs!r}.")
    return np.array([check_number("Cs", C, exclude_low=True, allow_infinity=True) for C in Cs])


def _first_C(strength: float) -> float:
    if strength == 0:
        raise ValueError(
            "Ill-posed l1_min_c calculation: l1 will always select zero coefficients for this "
            "data, since no penalised column of X is correlated with y."
        )
    return 1 / strength


def logistic_path(
    X: Any,
    y: Any,
    Cs: Any = 100,
    *,
    l1_ratio: float = 1.0,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    class_weight: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    standardize: bool = False,
    max_iter: int = 100,
    verbose: bool = False,
) -> LogisticPath:
    """The optimum of `LogisticRegression`'s objective at each C, as (Cs, coefs, intercepts).

    Parameters
    ----------
    X, y, sample_weight, offset : as in `LogisticRegression.fit`.
    Cs : the values, in any order; or how many to spread on a log scale from the largest C that
        keeps every coefficient at zero to a thousand times that.
    l1_ratio : the share of the penalty that is L1; here all of it by default.
    fit_intercept, class_weight, penalty_factor, standardize, max_iter : as in `LogisticRegression`.
    verbose : whether to show progress.
    """
    ratio = check_number("l1_ratio", l1_ratio, 0, 1)
    data, classes = labelled_data(X, y, sample_weight, class_weight, offset)
    family, k = family_of(classes)
    problem = GlmProblem(
        data,
        family,
        check_flag("fit_intercept", fit_intercept),
        None if offset is None else as_row_values(offset, data.design.n, "offset"),
        k,
        max_iter=check_integer("max_iter", max_iter),
    )
    factors = penalty_factors(data, penalty_factor, standardize)
    if isinstance(Cs, Integral):
        first = _first_C(emptying_strength(problem, factors)) * max(ratio, _LEAST_RATIO)
        Cs = first * np.logspace(0, 3, check_integer("Cs", Cs))
    Cs = check_Cs(Cs)
    with progress(len(Cs), verbose, "logistic_path") as advance:
        fits = fit_path(problem, 1 / Cs, ratio, factors, advance)
    coefs = np.stack([fit.coef for fit in fits], axis=-1)
    return LogisticPath(Cs, coefs, np.stack([fit.intercept for fit in fits], axis=-1))


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """The C up to which an L1 penalty keeps every coefficient at zero, and beyond which not.

    Parameters
    ----------
    X, y : the data, with labels of any kind.
    loss : "log" for `LogisticRegression`; "squared_hinge" for scikit-learn's `LinearSVC`.
    fit_intercept : whether the model has an intercept. That of `LogisticRegression` is not
        penalised, so the result differs from scikit-learn's unless two classes are balanced.
    intercept_scaling : that of `LinearSVC`.
    """
    check_choice("loss", loss, ("squared_hinge", "log"))
    scaling = check_number("intercept_scaling", intercept_scaling, exclude_low=True)
    fit_intercept = check_flag("fit_intercept", fit_intercept)
    data, classes = labelled_data(X, y, None, None, None)
    if loss == "log":
        family, k = family_of(classes)
        problem = GlmProblem(data, family, fit_intercept, None, k)
        return _first_C(emptying_strength(problem, penalty_factors(data, None, False)))
    data.require_finite()
    pull = 0.0
    for code in range(len(classes)):
        signs = np.where(data.y == code, 1.0, -1.0)
        slopes = np.abs(products.rmatvec(data.design, signs)).max()
        pull = max(pull, slopes, fit_intercept * scaling * abs(signs.sum()))
    return _first_C(2 * float(pull))
