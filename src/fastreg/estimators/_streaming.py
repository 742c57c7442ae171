"""Exact `partial_fit`, for estimators whose loss depends on the rows only through their Totals."""

from typing import Any, Self

import numpy as np

from fastreg.estimators._base import LinearRegressor
from fastreg.estimators._columns import check_columns
from fastreg.solvers._input import Data, as_row_values, as_weights
from fastreg.solvers._totals import Totals


class StreamingRegressor(LinearRegressor):
    """`_rows` describes the rows seen so far, as the arguments of Totals or Totals.from_factor.

    A subclass's `fit` sets it to the latter where they come for free, and otherwise to None.
    """

    _rows: dict[str, Any] | None

    def _fit_totals(self, totals: Totals, y_has_columns: bool) -> None:
        """Check the parameters, solve, and only then set the fitted attributes."""
        raise NotImplementedError

    def _needs_ones(self: Any) -> bool:
        return bool(self.fit_intercept or getattr(self, "standardize", False))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The result is the fit to all rows so far, however they were cut.

        The estimator keeps sums of size columns², never rows. A batch that is refused changes
        nothing. Parameters such as alpha may change between batches.
        """
        if "_rows" not in self.__dict__:
            data = self._training_data(X, y, sample_weight)
            self._take(Totals.of(data), data.y.ndim == 2)
            self._record_columns(data.design.p, data.labels)
            return self

        check_columns(self, X)
        data = self._training_data(X, y)
        self._check_width(data.design)
        totals = self._totals_so_far(data)
        weights = sample_weight
        if weights is not None and not as_row_values(weights, len(data.y), "sample_weight").any():
            data.require_finite()
            return self
        data.weights = None if weights is None else as_weights(weights, len(data.y))
        self._take(totals + Totals.of(data, totals.has_ones), np.ndim(self.intercept_) > 0)
        return self

    def _take(self, totals: Totals, y_has_columns: bool) -> None:
        self._fit_totals(totals, y_has_columns)
        self._rows = vars(totals)

    def _totals_so_far(self, batch: Data) -> Totals:
        rows = self._rows
        totals = rows and (Totals.from_factor(**rows) if "factor" in rows else Totals(**rows))
        if not totals or (self._needs_ones() and not totals.has_ones):
            raise ValueError(
                "partial_fit cannot add to this fit: `fit` keeps the sums that it would need only "
                "for tall, well-conditioned X of up to 128 columns. Start from a new estimator, "
                "and give every batch to partial_fit."
            )
        if batch.y.size != batch.design.n * totals.k:
            raise ValueError(
                f"y has shape {batch.y.shape}, but the earlier rows had {totals.k} target(s). "
                "Give every batch the same targets."
            )
        return totals
