"""Logistic regression, for two classes or more."""

from typing import Any, Self

import numpy as np

from fastreg._parameters import ParameterError, check_choice, check_number
from fastreg.estimators._classifier import PENALTIES, LogisticClassifier
from fastreg.estimators._summary import SummaryMixin
from fastreg.exceptions import warn
from fastreg.solvers._glm.solver import fit_and_warn, penalty_factors, set_penalty


class LogisticRegression(SummaryMixin, LogisticClassifier):
    """Logistic regression; multinomial if there are more than two classes.

    It minimises, with weights w, the penalty factors f and column scales s,

        -C·Σ w_i·log P(y_i) + Σ f_j·(l1_ratio·|s_j·b_j| + (1 - l1_ratio)·(s_j·b_j)² / 2)

    Parameters
    ----------
    penalty : "l1", "l2", "elasticnet" or None, instead of letting `l1_ratio` and `C` decide.
    C : the inverse strength of the penalty. As in scikit-learn it is 1 by default; infinity gives
        R's `glm`.
    l1_ratio : the share of the penalty that is L1.
    fit_intercept : whether there is an intercept. It is never penalised.
    class_weight : a dict of each label's weight, or "balanced" for the same total in each class.
    penalty_factor : a factor per column. Zero leaves a column unpenalised.
    standardize : whether s is each column's standard deviation, rather than one.
    max_iter : the most Newton steps that take a new Hessian.
    tol : the distance from the optimum, in standard errors. Values above 1e-7 act as 1e-7.
    warm_start : whether to start from the last fit.
    solver, dual, intercept_scaling, random_state, verbose, n_jobs : accepted for scikit-learn's
        sake. The method is chosen automatically.

    Attributes
    ----------
    classes_ : the sorted labels.
    coef_, intercept_ : a row and a value per class; for two classes, those of the second alone.
    n_iter_ : an array of one value, the number of Newton steps that took a new Hessian.
    """

    _fits_partitions = True

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        solver: str = "lbfgs",
        dual: bool = False,
        intercept_scaling: float = 1,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.solver = solver
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def _strength_and_ratio(self) -> tuple[float, float]:
        penalty = check_choice("penalty", self.penalty, PENALTIES)
        C = check_number("C", self.C, exclude_low=True, allow_infinity=True)
        if penalty == "elasticnet" and self.l1_ratio is None:
            raise ParameterError("l1_ratio must be specified when penalty is elasticnet.")
        ratio = 0.0 if self.l1_ratio is None else check_number("l1_ratio", self.l1_ratio, 0, 1)
        if penalty is None:
            if C not in (1, np.inf):
                warn("Setting penalty=None will ignore the C and l1_ratio parameters.")
            return 0.0, 0.0
        if penalty in ("l1", "l2"):
            if ratio not in (0, penalty == "l1"):
                warn(
                    f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}, which is "
                    "ignored. Give only one of them."
                )
            ratio = float(penalty == "l1")
        return 1 / C, ratio

    def _penalty_in_use(self) -> str | None:
        if self._strength_and_ratio()[0]:
            return "C=numpy.inf"
        return None if self.class_weight is None else "class_weight=None"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """y holds labels of any kind. `offset` is a known part of two classes' log odds."""
        strength, ratio = self._strength_and_ratio()
        problem, classes = self._labelled_problem(X, y, sample_weight, offset)
        factors = penalty_factors(problem.data, self.penalty_factor, self.standardize)
        set_penalty(problem, strength, ratio, factors)
        fit = fit_and_warn(problem, self._warm_start(self.warm_start, problem))
        self.n_iter_ = np.array([fit.n_iter], np.int32)
        self._store(problem, classes, fit.coef, fit.intercept)
        return self
