"""Least squares and ridge estimators."""

from typing import Any, Self

import numpy as np

from fastreg._parameters import check_choice, check_flag, check_integer, check_number
from fastreg._types import Floats
from fastreg.estimators._base import LinearRegressor
from fastreg.estimators._streaming import StreamingRegressor
from fastreg.estimators._summary import SummaryMixin
from fastreg.solvers._conversion import is_dask
from fastreg.solvers._linear.least_squares import (
    fit_each_alpha,
    fit_ridge,
    fit_totals,
    penalty_factors,
)
from fastreg.solvers._linear.tall import LeastSquaresFit
from fastreg.solvers._linear.totals import Totals
from fastreg.solvers._result import LinearFit

_RIDGE_SOLVERS = ("auto", "cholesky", "lbfgs", "lsqr", "sag", "saga", "sparse_cg", "svd")


class LinearRegression(SummaryMixin, StreamingRegressor):
    """Minimise Σ w·(y - intercept - X·coef)². Of several solutions, take the shortest coef.

    Parameters
    ----------
    fit_intercept : whether there is an intercept.
    positive : whether every coefficient must be zero or more.
    copy_X, tol, n_jobs : accepted for scikit-learn's sake. X is never changed, and the rank is
        decided against the rounding of the data.

    Attributes
    ----------
    coef_, intercept_ : with several targets, a row and a value for each.
    rank_, singular_ : the rank and the singular values of the centred X. Absent with `positive`,
        and for sparse X too large to solve directly.
    aliased_ : the columns that depend on those before them, if there are more rows than columns.
    """

    _several_targets = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (n x p) and y (n values, or a column per target), with optional weights."""
        self._check_unused()
        if is_dask(X):
            return self._fit_partitions(X, y, sample_weight)
        data = self._training_data(X, y, sample_weight)
        fit = fit_ridge(data, 0.0, self.fit_intercept, None, self.positive, keep_root=True)
        self._store_rank(fit, min(data.design.n, data.design.p))
        self._rows = fit.rows
        return self._store(data, fit)

    def _fit_totals(self, totals: Totals, y_has_columns: bool) -> None:
        self._check_unused()
        fit = fit_totals(totals, 0.0, self.fit_intercept, None, self.positive)
        self._store_rank(fit, min(totals.n, totals.p))
        self._store_coefficients(fit if y_has_columns else fit.only_target())

    def _check_unused(self) -> None:
        check_flag("copy_X", self.copy_X)
        check_number("tol", self.tol)

    def _penalty_in_use(self) -> str | None:
        return "positive=False" if self.positive else None

    def _store_rank(self, fit: LeastSquaresFit, n_singular: int) -> None:
        for name in ("rank_", "aliased_", "_root", "_singular"):
            self.__dict__.pop(name, None)
        if fit.root is not None:
            self.rank_, self.aliased_, self._root = fit.rank, fit.aliased, fit.root
            self._n_singular = n_singular

    @property
    def singular_(self) -> Floats:
        if "_root" in self.__dict__:  # on first use, as it costs more than a small fit
            values = np.linalg.svdvals(self.__dict__.pop("_root"))
            self._singular = np.r_[values, np.zeros(self._n_singular)][: self._n_singular]
        return self._singular

    def __getstate__(self) -> dict[str, Any]:
        getattr(self, "singular_", None)  # p values instead of p²
        return super().__getstate__()


class RidgeRegressor(LinearRegressor):
    _several_targets = True

    def _store_coefficients(self, fit: LinearFit) -> None:
        if fit.coef.shape[:-1] == (1,):  # as in scikit-learn's ridge estimators
            fit.coef = fit.coef[0]
        super()._store_coefficients(fit)


class Ridge(SummaryMixin, RidgeRegressor, StreamingRegressor):
    """Minimise Σ w·(y - intercept - X·coef)² + alpha·Σ penalty_factor·coef².

    Parameters
    ----------
    alpha : the penalty, or one for each target.
    fit_intercept : whether there is an intercept. It is not penalised.
    positive : whether every coefficient must be zero or more.
    standardize : penalise the coefficients of columns scaled to unit variance (divisor Σw).
        They are reported on the original scale.
    penalty_factor : a multiple of the penalty for each column; zero leaves it unpenalised.
    copy_X, max_iter, tol, solver, random_state : accepted for scikit-learn's sake. The method
        is chosen from the data, and the answer is the optimum.

    Attributes
    ----------
    coef_, intercept_ : with several targets, a row and a value for each.
    n_iter_ : the iterations for each target; 1 for a direct solve.
    solver_ : "cholesky", or "sparse_cg" if the fit iterated.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        standardize: bool = False,
        penalty_factor: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.standardize = standardize
        self.penalty_factor = penalty_factor

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (n x p) and y (n values, or a column per target), with optional weights."""
        self._check_unused()
        if is_dask(X):
            return self._fit_partitions(X, y, sample_weight)
        data = self._training_data(X, y, sample_weight)
        factors = penalty_factors(data, self.standardize, self.penalty_factor)
        fit = fit_each_alpha(data, self.alpha, self.fit_intercept, factors, self.positive, True)
        self._store_method(fit, data.y.size // data.design.n)
        self._rows = fit.rows
        return self._store(data, fit)

    def _fit_totals(self, totals: Totals, y_has_columns: bool) -> None:
        self._check_unused()
        factors = penalty_factors(totals, self.standardize, self.penalty_factor)
        fit = fit_totals(totals, self.alpha, self.fit_intercept, factors, self.positive)
        self._store_method(fit, totals.k)
        self._store_coefficients(fit if y_has_columns else fit.only_target())

    def _check_unused(self) -> None:
        check_flag("copy_X", self.copy_X)
        check_number("tol", self.tol)
        check_choice("solver", self.solver, _RIDGE_SOLVERS)
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter)

    def _penalty_in_use(self) -> str | None:
        return "alpha=0" if np.any(self.alpha) else "positive=False" if self.positive else None

    def _store_method(self, fit: LinearFit, n_targets: int) -> None:
        self.n_iter_ = np.array([fit.n_iter] * n_targets)
        self.solver_ = "cholesky" if fit.n_iter == 1 else "sparse_cg"
