"""Medians by one partition. `numpy.median` takes several times as long."""

from typing import Any

import numpy as np

from fastreg._types import Floats, Indices

FEW_ROWS = 31


def median_in_place(values: Floats) -> Any:
    """The medians along the last axis. Reorders `values`."""
    half, odd = divmod(values.shape[-1], 2)
    values.partition(half)
    upper = values.T[half]
    return upper if odd else values[..., :half].max(axis=-1) / 2 + upper / 2


def few_rows(n: int) -> Indices:
    """Some evenly spaced rows, from which to take typical values."""
    return np.arange(0, n, 1 + n // FEW_ROWS)
