"""Least squares and ridge estimators."""

from typing import Any, Self

from fastreg._parameters import check_flag
from fastreg.estimators._base import LinearRegressor
from fastreg.solvers._least_squares import fit_tall


class LinearRegression(LinearRegressor):
    _several_targets = True

    def __init__(self, *, fit_intercept: bool = True, positive: bool = False) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = self._training_data(X, y, sample_weight)
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        return self._store(data, fit_tall(data, None, fit_intercept))
