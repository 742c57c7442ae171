"""A model's variables on the rows that it is fitted to: R's model frame."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._types import Floats
from fastreg.models.formula.bases import Memory
from fastreg.models.formula.columns import read_column
from fastreg.models.formula.evaluation import Evaluator
from fastreg.models.formula.matrix import ModelMatrix, model_matrix
from fastreg.models.formula.rows import Gatherer, as_predictor, named_error
from fastreg.models.formula.spec import Spec
from fastreg.models.formula.spelling import listing
from fastreg.models.formula.syntax import column_names, deparse
from fastreg.models.formula.tables import Table, is_table, predictor_table
from fastreg.models.formula.terms import Formula, additive, expand
from fastreg.models.formula.values import (
    Categorical,
    Codes,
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
    warn_of_lookalikes,
)

_PLAIN_ATTRIBUTES = ("weights", "offset", "kept", "n_rows", "n_dropped")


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
        warn_of_lookalikes(value)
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
        data: Any = None,
        within: NDArray[np.intp] | None = None,
    ) -> None:
        assert formula.response is not None
        self.formula = formula
        self._data, self._weights, self._offset = data, weights, offset
        self._table, self._columns = table, table.read
        self._x_names = None if y is None else table.names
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
        self.kept = gatherer.drop_incomplete(unused, within)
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
        return Spec(formula, levels, state, offset, self._x_names, self._table.is_positional)

    def with_formula(self, formula: Formula) -> "ModelFrame":
        """The same rows for another formula, which uses only this frame's variables."""
        frame = copy(self)
        frame.formula = formula
        return frame

    def widened(self, scope: Formula) -> "ModelFrame":
        """A frame with the terms of `scope` too. It drops the rows that those are missing in."""
        formula = self.formula.with_terms([*self.formula.terms, *scope.terms], scope)
        if formula.used.keys() <= self._variables.keys():
            return self.with_formula(formula)
        return self._evaluated_again(formula, self.table())

    def table(self) -> Table:
        """The caller's table as it is now, which must still hold the rows of this frame."""
        if self._data is None:
            raise ValueError(
                "This model holds only the columns that it uses, as it was loaded from a file or "
                "fitted to X and y. Pass the values themselves, or fit it again to a table."
            )
        table = Table.of(self._data).owning()
        try:
            unchanged = self.has_values_of(self._evaluated_again(self.formula, table))
        except (ValueError, IndexError):
            unchanged = False
        if not unchanged:
            raise ValueError(
                "The table has changed since the model was fitted, so its other columns may no "
                "longer match the fitted rows. Fit the model again."
            )
        return table

    def _evaluated_again(self, formula: Formula, table: Table) -> "ModelFrame":
        return ModelFrame(formula, table, self._weights, self._offset, None, self._data, self.kept)

    def has_values_of(self, other: "ModelFrame") -> bool:
        """Whether the response, the weights and the variables that both use are the same."""
        shared = self.formula.used.keys() & other.formula.used.keys()
        pairs: list[Any] = [(self.response.values, other.response.values)]
        pairs += [(rows_of(self._variables[v]), rows_of(other._variables[v])) for v in shared]
        pairs += [(self.weights, other.weights), (self.offset, other.offset)]
        return all(np.array_equal(*pair) for pair in pairs)

    def argument_columns(self) -> list[str]:
        """The columns that the `weights` and `offset` arguments named."""
        return [given for given in (self._weights, self._offset) if isinstance(given, str)]

    def is_factor(self, label: str) -> bool:
        """Whether a variable is coded by its levels."""
        return isinstance(self._variables[label], Categorical)

    def predictors(self) -> dict[str, Value]:
        """The data's columns that the terms and offsets read, untransformed, on the kept rows."""
        nodes = [*self.formula.used.values(), *self.formula.offsets]
        names = [name for node in nodes for name in sorted(column_names(node))]
        names += [self._offset] if isinstance(self._offset, str) else []
        return {name: self._column(name) for name in names if name in self._columns}

    def _column(self, name: str) -> Value:
        value = self._columns[name]
        return value if len(rows_of(value)) == self.n_rows else take(value, self.rows())

    def rows(self) -> NDArray[np.intp]:
        """The positions of the kept rows in the data."""
        return np.arange(self.n_rows) if self.kept is None else self.kept

    def column(self, column: Any) -> Value:
        """A column of the data by name, or an array with an entry for each row of the data or
        each kept row, on the kept rows: an array or a `Categorical`, with no missing values."""
        label = repr(column) if isinstance(column, str) else "the array"
        height = self.n_rows + self.n_dropped
        try:
            if not isinstance(column, str):
                value = read_column(column)
            elif column in self._columns:
                value = self._columns[column]
            else:
                value = self.table().column(column)
            if (length := len(rows_of(value))) not in (self.n_rows, height):
                raise ValueError(f"it has {length} rows, but the data has {height}")
            if length != self.n_rows:
                value = take(value, self.rows())
            if n_missing := is_missing(value).sum():
                raise ValueError(f"it is missing in {n_missing} fitted row(s). Drop them and refit")
        except ValueError as error:
            raise named_error(label, error) from None
        return value

    def groups(self, column: Any) -> tuple[Codes, tuple[str, ...]]:
        """`column()` as each kept row's group, from 0, and the names of the groups."""
        value = as_factor(self.column(column))
        return recode(value, used_levels(value), "factor")[:2]

    def to_plain(self) -> dict[str, Any]:
        """The frame as plain data, with no column or row that its formula does not use."""
        return {
            "spec": self.spec().to_plain(),
            "response": tuple(self.response),
            "variables": {v: _plain(self._variables[v]) for v in self.formula.used},
            "columns": {name: _plain(value) for name, value in self.predictors().items()},
            **{name: getattr(self, name) for name in _PLAIN_ATTRIBUTES},
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "ModelFrame":
        """The inverse of `to_plain`."""
        frame, spec = object.__new__(cls), Spec.from_plain(plain["spec"])
        vars(frame).update({name: plain[name] for name in _PLAIN_ATTRIBUTES})
        frame.formula, frame.response = spec.formula, Response(*plain["response"])
        frame._variables = {label: _value(value) for label, value in plain["variables"].items()}
        frame._columns = {name: _value(value) for name, value in plain["columns"].items()}
        frame._state, frame._offset, frame._x_names = spec.state, spec.offset or None, spec.columns
        frame._data, frame._weights, frame._table = None, None, Table.of({})
        frame._table.is_positional = spec.is_positional
        return frame


def _plain(value: Value) -> Any:
    if isinstance(value, Categorical) and value.kind == "text":
        value = recode(value, used_levels(value), value.kind)
    return value if isinstance(value, np.ndarray) else tuple(value)


def _value(plain: Any) -> Value:
    if isinstance(plain, np.ndarray):
        return plain
    return Matrix(*plain) if len(plain) == len(Matrix._fields) else Categorical(*plain)


def model_frame(formula: Any, data: Any, weights: Any = None, offset: Any = None) -> ModelFrame:
    """Evaluate `(formula, data)`, where the formula is text or a `Formula`, or else `(X, y)`.

    `weights` and `offset` are arrays or column names.
    """
    if isinstance(formula, str | Formula):
        table = Table.of(data).owning()
        if isinstance(formula, str):
            formula = expand(formula, table.names if "." in formula else ())
        return ModelFrame(formula, table, weights, offset, data=data)
    if isinstance(data, str):
        raise TypeError("The formula comes first and the data second; or pass the arrays X and y.")
    table = predictor_table(formula).owning()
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
