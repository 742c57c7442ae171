"""The Huber estimator."""

from typing import Any, Self

import numpy as np

from fastreg._parameters import check_flag, check_number
from fastreg.estimators._base import LinearRegressor
from fastreg.solvers._robust.huber import fit_huber


class HuberRegressor(LinearRegressor):
    """Minimise Σ w·[σ + σ·H((y - intercept - X·coef) / σ)] + alpha·‖coef‖², also over σ.

    H(z) is z² for |z| up to epsilon, and 2·epsilon·|z| - epsilon² beyond.

    Parameters
    ----------
    epsilon : at least 1. The smaller, the more robust; 1 gives least absolute deviations.
    max_iter : the most steps.
    alpha : the ridge penalty.
    warm_start : whether to start from the last fit.
    fit_intercept : whether there is an intercept.
    tol : accepted for scikit-learn's sake. The fit goes on to the optimum.

    Attributes
    ----------
    coef_, intercept_, scale_ : the optimum.
    outliers_ : the rows whose residual exceeds epsilon·scale_.
    n_iter_ : the number of steps.
    """

    scale_: float

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        max_iter: int = 100,
        alpha: float = 1e-4,
        warm_start: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-5,
    ) -> None:
        self.epsilon = epsilon
        self.max_iter = max_iter
        self.alpha = alpha
        self.warm_start = warm_start
        self.fit_intercept = fit_intercept
        self.tol = tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (n x p) and y (n values), with optional weights."""
        check_number("tol", self.tol)
        data, start = self._training_data(X, y, sample_weight), None
        if (
            check_flag("warm_start", self.warm_start)
            and len(getattr(self, "coef_", ())) == data.design.p
        ):
            start = np.r_[self.intercept_, self.coef_, self.scale_]
        fit = fit_huber(data, self.epsilon, self.alpha, self.fit_intercept, self.max_iter, start)
        self.scale_, self.outliers_, self.n_iter_ = np.float64(fit.scale), fit.outliers, fit.n_iter
        return self._store(data, fit)
