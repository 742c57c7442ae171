"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np

from fastreg._parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_penalties,
)
from fastreg.estimators.elastic_net import PenalisedRegressor
from fastreg.estimators.lasso_paths import enet_path, lasso_path
from fastreg.solvers._folds import RULES, make_folds
from fastreg.solvers._lasso.cross_validation import as_alphas, cross_validate


class ElasticNetCV(PenalisedRegressor):
    """ElasticNet with the alpha and l1_ratio of least mean squared test error.

    Parameters
    ----------
    l1_ratio : a value from 0 to 1, or several to choose from.
    alphas : the values, or how many to space geometrically from the largest useful one down.
    eps : the ratio of the last such alpha to the first.
    cv : a number of unshuffled folds (None: 5), a scikit-learn splitter, or (train, test) pairs.
    rule : "min", or "1se" for the largest alpha, at the best l1_ratio, whose error is within one
        standard error of the least.
    verbose : show a progress bar.
    standardize : as for ElasticNet, with the deviations of each fold's own training rows.
    fit_intercept, max_iter, positive, bounds, penalty_factor : as for ElasticNet.
    precompute, copy_X, tol, n_jobs, random_state, selection : accepted, without effect.

    Attributes
    ----------
    alpha_, l1_ratio_ : the chosen values.
    alphas_ : the alphas tried; a row for each ratio if there are several automatic grids.
    mse_path_ : the test errors by ratio, alpha and fold, without the axes of length one.
    coef_, intercept_, dual_gap_, n_iter_ : those of the final fit to all the rows.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: Any = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        rule: str = "min",
        bounds: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.rule = rule
        self.bounds = bounds
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to dense or sparse X. Weights also weigh the errors; `groups` go to the splitter."""
        data = self._training_data(X, y, sample_weight)
        l1_ratios = check_penalties("l1_ratio", self.l1_ratio)
        check_number("l1_ratio", float(l1_ratios.max()), 0, 1)
        alphas = as_alphas(self.alphas, data.design.p)
        rule = check_choice("rule", self.rule, RULES)
        settings = (
            check_flag("fit_intercept", self.fit_intercept),
            self._column_penalties(data.design.p),
            check_integer("max_iter", self.max_iter),
        )
        folds = make_folds(self.cv, X, data.y, data.design.n, groups)
        chosen = cross_validate(
            data, folds, alphas, self.eps, l1_ratios, rule, settings, self.verbose
        )
        several_grids = isinstance(alphas, int) and len(l1_ratios) > 1
        self.alphas_ = chosen.alphas if several_grids else chosen.alphas[0]
        self.alpha_, self.mse_path_ = chosen.fit.alpha, np.squeeze(chosen.errors)
        if not isinstance(self, LassoCV):
            self.l1_ratio_ = chosen.l1_ratio
        return self._store_fit(data, chosen.fit)


class LassoCV(ElasticNetCV):
    """Lasso with the alpha of least mean squared test error.

    It has no `l1_ratio`, which is fixed at 1.
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: Any = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        rule: str = "min",
        bounds: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            cv=cv,
            copy_X=copy_X,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
            rule=rule,
            bounds=bounds,
            penalty_factor=penalty_factor,
            standardize=standardize,
        )
