from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def sums_of(problem: Any, shift: _Floats, x: _Floats, with_hessian: bool) -> _Floats: ...
def moves_of(problem: Any, shift: _Floats, x: _Floats, step: _Floats) -> float: ...
def solve(
    problem: Any, shift: _Floats, start: _Floats | None, least_pivot: float, watch: bool
) -> tuple[_Floats, int, int, float] | None: ...
