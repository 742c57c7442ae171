"""Tables of named columns, from pandas, polars, Arrow, dicts and arrays."""

import math
from collections.abc import Callable, Container, Mapping, Sequence, Sized
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg.models.formula.columns import library_of, read_column
from fastreg.models.formula.spelling import listing, name_text, suggestion
from fastreg.models.formula.values import Categorical, Value, rows_of, take
from fastreg.solvers._conversion import as_design


def is_table(data: Any) -> bool:
    """Whether `data` has named columns."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(data, Mapping) or (hasattr(type(data), "columns") and bool(library_of(data)))


class Table:
    """Named columns, each converted when it is first read."""

    is_positional = False
    """Whether the names are only stand-ins for the columns' positions."""
    _copies = False

    def __init__(
        self, names: Sequence[Any], fetch: Callable[[int], Any], n_rows: int | None = None
    ) -> None:
        self.names = tuple(map(str, names))
        self.fetch = fetch
        self.n_rows = n_rows
        self.positions = dict(zip(self.names, range(len(self.names)), strict=True))
        self.read: dict[str, Value] = {}

    @classmethod
    def of(cls, data: Any) -> "Table":
        if isinstance(data, dict | Mapping):
            return cls(list(data), list(data.values()).__getitem__)
        if isinstance(data, np.ndarray) and (fields := data.dtype.names):
            return cls(fields, lambda j: data[fields[j]], len(data))
        if type(data).__name__ == "LazyFrame":
            raise TypeError("data is a lazy frame. Call its collect() first.")
        if not is_table(data):
            raise TypeError(
                "data must be a pandas, polars or Arrow table, or a dict of columns, "
                f"not {type(data).__name__}."
            )
        if (library := library_of(data)) == "pandas":
            # Building a Series for each column would take longer than a small fit.
            fetch = getattr(data, "_get_column_array", None) or (lambda j: data.iloc[:, j])
            return cls(data.columns.tolist(), fetch, len(data))
        if library == "polars":
            return cls(data.columns, data.to_series, data.height)
        return cls(data.column_names, data.column, data.num_rows)

    def owning(self) -> "Table":
        """This table, from now on copying what it reads, which the caller then cannot change."""
        self._copies = True
        return self

    def column(self, name: str) -> Value:
        if (value := self.read.get(name)) is not None:
            return value
        if name not in self.positions:
            raise ValueError(
                f"the data has no column {name!r}.{suggestion(name, self.names)} "
                f"Its columns are {listing(self.names, 20)}"
            )
        if len(self.positions) < len(self.names) and self.names.count(name) > 1:
            raise ValueError(f"several columns are named {name_text(name)}. Rename them")
        value = self.read[name] = self.aligned(self.fetch(self.positions[name]))
        return value

    def aligned(self, column: Any) -> Value:
        """Convert a column, which must be as long as the others."""
        value = read_column(column)
        length = len(rows_of(value))
        if length == 1 and np.isscalar(column):
            return take(value, np.zeros(self.height(), np.intp))
        if self.n_rows is None:
            self.n_rows = length
        elif length != self.n_rows:
            raise ValueError(f"it has {length} rows, but the other columns have {self.n_rows}")
        if self._copies and isinstance(value, np.ndarray):
            return value.copy()
        if self._copies and isinstance(value, Categorical) and not value.codes.flags.owndata:
            return value._replace(codes=value.codes.copy())
        return value

    def height(self) -> int:
        """The number of rows. Until a dict's column is read, that of its first sequence."""
        if self.n_rows is None:
            columns = map(self.fetch, range(len(self.names)))
            lengths = (len(c) for c in columns if isinstance(c, Sized) and not np.isscalar(c))
            self.n_rows = next(lengths, 1 if self.names else 0)
        return self.n_rows

    def known_finite(self) -> Container[str]:
        """The columns that need no check for missing or infinite values."""
        return ()

    def whole(self, labels: tuple[str, ...]) -> NDArray[Any] | None:
        """The 2-D array that consists of just these columns, if there is one."""
        return None


class _FloatTable(Table):
    """The columns of a 2-D float array, which is checked and passed on in one piece."""

    def __init__(self, names: Sequence[str], array: NDArray[Any]) -> None:
        super().__init__(names, array.T.__getitem__, len(array))
        self.array = array

    def owning(self) -> Table:
        by_columns = as_design(self.array).toarray()  # as a saved fit holds them
        self.array = by_columns.astype(self.array.dtype, copy=False)
        self.read = dict(zip(self.names, self.array.T, strict=True))
        return super().owning()

    def known_finite(self) -> Container[str]:
        with np.errstate(all="ignore"):
            return self.positions if math.isfinite(self.array.sum()) else ()

    def whole(self, labels: tuple[str, ...]) -> NDArray[Any] | None:
        return self.array if labels and labels == self.names else None


def predictor_table(X: Any, names: Sequence[str] | None = None) -> Table:
    """X as a table. Unnamed columns are x1, x2, ..., or `names` if the fit has set those."""
    build: Callable[[Sequence[str]], Table]
    if is_table(X):
        table = Table.of(X)
        width = len(table.names)
        order = [table.positions.get(str(j), -1) for j in range(width)]  # pandas' default labels
        if names is None and order != list(range(width)):
            return table
        if names is not None and (-1 in order or table.positions.keys() >= set(names)):
            return table
        fetch = table.fetch
        build = partial(Table, fetch=lambda j: fetch(order[j]), n_rows=table.n_rows)
    else:
        array = _matrix(X, len(names) if names else 1)
        width, build = array.shape[1], partial(Table, fetch=array.T.__getitem__, n_rows=len(array))
        if array.dtype in (np.float64, np.float32):
            build = partial(_FloatTable, array=array)
    if names is not None and len(names) != width:
        raise ValueError(f"X has {width} column(s), but the model was fitted to {len(names)}.")
    table = build(names or [f"x{j + 1}" for j in range(width)])
    table.is_positional = True
    return table


def _matrix(X: Any, width: int) -> NDArray[Any]:
    """X in two dimensions. A vector is one column, or one row if `width` columns are expected."""
    if hasattr(X, "toarray"):
        raise TypeError("X is sparse. Pass X.toarray(), or use a formula with factors.")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("The rows of X must all have the same length.") from None
    if array.dtype.kind == "U" and isinstance(X, list | tuple):
        array = np.array(X, dtype=object)  # numbers beside text stay numbers
    if array.ndim not in (1, 2):
        found = f"has shape {array.shape}" if array.ndim else f"is of type {type(X).__name__}"
        raise ValueError(f"X must be a table or an array of one or two dimensions, but {found}.")
    if array.ndim == 1:
        array = array[None] if len(array) == width else array[:, None]
    return array.astype(np.float64) if array.dtype.kind in "iub" else array
