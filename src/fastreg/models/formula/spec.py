"""What a fit remembers of its formula, and how that is applied to new data."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._types import Floats
from fastreg.models.formula.bases import Memory
from fastreg.models.formula.evaluation import Evaluator
from fastreg.models.formula.factors import as_logical
from fastreg.models.formula.matrix import ModelMatrix, model_matrix
from fastreg.models.formula.rows import Gatherer, as_predictor
from fastreg.models.formula.tables import Table, predictor_table
from fastreg.models.formula.terms import Formula
from fastreg.models.formula.values import Categorical, Value, conform, numbers


class NewData(NamedTuple):
    """The design and offset of the complete rows of new data."""

    matrix: ModelMatrix
    offset: Floats | None
    kept: NDArray[np.intp] | None
    """The positions of the complete rows; None if that is all of them."""
    n_given: int

    def restore(self, results: Floats) -> Floats:
        """Spread results for the complete rows over all the given rows, with NaN in the others."""
        if self.kept is None:
            return results
        spread = np.full((self.n_given, *results.shape[1:]), np.nan)
        spread[self.kept] = results
        return spread


def _as_number(value: Value) -> Value:
    return numbers(value) if isinstance(value, Categorical) else as_predictor(value)


def _as_level(value: Value, levels: tuple[str, ...], kind: str) -> Categorical:
    if kind == "logical" and isinstance(value, np.ndarray):  # 0 and 1 may stand for them
        x = numbers(value)
        if np.isin(x[~np.isnan(x)], (0, 1)).all():
            return as_logical(x)
    return conform(value, levels, kind)


class Spec(NamedTuple):
    """A formula with the levels and transforms of its fit. It holds none of the data's rows."""

    formula: Formula
    levels: dict[str, tuple[tuple[str, ...], str]]
    """For each factor, its levels and its kind."""
    state: dict[str, Memory]
    offset: str | bool
    """The column that the `offset` argument named, or else whether it was given."""
    columns: tuple[str, ...] | None
    """The columns of X, if the fit was to (X, y)."""
    is_positional: bool

    def apply(self, data: Any, offset: Any = None) -> NewData:
        """Build the design of new data. `offset` replaces the fit's `offset` argument."""
        table = self._table(data)
        if offset is None and self.offset:
            if self.offset is True:
                raise ValueError(
                    "The model was fitted with an array as its offset, so new data needs one "
                    "too: pass offset=, or put offset(column) in the formula."
                )
            offset = self.offset
        gatherer = Gatherer(Evaluator(table, dict(self.state)))
        with np.errstate(all="ignore"):
            for label, node in self.formula.used.items():
                if label in self.levels:
                    levels, kind = self.levels[label]
                    gatherer.add(label, node, partial(_as_level, levels=levels, kind=kind))
                else:
                    gatherer.add(label, node, _as_number)
            offsets = gatherer.add_offsets(self.formula.offsets, offset)
        kept = gatherer.drop_incomplete(set())
        n_rows = table.height() if kept is None else len(kept)
        matrix = model_matrix(self.formula, gatherer.values, n_rows)
        if kept is None and (whole := table.whole(self.formula.labels)) is not None:
            matrix = matrix._replace(blocks=[whole])
        return NewData(matrix, gatherer.total(offsets), kept, table.height())

    def _table(self, data: Any) -> Table:
        if self.columns is None:
            return Table.of(data)
        table = predictor_table(data, self.columns)
        if self.is_positional and table.positions.keys().isdisjoint(self.columns):
            unnamed = {j: table.fetch(j) for j in range(len(table.names))}
            return predictor_table(unnamed, self.columns)
        return table

    def to_plain(self) -> dict[str, Any]:
        """The spec as dicts, lists, tuples, strings, numbers and arrays."""
        return self._asdict() | {"formula": self.formula.to_plain()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Spec":
        """The inverse of `to_plain`."""
        return cls(**plain)._replace(formula=Formula.from_plain(plain["formula"]))
