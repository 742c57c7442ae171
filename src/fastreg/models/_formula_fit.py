"""What the fits of a formula share: their rows, their sub-models, and their saved form."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import fastreg
from fastreg._kernels.design import Design
from fastreg._types import Floats, Indices
from fastreg.models._fit import Fit
from fastreg.models.formula import ModelFrame, ModelMatrix, NewData, Spec
from fastreg.models.formula.spelling import listing
from fastreg.models.formula.syntax import column_names
from fastreg.models.formula.values import Categorical, Matrix, Value


class FormulaFit(Fit):
    """A model fitted to a formula, or to X and y.

    Attributes
    ----------
    deviance : for a linear model, the weighted sum of squared residuals.
    rank : the number of coefficients that are not aliased.
    df_resid : the residual degrees of freedom. Rows of zero weight do not count, here or in `nobs`.
    n_dropped : how many rows were left out for missing values.
    steps : for the result of `step`, the table of its moves.
    """

    # A pickle leaves out the cached properties, so only they may hold private types.
    nobs: int
    deviance: float
    rank: int
    converged = True
    steps: Any = None
    _title: str

    def __init__(self, frame: ModelFrame) -> None:
        self._frame = frame
        self._matrix = frame.matrix()
        self.names = self._matrix.coefficient_names
        self.n_dropped = frame.n_dropped
        weights = self._weights
        self.nobs = frame.n_rows if weights is None else int(np.count_nonzero(weights))

    @cached_property
    def _matrix(self) -> ModelMatrix:
        return self._frame.matrix()

    @cached_property
    def _design(self) -> Design:
        return self._matrix.design()

    @cached_property
    def _spec(self) -> Spec:
        return self._frame.spec()

    @property
    def _y(self) -> Floats:
        return self._frame.response.values

    @property
    def _weights(self) -> Floats | None:
        return self._frame.weights

    @property
    def df_resid(self) -> Any:
        return self.nobs - self.rank

    @property
    def formula(self) -> str:
        """The formula, with `.` and the operators expanded."""
        return str(self._frame.formula)

    @property
    def terms(self) -> list[str]:
        """R's label for each term."""
        return list(self._frame.formula.labels)

    @property
    def rows(self) -> Indices:
        """The position in the data of each fitted row: those without missing values."""
        return self._frame.rows().copy()

    @property
    def response(self) -> Floats:
        """The response of each fitted row: a number, a proportion, or a level counted from 0."""
        return self._y.copy()

    @property
    def response_name(self) -> str:
        """The left side of the formula."""
        return self._frame.response.name

    @property
    def response_levels(self) -> list[str] | None:
        """The levels of a factor, text or boolean response; otherwise None."""
        levels = self._frame.response.levels
        return None if levels is None else list(levels)

    @property
    def predictors(self) -> dict[str, NDArray[Any]]:
        """The columns that `predict` needs, untransformed, with their values in the fitted rows."""
        return {name: _as_array(value) for name, value in self._frame.predictors().items()}

    @property
    def factors(self) -> list[str]:
        """The `predictors` that enter the model only as factors."""
        frame = self._frame
        numeric = [node for label, node in frame.formula.used.items() if not frame.is_factor(label)]
        read = set().union(*map(column_names, frame.formula.used.values()))
        read -= set().union(*map(column_names, numeric))
        return [name for name in frame.predictors() if name in read]

    def model_matrix(self) -> Floats:
        """Return R's `model.matrix` for the fitted rows, as one dense array."""
        return self._matrix.to_dense()

    @property
    def aliased(self) -> list[str]:
        """The coefficients that are NaN, because their columns depend on earlier ones."""
        return [name for name, value in zip(self.names, self.coef, strict=True) if value != value]

    def plot(self, **options: Any) -> Any:
        """Draw the four residual plots. The options are those of `fastreg.plot.residuals`."""
        return fastreg.plot.residuals(self, **options)

    # What anova, drop1 and step need of a model:

    dispersion: float

    @property
    def _kind(self) -> str:
        """Models of one kind have comparable deviances."""
        return self._title

    @property
    def _comparable_deviance(self) -> float:
        return self.deviance

    def _without_errors(self) -> Any:
        """Which coefficients have no standard error."""
        return np.isnan(self.coef)

    def _refit(self, frame: ModelFrame) -> Self:
        """The same kind of model for another frame."""
        return type(self)(frame)

    def _deviance_with(self, matrix: ModelMatrix) -> tuple[float, int]:
        """The deviance and rank of this model with other columns."""
        raise NotImplementedError

    def _misfit(self, deviance: Any) -> Any:
        """-2 loglik of a related model with this deviance, less a constant."""
        return deviance / self.dispersion

    def _criterion(self, k: float) -> float:
        """R's `extractAIC`, which `step` minimises."""
        return self.aic + (k - 2) * self.rank

    def _heading(self) -> str:
        heading = f"{self._title}: {self.formula}"
        if self.n_dropped:
            heading += f"\n{self.n_dropped:,} row(s) with missing values were dropped."
        return heading

    def _alias_notes(self) -> list[str]:
        if self.rank == len(self.coef):
            return []
        return [
            f"{len(self.aliased)} coefficient(s) are not defined, because their columns depend on "
            f"earlier ones: {listing(self.aliased)}."
        ]

    def _new_rows(self, new: Any, offset: Any) -> NewData:
        """The rows to predict for: by default, the fitted ones."""
        if new is not None:
            return self._spec.apply(new, offset)
        if offset is not None:
            raise ValueError("offset= belongs to new rows. Pass those too.")
        return NewData(self._matrix, self._frame.offset, None, self._frame.n_rows)

    def _check_same_data(self, other: Fit) -> None:
        super()._check_same_data(other)
        if not isinstance(other, FormulaFit):
            return
        ours, theirs = self._frame, other._frame
        if ours.n_dropped == theirs.n_dropped and not np.array_equal(ours.kept, theirs.kept):  # type: ignore[arg-type]
            cause = "rows, as their columns have missing values in different places"
        elif not np.array_equal(*(fit._counted(fit.response) for fit in (self, other))):
            cause = "rows or responses"
        elif not np.array_equal(*(fit._counted(fit._weights_or_ones()) for fit in (self, other))):
            cause = "weights"
        else:
            return
        raise ValueError(
            f"The models were fitted to different {cause}, so they cannot be compared. Fit both "
            "to the same response, weights and rows, dropping first the rows with a missing "
            "value in any column that either uses."
        )

    def _weights_or_ones(self) -> Floats:
        return np.ones(self._frame.n_rows) if self._weights is None else self._weights

    def _counted(self, values: Any) -> Any:
        """The entries for the rows of positive weight."""
        return values if self.nobs == values.shape[0] else values[self._weights_or_ones() > 0]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | {"_frame": self._frame.to_plain()}
        cls = type(self)
        return {k: v for k, v in state.items() if type(getattr(cls, k, 0)) is not cached_property}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._frame = ModelFrame.from_plain(state["_frame"])


