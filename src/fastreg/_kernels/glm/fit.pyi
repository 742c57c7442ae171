from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.design import Design

_Floats = NDArray[np.float64]

OUTCOMES: tuple[str, ...]

def suits_columns(design: Design, k: int) -> bool: ...
def solve(
    design: Design,
    y: _Floats,
    weights: _Floats | None,
    offset: _Floats | None,
    family: tuple[int, int, float],
    k: int,
    fit_intercept: bool,
    l1: _Floats | None,
    l2: _Floats | None,
    start: _Floats | None,
    tolerance: float,
    max_iter: int,
    least_pivot: float,
    watch: bool,
    inference: bool,
) -> tuple[_Floats, int, int, float, Any, Any] | None: ...
