"""Kernel regression."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from fastreg._parameters import ParameterError, check_choice, check_number
from fastreg._types import Floats
from fastreg.estimators._base import Regressor
from fastreg.solvers._conversion import column_labels
from fastreg.solvers._curves.bandwidth import choose_bandwidth
from fastreg.solvers._curves.smoother import (
    KERNELS,
    Line,
    Space,
    as_array,
    checked_rows,
    index_rows,
)
from fastreg.solvers._input import locate_not_finite


def _given_bandwidth(bandwidth: Any, p: int) -> Floats:
    if isinstance(bandwidth, str) or not np.iterable(bandwidth):
        if isinstance(bandwidth, str) or bandwidth is None:
            raise ParameterError(
                f"bandwidth must be 'cv', a positive number, or one for each column of X, but it "
                f"is {bandwidth!r}."
            )
        return np.full(p, check_number("bandwidth", bandwidth, exclude_low=True))
    values = [check_number(f"bandwidth[{j}]", h, exclude_low=True) for j, h in enumerate(bandwidth)]
    if len(values) != p:
        raise ParameterError(
            f"bandwidth has {len(values)} values. It needs {p}: one for each column of X."
        )
    return np.array(values)


class KernelRegression(Regressor):
    """A smooth curve or surface, from a weighted polynomial fit around each point of prediction.

    The prediction at t is q(t), where the polynomial q minimises Σ wᵢ·K(dᵢ)·(yᵢ - q(xᵢ))², and
    dᵢ = ‖(xᵢ - t) / bandwidth‖. Where the rows in reach do not determine q(t), and more than eight
    bandwidths from every row, the degree is lowered. With no row in reach, the prediction is the
    response of the nearest one.

    Parameters
    ----------
    bandwidth : the Gaussian's standard deviation, or the radius of the other kernels, in the units
        of X: one number, or one for each column. "cv" minimises the leave-one-out error, with
        bandwidths in proportion to the columns' standard deviations.
    kernel : "gaussian", for which K(d) is exp(-d²/2); or "epanechnikov", "tricube" or "box", for
        which it is 1 - d², (1 - d³)³ or 1 up to d = 1.
    degree : 0 is the Nadaraya-Watson average, 1 is local linear, and 2 is local quadratic.

    Attributes
    ----------
    bandwidth_ : the bandwidth in use; with several columns, one for each.
    """

    _accepts_sparse = False

    def __init__(self, bandwidth: Any = "cv", kernel: str = "gaussian", degree: int = 1) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.degree = degree

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Index the rows, and choose the bandwidth if it is "cv"."""
        kernel = check_choice("kernel", self.kernel, KERNELS)
        if not (isinstance(self.degree, Integral) and 0 <= self.degree <= 2):
            raise ParameterError(f"degree must be 0, 1 or 2, but it is {self.degree!r}.")
        data, degree = self._training_data(X, y, sample_weight), int(self.degree)
        rows, p = checked_rows(data), data.design.p
        if isinstance(self.bandwidth, str) and self.bandwidth == "cv":
            bandwidth = choose_bandwidth(rows, kernel, degree)
        else:
            bandwidth = _given_bandwidth(self.bandwidth, p)
        self._index: tuple[Any, ...] = tuple(index_rows(rows, bandwidth, kernel))
        self._settings: tuple[Any, ...] = bandwidth, kernel, degree, rows.cutoff
        self._level: float = rows.level
        self.bandwidth_ = float(bandwidth[0]) if p == 1 else bandwidth.copy()
        self._record_columns(p, data.labels)
        return self

    def predict(self, X: Any) -> Floats:
        """The local fit at each row of X."""
        design = self._prediction_design(X)
        targets = as_array(design)
        if not np.isfinite(targets).all():
            raise locate_not_finite(design, column_labels(X))  # type: ignore[misc]
        index = (Line if design.p == 1 else Space)(*self._index)
        values, _ = index.fits(targets, *self._settings)
        values += self._level
        return values
