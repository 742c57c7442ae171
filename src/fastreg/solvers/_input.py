"""The checked input of a fit. NaN and infinity surface in a kernel's sums and are located here."""

from copy import copy
from typing import Any

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.columns import moments
from fastreg._kernels.design import Design, is_plain_vector, plain_design
from fastreg._kernels.threads import NotFiniteError
from fastreg._types import Floats
from fastreg.solvers._conversion import (
    as_design,
    as_numbers,
    column_labels,
    describe_column,
    is_sparse,
)

OVERFLOW = "X or y holds values so large that their squares overflow. Rescale them."


class Data:
    """X, y and the weights of one fit, with matching lengths.

    y is float64 with any strides, and has a column per target if `several_targets` allows it.
    `weights` is None, or contiguous, finite, not negative and not all zero. The values of X and y
    are not scanned: when a kernel raises NotFiniteError, raise `not_finite()` instead.
    """

    __slots__ = ("design", "labels", "weights", "y")

    def __init__(
        self, X: Any, y: Any, sample_weight: Any = None, several_targets: bool = False
    ) -> None:
        self.design = design = plain_design(X) or as_design(X)
        self.labels = None if design.source is X else column_labels(X)
        if not is_plain_vector(y, design.n):
            y = as_response(y, design.n, several_targets)
        self.y: Floats = y
        self.weights = None if sample_weight is None else as_weights(sample_weight, design.n)

    def take(self, rows: Any) -> "Data":
        """The given rows, without copying X."""
        design = self.design.take(rows)
        rows = design.rows if self.design.rows is None else rows  # indices are faster than a mask
        weights = None if self.weights is None else self.weights[rows]
        subset = Data(design, self.y[rows], weights, several_targets=True)
        subset.labels = self.labels
        return subset

    def with_y(self, y: Floats) -> "Data":
        """The same rows with other targets."""
        other = copy(self)
        other.y = y
        return other

    def variances(self) -> Floats:
        """The weighted variances (divisor Σw) of the columns of X."""
        try:
            return moments(self.design, self.weights)[1]
        except NotFiniteError:
            raise self.not_finite() from None

    def require_finite(self) -> None:
        """Scan X and y, for methods whose sums would not show NaN or infinity."""
        if error := _locate(self.y, "y") or locate_not_finite(self.design, self.labels):
            raise error

    def not_finite(self) -> ValueError:
        """The error that says where X or y is not finite."""
        return (
            _locate(self.y, "y")
            or locate_not_finite(self.design, self.labels)
            or ValueError(OVERFLOW)
        )


def total_weight(data: Data) -> float:
    return data.design.n if data.weights is None else float(data.weights.sum())


def _not_finite(name: str, value: float, place: str) -> ValueError:
    what = "NaN" if np.isnan(value) else "infinity"
    return ValueError(f"{name} contains {what} at {place}. Drop that row or replace the value.")


def _locate(values: Floats, name: str) -> ValueError | None:
    bad = np.argwhere(~np.isfinite(values))
    if not len(bad):
        return None
    place = f"row {bad[0, 0]}" + (f", column {bad[0, 1]}" if values.ndim == 2 else "")
    return _not_finite(name, values[tuple(bad[0])], place)


def locate_not_finite(design: Design, labels: list[Any] | None) -> ValueError | None:
    """The error for the first NaN or infinity in X, if there is one."""
    zeros, _ = products.predict(design, np.zeros(design.p), 0.0)
    rows = np.flatnonzero(zeros != 0)
    if not len(rows):
        return None
    values = design.take(rows[:1]).toarray()[0]
    j = int(np.argmin(np.isfinite(values)))
    row = rows[0] if design.rows is None else design.rows[rows[0]]
    return _not_finite("X", values[j], f"row {row}, {describe_column(labels, j)}")


def check_length(values: Any, n: int, name: str) -> None:
    if values.ndim == 0 or len(values) != n:
        found = "is a single value" if values.ndim == 0 else f"has {len(values)} rows"
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {n} rows, and {name} "
            f"{found}. Give {name} one for each row of X."
        )


def as_response(y: Any, n: int, several_targets: bool = False, name: str = "y") -> Floats:
    """A float64 vector of length n, or with `several_targets` also a matrix of n rows."""
    if y is None:
        raise ValueError(f"This fit requires {name} to be passed, but the target {name} is None.")
    values = as_numbers(y.toarray() if is_sparse(y) else y, name)
    check_length(values, n, name)
    if values.shape[1:] == (1,) and not several_targets:
        values = values[:, 0]
    if values.ndim > 1 + several_targets or values.size == 0:
        wanted = "a 1d array" + (" or have a column per target" if several_targets else "")
        raise ValueError(f"{name} should be {wanted}, but its shape is {values.shape}.")
    return values.astype(np.float64, copy=False)


def as_row_values(values: Any, n: int, name: str) -> Floats:
    """A contiguous vector of n finite numbers, such as an offset. A single number is repeated."""
    values = as_numbers(values, name)
    vector = np.ascontiguousarray(
        as_response(np.full(n, values) if values.ndim == 0 else values, n, name=name)
    )
    if not np.isfinite(vector).all():
        raise _locate(vector, name)  # type: ignore[misc]
    return vector


def as_weights(sample_weight: Any, n: int, name: str = "sample_weight") -> Floats:
    weights = as_row_values(sample_weight, n, name)
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(
            f"Negative values in {name}: it is {weights[row]:g} at row {row}. "
            "Weights must be zero or more."
        )
    if not weights.any():
        raise ValueError(
            f"Every weight in {name} is zero. Give at least one row a non-zero weight."
        )
    return weights


def linear_predictor(X: Any, design: Design, coef: Any, intercept: Any) -> Floats:
    """X·coefᵀ + intercept, where `design` is X's. Refuses X that is not finite."""
    values, finite = products.predict(design, coef, intercept)
    if not finite and (error := locate_not_finite(design, column_labels(X))):
        raise error
    return values
