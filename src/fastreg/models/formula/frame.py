"""A model's variables on the rows that it is fitted to: R's model frame."""

from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastreg.models.formula.bases import Memory
from fastreg.models.formula.columns import read_column
from fastreg.models.formula.evaluation import Evaluator
from fastreg.models.formula.matrix import ModelMatrix, model_matrix
from fastreg.models.formula.rows import Gatherer, as_predictor, named_error
from fastreg.models.formula.spec import Spec
from fastreg.models.formula.spelling import listing
from fastreg.models.formula.syntax import deparse
from fastreg.models.formula.tables import Table, is_table, predictor_table
from fastreg.models.formula.terms import Formula, additive, expand
from fastreg.models.formula.values import (
    Categorical,
    Codes,
    Floats,
    Matrix,
    Value,
    as_factor,
    is_missing,
    numbers,
    recode,
    reject_numbers_as_text,
    rows_of,
    take,
    used_levels,
)


class Response(NamedTuple):
    """The left side of a formula, on the kept rows."""

    name: str
    kind: str
    """One of "numeric", "logical", "factor" (text too) and "matrix" (from `cbind`)."""
    values: Floats
    """Numbers; for a logical or a factor each row's level, from 0; for a matrix, n × k."""
    levels: tuple[str, ...] | None

    def numeric(self) -> Floats:
        """The values, for a model that needs one number for each row."""
        if self.kind in ("numeric", "logical"):
            return self.values
        found = f"has the levels {listing(self.levels)}" if self.levels else "has several columns"
        raise ValueError(
            f"The response {self.name} {found}, but this model needs one numeric column. "
            "For classes or counts of successes, use a binomial glm or multinom."
        )

    def classes(self) -> tuple[Codes, tuple[str, ...]]:
        """Each row's class and the classes' names. Numbers are taken as classes too."""
        if self.levels is None:
            return as_factor(self.numeric())[:2]
        return self.values.astype(np.int32), self.levels


def _checked(value: Value) -> Value:
    if isinstance(value, Categorical) and value.kind == "text":
        reject_numbers_as_text(value)
    return as_predictor(value)


def _with_used_levels(value: Categorical) -> Categorical:
    if value.kind == "logical":
        return value
    return as_factor(recode(value, used_levels(value), value.kind))


def _response(name: str, value: Value) -> Response:
    if isinstance(value, Categorical):
        codes, levels, kind = _with_used_levels(value)
        kind = "logical" if kind == "logical" else "factor"
        return Response(name, kind, codes.astype(np.float64), levels)
    if isinstance(value, Matrix):
        if len(value.suffixes) > 1:
            return Response(name, "matrix", value.values, None)
        value = value.values[:, 0]
    return Response(name, "numeric", numbers(value), None)


