"""Class labels of any kind, as codes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._missing import is_missing_item
from fastreg._types import Floats
from fastreg.solvers._conversion import is_sparse, refuse_dask

_MOST_COUNTED = 4096  # integer labels closer together than this need no sorting


def as_labels(y: Any, on_column: Callable[[], None] | None = None) -> NDArray[Any]:
    """A vector of labels. `on_column` is called if y is a matrix of one column."""
    if y is None:
        raise ValueError("This fit requires y to be passed, but the target y is None.")
    refuse_dask(y, "y")
    if hasattr(y, "filled") and np.ma.is_masked(y):
        _check_label(None)
    labels = np.asarray(y.toarray() if is_sparse(y) else y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        given = np.array(y, object)  # NumPy has made text of any number or NaN among the text
        labels = labels if all(isinstance(label, str) for label in given.flat) else given
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
        if on_column:
            on_column()
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array of labels, but its shape is {labels.shape}.")
    return labels


def encode_classes(
    y: Any, on_column: Callable[[], None] | None = None
) -> tuple[NDArray[Any], Floats]:
    """The sorted labels, at least two, and each row's place among them."""
    classes, codes = find_classes(as_labels(y, on_column))
    require_two_classes(classes)
    return classes, codes


def find_classes(y: Any) -> tuple[NDArray[Any], Floats]:
    """The same for a part of the rows, which may have one class."""
    labels = as_labels(y)
    kind = labels.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported: y holds complex numbers. Use real labels.")
    classes, codes = _encode_numbers(labels) if kind in "biuf" and len(labels) else _encode(labels)
    for label in classes.tolist() if kind in "fOmM" else ():
        _check_label(label)
    return classes, codes.astype(np.float64)


def require_two_classes(classes: NDArray[Any]) -> None:
    if len(classes) == 1:
        raise ValueError(
            "A classifier needs samples of at least 2 classes in the data, but y contains only "
            f"one class: {classes.tolist()[0]!r}."
        )


def _encode_numbers(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    ends = labels[[labels.argmin(), labels.argmax()]]
    low, high = ends.tolist()
    if low == high:
        return ends[:1], np.zeros(len(labels))
    is_high = labels == ends[1]
    if np.count_nonzero(is_high) + np.count_nonzero(labels == ends[0]) == len(labels):
        return ends, is_high
    if labels.dtype.kind in "iu" and high - low < _MOST_COUNTED and high < 2**62:
        places = labels.astype(np.intp) - low
        present = np.bincount(places) > 0
        classes = (np.flatnonzero(present) + low).astype(labels.dtype)
        return classes, (np.cumsum(present) - 1)[places]
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def _encode(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    values = labels.tolist()
    distinct = set(values)  # hashing is several times quicker than sorting text
    for label in distinct:
        _check_label(label)
    try:
        ordered = sorted(distinct)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in distinct}))
        raise ValueError(f"y mixes labels of types {kinds}. Convert them to one type.") from None
    place = {label: code for code, label in enumerate(ordered)}
    codes = np.fromiter(map(place.__getitem__, values), np.intp, len(values))
    return np.array(ordered, labels.dtype), codes


def _check_label(label: Any) -> None:
    is_float = isinstance(label, float | np.floating)
    if is_missing_item(label):
        raise ValueError("y contains NaN or a missing label. Drop those rows.")
    if is_float and abs(label) == np.inf:
        raise ValueError("y contains infinity. Drop those rows.")
    if is_float and label != int(label):
        raise ValueError(
            f"Unknown label type: continuous. y holds {label:g}, which is no class label. For "
            "proportions, use glm with the binomial family."
        )
