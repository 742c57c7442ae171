"""Exact `partial_fit` and Dask fits, for losses that depend on the rows only through Totals."""

from functools import partial
from typing import Any, Self

import numpy as np

from fastreg.estimators._base import LinearRegressor
from fastreg.estimators._columns import check_columns
from fastreg.solvers._batches import weigh_batch
from fastreg.solvers._conversion import is_dask
from fastreg.solvers._input import Data
from fastreg.solvers._linear.totals import Totals


class StreamingRegressor(LinearRegressor):
    """`_rows` describes the rows seen so far, as the arguments of one of Totals' constructors.

    A subclass's `fit` sets it where they come for free, and otherwise to None.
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
            if is_dask(X):
                return self._fit_partitions(X, y, sample_weight)
            data = self._training_data(X, y, sample_weight)
            self._take(Totals.of(data), data.y.ndim == 2)
            self._record_columns(data.design.p, data.labels)
            return self

        check_columns(self, X)
        totals = self._totals_so_far()
        batch: Totals | None
        if is_dask(X):
            partitions = _partitions(X, y, sample_weight)
            self._check_width(partitions)
            batch = partitions.add_up(partial(_totals_of, totals.has_ones))
        else:
            data = self._training_data(X, y)
            self._check_width(data.design)
            batch = Totals.of(data, totals.has_ones) if weigh_batch(data, sample_weight) else None
        if batch is None:
            return self
        if batch.k != totals.k:
            raise ValueError(
                f"y has {batch.k} target(s), but the earlier rows had {totals.k}. "
                "Give every batch the same targets."
            )
        self._take(totals + batch, np.ndim(self.intercept_) > 0)
        return self

    def _fit_partitions(self, X: Any, y: Any, sample_weight: Any) -> Self:
        partitions = _partitions(X, y, sample_weight)
        self._take(partitions.add_up(partial(_totals_of, True)), np.ndim(y) == 2)
        self._record_columns(partitions.p, partitions.labels)
        return self

    def _take(self, totals: Totals, y_has_columns: bool) -> None:
        self._fit_totals(totals, y_has_columns)
        self._rows = vars(totals)

    def _totals_so_far(self) -> Totals:
        rows = self._rows or {}
        build: Any = Totals.from_factor if "factor" in rows else Totals
        totals = rows and (Totals.from_moments if "scatter" in rows else build)(**rows)
        if not totals or (self._needs_ones() and not totals.has_ones):
            raise ValueError(
                "partial_fit cannot add to this fit: `fit` keeps the sums that it would need only "
                "for tall, well-conditioned X of up to 128 columns. Start from a new estimator, "
                "and give every batch to partial_fit."
            )
        return totals


def _partitions(X: Any, y: Any, sample_weight: Any) -> Any:
    from fastreg.solvers._partitions import Partitions

    return Partitions(X, y=y, sample_weight=sample_weight)


def _totals_of(has_ones: bool, X: Any, y: Any, sample_weight: Any) -> Totals | None:
    data = Data(X, y, several_targets=True)
    return Totals.of(data, has_ones) if weigh_batch(data, sample_weight) else None