class ModelFrame:
    """The evaluated variables of `formula`, on the rows where none is missing.

    Attributes
    ----------
    formula : Formula
    response : Response
    weights, offset : float64 array or None
        `offset` sums the argument and the formula's `offset()` terms.
    n_rows, n_dropped : int
        How many rows were kept, and how many dropped for missing values.
    kept : int array or None
        The positions of the kept rows in the data; None if that is all of them.
    """

    def __init__(
        self,
        formula: Formula,
        table: Table,
        weights: Any = None,
        offset: Any = None,
        y: Value | None = None,
    ) -> None:
        assert formula.response is not None
        self.formula = formula
        self._table, self._weights, self._offset, self._y = table, weights, offset, y
        self._state: dict[str, Memory] = {}
        name = deparse(formula.response)
        response = f"the response {name}"
        gatherer = Gatherer(Evaluator(table, self._state))
        unused = formula.variables.keys() - formula.used.keys()
        with np.errstate(all="ignore"):
            gatherer.add(response, formula.response if y is None else lambda: y, _checked)
            for label, node in formula.variables.items():
                gatherer.add(label, node, as_predictor if label in unused else _checked)
            offsets = gatherer.add_offsets(formula.offsets, offset)
            if weights is not None:
                gatherer.add_argument("weights", weights)
        self.kept = gatherer.drop_incomplete(unused)
        self.n_rows = table.height() if self.kept is None else len(self.kept)
        self.n_dropped = table.height() - self.n_rows
        if not self.n_rows:
            counts = [f"{label}: {gap.sum()}" for label, gap in gatherer.gaps.items() if gap.any()]
            cause = f"each has a missing value ({', '.join(counts)})" if counts else "it is empty"
            raise ValueError(f"The data has no rows to fit: {cause}.")
        self.offset = gatherer.total(offsets)
        self.weights = None if weights is None else gatherer.total(["the weights"])
        if self.weights is not None and (self.weights.min() < 0 or not self.weights.any()):
            raise ValueError("The weights must not be negative, and some must be positive.")
        self.response = _response(name, gatherer.values.pop(response))
        self._variables = {
            label: _with_used_levels(value) if isinstance(value, Categorical) else value
            for label, value in gatherer.values.items()
        }

    def matrix(self, formula: Formula | None = None) -> ModelMatrix:
        """The design of the frame's formula, or of another that uses only its variables."""
        formula = formula or self.formula
        matrix = model_matrix(formula, self._variables, self.n_rows)
        if self.kept is None and (whole := self._table.whole(formula.labels)) is not None:
            return matrix._replace(blocks=[whole])
        return matrix

    def spec(self, formula: Formula | None = None) -> Spec:
        """What prediction needs, for the frame's formula or another on its variables."""
        formula = formula or self.formula
        levels = {
            label: (value.levels, value.kind)
            for label in formula.used
            if isinstance(value := self._variables[label], Categorical)
        }
        offset = self._offset if isinstance(self._offset, str) else self._offset is not None
        state = {label: memory for label, memory in self._state.items() if memory}
        columns = None if self._y is None else self._table.names
        return Spec(formula, levels, state, offset, columns, self._table.is_positional)

    def widened(self, scope: Formula) -> "ModelFrame":
        """A frame with the terms of `scope` too. It drops the rows that those are missing in."""
        formula = self.formula.with_terms([*self.formula.terms, *scope.terms], scope)
        # Subtracted variables go on deciding which rows are complete.
        formula = replace(formula, variables=formula.variables | self.formula.variables)
        if formula.used.keys() <= self._variables.keys():
            frame = copy(self)
            frame.formula = formula
            return frame
        return ModelFrame(formula, self._table, self._weights, self._offset, self._y)

    def column(self, column: Any) -> Value:
        """A column of the data by name, or an array with an entry for each row of the data or
        each kept row, on the kept rows: an array or a `Categorical`, with no missing values."""
        label = repr(column) if isinstance(column, str) else "the array"
        try:
            value = self._table.column(column) if isinstance(column, str) else read_column(column)
            if (length := len(rows_of(value))) not in (self.n_rows, self._table.height()):
                raise ValueError(f"it has {length} rows, but the data has {self._table.height()}")
            if self.kept is not None and length != self.n_rows:
                value = take(value, self.kept)
            if n_missing := is_missing(value).sum():
                raise ValueError(f"it is missing in {n_missing} fitted row(s). Drop them and refit")
        except ValueError as error:
            raise named_error(label, error) from None
        return value

    def groups(self, column: Any) -> tuple[Codes, tuple[str, ...]]:
        """`column()` as each kept row's group, from 0, and the names of the groups."""
        value = as_factor(self.column(column))
        return recode(value, used_levels(value), "factor")[:2]


def model_frame(formula: Any, data: Any, weights: Any = None, offset: Any = None) -> ModelFrame:
    """Evaluate `(formula, data)`, where the formula is text or a `Formula`, or else `(X, y)`.

    `weights` and `offset` are arrays or column names.
    """
    if isinstance(formula, str | Formula):
        table = Table.of(data)
        if isinstance(formula, str):
            formula = expand(formula, table.names if "." in formula else ())
        return ModelFrame(formula, table, weights, offset)
    if isinstance(data, str):
        raise TypeError("The formula comes first and the data second; or pass the arrays X and y.")
    table = predictor_table(formula)
    name = getattr(data, "name", None)
    name = name if isinstance(name, str) and name else "y"
    while name in table.positions:
        name += "_"
    taken = [given for given in (weights, offset) if isinstance(given, str)]
    formula = additive(("name", name, ()), tuple(c for c in table.names if c not in taken))
    return ModelFrame(formula, table, weights, offset, _read_y(table, data))


def _read_y(table: Table, y: Any) -> Value:
    """A response with an entry, or with successes and failures, for each row of X."""
    table.height()
    try:
        if y is None or np.isscalar(y):
            raise ValueError(f"it must have an entry for each row of X, but is {y!r}")
        if is_table(y):
            given = Table.of(y)
            columns = [given.fetch(j) for j in range(len(given.names))]
        else:
            columns = list(np.asanyarray(y).T) if np.ndim(y) == 2 else [y]
        values = [table.aligned(column) for column in columns]
        if len(values) == 1:
            return values[0]
        return Matrix(np.column_stack([numbers(value) for value in values]), ("",) * len(values))
    except ValueError as error:
        raise named_error("y", error) from None
