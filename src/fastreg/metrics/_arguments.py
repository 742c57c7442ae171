"""Checks that the metrics share."""

from typing import Any

import numpy as np

from fastreg._types import Floats
from fastreg.solvers._conversion import as_numbers
from fastreg.solvers._input import as_weights


def as_columns(values: Any, name: str) -> Floats:
    """A float64 matrix of finite numbers; a vector becomes its one column."""
    array = as_numbers(values, name).astype(np.float64, copy=False)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must be a vector or matrix, but its shape is {array.shape}.")
    array = array.reshape(len(array), -1)
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise ValueError(f"{name} contains NaN or infinity at row {row}. Drop that row from both.")
    return array


def check_rows(truth: Any, other: Any, name: str) -> None:
    if len(truth) != len(other):
        raise ValueError(
            f"truth has {len(truth)} rows and {name} has {len(other)}. Give both for the same rows."
        )


def row_weights(sample_weight: Any, truth: Any) -> Floats | None:
    if sample_weight is None:
        return None
    if np.ndim(sample_weight):
        check_rows(truth, sample_weight, "sample_weight")
    return as_weights(sample_weight, len(truth))


def position_of(positive: Any, labels: list[Any]) -> int:
    if positive not in labels:
        raise ValueError(f"positive is {positive!r}, which is not among the labels {labels}.")
    return labels.index(positive)
