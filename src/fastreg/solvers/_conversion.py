"""Turn what users hold (lists, arrays, sparse matrices, tables) into a Design."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._factor import Factor
from fastreg._kernels.design import DTYPES, Design, plain_design
from fastreg._kernels.storage import is_canonical
from fastreg._limits import MOST_ROWS_OR_COLUMNS
from fastreg._missing import is_null

_TALL_TABLE_ROWS = 20_000  # from here on, borrowing each column is cheaper than one copy


def column_labels(X: Any) -> list[Any] | None:
    """The column labels of a pandas, polars or Arrow table or a dict; None for anything else."""
    if type(X) is np.ndarray:
        return None
    if isinstance(X, dict):
        return None if is_sparse(X) else list(X)
    if hasattr(type(X), "column_names"):
        return X.column_names
    labels: Any = getattr(X, "columns", None)
    return labels.tolist() if hasattr(labels, "tolist") else labels


def describe_column(labels: list[Any] | None, j: int) -> str:
    return f"column {j}" if labels is None else f"column {labels[j]!r}"


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def is_dask(values: Any) -> bool:
    return type(values) is not np.ndarray and type(values).__module__.startswith("dask")


def refuse_dask(values: Any, name: str) -> None:
    """Converting a Dask collection would silently gather all of it in this process."""
    if is_dask(values):
        raise TypeError(
            f"{name} is a Dask collection, but this call needs data in memory. Pass "
            f"{name}.compute() if it fits. LinearRegression, Ridge, Lasso, ElasticNet, "
            "LogisticRegression and the Poisson, Gamma and Tweedie regressors fit on Dask "
            "partitions, if X has them."
        )


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """An array of a type that kernels read, with NaN for missing values. A copy only if needed."""
    if type(values) is not np.ndarray:
        refuse_dask(values, name)
        if hasattr(values, "filled") and np.ma.is_masked(values):
            values = values.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"{name} is not rectangular. Give every row the same length. ({error})"
        ) from None
    if array.dtype in DTYPES:
        return array if array.flags.aligned else array.copy()
    kind = array.dtype.kind
    if kind in "iuf":
        return array.astype(np.int32 if kind != "f" and array.itemsize <= 2 else np.float64)
    if kind == "c":
        raise ValueError(
            f"Complex data not supported: {name} holds complex numbers. "
            "Pass the real and imaginary parts separately."
        )
    if kind in "mM":
        raise ValueError(
            f"{name} holds dates or durations. Convert them to numbers, in a unit of your choice."
        )
    return _objects_as_numbers(np.asarray(values, dtype=object), name)


def _objects_as_numbers(array: NDArray[Any], name: str) -> NDArray[np.float64]:
    if not {str, bytes, np.str_, np.complex128} & set(map(type, array.flat)):
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError):
            pass  # find the culprit below
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        place = ", ".join(
            f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False)
        )
        if isinstance(value, str | bytes):
            raise ValueError(
                f"{name} holds text: {value!r} at {place or 'the top'}. Convert numbers that were "
                "read as text, and encode categories as columns or fit them with a formula."
            )
        if isinstance(value, complex):
            as_numbers(value, name)
        try:
            numbers[index] = np.nan if is_null(value) else float(value)
        except TypeError as error:
            raise TypeError(
                f"{name} holds a {type(value).__name__} at {place or 'the top'}. "
                f"Convert it to a number. ({error})"
            ) from None
    return numbers


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be a 2D array of rows and columns, but its shape is {shape}. Reshape "
            f"your data: {name}.reshape(-1, 1) for one column, {name}.reshape(1, -1) for one row."
        )
    if 0 in shape:
        missing = ("no rows", "sample") if shape[0] == 0 else ("no columns", "feature")
        raise ValueError(
            f"{name} has {missing[0]}: found 0 {missing[1]}(s) (shape={shape}) while a minimum of "
            "1 is required."
        )
    if max(shape) > MOST_ROWS_OR_COLUMNS:
        raise ValueError(
            f"{name} has shape {shape}, but the limit is {MOST_ROWS_OR_COLUMNS:,} rows or columns "
            "(the 32-bit range of BLAS). Fit a part of it."
        )


def _canonical_sparse(X: Any, name: str) -> Any:
    from scipy import sparse

    if X.format not in ("csr", "csc"):
        X = X.tocsr()
    layout = sparse.csr_array if X.format == "csr" else sparse.csc_array
    canonical = is_canonical(X)
    if canonical and type(X) is layout and X.data.dtype == np.float64:
        return X
    # A new object on the same arrays, since SciPy's checks alter the one they are on.
    values = as_numbers(X.data, name).astype(np.float64, copy=False)
    X = layout((values, X.indices, X.indptr), shape=X.shape, copy=not canonical)
    if not canonical:
        X.check_format(full_check=True)
        X.sum_duplicates()
    return X


def table_columns(X: Any) -> list[Any]:
    if isinstance(X, Mapping):
        return list(X.values())
    if hasattr(X, "items"):
        return [column for _, column in X.items()]
    return X.get_columns() if hasattr(X, "get_columns") else X.columns


def _table_design(X: Any, labels: list[Any], name: str) -> Design:
    if not isinstance(X, Mapping):
        _check_shape(X.shape, name)
        if hasattr(X, "items") and hasattr(X, "sparse") and _fills_with_zero(X):
            return as_design(X.sparse.to_coo(), name)
        if hasattr(X, "to_numpy") and _converts_cheaply(X):
            whole = X.to_numpy()
            if whole.dtype in DTYPES:
                return as_design(whole, name)
    columns = [
        as_numbers(column, f"{name} {describe_column(labels, j)}")
        for j, column in enumerate(table_columns(X))
    ]
    for j, column in enumerate(columns):
        if column.ndim != 1 or len(column) != len(columns[0]):
            raise ValueError(
                f"{name} {describe_column(labels, j)} has shape {column.shape}. Every column must "
                "be one-dimensional, and all of the same length."
            )
    _check_shape((len(columns[0]) if columns else 1, len(columns)), name)
    return Design(columns, len(columns[0]), len(columns))


def _fills_with_zero(frame: Any) -> bool:
    return all(dtype.fill_value == 0 for dtype in frame.dtypes)


def _converts_cheaply(frame: Any) -> bool:
    """Whether one array of the whole table costs less than borrowing each column."""
    n, p = frame.shape
    if not hasattr(frame, "iloc"):  # polars would turn dates beside numbers into numbers
        return n < _TALL_TABLE_ROWS and all(dtype.is_numeric() for dtype in frame.dtypes)
    if n < 100:
        return True
    head = frame.iloc[:1].to_numpy()
    if n < _TALL_TABLE_ROWS:
        return head.dtype in DTYPES
    return p > 4 and np.may_share_memory(head, frame.iloc[:1, 0].to_numpy())


def as_design(X: Any, name: str = "X") -> Design:
    """X as a Design that borrows its memory wherever it can. Values are not checked here."""
    if design := plain_design(X):
        return design
    if isinstance(X, Design):
        return X
    refuse_dask(X, name)
    if is_sparse(X):
        _check_shape(X.shape, name)
        return Design(_canonical_sparse(X, name), *X.shape)
    labels = column_labels(X)
    if labels is not None:
        return _table_design(X, labels, name)
    if not isinstance(X, np.ndarray):
        X = as_numbers(X, name)
    _check_shape(X.shape, name)
    return Design(as_numbers(X, name), *X.shape)


def block_design(blocks: list[Any], n: int) -> Design:
    """The design whose columns are these blocks side by side: arrays of n rows, and Factors."""
    blocks = [block if isinstance(block, Factor) else as_numbers(block, "X") for block in blocks]
    widths = [b.n_columns if isinstance(b, Factor) else math.prod(b.shape[1:]) for b in blocks]
    return Design(blocks, n, int(sum(widths)))


def take_rows(array: Any, rows: NDArray[np.intp]) -> Any:
    """Return the given rows of an array, list or table, in the same kind of container."""
    if is_sparse(array):
        return array.tocsr()[rows]
    if isinstance(array, Mapping):
        return {name: take_rows(column, rows) for name, column in array.items()}
    if isinstance(array, list | tuple | range):
        return [array[row] for row in rows.tolist()]
    if hasattr(array, "take") and not isinstance(array, np.ndarray):
        return array.take(rows)
    return array[rows]


def dense_source(design: Design) -> NDArray[Any]:
    """A design of all its rows as an array: the caller's own, if that is what it borrows."""
    return design.source if isinstance(design.source, np.ndarray) else design.toarray()
