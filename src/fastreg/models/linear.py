"""Linear models by least squares: R's `lm`."""

import math
from functools import cached_property
from typing import Any

from scipy import special

from fastreg._kernels.design import Design
from fastreg._kernels.linear.residuals import exact_residuals
from fastreg._tables import format_pvalue
from fastreg._types import Floats
from fastreg.models._formula_fit import (
    gaussian_loglik,
    gaussian_misfit,
    ratio,
    sum_of_squares,
)
from fastreg.models._regression import RegressionFit
from fastreg.models.formula import ModelFrame, ModelMatrix, model_frame
from fastreg.solvers._input import Data
from fastreg.solvers._linear.factorization import Factorization, factorize


def lm(formula: Any, data: Any, weights: Any = None, offset: Any = None) -> "LinearModel":
    """Fit a linear model: minimise Σ weights·(y - offset - Xb)².

    Rows with missing values are dropped. A column that depends on earlier ones gets a NaN
    coefficient.

    Parameters
    ----------
    formula : R's formula, such as "mpg ~ wt * factor(cyl)"; or X, to which an intercept is added.
    data : a pandas, polars or Arrow table, or a dict of columns; or y, after X.
    weights : each row's precision, as an array or a column's name. Rows of weight 0 do not count.
    offset : a known part of the mean, as an array or a column's name.
    """
    return LinearModel(model_frame(formula, data, weights, offset))


class LeastSquaresModel(RegressionFit):
    """What `lm` and `ridge` share."""

    @cached_property
    def _target(self) -> Floats:
        y, offset = self._frame.response.numeric(), self._frame.offset
        return y if offset is None else y - offset

    @cached_property
    def _residuals(self) -> Floats:
        return exact_residuals(self._design, self._target, *self._slopes_and_intercept())

    @property
    def _wald_df(self) -> float:  # type: ignore[override]
        return self.df_resid

    @property
    def dispersion(self) -> float:  # type: ignore[override]
        """The estimated variance of a row of weight 1."""
        return ratio(self.deviance, self.df_resid)

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    @property
    def loglik(self) -> float:  # type: ignore[override]
        return gaussian_loglik(self.deviance, self.nobs, self._weights)


class LinearModel(LeastSquaresModel):
    """The result of `lm`."""

    _title = "Linear model"

    def __init__(self, frame: ModelFrame) -> None:
        super().__init__(frame)
        self._factors = factors = self._factorize(self._design)
        self._store_coef(factors.coef, factors.intercept, factors.aliased)
        self.n_params = self.rank + 1
        self.deviance = sum_of_squares(self._residuals, self._weights) if self.df_resid else 0.0

    @cached_property
    def _factors(self) -> Factorization:
        return self._factorize(self._design)

    def _factorize(self, design: Design) -> Factorization:
        return factorize(Data(design, self._target, self._weights), self._matrix.intercept)

    def _solve(self, matrix: ModelMatrix) -> tuple[Factorization, float]:
        """The factors and the deviance of this model with other columns."""
        factors = self._factorize(design := matrix.design())
        residuals = exact_residuals(design, self._target, factors.coef, float(factors.intercept))
        return factors, sum_of_squares(residuals, self._weights)

    def _deviance_with(self, matrix: ModelMatrix) -> tuple[float, int]:
        factors, deviance = self._solve(matrix)
        return deviance, len(factors.R) - len(factors.aliased)

    def _misfit(self, deviance: Any) -> Any:
        return gaussian_misfit(deviance, self.nobs)

    def _criterion(self, k: float) -> float:
        return float(self._misfit(self.deviance)) + k * self.rank

    @property
    def _effects(self) -> Floats:
        """The root of the sum of squares that each column explains after those before it."""
        return self._factors.projection[int(self._matrix.intercept) :, 0]

    @property
    def _explained(self) -> float:
        return sum_of_squares(self._effects, None)

    @property
    def r2(self) -> float:
        """The share of the variation that is explained: about zero, if there is no intercept."""
        return ratio(self._explained, self._explained + self.deviance)

    @property
    def adj_r2(self) -> float:
        """`r2`, adjusted for the degrees of freedom."""
        return 1 - (1 - self.r2) * ratio(self.nobs - self._matrix.intercept, self.df_resid)

    @property
    def f_statistic(self) -> float:
        """The F statistic for all the terms together."""
        mean_square = ratio(self._explained, self.rank - self._matrix.intercept)
        if self.dispersion == 0 and mean_square > 0:
            return math.inf
        return ratio(mean_square, self.dispersion)

    @property
    def f_pvalue(self) -> float:
        """The p-value of `f_statistic`."""
        df = self.rank - self._matrix.intercept
        return float(special.fdtrc(df, self.df_resid, self.f_statistic))

    def _notes(self) -> list[str]:
        if not self.df_resid:
            return ["There are as many coefficients as rows, so no errors can be estimated."]
        exact = "The fit is exact up to rounding, so its errors and tests mean little."
        return [exact] if self._is_exact else []

    def _closing_lines(self, robust: bool) -> str:
        lines = [f"Residual standard error: {self.sigma:.4g} on {self.df_resid} degrees of freedom"]
        if df := self.rank - self._matrix.intercept:
            lines += [
                f"Multiple R-squared: {self.r2:.4g},  Adjusted R-squared: {self.adj_r2:.4g}",
                f"{'Classical ' * robust}F-statistic: {self.f_statistic:.4g} on {df} and "
                f"{self.df_resid} DF,  p-value: {format_pvalue(self.f_pvalue)}",
            ]
        return "\n".join(lines)
