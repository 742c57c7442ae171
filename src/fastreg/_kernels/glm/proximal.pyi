import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.design import Design

_Floats = NDArray[np.float64]

class ColumnSolver:
    design: Design
    weights: _Floats | None
    k: int
    fit_intercept: bool
    def __init__(
        self, design: Design, weights: _Floats | None, k: int, fit_intercept: bool
    ) -> None: ...
    def is_at(self, x: _Floats) -> bool: ...
    def solve(
        self,
        y: _Floats,
        offset: _Floats | None,
        family: tuple[int, int, float],
        l1: _Floats,
        l2: _Floats | None,
        start: _Floats | None,
        eta: _Floats | None,
        tolerance: float,
        max_iter: int,
        watch: bool,
    ) -> tuple[_Floats, int, int, float]: ...
