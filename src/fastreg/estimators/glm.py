"""Poisson, Gamma and Tweedie regression."""

from typing import Any, Self

import numpy as np

from fastreg._parameters import check_choice, check_number
from fastreg._types import Floats
from fastreg.estimators._base import Regressor, on_dask
from fastreg.estimators._glm_base import GlmEstimator
from fastreg.estimators._summary import SummaryMixin
from fastreg.solvers._conversion import is_dask
from fastreg.solvers._glm.families import Family, as_family
from fastreg.solvers._glm.solver import fit_and_warn, penalty_factors, set_penalty
from fastreg.solvers._input import as_response, as_weights, total_weight

_DESCRIPTION = """

    It minimises, with weights w, the penalty factors f and column scales s,

        deviance / (2·Σw) + alpha·Σ f_j·(l1_ratio·|s_j·b_j| + (1 - l1_ratio)·(s_j·b_j)² / 2)

    Parameters
    ----------{}
    alpha : the strength of the penalty. As in scikit-learn it is 1 by default; 0 gives R's `glm`.
    l1_ratio : the share of the penalty that is L1.
    fit_intercept : whether there is an intercept. It is never penalised.
    penalty_factor : a factor per column. Zero leaves a column unpenalised.
    standardize : whether s is each column's standard deviation, rather than one.
    max_iter : the most Newton steps that take a new Hessian.
    tol : the distance from the optimum, in standard errors. Values above 1e-7 act as 1e-7.
    warm_start : whether to start from the last fit.
    solver, verbose : accepted for scikit-learn's sake. The method is chosen automatically.

    Attributes
    ----------
    coef_, intercept_ : on the scale of the link, for X as given.
    n_iter_ : the number of Newton steps that took a new Hessian.
    """


class _DevianceRegressor(SummaryMixin, GlmEstimator, Regressor):
    _family: Any

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        penalty_factor: Any = None,
        standardize: bool = False,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """`offset` is a known part of the linear predictor, such as the log of an exposure."""
        check_choice("solver", self.solver, ("lbfgs", "newton-cg", "newton-cholesky"))
        family = self._family()
        if is_dask(X):
            data, _ = self._survey_partitions(X, y, sample_weight, offset, family)
        else:
            data = self._training_data(X, y, sample_weight)
        problem = self._problem(data, family, offset)
        set_penalty(
            problem,
            check_number("alpha", self.alpha) * total_weight(data),
            check_number("l1_ratio", self.l1_ratio, 0, 1),
            penalty_factors(data, self.penalty_factor, self.standardize),
        )
        fit = fit_and_warn(problem, self._warm_start(self.warm_start, problem))
        self.coef_, self.intercept_, self.n_iter_ = fit.coef, np.float64(fit.intercept), fit.n_iter
        self._fitted_family = family.name, family.link, getattr(self, "power", None)
        self._record_problem(problem)
        return self

    def _penalty_in_use(self) -> str | None:
        return "alpha=0" if self.alpha else None

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The expected response. A model that was fitted with an offset needs one here."""
        if is_dask(X):
            return on_dask().predict_lazily(self, "predict", X, offset)
        eta = self._linear_predictor(X, offset)
        return as_family(*self._fitted_family).mean(eta)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """D², the share of the deviance about the mean of y that the model explains."""
        if is_dask(X):
            self._check_fitted()
            family = as_family(*self._fitted_family)
            return on_dask().explained_share(self, X, y, sample_weight, offset, family)
        eta = self._linear_predictor(X, offset)
        family, y = as_family(*self._fitted_family), np.ascontiguousarray(as_response(y, len(eta)))
        family.check_response(y, None, False)
        if sample_weight is not None:
            sample_weight = as_weights(sample_weight, len(y))
            y, eta, sample_weight = (v[sample_weight > 0] for v in (y, eta, sample_weight))
        constant = np.full(len(y), family.predictor(np.average(y, weights=sample_weight)))
        left, null = (
            np.average(family.deviance(y, at), weights=sample_weight) for at in (eta, constant)
        )
        return float(1 - left / null) if y.min() < y.max() else float(left == 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        power = getattr(self, "power", 1)
        tags.target_tags.positive_only = isinstance(power, int | float) and power > 0
        return tags


class PoissonRegressor(_DevianceRegressor):
    __doc__ = "Counts or rates, y ≥ 0, with the log link." + _DESCRIPTION.format("")

    def _family(self) -> Family:
        return as_family("poisson")


class GammaRegressor(_DevianceRegressor):
    __doc__ = "Amounts, y > 0, with the log link." + _DESCRIPTION.format("")

    def _family(self) -> Family:
        return as_family("gamma")


class TweedieRegressor(_DevianceRegressor):
    __doc__ = "A response whose variance is a power of its mean." + _DESCRIPTION.format(
        """
    power : 0 is the Gaussian, 1 the Poisson, 2 the Gamma and 3 the inverse Gaussian. Between 1 and
        2, y is positive or exactly zero, like insurance claims.
    link : "log", "identity", or "auto": the log if the power is positive."""
    )

    def __init__(
        self,
        *,
        power: float = 0.0,
        link: str = "auto",
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        penalty_factor: Any = None,
        standardize: bool = False,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            alpha=alpha,
            l1_ratio=l1_ratio,
            fit_intercept=fit_intercept,
            penalty_factor=penalty_factor,
            standardize=standardize,
            solver=solver,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            verbose=verbose,
        )
        self.power = power
        self.link = link

    def _family(self) -> Family:
        power = check_number("power", self.power, -np.inf)
        link = check_choice("link", self.link, ("auto", "identity", "log"))
        if link == "auto":
            link = "log" if power > 0 else "identity"
        return as_family("tweedie", link, power)
