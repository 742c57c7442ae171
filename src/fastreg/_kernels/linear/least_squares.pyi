from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.design import Design

_Floats = NDArray[np.float64]

def least_squares(
    design: Design,
    y: _Floats,
    weights: _Floats | None,
    penalty: _Floats | None,
    fit_intercept: bool,
    want_factor: bool = False,
    accurate_factor: bool = False,
) -> tuple[_Floats, Any, list[tuple[NDArray[np.intp], _Floats, float]], Any]: ...
def solve_totals(
    memory: _Floats, fit_intercept: bool, p: int, k: int, penalty: _Floats | None
) -> tuple[_Floats, Any, list[tuple[NDArray[np.intp], _Floats, float]], Any]: ...
