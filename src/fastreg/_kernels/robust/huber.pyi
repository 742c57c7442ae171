from fastreg._kernels.design import Design
from fastreg._types import Floats, Mask

def solve(
    design: Design,
    y: Floats,
    weights: Floats | None,
    epsilon: float,
    alpha: float,
    fit_intercept: bool,
    start: Floats | None,
    max_iter: int,
) -> tuple[Floats, Mask, bool, int, bool]: ...
