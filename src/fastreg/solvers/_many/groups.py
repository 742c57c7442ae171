"""Sort rows into groups by keys of any type."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.many.keys import number_keys, order_rows
from fastreg._missing import is_missing_item
from fastreg._types import Indices
from fastreg.solvers._conversion import column_labels, table_columns
from fastreg.solvers._input import check_length

_Codes = NDArray[np.int32]
_POLARS_TEXT = ("String", "Categorical", "Enum")


class Grouping(NamedTuple):
    """The rows of keys[g] are order[bounds[g]:bounds[g + 1]]. No order means the rows' own."""

    keys: NDArray[Any]
    order: Indices | None
    bounds: Indices


def group_rows(groups: Any, n: int) -> Grouping:
    """Group by a column of keys, or by the columns of a table or matrix together."""
    if column_labels(groups) is not None:
        return _group_by_columns(table_columns(groups), n)
    if isinstance(groups, np.ndarray) and groups.ndim == 2:
        return _group_by_columns(list(groups.T), n)
    groups = _as_column(groups, n)
    if isinstance(groups, np.ndarray) and groups.dtype.kind in "biufmM":
        runs = _ascending_runs(groups)
        if runs is not None:
            return Grouping(groups[runs], None, np.append(runs, n))
        if groups.dtype.kind in "iu" and (grouping := _group_close_integers(groups)):
            return grouping
    codes, keys = _sorted_codes(groups)
    return Grouping(keys, *order_rows(codes, len(keys)))


def _group_close_integers(keys: NDArray[Any]) -> Grouping | None:
    """Integers in a range no longer than their number need no hashing."""
    lowest = keys.min()
    count = int(keys.max()) - int(lowest) + 1
    if count > min(len(keys), np.iinfo(keys.dtype).max):
        return None
    codes = np.subtract(keys, lowest, np.empty(len(keys), np.int32), casting="unsafe")
    order, bounds = order_rows(codes, count)
    starts = bounds[np.flatnonzero(np.diff(bounds))]
    return Grouping(keys[order[starts]], order, np.append(starts, len(keys)))


def _group_by_columns(columns: list[Any], n: int) -> Grouping:
    if not columns:
        raise ValueError("groups has no columns. Give it a key for each row of X.")
    if len(columns) == 1:
        return group_rows(columns[0], n)
    parts = [_sorted_codes(_as_column(column, n)) for column in columns]
    codes = parts[0][0]
    for more, levels in parts[1:]:
        codes, pairs = _sorted_codes(codes.astype(np.int64) * len(levels) + more)
    order, bounds = order_rows(codes, len(pairs))
    types = {levels.dtype for _, levels in parts}
    keys = np.empty((len(pairs), len(parts)), types.pop() if len(types) == 1 else object)
    for j, (part, levels) in enumerate(parts):
        found = levels[part[order[bounds[:-1]]]]
        keys[:, j] = list(found) if found.dtype.kind in "mM" else found  # or they become integers
    return Grouping(keys, order, bounds)


def _as_column(groups: Any, n: int) -> Any:
    """An array, or a column of a type that pandas or polars numbers faster itself."""
    if hasattr(groups, "replace_strict") and str(groups.dtype).startswith(_POLARS_TEXT):
        check_length(np.empty(len(groups), bool), n, "groups")
        return groups
    if isinstance(groups, list | tuple):
        # NumPy would turn 1 beside "1" into text, tuples into rows, and 64-bit hashes into floats.
        plain = set(map(type, groups)) in ({int}, {bool}) and max(groups) < 2**63
        groups = np.array(groups) if plain else np.fromiter(groups, object, len(groups))
    elif np.ma.is_masked(groups):
        raise _missing(int(np.ma.getmaskarray(groups).argmax()))
    elif not hasattr(groups, "factorize") or isinstance(groups.dtype, np.dtype):
        groups = np.asarray(groups)
    check_length(groups, n, "groups")
    if groups.ndim != 1:
        raise ValueError(f"groups should be a column of keys, but its shape is {groups.shape}.")
    return groups


def _ascending_runs(keys: NDArray[Any]) -> Indices | None:
    """Where each run of equal keys starts, if the keys are sorted and none is missing."""
    sample = keys[:: 1 + len(keys) // 100]
    if keys[0] != keys[0] or not (sample[1:] >= sample[:-1]).all():
        return None
    runs = np.append(0, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
    distinct = keys[runs]
    return runs if (distinct[1:] > distinct[:-1]).all() else None


def _missing(row: int) -> ValueError:
    return ValueError(f"groups has a missing key at row {row}. Drop that row or give it a key.")


def _sorted_codes(column: Any) -> tuple[_Codes, NDArray[Any]]:
    """(codes, keys) with the distinct keys in order, such that keys[codes] is the column."""
    try:
        codes, distinct = _codes(column)
        if distinct.dtype.kind == "O":
            missing = list(map(is_missing_item, distinct))
        else:
            missing = distinct != distinct
        if np.any(missing) or codes.min() < 0:
            raise _missing(int(np.append(missing, True)[codes].argmax()))
        keys, places = np.unique(distinct, return_inverse=True)
    except TypeError as error:
        raise TypeError(
            f"The keys in groups cannot be sorted ({error}). Give them all one type, such as "
            "numbers, text or tuples."
        ) from None
    return places.astype(np.int32).take(codes), keys


def _codes(column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Codes in any order, -1 perhaps for a missing key, and the key of each code."""
    if hasattr(column, "factorize"):
        codes, distinct = column.factorize()
        return codes, np.asarray(distinct)
    if hasattr(column, "replace_strict"):
        distinct = column.unique()
        codes = column.replace_strict(distinct, np.arange(len(distinct)))
        return codes.to_numpy(), distinct.to_numpy()
    n, size = len(column), column.itemsize
    if column.dtype.hasobject:
        values = column.tolist()
        numbers = {key: code for code, key in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(numbers.__getitem__, values), np.int32, n)
        return codes, np.fromiter(numbers, object, len(numbers))
    # Hash the bytes. Equal keys with different bytes, such as ±0, are joined by the sort.
    data = np.require(column, requirements=["C", "A"]).view(np.uint8).reshape(n, size)
    if size % 8:
        padded = np.zeros((n, size + -size % 8), np.uint8)
        padded[:, :size].view(f"V{size}")[:] = data.view(f"V{size}")
        data = padded
    codes, distinct = number_keys(data.view(np.uint64))
    return codes, distinct.view(np.uint8)[:, :size].copy().view(column.dtype)[:, 0]
