"""The lasso and the elastic net at a given penalty."""

from typing import Any, Self

import numpy as np

from fastreg._parameters import check_flag
from fastreg.estimators._base import LinearRegressor
from fastreg.estimators._streaming import StreamingRegressor
from fastreg.estimators.lasso_paths import check_steering, enet_path, lasso_path
from fastreg.solvers._conversion import is_dask
from fastreg.solvers._input import Data
from fastreg.solvers._lasso.elastic_net import ElasticNetFit, fit_elastic_net
from fastreg.solvers._lasso.penalty import ColumnPenalties
from fastreg.solvers._linear.totals import Totals


class PenalisedRegressor(LinearRegressor):
    """What the elastic-net estimators share, with or without cross-validation."""

    def _column_penalties(self: Any, p: int) -> ColumnPenalties:
        check_steering(self.precompute, self.copy_X, self.tol, self.selection, self.random_state)
        return ColumnPenalties(p, self.penalty_factor, self.standardize, self.positive, self.bounds)

    def _store_fit(self, data: Data, fit: ElasticNetFit) -> Self:
        self.n_iter_, self.dual_gap_ = fit.n_iter, fit.dual_gap
        return self._store(data, fit)


class ElasticNet(PenalisedRegressor, StreamingRegressor):
    """Minimise Σw(y - intercept - X·b)² / 2Σw + alpha·Σf[l1_ratio·|b| + (1 - l1_ratio)·b²/2].

    The result is the optimum: the optimality conditions hold on every column.

    Parameters
    ----------
    alpha : the strength of the penalty, zero or more.
    l1_ratio : from 0 (ridge) to 1 (the lasso).
    fit_intercept : whether to fit an intercept, which is never penalised.
    max_iter : the most iterations. Running out gives a ConvergenceWarning.
    warm_start : start from the last fit's coefficients. It changes only the time taken.
    positive : allow no negative coefficient.
    bounds : (lower, upper), each None, a number, or one per column.
    penalty_factor : the factors f, one per column; zero leaves a column unpenalised.
    standardize : penalise the coefficients of columns scaled to unit deviation. `coef_` and
        `bounds` stay on the original scale.
    precompute, copy_X, tol, random_state, selection : accepted, without effect.

    Attributes
    ----------
    coef_, intercept_ : with several targets, each fitted on its own, a row or value for each.
    sparse_coef_ : `coef_` as a sparse array.
    dual_gap_ : a bound on how far the objective is above its minimum.
    n_iter_ : the iterations taken.
    path : the function `enet_path`; for Lasso, `lasso_path`.
    """

    _several_targets = True
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        bounds: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.bounds = bounds
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to dense, sparse or Dask X. The input is always checked, whatever `check_input`."""
        if is_dask(X):
            return self._fit_partitions(X, y, sample_weight)
        data = self._training_data(X, y, sample_weight)
        fit = self._solve(data, data.design.p)
        self._rows = fit.rows
        return self._store_fit(data, fit)

    def _needs_ones(self) -> bool:
        return True  # the penalty is relative to their sum

    def _fit_totals(self, totals: Totals, y_has_columns: bool) -> None:
        fit = self._solve(totals, totals.p)
        self.coef_, self.n_iter_, self.dual_gap_ = fit.coef, fit.n_iter, fit.dual_gap
        self.intercept_ = fit.intercept if y_has_columns else fit.intercept[0]
        if "alpha_" in self.__dict__ and not y_has_columns:
            self.alpha_ = fit.alpha[0]

    def _solve(self, source: Data | Totals, p: int) -> ElasticNetFit:
        warm = check_flag("warm_start", self.warm_start)
        fit = fit_elastic_net(
            source,
            self.alpha,
            self.l1_ratio,
            self.fit_intercept,
            self._column_penalties(p),
            self.max_iter,
            getattr(self, "coef_", None) if warm else None,
            getattr(self, "budget", None),
        )
        if fit.coef.shape[:-1] == (1,):  # scikit-learn's shapes for a single column
            fit.coef, fit.n_iter, fit.dual_gap = fit.coef[0], fit.n_iter[0], fit.dual_gap[0]
        if getattr(self, "budget", None) is None:
            self.__dict__.pop("alpha_", None)
        else:
            self.alpha_ = fit.alpha
        return fit

    @property
    def sparse_coef_(self) -> Any:
        from scipy import sparse

        return sparse.csr_array(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """Minimise Σw(y - intercept - X·b)² / 2Σw + alpha·Σf|b|.

    It has no `l1_ratio`, which is fixed at 1, and one more parameter.

    Parameters
    ----------
    budget : in place of alpha, minimise the squared error subject to Σf|b| ≤ budget. `alpha_` is
        then the penalty that gives the same fit.
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        bounds: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
        budget: float | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            bounds=bounds,
            penalty_factor=penalty_factor,
            standardize=standardize,
        )
        self.budget = budget
