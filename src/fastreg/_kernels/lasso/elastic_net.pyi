from collections.abc import Callable

from fastreg._kernels.design import Design
from fastreg._types import Floats

class Columns:
    weights: Floats | None
    def __init__(self, design: Design, weights: Floats | None, fit_intercept: bool) -> None: ...
    def variance(self) -> Floats: ...

class Path:
    coefs: Floats
    outcomes: Floats
    largest_l1: float
    def __init__(
        self,
        problem: Columns | Floats,
        target: Floats | int,
        p: int,
        alphas: Floats | None,
        l1: float,
        l2: float,
        terms: tuple[Floats | None, ...],
        start: Floats | None,
        max_iter: int,
    ) -> None: ...

def trace(paths: list[Path], advance: Callable[[int], object] | None = None) -> None: ...
def moments(
    design: Design, y: Floats, weights: Floats | None
) -> tuple[float, Floats, Floats, Floats]: ...
