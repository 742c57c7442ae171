"""Class labels as users hold them: numbers, booleans, text or categories."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._missing import is_missing_item


def encode_labels(values: Any, name: str) -> tuple[list[Any], NDArray[np.intp]]:
    """Return the distinct labels, and the position among them of each row's.

    Labels are sorted, unless `values` is categorical and declares an order.
    """
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        values = values.tolist()
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # NumPy would turn a NaN among text into "nan"
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must hold one label per row, but its shape is {array.shape}.")
    if array.dtype == object:
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(label, len(seen)) for label in array.tolist()])
        labels = [label.item() if isinstance(label, np.generic) else label for label in seen]
    else:
        distinct = np.unique(array)
        labels, codes = distinct.tolist(), np.searchsorted(distinct, array)
    for code, label in enumerate(labels):
        if is_missing_item(label):
            row = np.argmax(codes == code)
            raise ValueError(f"{name} is missing at row {row}. Drop that row or give it a label.")
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(f"{name} mixes text and numbers. Convert its labels to one kind.")
    dtype: Any = getattr(values, "dtype", None)
    declares = type(dtype).__name__ in ("CategoricalDtype", "Enum")  # pandas, polars
    rank = _positions(dtype.categories) if declares else {}
    ordered = sorted(labels, key=lambda label: rank.get(label, label))
    position = _positions(ordered)
    return ordered, np.array([position[label] for label in labels], dtype=np.intp)[codes]


def _positions(labels: Any) -> dict[Any, int]:
    return {label: i for i, label in enumerate(labels)}
