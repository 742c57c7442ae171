from fastreg._kernels.design import Design
from fastreg._types import Floats, Mask

def count_inliers(
    design: Design,
    y: Floats,
    centre: Floats,
    coef: Floats,
    intercept: Floats,
    squared: bool,
    threshold: float,
    at_least: int,
    mask: Mask | None = None,
) -> tuple[list[tuple[int, float]], bool]: ...
def values_between(
    values: Floats, centre: float | None, low: float, high: float
) -> tuple[int, Floats]: ...
