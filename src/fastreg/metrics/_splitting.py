"""A random division of rows into a training set and a test set."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg.metrics._labels import encode_labels
from fastreg.solvers._conversion import is_sparse, take_rows


def train_test_split(
    *arrays: Any,
    train_size: float | None = None,
    test_size: float | None = None,
    stratify: Any = None,
    random_state: Any = None,
    shuffle: bool = True,
) -> list[Any]:
    """Split each of `arrays` by the same rows, and return [train, test, train, test, ...].

    Parameters
    ----------
    *arrays : lists, arrays, sparse matrices, pandas, polars or Arrow tables and columns, or dicts
        of columns. Each part has the type of its source.
    train_size, test_size : a share between 0 and 1, or a number of rows. One defaults to the rest,
        and with neither three quarters are for training.
    stratify : each row's class, or the name of a column of the first table. Each class is then
        divided in the same proportion, to within one row.
    random_state : a seed or a NumPy generator.
    shuffle : if False, the first rows are for training and the next for testing.
    """
    if not arrays:
        raise TypeError("train_test_split needs at least one array or table.")
    lengths = [length for array in arrays for length in _lengths(array)]
    if len(set(lengths)) != 1:
        raise ValueError(f"The arrays and columns must have equally many rows, but have {lengths}.")
    n = lengths[0]
    n_train, n_test = _sizes(n, train_size, test_size)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    rng = np.random.default_rng(random_state)
    rows = rng.permutation(n) if shuffle else np.arange(n)

    if stratify is None:
        train, test = rows[:n_train], rows[n_train : n_train + n_test]
    else:
        if not shuffle:
            raise ValueError("stratify needs shuffle=True.")
        column = arrays[0][stratify] if isinstance(stratify, str) else stratify
        labels, classes = encode_labels(column, "stratify")
        if len(classes) != n:
            raise ValueError(f"stratify has {len(classes)} rows, but the arrays have {n}.")
        if len(labels) == n:
            raise ValueError("Every value of stratify is different. Group them into classes first.")
        train, rest = _draw(rows, classes, n_train, rng)
        test, _ = _draw(rest, classes, n_test, rng)
    return [take_rows(array, part) for array in arrays for part in (train, test)]


def _lengths(array: Any) -> list[int]:
    if is_sparse(array):
        return [array.shape[0]]
    if isinstance(array, Mapping):
        return [length for column in array.values() for length in _lengths(column)]
    if isinstance(array, str) or not hasattr(array, "__len__"):
        raise TypeError(
            f"train_test_split takes arrays and tables, but was given {array!r}. "
            "Pass options by name, as in train_size=0.7."
        )
    return [len(array)]


def _sizes(n: int, train_size: Any, test_size: Any) -> tuple[int, int]:
    def count(size: Any, name: str, rounding: Any) -> int:
        if isinstance(size, Integral):
            return int(size)
        if not (isinstance(size, Real) and 0 < float(size) < 1):
            raise ValueError(
                f"{name} must be a share between 0 and 1 or a whole number of rows, not {size!r}."
            )
        return rounding(round(float(size) * n, 6))  # 0.29 * 100 is just below 29

    if train_size is None:
        n_test = count(0.25 if test_size is None else test_size, "test_size", math.ceil)
        n_train = n - n_test
    else:
        n_train = count(train_size, "train_size", math.floor)
        n_test = n - n_train if test_size is None else count(test_size, "test_size", math.ceil)
    if min(n_train, n_test) < 1 or n_train + n_test > n:
        raise ValueError(
            f"{n} rows cannot be split into {n_train} for training and {n_test} for testing. "
            "Choose train_size and test_size so that each part has a row."
        )
    return n_train, n_test


def _draw(
    rows: NDArray[np.intp], classes: NDArray[np.intp], size: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Divide shuffled `rows` into `size` of them, with the classes in proportion, and the rest."""
    codes = classes[rows]
    counts = np.bincount(codes)
    quotas, remainders = np.divmod(counts * size, len(rows))
    largest = np.lexsort((rng.random(len(counts)), -remainders))
    quotas[largest[: size - quotas.sum()]] += 1
    ends = np.cumsum(counts) - counts + quotas
    chosen = np.empty(len(rows), dtype=bool)
    chosen[np.argsort(codes, kind="stable")] = np.arange(len(rows)) < np.repeat(ends, counts)
    return rows[chosen], rows[~chosen]