def _as_array(value: Value) -> NDArray[Any]:
    if isinstance(value, Categorical):
        labels = [False, True] if value.kind == "logical" else value.levels
        complete = value.kind == "logical" and value.codes.min() >= 0
        return np.array([*labels, None], bool if complete else object).take(value.codes)
    return (value.values if isinstance(value, Matrix) else value).copy()


def sum_of_squares(values: Floats, weights: Floats | None) -> float:
    squares = np.square(values)
    return float(np.add.reduce(squares if weights is None else squares * weights))


def gaussian_loglik(squares: float, n: int, weights: Floats | None) -> float:
    """The log-likelihood of n rows of positive weight, at the most likely variance."""
    precision = 0.0 if weights is None else float(np.log(weights[weights > 0]).sum())
    if squares <= 0:
        return math.inf
    return (precision - n * (math.log(2 * math.pi * squares / n) + 1)) / 2


def gaussian_misfit(squares: Any, n: int) -> Any:
    """n·log(squares / n), which is -2 loglik of a linear model, less a constant."""
    with np.errstate(divide="ignore"):
        return n * np.log(squares / n)


def ratio(numerator: float, denominator: float) -> float:
    """The quotient, or NaN where there is nothing to divide by."""
    return numerator / denominator if denominator > 0 else math.nan
