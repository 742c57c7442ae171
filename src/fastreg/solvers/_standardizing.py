"""Penalties on the coefficients of columns scaled to unit variance."""

import numpy as np

from fastreg._types import Floats


def standardized_factors(factor: Floats | None, variance: Floats) -> tuple[Floats, Floats]:
    """What multiplies each column's L1 and L2 penalty. No `factor` stands for ones."""
    variance = np.where(variance > 0, variance, 1.0)  # a constant keeps its own unit
    scale = 1.0 if factor is None else factor
    return scale * np.sqrt(variance), scale * variance
