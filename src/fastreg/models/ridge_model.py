"""Ridge regression on standardised columns: `linearRidge` of R's ridge package."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from fastreg._kernels.columns import moments
from fastreg._parameters import check_choice, check_number
from fastreg._types import Floats
from fastreg.models._formula_fit import ratio, sum_of_squares
from fastreg.models.formula import ModelFrame, model_frame
from fastreg.models.linear import LeastSquaresModel, LinearModel
from fastreg.solvers._input import Data
from fastreg.solvers._linear.covariance import Root
from fastreg.solvers._linear.spectrum import Spectrum, decompose

_GCV_REACH = 1e6  # how far beyond the spectrum the search goes
_GCV_POINTS = 200


def ridge(
    formula: Any, data: Any, lam: Any = "gcv", weights: Any = None, offset: Any = None
) -> "RidgeModel":
    """Minimise Σ weights·(y - offset - Xb)² + lam·‖s·b‖², where s is each centred column's length.

    The intercept is not penalised, and the coefficients are those of the columns as given.

    Parameters
    ----------
    formula : R's formula; or X, to which an intercept is added.
    data : a pandas, polars or Arrow table, or a dict of columns; or y, after X.
    lam : the penalty, or "gcv" for the one that minimises n·RSS / (n - df)². The `lambda` of
        `MASS::lm.ridge` is n times this one.
    weights : each row's precision, as an array or a column's name.
    offset : a known part of the mean, as an array or a column's name.
    """
    lam = check_choice("lam", lam, ("gcv",)) if isinstance(lam, str) else check_number("lam", lam)
    return RidgeModel(model_frame(formula, data, weights, offset), lam)


class RidgeModel(LeastSquaresModel):
    """The result of `ridge`.

    Errors, tests and intervals are about the shrunken estimate: they leave out its bias.

    Attributes
    ----------
    lam : the penalty.
    df : the effective number of coefficients, which is the trace of the hat matrix H.
    df_resid : n - trace(2H - H²).
    gcv : n·RSS / (n - df)².
    """

    _title = "Ridge regression"

    def __init__(self, frame: ModelFrame, lam: Any) -> None:
        super().__init__(frame)
        if not self._matrix.names:
            raise ValueError("ridge needs at least one term to shrink. Use lm for this formula.")
        spectrum = self._spectrum
        self.lam = _least_gcv(spectrum) if lam == "gcv" else lam
        slopes, intercept = spectrum.solve(np.array([self.lam]))
        self._store_coef(slopes[0, 0], intercept[0, 0])
        shares = spectrum.shares(np.array([self.lam]))[0]
        self.df = self._matrix.intercept + float(np.sum(1 - shares))
        self._spare_df = spectrum.spare_rows() + float(np.sum(shares**2))
        self.n_params = self.df + 1  # type: ignore[assignment]
        self.deviance = sum_of_squares(self._residuals, self._weights)
        self.gcv = ratio(self.nobs * self.deviance, (self.nobs - self.df) ** 2)

    @property
    def df_resid(self) -> float:
        return self._spare_df

    @property
    def _model_df(self) -> float:
        return self.df

    @cached_property
    def _moments(self) -> Floats:
        return moments(self._design, self._weights)

    @cached_property
    def _spectrum(self) -> Spectrum:
        mean, variance = self._moments
        squares = variance if self._matrix.intercept else variance + mean**2
        lengths = np.sqrt(np.where(squares > 0, squares, 1) * self._weights_or_ones().sum())
        data = Data(self._design, self._target, self._weights)
        return decompose(data, self._matrix.intercept, 0.0, lengths)

    def _root_with(self, gains: Floats) -> Root:
        """The root whose singular directions are scaled by these gains."""
        slopes = self._spectrum.lift(np.diag(gains)[:, None])[0][:, 0].T
        if not self._matrix.intercept:
            return Root(slopes, np.zeros(len(slopes)))
        A = np.pad(slopes, (1, 0))
        A[0, 0] = 1 / math.sqrt(self._weights_or_ones().sum())
        return Root.centred(A, self._moments[0], self._design)

    @cached_property
    def _bread(self) -> Root:
        squares = self._spectrum.squares
        return self._root_with(1 / np.sqrt(squares * (squares + self.lam)))

    @cached_property
    def _root(self) -> Root:
        return self._root_with(1 / (self._spectrum.squares + self.lam))

    @property
    def r2(self) -> float:
        """1 - RSS over the sum of squares about the mean: about zero, without an intercept."""
        total = sum_of_squares(self._spectrum.centred_targets()[0], self._weights)
        return 1 - ratio(self.deviance, total)

    def diagnostics(self, level: float = 0.05) -> Any:
        """Check the assumptions of the same formula's least-squares fit, whose tests are known."""
        return LinearModel(self._frame).diagnostics(level)

    def _notes(self) -> list[str]:
        return ["The errors and tests leave out the bias of shrinkage."]

    def _closing_lines(self, robust: bool) -> str:
        return (
            f"Penalty: {self.lam:.4g},  effective coefficients: {self.df:.4g},  "
            f"GCV: {self.gcv:.5g}\nResidual standard error: {self.sigma:.4g} on "
            f"{self.df_resid:.1f} degrees of freedom\nR-squared: {self.r2:.4g}"
        )


def _least_gcv(spectrum: Spectrum) -> float:
    """The best penalty on a wide grid, and then on finer ones around it."""
    if not len(spectrum.squares):
        return 0.0
    low, high = spectrum.squares.min() / _GCV_REACH, spectrum.squares.max() * _GCV_REACH
    for _ in range(3):
        grid = np.geomspace(low, high, _GCV_POINTS)
        best = int(spectrum.gcv(grid)[0].argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, _GCV_POINTS - 1)]
    return float(grid[best])
